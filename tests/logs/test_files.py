"""Files as people save them."""

import csv
import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from logged import log_of, rows_of

import pyrltab as rl

HEADER = "state,action,reward,next_state,terminated\n"
CLEAN = HEADER + "new,go,1.5,01,false\n01,stay,-2,1,true\n"
NOTED = HEADER.replace("\n", ",note\n")
ROWS = [("new", "go", 1.5, "01", False, False), ("01", "stay", -2, "1", True, False)]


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
        CLEAN.replace("\n", ",,\n") + ",,,,,,\n",
        CLEAN.replace("new", '"new"'),
        CLEAN.replace("false\n", "false\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",01", ', "01"').replace(",reward", ', "reward"'),
        CLEAN.replace("true", "1.000e+00").replace("false", "0.000e+00"),
        CLEAN.replace("e\n", 'e,"a,""b""\nc"\n').replace("terminated", "terminated,note"),
    ],
)
def test_the_same_result_however_the_file_was_saved(saved, text):
    assert rows_of(rl.Experience.from_table(saved(text))) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Ward log\n" + CLEAN, "title.*read_options.*skip_rows"),
        ("Ward log,,,,\n" + CLEAN, "title.*read_options.*skip_rows"),
        (
            CLEAN.replace(",", ";").replace("1.5", "1,5"),
            "row 1, column 'reward'.*read_options.*decimal_point",
        ),
        (CLEAN.replace("1.5", "1,5"), "line 2, has more cells.*decimal comma"),
        (CLEAN.encode("utf-16"), "read_options.*encoding"),
        (CLEAN.encode("utf-16-le"), "read_options.*encoding"),
        (CLEAN.replace("stay", "arrêt").encode("latin-1"), "read_options.*encoding"),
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
        (NOTED + 'a,go,1,b,1,"open\n' + "a,go,1,b,1,\n" * 3, "line 2, has a stray or unclosed quote"),
        (NOTED + 'a,go,1,b,1,"big\na,go,2,b,1,"small', "line 2, has a stray or unclosed quote"),
        ((CLEAN + "a,go,1,b,true\n" * 5000 + "arrêt,go,1,b,true\n").encode("latin-1"), "'encoding'"),
        (CLEAN.replace("new", "NA"), "row 1, column 'state': 'NA' looks like a missing value.*states="),
        (CLEAN.replace("stay", "\\N"), "row 2, column 'action'.*missing value.*actions="),
        (CLEAN.replace("stay", "Go"), "row 2, column 'action': 'Go' and 'go'.*actions="),
        (HEADER + "1.1,go,0,1.1,1\n1.10,go,0,1.1,1\n", "row 2, column 'state': '1.10' and '1.1'.*states="),
        (HEADER.replace(",", ";") + "1;go;0;2,0;0\n2;go;0;;1\n", "'2,0' and '2'"),
        (HEADER + f"1,go,0,{2.0**60},0\n{2**60},go,0,,1\n", "row 1, column 'next_state'.*lost digits"),
        (HEADER + "01,go,0,2,0\n02,go,0,3,1\n", "'2' and '02'.*states="),
        *(
            (HEADER + f"{one},go,0,{other},0\n{other},go,0,,1\n", "may or may not be one label.*states=")
            for one, other in (("+1", "1"), (".5", "0.5"), ("1e3", "1000"))
        ),
        *(
            (CLEAN.replace("stay", marker), "row 2, column 'action'.*missing value.*actions=")
            for marker in (".", "?", "Null", "NAN", "na", "#NULL!")
        ),
        (HEADER + "1,go,0,-,0\n2,go,0,3,1\n", "row 1, column 'next_state': '-' looks like a missing value"),
        (HEADER, "no rows"),
        ("date," + HEADER, "no rows"),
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
        (["a", "01", "1"], ["01", "1", "a"]),
        (["1", "1.0", "2.000e+00"], [1, 2]),
        (["1", "1.0", "a"], ["1", "a"]),
        (["0.0", "-0.0"], [0]),
        (["true", "1"], ["1", "true"]),
        (["0e12", "0e34", "9e30"], ["0e12", "0e34", "9e30"]),
        (["(0, 1)", "(0, None)", "(0,1)"], [(0, 1), (0, None)]),
        (["-inf", "1.5", "inf"], [-np.inf, 1.5, np.inf]),
        (["inf", "sus"], ["inf", "sus"]),
        (["1,1", "1,10"], ["1,1", "1,10"]),
        ([f"{2**60}.0", f"{2**60 + 1}.0"], [2**60, 2**60 + 1]),
        (["0.5", "10", "2"], [0.5, 2, 10]),
        (["true", "TRUE", "False"], [False, True]),
        (["#1", "'tis", "none", "-"], ["#1", "'tis", "-", "none"]),
        (["9" * 30, "9" * 29 + "8"], [10**30 - 2, 10**30 - 1]),
    ],
)
def test_the_labels_that_cells_stand_for(saved, cells, labels):
    log = rl.Experience.from_table(saved(HEADER + "".join(f'"{cell}",go,0,"{cell}",1\n' for cell in cells)))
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
    with pytest.raises(ValueError, match="row 3, column 'time'.*read_options.*timestamp_parsers"):
        rl.Experience.from_table(saved(text.replace("2024/03/31", "01/02/24")), ends="terminated")


