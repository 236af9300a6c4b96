"""Answers worked out by hand, where other libraries have been reported to go wrong."""

import copy

import numpy as np
import pytest
from catalogue import AGENTS, table
from episodes import log_of

import pyrltab as rl

CONTROL = [name for name, make in AGENTS.items() if hasattr(make(), "epsilon")]


def run(agent, *rows):
    for row in rows:
        agent.update(*row)
    return agent


@pytest.mark.parametrize(
    ("terminated", "truncated", "expected"), [(False, True, 5.5), (True, False, 1), (True, True, 1)]
)
def test_a_time_limit_is_not_a_terminal_state(terminated, truncated, expected):
    agent = rl.QLearning(gamma=0.9, alpha=1, initial=[[0, 0], [2, 5]], n_states=2, n_actions=2)
    assert run(agent, (0, 0, 1, 1, terminated, truncated)).q[0, 0] == expected


@pytest.mark.parametrize("name", sorted(AGENTS.keys() - {"double-q", "double-q-mean", "dyna-q-plus"}))
def test_no_value_leaks_past_the_end(name):
    agent = AGENTS[name](alpha=1, initial=5, n_states=2, n_actions=1)
    assert table(run(agent, (0, 0, 1, 1, True))).flat[0] == 1


def test_expected_sarsa_weighs_exploration_over_all_actions():
    agent = rl.ExpectedSarsa(gamma=1, alpha=1, epsilon=0.2, initial=[[0, 0], [1, 3]], n_states=2, n_actions=2)
    assert run(agent, (0, 0, 0, 1, False)).q[0, 0] == pytest.approx(2.8)


@pytest.mark.parametrize("kind", [rl.Sarsa, rl.NStepSarsa, rl.SarsaLambda, rl.MonteCarloControl])
def test_a_truncation_stands_in_the_expected_value_for_the_next_action(kind):
    agent = kind(gamma=1, alpha=1, epsilon=0.2, initial=[[0, 0], [1, 3]], n_states=2, n_actions=2)
    assert run(agent, (0, 0, 0, 1, False, True)).q[0, 0] == pytest.approx(2.8)


def test_sarsa_learns_from_the_action_passed_once_it_arrives():
    agent = rl.Sarsa(gamma=1, alpha=1, epsilon=0, initial=[[0, 0], [1, 3]], n_states=2, n_actions=2)
    assert run(agent, (0, 0, 10, 1, False)).q[0, 0] == 0
    assert agent.act(1) == 1
    assert run(agent, (1, 0, 0, 0, False)).q[0, 0] == 11


@pytest.mark.parametrize(("first_visit", "value", "visits"), [(True, 2, 1), (False, 1.5, 2)])
def test_the_first_visit_is_not_the_last(first_visit, value, visits):
    agent = rl.MonteCarlo(gamma=1, first_visit=first_visit, n_states=1)
    run(agent, (0, 0, 1, 0, False), (0, 0, 1, 0, True))
    assert (agent.v[0], agent.visits[0]) == (value, visits)


def test_a_first_visit_is_to_a_pair():
    sizes = {"gamma": 1, "alpha": None, "n_states": 1, "n_actions": 2}
    for agent in rl.MonteCarlo(action_values=True, **sizes), rl.MonteCarloControl(**sizes):
        assert run(agent, (0, 0, 1, 0, False), (0, 1, 2, 0, True)).q.tolist() == [[3, 2]]


@pytest.mark.parametrize("trace", ["accumulating", "replacing", "dutch"])
def test_traces_do_not_survive_a_truncation(trace):
    agent = rl.TDLambda(gamma=1, lam=1, alpha=0.5, trace=trace, n_states=3)
    assert run(agent, (0, 0, 0, 1, False, True), (2, 0, 1, 2, True)).v.tolist() == [0, 0, 0.5]


@pytest.mark.parametrize(("n", "expected"), [(2, [2, 6, 8]), (9, [4, 6, 8])])
def test_n_step_rewards_are_not_off_by_one(n, expected):
    rows = (0, 0, 1, 1, False), (1, 0, 2, 2, False), (2, 0, 8, 2, True)
    for kind in rl.NStepTD, rl.NStepSarsa, rl.TreeBackup:
        assert run(kind(gamma=0.5, alpha=1, n=n, n_states=3, n_actions=1), *rows).v.tolist() == expected


@pytest.mark.parametrize(
    ("importance", "action_values", "expected"),
    [("ordinary", False, 4), ("weighted", False, 2), ("ordinary", True, 2), ("weighted", True, 2)],
)
def test_the_importance_ratio_falls_on_the_right_action(importance, action_values, expected):
    options = {"gamma": 1, "policy": [0], "importance": importance, "action_values": action_values}
    told = rl.MonteCarlo(behavior=[[0.5, 0.5]], n_states=1, n_actions=2, **options)
    assert table(run(told, (0, 0, 2, 0, True))).flat[0] == expected
    log = log_of([(0, 0, 2, 0, True)], n_actions=2, behavior_probability=[0.5])
    assert table(rl.MonteCarlo(**options).replay(log)).flat[0] == expected


