import importlib
from types import SimpleNamespace

import numpy as np
import pytest

import pyrltab as rl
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


@pytest.mark.parametrize("form", ["columns", "pandas", "polars", "arrow", "policy.csv", "policy.parquet"])
@pytest.mark.parametrize("env", [rl.envs.Inventory(), rl.envs.CliffWalking(max_steps=50)], ids=repr)
def test_an_exported_policy_is_a_policy(env, form, tmp_path):
    best = rl.solve(env, 0.9)
    table = {name: column[::-1] for name, column in best.to_columns().items()}
    if "." in form:
        best.to_table(table := tmp_path / form)
    elif form != "columns":
        library = importlib.import_module("pyarrow" if form == "arrow" else form)
        table = (library.table if form == "arrow" else library.DataFrame)(table)
    assert rl.evaluate(env, table, 0.9).start_value == pytest.approx(best.start_value)
    runs = [rl.rollout(env, policy, max_steps=30, seed=0).returns for policy in (table, best)]
    assert np.array_equal(*runs)


def test_a_policy_table_with_probabilities_or_repeats():
    env = rl.MDP.from_arrays(np.ones((1, 2, 1)), [[1, 5]], states=["s"], actions=["a", "b"])
    table = {"state": ["s", "s", "elsewhere"], "action": ["a", "b", "c"]}
    assert rl.evaluate(env, table | {"probability": [0.75, 0.25, 1]}, 0).start_value == 2
    with pytest.raises(ValueError, match="row 2.*earlier row"):
        rl.evaluate(env, table, 0)
    with pytest.raises(ValueError, match="policy for each step"):
        rl.evaluate(env, rl.solve(env, 1, horizon=2).to_columns(), 1, horizon=2)


def test_an_agent_reads_a_series_by_label():
    import pandas as pd

    agent = rl.TD(gamma=1, policy=pd.Series({1: 0, 0: 1}), n_states=2, n_actions=2)
    assert agent.policy.tolist() == [[0, 1], [1, 0]]
