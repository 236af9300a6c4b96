"""The rule for states that a log reaches but never leaves."""

import numpy as np
import pytest
from logged import log_of
from numpy.testing import assert_allclose

import pyrltab as rl

TWO_STEPS = [(0, 0, -1, 1, 0), (1, 0, -1, 0, 1)] * 5000


@pytest.mark.parametrize("gamma", [0.5, 0.9, 0.999, 1])
@pytest.mark.parametrize(("step", "last"), [(-1, -1), (0, -50), (-1, -500), (-3, 20), (1, 1), (0, 5)])
def test_an_unknown_state_never_beats_a_known_way_on(gamma, step, last):
    """From state 0, action 0 leads to a state never left, and action 1 down a corridor."""
    corridor = [(s, 0, step, s + 1, 0) for s in range(2, 12)]
    log = log_of((0, 0, step, 1, 0, 1), (0, 1, step, 2, 0), *corridor, (12, 0, last, 0, 1))
    value, solution = log.dead_end_value(gamma), rl.solve(log.to_mdp(), gamma)
    assert -np.inf < value <= rl.batch_td(log, gamma)[2]
    assert solution.v[0] == pytest.approx(solution.q[0, 1], abs=1e-8)
    assert solution.policy[0] == 1 or (step, gamma) == (0, 1)
    assert_allclose([solution.v[1], rl.batch_td(log, gamma)[1], rl.batch_mc(log, gamma)[1]], value, rtol=1e-7)


@pytest.mark.parametrize("gamma", [0.5, 0.9, 0.999])
@pytest.mark.parametrize("elsewhere", [[], [(3, 0, -1, 3, 1)]])
def test_an_unknown_state_is_no_escape_from_a_costly_loop(gamma, elsewhere):
    log = log_of(*elsewhere, (0, 0, -1, 0, 0), (0, 1, -1, 1, 0), (1, 0, -1, 2, 0, 1))
    solution = rl.solve(log.to_mdp(), gamma)
    assert (solution.policy[0], solution.v[0]) == (0, pytest.approx(-1 / (1 - gamma)))
    assert rl.QLearning(gamma=gamma, alpha=1).replay(log, passes=10_000).policy[0] == 0


def test_one_unfinished_episode_does_not_swamp_a_large_log():
    """It wastes a step, and then has the one step to go that the others had."""
    log = log_of(*TWO_STEPS, (0, 0, -1, 2, 0))
    assert log.dead_end_value(1) == log.dead_end_value(1, state=2) == pytest.approx(-2, abs=1e-4)
    assert rl.batch_td(log, 1)[0] == pytest.approx(-2, abs=0.001)
    assert rl.estimate(log, None, 1).interval == pytest.approx((-2, -2), abs=0.01)
    with pytest.raises(ValueError, match="state 1 is not one"):
        log.dead_end_value(1, state=1)


@pytest.mark.parametrize("action", [0, 1])
def test_nor_does_one_that_stayed_put_before_it_was_cut(action):
    log = log_of(*TWO_STEPS, (0, 0, -1, 2, 0), (2, 0, -1, 2, 0), (2, action, -1, 3, 0))
    assert rl.solve(log.to_mdp(), 1).start_value == pytest.approx(-2, abs=0.001)


@pytest.mark.parametrize("n_states", [3, 1200])
def test_nor_does_a_state_that_the_minimum_count_empties(n_states):
    log = log_of(*TWO_STEPS, (0, 0, -1, 2, 0), (2, 0, 99, 0, 1), n_states=n_states)
    solution = rl.solve(log.to_mdp(min_count=2), 1)
    assert solution.v[[0, 2]] == pytest.approx([-2, -2], abs=0.001)
    assert (solution.action(2), solution.policy[2]) == (None, -1)
    assert solution.unknown_share == pytest.approx(1 / 5001)
    assert "unknown_share=0.0002" in repr(solution)


def test_an_unrelated_cost_does_not_flip_a_decision():
    rows = [(0, 0, 2, 0, 1)] * 500 + [(0, 1, 1, 0, 1)] * 499 + [(1, 0, -1e6, 0, 1), (0, 0, 0, 2, 0, 1)]
    assert rl.solve(log_of(*rows).to_mdp(), 0.99).action(0) == 0


def test_with_nothing_to_compare_the_last_reward_repeats():
    """No row of one terminated, so the chance of ending is 1/3."""
    assert log_of((0, 0, -3, 1, 0, 1)).dead_end_value(1) == pytest.approx(-9)


