"""What we write reads back."""

import bz2
import csv

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from logged import log_of, random_log, rows_of

import pyrltab as rl
from pyrltab.io.writing import write_table


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.bz2", ".tsv.gz", ".parquet", ".feather"])
@pytest.mark.parametrize(
    "states",
    [
        ["=1+1", "'=1+1", "-2", "@x", "\tpad "],
        ['say "a, b"', "two\nlines", "é;ü|", "'", "n"],
        ["1", "2", "3", "4", "5"],
        [-2, 10, 3, 4, 5],
        [(4, "a", True), (4, "=b", False), (5, "a", True), (6, "1", True), (7, "a", False)],
    ],
)
def test_export_reads_back_unchanged(tmp_path, suffix, states):
    rows = rows_of(random_log(1))
    log = log_of(*rows, states=states, actions=["+", "-"], behavior_probability=np.full(len(rows), 1 / 3))
    log.to_table(tmp_path / f"log{suffix}")
    columns = log.to_columns()
    for source in (
        tmp_path / f"log{suffix}",
        pd.DataFrame(columns),
        pl.DataFrame(columns),
        pa.table(columns),
    ):
        again = rl.Experience.from_table(source)
        assert repr(rows_of(again)) == repr(rows_of(log))
        assert np.array_equal(again.behavior_probability, log.behavior_probability)


TEXTS = st.text("'=-1.0 \taA(,)", max_size=4) | st.sampled_from(["NA", "end", "true", "?", "(1, 2)"])
PARTS = TEXTS | st.integers(-2, 2) | st.sampled_from([0.5, 2**70])
LABELS = st.recursive(
    PARTS, lambda inner: st.tuples(inner, inner | st.none()) | st.tuples(inner), max_leaves=3
)


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
@settings(max_examples=100)
@example([("0", ""), (0, "")])
@given(st.one_of(st.lists(own, min_size=2, max_size=4, unique_by=str) for own in (TEXTS, PARTS, LABELS)))
@example(["", "a"])
@example(["a", "A", "NA"])
@example([1, "end"])
@example([(1, None), (None, None)])
@example([((0, 1), "a"), ((1, 1), "")])
def test_any_labels_read_back(tmp_path_factory, name, labels):
    """The last label is only ever reached, and so is where a placeholder would be."""
    rows = [(at, at, 0, at + 1, at == len(labels) - 2) for at in range(len(labels) - 1)]
    log, path = log_of(*rows, states=labels, actions=labels), tmp_path_factory.getbasetemp() / name
    log.to_table(path)
    for declared in ({}, {"states": labels, "actions": labels}):
        assert repr(rows_of(rl.Experience.from_table(path, **declared))) == repr(rows_of(log))


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_huge_floats_read_back_and_none_is_not_written(tmp_path, name):
    log = log_of((0, 0, 0, 1, 0), (1, 0, 0, 2, 1), states=[1e20, np.inf, 0.5])
    log.to_table(tmp_path / name)
    assert rows_of(rl.Experience.from_table(tmp_path / name)) == rows_of(log)
    with pytest.raises(ValueError, match="state label None"):
        log_of((0, 0, 0, 1, 1), states=[None, "a"]).to_table(tmp_path / name)


def test_empty_text_in_a_frame_is_a_label_once_it_is_listed():
    log = log_of((0, 0, 0, 1, 1), states=["", "a"])
    with pytest.raises(ValueError, match="'' looks like a missing value.*states="):
        rl.Experience.from_table(log.to_columns())
    assert rows_of(rl.Experience.from_table(log.to_columns(), states=log.states)) == rows_of(log)


def test_a_suffix_is_honoured_or_refused(tmp_path):
    log = log_of((0, 0, 1, 1, 1))
    log.to_table(tmp_path / "log.csv.bz2")
    assert bz2.decompress((tmp_path / "log.csv.bz2").read_bytes()).startswith(b"state,action")
    for name in ("log.csv.xz", "log.csv.zst", "log.jsonl", "log.parquet.gz", "log.xlsx"):
        with pytest.raises(ValueError, match="cannot write"):
            log.to_table(tmp_path / name)


def test_a_formula_stays_text_and_a_number_stays_a_number(tmp_path):
    write_table(
        tmp_path / "out.csv", {"label": ["=A1", "-x", None], "id": [-1, 2, 3], "v": np.array([-0.5, 1, 2])}
    )
    with open(tmp_path / "out.csv", newline="") as file:
        assert list(csv.reader(file))[1:] == [["'=A1", "-1", "-0.5"], ["'-x", "2", "1.0"], ["", "3", "2.0"]]


def test_an_open_interval_reads_back(tmp_path):
    log_of((0, 0, 1, 1, 1), states=[(10, np.inf), "end"]).to_table(tmp_path / "log.csv")
    assert set(rl.Experience.from_table(tmp_path / "log.csv").states) == {(10, np.inf), "end"}
