"""Where the rules come to rest, from the textbook's matrices."""

import math

import numpy as np
import pytest
from catalogue import random_task
from episodes import episodes_of

import pyrltab as rl
from pyrltab.features import Aggregate, Matrix, Tiles
from pyrltab.schedules import Polynomial

ENV, GAMMA = random_task(4, 8, 2, max_steps=None), 0.9
X = np.random.default_rng(0).normal(size=(8, 3))
POLICY, BEHAVIOR = np.tile([0.3, 0.7], (8, 1)), np.full((8, 2), 0.5)
FALLING = Polynomial(0.1, 0.8, scale=300)


def chain(policy):
    P, R = ENV.to_arrays()
    return np.einsum("sa,sat->st", policy, P.toarray()[:16, :8].reshape(8, 2, 8)), (policy * R[:8]).sum(
        axis=1
    )


def shares(policy):
    visits = np.linalg.solve(np.eye(8) - chain(policy)[0].T, ENV.start)
    return visits / visits.sum()


def dense_fixed_point(lam, weighting):
    P, r = chain(POLICY)
    Z = X.T * weighting @ np.linalg.inv(np.eye(8) - GAMMA * lam * P)
    return np.linalg.solve(Z @ (X - GAMMA * P @ X), Z @ r)


@pytest.mark.parametrize("lam", [0, 0.6, 1])
@pytest.mark.parametrize("behavior", [None, BEHAVIOR], ids=["on", "off"])
def test_the_fixed_point(lam, behavior):
    expected = dense_fixed_point(lam, shares(POLICY if behavior is None else behavior))
    found = rl.td_fixed_point(ENV, POLICY, X, GAMMA, lam=lam, behavior=behavior)
    np.testing.assert_allclose(found.weights, expected, atol=1e-11)
    twice = rl.td_fixed_point(ENV, POLICY, np.hstack([X, X]), GAMMA, lam=lam, behavior=behavior)
    np.testing.assert_allclose(twice.weights, np.tile(expected / 2, 2), atol=1e-10)


def settled(agent, env=ENV):
    return rl.sweep(agent, env, runs=8, steps=500_000, seed=0, keep_tables=True).tables.mean(axis=0)


@pytest.mark.parametrize("limit", [None, 3])
@pytest.mark.parametrize(("lam", "trace"), [(0, "accumulating"), (0.7, "accumulating"), (0.7, "dutch")])
def test_td_converges_to_it(lam, trace, limit):
    env = ENV.replace(max_steps=limit)
    agent = rl.TDLambda(gamma=GAMMA, lam=lam, trace=trace, alpha=FALLING, policy=POLICY, features=X)
    np.testing.assert_allclose(
        settled(agent, env), rl.td_fixed_point(env, POLICY, X, GAMMA, lam=lam).v, atol=0.01
    )


def test_monte_carlo_converges_to_the_projection():
    root, true = np.sqrt(shares(POLICY)), rl.evaluate(ENV, POLICY, GAMMA).v
    projection = X @ np.linalg.lstsq(root[:, None] * X, root * true, rcond=None)[0]
    agent = rl.MonteCarlo(gamma=GAMMA, alpha=FALLING, first_visit=False, policy=POLICY, features=X)
    np.testing.assert_allclose(settled(agent), projection, atol=0.015)
    assert np.abs(projection - X @ dense_fixed_point(0, shares(POLICY))).max() > 0.1


def test_the_stable_rules_converge_off_policy():
    options = {"gamma": GAMMA, "alpha": FALLING, "policy": POLICY, "behavior": BEHAVIOR, "features": X}
    expected = X @ dense_fixed_point(0, shares(BEHAVIOR))
    np.testing.assert_allclose(settled(rl.TDC(beta=0.01, **options)), expected, atol=0.02)
    emphasis = np.linalg.solve(np.eye(8) - GAMMA * chain(POLICY)[0].T, shares(BEHAVIOR))
    np.testing.assert_allclose(
        settled(rl.EmphaticTD(**options)), X @ dense_fixed_point(0, emphasis), atol=0.02
    )


@pytest.mark.parametrize("lam", [0, 0.6])
def test_lstd_solves_the_summed_updates(lam):
    log = rl.rollout(ENV, POLICY, episodes=300, max_steps=6, seed=0, record=True).experience
    A, b = np.zeros((3, 3)), np.zeros(3)
    for episode in episodes_of(log):
        z = np.zeros(3)
        for step in episode:
            z = GAMMA * lam * z + X[step.state]
            A += np.outer(z, X[step.state] - GAMMA * X[step.next_state] * (not step.terminated))
            b += z * step.reward
    np.testing.assert_allclose(rl.lstd(log, X, GAMMA, lam=lam).weights, np.linalg.solve(A, b), atol=1e-11)


