import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logged import log_of, random_log
from numpy.testing import assert_allclose

import pyrltab as rl


def textbook_return(log, row, n, gamma, table, policy):
    total = 0
    for k, t in enumerate(range(row, row + n)):
        total += gamma**k * log.reward[t]
        is_cut = log.truncated[t] or t == len(log) - 1
        if log.terminated[t]:
            return total
        if is_cut or k == n - 1:
            value = table[log.next_state[t]]
            if table.ndim == 2:
                value = value @ policy[log.next_state[t]] if is_cut else value[log.action[t + 1]]
            return total + gamma ** (k + 1) * value


@given(
    seed=st.integers(0, 1000),
    n=st.integers(1, 12),
    gamma=st.sampled_from([0, 0.5, 0.95, 1]),
    lam=st.sampled_from([0, 0.6, 1]),
    shape=st.sampled_from([(5,), (5, 2)]),
)
def test_against_the_definitions(seed, n, gamma, lam, shape):
    log, random = random_log(seed, rows=30), np.random.default_rng(seed)
    table, policy = random.normal(size=shape), random.dirichlet([1, 1], 5)
    by_n = np.array(
        [[textbook_return(log, t, k, gamma, table, policy) for t in range(30)] for k in range(1, 32)]
    )
    weights = np.append((1 - lam) * lam ** np.arange(30), lam**30)
    current = table[log.state] if table.ndim == 1 else table[log.state, log.action]
    assert_allclose(log.n_step_returns(table, gamma, n, policy=policy), by_n[n - 1], atol=1e-12)
    assert_allclose(log.returns(gamma, table, policy=policy), by_n[-1], atol=1e-12)
    assert_allclose(log.lambda_returns(table, gamma, lam, policy=policy), weights @ by_n, atol=1e-12)
    assert_allclose(log.td_errors(table, gamma, policy=policy), by_n[0] - current, atol=1e-12)


def test_driving_home():
    minutes = np.diff([0, 5, 20, 30, 40, 43])
    log = rl.Experience.from_arrays(range(5), None, minutes, range(1, 6), [0, 0, 0, 0, 1])
    assert log.returns(1).tolist() == [43, 38, 23, 13, 3]
    assert log.td_errors([30, 35, 15, 10, 3, 0], 1).tolist() == [10, -5, 5, 3, 0]


def test_n_step_rewards_are_not_off_by_one():
    log = log_of((0, 0, 1, 1, 0), (1, 0, 2, 2, 0), (2, 0, 8, 0, 1))
    assert log.n_step_returns(np.zeros(3), 0.5, 2).tolist() == [2, 6, 8]
    assert log.n_step_returns(np.zeros(3), 0.5, 10**15).tolist() == [4, 6, 8]


@pytest.mark.parametrize(("flags", "target"), [((0, 1), 5.5), ((1, 0), 1), ((1, 1), 1)])
def test_a_time_limit_is_not_the_end(flags, target):
    assert log_of((0, 0, 1, 1, *flags)).returns(0.9, [0, 5]).tolist() == [target]


def test_long_episodes_stay_accurate():
    log = random_log(0, rows=20_000, ending=0, cutting=0)
    windows = np.lib.stride_tricks.sliding_window_view(log.reward, 300)
    assert_allclose(
        log.n_step_returns(np.zeros(5), 0.9, 300)[:-299], windows @ 0.9 ** np.arange(300), atol=1e-12
    )


def test_illegal_entries_are_not_read():
    log = log_of((0, 0, 1, 1, 0, 1), n_actions=2)
    assert log.td_errors([[2, -np.inf], [-np.inf, 6]], 0.5, policy=[0, 1]).tolist() == [2]


def test_what_is_unknown_is_asked_for():
    log = log_of((0, 0, 1, 1, 0, 1))
    with pytest.raises(ValueError, match="pass values="):
        log.returns(1)
    with pytest.raises(ValueError, match="pass policy="):
        log.td_errors(np.zeros((2, 1)), 1)
    with pytest.raises(ValueError, match="shape"):
        log.td_errors(np.zeros(3), 1)
    with pytest.raises(ValueError, match="row 0 leads to .* nan"):
        log.td_errors([0, np.nan], 1)
