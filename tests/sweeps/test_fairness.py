"""A comparison is fair, and a score describes the task that was trained on."""

import collections
import datetime
import functools
import math
import random
import types

import gymnasium as gym
import numpy as np
import pytest

import pyrltab as rl
from pyrltab.sweeps import runner

CLIFF = rl.envs.CliffWalking()
LAKE = rl.MDP.from_gymnasium("FrozenLake8x8-v1")
BEST_WITHIN_200 = 0.9132201502  # by backward induction on Gymnasium's table


@pytest.mark.parametrize("keep_curves", [True, False])
@pytest.mark.parametrize("points", [1, 7, 100])
@pytest.mark.parametrize("kind", [rl.Sarsa, rl.NStepSarsa])
def test_a_score_under_steps_is_the_mean_of_the_episodes(kind, points, keep_curves):
    agent, metrics = kind(gamma=1, alpha=0.3), ("return", "length")
    result = rl.sweep(
        agent, CLIFF, runs=20, steps=9000, points=points, metrics=metrics, keep_curves=keep_curves, seed=0
    )
    singles = [agent.fresh(seed=int(seed)).learn(CLIFF, steps=9000) for seed in result.seeds]
    assert result.score("return").mean == pytest.approx(np.mean([one.returns.mean() for one in singles]))
    assert result.score("length").std == pytest.approx(
        np.std([one.lengths.mean() for one in singles], ddof=1)
    )


@pytest.mark.parametrize("points", [1, 7, None])
def test_a_score_per_step_under_episodes_is_the_mean_of_the_steps(points):
    agent, optimal = rl.Sarsa(gamma=1, alpha=0.5), rl.solve(CLIFF, 1).optimal_actions
    metrics = "reward", "optimal_action"
    result = rl.sweep(agent, CLIFF, runs=9, episodes=53, points=points, metrics=metrics, seed=0)
    logs = [
        agent.fresh(seed=int(seed)).learn(CLIFF, episodes=53, record=True).experience for seed in result.seeds
    ]
    assert result.score("reward").mean == pytest.approx(np.mean([log.reward.mean() for log in logs]))
    shares = [optimal[log.state, log.action].mean() for log in logs]
    assert result.score("optimal_action").mean == pytest.approx(np.mean(shares))


def test_optimal_actions_are_counted_only_where_the_steps_left_do_not_matter():
    request = {"agent": rl.QLearning(gamma=1), "runs": 1, "steps": 50, "metrics": "optimal_action", "seed": 0}
    limited, lifted = (rl.sweep(env=CLIFF, max_steps=limit, **request).mean() for limit in (200, math.inf))
    assert np.array_equal(limited, lifted)
    with pytest.raises(ValueError, match="depends on the steps left"):
        rl.sweep(env=gym.make("FrozenLake-v1", is_slippery=False), **request)


def test_no_winner_comes_from_the_few_runs_that_ended_an_episode():
    result = rl.sweep(
        rl.Sarsa(gamma=0.95), CLIFF, grid={"alpha": [0.1, 0.5, 1.0]}, runs=100, steps=1000, seed=0
    )
    with pytest.raises(ValueError, match="no setting can be best"):
        result.best(over="last")


@pytest.mark.parametrize("over", ["all", "last"])
def test_an_agent_that_survives_the_whole_run_does_not_lose_for_it(over):
    """Each step alive pays 1, and action 1 ends the episode."""
    alive = rl.MDP.from_outcomes([0, 0], [0, 1], 1, [0, 0], 1, [False, True], states=1, actions=2)
    agents = {"careful": rl.TD(gamma=0.9, policy=[0]), "reckless": rl.TD(gamma=0.9, policy=[1])}
    with pytest.raises(ValueError, match="episodes that had not ended"):
        rl.sweep(agents, alive, runs=3, steps=100, points=5).best(over=over)


def test_a_run_that_ends_one_episode_and_is_then_stuck_does_not_win():
    """Each step costs 1. From the start, action 0 ends at once or falls in a trap; action 1 takes 2 steps."""
    rows = [(0, 0, 0.999, 0, True), (0, 0, 0.001, 1, False), (0, 1, 1, 2, False), (1, 0, 1, 1, False)]
    state, action, chance, after, ends = zip(*rows, (2, 0, 1, 0, True), strict=True)
    env = rl.MDP.from_outcomes(state, action, chance, after, -1, ends, states=3, actions=2, start=0)
    agents = {"risky": rl.TD(gamma=0.9, policy=[0, 0, 0]), "safe": rl.TD(gamma=0.9, policy=[1, 0, 0])}
    result = rl.sweep(agents, env, runs=5, steps=100_000, seed=0)
    assert result.score().mean.tolist() == [-1, -2]
    with pytest.raises(ValueError, match="episodes that had not ended"):
        result.best()


