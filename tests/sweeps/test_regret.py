"""Cumulative regret is the optimum's earnings less the agent's, whatever the points and the driver."""

import numpy as np
import pytest
from catalogue import random_task

import pyrltab as rl

REGRET = "cumulative_regret"


def curves(env, agent=None, **request):
    request = {"runs": 400, "seed": 0, "metrics": (REGRET, "reward", "return")} | request
    return rl.sweep(agent or rl.QLearning(gamma=0.9, epsilon=0.5), env, **request)


@pytest.mark.parametrize("episodic", [False, True])
@pytest.mark.parametrize("runs", [1, 40])
def test_on_a_bandit_it_is_the_sum_of_the_gaps(runs, episodic):
    env, agent = rl.envs.Bandit(seed=0, episodic=episodic), rl.QLearning(gamma=0)
    budget = {"episodes" if episodic else "steps": 500}
    result = curves(env, agent, runs=runs, points=[1, 7, 333], **budget)
    log = agent.fresh(seed=int(result.seeds[-1])).learn(env, record=True, **budget).experience
    lost = np.cumsum(env.means.max() - env.means[log.action])
    np.testing.assert_allclose(result.curves[REGRET][-1], lost[[0, 6, 332, 499]])
    assert result.score().mean == pytest.approx(result.mean()[-1])


@pytest.mark.parametrize("limit", [1, 5, 300, None])
def test_over_episodes_its_mean_is_the_optimum_less_the_returns(limit):
    env = random_task(0, masked=True, max_steps=limit)
    result, best = curves(env, episodes=50, points=1), rl.solve(env, 1, horizon=limit).start_value
    excess = result.curves[REGRET] - 50 * (best - result.curves["return"])
    assert abs(excess.mean()) < 4 * excess.std() / 20 < 0.1 * result.mean()[0]


def test_in_a_continuing_task_it_is_held_against_the_best_gain():
    env = rl.envs.RandomMDP(10, 3)
    result = curves(env, rl.DifferentialQLearning(epsilon=0.5), steps=2000, points=1)
    expected = 2000 * (rl.solve_average(env).gain - result.mean("reward")[0])
    assert result.mean()[0] == pytest.approx(expected, rel=0.01)


def test_points_may_fall_within_episodes():
    env = random_task(0, max_steps=5)
    every, some = (curves(env, runs=20, steps=40, points=points).curves[REGRET] for points in (40, [3, 22]))
    np.testing.assert_array_equal(some, every[:, [2, 21, 39]])


def test_it_ranks_exploration_as_the_literature_does():
    agent, env = rl.QLearning(gamma=0, alpha=None), rl.envs.Bandit(means=[0, 1])
    result = curves(env, agent, grid={"epsilon": [0.01, 0.1, 1]}, steps=10_000, points=2, keep_curves=False)
    assert result.score().mean[1:] == pytest.approx([505, 5000], rel=0.01)
    assert result.best() == {"epsilon": 0.01}
