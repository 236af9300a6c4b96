"""The call `learn` itself: budgets, history, watching, limits and failures. And `rollout`."""

import math
import pickle

import numpy as np
import pytest
from catalogue import EVERY_AGENT, assert_same_bits, random_task, table
from episodes import log_of

import pyrltab as rl

LEFT = np.full(48, 3)


def loop(reward=1.0, **options):
    return rl.MDP.from_arrays(np.ones((1, 1, 1)), [[reward]], **options)


def test_history_holds_the_undiscounted_sum_of_each_finished_episode():
    history = rl.Sarsa(gamma=0.5, seed=0).learn(random_task(0), steps=500, record=True)
    log = history.experience
    finished = list(log.episodes)[: (log.terminated | log.truncated).sum()]
    np.testing.assert_allclose(history.returns, [episode.reward.sum() for episode in finished])
    assert history.lengths.tolist() == [len(episode) for episode in finished]
    assert history.lengths.max() == 12
    assert (history.steps, history.episodes, history.stopped) == (500, len(finished), "budget")
    assert history.mean_reward == pytest.approx(log.reward.mean())
    assert repr(history).startswith(f"History(500 steps, {len(finished)} episodes, mean of the last")


def test_the_first_budget_to_run_out_stops_the_call():
    env = loop(max_steps=10)
    assert rl.TD(gamma=0.9).learn(env, episodes=3, steps=100).steps == 30
    assert rl.TD(gamma=0.9).learn(env, episodes=30, steps=25).episodes == 2
    assert len(rl.TD(gamma=0.9).learn(env, episodes=0, record=True).experience) == 0


def test_max_steps_replaces_the_time_limit():
    env, agent = loop(max_steps=10), rl.TD(gamma=0.9)
    assert agent.learn(env, episodes=2, max_steps=25).lengths.tolist() == [25, 25]
    assert agent.learn(env, steps=99, max_steps=math.inf).episodes == 0
    assert agent.learn(env, episodes=1).lengths.tolist() == [10]
    assert agent.episodes == 4


def test_an_episode_spans_calls_on_one_table_but_not_on_another():
    agent = rl.TD(gamma=0.9)
    agent.learn(loop(max_steps=10), steps=7)
    history = agent.learn(loop(max_steps=10), steps=7)
    assert (history.returns.tolist(), history.mean_reward) == ([10], 1)
    assert agent.learn(loop(2, max_steps=10), steps=10).returns.tolist() == [20]


def test_a_long_history_keeps_block_means():
    env, episodes = rl.envs.RandomWalk(1, max_steps=1), 2**22 + 5
    whole = rl.TD(gamma=1, seed=0).learn(env, episodes=episodes)
    agent = rl.TD(gamma=1, seed=0)
    parts = [agent.learn(env, episodes=count) for count in (2**22, 5)]
    assert (whole.block, parts[0].block, whole.episodes) == (2, 1, episodes)
    returns = np.concatenate([part.returns for part in parts])
    np.testing.assert_array_equal(whole.returns, np.append(returns[:-1].reshape(-1, 2).mean(1), returns[-1]))
    assert (whole.lengths == 1).all()
    assert whole.mean_reward == pytest.approx(returns.mean())


@pytest.mark.parametrize("name", EVERY_AGENT)
def test_a_callback_that_only_reads_changes_nothing(name):
    env, watched, plain, seen = random_task(0), EVERY_AGENT[name](seed=0), EVERY_AGENT[name](seed=0), []

    def look(agent, history):
        seen.append((history.steps, agent.steps, len(history.returns) == history.episodes))
        return table(agent), pickle.dumps(agent)

    watched.learn(env, steps=250, callback=look, every_steps=100)
    plain.learn(env, steps=250)
    assert seen == [(100, 100, True), (200, 200, True)]
    assert_same_bits(table(watched), table(plain))


def test_a_callback_can_retune_and_stop_the_run():
    def steer(agent, history):
        agent.epsilon = 0
        return history.episodes == 60

    env = rl.envs.Bandit(means=[0, 1], std=0, episodic=True)
    agent = rl.QLearning(gamma=1, epsilon=rl.schedules.Linear(1, 0.9, 1000), seed=0)
    history = agent.learn(env, callback=steer, every_episodes=20)
    assert (history.stopped, history.episodes) == ("callback", 60)
    assert history.returns[:20].min() == 0
    assert history.returns[20:].min() == 1


