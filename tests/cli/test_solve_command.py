import csv

import pytest

from pyrltab.cli import main

MODEL = """state,action,next_state,probability,reward,terminated
=1+1,@wait,=1+1,1,-1,false
=1+1,+go,home,1,-3,true
"""


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "model.csv"
    path.write_text(MODEL)
    return path


def test_the_summary_gives_the_optimum_and_its_bound(capsys):
    assert main(["solve", "Taxi-v4", "--gamma", "1"]) == 0
    summary = capsys.readouterr().out
    assert "Start value  7.93\n" in summary
    assert "Error bound" in summary


def test_labels_that_look_like_formulas_stay_text(model):
    pytest.importorskip("duckdb")
    output = model.with_name("policy.csv")
    assert main(["solve", str(model), "--gamma", "0.9", "--output", str(output)]) == 0
    rows = list(csv.reader(output.read_text().splitlines()))
    assert rows[:2] == [["state", "action", "value"], ["'=1+1", "'+go", "-3.0"]]


def test_a_horizon_writes_a_policy_for_each_step(model):
    pytest.importorskip("duckdb")
    output = model.with_name("policy.csv")
    assert main(["solve", str(model), "--gamma", "1", "--horizon", "4", "-o", str(output)]) == 0
    rows = [row for row in csv.DictReader(output.read_text().splitlines()) if row["state"] != "home"]
    assert [(row["step"], row["action"]) for row in rows[::3]] == [("0", "'+go"), ("3", "'@wait")]


def test_the_model_is_never_overwritten(model, capsys):
    assert main(["solve", str(model), "--gamma", "0.9", "--output", str(model)]) == 1
    assert "would overwrite the model" in capsys.readouterr().err
    assert model.read_text() == MODEL


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gridworld-5x5", "--gamma", "1"], "unbounded"),
        (["gambler", "--gamma", "2"], "gamma must be"),
        (["gambler", "--gamma", "1", "-o", "no/such/policy.csv"], "there is no folder"),
    ],
)
def test_a_failure_names_its_cause(arguments, message, capsys):
    assert main(["solve", *arguments]) == 1
    assert message in capsys.readouterr().err