def test_a_censored_log_keeps_its_value():
    """Each step earns 1 on average, so the value is 20, though the log never leaves some states."""
    random, size = np.random.default_rng(0), 300
    states = random.integers(230, size=(size, 4))
    rewards, is_cut = random.choice([-1, 3], 3 * size), np.arange(3 * size) % 3 == 2
    columns = (
        states[:, :-1].ravel(),
        np.zeros(3 * size),
        rewards,
        states[:, 1:].ravel(),
        is_cut & False,
        is_cut,
    )
    log = rl.Experience.from_arrays(*columns)
    assert log.dead_ends.sum() > 2
    assert rl.solve(log.to_mdp(), 0.95).start_value == pytest.approx(20, rel=0.2)
    low, high = rl.estimate(log, None, 0.95).interval
    assert low < 20 < high < 50


def test_no_illegal_action_is_invented():
    legal = np.array([[True, True], [False, True], [True, True]])
    log = log_of(*[(0, 0, 1, 2, 1)] * 5, (0, 0, 0, 1, 0), (1, 1, 0, 2, 1), legal=legal)
    mdp = log.to_mdp(min_count=2)
    assert mdp.legal[1].tolist() == [False, True]
    for solution in (rl.solve(mdp, 0.9), rl.solve(mdp, 0.9, horizon=1)):
        assert list(solution.to_columns()["action"]) == [0, None, None]


@pytest.mark.parametrize("reward", [-1, 1])
@pytest.mark.parametrize("ended", [0, 1, 50])
def test_a_few_endings_do_not_make_an_open_case_an_ending(reward, ended):
    """Every step pays the same, and ends one time in 20. Action 1 leads to where the log was cut."""
    stays = [(0, 0, reward, 0, 0, 1)] * 950 + [(0, 0, reward, 0, 1)] * 50
    log = log_of(*stays, *[(0, 1, reward, 1, 0, 1)] * 950, *[(0, 1, reward, 1, 1)] * ended)
    known, untested = rl.solve(log.to_mdp(), 0.9).q[0]
    assert known == pytest.approx(reward / (1 - 0.9 * 0.95))
    assert known - 1 < untested < known
    assert not rl.improve(log, 0.9).gain.supported


@pytest.mark.parametrize("reward", [-1, 1])
def test_the_last_state_of_a_chain_repeats(reward):
    rows = [(age, 0, reward, age + 1, case < 50, 1) for age in range(3) for case in range(1000)]
    assert log_of(*rows).dead_end_value(0.9) == pytest.approx(reward / (1 - 0.9 * 0.95), rel=0.06)


@pytest.mark.parametrize("reward", [-1, 1])
def test_an_open_case_does_not_beat_an_equal_action_that_ends(reward):
    log = log_of(*[(0, 1, reward, 0, 1)] * 100, (0, 0, reward, 1, 0, 1))
    assert rl.solve(log.to_mdp(), 0.9).action(0) == 1


def test_an_agent_that_learns_in_the_model_invents_no_advice(tmp_path):
    mdp = log_of(*[(0, 0, 1, 2, 1)] * 5, (0, 0, 0, 1, 0), (1, 1, 0, 2, 1)).to_mdp(min_count=2)
    agent = rl.QLearning(gamma=0.9, seed=0)
    agent.learn(mdp, episodes=50)
    agent.save(tmp_path / "agent.rl")
    assert agent.policy.tolist() == rl.load(tmp_path / "agent.rl").policy.tolist() == [0, -1, -1]
    assert rl.solve(mdp, 0.9).optimal_actions.any(axis=1).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("known", "paid"),
    [([(0, 1, -10, 0, 1)], 0), ([(0, 1, -100, 0, 1)], -1), ([(0, 1, 0, 2, 0), (2, 0, 100, 0, 1)], 50)],
)
@pytest.mark.parametrize("gamma", [0.6, 0.99, 1])
def test_an_open_case_neither_dodges_the_bill_nor_collects_twice(known, paid, gamma):
    assert rl.solve(log_of(*known * 1000, (0, 0, paid, 1, 0, 1)).to_mdp(), gamma).action(0) == 1


def test_the_minimum_count_does_not_hide_a_disaster():
    disasters = [(0, 1, 0, 1, 0), (1, 0, -100, 0, 1), (0, 1, 0, 1, 0), (1, 1, -100, 0, 1)] * 3
    solution = rl.solve(log_of(*[(0, 0, -1, 0, 1)] * 10, *disasters).to_mdp(min_count=5), 0.99)
    assert solution.q[0] == pytest.approx([-1, -99])
    assert solution.action(1) is None


def test_a_rare_first_state_that_stayed_put_swamps_nothing():
    log = log_of(*TWO_STEPS, (2, 0, -1, 2, 0), (2, 1, -1, 3, 0))
    assert rl.solve(log.to_mdp(), 1).start_value == pytest.approx(-2, abs=0.001)
