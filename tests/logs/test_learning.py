"""From a log to a policy, through `replay`."""

import numpy as np
import pytest
from logged import Task, log_of
from numpy.testing import assert_allclose

import pyrltab as rl

CONTROL = [
    rl.QLearning,
    rl.Sarsa,
    rl.ExpectedSarsa,
    rl.DoubleQLearning,
    rl.NStepSarsa,
    rl.TreeBackup,
    rl.SarsaLambda,
    rl.QLambda,
    rl.MonteCarloControl,
    rl.OffPolicyMonteCarloControl,
    rl.DynaQ,
    rl.PrioritizedSweeping,
]
PREDICTION = [rl.MonteCarlo, rl.TD, rl.NStepTD, rl.LambdaReturn, rl.TDLambda]


def build(kind, gamma, **options):
    planning = {"planning_steps": 2} if kind is rl.DynaQ else {}
    return kind(gamma=gamma, seed=0, **planning, **options)


@pytest.mark.parametrize("kind", CONTROL)
def test_an_untried_action_is_neither_picked_nor_bootstrapped_from(kind):
    log = log_of((0, 1, -1, 1, 0), (1, 1, -1, 2, 1), behavior_probability=[1, 1])
    agent = build(kind, 1).replay(log, passes=600)
    assert agent.policy.tolist() == [1, 1, -1]
    assert_allclose(agent.q[:2], [[-np.inf, -2], [-np.inf, -1]], atol=0.01)


@pytest.mark.parametrize("kind", CONTROL)
@pytest.mark.parametrize("gamma", [0.9, 1])
def test_control_avoids_a_state_that_was_never_left(kind, gamma):
    rows = (0, 0, -1, 1, 0, 1), (0, 1, -1, 2, 0), (2, 0, -1, 0, 1)
    log = log_of(*rows, behavior_probability=[0.5, 0.5, 1])
    agent = build(kind, gamma).replay(log, passes=600)
    assert agent.policy[0] == 1
    assert_allclose(agent.q[0], rl.solve(log.to_mdp(), gamma).q[0], rtol=0.01)


@pytest.mark.parametrize("kind", PREDICTION)
@pytest.mark.parametrize("has_actions", [True, False])
def test_prediction_shares_the_rule_with_the_batch_methods(kind, has_actions):
    log = rl.Experience.from_arrays([0, 1], [0, 1] if has_actions else None, [-1, -2], [1, 2], [0, 0], [0, 1])
    assert_allclose(kind(gamma=0.9, alpha=0.5).replay(log, passes=100).v, rl.batch_td(log, 0.9))


def test_replay_nears_the_batch_answers():
    log = Task(0).log(300, seed=0)
    assert_allclose(rl.MonteCarlo(gamma=0.9).replay(log).v, rl.batch_mc(log, 0.9))
    assert_allclose(rl.TD(gamma=0.9, alpha=1e-4).replay(log, passes=5000).v, rl.batch_td(log, 0.9), atol=0.01)
    agent = rl.QLearning(gamma=0.9, alpha=1e-4).replay(log, passes=10_000)
    assert_allclose(agent.q, rl.solve(log.to_mdp(), 0.9).q, atol=0.01)


def test_unordered_rows_suit_one_step_rules_only():
    log = log_of((1, 0, 2, 2, 1), (0, 0, 1, 1, 0), (0, 0, 1, 1, 0))
    assert rl.TD(gamma=1, alpha=1).replay(log).v[:2].tolist() == [3, 2]
    for kind in (rl.MonteCarlo, rl.LambdaReturn, rl.MonteCarloControl):
        with pytest.raises(ValueError, match="do not chain"):
            kind(gamma=1).replay(log)


def test_a_further_log_adds_labels_and_opens_a_dead_end():
    columns = {"state": ["m"], "action": ["go"], "reward": [-1], "next_state": ["z"], "done": [0]}
    later = {"state": ["z"], "action": ["ask"], "reward": [5], "next_state": ["a"], "done": [1]}
    old, new = rl.Experience.from_table(columns), rl.Experience.from_table(later)
    agent = rl.QLearning(gamma=1, alpha=1).replay(old).replay(new).replay(old)
    assert (agent.states, agent.actions) == ((old + new).states, (old + new).actions)
    assert agent.v[:2].tolist() == [4, 5]


def test_a_recording_survives_a_file_and_its_policy_can_be_judged(tmp_path):
    env = rl.envs.GridWorld4x4()
    recorded = rl.TD(gamma=1, seed=0).learn(env, episodes=300, record=True).experience
    recorded.to_table(tmp_path / "log.csv")
    train, held_out = rl.Experience.from_table(tmp_path / "log.csv").split(0.5, seed=0)
    agent = rl.QLearning(gamma=1, alpha=1).replay(train, passes=5)
    best = rl.solve(env, 1)
    assert rl.evaluate(env, agent, 1).start_value == pytest.approx(best.start_value)
    # The grid is deterministic, so only the choice of first states is left to chance.
    firsts = [env.states.index(episode.states[episode.state[0]]) for episode in held_out.episodes]
    assert rl.estimate(held_out, agent, 1).value == pytest.approx(best.v[firsts].mean())
