"""Files as people save them, and as we write them."""

import csv
import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logged import log_of, random_log, rows_of

import pyrltab as rl
from pyrltab.logs.tables import spelling
from pyrltab.logs.tables.files import connect
from pyrltab.logs.tables.writing import write_table

HEADER = "state,action,reward,next_state,terminated\n"
CLEAN = HEADER + "NA,go,1.5,01,false\n01,stay,-2,1,true\n"
ROWS = [("NA", "go", 1.5, "01", False, False), ("01", "stay", -2, "1", True, False)]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ", " , ")),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\n\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("false\n", "false\n  \n,,,,\n") + ",,,,\n",
        CLEAN.replace(HEADER, " STATE,Action ,Reward,Next State,Done\n"),
        CLEAN.replace("true", "TRUE").replace("false", "FALSE"),
        CLEAN.replace("true", "1").replace("false", "0"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("NA", '"NA"'),
    ],
)
def test_the_same_result_however_the_file_was_saved(saved, text):
    assert rows_of(rl.Experience.from_table(saved(text))) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Ward log\n" + CLEAN, "title"),
        ("Ward log,,,,\n" + CLEAN, "title"),
        (CLEAN.replace(",", ";").replace("1.5", "1,5"), "row 1, column 'reward'.*decimal comma"),
        (CLEAN.replace("1.5", "1,5"), "line 2, has more cells.*decimal comma"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("stay", "arrêt").encode("latin-1"), "line 3.*UTF-8"),
        (CLEAN.replace("-2", ""), "row 2, column 'reward': the cell is empty"),
        (CLEAN.replace("-2", "n/a"), "row 2, column 'reward': 'n/a'"),
        (CLEAN.replace("-2", "inf"), "row 2, column 'reward': 'inf'"),
        (HEADER + ",,,,\na,go,x,b,true\n", "row 2, column 'reward'"),
        (CLEAN.replace("true", "maybe"), "row 2, column 'terminated': 'maybe'"),
        (CLEAN + "a,go\n", "line 4, has fewer cells"),
        (CLEAN + "a,go,1,b,true\n" * 5000 + "a,go\n", "line 5,004"),
        (CLEAN + HEADER.replace("\n", ",note\n") + "a,go,1,b,true,hello\n", "line 4"),
        (CLEAN.replace("stay", '"stay'), "quote"),
        (CLEAN.replace("stay", "go "), "'go ' and 'go'"),
        (CLEAN.replace("action", "reward"), "say which"),
        (CLEAN.replace("go", "caf\xe9").replace("stay", "cafe\u0301"), "may or may not be one label"),
        (CLEAN.replace("false\n", "false\r\n"), "log.csv.*mixed line endings"),
        (CLEAN + "a,go,1,b,true\n" * 5000 + "a,go,1,b,true\r\n" * 2, "log.csv.*mixed line endings"),
        (HEADER, "no rows"),
        ("", "empty"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "bytes",
)
def test_a_message_names_the_cause(saved, content, message):
    with pytest.raises(ValueError, match=message):
        rl.Experience.from_table(saved(content))


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["10", "9", "-1"], [-1, 9, 10]),
        (["NA", "01", "1"], ["01", "1", "NA"]),
        (["1", "1.0"], ["1", "1.0"]),
        (["0", "-0"], ["-0", "0"]),
        (["0.5", "10", "2"], [0.5, 2, 10]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["true", "TRUE"], ["TRUE", "true"]),
        (["#1", "'tis", "null", "nan"], ["#1", "'tis", "nan", "null"]),
        (["9" * 30, "9" * 29 + "8"], [10**30 - 2, 10**30 - 1]),
    ],
)
def test_labels_are_never_lost_or_merged(saved, cells, labels):
    log = rl.Experience.from_table(saved(HEADER + "".join(f"{cell},go,0,{cell},1\n" for cell in cells)))
    assert repr(list(log.states)) == repr(labels)


