"""Every rule and option against a dense textbook loop on the same episodes."""

from functools import partial

import numpy as np
import pytest
from catalogue import table
from episodes import episodes_of, feed, logged, random_sample
from hypothesis import given, settings
from hypothesis import strategies as st
from textbook import monte_carlo, n_step, one_step, planning, traces
from textbook.problem import Problem, epsilon_greedy, evenly, fixed, softmax, ucb

import pyrltab as rl
from pyrltab.schedules import Exponential, Linear, Polynomial

seeds = st.integers(0, 10**6)
gammas = st.sampled_from([0.9, 1.0, 0.5, 0.0])
ALPHAS = [0.2, None, 1.0, Polynomial(0.8, 0.7, by="visit"), Exponential(0.5, 0.8, 0.2, by="episode")]
EXPLORATION = [
    (rl.EpsilonGreedy, epsilon_greedy, 0.3),
    (rl.EpsilonGreedy, epsilon_greedy, Linear(1, 0, 30)),
    (rl.EpsilonGreedy, epsilon_greedy, Polynomial(1, 0.5, by="visit")),
    (rl.Softmax, softmax, 0.7),
    (rl.Softmax, softmax, Exponential(3, 0.5, by="episode")),
    (rl.UCB, ucb, 1.5),
]
OWN_OPTIONS = {
    "n": [3, 1, 2, 7, 50],
    "lam": [0.8, 1.0, 0.3, 0.0],
    "first_visit": [True, False],
    "importance": ["weighted", "ordinary"],
    "planning_steps": [3, 1],
    "theta": [1e-6, 0.3],
}


def rule(kind, loop, *varied, **constant):
    return pytest.param((kind, loop, varied, constant), id="-".join([kind.__name__, *constant.values()]))


def td_or_sarsa(episodes, values, problem):
    (one_step.td if values.ndim == 1 else one_step.sarsa)(episodes, values, problem)


PREDICTION = [
    rule(rl.TD, td_or_sarsa),
    rule(rl.NStepTD, n_step.n_step, "n"),
    rule(rl.LambdaReturn, traces.offline_lambda_return, "lam"),
    rule(rl.MonteCarlo, monte_carlo.monte_carlo, "first_visit", "importance"),
    *(rule(rl.TDLambda, traces.td_lambda, "lam", trace=t) for t in ("accumulating", "replacing", "dutch")),
]
CONTROL = [
    rule(rl.QLearning, one_step.q_learning),
    rule(rl.Sarsa, one_step.sarsa),
    rule(rl.ExpectedSarsa, one_step.expected_sarsa),
    rule(rl.NStepSarsa, n_step.n_step, "n"),
    rule(rl.TreeBackup, n_step.tree_backup, "n"),
    rule(rl.MonteCarloControl, monte_carlo.monte_carlo, "first_visit"),
    rule(rl.OffPolicyMonteCarloControl, monte_carlo.off_policy_control),
    *(rule(rl.SarsaLambda, traces.td_lambda, "lam", trace=t) for t in ("accumulating", "replacing", "dutch")),
    *(rule(rl.QLambda, traces.watkins, "lam", trace=t) for t in ("accumulating", "replacing")),
]
SWEEPING = rule(rl.PrioritizedSweeping, planning.prioritized_sweeping, "planning_steps", "theta")


def settle(rule, pick=lambda options: options[0]):
    """The agent's class and the loop, each with the rule's own options."""
    kind, loop, varied, constant = rule
    own = {name: pick(OWN_OPTIONS[name]) for name in varied} | constant
    return partial(kind, **own), partial(loop, **own)


def draw_setting(rule, data):
    def pick(options):
        return data.draw(st.sampled_from(options))

    is_dutch = rule[3].get("trace") == "dutch"
    alpha = pick([one for one in ALPHAS if not is_dutch or getattr(one, "by", one) not in (None, "visit")])
    return *settle(rule, pick), alpha, pick


def start(seed, shape):
    return np.random.default_rng(seed).normal(size=shape)


