import csv

import pytest

import pyrltab as rl
from pyrltab.cli import main

pytest.importorskip("pyarrow")
OPTIONS = ["--gamma", "1", "--state", "stage", "--terminal", "won", "lost"]


@pytest.fixture
def log(tmp_path):
    """A call wins 8 cases in 10, and a letter 2."""
    rows = [
        f"open,{action},{int(won)},{'won' if won else 'lost'}"
        for action, wins in (("call", 8), ("=letter", 2))
        for won in [case % 10 < wins for case in range(200)]
    ]
    path = tmp_path / "log.csv"
    path.write_text("\n".join(["stage,action,reward,next_state", *rows]))
    return path


def test_the_advice_is_printed_and_written(log, capsys):
    output, saved, picture = (log.with_name(name) for name in ("policy.csv", "result.rl", "changes.png"))
    paths = ["-o", str(output), "--save", str(saved), "--plot", str(picture)]
    assert main(["improve", str(log), *OPTIONS, *paths]) == 0
    assert "in 1 of the 1 states" in capsys.readouterr().out
    rows = {row["state"]: row for row in csv.DictReader(output.read_text().splitlines())}
    assert [rows["open"][name] for name in ("action", "instead_of", "rows")] == ["call", "'=letter", "200"]
    assert rows["won"]["action"] == rows["lost"]["action"] == ""
    low, high = rl.load(saved).gain.interval
    assert 0 < low < 0.3 < high
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_the_log_is_never_overwritten(log, capsys):
    before = log.read_bytes()
    assert main(["improve", str(log), *OPTIONS, "-o", str(log)]) == 1
    assert "would overwrite" in capsys.readouterr().err
    assert log.read_bytes() == before