def test_cells_that_are_no_numbers_lose_no_row(saved):
    text = "episode,date,state,reward\n1,2024-01-02,b,2\n1,2024-01-03,end,NA\n1,2024-01-01,a,1\n"
    assert rl.Experience.from_table(saved(text), terminal="end").reward.tolist() == [1, 2]


def test_a_placeholder_in_a_final_row_is_no_action(saved):
    path = saved("episode,state,action,reward\n1,a,10,1\n1,b,2,1\n1,end,NA,NA\n")
    assert rl.Experience.from_table(path, terminal="end").actions == [2, 10]


def test_dates_are_ordered_across_zones_and_never_guessed(saved):
    text = (
        "episode,time,state,reward\n1,2024-03-31T09:00-05:00,a,3\n1,2024-03-31 12:00,a,2\n1,2024/03/31,a,1\n"
    )
    assert rl.Experience.from_table(saved(text), ends="terminated").reward.tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="row 3, column 'time'"):
        rl.Experience.from_table(saved(text.replace("2024/03/31", "01/02/24")), ends="terminated")


def test_state_and_next_state_share_one_type(saved):
    assert rl.Experience.from_table(saved(HEADER + "1,go,0,2.0,0\n2,go,0,,1\n")).states == [1, 2]
    log = rl.Experience.from_table(saved(HEADER + "1,go,0,2,0\n2,go,0,end,1\n"), states=[2, 1, "end"])
    assert log.next_state.tolist() == [0, 2]


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_many_labels_that_differ_in_one_place(tmp_path, name):
    names = [
        f"{'a' * before}{at}{'z' * after}" for at in range(500) for before in (0, 3, 9) for after in (1, 9)
    ]
    codes = np.random.default_rng(0).integers(len(names), size=150_000)
    log = rl.Experience.from_arrays(codes, None, codes, codes, codes > 0, states=names)
    log.to_table(tmp_path / name)
    again = rl.Experience.from_table(tmp_path / name, states=names)
    assert np.array_equal(again.state, codes)
    assert np.array_equal(again.reward, codes)


def test_a_path_is_one_local_file(saved, tmp_path):
    saved(HEADER + "other,go,0,other,true\n", "log1.csv")
    for name in ("log[1].csv", "it's; --.csv", "state=x/log.csv"):
        assert rows_of(rl.Experience.from_table(saved(CLEAN, name))) == ROWS
    assert rows_of(rl.Experience.from_table(saved(gzip.compress(CLEAN.encode()), "log.csv.gz"))) == ROWS
    for path in (tmp_path / "*.csv", tmp_path, (tmp_path / "log1.csv").as_uri()):
        with pytest.raises(FileNotFoundError, match="one local file"):
            rl.Experience.from_table(path)


def test_the_database_reaches_no_other_file_and_loads_no_extension(saved):
    path, other = saved(CLEAN), saved(CLEAN, "other.csv")
    with connect(path) as connection:
        for setting in (
            "enable_external_access",
            "autoinstall_known_extensions",
            "autoload_known_extensions",
        ):
            assert connection.execute("SELECT current_setting(?)", [setting]).fetchall() == [(False,)]
    with pytest.raises(ValueError, match="Permission"), connect(path) as connection:
        connection.read_csv(str(other))


def test_a_column_name_is_not_sql(saved):
    name = 'x") FROM t; --'
    path = saved(CLEAN.replace("reward", '"' + name.replace('"', '""') + '"'))
    assert rows_of(rl.Experience.from_table(path, reward=name)) == ROWS


def test_parquet_keeps_its_types(tmp_path):
    columns = {
        "episode": ["p", "p"],
        "time": pd.to_datetime(["2024-01-02", "2024-01-01"], utc=True),
        "ward": pd.Categorical(["1", "2"]),
        "age": np.array([70, 71], np.uint8),
        "alive": [True, False],
        "reward": np.array([0.5, 2], np.float32),
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "log.parquet")
    log = rl.Experience.from_table(
        tmp_path / "log.parquet", state=["ward", "age", "alive"], ends="terminated"
    )
    assert [(row[0], row[2]) for row in rows_of(log)] == [(("2", 71, False), 2), (("1", 70, True), 0.5)]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
