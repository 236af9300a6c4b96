"""The estimated model and batch updating."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logged import log_of, random_log
from numpy.testing import assert_allclose

import pyrltab as rl

SEEDS = st.integers(0, 1000)


def test_outcomes_have_their_share_and_mean_reward():
    log = log_of((0, 0, 1, 1, 1), (0, 0, 3, 1, 1), (0, 0, 0.1, 0, 0), (0, 0, 5, 1, 1), (0, 1, 9, 1, 1))
    mdp = log.to_mdp()
    assert mdp.outcomes.probability[:3].tolist() == [0.25, 0.75, 1]
    assert mdp.outcomes.reward[:3].tolist() == [0.1, 3, 9]
    assert (mdp.start.tolist(), mdp.terminal.tolist()) == ([1, 0], [False, True])
    assert log.to_mdp(min_count=2).legal[0].tolist() == [True, False]
    with pytest.raises(ValueError, match="too small"):
        log.to_mdp(min_count=5)


def test_many_outcomes_are_tallied():
    log = random_log(0, rows=20_000, n_states=60)
    expected = np.zeros((60, 2))
    np.add.at(expected, (log.state, log.action), log.reward)
    assert_allclose(log.to_mdp().expected_reward, expected / log.counts, atol=1e-12)


def test_a_policy_from_a_log_never_picks_an_untried_action():
    assert rl.solve(log_of((0, 1, -1, 1, 1)).to_mdp(), 0.9).policy[0] == 1


def test_the_start_is_given_by_label():
    log = log_of((0, 0, 0, 1, 0), (1, 0, 0, 2, 1), states=[1, 0, 5])
    assert log.to_mdp(start=0).start.tolist() == [0, 1, 0]


def test_the_a_b_batch():
    log = log_of((0, 0, 0, 1, 0), (1, 0, 0, 1, 1), *[(1, 0, 1, 1, 1)] * 6, (1, 0, 0, 1, 1))
    assert rl.batch_td(log, 1).tolist() == [0.75, 0.75]
    assert rl.batch_mc(log, 1).tolist() == [0, 0.75]


def test_first_visit_is_not_last_visit():
    log = log_of((0, 0, 1, 0, 0), (0, 0, 1, 0, 1), n_states=2)
    assert rl.batch_mc(log, 1).tolist() == [2, 0]
    assert rl.batch_mc(log, 1, first_visit=False, initial=7).tolist() == [1.5, 7]


def test_truncated_returns_are_completed_exactly():
    """V = (1 + V + 3) / 2."""
    assert rl.batch_mc(log_of((0, 0, 1, 0, 0, 1), (0, 0, 3, 0, 1)), 1).tolist() == [4]


@pytest.mark.parametrize("n_states", [5, 1100])
@pytest.mark.parametrize("gamma", [0, 0.9, 1])
@pytest.mark.parametrize("seed", range(3))
def test_one_more_batch_update_changes_nothing(seed, gamma, n_states):
    log = random_log(seed, rows=12 * n_states, n_states=n_states)
    errors = log.td_errors(rl.batch_td(log, gamma), gamma)
    assert_allclose(np.bincount(log.state, errors), 0, atol=1e-6)
    offsets = log.episodes.offsets
    firsts = np.unique(log.state + n_states * np.repeat(offsets[:-1], np.diff(offsets)), return_index=True)[1]
    for first_visit, rows in ((True, firsts), (False, slice(None))):
        values = rl.batch_mc(log, gamma, first_visit)
        errors = log.returns(gamma, values) - values[log.state]
        assert_allclose(np.bincount(log.state[rows], errors[rows]), 0, atol=1e-6)


@given(SEEDS, st.sampled_from([0, 0.5, 0.99]))
def test_batch_td_solves_the_estimated_model(seed, gamma):
    log = random_log(seed, rows=25, n_states=12, cutting=0.3)
    mdp = log.to_mdp()
    policy = np.where(log.counts.any(axis=1)[:, None], log.behavior_policy(), 0.5)
    assert_allclose(rl.batch_td(log, gamma), rl.evaluate(mdp, policy, gamma).v, atol=1e-6)


def test_values_that_are_unbounded_are_refused():
    log = log_of((0, 0, -1, 0, 0, 1), states=["loop"])
    for batch in (rl.batch_td, rl.batch_mc):
        with pytest.raises(ValueError, match="loop"):
            batch(log, 1)
        assert batch(log, 0.5).tolist() == [-2]