def test_read_options_go_to_the_library(saved):
    text = "Relevé\nmai\nepisode;date;state;reward;next_state\n1;01/06/2024;2;2,5;\n1;02/05/2024;1;1,5;2,0\n"
    options = {"encoding": "cp1252", "skip_rows": 2, "decimal_point": ",", "timestamp_parsers": ["%d/%m/%Y"]}
    log = rl.Experience.from_table(saved(text.encode("cp1252")), ends="terminated", read_options=options)
    assert rows_of(log) == [(1, 0, 1.5, 2, False, False), (2, 0, 2.5, 2, True, False)]
    wide = saved(CLEAN.encode("utf-16"))
    assert rows_of(rl.Experience.from_table(wide, read_options={"encoding": "utf-16"})) == ROWS


def test_a_point_is_refused_beside_a_decimal_comma(saved):
    path = saved("state;reward;done\na;900;1\nb;1.234;1\n")
    with pytest.raises(ValueError, match="row 2: the reward '1.234' has a point"):
        rl.Experience.from_table(path, read_options={"decimal_point": ","})


def test_a_date_format_applies_to_dates_that_look_like_integers(saved):
    path = saved("episode,date,state,reward\n1,01022024,c,3\n1,30012024,a,1\n1,31012024,b,2\n")
    log = rl.Experience.from_table(path, ends="terminated", read_options={"timestamp_parsers": ["%d%m%Y"]})
    assert log.reward.tolist() == [1, 2, 3]


def test_types_and_flag_words_of_the_user_join_ours(saved):
    path = saved(CLEAN.replace("true", "WAHR").replace("false", "FALSCH"))
    options = {"true_values": ["WAHR"], "false_values": ["FALSCH"], "column_types": {"reward": "float32"}}
    assert rows_of(rl.Experience.from_table(path, read_options=options)) == ROWS
    path, options = saved("state,reward,done\n01,1,0\n2,1,1\n"), {"column_types": {"state": pa.int8()}}
    for declared in (None, [1, 2]):
        assert rl.Experience.from_table(path, states=declared, read_options=options).states == [1, 2]


def test_quoted_cells_may_follow_a_space_and_be_long(saved):
    limit, note = csv.field_size_limit(), "x\n" * 70_000
    text = f'state, action, reward, done, note\n"a, ""b""", "x, y", "1", 1, "{note}"\n'
    assert rows_of(rl.Experience.from_table(saved(text))) == [('a, "b"', "x, y", 1, 'a, "b"', True, False)]
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    ("name", "options"),
    [("log.csv", {"sep": ";"}), ("log.csv", {"encoding": "klingon"}), ("log.parquet", {"skip_rows": 1})],
)
def test_read_options_that_do_not_apply_are_refused(saved, name, options):
    with pytest.raises(ValueError, match="read_options="):
        rl.Experience.from_table(saved(CLEAN, name), read_options=options)


