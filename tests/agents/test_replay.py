"""How a log is fitted to an agent: legal actions, labels, further logs, dead ends and ratios."""

import numpy as np
import pytest
from catalogue import AGENTS, assert_same_bits, random_task, table
from episodes import log_of, logged, random_sample

import pyrltab as rl

TWO_ARMS = [(0, 0, 1, 0, True), (0, 1, 5, 0, True)]
INTO_THE_UNKNOWN = [(0, 0, -1, 1, False, True), (0, 1, -3, 0, True, False)]


def test_further_logs_add_legal_pairs_and_an_environment_replaces_them():
    agent = rl.QLearning(gamma=1, alpha=1, n_states=1, n_actions=3)
    assert agent.replay(log_of(TWO_ARMS[:1])).legal.tolist() == [[True, False, False]]
    assert agent.replay(log_of(TWO_ARMS[1:])).q.tolist() == [[1, 5, -np.inf]]
    with pytest.raises(ValueError, match="action 2 is illegal in state 0; the logs never take it"):
        agent.update(0, 2, 0, 0, True)
    agent.learn(rl.envs.Bandit(3), steps=0)
    assert agent.q.tolist() == [[1, 5, 0]]


def test_given_legal_actions_are_kept():
    legal = [[True, True, True]]
    assert rl.QLearning(gamma=1).replay(log_of(TWO_ARMS, legal=legal)).legal.all()
    assert rl.QLearning(gamma=1, legal=legal).replay(log_of(TWO_ARMS)).legal.all()
    with pytest.raises(ValueError, match="action 1 in state 0, which is illegal"):
        rl.QLearning(gamma=1, legal=[[True, False]]).replay(log_of(TWO_ARMS))


def test_nothing_bootstraps_from_an_untried_action():
    log = log_of([(0, 0, 0, 1, False), (1, 1, -4, 1, True)])
    for kind in rl.QLearning, rl.ExpectedSarsa, rl.TreeBackup, rl.QLambda, rl.DynaQ, rl.DoubleQLearning:
        assert kind(gamma=1, alpha=1, initial=9, seed=0).replay(log, passes=60).q[0, 0] == pytest.approx(-4)


def test_logs_are_matched_by_label_and_may_bring_new_ones():
    agent = rl.QLearning(gamma=1, alpha=1)
    agent.replay(log_of([(0, 0, 1, 1, True), (1, 1, 2, 1, True)], states=["a", "b"], actions=["x", "y"]))
    agent.replay(log_of([(0, 0, 3, 1, False), (1, 1, 4, 1, True)], states=["c", "b"], actions=["z", "x"]))
    assert (list(agent.states), list(agent.actions)) == (["a", "b", "c"], ["x", "y", "z"])
    assert agent.q.tolist() == [[1, -np.inf, -np.inf], [4, 2, -np.inf], [-np.inf, -np.inf, 5]]
    assert agent.act("c") == 2


def test_index_orders_are_never_mixed_up():
    env = rl.MDP.from_function(lambda s, a: [(1, "ab"[s == "a"], 1, False)], start="a", actions=["go"])
    backward = log_of([(0, 0, 7, 1, True)], states=["b", "a"], actions=["go"])
    with pytest.raises(ValueError, match="index both alike"):
        rl.QLearning(gamma=0.5).replay(backward).learn(env, steps=1)

    agent = rl.QLearning(gamma=0.5, alpha=1)
    agent.learn(env, steps=0)
    assert agent.replay(backward).q.tolist() == [[0], [7]]
    with pytest.raises(ValueError, match="include 'c'"):
        agent.replay(log_of([(0, 0, 7, 1, True)], states=["c", "a"], actions=["go"]))


def test_a_log_cannot_outgrow_sizes_that_were_given():
    with pytest.raises(ValueError, match="the agent has 1 actions, but the log has 2"):
        rl.QLearning(gamma=1, n_states=1, n_actions=1).replay(log_of(TWO_ARMS))


@pytest.mark.parametrize("name", AGENTS)
def test_an_open_episode_is_learned_before_the_table_grows(name):
    first = [(0, 0, 1, 1, False), (1, 1, 2, 0, False), (0, 1, 4, 1, False)]
    second = [(2, 2, 8, 0, False), (0, 0, 1, 2, True)]
    growing, roomy = AGENTS[name](seed=0), AGENTS[name](seed=0)
    for rows in first, second:
        growing.replay(log_of(rows, behavior_probability=[0.5] * len(rows)))
        roomy.replay(log_of(rows, behavior_probability=[0.5] * len(rows), n_states=3, n_actions=3))
    assert_same_bits(table(growing), table(roomy))