@pytest.mark.parametrize(
    "states",
    [
        ["=1+1", "'=1+1", "-2", "@x", "\tpad "],
        ['say "a, b"', "two\nlines", "é;ü|", "'", "NA"],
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


@given(st.lists(st.text("'=-1. \ta", max_size=4), min_size=1, max_size=3, unique=True))
def test_any_text_is_spelled_so_that_it_reads_back(labels):
    cells = spelling.spell(labels)
    assert spelling.typed([cells]) is None
    assert list(map(spelling.unmark, cells)) == labels


def test_a_formula_stays_text_and_a_number_stays_a_number(tmp_path):
    write_table(
        tmp_path / "out.csv", {"label": ["=A1", "-x", None], "id": [-1, 2, 3], "v": np.array([-0.5, 1, 2])}
    )
    with open(tmp_path / "out.csv", newline="") as file:
        assert list(csv.reader(file))[1:] == [["'=A1", "-1", "-0.5"], ["'-x", "2", "1.0"], ["", "3", "2.0"]]


def test_a_failed_export_leaves_the_old_file(saved, tmp_path):
    path = saved(CLEAN)
    with pytest.raises(ValueError, match="written alike"):
        log_of((0, 0, 0, 1, 1), states=[1, "1"]).to_table(path)
    assert path.read_text() == CLEAN
    assert list(tmp_path.iterdir()) == [path]


def test_only_duckdb_is_needed_and_only_to_read_or_for_parquet(tmp_path):
    script = f"""
import sys
sys.path[:] = {sys.path!r}
sys.modules.update(pandas=None, pyarrow=None, polars=None, duckdb=None)
import pyrltab as rl
log = rl.Experience.from_table(dict(state=["a"], reward=[1], done=[True]))
log.to_table("log.csv")
del sys.modules["duckdb"]
rl.Experience.from_table("log.csv").to_table("log.parquet")
assert rl.Experience.from_table("log.parquet").states == ["a"]
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


MODEL = "State;Action;Next State;Prob;Reward\n5;try;5;0.5;-1\n5;try;0;0.5;3\n5;quit;0;1;0\n"


def test_a_model_from_a_table(saved):
    """V = (-1 + V) / 2 + 3 / 2."""
    for terminal in ([0], "never-left"):
        mdp = rl.MDP.from_table(saved(MODEL), terminal=terminal, start=5)
        assert (mdp.states, mdp.actions) == ([0, 5], ["quit", "try"])
        assert rl.solve(mdp, 1).start_value == pytest.approx(2)


def test_a_faulty_model_is_refused_by_label_or_row(saved):
    with pytest.raises(ValueError, match="state 5, action 'try'.*sum to 0.9"):
        rl.MDP.from_table(saved(MODEL.replace("0.5;3", "0.4;3")), terminal=[0])
    with pytest.raises(ValueError, match="row 2, column 'Prob': '50%'"):
        rl.MDP.from_table(saved(MODEL.replace("0.5;3", "50%;3")), terminal=[0])
    with pytest.raises(ValueError, match="state 0 has no legal action"):
        rl.MDP.from_table(saved(MODEL))


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_a_frame_that_typed_its_state_columns_apart_still_chains(saved, read):
    path = saved(HEADER + "1,go,0,2,0\n2,go,5,end,1\n")
    log = rl.Experience.from_table(read(path))
    assert log.states == ["1", "2", "end"]
    assert rl.batch_td(log, 1).tolist() == [5, 5, 0]


def test_polars_lists_are_tuples():
    frame = pl.DataFrame({"state": [[0, 1]], "reward": [1], "next_state": [[1, 1]], "done": [True]})
    assert rl.Experience.from_table(frame).states == [(0, 1), (1, 1)]
