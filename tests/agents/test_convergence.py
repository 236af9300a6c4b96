"""What each method learns in the long run, against the exact answer."""

import numpy as np
import pytest
from catalogue import random_task

import pyrltab as rl
from pyrltab.schedules import Exponential, Linear, Polynomial

GAMMA = 0.8
FADING = Polynomial(0.2, 1, scale=2000)
PREDICTORS = {
    "td": (rl.TD, {}),
    "n-step": (rl.NStepTD, {"n": 3}),
    "lambda-return": (rl.LambdaReturn, {"lam": 0.7}),
    "accumulating": (rl.TDLambda, {"lam": 0.7}),
    "replacing": (rl.TDLambda, {"lam": 0.7, "trace": "replacing"}),
    "dutch": (rl.TDLambda, {"lam": 0.7, "trace": "dutch"}),
    "first-visit": (rl.MonteCarlo, {}),
    "every-visit": (rl.MonteCarlo, {"first_visit": False}),
}


@pytest.fixture(scope="module")
def env():
    return random_task(11, 6, 3, masked=True, noisy=True, max_steps=None)


def tilted(env, seed):
    weights = env.legal * np.random.default_rng(seed).uniform(1, 2, env.legal.shape)
    return weights / weights.sum(axis=1, keepdims=True)


def assert_near(learned, exact, env, tolerance):
    np.testing.assert_allclose(learned[env.reachable], exact[env.reachable], atol=tolerance)


@pytest.mark.parametrize("max_steps", [None, 3])
@pytest.mark.parametrize("off_policy", [False, True], ids=["on", "off"])
@pytest.mark.parametrize("action_values", [False, True], ids=["v", "q"])
@pytest.mark.parametrize("name", PREDICTORS)
def test_prediction_reaches_the_value_of_the_policy(env, name, action_values, off_policy, max_steps):
    kind, own = PREDICTORS[name]
    policy, behavior = tilted(env, 0), tilted(env, 1) if off_policy and name != "dutch" else None
    agent = kind(
        gamma=GAMMA,
        alpha=FADING,
        policy=policy,
        behavior=behavior,
        action_values=action_values,
        seed=0,
        **own,
    )
    is_noisy = kind is rl.MonteCarlo and off_policy and max_steps is None  # long products of ratios
    agent.learn(env, steps=5 * 10**6 if is_noisy else 10**6, max_steps=max_steps)
    exact = rl.evaluate(env, policy, GAMMA)
    assert_near(agent.v, exact.v, env, 0.06)
    if action_values:
        assert_near(agent.q, exact.q, env, 0.12)


@pytest.mark.parametrize("importance", ["weighted", "ordinary"])
def test_running_means_reach_the_value_of_another_policy(env, importance):
    policy, behavior = tilted(env, 0), tilted(env, 1)
    exact = rl.evaluate(env, policy, GAMMA).v
    assert np.abs(exact - rl.evaluate(env, behavior, GAMMA).v).max() > 0.1
    agent = rl.MonteCarlo(gamma=GAMMA, policy=policy, behavior=behavior, importance=importance, seed=0)
    agent.learn(env, episodes=200_000)
    assert_near(agent.v, exact, env, 0.03)


@pytest.mark.parametrize("kind", [rl.TD, rl.NStepTD, rl.TDLambda])
def test_td_methods_need_no_episodes(kind):
    env = rl.envs.GridWorld5x5()
    agent = kind(gamma=0.9, alpha=FADING, seed=0)
    assert agent.learn(env, steps=3 * 10**6).episodes == 0
    np.testing.assert_allclose(agent.v[:5], [3.3, 8.8, 4.4, 5.3, 1.5], atol=0.15)


def test_first_visit_is_unbiased_after_one_episode_and_every_visit_is_not():
    """Each step pays 1 and ends with chance 1/4. The value is 4; every-visit averages 1..N, giving 2.5."""
    env = rl.MDP.from_function(lambda *_: [(0.75, 0, 1, False), (0.25, 0, 1, True)], start=0, actions=[0])
    for first_visit, mean in (True, 4), (False, 2.5):
        agent = rl.MonteCarlo(gamma=1, first_visit=first_visit)
        estimates = rl.sweep(agent, env, runs=20_000, episodes=1, seed=0, keep_tables=True).tables
        assert estimates.mean() == pytest.approx(mean, abs=0.1)


def test_blackjack_by_monte_carlo_with_standard_errors():
    game = rl.envs.Blackjack()
    policy = game.policy_from(lambda total, dealer, usable_ace: total < 20)
    agent = rl.MonteCarlo(gamma=1, policy=policy, seed=0)
    agent.learn(game, episodes=500_000)
    seen = agent.visits > 100
    errors = (agent.v - rl.evaluate(game, policy, 1).v)[seen] / np.maximum(agent.standard_errors[seen], 1e-9)
    assert seen.sum() > 200
    assert errors.std() == pytest.approx(1, abs=0.12)
    state = game.states.index((13, 2, 1))
    assert agent.v[state] == pytest.approx(-0.27720419, abs=4 * agent.standard_errors[state])