@pytest.mark.parametrize("name", CONTROL)
def test_a_policy_from_a_log_never_picks_an_untried_action(name):
    agent = AGENTS[name]().replay(log_of([(0, 1, -1, 0, True)], behavior_probability=[0.5]))
    assert agent.policy.tolist() == [1]
    assert agent.q[0, 0] == -np.inf
    assert {agent.act(0) for _ in range(100)} == {1}


@pytest.mark.parametrize("name", AGENTS)
def test_an_illegal_action_is_never_chosen(name):
    agent = AGENTS[name](initial=-1e100, n_states=1, n_actions=2)
    assert {agent.act(0, legal=[False, True]) for _ in range(200)} == {1}


def test_watkins_keeps_its_traces_across_a_tie_that_rounding_has_split():
    def first_value(gap):
        initial = [[0, 0], [0.3, 0.3 + gap]]
        agent = rl.QLambda(gamma=1, lam=1, alpha=1, initial=initial, n_states=2, n_actions=2)
        return run(agent, (0, 0, 0, 1, False), (1, 0, 5, 1, True)).q[0, 0]

    assert first_value(1e-12) == pytest.approx(5)
    assert first_value(1e-8) == pytest.approx(0.3)


def test_a_replacing_trace_leaves_the_other_actions_alone():
    agent = rl.SarsaLambda(gamma=1, lam=0.5, n_states=1, n_actions=2)
    run(agent, *((0, action, 0, 0, False) for action in (0, 1, 1, 0)))
    assert agent.traces.tolist() == [[0.25, 1]]


def test_driving_home():
    log, guesses = rl.envs.driving_home(), np.array([30, 35, 15, 10, 3, 0])
    assert rl.MonteCarlo(gamma=1).replay(log).v.tolist() == [43, 38, 23, 13, 3, 0]
    assert (rl.TD(gamma=1, alpha=1, initial=guesses).replay(log).v - guesses).tolist() == [10, -5, 5, 3, 0, 0]


def test_the_ab_batch_sets_td_and_monte_carlo_apart():
    log = rl.envs.ab_batch()
    np.testing.assert_allclose(rl.MonteCarlo(gamma=1).replay(log).v, [0, 0.75])
    np.testing.assert_allclose(rl.TD(gamma=1, alpha=0.002).replay(log, passes=5000).v, 0.75, atol=0.005)


def test_on_the_cliff_sarsa_earns_more_and_q_learning_finds_the_optimum():
    env = rl.envs.CliffWalking()
    sarsa, q_learning = (kind(gamma=1, alpha=0.25, seed=0) for kind in (rl.Sarsa, rl.QLearning))
    safe, bold = (agent.learn(env, episodes=3000).returns[1000:].mean() for agent in (sarsa, q_learning))
    assert safe > bold + 10
    assert rl.rollout(env, q_learning).returns.tolist() == [-13]


def test_double_q_learning_nears_the_floor_of_left_moves():
    env = rl.envs.MaximizationBias()

    def left_share(kind):
        lengths = [kind(gamma=1, seed=seed).learn(env, episodes=300).lengths[200:] for seed in range(300)]
        return np.mean(lengths) - 1

    assert 0.045 < left_share(rl.DoubleQLearning) < 0.1
    assert left_share(rl.QLearning) > 0.12


def test_dyna_q_plus_plans_with_untried_actions_as_if_they_led_back_for_nothing():
    agent = rl.DynaQ(gamma=0.5, alpha=1, bonus=1, planning_steps=500, n_states=2, n_actions=2, seed=0)
    # Action 1 has waited one step, so Q = 1 + Q / 2. State 0 has not been visited.
    assert run(agent, (1, 0, -3, 0, True)).q.tolist() == [[0, 0], [-3, 2]]


def test_prioritized_sweeping_keeps_its_queue_when_copied():
    agent = rl.PrioritizedSweeping(gamma=1, planning_steps=1, n_states=3, n_actions=1)
    run(agent, (0, 0, 0, 1, False), (1, 0, 5, 1, True))
    assert agent.v.tolist() == [0, 5, 0]
    assert run(copy.deepcopy(agent), (2, 0, 0, 2, True)).v.tolist() == [5, 5, 0]


def test_dyna_qs_planning_updates_count_as_visits():
    agent = rl.DynaQ(gamma=1, alpha=None, planning_steps=2, n_states=1, n_actions=1)
    run(agent, (0, 0, 4, 0, True), (0, 0, 0, 0, True))
    assert agent.q[0, 0] == pytest.approx(np.mean([4, 4, 4, 0, 2, 2]))
