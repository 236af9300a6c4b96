"""Folders of Parquet parts."""

import pandas as pd
import polars as pl
import pytest
from logged import log_of, rows_of

import pyrltab as rl


def test_parquet_parts_come_in_order_and_subfolders_are_columns(tmp_path):
    for part in range(12):
        (folder := tmp_path / f"episode={'ab'[part // 6]}").mkdir(exist_ok=True)
        rows = pd.DataFrame({"state": [f"s{part}"], "reward": [part + 0.5 if part % 2 else part]})
        rows.to_parquet(folder / f"part-{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    log = rl.Experience.from_table(tmp_path, ends="terminated")
    rewards = [episode.reward.tolist() for episode in log.episodes]
    assert rewards == [[0, 1.5, 2, 3.5, 4, 5.5], [6, 7.5, 8, 9.5, 10, 11.5]]


@pytest.mark.parametrize(("cells", "labels"), [(["007", "7"], ["007", "7"]), (["10", "9"], [9, 10])])
def test_the_names_of_subfolders_are_labelled_as_cells_are(tmp_path, cells, labels):
    rows = pd.DataFrame({"episode": ["01", "1"], "state": cells, "reward": [1, 2]})
    rows.to_parquet(tmp_path, partition_cols=["episode", "state"])
    log = rl.Experience.from_table(tmp_path, ends="terminated")
    assert (log.states, len(log.episodes)) == (labels, 2)


@pytest.mark.parametrize("columns", [{"episode": 1}, {"done": [0, 0, 1]}])
def test_an_episode_across_parts_needs_a_known_order(tmp_path, columns):
    rows = pd.DataFrame({"n": [1, 2, 3], "state": list("abc"), "reward": [1, 2, 3]} | columns)
    rows.assign(month=["Jan", "Feb", "Mar"]).to_parquet(tmp_path / "named", partition_cols=["month"])
    (tmp_path / "random").mkdir()
    for at, name in enumerate(["f3a9", "0c7e", "b41d"]):
        rows[at : at + 1].to_parquet(tmp_path / "random" / f"{name}.parquet")
    for folder in (tmp_path / "named", tmp_path / "random"):
        with pytest.raises(ValueError, match="which comes first.*time="):
            rl.Experience.from_table(folder, ends="terminated")
        assert rl.Experience.from_table(folder, ends="terminated", time="n").reward.tolist() == [1, 2, 3]
    by_name = rl.Experience.from_table(tmp_path / "named", ends="terminated", time=False)
    assert by_name.reward.tolist() == [2, 1, 3]


def test_each_part_keeps_its_own_types(tmp_path):
    rows = pl.DataFrame({"day": [9, 10], "state": ["a", "b"], "reward": [1, 2], "done": [0, 1]})
    rows.write_parquet(tmp_path / "days", partition_by="day")
    (tmp_path / "mixed").mkdir()
    rows[0].cast({"state": pl.Categorical, "done": bool}).write_parquet(tmp_path / "mixed" / "0.parquet")
    rows[1].write_parquet(tmp_path / "mixed" / "1.parquet")
    for name in ("days", "mixed"):
        log = rl.Experience.from_table(tmp_path / name)
        assert rows_of(log) == [("a", 0, 1, "b", False, False), ("b", 0, 2, "b", True, False)]


def test_our_own_parts_keep_their_labels(tmp_path):
    logs = [log_of((0, 0, 1, 1, 1), states=own) for own in (["a", "NA"], ["-x", (1, 2)], [1, 2])]
    for at, log in enumerate(logs):
        log.to_table(tmp_path / f"{at}.parquet")
    assert rows_of(rl.Experience.from_table(tmp_path)) == [row for log in logs for row in rows_of(log)]


@pytest.mark.parametrize(
    ("first", "second", "is_known"),
    [
        ("log_2023-12-31", "log_2024-01-01", True),
        ("part-9-7f3", "part-10-7f3", True),
        ("year=2023/month=12/p", "year=2024/month=1/p", True),
        ("log_12-31-2023", "log_01-01-2024", False),
        ("month=12/year=2023/p", "month=1/year=2024/p", False),
        ("worker2_0001", "worker1_0002", False),
    ],
)
def test_only_some_names_give_the_order_of_parts(tmp_path, first, second, is_known):
    for reward, name in enumerate([first, second]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"episode": [1], "state": [0], "reward": [reward]}).to_parquet(
            tmp_path / f"{name}.parquet"
        )
    if is_known:
        assert rl.Experience.from_table(tmp_path, ends="terminated").reward.tolist() == [0, 1]
    else:
        with pytest.raises(ValueError, match="which comes first"):
            rl.Experience.from_table(tmp_path, ends="terminated")
