"""Whatever arrays the constructors get, they refuse them by name or build something that solves right."""

import contextlib

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import pyrltab as rl
from pyrltab.solvers import METHODS

S, A = 3, 2
P = np.eye(S)[[[1, 2], [2, 0], [0, 1]]]
R = np.array([[1, 0], [0, 2], [3, 0]])
STATE, ACTION = np.divmod(np.arange(S * A), A)
NEXT_STATE, ENDS = P.argmax(axis=2).ravel(), np.arange(S * A) == 5
DTYPES = st.sampled_from(["?", "i1", "u2", ">i4", "i8", "u8", "f2", "f4", ">f8", "f8", "g"]).map(np.dtype)

CALLS = {
    "arrays": (rl.MDP.from_arrays, {"P": P, "R": R, "start": [1, 0, 0], "terminal": [2], "legal": R >= 0}),
    "sparse": (
        lambda data, indices, indptr, R: rl.MDP.from_arrays(edited_csr(data, indices, indptr), R),
        {"data": np.ones(S * A), "indices": NEXT_STATE, "indptr": np.arange(S * A + 1), "R": R},
    ),
    "outcomes": (
        lambda **columns: rl.MDP.from_outcomes(**columns, states=S, actions=A),
        {"state": STATE, "action": ACTION, "probability": np.ones(S * A), "next_state": NEXT_STATE}
        | {"reward": R.ravel(), "terminated": ENDS, "reward_std": R.ravel()},
    ),
    "model table": (
        lambda **columns: rl.MDP.from_table(columns),
        {"state": STATE, "action": ACTION, "probability": np.ones(S * A), "next_state": NEXT_STATE}
        | {"reward": R.ravel()},
    ),
    "log": (
        lambda **columns: rl.Experience.from_arrays(**columns, n_states=S, n_actions=A).to_mdp(),
        {"state": STATE, "action": ACTION, "reward": -R.ravel(), "next_state": NEXT_STATE}
        | {"terminated": ENDS, "truncated": ~ENDS, "legal": R >= 0},
    ),
    "log table": (
        lambda **columns: rl.Experience.from_table(columns, ends="truncated").to_mdp(),
        {"episode": ACTION, "time": STATE, "state": STATE, "action": ACTION, "reward": -R.ravel()},
    ),
}


def edited_csr(data, indices, indptr):
    """SciPy does not check what is written into a matrix's arrays."""
    matrix = sp.csr_array(P.reshape(S * A, S))
    with np.errstate(all="ignore"):
        matrix.data[:], matrix.indices[:], matrix.indptr[:] = data, indices, indptr
    return matrix


@st.composite
def disguised(draw, good):
    """The same numbers in another type and memory layout."""
    array = np.asarray(good)
    array = array.astype(draw(DTYPES.filter(lambda dtype: np.array_equal(array.astype(dtype), array))))
    layout = draw(st.sampled_from(["read-only", "strided", "reversed", "fortran", "unaligned"]))
    if layout == "read-only":
        array.flags.writeable = False
    if layout == "unaligned":
        return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(array.shape)
    views = {"strided": array.repeat(2, axis=0)[::2], "reversed": array[::-1].copy()[::-1]}
    return views.get(layout, np.asfortranarray(array) if layout == "fortran" else array)


@st.composite
def damaged(draw, good):
    """Any array at all, or the good one with any number in one place."""
    dtype = draw(DTYPES.filter(lambda dtype: dtype.char != "g"))
    if draw(st.booleans()):
        return draw(npst.arrays(dtype, npst.array_shapes(min_dims=0, min_side=0, max_side=4)))
    array = np.asarray(good).astype(dtype)
    array.flat[draw(st.integers(0, array.size - 1))] = draw(npst.from_dtype(dtype))
    return array


@pytest.mark.parametrize("name", CALLS)
@given(data=st.data())
def test_type_and_layout_change_nothing_nor_does_a_later_edit(name, data):
    build, good = CALLS[name]
    if name.endswith("table") or name == "arrays":  # there, true and false are labels or a mask
        fits = {
            key: disguised(value).filter(lambda array: array.dtype != bool) for key, value in good.items()
        }
    else:
        fits = {key: disguised(value) for key, value in good.items()}
    arrays = data.draw(st.fixed_dictionaries(fits))
    mdp = build(**arrays)
    for array in arrays.values():
        if array.flags.writeable:
            array[...] = 99
    assert mdp.fingerprint == build(**{key: np.array(value) for key, value in good.items()}).fingerprint


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=100)
@given(data=st.data(), method=st.sampled_from(METHODS))
def test_a_damaged_array_is_refused_or_gives_a_model_that_solves(name, data, method):
    build, good = CALLS[name]
    key = data.draw(st.sampled_from(sorted(good)))
    arrays = {key: np.array(value) for key, value in good.items()} | {key: data.draw(damaged(good[key]))}
    try:
        mdp = build(**arrays)
    except (ValueError, TypeError):
        return
    if np.abs(mdp.outcomes.reward).max() > 1e300:
        with contextlib.suppress(ValueError, OverflowError):
            assert np.isfinite(rl.solve(mdp, 0.5, method=method).v).all()
        return
    solution, (transitions, reward) = rl.solve(mdp, 0.5, method=method), mdp.to_arrays()
    v = np.append(solution.v, 0)[: len(reward)]
    q = (reward + 0.5 * (transitions @ v).reshape(reward.shape))[: mdp.n_states]
    best = q.max(axis=1, where=mdp.legal, initial=-np.inf)
    np.testing.assert_allclose(best, solution.v, rtol=1e-12, atol=2 * solution.error_bound)


@given(policy=st.one_of(damaged([0, 1, 0]), damaged(P[:, 0, :A] > 0), damaged(np.eye(A)[[0, 1, 0]])))
@settings(max_examples=100)
def test_any_policy_is_refused_or_has_values_within_the_rewards(policy):
    try:
        v = rl.evaluate(rl.MDP.from_arrays(P, R), policy, 0.5).v
    except (ValueError, TypeError):
        return
    assert ((v >= 0) & (v <= 2 * R.max() + 1e-9)).all()
