import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from model_helpers import assert_same_table, row

import pyrltab as rl


def random_arrays(seed, n_states=4, n_actions=3):
    random = np.random.default_rng(seed)
    shape = n_states, n_actions, n_states
    P = random.random(shape) * (random.random(shape) < 0.5)
    P[..., 0] += 0.1
    return P / P.sum(axis=2, keepdims=True), random.normal(size=shape)


def object_array(matrices):
    array = np.empty(len(matrices), object)
    array[:] = [sp.csr_matrix(matrix) for matrix in matrices]
    return array


def flat(dense):
    return dense.reshape(-1, len(dense))


LAYOUTS = {
    "dense": (lambda x: x, False),
    "lists": (lambda x: x.tolist(), False),
    "fortran": (np.asfortranarray, False),
    "big-endian": (lambda x: x.astype(">f8"), False),
    "flat": (flat, False),
    "csr": (lambda x: sp.csr_array(flat(x)), False),
    "coo matrix": (lambda x: sp.coo_matrix(flat(x)), False),
    "action first": (lambda x: x.swapaxes(0, 1), True),
    "dense list": (lambda x: list(x.swapaxes(0, 1)), True),
    "sparse list": (lambda x: [sp.csc_array(m) for m in x.swapaxes(0, 1)], True),
    "object array": (lambda x: object_array(x.swapaxes(0, 1)), True),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@given(seed=st.integers(0, 99), n_states=st.integers(1, 4), n_actions=st.integers(1, 4))
def test_every_layout_gives_the_same_model(layout, seed, n_states, n_actions):
    P, R = random_arrays(seed, n_states, n_actions)
    convert, action_first = LAYOUTS[layout]
    mdp = rl.MDP.from_arrays(convert(P), convert(R), action_first=action_first)
    for s, a in np.ndindex(n_states, n_actions):
        expected = {(t, R[s, a, t], False): P[s, a, t] for t in np.flatnonzero(P[s, a])}
        assert row(mdp, s, a) == pytest.approx(expected)
    np.testing.assert_allclose(mdp.expected_reward, (P * R).sum(axis=2), atol=1e-14)


def test_rewards_by_state_and_by_pair():
    P, R = random_arrays(0)
    np.testing.assert_allclose(rl.MDP.from_arrays(P, R[..., 0]).expected_reward, R[..., 0])
    np.testing.assert_allclose(rl.MDP.from_arrays(P, [1, 2, 3, 4]).expected_reward.T, [[1, 2, 3, 4]] * 3)


def test_a_state_reward_at_a_terminal_state_is_ambiguous():
    with pytest.raises(ValueError, match="terminal state 3 is ambiguous"):
        rl.MDP.from_arrays(random_arrays(0)[0], [0, 0, 0, 1], terminal=[3])


def test_terminal_states_end_episodes_and_their_rows_are_not_read():
    mdp = rl.MDP.from_arrays([[[0.5, 0.5]], [[np.nan, 7]]], [[3], [9]], terminal=[1])
    assert row(mdp, 0, 0) == {(0, 3, False): 0.5, (1, 3, True): 0.5}
    assert row(mdp, 1, 0) == {(1, 0, True): 1}
    assert mdp.start.tolist() == [1, 0]


def test_float32_thirds_are_accepted_and_renormalised():
    mdp = rl.MDP.from_arrays(np.full((3, 1, 3), 1 / 3, np.float32), np.zeros(3))
    np.testing.assert_allclose(mdp.outcomes.probability, 1 / 3, rtol=1e-15)


def test_a_zero_row_is_illegal():
    mdp = rl.MDP.from_arrays([[[0, 1], [0, 0]], [[0, 0], [0, 0]]], [[-1, -np.inf], [0, 0]], terminal=[1])
    assert mdp.legal.tolist() == [[True, False], [True, True]]
    assert rl.solve(mdp, 1).v[0] == pytest.approx(-1)


def test_rows_outside_legal_are_not_read():
    mdp = rl.MDP.from_arrays([[[0.3], [1]]], [[np.nan, 2]], legal=[[False, True]])
    assert (row(mdp, 0, 0), row(mdp, 0, 1)) == ({}, {(0, 2, False): 1})


@pytest.mark.parametrize(
    ("bad_row", "reward", "message"),
    [
        ([0.5, 0.4], 0, "sum to 0.9"),
        ([1.5, -0.5], 0, "-0.5 is negative"),
        ([np.nan, 1], 0, "nan is negative or not a number"),
        ([np.inf, 1], 0, "sum to inf"),
        ([0, 1], np.nan, "reward nan"),
        ([0, 1], np.inf, "reward inf"),
    ],
)
def test_a_bad_row_is_named_by_label(bad_row, reward, message):
    P, R = np.full((2, 2, 2), 0.5), np.zeros((2, 2))
    P[1, 0], R[1, 0] = bad_row, reward
    with pytest.raises(ValueError, match=f"state 'b', action 'x': .*{message}"):
        rl.MDP.from_arrays(P, R, states=["a", "b"], actions=["x", "y"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"P": np.ones((3, 2, 2)) / 2}, "action_first=True"),
        ({"P": np.zeros((0, 0, 0))}, "a row for each state and action"),
        ({"P": sp.eye(3, 2)}, "a row for each state and action"),
        ({"P": [sp.eye(2)] * 3}, "action_first=True"),
        ({"P": [sp.eye(2), sp.eye(3)], "action_first": True}, r"P\[1\] must have shape"),
        ({"P": [[[1, 0]], [[1]]]}, "rectangular"),
        ({"P": np.zeros((2, 3, 2))}, "state 0 has no legal action"),
        ({"R": np.zeros((3, 2))}, r"R has shape \(3, 2\)"),
        ({"R": np.zeros((2, 2, 2))}, "shaped as P"),
        ({"start": 2}, "start must be"),
        ({"start": [0.5, 0.4]}, "sum to 0.9"),
        ({"start": [1.5, -0.5]}, "state 1 is -0.5"),
        ({"start": [1]}, "shape"),
        ({"start": "here"}, "'here' is not one of"),
        ({"terminal": [-1]}, "terminal must be from 0 to 1"),
        ({"terminal": [0.5]}, "whole numbers"),
        ({"legal": np.ones((3, 2))}, "legal must have shape"),
        ({"max_steps": 0}, "max_steps"),
        ({"states": ["a"]}, "P has 2 states"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        rl.MDP.from_arrays(**{"P": np.full((2, 3, 2), 0.5), "R": np.zeros(2), **change})


def test_a_corrupt_sparse_matrix_is_refused():
    P = sp.csr_array(np.eye(2))
    P.indices[1] = 7
    with pytest.raises(ValueError, match="state 1, action 0: the next state 7"):
        rl.MDP.from_arrays(P, np.zeros(2))
    P.indptr[1] = 99
    with pytest.raises(ValueError, match="offsets"):
        rl.MDP.from_arrays(P, np.zeros(2))


@pytest.mark.parametrize("as_list", [False, True])
def test_a_sparse_ring_stays_sparse(as_list):
    n = 200_000
    P = sp.csr_array((np.ones(n), (np.arange(n) + 1) % n, np.arange(n + 1)))
    tracemalloc.start()
    mdp = rl.MDP.from_arrays([P], [P], action_first=True) if as_list else rl.MDP.from_arrays(P, np.ones(n))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * n
    np.testing.assert_allclose(rl.solve(mdp, 0.5).v, 2)


def test_input_is_neither_changed_nor_shared():
    P, R, start = sp.csr_array(np.full((2, 2), 0.500001)), np.ones(2), np.array([1.0, 0])
    mdp = rl.MDP.from_arrays(P, R, start=start)
    assert (P.data == 0.500001).all()
    P.data[:], P.indices[:], R[:], start[:] = 9, 9, 9, 9
    assert row(mdp, 1, 0) == {(0, 1, False): 0.5, (1, 1, False): 0.5}
    assert mdp.start.tolist() == [1, 0]


def test_to_arrays_goes_back():
    P, R = random_arrays(1)
    mdp = rl.MDP.from_arrays(P, R[..., 0], terminal=[2])
    arrays = mdp.to_arrays()
    np.testing.assert_allclose(arrays.P.toarray()[:6], flat(P)[:6])
    again = rl.MDP.from_arrays(*arrays, start=arrays.start, terminal=arrays.terminal)
    np.testing.assert_allclose(again.expected_reward, mdp.expected_reward)
    assert_same_table(*(rl.MDP.from_arrays(m.to_arrays().P, np.zeros(4)) for m in (mdp, again)))


def test_to_arrays_gives_flagged_endings_an_absorbing_state():
    P, R = rl.MDP.from_outcomes(
        [0, 0], [0, 0], 0.5, 0, [0, 2], [False, True], states=1, actions=1
    ).to_arrays()
    assert P.toarray().tolist() == [[0.5, 0.5], [0, 1]]
    assert R.tolist() == [[1], [0]]


def test_rewards_may_be_flat_like_the_rows_of_a_sparse_matrix():
    P, R = random_arrays(0)
    mdp = rl.MDP.from_arrays(sp.csr_array(flat(P)), R[..., 0].ravel())
    np.testing.assert_allclose(mdp.expected_reward, R[..., 0])


def test_a_masked_entry_is_not_read_as_the_number_under_it():
    with pytest.raises(ValueError, match="R has masked"):
        rl.MDP.from_arrays([[[1]]], np.ma.array([[5]], mask=True))


def test_terminal_states_by_text_and_a_set_of_labels_in_order():
    mdp = rl.MDP.from_arrays(*random_arrays(0), states=set("dcba"), terminal=["c"])
    assert (mdp.states, mdp.terminal.tolist()) == (list("abcd"), [False, False, True, False])


def test_pandas_objects_are_read_by_label():
    import pandas as pd

    P, R = [[[0, 1], [0, 1]]] * 2, [[1, 5], [2, 7]]
    mdp = rl.MDP.from_arrays(P, R, states=["a", "b"], actions=["x", "y"], start=pd.Series({"b": 1, "a": 0}))
    assert mdp.start.tolist() == [0, 1]
    assert mdp.replace(start=pd.Series([0.25, 0.75])).start.tolist() == [0.25, 0.75]
    for policy in (
        ["y", "x"],
        pd.Series(["y", "x"]),
        pd.Series([1, 0]),
        pd.Series({"b": "x", "a": "y"}),
        pd.Series({"b": 0, "a": 1}),
        pd.DataFrame([[1, 0], [0, 1]], columns=["y", "x"]),
        pd.DataFrame([[0, 1], [1, 0]], index=["b", "a"], columns=["y", "x"]),
    ):
        assert rl.evaluate(mdp.replace(start="a"), policy, 0).v.tolist() == [5, 2]
