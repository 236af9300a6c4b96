"""Hyperparameters: their defaults, their checks, and changing them."""

import copy
import pickle

import numpy as np
import pytest
from catalogue import AGENTS, assert_same_bits, random_task, table

import pyrltab as rl
from pyrltab.schedules import Exponential, Linear, Polynomial

SIZES = {"n_states": 2, "n_actions": 2}


def test_the_defaults():
    sarsa, td = rl.SarsaLambda(gamma=1), rl.TDLambda(gamma=1)
    assert (sarsa.alpha, sarsa.epsilon, sarsa.lam, sarsa.trace, sarsa.initial) == (
        0.1,
        0.1,
        0.9,
        "replacing",
        0,
    )
    assert (td.alpha, td.lam, td.trace) == (0.1, 0.9, "accumulating")
    assert rl.MonteCarlo(gamma=1).alpha is None
    assert rl.NStepTD(gamma=1).n == rl.TreeBackup(gamma=1).n == 4
    assert rl.MonteCarloControl(gamma=1, exploring_starts=True).epsilon == 0


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        (rl.QLearning, {"gamma": 1.5}, "gamma"),
        (rl.QLearning, {"gamma": np.nan}, "gamma"),
        (rl.QLearning, {"alpha": 0}, "alpha"),
        (rl.QLearning, {"epsilon": -0.1}, "epsilon"),
        (rl.QLearning, {"seed": -1}, "seed"),
        (rl.QLearning, {"initial": np.inf}, "initial"),
        (rl.QLearning, {"initial": [[0, np.nan]]}, r"nan at \(0, 1\)"),
        (rl.QLearning, {"initial": [0, 0], **SIZES}, r"initial has shape \(2,\)"),
        (rl.QLearning, {"n_states": 3}, "both n_states and n_actions"),
        (rl.QLearning, {"n_states": 2**20, "n_actions": 2**20}, "too many"),
        (rl.QLearning, {"legal": [True, False]}, "legal must have shape"),
        (rl.QLearning, {"legal": [[True]], **SIZES}, "legal has shape"),
        (rl.QLearning, {"epsilon": 0.1, "explore": rl.UCB()}, "epsilon or explore, not both"),
        (rl.QLearning, {"alpha": Linear(2, 0.1, 10)}, "alpha must stay within"),
        (rl.QLearning, {"epsilon": Linear(0.5, 1.5, 10)}, "epsilon must stay within"),
        (rl.OffPolicyMonteCarloControl, {"epsilon": 0.5, "behavior": [0]}, "epsilon or behavior, not both"),
        (rl.NStepTD, {"n": 0}, "n must"),
        (rl.NStepSarsa, {"n": 1.5}, "n must"),
        (rl.TreeBackup, {"n": 10**5}, "n must be a whole number from 1 to 10,000"),
        (rl.TDLambda, {"lam": 1.1}, "lam"),
        (rl.LambdaReturn, {"lam": -0.1}, "lam"),
        (rl.TDLambda, {"trace": "french"}, "unknown trace 'french'"),
        (rl.QLambda, {"trace": "dutch"}, "unknown trace 'dutch'"),
        (rl.TDLambda, {"trace": "dutch", "alpha": None}, "cannot count visits"),
        (rl.SarsaLambda, {"trace": "dutch", "alpha": Polynomial(1, by="visit")}, "cannot count visits"),
        (rl.MonteCarlo, {"importance": "both"}, "unknown importance"),
        (rl.DynaQ, {"planning_steps": -1}, "planning_steps"),
        (rl.DynaQ, {"bonus": -1}, "bonus"),
        (rl.PrioritizedSweeping, {"planning_steps": 0}, "planning_steps"),
        (rl.TD, {"policy": [0, 0, 0], **SIZES}, r"policy has shape \(3,\)"),
        (rl.TD, {"policy": [0, 2], **SIZES}, "policy in state 1"),
        (rl.TD, {"policy": [[0.5, 0.4], [1, 0]], **SIZES}, "policy in state 0.*0.9"),
        (rl.TD, {"policy": [0, 1], "legal": [[1, 1], [1, 0]]}, "policy in state 1.*illegal"),
        (rl.TD, {"policy": [0, 1], "behavior": [0, 0], **SIZES}, "action 1 in state 1.*never"),
        (rl.TD, {"policy": rl.QLearning(gamma=1)}, "QLearning has no single policy"),
        (rl.TD, {"policy": rl.envs.RandomWalk()}, "RandomWalk has no single policy"),
    ],
)
def test_a_bad_value_is_named(kind, options, cause):
    with pytest.raises(ValueError, match=cause):
        kind(**{"gamma": 0.9} | options)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (rl.QLearning, "gamma"),
        (lambda: rl.QLearning(gamma="0.9"), "gamma must be a number"),
        (lambda: rl.QLearning(gamma=1, alpha=lambda t: 1 / t), "rl.schedules"),
        (lambda: rl.QLearning(gamma=1, explore="softmax"), "explore must be"),
        (lambda: rl.QLearning(gamma=1, lam=0.9), "lam"),
        (lambda: rl.TD(gamma=1, epsilon=0.1), "epsilon"),
        (lambda: rl.TD(gamma=1, policy=lambda state: 0), "policy must be"),
        (lambda: rl.MonteCarlo(gamma=1, first_visit="no"), "first_visit"),
        (lambda: rl.DifferentialSarsa(gamma=0.9), "takes no gamma"),
    ],
)
def test_a_wrong_type_or_keyword_is_named(make, cause):
    with pytest.raises(TypeError, match=cause):
        make()


