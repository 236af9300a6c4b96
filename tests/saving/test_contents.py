"""Files whose checksums are right and whose contents are not. Under the sanitizers, a stray access fails."""

import contextlib
import copy
import math
import tracemalloc

import numpy as np
import pytest
from catalogue import EVERY_AGENT, TASKS, assert_same_bits, table
from saving_helpers import edit_contents

import pyrltab as rl
from pyrltab.agents import codec as agents

ONE_OF_EACH_LAYOUT = [
    *("q-visit-schedules", "sarsa-step-schedules", "double-q", "expected-ucb", "n-step-td", "n-step-sarsa"),
    *("tree-backup", "sarsa-lambda-mean", "monte-carlo", "dyna-q-plus", "prioritized-sweeping"),
    *("sarsa-lambda-tiles", "reinforce-cosines", "emphatic-td"),
]
WILD = {"i": [-2, 2, 8, 2**31 - 1], "f": [-1.0, 0.0, 1e308, math.inf, math.nan], "b": [False, True]}
WILD["u"] = [0, 1, 255]


def leaves(tree, path=()):
    for key, value in tree.items():
        yield from leaves(value, (*path, key)) if isinstance(value, dict) else [((*path, key), value)]


def with_one_wild_number(meta, arrays):
    for path, value in leaves({"progress": meta["progress"], "time_limit": meta["time_limit"]}):
        for wild in WILD["f"] if isinstance(value, float) else [*WILD["i"], 2**63 - 1, 2**64, None]:
            changed = branch = copy.deepcopy(meta)
            for key in path[:-1]:
                branch = branch[key]
            branch[path[-1]] = wild
            yield changed, arrays
    for name, array in arrays.items():
        for field in array.dtype.names or [Ellipsis]:
            for wild in WILD[array[field].dtype.kind]:
                changed = array.copy()
                changed[field] = wild
                yield meta, arrays | {name: changed}


@pytest.mark.parametrize("name", ONE_OF_EACH_LAYOUT)
def test_a_wild_number_anywhere_is_refused_or_harmless(name):
    env, agent = TASKS["masked-noisy"](), EVERY_AGENT[name](seed=1)
    agent.learn(env, steps=200)
    while agent._core.counters["episode_steps"] < 3:
        agent.learn(env, steps=1)
    refused = 0
    for meta, arrays in with_one_wild_number(*agents.pack(agent)):
        try:
            loaded = agents.unpack(meta, arrays)
        except (TypeError, ValueError):
            refused += 1
            continue
        with contextlib.suppress(rl.DivergenceError):
            loaded.learn(env, steps=30)
            assert env.legal[4, loaded.act(4)]
    assert refused > 50


@pytest.mark.parametrize("name", EVERY_AGENT)
@pytest.mark.parametrize("episodic", [False, True])
def test_an_agent_that_diverged_can_still_be_saved(name, episodic, tmp_path):
    agent = EVERY_AGENT[name](n_states=2, n_actions=2, seed=0)
    if isinstance(agent, rl.PredictionAgent) and "dutch" not in name:
        agent = agent.fresh(policy=[1, 1])
    for reward in (1.0, 1e149, 1e149, 1e308, 1e308, 1e308, -1.7e308, -1.7e308, 1.0):
        with contextlib.suppress(rl.DivergenceError):
            agent.update(0, 1, reward, 0, episodic and reward != 1e149, behavior_probability=1e-200)
        agent.save(tmp_path / "file")
        assert_same_bits(table(rl.load(tmp_path / "file")), table(agent))


def setting(name, index, value):
    return lambda meta, arrays: arrays[name].__setitem__(index, value)


def an_agent():
    agent = rl.NStepTD(gamma=0.9, policy=np.full((3, 2), 0.5), n_states=3, n_actions=2)
    agent.update(0, 1, 1.0, 2, False)
    return agent


def a_log():
    return rl.Experience.from_arrays([0], [1], [1.0], [2], [False])


HUGE = {"type": "range", "start": 0, "size": 500_000_000}


@pytest.mark.parametrize(
    ("make", "edit", "message"),
    [
        (an_agent, setting("learned/values", 0, math.nan), "values has an entry that is not finite"),
        (an_agent, setting("learned/episode", 0, (3, 0, 0, 1, 1)), "episode has a state out of range"),
        (an_agent, setting("learned/target", 0, 0.25), "does not sum to 1"),
        (an_agent, lambda meta, arrays: arrays.pop("learned/episode"), "episode has the wrong length"),
        (an_agent, lambda meta, arrays: meta["progress"].update(oldest=2), "oldest out of range"),
        (an_agent, lambda meta, arrays: meta["options"].update(gamma=2), "gamma must be"),
        (an_agent, lambda meta, arrays: meta["options"].update(n_states=HUGE["size"]), "sizes"),
        (an_agent, lambda meta, arrays: meta["scope"].update(states=HUGE), "sizes"),
        (an_agent, lambda meta, arrays: meta["scope"].update(actions=HUGE), "sizes"),
        (an_agent, lambda meta, arrays: meta.update(algorithm="load"), "no agent called 'load'"),
        (rl.envs.CliffWalking, setting("next_state", 0, 48), "next state 48 is out of range"),
        (rl.envs.CliffWalking, setting("offsets", 1, 10**9), "offsets must"),
        (rl.envs.CliffWalking, setting("probability", 0, 0.5), "sum to 0.5"),
        (rl.envs.CliffWalking, lambda meta, arrays: meta.update(states=HUGE), "start must have shape"),
        (a_log, setting("next_state", 0, 3), "next_state"),
        (a_log, setting("reward", 0, math.inf), "reward"),
    ],
)
def test_the_error_names_the_file_and_the_fault_and_little_is_allocated(make, edit, message, tmp_path):
    make().save(tmp_path / "edited")
    edit_contents(tmp_path / "edited", edit)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"cannot load .*edited.*{message}"):
            rl.load(tmp_path / "edited")
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()