@pytest.mark.parametrize("max_steps", [None, 4])
@pytest.mark.parametrize(
    ("kind", "own", "steps"),
    [
        (rl.QLearning, {}, 10**6),
        (rl.QLearning, {"alpha": Polynomial(1, 0.8, by="visit")}, 10**6),
        (rl.DoubleQLearning, {}, 10**6),
        (rl.TreeBackup, {}, 10**6),
        (rl.QLambda, {}, 10**6),
        (rl.QLambda, {"trace": "accumulating"}, 10**6),
        (rl.DynaQ, {"planning_steps": 3}, 10**6),
        (rl.PrioritizedSweeping, {"alpha": 1}, 200_000),
    ],
)
def test_off_policy_control_reaches_the_optimal_values(env, kind, own, steps, max_steps):
    agent = kind(**{"gamma": GAMMA, "alpha": FADING, "epsilon": 0.7, "seed": 0} | own)
    agent.learn(env, steps=steps, max_steps=max_steps)
    assert_near(agent.q, rl.solve(env, GAMMA).q, env, 0.12)


@pytest.mark.parametrize("acting", [{"epsilon": 0.4}, {"behavior": "tilted"}], ids=str)
def test_off_policy_monte_carlo_reaches_the_optimal_values(env, acting):
    acting = {"behavior": tilted(env, 1)} if "behavior" in acting else acting
    agent = rl.OffPolicyMonteCarloControl(gamma=GAMMA, alpha=FADING, seed=0, **acting)
    agent.learn(env, steps=3 * 10**6, max_steps=4)
    assert_near(agent.q, rl.solve(env, GAMMA).q, env, 0.12)


@pytest.mark.parametrize("max_steps", [np.inf, 4])
@pytest.mark.parametrize(
    ("kind", "own"),
    [
        (rl.Sarsa, {}),
        (rl.ExpectedSarsa, {}),
        (rl.NStepSarsa, {}),
        (rl.MonteCarloControl, {}),
        *((rl.SarsaLambda, {"trace": trace}) for trace in ("accumulating", "replacing", "dutch")),
    ],
)
def test_on_policy_control_reaches_the_best_policy_that_keeps_exploring(env, kind, own, max_steps):
    def exploring(q):
        greedy = np.eye(env.n_actions)[q.argmax(axis=1)]
        return 0.5 * greedy + 0.5 * env.legal / env.legal.sum(axis=1, keepdims=True)

    exact = rl.solve(env, GAMMA).q
    for _ in range(5):
        exact = rl.evaluate(env, exploring(exact), GAMMA).q
    agent = kind(gamma=GAMMA, alpha=FADING, epsilon=0.5, seed=0, **own)
    agent.learn(env, steps=2 * 10**6, max_steps=max_steps)
    assert_near(agent.q, exact, env, 0.15)


def test_exploring_starts_solve_blackjack():
    game, agent = (
        rl.envs.Blackjack(),
        rl.MonteCarloControl(gamma=1, alpha=None, exploring_starts=True, seed=0),
    )
    agent.learn(game, episodes=2 * 10**6)
    assert rl.evaluate(game, agent, 1).start_value > rl.solve(game, 1).start_value - 0.002


@pytest.mark.parametrize("explore", [rl.Softmax(Exponential(5, 0.9995, 0.01)), rl.UCB(3)], ids=str)
def test_other_exploration_finds_the_optimal_policy(env, explore):
    agent = rl.Sarsa(gamma=GAMMA, alpha=Polynomial(1, 0.7, by="visit"), explore=explore, seed=0)
    agent.learn(env, steps=300_000)
    assert rl.evaluate(env, agent, GAMMA).start_value > rl.solve(env, GAMMA).start_value - 0.02


def test_prioritized_sweeping_solves_the_model_of_its_log(env):
    log = rl.rollout(env, episodes=100, seed=0, record=True).experience
    agent = rl.PrioritizedSweeping(gamma=GAMMA, planning_steps=10_000, theta=1e-9).replay(log)
    assert_near(agent.q, rl.solve(log.to_mdp(), GAMMA).q, env, 1e-7)


def test_dyna_q_plus_finds_a_shortcut_that_opens_and_dyna_q_does_not():
    maze = "........G\n.........\n.........\n.#######{}\n.........\n...S....."
    before, after = (rl.envs.GridWorld(maze.format(gap), rewards={"G": 1}, step_reward=0) for gap in "#.")

    def late_length(bonus, seed):
        agent = rl.DynaQ(gamma=0.95, alpha=1, planning_steps=50, bonus=bonus, epsilon=0.02, seed=seed)
        agent.learn(before, steps=10_000)
        return np.median(agent.learn(after, steps=10_000).lengths[-200:])

    assert np.median([late_length(1e-3, seed) for seed in range(5)]) < 13
    assert np.median([late_length(0, seed) for seed in range(5)]) >= 16


@pytest.mark.parametrize(
    ("kind", "epsilon"), [(rl.DifferentialQLearning, 0.5), (rl.DifferentialSarsa, Linear(0.5, 0.01, 3e6))]
)
def test_differential_control_reaches_the_optimal_gain(kind, epsilon):
    env = rl.envs.AccessControl()
    agent = kind(alpha=Polynomial(0.1, 1, scale=1e5), beta=1e-4, epsilon=epsilon, seed=0)
    agent.learn(env, steps=5 * 10**6)
    gain = rl.solve_average(env).gain
    assert agent.average_reward == pytest.approx(gain, abs=0.06)
    assert rl.rollout(env, agent, max_steps=10**6, seed=0).mean / 10**6 == pytest.approx(gain, abs=0.04)
