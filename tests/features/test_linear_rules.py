"""Each rule on weights against a dense textbook loop, and against the same rule on a table."""

import numpy as np
import pytest
from catalogue import AGENTS, TASKS, table
from episodes import feed, logged, random_sample
from scipy import sparse
from textbook import linear, monte_carlo, n_step, one_step, traces
from textbook.problem import Problem, epsilon_greedy, fixed, softmax

import pyrltab as rl
from pyrltab.features import Aggregate, Fourier, Polynomial, RadialBasis, Tiles

STATES, ALPHA = 6, 0.15
RANGE = {"low": [0], "high": [STATES - 1]}
RANDOM = np.random.default_rng(0)
BINARY = {
    "groups": Aggregate([0, 0, 2, 1, -1, 2]),
    "flags": (RANDOM.random((STATES, 5)) < 0.5) * 1.0,
    "usual-tiles": Tiles(8, 2, **RANGE),
    "hashed-tiles": Tiles(3, 9, max_features=9, **RANGE),
}
FEATURES = BINARY | {
    "dense": RANDOM.normal(size=(STATES, 19)),
    "sparse": sparse.coo_array(RANDOM.normal(size=(STATES, 4)) * (RANDOM.random((STATES, 4)) < 0.6)),
    "cosines": Fourier(3, **RANGE),
    "powers": Polynomial(2, **RANGE),
    "bells": RadialBasis(4, norm=1.5, **RANGE),
}
every_kind = pytest.mark.parametrize("name", FEATURES)


def matrix(name):
    given = FEATURES[name]
    X = given.matrix(np.arange(STATES)) if hasattr(given, "matrix") else getattr(given, "X", given)
    return X.toarray() if sparse.issparse(X) else X


def cases(name, **options):
    """Episodes, a discount, and starting values for states and for actions."""
    X = matrix(name)
    for seed, gamma, n_actions in (0, 0.9, 3), (1, 1.0, 5), (2, 0.5, 2):
        weights = np.random.default_rng(seed).normal(size=(X.shape[1], n_actions + 1)) / 3
        v, q = (linear.Values(X, weights[:, part].copy(), 1.5 * (name == "bells")) for part in (0, np.s_[1:]))
        yield random_sample(seed, STATES, n_actions, **options), gamma, v, q


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


def td_or_sarsa(episodes, values, problem):
    (one_step.td if values.ndim == 1 else one_step.sarsa)(episodes, values, problem)


def rules(*rows):
    """Each with every kind of features that it takes."""
    return pytest.mark.parametrize(
        ("kind", "loop", "own", "name"),
        [
            pytest.param(kind, loop, own, name, id="-".join(map(str, [kind.__name__, *own.values(), name])))
            for kind, loop, own in rows
            for name in (BINARY if own.get("trace") == "replacing" else FEATURES)
        ],
    )


def with_traces(*kinds):
    return [{"lam": 0.8, "trace": trace} for trace in ("accumulating", "replacing", *kinds)]


@rules(
    (rl.TD, td_or_sarsa, {}),
    (rl.NStepTD, n_step.n_step, {"n": 3}),
    (rl.LambdaReturn, traces.offline_lambda_return, {"lam": 0.7}),
    (rl.MonteCarlo, monte_carlo.monte_carlo, {"first_visit": False, "importance": "ordinary"}),
    (rl.MonteCarlo, monte_carlo.monte_carlo, {"first_visit": True, "importance": "weighted"}),
    *((rl.TDLambda, linear.td_lambda, own) for own in with_traces("dutch")),
    (rl.TDC, linear.tdc, {"beta": 0.3}),
    *((rl.EmphaticTD, linear.emphatic_td, {"lam": lam}) for lam in (0, 0.6)),
)
def test_prediction(kind, loop, own, name):
    for off_policy in (False, True)[: 2 - (own.get("trace") == "dutch")]:
        for sample, gamma, v, q in cases(name):
            policy = sample.target if off_policy else sample.behavior
            for values in (v, q)[: 1 + (kind not in (rl.TDC, rl.EmphaticTD))]:
                options = {"action_values": True} if values is q else {}
                options |= {"behavior": sample.behavior} if off_policy else {}
                options |= {"initial": values.weights, "legal": sample.legal, "features": FEATURES[name]}
                agent = feed(kind(gamma=gamma, alpha=ALPHA, policy=policy, **options, **own), sample.episodes)
                loop(
                    sample.episodes,
                    values,
                    Problem(sample.legal, gamma, ALPHA, fixed(policy), off_policy),
                    **own,
                )
                assert_close(agent.weights, values.weights)