def assert_matches(agent, expected):
    expected = np.where(agent.legal, expected, -np.inf) if expected.ndim == 2 else expected
    np.testing.assert_allclose(table(agent), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("data_from", ["the policy", "behavior=", "logged probabilities"])
@pytest.mark.parametrize("action_values", [False, True], ids=["v", "q"])
@pytest.mark.parametrize("rule", PREDICTION)
@settings(max_examples=15)
@given(seed=seeds, gamma=gammas, data=st.data())
def test_prediction(rule, action_values, data_from, seed, gamma, data):
    make, loop, alpha, pick = draw_setting(rule, data)
    off_policy = data_from != "the policy"
    averages = rule[0] is rl.MonteCarlo and alpha is None
    sample = random_sample(
        seed, n_actions=3 if off_policy else pick([3, 1]), truncates=0 if averages else 0.4
    )
    policy = sample.target if off_policy else sample.behavior
    values = start(seed, sample.legal.shape[: 1 + action_values])
    chances = data_from == "logged probabilities"

    def run():
        behavior = sample.behavior if data_from == "behavior=" else None
        options = {"initial": values, "legal": sample.legal, "action_values": action_values}
        agent = make(gamma=gamma, alpha=alpha, policy=policy, behavior=behavior, **options)
        return feed(agent, sample.episodes, chances=chances)

    if off_policy and rule[3].get("trace") == "dutch":
        with pytest.raises(ValueError, match="on-policy only"):
            run()
    else:
        agent = run()
        loop(sample.episodes, values, Problem(sample.legal, gamma, alpha, fixed(policy), off_policy))
        assert_matches(agent, values)


@pytest.mark.parametrize("rule", [*CONTROL, SWEEPING])
@settings(max_examples=50)
@given(seed=seeds, gamma=gammas, data=st.data())
def test_control(rule, seed, gamma, data):
    make, loop, alpha, pick = draw_setting(rule, data)
    explore, policy, amount = pick(EXPLORATION)
    sample = random_sample(seed, n_actions=pick([2, 3, 1, 300]))
    q = start(seed, sample.legal.shape)
    if rule[0] is not rl.PrioritizedSweeping:  # whose order of work is at the mercy of rounding among ties
        q = pick([q, q.round()])
    agent = make(gamma=gamma, alpha=alpha, explore=explore(amount), initial=q, legal=sample.legal)
    feed(agent, sample.episodes, chances=True)
    loop(sample.episodes, q, Problem(sample.legal, gamma, alpha, policy(amount)))
    assert_matches(agent, q)


@pytest.mark.parametrize("rule", CONTROL)
def test_control_among_the_ties_of_the_cliff(rule):
    make, loop = settle(rule)
    env, agent = rl.envs.CliffWalking(max_steps=150), make(gamma=1, alpha=0.25, epsilon=0.1, seed=1)
    log = agent.learn(env, steps=2000, record=True).experience
    agent.end_episode()
    q = np.zeros((48, 4))
    loop(episodes_of(log), q, Problem(env.legal, 1, 0.25, epsilon_greedy(0.1)))
    assert_matches(agent, q)


@pytest.mark.parametrize("rule", [*PREDICTION, *CONTROL])
@pytest.mark.parametrize(("gamma", "lam"), [(0.5, 0.9), (0.999, 0.99), (1, 1)])
def test_an_episode_of_thousands_of_steps(rule, gamma, lam):
    make, loop = settle(rule, lambda options: lam if options is OWN_OPTIONS["lam"] else options[0])
    sample = random_sample(4, 40, 2, episodes=1, longest=3000)
    assert len(sample.episodes[0]) > 2000
    agent = make(gamma=gamma, alpha=0.01, legal=sample.legal)
    values = np.zeros_like(table(agent))
    policy = epsilon_greedy(0.1) if values.ndim == 2 else None
    loop(sample.episodes, values, Problem(sample.legal, gamma, 0.01, policy))
    assert_matches(agent.replay(logged(sample.episodes, chances=True, legal=sample.legal)), values)


@pytest.mark.parametrize("n", [64, 512])
def test_a_wide_window_does_not_gather_error(n):
    sample = random_sample(4, 40, 2, episodes=1, longest=2000)
    v = np.zeros(40)
    n_step.n_step(sample.episodes, v, Problem(sample.legal, 0.9, 0.1, None), n)
    assert_matches(feed(rl.NStepTD(gamma=0.9, n=n, legal=sample.legal), sample.episodes), v)


@pytest.mark.parametrize("rule", [*PREDICTION[:-1], *CONTROL[:3], CONTROL[4], CONTROL[5], SWEEPING])
def test_alpha_by_step_is_that_of_the_step_that_makes_the_update(rule):
    make, loop = settle(rule)
    sample, alpha = random_sample(3, truncates=0), Linear(0.9, 0.1, 25)
    agent = make(gamma=0.9, alpha=alpha, legal=sample.legal)
    values = np.where(np.isinf(table(agent)), 0, table(agent))
    loop(sample.episodes, values, Problem(sample.legal, 0.9, alpha, epsilon_greedy(0.1)))
    assert_matches(feed(agent, sample.episodes), values)


@pytest.mark.parametrize("kind", [rl.DifferentialSarsa, rl.DifferentialQLearning])
@given(seed=seeds, alpha=st.sampled_from(ALPHAS))
def test_differential_rules(kind, seed, alpha):
    sample = random_sample(seed, truncates=0.8)
    q = start(seed, sample.legal.shape)
    agent = feed(kind(alpha=alpha, beta=0.3, initial=q, legal=sample.legal), sample.episodes)
    problem = Problem(sample.legal, 1, alpha, epsilon_greedy(0.1))
    average = one_step.differential(sample.episodes, q, problem, 0.3, kind is rl.DifferentialQLearning)
    assert_matches(agent, q)
    assert agent.average_reward == pytest.approx(average, abs=1e-9)


@settings(max_examples=15)
@given(seed=seeds, gamma=gammas, alpha=st.sampled_from([0.3, None]))
def test_double_q_learning_matches_some_sequence_of_coins(seed, gamma, alpha):
    sample = random_sample(seed, 3, 3, episodes=4, longest=8)
    initial = start(seed, sample.legal.shape)
    agent = rl.DoubleQLearning(gamma=gamma, alpha=alpha, initial=initial, legal=sample.legal, seed=seed)
    steps = [[step] for episode in sample.episodes for step in episode]

    def fits(coins):
        q = initial.copy()
        problem = Problem(sample.legal, gamma, alpha, None)
        one_step.double_q_learning(steps[: len(coins)], q, problem, iter(coins))
        return np.abs(q - agent.q)[sample.legal].max() < 1e-9

    feed(agent, steps[:1])
    sequences = [[0]]  # the two tables are interchangeable
    for step in steps[1:]:
        feed(agent, [step])
        sequences = [[*coins, coin] for coins in sequences for coin in (0, 1) if fits([*coins, coin])]
        assert sequences
        if len(sequences) > 32:  # early on, many sequences give the same mean
            break


def test_double_q_learning_tosses_a_fair_coin():
    """With alpha 1, the mean shows the newest reward and the last one that the other table took."""
    agent = rl.DoubleQLearning(gamma=1, alpha=1, n_states=1, n_actions=1, seed=0)
    switches = 0
    for reward in range(1, 4001):
        agent.update(0, 0, reward, 0, True)
        switches += agent.q[0, 0] == reward - 0.5
    assert switches == pytest.approx(2000, abs=4 * 32)


@given(seed=seeds, gamma=gammas, bonus=st.sampled_from([0, 0.5]), kind=st.sampled_from(["counts", "last"]))
def test_dyna_q_is_q_learning_and_then_an_update_from_the_model(seed, gamma, bonus, kind):
    sample = random_sample(seed, 3)
    q = start(seed, sample.legal.shape)
    agent = rl.DynaQ(
        gamma=gamma, alpha=0.3, planning_steps=1, bonus=bonus, model=kind, initial=q, legal=sample.legal
    )
    problem, model, last_tried = Problem(sample.legal, gamma, 0.3, None), planning.Model(), {}
    for now, step in enumerate((step for episode in sample.episodes for step in episode), 1):
        one_step.q_learning([[step]], q, problem)
        if kind == "last":
            model.rewards.pop((step.state, step.action), None)
        model.add(step)
        for action in np.flatnonzero(sample.legal[step.state]) if bonus else ():
            last_tried.setdefault((step.state, action), 0)
        last_tried[step.state, step.action] = now

        learned = np.where(sample.legal, feed(agent, [[step]]).q, q)
        distances = []
        for pair, tried in last_tried.items():
            targets = model.targets(pair, q, problem) if tried else [(1, gamma * problem.best(q, pair[0]))]
            for _, target in targets:
                planned = q.copy()
                planned[pair] += 0.3 * (target + bonus * (now - tried) ** 0.5 - q[pair])
                distances.append(np.abs(planned - learned).max())
        assert min(distances) < 1e-9
        q = learned


def test_dyna_q_draws_pairs_evenly_and_outcomes_as_often_as_they_were_seen():
    """Pair 0 pays 1 a quarter of the time. Tiny steps make each value count its updates times its reward."""
    agent = rl.DynaQ(gamma=0, alpha=1e-12, planning_steps=4, n_states=3, n_actions=2, seed=0)
    for row in [(0, 0, 0, 1), (0, 0, 1, 2), (0, 0, 0, 1), (0, 0, 0, 0), (0, 1, 1, 1), (1, 0, 1, 1)]:
        agent.update(*row, False)
    before = agent.q
    for _ in range(5000):
        agent.update(1, 0, 1, 1, False)
    shares = (agent.q - before) / 1e-12 / 20_000
    shares[1, 0] -= 1 / 4  # the real steps
    np.testing.assert_allclose(shares, [[1 / 12, 1 / 3], [1 / 3, 0], [0, 0]], atol=0.012)


@given(
    seed=seeds, gamma=gammas, lam=st.sampled_from([0.8, 1.0, 0.0]), alpha=st.sampled_from([0.4, ALPHAS[4]])
)
def test_true_online_td_is_the_online_lambda_return(seed, gamma, lam, alpha):
    alpha = Linear(0.9, 0.1, 15) if seed % 3 == 0 else alpha
    sample, v = random_sample(seed, episodes=3), start(seed, 5)
    agent = rl.TDLambda(gamma=gamma, lam=lam, alpha=alpha, trace="dutch", initial=v, legal=sample.legal)
    traces.online_lambda_return(sample.episodes, v, Problem(sample.legal, gamma, alpha, None), lam)
    assert_matches(feed(agent, sample.episodes), v)


ONE_STEP = {
    rl.TD: [(rl.NStepTD, {"n": 1}), *((rl.TDLambda, {"lam": 0, "trace": t}) for t in ("replacing", "dutch"))],
    rl.Sarsa: [
        (rl.NStepSarsa, {"n": 1}),
        *((rl.SarsaLambda, {"lam": 0, "trace": t}) for t in ("accumulating", "dutch")),
    ],
    rl.QLearning: [(rl.TreeBackup, {"n": 1}), (rl.QLambda, {"lam": 0}), (rl.DynaQ, {"planning_steps": 0})],
}


@given(seed=seeds, gamma=gammas)
def test_lambda_0_and_n_1_are_the_one_step_rules(seed, gamma):
    sample = random_sample(seed)
    for plain, relatives in ONE_STEP.items():
        expected = table(feed(plain(gamma=gamma, initial=1, legal=sample.legal), sample.episodes))
        for kind, own in relatives:
            agent = kind(gamma=gamma, initial=1, legal=sample.legal, **own)
            assert_matches(feed(agent, sample.episodes), expected)


@given(seed=seeds, gamma=gammas, action_values=st.booleans())
def test_lambda_1_and_a_large_n_are_every_visit_monte_carlo(seed, gamma, action_values):
    sample = random_sample(seed, truncates=0)
    options = {"gamma": gamma, "alpha": 0.3, "legal": sample.legal, "action_values": action_values}
    expected = table(feed(rl.MonteCarlo(first_visit=False, **options), sample.episodes))
    for agent in (
        rl.NStepTD(n=10**9, **options),
        rl.LambdaReturn(lam=1, **options),
        rl.TDLambda(lam=1, trace="dutch", **options),
    ):
        assert_matches(feed(agent, sample.episodes), expected)


@given(seed=seeds)
def test_state_values_are_the_mean_or_the_best_of_the_legal_action_values(seed):
    sample = random_sample(seed)
    q = start(seed, sample.legal.shape)
    options = {"gamma": 0.9, "initial": q, "legal": sample.legal}
    masked = np.where(sample.legal, q, -np.inf)
    for control in (rl.QLearning, rl.SarsaLambda):
        np.testing.assert_array_equal(control(**options).v, masked.max(axis=1))
        np.testing.assert_array_equal(control(**options).policy, masked.argmax(axis=1))
    for policy, shares in ((sample.target, sample.target), (None, np.array([*map(evenly, sample.legal)]))):
        agent = rl.TD(policy=policy, action_values=True, **options)
        np.testing.assert_allclose(agent.v, (shares * q).sum(axis=1), atol=1e-12)
        np.testing.assert_allclose(agent.policy, shares)


@pytest.mark.parametrize("alpha", [0.5, Linear(0.5, 0.5, 2, by="episode")])
@pytest.mark.parametrize(("trace", "first"), [("accumulating", 1.25), ("replacing", 1), ("dutch", 1.125)])
def test_traces_read_as_in_the_book(trace, first, alpha):
    agent = rl.TDLambda(gamma=1, lam=0.5, alpha=alpha, trace=trace, n_states=3)
    for state, after in ((0, 1), (1, 0), (0, 2)):
        agent.update(state, 0, 1, after, False)
    np.testing.assert_allclose(agent.traces, [first, 0.5, 0])
    agent.end_episode()
    np.testing.assert_array_equal(agent.traces, 0)
