from types import SimpleNamespace

import numpy as np
import pytest

from pyrltab.models.labels import Labels
from pyrltab.models.policy import policy_matrix

LEGAL = np.array([[True, True], [True, False], [True, True]])
EXPECTED = [[0, 1], [1, 0], [0.5, 0.5]]


def read(policy, **options):
    return policy_matrix(policy, Labels("abc"), Labels("xy"), LEGAL, **options).tolist()


def owner(states, actions, policy):
    return SimpleNamespace(states=Labels(states), actions=Labels(actions), policy=np.array(policy))


@pytest.mark.parametrize(
    "policy",
    [
        EXPECTED,
        np.asfortranarray(EXPECTED, np.float32),
        [1, 0, -1],
        [1.0, -1.0, -1.0],
        {"a": "y", "b": {"x": 1, "y": 0}, "c": {"x": 0.5, "y": 0.5}},
        {0: 1, 1: 0, 2: None},
        owner(range(3), range(2), [1, 0, -1]),
        owner("cbad", "zyx", [-1, 2, 1, 0]),
        owner("cba", "yx", [[0.5, 0.5], [0, 1], [1, 0]]),
    ],
)
def test_every_form_reads_alike(policy):
    assert read(policy) == EXPECTED


def test_none_is_uniform_over_legal_actions():
    assert read(None) == [[0.5, 0.5], [1, 0], [0.5, 0.5]]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([1, 0, 2], "2 is not an action"),
        ([1, 0, 0.5], "0.5 is not an action"),
        ([1, 0, np.nan], "nan is not an action"),
        ([[0, 1], [1, 0], [0.5, 0.4]], "sum to 0.9"),
        ([[0, 1], [1, 0], [2, -1]], "action 'y' is -1"),
        ([[0, 1], [1, 0], [np.nan, 1]], "action 'x' is nan"),
        ({"a": "y", "b": "x"}, "no action is given"),
        ({"a": "y", "b": "x", "c": "z"}, "'z' is not one of"),
        (owner("ab", "xy", [1, 0]), "no action is given"),
        (owner("abc", "xyz", [1, 0, 2]), "'z' is not one of"),
    ],
)
def test_a_bad_row_matters_only_where_needed(policy, message):
    with pytest.raises(ValueError, match=f"behavior in state 'c': .*{message}"):
        read(policy, name="behavior")
    assert read(policy, needed=np.array([True, True, False])) == EXPECTED


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([1, 1, 1], "state 'b': the action 'y' is illegal"),
        ([0, 0], r"shape \(2,\)"),
        ({"d": "x"}, "names the state 'd'"),
        (owner("pqr", "xy", [0, 0, 0]), "cannot be matched"),
        (SimpleNamespace(states=None, actions=None), "no policy yet"),
    ],
)
def test_a_policy_for_something_else_is_refused(policy, message):
    with pytest.raises(ValueError, match=message):
        read(policy)


def test_only_rounded_rows_are_renormalised():
    matrix = read([[0.3, 0.7 + 1e-15], [1, 0], [0.499999, 0.499999]])
    assert matrix == [[0.3, 0.7 + 1e-15], [1, 0], [0.5, 0.5]]