@pytest.mark.parametrize("codec", ["gz", "bz2", "zst", "lz4"])
def test_a_cut_archive_is_refused(tmp_path, codec):
    path = tmp_path / f"log.csv.{codec}"
    with pa.output_stream(path) as file:
        file.write((HEADER + "".join(f"a,go,{n},b,1\n" for n in range(30_000))).encode())
    assert rl.Experience.from_table(path).reward.tolist() == list(range(30_000))
    whole = path.read_bytes()
    for size in (len(whole) // 2, len(whole) - 2):
        path.write_bytes(whole[:size])
        with pytest.raises(OSError, match=path.name):
            rl.Experience.from_table(path)


def test_a_changed_byte_is_noticed(saved, tmp_path):
    packed = gzip.compress(CLEAN.encode(), compresslevel=0)
    with pytest.raises(OSError, match="log.csv.gz"):
        rl.Experience.from_table(saved(packed.replace(b"1.5", b"9.5"), "log.csv.gz"))
    log_of((0, 0, np.pi, 1, 1)).to_table(path := tmp_path / "log.parquet")
    path.write_bytes(path.read_bytes().replace(np.float64(np.pi).tobytes(), np.float64(np.e).tobytes()))
    with pytest.raises(OSError, match="log.parquet.*checksum"):
        rl.Experience.from_table(path)


def test_line_breaks_in_quoted_cells_make_no_rows(saved):
    note = "z,go,7,q,1,\n" * 12
    path = saved(NOTED + "".join(f'a,go,{n},b,1,"{note}"\n' for n in range(40_000)))
    assert rl.Experience.from_table(path).reward.tolist() == list(range(40_000))


def test_json_lines_keep_each_cell_as_it_is(saved):
    text = (
        f'{{"state": {2**70}, "action": "2024-01-01", "reward": 1, "next_state": 2, "done": false}}\n\n'
        '{"done": true, "state": 2.0, "action": [0, [1]], "reward": 0.5, "next_state": "end", "info": {}}\n'
    )
    rows = [(2**70, "2024-01-01", 1, 2, False, False), (2, (0, (1,)), 0.5, 2, True, False)]
    assert rows_of(rl.Experience.from_table(saved(gzip.compress(text.encode()), "log.jsonl.gz"))) == rows
    with pytest.raises(ValueError, match="line 3, is not one JSON object"):
        rl.Experience.from_table(saved(text[:-5], "log.jsonl"))


def test_periods_are_times(tmp_path):
    rows = pd.DataFrame({"episode": 1, "state": [2, 1], "reward": [2, 1]})
    rows["date"] = pd.PeriodIndex(["2024Q1", "2023Q4"], freq="Q")
    rows.to_parquet(tmp_path / "log.parquet")
    for source in (rows, tmp_path / "log.parquet"):
        assert rl.Experience.from_table(source, ends="terminated").reward.tolist() == [1, 2]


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
    for path in (tmp_path / "*.csv", (tmp_path / "log1.csv").as_uri()):
        with pytest.raises(FileNotFoundError, match="one local file"):
            rl.Experience.from_table(path)


def test_a_column_name_is_not_sql(saved):
    name = 'x") FROM t; --'
    path = saved(CLEAN.replace("reward", '"' + name.replace('"', '""') + '"'))
    assert rows_of(rl.Experience.from_table(path, reward=name)) == ROWS


def test_parquet_keeps_its_types(tmp_path):
    columns = {
        "episode": ["p", "p"],
        "time": pd.to_datetime(["2024-01-02", "2024-01-01"], utc=True),
        "ward": pd.Categorical(["1", "2"]),
        "action": [b"x", b"y"],
        "age": np.array([70, 71], np.uint8),
        "alive": [True, False],
        "reward": np.array([0.5, 2], np.float32),
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "log.parquet")
    log = rl.Experience.from_table(
        tmp_path / "log.parquet", state=["ward", "age", "alive"], ends="terminated"
    )
    assert [(row[0], row[2]) for row in rows_of(log)] == [(("2", 71, False), 2), (("1", 70, True), 0.5)]
    assert log.actions == ["x", "y"]


def test_a_failed_export_leaves_the_old_file(saved, tmp_path):
    path = saved(CLEAN)
    with pytest.raises(ValueError, match="written alike"):
        log_of((0, 0, 0, 1, 1), states=[1, "1"]).to_table(path)
    assert path.read_text() == CLEAN
    assert list(tmp_path.iterdir()) == [path]


def test_only_pyarrow_is_needed_and_only_to_read_or_for_parquet(tmp_path):
    script = f"""
import sys
sys.path[:] = {sys.path!r}
class Absent:
    names = {{"pandas", "polars", "pyarrow"}}
    def find_spec(self, name, *_):
        if name in self.names:
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent())
import pyrltab as rl
log = rl.Experience.from_table(dict(state=["a"], reward=[1], done=[True]))
log.to_table("log.csv")
Absent.names.remove("pyarrow")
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


def test_counts_and_percentages_are_rescaled_on_request(saved):
    for text in (MODEL.replace("0.5", "50"), MODEL.replace("0.5", "7").replace("Prob", "Count")):
        with pytest.raises(ValueError, match="normalize=True"):
            rl.MDP.from_table(saved(text), terminal=[0])
        mdp = rl.MDP.from_table(saved(text), terminal=[0], normalize=True)
        assert rl.solve(mdp, 1).start_value == pytest.approx(2)
    with pytest.raises(ValueError, match="row 1, column 'Prob': it must not be negative"):
        rl.MDP.from_table(saved(MODEL.replace("0.5", "-1")), terminal=[0], normalize=True)


def test_a_chain_has_no_action_but_an_unfound_action_is_not_averaged_away(saved):
    chain = {"state": [0, 1], "next_state": [1, 0], "probability": [1, 1], "reward": [3, 0]}
    assert rl.solve(rl.MDP.from_table(chain), 0.5).v == pytest.approx([4, 2])
    for normalize in (False, True):
        with pytest.raises(ValueError, match="action="):
            rl.MDP.from_table(saved(MODEL.replace("Action", "Move")), terminal=[0], normalize=normalize)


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
    assert log.states == [1, 2]
    assert rl.batch_td(log, 1).tolist() == [5, 5]
    assert rl.Experience.from_table(read(path), terminal="end").states == ["1", "2", "end"]


def test_a_code_that_lost_its_zero_in_one_column_is_refused(saved):
    with pytest.raises(ValueError, match="'02' and 2 may or may not be one label"):
        rl.Experience.from_table(pd.read_csv(saved(HEADER + "01,go,0,02,0\n02,go,5,end,1\n")))


def test_polars_lists_are_tuples():
    frame = pl.DataFrame({"state": [[0, 1]], "reward": [1], "next_state": [[1, 1]], "done": [True]})
    assert rl.Experience.from_table(frame).states == [(0, 1), (1, 1)]


def test_missing_episode_ids_are_not_one_episode(saved):
    with pytest.raises(ValueError, match="'NA' looks like a missing value"):
        rl.Experience.from_table(saved("episode,state,reward\nNA,a,0\nu,a,0\nNA,c,9\n"), ends="terminated")


def test_one_run_with_its_newest_row_first(saved):
    path = saved("date,state,reward\n2024-01-03,c,3\n2024-01-02,b,2\n2024-01-01,a,1\n")
    with pytest.raises(ValueError, match="runs backwards.*time="):
        rl.Experience.from_table(path, terminal=[], ends="truncated")
    assert rl.Experience.from_table(path, terminal=[], ends="truncated", time="date").reward.tolist() == [
        1,
        2,
    ]


def test_a_label_that_was_widened_from_32_bits_is_the_same():
    states = np.float32([0.1, 0.2])
    rows = {"state": states, "next_state": states[::-1].astype(float), "reward": [1, 1]}
    assert rl.Experience.from_table(rows, terminal=[]).states == [0.1, 0.2]


def test_a_policy_table_with_a_misspelt_or_indexed_state():
    log = log_of(*[(0, 0, 1, 1, 1), (0, 1, 3, 1, 1)] * 20, states=["high", "end"])
    with pytest.raises(ValueError, match="'High' may mean 'high'"):
        rl.estimate(log, {"state": ["High", "end"], "action": [1, 1]}, 1)
    indexed = pd.DataFrame({"state": ["high"], "action": [1]}).set_index("state")
    assert rl.estimate(log, indexed, 1).value == pytest.approx(3)
