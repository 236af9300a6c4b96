"""A seed gives the same actions and tables in every release, and an old file goes on as it always did.

A digest in pinned_seeds.json changes only if its result was wrong, and CHANGELOG.md then says so. A failure
prints the digest that was found, which is how a new agent gets its line.
"""

import hashlib
import json
import math
from pathlib import Path

import numpy as np
import pytest
from catalogue import EVERY_AGENT, TASKS, config, table

import pyrltab as rl
from pyrltab.schedules import Linear

PINNED = json.loads(Path(__file__).with_name("pinned_seeds.json").read_text())
OLD_FILES = Path(__file__).parent.parent / "saving" / "version1"
STEPS = 2000


def arithmetic_task(n_states, legal, *, max_steps):
    """Chance, noise and illegal pairs, built without NumPy's generators, whose streams may change."""
    rows = [
        (state, action, chance, (state * 3 + action + branch) % n_states, (state - action * branch) / 4, ends)
        for state, action in np.argwhere(legal).tolist()
        for branch, (chance, ends) in enumerate([(0.5, False), (0.375, False), (0.125, True)])
    ]
    return rl.MDP.from_outcomes(
        *zip(*rows, strict=True),
        states=n_states,
        actions=len(legal[0]),
        start={0: 0.75, 1: 0.25},
        reward_std=[(at % 3) / 2 for at in range(len(rows))],
        max_steps=max_steps,
    )


class Ring(rl.Env):
    """Stepped in Python, with masks and a time limit. Its chance is arithmetic on the seed."""

    n_states, n_actions, max_steps = 5, 3, 15

    def reset(self, *, seed=None):
        self.noise = getattr(self, "noise", 0) if seed is None else seed
        self.at = 0
        return 0, self.info()

    def step(self, action):
        self.noise = (self.noise * 48271 + 1) % (2**31 - 1)
        self.at = (self.at + action + (self.noise % 4 == 0)) % 5
        return self.at, self.at - 2.0 * action, self.at == 4 and self.noise % 3 == 0, False, self.info()

    def info(self):
        return {"action_mask": np.array([1, 1, self.at % 2], np.int8)}


ENVIRONMENTS = {
    "cliff": TASKS["cliff"],
    "cliff-without-a-limit": rl.envs.CliffWalking,
    "ragged": TASKS["ragged"],
    "masked-noisy": lambda: arithmetic_task(9, (np.arange(45) % 4 != 1).reshape(9, 5), max_steps=12),
    "stepped": Ring,
}
EXPLORERS = {"epsilon": rl.EpsilonGreedy(Linear(1, 0.1, 900)), "softmax": rl.Softmax(0.8), "ucb": rl.UCB(1.5)}
CONTROL = (
    *(rl.QLearning, rl.Sarsa, rl.ExpectedSarsa, rl.DoubleQLearning, rl.DifferentialSarsa),
    *(rl.DifferentialQLearning, rl.NStepSarsa, rl.TreeBackup, rl.SarsaLambda, rl.QLambda),
    *(rl.MonteCarloControl, rl.OffPolicyMonteCarloControl, rl.DynaQ, rl.PrioritizedSweeping),
)
OFF_POLICY = (rl.TD, rl.NStepTD, rl.TDLambda, rl.LambdaReturn, rl.MonteCarlo)


def digest(*arrays):
    found = hashlib.sha256()
    for array in arrays:
        found.update(np.asarray(array).astype("<f8").tobytes())
    return found.hexdigest()[:12]


def learned(agent, env):
    no_limit = math.inf if env.max_steps is None else None  # which Monte Carlo control wants to be told
    log = agent.learn(env, steps=STEPS, max_steps=no_limit, record=True).experience
    return digest(log.state, log.action, log.reward, table(agent))


def check(group, name, found):
    assert found == PINNED[group].get(name), f"{group}, {name}: {json.dumps(found)}"


@pytest.mark.parametrize("name", EVERY_AGENT)
def test_each_agent(name):
    make = EVERY_AGENT[name]
    tasks = [task for task in ENVIRONMENTS if task != "stepped" or name != "mc-exploring-starts"]
    check("agents", name, {task: learned(make(seed=11), ENVIRONMENTS[task]()) for task in tasks})


@pytest.mark.parametrize("kind", CONTROL, ids=lambda kind: kind.__name__)
def test_each_explorer(kind):
    env, make = ENVIRONMENTS["masked-noisy"](), config(kind, seed=12)
    check(
        "explorers", kind.__name__, {name: learned(make(explore=way), env) for name, way in EXPLORERS.items()}
    )


@pytest.mark.parametrize("kind", OFF_POLICY, ids=lambda kind: kind.__name__)
def test_each_rule_off_policy(kind):
    env = arithmetic_task(6, np.ones((6, 2), bool), max_steps=None)
    policies = {"policy": np.tile([0.25, 0.75], (6, 1)), "behavior": np.full((6, 2), 0.5)}
    check("off-policy", kind.__name__, learned(kind(gamma=0.9, seed=13, **policies), env))


def test_a_sweep_and_a_rollout():
    env = ENVIRONMENTS["masked-noisy"]()
    result = rl.sweep(rl.QLearning(gamma=0.9), env, runs=40, episodes=30, seed=14, keep_tables=True)
    check("calls", "sweep", digest(result.seeds % 2**50, result.curves["return"], result.tables))
    check("calls", "rollout", digest(rl.rollout(env, episodes=200, seed=15).returns))


@pytest.mark.parametrize(
    "name", [path.stem for path in sorted(OLD_FILES.glob("*.rl")) if not path.stem.startswith("sweep")]
)
def test_each_old_file_goes_on(name):
    loaded = rl.load(OLD_FILES / f"{name}.rl")
    if isinstance(loaded, rl.MDP):
        found = learned(rl.QLearning(gamma=0.9, seed=16), loaded)
    elif isinstance(loaded, rl.Experience):
        found = digest(rl.QLearning(gamma=0.9).replay(loaded, passes=5).q)
    else:
        # Its open episode ends here, which also suits a rule that refuses truncation.
        loaded.update(2, 0, 8.0, 0, True)
        task = arithmetic_task(3, loaded.legal, max_steps=None if name == "monte-carlo" else 12)
        found = learned(loaded, task)
    check("version 1", name, found)