def test_a_callback_that_raises_or_drives_the_agent_leaves_it_usable():
    env, agent, plain = random_task(0), rl.SarsaLambda(gamma=0.9, seed=0), rl.SarsaLambda(gamma=0.9, seed=0)
    for callback, error, cause in [
        (lambda *_: 1 / 0, ZeroDivisionError, "division"),
        (lambda agent, _: agent.act(0), RuntimeError, "in a callback only read it"),
        (lambda agent, _: agent.learn(env, steps=1), RuntimeError, "in a callback only read it"),
    ]:
        with pytest.raises(error, match=cause):
            agent.learn(env, steps=100, callback=callback, every_steps=7)
    agent.learn(env, steps=79)
    plain.learn(env, steps=100)
    assert_same_bits(agent.q, plain.q)


@pytest.mark.parametrize("kind", [rl.QLearning, rl.QLambda])
def test_stop_when_stable(kind):
    env, agent, twin = rl.envs.CliffWalking(), kind(gamma=0.9, seed=0), kind(gamma=0.9, seed=0)
    history = agent.learn(env, steps=10**7, stop_when_stable=1600)
    assert history.stopped == "stable"
    twin.learn(env, steps=history.steps - 1700)
    earlier = {twin.policy.tobytes() for _ in range(100) if twin.learn(env, steps=1)}
    later = {twin.policy.tobytes() for _ in range(16) if twin.learn(env, steps=100)}
    assert len(earlier) > 1
    assert later == {agent.policy.tobytes()}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"callback": print}, "exactly one of every_steps and every_episodes"),
        ({"every_steps": 5}, "exactly one of every_steps and every_episodes"),
        ({"callback": print, "every_steps": 1, "every_episodes": 1}, "exactly one"),
        ({"every_steps": 1, "every_episodes": 1}, "exactly one"),
        ({"callback": print, "every_steps": 0}, "every_steps"),
        ({"stop_when_stable": 5}, "a prediction agent has none"),
        ({"max_steps": 0}, "max_steps"),
        ({"episodes": 1.5}, "episodes"),
    ],
)
def test_a_bad_argument_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        rl.TD(gamma=0.9).learn(loop(), steps=10, **options)