@pytest.mark.parametrize("kind", [rl.NStepTD, rl.TDLambda, rl.LambdaReturn])
def test_an_open_episode_is_learned_before_a_dead_end_is_revalued(kind):
    tail = log_of([(0, 0, 2, 1, False), (1, 0, 4, 2, False)], n_states=7, n_actions=3)
    for go_on in (lambda agent: agent.replay(tail), lambda agent: agent.learn(random_task(0), steps=9)):
        left_open, closed = (kind(gamma=1, seed=0).replay(tail) for _ in range(2))
        closed.end_episode()
        go_on(left_open)
        go_on(closed)
        assert_same_bits(left_open.v, closed.v)


@pytest.mark.parametrize("name", AGENTS)
def test_each_pass_closes_the_open_episode(name):
    log = log_of([(0, 0, 1, 1, False), (1, 0, 2, 0, False)], behavior_probability=[1, 1])
    twice, apart = AGENTS[name](seed=0).replay(log, passes=2), AGENTS[name](seed=0).replay(log)
    apart.end_episode()
    assert_same_bits(table(twice), table(apart.replay(log)))
    assert (twice.steps, twice.episodes) == (4, 1)


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize(
    "kind",
    [rl.QLearning, rl.Sarsa, rl.DoubleQLearning, rl.QLambda, rl.TreeBackup, rl.PrioritizedSweeping],
)
def test_a_dead_end_is_valued_as_the_estimated_model_values_it(kind, gamma):
    log = log_of(INTO_THE_UNKNOWN)
    agent = kind(gamma=gamma, alpha=1, seed=0).replay(log, passes=40)
    assert agent.policy.tolist() == [1, -1]
    assert agent.v[1] == log.dead_end_value(gamma)
    np.testing.assert_allclose(agent.q[0], rl.solve(log.to_mdp(), gamma).q[0])


def test_a_dead_end_comes_back_to_life_when_a_log_leaves_it():
    log = log_of(INTO_THE_UNKNOWN[:1])
    agent = rl.TD(gamma=0.9, alpha=0.5, initial=2).replay(log, passes=60)
    np.testing.assert_allclose(agent.v, rl.batch_td(log, 0.9))
    assert agent.replay(log_of([(1, 0, 6, 1, True)])).v[1] == 4


def test_with_no_policy_the_loggers_own_value_is_estimated():
    log = log_of([TWO_ARMS[0]] * 3 + TWO_ARMS[1:], behavior_probability=[0.75] * 3 + [0.25])
    assert rl.MonteCarlo(gamma=1).replay(log).v[0] == 2
    assert rl.MonteCarlo(gamma=1, action_values=True).replay(log).v[0] == 2
    assert rl.MonteCarlo(gamma=1, policy=[[0.5, 0.5]]).replay(log).v[0] == pytest.approx(3)


@pytest.mark.parametrize("kind", [rl.TD, rl.NStepTD, rl.TDLambda, rl.LambdaReturn, rl.MonteCarlo])
def test_a_probability_column_and_behavior_give_the_same_ratios(kind):
    sample = random_sample(1, episodes=20, truncates=0)
    options = {"gamma": 0.9, "policy": sample.target, "legal": sample.legal}
    with pytest.raises(ValueError, match="behavior_probability column, or the agent behavior="):
        kind(**options).replay(logged(sample.episodes))
    assert_same_bits(
        kind(**options).replay(logged(sample.episodes, chances=True)).v,
        kind(behavior=sample.behavior, **options).replay(logged(sample.episodes)).v,
    )


@pytest.mark.parametrize(
    ("agent", "log", "cause"),
    [
        (rl.OffPolicyMonteCarloControl(gamma=1), log_of(TWO_ARMS), "how likely each logged action was"),
        (rl.QLearning(gamma=1), rl.envs.ab_batch(), "no actions"),
        (rl.TD(gamma=1, policy=[0], behavior=[0]), log_of(TWO_ARMS), "behavior gives it probability 0"),
        (
            rl.TD(gamma=1, policy=[1]),
            log_of(TWO_ARMS[:1], n_actions=2, behavior_probability=[1]),
            "action 1 in state 0, but the behavior policy never does",
        ),
        (
            rl.TDLambda(gamma=1, trace="dutch", policy=[0]),
            log_of(TWO_ARMS, behavior_probability=[0.5, 0.5]),
            "on-policy only",
        ),
        (rl.MonteCarlo(gamma=1), log_of(INTO_THE_UNKNOWN), "cut short at row 0.*batch_mc"),
        (rl.LambdaReturn(gamma=1), log_of([(0, 0, 1, 1, False), (0, 0, 1, 1, True)]), "do not chain"),
    ],
)
def test_a_log_that_cannot_serve_is_refused_before_anything_is_learned(agent, log, cause):
    with pytest.raises(ValueError, match=cause):
        agent.replay(log)
    assert (agent.steps, agent.states) == (0, None)


def test_bad_arguments():
    with pytest.raises(TypeError, match="rl.Experience"):
        rl.TD(gamma=1).replay(TWO_ARMS)
    with pytest.raises(ValueError, match="passes"):
        rl.TD(gamma=1).replay(log_of(TWO_ARMS), passes=0)