@rules(
    (rl.QLearning, one_step.q_learning, {}),
    (rl.Sarsa, one_step.sarsa, {}),
    (rl.ExpectedSarsa, one_step.expected_sarsa, {}),
    (rl.NStepSarsa, n_step.n_step, {"n": 3}),
    (rl.TreeBackup, n_step.tree_backup, {"n": 3}),
    (rl.MonteCarloControl, monte_carlo.monte_carlo, {"first_visit": True}),
    *((rl.SarsaLambda, linear.td_lambda, own) for own in with_traces("dutch")),
    *((rl.QLambda, linear.watkins, own) for own in with_traces()),
)
def test_control(kind, loop, own, name):
    for explore, policy in (rl.EpsilonGreedy(0.3), epsilon_greedy(0.3)), (rl.Softmax(0.7), softmax(0.7)):
        for sample, gamma, _, q in cases(name):
            options = {"initial": q.weights, "legal": sample.legal, "features": FEATURES[name]}
            agent = feed(kind(gamma=gamma, alpha=ALPHA, explore=explore, **options, **own), sample.episodes)
            loop(sample.episodes, q, Problem(sample.legal, gamma, ALPHA, policy), **own)
            assert_close(agent.weights, q.weights)
            assert_close(agent.q, np.where(sample.legal, q[:], -np.inf))


@every_kind
@pytest.mark.parametrize("kind", [rl.DifferentialSarsa, rl.DifferentialQLearning])
def test_average_reward(kind, name):
    for sample, _, _, q in cases(name):
        agent = kind(alpha=ALPHA, beta=0.05, initial=q.weights, legal=sample.legal, features=FEATURES[name])
        problem = Problem(sample.legal, 1, ALPHA, epsilon_greedy(0.1))
        average = one_step.differential(sample.episodes, q, problem, 0.05, kind is rl.DifferentialQLearning)
        assert_close(feed(agent, sample.episodes).weights, q.weights)
        assert_close(agent.average_reward, average)


@rules(
    *((rl.Reinforce, linear.reinforce, {"baseline": baseline}) for baseline in (True, False)),
    *((rl.ActorCritic, linear.actor_critic, {"lam": lam}) for lam in (0, 0.8)),
)
def test_policy_gradients(kind, loop, own, name):
    for sample, gamma, critic, preferences in cases(name):
        critic.weights[:] = 0
        options = {"initial": preferences.weights, "legal": sample.legal, "features": FEATURES[name]}
        agent = feed(kind(gamma=gamma, alpha=ALPHA, beta=0.2, **options, **own), sample.episodes)
        loop(sample.episodes, preferences, critic, Problem(sample.legal, gamma, ALPHA, None), 0.2, **own)
        assert_close(agent.weights, preferences.weights)
        assert_close(agent.critic_weights, critic.weights)


@every_kind
@pytest.mark.parametrize("trace", ["accumulating", "dutch"])
@pytest.mark.parametrize("lam", [0.05, 0.9, 1.0])
def test_traces_stay_exact_over_long_episodes(name, trace, lam):
    sample, _, v, _ = next(cases(name, episodes=2, longest=1500))
    agent = rl.TDLambda(
        gamma=0.99, alpha=0.01, lam=lam, trace=trace, initial=v.weights, features=FEATURES[name]
    )
    linear.td_lambda(sample.episodes, v, Problem(sample.legal, 0.99, 0.01, None), lam, trace)
    assert_close(agent.replay(logged(sample.episodes)).weights, v.weights)


@pytest.mark.parametrize(
    "name", [name for name, make in AGENTS.items() if make()._core.spec.rule.takes_features]
)
def test_one_feature_for_each_state_gives_the_table(name):
    env, tabular = TASKS["masked-noisy"](), AGENTS[name](seed=0)
    log = tabular.learn(env, steps=2000, record=True).experience
    assert_close(table(AGENTS[name](seed=0, features=np.eye(env.n_states)).replay(log)), table(tabular))


@pytest.mark.parametrize(
    "agent",
    [
        rl.Reinforce(gamma=0.8, baseline=False),
        rl.Reinforce(gamma=0.8, beta=1e-9),
        rl.ActorCritic(gamma=0.8, lam=1, beta=1e-9),
    ],
    ids=["plain", "baseline", "actor-critic"],
)
def test_the_mean_update_is_the_gradient_of_the_exact_value(agent):
    env = TASKS["masked-noisy"]().replace(max_steps=np.inf)
    random, alpha, episodes = np.random.default_rng(0), 1e-10, 300_000
    X, theta = random.normal(size=(env.n_states, 2)), random.normal(size=(2, env.n_actions)) / 2

    def value(weights):
        shares = np.exp(X @ weights) * env.legal
        return rl.evaluate(env, shares / shares.sum(axis=1, keepdims=True), 0.8).start_value

    steps = 1e-5 * np.eye(theta.size).reshape(-1, *theta.shape)
    gradient = np.reshape([value(theta + step) - value(theta - step) for step in steps], theta.shape) / 2e-5
    agent = agent.fresh(features=rl.features.Matrix(X, norm=1), initial=theta, alpha=alpha, seed=0)
    agent.learn(env, episodes=episodes)
    assert np.abs(gradient).max() > 0.15
    np.testing.assert_allclose((agent.weights - theta) / alpha / episodes, gradient, atol=0.015)


@pytest.mark.parametrize("kind", [rl.Reinforce, rl.ActorCritic])
def test_scaled_steps_do_not_depend_on_the_unit_of_reward(kind):
    learned = []
    for unit in 1, 2.0**20:
        agent = kind(gamma=0.9, seed=0)
        agent.learn(rl.envs.GridWorld("S..\n..G", step_reward=-unit), steps=3000)
        learned.append(agent.probabilities)
    assert_close(*learned)
    assert learned[0][4, 1] > 0.9
