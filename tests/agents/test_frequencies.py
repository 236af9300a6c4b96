"""Random choices come as often as they should, and schedules follow their formulas."""

import numpy as np
import pytest
from catalogue import TASKS, random_task
from scipy import stats
from textbook.problem import Problem, epsilon_greedy, softmax, ucb

import pyrltab as rl
from pyrltab.schedules import Exponential, Linear, Polynomial

DRAWS = 20_000


def assert_drawn_from(draws, probabilities):
    probabilities = np.asarray(probabilities, float)
    counts, possible = np.bincount(draws, minlength=len(probabilities)), probabilities > 0
    assert not counts[~possible].any()
    if possible.sum() > 1:
        assert stats.chisquare(counts[possible], probabilities[possible] * len(draws)).pvalue > 1e-4


def actions_of(kind, q, legal=None, **options):
    agent = kind(gamma=1, initial=[q], n_states=1, n_actions=len(q), seed=0, **options)
    agent.act(0, legal)
    return [agent.act(0) for _ in range(DRAWS)]


@pytest.mark.parametrize("kind", [rl.QLearning, rl.SarsaLambda])
@pytest.mark.parametrize(
    ("q", "legal", "epsilon", "expected"),
    [
        ([1, 1, 0], None, 0, [0.5, 0.5, 0]),
        ([0, 2, 2, 1, 2], None, 0, [0, 1 / 3, 1 / 3, 0, 1 / 3]),
        ([1, 3, 2, 0], None, 0.2, [0.05, 0.85, 0.05, 0.05]),
        ([9, 1, 0, 1], [0, 1, 1, 1], 0.3, [0, 0.45, 0.1, 0.45]),
        ([9, 1, 1, 1, 1], [0, 1, 1, 0, 1], 0, [0, 1 / 3, 1 / 3, 0, 1 / 3]),
        ([5, 0], None, 1, [0.5, 0.5]),
        ([0] * 300, None, 0.1, [1 / 300] * 300),
    ],
)
def test_epsilon_greedy(kind, q, legal, epsilon, expected):
    assert_drawn_from(actions_of(kind, q, legal, epsilon=epsilon), expected)


@pytest.mark.parametrize("kind", [rl.QLearning, rl.QLambda])
@pytest.mark.parametrize(
    ("q", "legal", "temperature", "weights"),
    [
        ([0, 1, 2], None, 2, np.exp([0, 0.5, 1])),
        ([1e9, 1e9 + 1, 1e10], [1, 1, 0], 1, [1, np.e, 0]),
        ([-1e100, 3, 3], None, 1e-300, [0, 1, 1]),
        ([3, 2, 3], None, 0, [1, 0, 1]),
        ([-1e6, 1e6], None, 1e300, [1, 1]),
    ],
)
def test_softmax_at_any_temperature(kind, q, legal, temperature, weights):
    draws = actions_of(kind, q, legal, explore=rl.Softmax(temperature))
    assert_drawn_from(draws, np.divide(weights, np.sum(weights)))


def test_ucb_draws_evenly_among_untried_actions():
    assert_drawn_from(actions_of(rl.QLearning, [9, 0, 5], [1, 1, 0], explore=rl.UCB()), [0.5, 0.5, 0])


def test_a_fixed_policy_is_drawn_from_as_given():
    shares = [0, 0.1, 0, 0.25, 0.65, 0, 0]
    sizes = {"action_values": True, "q": [0] * 7}
    assert_drawn_from(actions_of(rl.TD, policy=[shares], **sizes), shares)
    assert_drawn_from(actions_of(rl.TD, policy=[3], behavior=[shares], **sizes), shares)


@pytest.mark.parametrize(
    ("explore", "policy", "amount"),
    [
        (rl.EpsilonGreedy, epsilon_greedy, Linear(1, 0.1, 40, by="visit")),
        (rl.Softmax, softmax, Exponential(4, 0.99)),
        (rl.UCB, ucb, 0.8),
    ],
)
@pytest.mark.parametrize("kind", [rl.Sarsa, rl.SarsaLambda, rl.DoubleQLearning])
def test_each_recorded_probability_is_that_of_the_policy_on_the_table_as_it_stood(
    kind, explore, policy, amount
):
    env = random_task(5, masked=True, noisy=True)
    agent = kind(gamma=0.9, explore=explore(amount), seed=0, legal=env.legal)
    problem = Problem(env.legal, 0.9, 0.1, policy(amount))
    for _ in range(150):
        q, log = np.nan_to_num(agent.q, neginf=0), agent.learn(env, steps=1, record=True).experience
        state, action = log.state[0], log.action[0]
        assert 0 < log.behavior_probability[0] == pytest.approx(problem.policy(q, state)[action], rel=1e-9)
        problem.tries[state, action] += 1


def test_optimistic_initial_values_try_every_arm():
    env = rl.envs.Bandit(means=np.arange(10), std=0)
    agent = rl.QLearning(gamma=0, alpha=1, epsilon=0, initial=50, seed=0)
    actions = agent.learn(env, steps=20, record=True).experience.action
    assert sorted(actions[:10]) == list(range(10))
    assert (actions[10:] == 9).all()


def test_exploring_starts_are_even_over_states_and_then_actions():
    agent = rl.MonteCarloControl(gamma=1, exploring_starts=True, seed=0)
    log = agent.learn(rl.envs.CliffWalking(), episodes=DRAWS, max_steps=3, record=True).experience
    first = log.episodes.offsets[:-1]
    assert_drawn_from(4 * log.state[first] + log.action[first], np.repeat(np.arange(48) <= 36, 4) / 148)
    assert (log.behavior_probability[first] == 0.25).all()