def test_an_agent_without_a_table_says_how_to_get_one():
    agent = rl.QLearning(gamma=1)
    for call in lambda: agent.q, lambda: agent.act(0), lambda: agent.update(0, 0, 0, 0, True):
        with pytest.raises(ValueError, match="n_states= and n_actions="):
            call()
    with pytest.raises(AttributeError, match="action_values=True"):
        _ = rl.TD(gamma=1, n_states=1).q


def test_a_state_with_no_legal_action_can_only_end_an_episode():
    agent = rl.QLearning(gamma=1, alpha=1, legal=[[True], [False]])
    for call in lambda: agent.act(1), lambda: agent.update(0, 0, 1, 1, False):
        with pytest.raises(ValueError, match="no legal action in state 1"):
            call()
    agent.update(0, 0, 3, 1, True)
    assert (agent.steps, agent.q[0, 0]) == (1, 3)


def test_policy_rows_of_terminal_states_are_not_read():
    policy = np.ones((7, 1))
    policy[[0, 6]] = 0
    assert rl.TD(gamma=1, policy=policy).learn(rl.envs.RandomWalk(), episodes=3).episodes == 3


def test_arrays_are_copied_on_the_way_in_and_read_only_on_the_way_out():
    initial, policy, legal = np.ones(2), np.eye(2), np.ones((2, 2), bool)
    agent = rl.TD(gamma=1, initial=initial, policy=policy, legal=legal)
    initial[:], policy[:], legal[:] = 7, 0.5, False
    for one in agent, agent.fresh():
        assert (one.v.tolist(), one.policy.tolist(), one.legal.all()) == ([1, 1], [[1, 0], [0, 1]], True)
    with pytest.raises(ValueError, match="read-only"):
        agent.v[0] = 1


def test_one_agents_table_can_start_another():
    env, first = random_task(1, masked=True), rl.QLearning(gamma=0.9)
    first.learn(env, steps=500)
    assert_same_bits(rl.Sarsa(gamma=0.9, initial=first.q, legal=env.legal).q, first.q)


@pytest.mark.parametrize("name", AGENTS)
def test_a_drawn_seed_is_kept_and_fresh_starts_again(name):
    env, agent = random_task(0), AGENTS[name]()
    agent.learn(env, steps=200)
    twin = agent.fresh(seed=agent.seed)
    twin.learn(env, steps=200)
    assert_same_bits(table(twin), table(agent))
    assert agent.fresh().seed != agent.seed


def test_fresh_swaps_one_way_of_acting_for_another():
    agent = rl.OffPolicyMonteCarloControl(gamma=1, **SIZES)
    assert agent.fresh(explore=rl.UCB()).fresh(epsilon=0.3).epsilon == 0.3
    assert {agent.fresh(behavior=[[1e-12, 1 - 1e-12]] * 2).act(0) for _ in range(20)} == {1}


def test_repr_shows_the_settings_and_elides_tables():
    assert repr(rl.QLearning(gamma=0.9, seed=1)) == "QLearning(gamma=0.9, alpha=0.1, epsilon=0.1, seed=1)"
    solution = rl.solve(rl.envs.CliffWalking(), 0.9)
    for policy in solution, solution.policy, {0: 1}:
        assert "policy=..." in repr(rl.TD(gamma=1, policy=policy))


@pytest.mark.parametrize("old", [0.9, Linear(1, 0.5, 99), Polynomial(1, 0.1, by="episode")], ids=str)
def test_an_assigned_alpha_holds_from_the_next_step(old):
    agent = rl.TD(gamma=1, alpha=old, n_states=2)
    agent.update(1, 0, 1, 1, True)
    agent.alpha = 0.5
    for one in pickle.loads(pickle.dumps(agent)), agent:
        for _ in range(3):
            one.update(0, 0, 8, 0, True)
        assert (one.alpha, one.v[0]) == (0.5, 7)


@pytest.mark.parametrize("old", [1.0, Exponential(1, 0.999), Polynomial(1, 0.1, by="visit")], ids=str)
def test_an_assigned_epsilon_replaces_a_number_or_a_schedule_in_mid_episode(old):
    env, agent = rl.envs.Bandit(means=[0, 1, 0], std=0), rl.QLearning(gamma=0, epsilon=old, seed=0)
    agent.learn(env, steps=100)
    agent.epsilon = 0
    for one in copy.deepcopy(agent), agent:
        assert one.learn(env, steps=100).mean_reward == 1
        assert (one.epsilon, one.episodes) == (0, 0)


def test_other_settings_are_fixed():
    for agent, name in [
        (rl.QLearning(gamma=1), "gamma"),
        (rl.DifferentialSarsa(), "gamma"),
        (rl.QLearning(gamma=1, explore=rl.UCB()), "epsilon"),
        (rl.SarsaLambda(gamma=1), "lam"),
        (rl.MonteCarlo(gamma=1), "alpha"),
    ]:
        with pytest.raises(AttributeError, match=name):
            setattr(agent, name, 0.5)
    agent = rl.QLearning(gamma=1)
    with pytest.raises(ValueError, match="alpha"):
        agent.alpha = 2
    assert agent.alpha == 0.1
