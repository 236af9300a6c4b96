"""The same data gives the same log or model, wherever it comes from."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logged import rows_of

import pyrltab as rl

# Three labels in sorted order, and the types in which they may be stored.
LABELS = [
    ([-1, 2, 10], ["int8", "int64", "float32", "float64", pa.decimal128(9, 2)]),
    ([2**60, 2**60 + 1, 2**60 + 2], ["int64", "uint64", pa.decimal128(38, 0)]),
    ([0.1, 0.25, 3], ["float32", "float64", pa.decimal128(9, 2)]),
    (["001", "01", 'é, "b"\nc'], ["string", "large_string", "coded"]),
]
REWARDS = ["float32", "float64", pa.decimal128(9, 2), "string", "coded"]
FLAGS = ["bool", "int8", "float64", "string"]
TIMES = ["int64", pa.timestamp("ns"), pa.timestamp("ns", "UTC"), pa.decimal128(38, 0)]


def stored(values, kind):
    if kind == "coded":
        return pa.array(values).dictionary_encode()
    if isinstance(kind, pa.Decimal128Type):
        return pa.array([None if value is None else Decimal(str(value)) for value in values], kind)
    return pa.array(values).cast(kind)


def widened(table):
    """Python has no 32-bit floats, so a dict gets the numbers that they stand for."""
    return table.to_pydict() | {
        field.name: [cell and float(cell) for cell in table[field.name].cast("string").to_pylist()]
        for field in table.schema
        if field.type == "float32"
    }


def sources(table, folder):
    yield table
    yield table.to_batches()[0]
    yield pa.concat_tables([table[:1], table[1:]])
    yield widened(table)
    yield dict(zip(table.column_names, table.columns, strict=True))
    yield pl.from_arrow(table)
    yield pl.from_arrow(table).lazy()
    frame = table.to_pandas(integer_object_nulls=True)
    yield frame
    yield frame.set_index("state")
    yield table.to_pandas(types_mapper=pd.ArrowDtype)
    frame.to_csv(folder / "table.csv", index=False, na_rep="NA")
    yield folder / "table.csv"
    pq.write_table(table, folder / "table.parquet", row_group_size=2)
    yield folder / "table.parquet"
    with pa.ipc.new_file(folder / "table.feather", table.schema) as file:
        file.write_table(table)
    yield folder / "table.feather"


@st.composite
def labels(draw):
    values, kinds = draw(st.sampled_from(LABELS))
    return values, lambda cells: stored(cells, draw(st.sampled_from(kinds)))


@given(st.data(), st.lists(st.integers(1, 3), min_size=2, max_size=3))
def test_a_log(tmp_path_factory, data, lengths):
    def pick(options):
        return data.draw(st.sampled_from(options))

    (states, as_states), (actions, as_actions), (ids, as_ids) = (data.draw(labels()) for _ in range(3))
    expected, rows = [], []
    for episode, length in zip(ids, lengths, strict=False):
        path = [pick(states) for _ in range(length)]
        for state, following in zip(path, [*path[1:], None], strict=True):
            action, reward, is_last = pick(actions), pick([-1.5, 0.0, 2.25]), following is None
            expected.append((state, action, reward, state if is_last else following, is_last, False))
            rows.append(
                (episode, 1_700_000_000 * 10**9 + len(rows), state, action, reward, following, is_last)
            )
    rows = rows[::-1] if data.draw(st.booleans()) else rows
    if rows[0][0] != ids[0] and len({row[0] for row in rows}) == len(rows):
        expected.reverse()  # episodes of one row are in order as they stand
    episode, time, state, action, reward, following, done = map(list, zip(*rows, strict=True))
    table = pa.table(
        {
            "episode": as_ids(episode),
            "time": stored(time, pick(TIMES)),
            "state": as_states(state),
            "action": as_actions(action),
            "reward": stored(reward, pick(REWARDS)),
            "next_state": as_states([*following, states[0]])[:-1],
            "done": stored(done, pick(FLAGS)),
        }
    )
    for source in sources(table, tmp_path_factory.getbasetemp()):
        log = rl.Experience.from_table(source)
        assert rows_of(log) == expected
        assert repr(list(log.states)) == repr(sorted(set(state)))
        assert repr(list(log.actions)) == repr(sorted(set(action)))


@settings(max_examples=15)
@given(labels(), labels(), st.sampled_from(REWARDS))
def test_a_model(tmp_path_factory, of_states, of_actions, kind):
    """V(a) = max(1 + V(b), 0) and V(b) = (V(a) + 3) / 4 + 3 / 4, which the third state ends."""
    ((a, b, c), as_states), ((x, y, _), as_actions) = of_states, of_actions
    table = pa.table(
        {
            "state": as_states([a, a, b, b]),
            "action": as_actions([x, y, x, x]),
            "next_state": as_states([b, c, a, c]),
            "probability": stored([1, 1, 0.25, 0.75], kind),
            "reward": stored([1, 0, 3, 1], kind),
        }
    )
    for source in sources(table, tmp_path_factory.getbasetemp()):
        mdp = rl.MDP.from_table(source, terminal=[c])
        assert repr([*mdp.states, *mdp.actions]) == repr([a, b, c, x, y])
        assert rl.solve(mdp, 1).v == pytest.approx([10 / 3, 7 / 3, 0])


@pytest.fixture(params=["dict", "pandas", "csv", "jsonl"])
def source(request, tmp_path):
    def of(columns):
        frame, path = pd.DataFrame(columns, dtype=object), tmp_path / f"log.{request.param}"
        lines = "\n".join(map(json.dumps, frame.to_dict("records")))
        path.write_text(lines if request.param == "jsonl" else frame.to_csv(index=False))
        return {"dict": columns, "pandas": frame}.get(request.param, path)

    return of


@pytest.mark.parametrize("placeholder", [None, "", "NA", "end", "-", "\\N"])
@pytest.mark.parametrize("following", [[2, 3], [2.0, 3.0], ["2.00", "3"]])
def test_a_placeholder_is_no_state(source, following, placeholder):
    columns = {
        "state": [1, 2, 3],
        "reward": [1] * 3,
        "next_state": [*following, placeholder],
        "done": [0, 0, 1],
    }
    for declared in (None, [1, 2, 3]):
        log = rl.Experience.from_table(source(columns), states=declared)
        assert (log.states, rl.batch_td(log, 1).tolist()) == ([1, 2, 3], [3, 2, 1])


def test_endings_among_numbers_are_states_once_they_are_named(source):
    columns = {
        "state": [1, 2, 2],
        "reward": [0, 1, 0],
        "next_state": ["2.0", "won", "lost"],
        "done": [0, 1, 1],
    }
    log = rl.Experience.from_table(source(columns))
    assert (log.states, rl.batch_td(log, 1).tolist()) == ([1, 2], [0.5, 0.5])
    log = rl.Experience.from_table(source(columns), terminal=["won", "lost"])
    assert (log.states, rl.batch_td(log, 1).tolist()) == (["1", "2", "lost", "won"], [0.5, 0.5, 0, 0])


@pytest.mark.parametrize("actions", [["call", "NA"], ["call", "Call"], ["call", "call "], ["NULL", "\\N"]])
def test_declared_labels_are_literal(source, actions):
    columns = source({"state": [0, 0], "action": actions, "reward": [1, 2], "done": [1, 1]})
    with pytest.raises(ValueError, match="column 'action'.*actions="):
        rl.Experience.from_table(columns)
    assert rl.Experience.from_table(columns, actions=actions).action.tolist() == [0, 1]


def test_an_action_called_none_is_not_deleted(source):
    columns = {"episode": [1, 1, 2, 2], "state": list("abab"), "action": ["drug", "None", "drug", "drug"]}
    table = source(columns | {"reward": [1, 0, 1, -5], "done": [0, 1, 0, 1]})
    with pytest.raises(ValueError, match="row 2, column 'action'.*actions="):
        rl.Experience.from_table(table)
    assert rl.Experience.from_table(table, actions=["drug", "None"]).reward.tolist() == [1, 0, 1, -5]
    assert rl.Experience.from_table(table, actions=["drug"]).reward.tolist() == [1, 1, -5]


def test_ids_may_differ_in_case_but_not_be_missing(source):
    columns = {"episode": ["aB", "Ab"], "state": [0, 1], "reward": [1, 2]}
    assert len(rl.Experience.from_table(source(columns), ends="terminated").episodes) == 2
    with pytest.raises(ValueError, match="row 2, column 'episode'.*missing"):
        rl.Experience.from_table(source(columns | {"episode": [1, "NA"]}), ends="terminated")


def test_ids_that_a_float_has_rounded_are_refused():
    frame = pd.DataFrame({"state": [2**60, 2**60 + 1], "next_state": [2**60 + 1, None], "reward": 0})
    for declared in (None, [2**60, 2**60 + 1]):
        with pytest.raises(ValueError, match="row 1, column 'next_state'"):
            rl.Experience.from_table(frame.assign(done=[0, 1]), states=declared)


@pytest.mark.parametrize("role", ["state", "reward", "done"])
def test_a_null_gets_no_value(tmp_path, role):
    columns = {"state": [0, 1, 0], "reward": [1, 1, 1], "done": [1, 1, 1]}
    for codes, values in (([0, None, 0], [1]), ([0, 1, 0], [1, None])):
        coded = pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), values)
        for table in (
            pa.table(columns | {role: coded}),
            columns | {role: np.ma.array([1] * 3, mask=[0, 1, 0])},
        ):
            with pytest.raises(ValueError, match=f"row 2, column '{role}': the cell is empty"):
                rl.Experience.from_table(table)


def test_codes_without_a_category_are_refused():
    broken = pa.DictionaryArray.from_arrays(pa.array([7], pa.int32()), ["a"], safe=False)
    with pytest.raises(ValueError, match="damaged"):
        rl.Experience.from_table({"state": pa.chunked_array([broken]), "reward": [1], "done": [1]})


def test_an_evenly_spaced_index_survives_arrow(tmp_path):
    frame = pd.DataFrame(
        {"episode": 1, "state": list("ba"), "reward": [2, 1]}, pd.RangeIndex(1, -1, -1, name="t")
    )
    frame.to_parquet(tmp_path / "log.parquet")
    for table in (frame, pa.table(frame), tmp_path / "log.parquet"):
        assert rl.Experience.from_table(table, ends="terminated").reward.tolist() == [1, 2]


def test_the_spaces_of_a_board_are_kept():
    boards = {"state": ["   ", "X  "], "next_state": ["X  ", " X "], "reward": [0, 1], "done": [0, 1]}
    assert rl.Experience.from_table(boards).states == ["   ", " X ", "X  "]