def test_scores_of_different_tasks_are_not_ranked(tmp_path):
    grid = rl.envs.GridWorld4x4(max_steps=50)
    request = {"runs": 4, "episodes": 50, "metrics": ("return", "regret"), "seed": 0}
    gammas = {"near": rl.QLearning(gamma=0.5), "far": rl.QLearning(gamma=0.99)}
    rl.sweep(gammas, grid, **request).save(tmp_path / "result")
    result = rl.load(tmp_path / "result")
    with pytest.raises(ValueError, match="each gamma has its own scale"):
        result.best("regret")
    assert result.best("return")["agent"] in gammas
    result = rl.sweep(
        rl.MonteCarloControl(gamma=0.9), grid, grid={"exploring_starts": [True, False]}, **request
    )
    with pytest.raises(ValueError, match="exploring starts"):
        result.best("return")


def within(mdp, policy, steps):
    P, R = mdp.to_arrays()
    pairs = np.arange(mdp.n_states) * mdp.n_actions + policy
    chain, v = P.toarray()[pairs], np.zeros(mdp.n_states)
    for _ in range(steps):
        v = R.ravel()[pairs] + chain @ v
    return mdp.start @ v


@pytest.mark.parametrize(("max_steps", "steps"), [(None, 200), (30, 30)])
def test_at_gamma_1_a_policy_is_scored_within_the_time_limit(max_steps, steps):
    metrics = "policy_value", "regret", "rms_error"
    request = {"runs": 3, "episodes": 5000, "points": 1, "keep_tables": True, "seed": 0}
    result = rl.sweep(rl.QLearning(gamma=1), LAKE, metrics=metrics, max_steps=max_steps, **request)
    values = np.array([within(LAKE, table.argmax(axis=1), steps) for table in result.tables])
    best = BEST_WITHIN_200 if steps == 200 else rl.solve(LAKE, 1, horizon=30).start_value
    assert result.curves["policy_value"][:, 0] == pytest.approx(values, abs=1e-12)
    assert result.curves["regret"][:, 0] == pytest.approx(best - values, abs=1e-9)
    errors = (result.tables.max(axis=2) - rl.solve(LAKE, 1).v)[:, LAKE.reachable]
    assert result.curves["rms_error"][:, 0] == pytest.approx(np.sqrt(np.mean(errors**2, axis=1)))


def test_a_policy_that_never_ends_pays_for_every_step_of_a_long_limit():
    request = {"runs": 1, "steps": 1, "metrics": ("policy_value", "regret"), "max_steps": 10**12}
    result = rl.sweep(rl.QLearning(gamma=1, seed=0), CLIFF, **request)
    assert result.curves["policy_value"].item() in (-1e12, -1e14)  # into a wall, or over the edge
    assert result.curves["regret"].item() == -13 - result.curves["policy_value"].item()
    lifted = rl.sweep(rl.QLearning(gamma=1, seed=0), CLIFF, **request | {"max_steps": math.inf})
    assert lifted.curves["policy_value"].item() == -math.inf


class Tiring(rl.Env):
    """Each episode pays 1 less than the one before, however it was reset."""

    n_states = n_actions = 1
    pay = 0

    def reset(self, *, seed=None):
        return 0, {}

    def step(self, action):
        self.pay -= 1
        return 0, self.pay, True, False, {}


class Locked(Tiring):
    def __init__(self):
        self.script = (line for line in "abc")


class Remade(Tiring, gym.utils.EzPickle):
    def __init__(self):
        gym.utils.EzPickle.__init__(self)


def patched():
    env = Tiring()
    step = env.step
    env.step = lambda action: step(action)
    return env


def edited():
    env = Remade()
    env.step = lambda action, step=env.step: (0, step(action)[1] - 10, True, False, {})
    env.pay = 10
    return env


GOAL, SHARED = object(), Tiring()


class Tied(Tiring):
    """Its parts are tied together in ways that a copy would break, and keep state in unusual places."""

    __slots__ = ("slot",)

    def __init__(self):
        self.tile, self.state, self.slot = GOAL, np.zeros(2), 0
        self.view, self.seen, self.queue = self.state[:1], set(), collections.deque()
        self.counts, self.bytes = collections.Counter(), bytearray()

    def step(self, action):
        self.view += self.tile is GOAL
        self.slot += 1
        self.seen.add(self.slot)
        self.queue.append(0)
        self.bytes.append(0)
        self.counts["steps"] += 1
        (count,) = {
            self.state[0],
            self.slot,
            self.counts["steps"],
            *map(len, (self.seen, self.queue, self.bytes)),
        }
        return 0, -count, True, False, {}


class OwnCopy(Tiring):
    def __deepcopy__(self, memo):
        return OwnCopy()


def holding(make, find):
    """Its count is in `find(part)`."""
    env = Tiring()
    env.part = make()
    env.step = lambda action: find(env.part).step(action)
    return env


def counting(make, find):
    env = Tiring()
    env.part = make()
    env.step = lambda action: (0, -find(env.part), True, False, {})
    return env


