"""PSRL and UCBVI, against their definitions and the regret of plain loops."""

import pickle

import numpy as np
import pytest
from catalogue import assert_same_bits, random_task, rows_of

import pyrltab as rl

KINDS = {
    "psrl": lambda **more: rl.PSRL(horizon=12, **more),
    "ucbvi": lambda **more: rl.UCBVI(horizon=12, reward_range=(-9, 9), **more),
}
each_kind = pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)


@each_kind
def test_every_driver_and_every_copy_leaves_the_same_bits(make, tmp_path):
    env, learner = random_task(1, 9, 7, masked=True, noisy=True), make(seed=5)
    log = learner.learn(env, steps=1000, record=True).experience
    assert_same_bits(make().replay(log).q, learner.q)
    stepwise = make(seed=5, legal=env.legal)
    for row in rows_of(log):
        assert stepwise.act(row[0]) == row[1]
        stepwise.update(*row)
    assert_same_bits(stepwise.q, learner.q)

    result = rl.sweep(make(), env, runs=3, steps=1000, seed=0, keep_tables=True)
    parts = make(seed=int(result.seeds[2]))
    parts.learn(env, steps=333)
    pickle.loads(pickle.dumps(parts)).save(tmp_path / "agent")
    parts = rl.load(tmp_path / "agent")
    _ = parts.policy, parts.action_probabilities(0)
    parts.learn(env, steps=667)
    assert_same_bits(parts.q, result.tables[2])


@pytest.mark.parametrize("bound", ["simple", "hoeffding"])
def test_ucbvi_acts_on_its_upper_bounds(bound):
    env, scale = rl.envs.RiverSwim(3, max_steps=5), 1 if bound == "simple" else 0.002
    agent = rl.UCBVI(horizon=5, bound=bound, bonus_scale=scale, seed=0)
    counts, paid = np.zeros((3, 2, 3)), np.zeros((3, 2))
    for episode in agent.learn(env, episodes=150, record=True).experience.episodes:
        n, v, plan = np.maximum(counts.sum(axis=2), 1e-9), np.zeros(3), []
        for left in range(1, 6):
            published = 7 * 5 * np.log(5 * 6 * max(counts.sum(), 1) / 0.05) / n**0.5
            bonus, most = (n**-0.5 + left / n, left) if bound == "simple" else (published, 5)
            plan.insert(0, np.minimum((paid + counts @ v) / n + scale * bonus, most))
            v = plan[0].max(axis=1)
        for q, (state, action, reward, following, *_) in zip(plan, rows_of(episode), strict=True):
            assert q[state, action] >= q[state].max() - 1e-9
            counts[state, action, following] += 1
            paid[state, action] += reward


@pytest.mark.parametrize("prior", [None, 1, 2.5])
def test_psrl_takes_each_action_as_often_as_it_is_best_in_the_posterior(prior):
    agent, random = (
        rl.PSRL(horizon=2, prior_count=prior, n_states=2, n_actions=2, seed=0),
        np.random.default_rng(0),
    )
    counts, paid = np.zeros((2, 2, 2)), np.zeros((2, 2))
    for state, action, reward, following in [(0, 0, 0.5, 0)] * 3 + [(0, 1, -0.5, 1)] + [(1, 0, 3.0, 1)] * 4:
        agent.update(state, action, reward, following, False, True)
        counts[state, action, following] += 1
        paid[state, action] += reward
    weights, n = random.gamma(counts + (prior or 0.5), size=(100_000, 2, 2, 2)), counts.sum(axis=2) + 1
    rewards = random.normal(paid / n, n**-0.5, (100_000, 2, 2))
    q = rewards[:, 0] + (weights[:, 0] * rewards.max(axis=2)[:, None]).sum(axis=2) / weights[:, 0].sum(axis=2)
    chosen = []
    for _ in range(10_000):
        chosen.append(agent.act(0))
        agent._core.take(
            agent._core.sized(), agent._core.used_arrays, agent._core.counters | {"is_planned": False}
        )
    assert np.mean(chosen) == pytest.approx(q.argmax(axis=1).mean(), abs=0.02)


def test_regret_on_riverswim():
    env = rl.envs.RiverSwim()
    agents = {"psrl": rl.PSRL(horizon=20), "ucbvi": rl.UCBVI(horizon=20), "q": rl.QLearning(gamma=0.95)}
    result = rl.sweep(agents, env, runs=10, episodes=2000, points=1, metrics="cumulative_regret", seed=0)
    assert rl.solve(env, 1, horizon=20).start_value == pytest.approx(3.3972639592)
    assert result.score().mean[:2].max() < 200 < 6500 < result.score().mean[2]


@pytest.mark.parametrize("kind", [rl.PSRL, rl.UCBVI])
def test_the_policy_has_a_row_for_each_step(kind):
    env, agent = rl.envs.RiverSwim(), kind(horizon=20, seed=0)
    agent.learn(env, episodes=2000)
    assert (agent.action(0), agent.action(0, step=19)) == ("right", "left")
    assert rl.evaluate(env, agent, 1, horizon=20).start_value == pytest.approx(3.397, abs=0.01)
    assert rl.rollout(env, agent, episodes=20_000, seed=0).mean == pytest.approx(3.397, abs=0.1)


def test_episodes_that_end_by_themselves_need_no_limit():
    agent = rl.UCBVI(horizon=6, reward_range=(-0.01, 1), seed=0)
    agent.learn(rl.envs.DeepSea(6), episodes=2000)
    assert agent.value((0, 0)) == pytest.approx(0.99)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: rl.PSRL(horizon=10).learn(rl.envs.RiverSwim(), steps=1),
            "horizon=10, but the time limit is 20",
        ),
        (lambda: rl.PSRL(horizon=3).learn(rl.envs.DeepSea(4), steps=9), "an episode went on past it"),
        (lambda: rl.UCBVI(horizon=4).learn(rl.envs.DeepSea(4), steps=99), "paid -0.0025.*widen reward_range"),
        (lambda: rl.UCBVI(horizon=4, reward_range=(1, 1)), "reward_range"),
        (rl.PSRL, "missing the keyword horizon"),
        (lambda: rl.PSRL(horizon=5, gamma=0.9), "takes no gamma"),
        (lambda: rl.PSRL(horizon=5, n_states=10**6, n_actions=2), "memory"),
        (lambda: rl.PSRL(horizon=5, n_states=1, n_actions=2).act(0, greedy=True), "depends on the step"),
        (
            lambda: rl.sweep(rl.PSRL(horizon=20), rl.envs.RiverSwim(), runs=1, steps=1, metrics="regret"),
            "cumulative_regret",
        ),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()