def test_an_episode_that_cannot_end_is_an_error_and_not_a_hang():
    cliff = rl.envs.CliffWalking()
    for call, cause in [
        (lambda: rl.QLearning(gamma=0.9).learn(loop(), episodes=1), "state 0 can never end.*steps="),
        (lambda: rl.MonteCarlo(gamma=0.9).learn(loop(), steps=10), "can never end.*TD method"),
        (lambda: rl.LambdaReturn(gamma=0.9).learn(loop(), steps=10), "can never end"),
        (lambda: rl.TD(gamma=1, policy=LEFT).learn(cliff, episodes=1), r"\(3, 0\) can never end under"),
        (lambda: rl.QLearning(gamma=1, legal=np.eye(4)[LEFT]).learn(cliff, episodes=1), "can never end"),
        (lambda: rl.rollout(cliff, LEFT), "can never end under this policy; set max_steps$"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()


def test_a_running_mean_refuses_truncated_episodes_and_names_the_ways_out():
    ways_out = r"max_steps=math.inf.*alpha=.*rl.batch_mc"
    env, agent = rl.envs.RandomWalk(max_steps=2), rl.MonteCarlo(gamma=1, seed=0)
    with pytest.raises(ValueError, match=ways_out):
        agent.learn(env, episodes=5)
    assert not agent.visits.any()

    agent.update(3, 0, 5, 4, False)
    for cut in (4, 0, 0, 5, False, True), (2, 0, 0, 1, False):
        with pytest.raises(ValueError, match=ways_out):
            agent.update(*cut)
    agent.update(4, 0, 1, 6, True)
    assert agent.v[3:5].tolist() == [6, 1]

    agent.update(3, 0, 100, 4, False)
    with pytest.raises(ValueError, match=ways_out):
        agent.end_episode()
    agent.learn(env, episodes=5000, max_steps=math.inf)
    np.testing.assert_allclose(agent.v[1:6], np.arange(1, 6) / 6, atol=0.03)


def test_standard_errors_are_given_only_where_they_hold():
    rows = [(0, 0, reward, 0, True) for reward in (1, 2, 6)] + [(1, 0, 1, 1, True)]
    log = log_of(rows, n_actions=2, behavior_probability=[0.5] * 4)
    np.testing.assert_allclose(
        rl.MonteCarlo(gamma=1, initial=50).replay(log).standard_errors, [np.sqrt(7 / 3), np.nan]
    )
    ordinary = rl.MonteCarlo(gamma=1, policy=[0, 0], importance="ordinary").replay(log)
    assert ordinary.standard_errors[0] == pytest.approx(2 * np.sqrt(7 / 3))
    for options, passes, cause in [
        ({"alpha": 0.1}, 1, "alpha"),
        ({"first_visit": False}, 1, "correlated"),
        ({"policy": [0, 0]}, 1, "weighted"),
        ({}, 2, "more than once"),
    ]:
        with pytest.raises(ValueError, match=cause):
            _ = rl.MonteCarlo(gamma=1, **options).replay(log, passes).standard_errors


@pytest.mark.parametrize("kind", [rl.MonteCarloControl, rl.OffPolicyMonteCarloControl])
def test_monte_carlo_control_has_only_the_time_limit_that_it_is_given(kind):
    history = kind(gamma=1, seed=0).learn(rl.envs.DynaMaze(), episodes=1, record=True)
    assert history.steps > 140
    assert history.experience.terminated[-1]
    assert kind(gamma=0.9).learn(loop(max_steps=5000), episodes=1).steps == 5000
    with pytest.raises(ValueError, match="can never end; set max_steps"):
        kind(gamma=0.9).learn(loop(), steps=2)


@pytest.mark.parametrize("kind", [rl.MonteCarloControl, rl.OffPolicyMonteCarloControl])
def test_monte_carlo_control_that_circles_says_so(kind):
    agent, cliff = kind(gamma=1, epsilon=0, initial=np.eye(4)[[3] * 48]), rl.envs.CliffWalking()
    for call in (lambda: agent.learn(cliff, episodes=1), lambda: rl.sweep(agent, cliff, runs=1, episodes=1)):
        with pytest.raises(ValueError, match="circles.*max_steps=100"):
            call()
    assert agent.fresh().learn(cliff, steps=200_000, max_steps=math.inf).episodes == 0


@pytest.mark.parametrize("name", EVERY_AGENT)
def test_divergence_raises_and_leaves_a_finite_table(name):
    env = rl.MDP.from_arrays(np.ones((1, 2, 1)), [[1e308, -1e308]], max_steps=5)
    agent = EVERY_AGENT[name](seed=0)
    with pytest.raises(rl.DivergenceError, match="diverged at state 0"):
        agent.learn(env, steps=203)
    assert np.isfinite(table(agent)).all()
    agent = pickle.loads(pickle.dumps(agent))
    assert agent.act(0) in (0, 1)


def test_accumulating_traces_that_run_away_are_caught():
    agent = rl.TDLambda(gamma=1, lam=1, alpha=1, seed=0)
    with pytest.raises(rl.DivergenceError, match="Lower alpha"):
        agent.learn(rl.envs.RandomWalk(19), steps=10**6)
    assert np.isfinite(agent.v).all()


def test_a_capped_rollout_of_a_policy_that_never_ends():
    result = rl.rollout(rl.envs.CliffWalking(), LEFT, episodes=2, max_steps=50)
    assert (result.returns.tolist(), result.lengths.tolist()) == ([-50, -50], [50, 50])
    assert result.truncated.all()
    assert repr(result) == "Rollouts(2 episodes, mean return -50 +/- 0, 2 truncated)"


def test_rollouts_estimate_the_discounted_value_within_the_time_limit():
    env = random_task(1, masked=True, noisy=True, max_steps=5)
    result = rl.rollout(env, episodes=50_000, gamma=0.7, seed=0, record=True)
    exact = rl.evaluate(env, None, 0.7, horizon=5).start_value
    assert result.mean == pytest.approx(exact, abs=4 * result.standard_error)
    assert result.standard_error < 0.01
    np.testing.assert_array_equal(
        ~result.truncated, result.experience.terminated[result.lengths.cumsum() - 1]
    )
    assert_same_bits(rl.rollout(env, episodes=100, gamma=0.7, seed=0).returns, result.returns[:100])
