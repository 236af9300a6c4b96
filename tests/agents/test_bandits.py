"""Thompson sampling, the gradient bandit, and the arms that they pull."""

import pickle

import numpy as np
import pytest
from scipy import integrate, stats

import pyrltab as rl

PULLS = [(0, 1.0), (0, 0.0), (0, 1.0), (0, 1.0), (1, 0.0), (1, 1.0)]


@pytest.mark.parametrize(
    ("options", "posteriors"),
    [
        ({}, [stats.beta(4, 2), stats.beta(2, 2)]),
        ({"prior": (0.3, 2)}, [stats.beta(3.3, 3), stats.beta(1.3, 3)]),
        ({"rewards": "gaussian", "std": 2}, [stats.norm(0.75, 1), stats.norm(0.5, 2**0.5)]),
        (
            {"rewards": "gaussian", "std": 1, "prior": (2, 0.5)},
            [stats.norm(11 / 8, 8**-0.5), stats.norm(1.5, 6**-0.5)],
        ),
        ({"rewards": "gaussian"}, [stats.norm(0.75, 15**-0.5), stats.norm(0.5, 7.5**-0.5)]),
    ],
)
def test_thompson_pulls_an_arm_as_often_as_it_is_the_best(options, posteriors):
    agent, (first, second) = rl.Thompson(n_states=1, n_actions=2, seed=0, **options), posteriors
    for action, reward in PULLS:
        agent.update(0, action, reward, 0, False)
    assert agent.q[0] == pytest.approx([first.mean(), second.mean()])
    chance = integrate.quad(lambda share: first.cdf(second.ppf(share)), 0, 1, epsabs=1e-4)[0]
    assert np.mean([agent.act(0) for _ in range(40_000)]) == pytest.approx(chance, abs=0.01)


def test_thompson_needs_no_scale_for_gaussian_rewards():
    env = rl.envs.Bandit(means=[1000, 1030, 1010], std=50)
    result = rl.sweep(
        rl.Thompson(rewards="gaussian"), env, runs=50, steps=4000, points=4, metrics="optimal_action", seed=0
    )
    assert result.curves["optimal_action"][:, -1].mean() > 0.95


def test_a_log_of_thompson_has_no_probabilities():
    log = rl.Thompson().learn(rl.envs.BernoulliBandit(), steps=9, record=True).experience
    assert log.behavior_probability is None


@pytest.mark.parametrize("baseline", [True, False])
def test_the_gradient_bandit_follows_the_book(baseline):
    agent = rl.GradientBandit(alpha=0.3, baseline=baseline, seed=0)
    log, preferences = agent.learn(rl.envs.Bandit(4, seed=1), steps=300, record=True).experience, np.zeros(4)
    for step, (action, reward) in enumerate(zip(log.action, log.reward, strict=True)):
        chances = np.exp(preferences) / np.exp(preferences).sum()
        assert log.behavior_probability[step] == pytest.approx(chances[action])
        preferences += (
            0.3 * (reward - baseline * log.reward[: step + 1].mean()) * (np.eye(4)[action] - chances)
        )
    np.testing.assert_allclose(agent.preferences[0], preferences, atol=1e-9)
    assert agent.v[0] == pytest.approx(log.reward.mean())


def test_bernoulli_arms():
    env = rl.envs.BernoulliBandit(means=[0, 0.25, 1])
    log = rl.QLearning(gamma=0, epsilon=1, seed=0).learn(env, steps=30_000, record=True).experience
    assert (set(log.reward), env.means.tolist()) == ({0, 1}, [0, 0.25, 1])
    assert np.bincount(log.action, log.reward) / log.counts[0] == pytest.approx([0, 0.25, 1], abs=0.02)


def test_drifting_arms_take_independent_normal_steps():
    env = pickle.loads(pickle.dumps(rl.envs.DriftingBandit(2, drift=0.5, std=0)))
    agents = {name: rl.QLearning(gamma=0, epsilon=1, alpha=alpha) for name, alpha in (("a", 0.1), ("b", 0.2))}
    metrics = "cumulative_regret", "optimal_action", "reward"
    result = rl.sweep(agents, env, runs=4000, steps=26, points=26, metrics=metrics, seed=0)
    # After t steps the two differ by N(0, t / 2), and a random pull loses half of that.
    assert result.score().mean == pytest.approx(np.sqrt(np.arange(26) / np.pi).sum() / 2, rel=0.04)
    assert result.mean("optimal_action")[:, 1:].mean() == pytest.approx(0.5, abs=0.01)
    assert result.curves["reward"][..., -1].std() == pytest.approx(2.5, rel=0.04)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: rl.Thompson().learn(rl.envs.Bandit(means=[5], std=0), steps=1),
            'paid 5.*rewards="gaussian"',
        ),
        (lambda: rl.Thompson(gamma=0.9), "is for bandits"),
        (lambda: rl.Thompson(prior=(0, 1)), "prior"),
        (lambda: rl.Thompson(rewards="gaussian", prior=(0, 1)), "give std="),
        (lambda: rl.Thompson(n_states=1, n_actions=2).action_probabilities(0), "no closed form"),
        (lambda: rl.GradientBandit(alpha=None), "does not count visits"),
        (lambda: rl.envs.BernoulliBandit(means=[1.5]), "from 0 to 1"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()


def test_a_refused_reward_changes_nothing():
    agent = rl.Thompson(n_states=1, n_actions=1)
    with pytest.raises(ValueError, match="from 0 to 1"):
        agent.update(0, 0, 2.0, 0, True)
    assert (agent.steps, agent.value(0)) == (0, 0.5)