def test_value_error_weighs_states_by_the_time_spent_in_them():
    agent = rl.TD(gamma=GAMMA, policy=POLICY, behavior=BEHAVIOR, features=X)
    result = rl.sweep(agent, ENV, runs=3, steps=200, metrics="value_error", keep_tables=True, seed=0)
    squares = (result.tables - rl.evaluate(ENV, POLICY, GAMMA).v) ** 2
    np.testing.assert_allclose(result.curves["value_error"][:, -1], np.sqrt(squares @ shares(BEHAVIOR)))


def test_the_lowest_value_error_is_best():
    agent, grid = rl.TD(gamma=GAMMA, features=np.eye(8)), {"alpha": [1e-6, 0.05]}
    assert rl.sweep(agent, ENV, grid=grid, runs=3, steps=5000, metrics="value_error").best() == {
        "alpha": 0.05
    }


def test_the_thousand_state_walk():
    env = rl.envs.make("random-walk-1000")
    groups = Aggregate([-1, *np.arange(1000) // 100, -1])
    assert rl.evaluate(env, None, 1).v[1000] == pytest.approx(0.92196, abs=5e-6)
    assert rl.td_fixed_point(env, None, groups, 1, lam=1).weights[[0, 9]] == pytest.approx(
        [-0.83, 0.83], abs=1e-3
    )
    fine = rl.td_fixed_point(env, None, Tiles(50, 5), 1, lam=1)
    assert fine.value(1000) == pytest.approx(0.92196, abs=0.003)


def test_baird():
    env = rl.envs.Baird()
    options = {
        "gamma": 0.99,
        "policy": env.target,
        "behavior": env.behavior,
        "initial": env.initial,
        "seed": 0,
    }
    options["features"] = Matrix(env.features, norm=1)
    with pytest.raises(rl.DivergenceError, match="bootstrapping off-policy.*rl.TDC and rl.EmphaticTD"):
        rl.TD(alpha=0.01, **options).learn(env, steps=100_000)
    agent = rl.TDC(alpha=0.005, beta=0.05, **options)
    agent.learn(env, steps=3000)
    # These features can give any values, so projecting changes nothing.
    assert math.sqrt(np.mean((0.99 * agent.v[6] - agent.v) ** 2)) < 0.02


def test_the_short_corridor():
    env, best = rl.envs.ShortCorridor(), 2 - math.sqrt(2)
    values = [rl.evaluate(env, np.tile([1 - p, p], (4, 1)), 1).start_value for p in (0.05, best, 0.95)]
    assert values == pytest.approx([-82.11, -11.66, -44.21], abs=0.005)
    agent = rl.Reinforce(gamma=1, alpha=2e-5, features=env.features, initial=[[1.5, -1.5]], seed=0)
    agent.learn(env, episodes=100_000)
    assert agent.probabilities[0, 1] == pytest.approx(best, abs=0.03)
    assert rl.evaluate(env, agent, 1).start_value > -11.72


def test_where_there_is_no_fixed_point():
    with pytest.raises(ValueError, match="never takes"):
        rl.td_fixed_point(ENV, POLICY, X, GAMMA, behavior=[[1, 0]] * 4 + [[0.5, 0.5]] * 4)
    with pytest.raises(ValueError, match="no single solution"):
        rl.td_fixed_point(rl.envs.Baird(), None, np.eye(7), 1)
    with pytest.raises(ValueError, match="list them in terminal="):
        rl.td_fixed_point(
            rl.MDP.from_arrays([[[0, 1]], [[0, 1]]], [5, 0], start=0, action_first=False),
            None,
            np.eye(2),
            0.9,
        )
    with pytest.raises(ValueError, match="no episode of this log terminates"):
        rl.lstd(rl.rollout(rl.envs.Baird(max_steps=9), record=True).experience, np.eye(7), 1)


def test_a_log_that_lacks_some_states_keeps_their_rows():
    columns = {
        "state": [1, 4],
        "action": [0, 0],
        "reward": [2, 3],
        "next_state": [4, 5],
        "terminated": [False, True],
    }
    log = rl.Experience.from_table(columns)
    for learned in (
        rl.lstd(log, np.eye(6), 1),
        rl.QLearning(gamma=1, alpha=1, features=np.eye(6)).replay(log, 2),
    ):
        assert learned.v == pytest.approx([0, 5, 0, 0, 3, 0])


@pytest.mark.parametrize("kind", [rl.Reinforce, rl.ActorCritic])
def test_a_critic_stays_among_the_returns_whatever_the_ratios(kind):
    env = rl.envs.GridWorld4x4()
    for seed in range(5):
        agent = kind(gamma=0.9).replay(rl.rollout(env, episodes=3000, seed=seed, record=True).experience)
        assert -10 < agent.v.min() <= agent.v.max() <= 0
        assert rl.evaluate(env, agent, 0.9).start_value > -3