FIXED_IN_PLACE = [
    lambda seed: counting(lambda: (iter(range(1, 9)),), lambda part: next(part[0])),
    lambda seed: counting(lambda: iter(range(1, 9)).__next__, lambda part: part()),
    lambda seed: counting(lambda: functools.partial(next, iter(range(1, 9))), lambda part: part()),
]
RESTORED = [
    *(Tiring(), patched(), edited(), Tied(), OwnCopy()),
    holding(lambda: {Tiring(): (datetime.date.min, 1)}, lambda part: next(iter(part))),
    holding(lambda: frozenset([Tiring()]), lambda part: next(iter(part))),
    holding(lambda: types.MappingProxyType({0: Tiring()}), lambda part: part[0]),
]
MADE = [lambda seed: Tied(), lambda seed: Locked(), lambda seed: SHARED, *FIXED_IN_PLACE]


@pytest.mark.parametrize("env", RESTORED + MADE, ids=range(len(RESTORED + MADE)))
def test_no_state_passes_between_runs_or_settings(env):
    for _ in range(2):
        result = rl.sweep(rl.QLearning(gamma=1), env, grid={"alpha": [0.1, 0.2]}, runs=3, episodes=2)
        assert np.array_equal(result.curves["return"], np.broadcast_to([-1, -2], (2, 3, 2)))


def test_our_own_objects_can_be_parts_of_an_environment():
    class Match(rl.Env):
        n_states, n_actions = 48, 4

        def __init__(self):
            self.board, self.rival = rl.envs.CliffWalking(max_steps=9), rl.Sarsa(gamma=1, seed=0)
            self.board.reset(seed=0)
            self.reset, self.settings = self.board.reset, types.SimpleNamespace(scale=np.abs)

        def step(self, action):
            state, reward, *rest = self.board.step(action)
            return state, self.settings.scale(reward) + self.rival.learn(CLIFF, steps=9).mean_reward, *rest

    result = rl.sweep(rl.QLearning(gamma=0.9), Match(), runs=2, episodes=3, seed=0)
    single = rl.QLearning(gamma=0.9, seed=int(result.seeds[1])).learn(Match(), episodes=3)
    assert np.array_equal(result.curves["return"][1], single.returns)


def test_a_wrappers_statistics_do_not_leak():
    def make():
        return gym.wrappers.NormalizeReward(gym.make("CliffWalking-v1", max_episode_steps=50))

    result = rl.sweep(rl.QLearning(gamma=0.9), make(), runs=3, episodes=5, seed=0)
    for seed, curve in zip(result.seeds.tolist(), result.curves["return"], strict=True):
        assert np.array_equal(curve, rl.QLearning(gamma=0.9, seed=seed).learn(make(), episodes=5).returns)


def test_an_environment_that_cannot_be_put_back_needs_a_function():
    with pytest.raises(TypeError, match="Locked cannot be put back.*lambda seed"):
        rl.sweep(rl.QLearning(gamma=1), Locked(), runs=2, episodes=1)
    for make in FIXED_IN_PLACE:
        with pytest.raises(TypeError, match="where a copy cannot take its place"):
            rl.sweep(rl.QLearning(gamma=1), make(0), runs=2, episodes=1)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_generator_that_ignores_the_seed_does_not_repeat_in_each_run(make):
    env = Tiring()
    env.chance = make(0)
    env.step = lambda action: (0, env.chance.random(), True, False, {})
    curves = rl.sweep(rl.QLearning(gamma=1), env, grid={"alpha": [0.1, 0.2]}, runs=5, episodes=1).curves
    first, second = curves["return"][..., 0].tolist()
    assert first == second
    assert len(set(first)) == 5


def test_32_runs_are_shared_between_two_threads(monkeypatch):
    sizes, run_jobs = [], runner.run_jobs

    def counted(repeats, seeds, *rest):
        sizes.append(len(seeds))
        return run_jobs(repeats, seeds, *rest)

    monkeypatch.setattr(runner, "run_jobs", counted)
    rl.sweep(rl.QLearning(gamma=0.9), CLIFF, runs=32, steps=20_000, threads=2)
    assert sizes == [16, 16]


@pytest.mark.parametrize("runs", [1, 8])
@pytest.mark.parametrize("budget", ["steps", "episodes"])
def test_scoring_a_large_table_leaves_room_for_ctrl_c(budget, runs, monkeypatch):
    """Python hears Ctrl-C between slices, and a slice stops once it has read about 2**24 values."""
    env, reports = rl.envs.RandomMDP(2**16, 8, 1, termination=0.9, seed=0), []
    monkeypatch.setattr("pyrltab._progress.Progress.advance", lambda self, amount: reports.append(amount))
    request = {"runs": runs, budget: 128, "points": 128, "threads": 1, "keep_tables": True, "seed": 0}
    result = rl.sweep(rl.QLearning(gamma=0.9), env, metrics="estimate", **request)
    assert max(reports) <= 2**24 // 2**19 + 2 * runs
    single = rl.QLearning(gamma=0.9, seed=int(result.seeds[-1]))
    single.learn(env, **{budget: 128})
    assert np.array_equal(result.tables[-1], single.q)