@pytest.mark.parametrize("task", ["random", "ragged"])
def test_outcomes_and_starts_are_sampled_as_the_table_has_them(task):
    env = TASKS[task]()
    log = rl.rollout(env, episodes=DRAWS, seed=0, record=True).experience
    assert_drawn_from(log.state[log.episodes.offsets[:-1]], env.start)
    outcomes = env.outcomes
    for pair in np.argsort(log.counts.ravel())[-6:]:
        rows, listed = (
            log.state * env.n_actions + log.action == pair,
            slice(*outcomes.offsets[pair : pair + 2]),
        )
        is_outcome = (
            (log.next_state[rows, None] == outcomes.next_state[listed])
            & (log.reward[rows, None] == outcomes.reward[listed])
            & (log.terminated[rows, None] == outcomes.terminated[listed])
        )
        assert is_outcome.any(axis=1).all()
        assert_drawn_from(is_outcome.argmax(axis=1), outcomes.probability[listed] @ alike(outcomes, listed))


def alike(outcomes, listed):
    """A matrix that sends each outcome to the first one that looks the same."""
    looks = np.column_stack(
        [outcomes.next_state[listed], outcomes.reward[listed], outcomes.terminated[listed]]
    )
    return np.eye(len(looks))[(looks[:, None] == looks).all(axis=2).argmax(axis=1)]


def test_reward_noise_is_gaussian():
    env = rl.envs.Bandit(means=[3], std=2, episodic=True)
    assert stats.kstest(rl.rollout(env, episodes=100_000, seed=0).returns, stats.norm(3, 2).cdf).pvalue > 1e-3


FORMULAS = [
    (lambda by: Linear(0.9, 0.1, 1500, by=by), lambda t: np.maximum(0.9 - 0.8 * t / 1500, 0.1)),
    (lambda by: Linear(0.2, 0.7, 10.5, by=by), lambda t: np.minimum(0.2 + 0.5 * t / 10.5, 0.7)),
    (lambda by: Exponential(0.8, 0.999, 0.1, by=by), lambda t: np.maximum(0.8 * 0.999**t, 0.1)),
    (lambda by: Polynomial(1, 0.7, by=by), lambda t: (1 + t) ** -0.7),
    (
        lambda by: Polynomial(0.5, 4, 1e-4, scale=300, by=by),
        lambda t: np.maximum(0.5 * (1 + t / 300) ** -4, 1e-4),
    ),
]


def times_of(log, by):
    if by == "visit":
        return np.cumsum(np.eye(log.n_states)[log.state], axis=0)[np.arange(len(log)), log.state] - 1
    ends = log.terminated | log.truncated
    return np.arange(len(log), dtype=float) if by == "step" else np.cumsum(ends) - ends.astype(float)


@pytest.mark.parametrize("by", ["step", "episode", "visit"])
@pytest.mark.parametrize(("schedule", "formula"), FORMULAS)
def test_schedules_follow_their_formulas(schedule, formula, by):
    """Action 0 is always the best, so its probability shows epsilon. With gamma 0, TD's values show alpha."""
    env = rl.MDP.from_function(
        lambda state, action: [(0.3, 0, 1 - action, True), (0.7, 1 - state, 1 - action, False)],
        start=0,
        actions=[0, 1],
    )
    explorer = rl.QLearning(gamma=0, epsilon=schedule(by), initial=[[1, 0], [1, 0]], seed=0)
    log = explorer.learn(env, steps=10_000, record=True).experience
    times = times_of(log, by)
    expected = formula(times)
    chances = np.where(log.action == 0, 1 - expected / 2, expected / 2)
    np.testing.assert_allclose(log.behavior_probability, chances, rtol=1e-11)
    np.testing.assert_allclose([schedule(by)(t) for t in times[::97]], expected[::97], rtol=1e-12)

    rewards, v = np.random.default_rng(0).normal(size=len(log)), np.zeros(2)
    for state, alpha, reward in zip(log.state, expected, rewards, strict=True):
        v[state] += alpha * (reward - v[state])
    noisy = rl.Experience.from_arrays(log.state, None, rewards, log.next_state, log.terminated)
    np.testing.assert_allclose(rl.TD(gamma=0, alpha=schedule(by)).replay(noisy).v, v, rtol=1e-9)


def test_a_polynomial_does_not_drift_over_millions_of_steps():
    agent = rl.QLearning(gamma=0, epsilon=Polynomial(1, 0.3), initial=[[1, 0]], seed=0)
    env = rl.envs.Bandit(means=[1, 0], std=0)
    agent.learn(env, steps=10**7)
    log = agent.learn(env, steps=1, record=True).experience
    chance = log.behavior_probability[0]
    assert 2 * min(chance, 1 - chance) == pytest.approx((1 + 10**7) ** -0.3, rel=1e-9)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Linear(1, -0.1, 10), "end"),
        (lambda: Linear(1, 0, 0), "over"),
        (lambda: Linear(1, 0, 10, by="epoch"), "unknown clock 'epoch'"),
        (lambda: Exponential(1, 1.01), "rate"),
        (lambda: Exponential(0.1, 0.9, 0.5), "end"),
        (lambda: Polynomial(1, -1), "power"),
        (lambda: Polynomial(np.nan), "start"),
        (lambda: rl.Softmax(-1), "temperature"),
        (lambda: rl.UCB(np.inf), "c must"),
    ],
)
def test_a_bad_schedule_or_exploration_is_named(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
