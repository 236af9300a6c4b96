"""The shapes that logs come in, and how their episodes end."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from logged import rows_of

import pyrltab as rl

FINISHED = [("a", "x", 1, "b", False, False), ("b", "y", 2, "end", True, False)]
TRANSITIONS = {"state": ["a", "b"], "action": ["x", "y"], "reward": [1, 2], "next_state": ["b", "end"]}
STEPS = {"episode": [7, 7], "state": ["a", "b"], "action": ["x", "y"], "reward": [1, 2]}
WITH_FINAL_ROW = {
    "episode": [7] * 3,
    "state": ["a", "b", "end"],
    "action": ["x", "y", None],
    "reward": [1, 2, None],
}
FRAMES = [dict, pd.DataFrame, pl.DataFrame, pa.table, lambda columns: pd.DataFrame(columns).convert_dtypes()]


def read(columns, **options):
    return rows_of(rl.Experience.from_table(columns, **options))


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (TRANSITIONS | {"Done": [False, True]}, {}),
        (TRANSITIONS | {"over": [0, 1]}, {"terminated": "OVER"}),
        (TRANSITIONS, {"terminal": ["end"]}),
        (TRANSITIONS, {"terminal": "end"}),
        (TRANSITIONS, {"terminal": "never-left"}),
        (TRANSITIONS | {"episode": [1, 1]}, {"ends": "terminated"}),
        (WITH_FINAL_ROW, {"terminal": ["end"]}),
        (WITH_FINAL_ROW, {"terminal": "never-left"}),
        (WITH_FINAL_ROW, {"ends": "terminated"}),
        (WITH_FINAL_ROW | {"terminated": [False, False, True]}, {}),
        (WITH_FINAL_ROW | {"terminated": [False, True, None]}, {}),
        (WITH_FINAL_ROW | {"action": ["x", "y", "x"], "reward": [1, 2, 0]}, {"terminal": "never-left"}),
    ],
)
def test_ways_to_say_that_an_episode_terminated(frame, columns, options):
    assert read(frame(columns), **options) == FINISHED


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (TRANSITIONS | {"episode": [1, 1], "terminated": [0, 0]}, {}),
        (TRANSITIONS | {"episode": [1, 1]}, {"ends": "truncated"}),
        (TRANSITIONS | {"done": [0, 1], "timeout": [0, 1]}, {}),
        (WITH_FINAL_ROW, {"terminal": []}),
        (WITH_FINAL_ROW | {"truncated": [0, 0, 1]}, {}),
        (WITH_FINAL_ROW | {"action": ["x", "y", "x"], "reward": [1, 2, 3]}, {"ends": "truncated"}),
    ],
)
def test_ways_to_say_that_it_was_cut(columns, options):
    assert read(columns, **options) == [FINISHED[0], ("b", "y", 2, "end", False, True)]


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (STEPS, {"ends": "terminated"}),
        (STEPS | {"done": [0, 1]}, {}),
        (STEPS | {"done": [0, 1]}, {"episode": False}),
        (TRANSITIONS | {"next_state": ["b", None], "done": [0, 1]}, {}),
    ],
)
def test_a_terminated_row_needs_no_next_state(columns, options):
    assert read(columns, **options) == [FINISHED[0], ("b", "y", 2, "b", True, False)]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (TRANSITIONS, {}, "does not say how episodes end"),
        (TRANSITIONS | {"episode": [1, 1]}, {}, "does not say how episodes end"),
        (WITH_FINAL_ROW, {}, "does not say how episodes end"),
        (STEPS, {}, "row 2.*no next state"),
        (STEPS | {"truncated": [0, 1]}, {}, "row 2.*no next state"),
        (STEPS, {"episode": False}, "no next_state column and no episode column"),
        (STEPS, {"terminal": ["b"]}, "row 2, column 'reward': a terminal state"),
        (STEPS | {"t": [3, 3]}, {"ends": "terminated"}, "row 2.*same time"),
        (STEPS | {"date": ["01/02/2024", "02/01/2024"]}, {"ends": "terminated"}, "row 1.*ISO 8601"),
        (STEPS | {"reward": [1, None]}, {"ends": "terminated"}, "row 2, column 'reward': the cell is empty"),
        (STEPS | {"action": [None, "y"]}, {"ends": "terminated"}, "row 1, column 'action'"),
        (STEPS | {"done": [None, 1]}, {}, "row 1, column 'done'"),
        (STEPS | {"done": [0, 1], "propensity": [1, 1.5]}, {}, "row 2, column 'propensity'"),
        (TRANSITIONS, {"terminal": ["ned"]}, "'ned' is not one of"),
        (TRANSITIONS, {"terminal": ["b"]}, "row 2.*leaves"),
        (TRANSITIONS, {"terminal": [], "states": ["a", "b"]}, "row 2, column 'next_state': 'end' is not"),
        (TRANSITIONS | {"next_state": [None, "end"]}, {"terminal": "end"}, "row 1, column 'next_state'"),
        (TRANSITIONS | {"done": [0, 1], "terminal": [0, 0]}, {}, "say which"),
        (TRANSITIONS, {"state": "ward"}, "no column 'ward'"),
        (TRANSITIONS | {"reward": [1]}, {}, "has 1 rows"),
        ({name: [] for name in TRANSITIONS}, {}, "no rows"),
    ],
)
def test_what_the_table_does_not_settle_is_asked(columns, options, message):
    with pytest.raises(ValueError, match=message):
        read(columns, **options)


@pytest.mark.parametrize(
    "times",
    [
        np.arange(12),
        np.arange(12).astype(str),
        np.datetime64("2024-01-01T00") + np.arange(12),
        pd.date_range("2024-10-27", periods=12, freq="30min", tz="Europe/Paris"),
        [f"2024-01-01T12:00{-hours:+03}:00" for hours in range(12)],
    ],
)
def test_interleaved_rows_are_put_in_order(times):
    columns = {"episode": np.arange(12) % 2, "time": times, "state": np.arange(12), "reward": np.arange(12)}
    order = np.random.default_rng(0).permutation(12)
    log = rl.Experience.from_table(pd.DataFrame(columns).iloc[order], ends="terminated")
    assert [episode.reward.tolist() for episode in log.episodes] == [[0, 2, 4, 6, 8, 10], [1, 3, 5, 7, 9, 11]]
    assert not log.has_actions


SHUFFLED = {"episode": [1] * 3, "state": list("cab"), "reward": [3, 1, 2]}
IN_ORDER = {"episode": [1] * 3, "state": list("abc"), "reward": [1, 2, 3]}
NOON = 1_700_000_000 * 10**9


def rewards(columns, **options):
    return rl.Experience.from_table(columns, ends="terminated", **options).reward.tolist()


@pytest.mark.parametrize(
    "times",
    [
        [NOON + 20, NOON, NOON + 10],
        [2**64 + 2, 2**64, 2**64 + 1],
        np.array([20, 0, 10], "M8[ns]") + NOON,
        [f"1700000000.0000000{n}" for n in ("20", "00", "10")],
        [f"2024-01-01 00:00:00.00000000{n}Z" for n in (2, 0, 1)],
        ["2024-10", "2023-12", "2024-02"],
        ["2024/10/1", "2024/9/2", "2024/9/10"],
        [f"2024-01-01 0{n}:00:00 UTC" for n in (2, 0, 1)],
    ],
)
def test_times_lose_no_digit(tmp_path, times):
    pd.DataFrame(SHUFFLED | {"time": times}).to_csv(tmp_path / "log.csv", index=False)
    assert rewards(SHUFFLED | {"time": times}) == rewards(tmp_path / "log.csv") == [1, 2, 3]


def test_rows_of_one_day_keep_their_order_unless_the_table_is_shuffled():
    assert rewards(IN_ORDER | {"date": ["2024-01-01", "2024-01-01", "2024-01-02"]}) == [1, 2, 3]
    with pytest.raises(ValueError, match="same time"):
        rewards(SHUFFLED | {"date": ["2024-01-02", "2024-01-01", "2024-01-01"]})


@pytest.mark.parametrize(
    "columns",
    [
        IN_ORDER | {"visit": [1, 2, 3]},
        IN_ORDER | {"seen": ["2024-01-01", "2024-01-05", "2024-02-01"]},
        IN_ORDER | {"next_state": list("bcd")},
        IN_ORDER | {"done": [0, 0, 1]},
        {"episode": [1] * 3, "state": list("bac"), "reward": [2, 1, 3], "visit": [2, 1, 3]},
    ],
)
def test_a_duration_called_time_does_not_reorder(columns):
    with pytest.raises(ValueError, match="time=False"):
        rewards(columns | {"time": [0.8, 0.4, 0.6]})


def test_a_named_time_and_a_counter_are_trusted():
    assert rewards(SHUFFLED | {"id": [1, 2, 3], "time": [0.8, 0.4, 0.6]}, time="time") == [1, 2, 3]
    assert rewards(SHUFFLED | {"id": [1, 2, 3], "t": [2, 0, 1], "info": [{}] * 3}) == [1, 2, 3]


@pytest.mark.parametrize("heading", ["step", "t", "time"])
def test_skipped_steps_are_cut_or_joined_on_request(heading):
    columns = {"episode": [1] * 4, heading: [0, 1, 3, 4], "state": list("abde"), "reward": [1, 2, 4, 5]}
    with pytest.raises(ValueError, match=f"row 2, column '{heading}'.*gaps="):
        rewards(columns)
    assert rewards(columns, gaps="join") == rewards(columns | {heading: [0, 4, 8, 12]}) == [1, 2, 4, 5]
    cut = [("a", 0, 1, "b", False, True), ("d", 0, 4, "e", False, False), ("e", 0, 5, "e", True, False)]
    assert read(columns, ends="terminated", gaps="cut") == cut


FOUR = {"episode": [1] * 4, "state": list("abcd"), "reward": [1, 2, 3, 4]}


@pytest.mark.parametrize(
    ("columns", "options", "kept"),
    [
        ({"week": [0, 1, 2, 5]}, {"time": "week"}, [1, 2, 4]),
        ({"t": [0, 1, 3, 5]}, {}, [1, 4]),
        ({"step": [0, 1, 4, 5], "done": [0, 0, 0, 1]}, {"episode": False}, [1, 3, 4]),
    ],
)
def test_skips_are_reported_however_the_steps_were_found(columns, options, kept):
    with pytest.raises(ValueError, match="gaps="):
        rewards(FOUR | columns, **options)
    assert rewards(FOUR | columns, gaps="cut", **options) == kept


def test_a_cut_that_is_asked_for_is_made_or_refused():
    years = FOUR | {"date": [2020, 2021, 2023, 2024]}
    assert rewards(years, gaps="cut") == [1, 3, 4]
    log = rl.Experience.from_table(years | {"next_state": list("bcde")}, ends="terminated", gaps="cut")
    assert log.truncated.tolist() == [False, True, False, False]
    for columns in (FOUR, FOUR | {"date": ["2024-01", "2024-02", "2024-04", "2024-05"]}):
        with pytest.raises(ValueError, match="whole step numbers"):
            rewards(columns, gaps="cut")


@pytest.mark.parametrize(
    "times",
    [[20240130, 20240131, 20240201, 20240202], [202311, 202312, 202401, 202402], 1.7e9 + np.r_[:3, 9]],
)
def test_moments_written_as_integers_are_not_step_numbers(times):
    assert rewards(FOUR | {"timestamp": times}) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "times",
    [
        ["10:00:00", "08:30:00", "09:00:00"],
        ["10:00", "8:30", "9:00"],
        [datetime.time(10), datetime.time(8), datetime.time(9)],
        pd.to_timedelta([240, 3, 48], "h"),
    ],
)
def test_times_of_day_and_durations_sort_only_when_named(tmp_path, times):
    frame = pd.DataFrame(SHUFFLED | {"time": times})
    frame.to_csv(tmp_path / "log.csv", index=False)
    assert rewards(frame.iloc[[1, 2, 0]]) == [1, 2, 3]
    for source in (frame, pl.from_pandas(frame), tmp_path / "log.csv"):
        assert rewards(source, time="time") == [1, 2, 3]
        with pytest.raises(ValueError, match="midnight.*time=False"):
            rewards(source)


def test_a_frame_is_not_told_to_use_read_options():
    with pytest.raises(ValueError, match="time=False keeps the rows' order$"):
        rewards(IN_ORDER | {"date": ["01/02/2024"] * 3})


def test_each_row_of_a_bandit_log_is_an_episode():
    pulls = {"action": list("aab"), "reward": [0, 1, 2]}
    assert rl.solve(rl.Experience.from_table(pulls, state=False).to_mdp(), 1).q.tolist() == [[0.5, 2]]
    log = rl.Experience.from_table(pulls | {"state": list("xyx")}, episode=False, ends="terminated")
    assert (log.states, log.terminated.tolist()) == (["x", "y"], [True] * 3)
    with pytest.raises(ValueError, match="state=False"):
        read(pulls)


def test_a_long_shuffled_log_is_put_in_order():
    step = np.random.default_rng(0).permutation(60_000)
    columns = {"episode": np.sqrt(step).astype(int), "t": step, "state": step % 3, "reward": step}
    assert np.array_equal(rl.Experience.from_table(columns, ends="terminated").reward, np.arange(60_000))


def test_an_error_names_the_row_of_the_table_not_of_the_sorted_log():
    columns = {
        "episode": [2, 1, 2, 1],
        "state": list("abcd"),
        "action": ["x", "x", None, "x"],
        "reward": [1] * 4,
    }
    with pytest.raises(ValueError, match="row 3, column 'action'"):
        read(columns, ends="terminated")


def test_several_columns_make_one_label():
    columns = {"x": [1, 0], "y": ["p", "q"], "x2": [0, 1], "y2": ["q", "q"], "reward": [0, 0], "done": [0, 1]}
    log = rl.Experience.from_table(columns, state=["x", "y"], next_state=["x2", "y2"])
    assert log.states == [(0, "q"), (1, "p"), (1, "q")]
    assert (log.state.tolist(), log.next_state.tolist()) == ([1, 0], [0, 2])


def test_labels_are_indexed_as_given_and_reach_the_solution():
    log = rl.Experience.from_table(
        TRANSITIONS, terminal="end", states=["end", "b", "new", "a"], actions=["y", "x"]
    )
    assert (log.state.tolist(), log.action.tolist()) == ([3, 1], [1, 0])
    solution = rl.solve(log.to_mdp(), 1)
    assert solution.actions[solution.policy[solution.states.index("a")]] == "x"


@pytest.mark.parametrize("frame", FRAMES)
def test_an_empty_cell_does_not_turn_integers_into_floats(frame):
    columns = {"state": [10, 2], "reward": [0, 0], "next_state": [30, None], "done": [True, True]}
    assert repr(list(rl.Experience.from_table(frame(columns)).states)) == "[2, 10, 30]"


def test_categories_that_no_row_holds_are_not_states():
    frame = pd.DataFrame(TRANSITIONS).astype({"state": pd.CategoricalDtype(["z", "b", "a"])})
    for source in (frame, pl.from_pandas(frame), pa.table(frame)):
        log = rl.Experience.from_table(source, terminal="end")
        assert (rows_of(log), log.states) == (FINISHED, ["a", "b", "end"])


def test_the_source_is_left_alone_and_not_shared():
    columns = {name: np.array([5, 3], np.int32) for name in ("state", "next_state")} | {"reward": np.ones(2)}
    log = rl.Experience.from_table(columns, terminal=[])
    columns["reward"][:] = 9
    assert (columns["state"].tolist(), log.reward.tolist()) == ([5, 3], [1, 1])


def test_done_beside_terminated_marks_a_time_limit():
    """Otherwise the second row would lead on into the next episode."""
    table = {"state": list("abcd"), "reward": [1] * 4, "terminated": [0, 0, 0, 1], "done": [0, 1, 0, 1]}
    log = rl.Experience.from_table(table, ends="truncated")
    assert [log.states[at] for at in log.state] == list("acd")
    assert log.episodes.lengths.tolist() == [1, 2]
