import argparse
import csv

import pytest

import pyrltab as rl
from pyrltab.cli import main, sources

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
    pytest.importorskip("pyarrow")
    output = model.with_name("policy.csv")
    assert main(["solve", str(model), "--gamma", "0.9", "--output", str(output)]) == 0
    rows = list(csv.reader(output.read_text().splitlines()))
    assert rows[:2] == [["state", "action", "value"], ["'=1+1", "'+go", "-3.0"]]


def test_a_horizon_writes_a_policy_for_each_step(model):
    pytest.importorskip("pyarrow")
    output = model.with_name("policy.csv")
    assert main(["solve", str(model), "--gamma", "1", "--horizon", "4", "-o", str(output)]) == 0
    rows = [row for row in csv.DictReader(output.read_text().splitlines()) if row["state"] != "home"]
    assert [(row["step"], row["action"]) for row in rows[::3]] == [("0", "'+go"), ("3", "'@wait")]


def test_the_model_is_never_overwritten(model, capsys):
    assert main(["solve", str(model), "--gamma", "0.9", "--output", str(model)]) == 1
    assert "which is also the input" in capsys.readouterr().err
    assert model.read_text() == MODEL


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gridworld-5x5", "--gamma", "1"], "unbounded"),
        (["gambler", "--gamma", "2"], "gamma must be"),
        (["gambler", "--gamma", "1", "--start", "5"], "--start applies only to a table"),
        (["gambler", "--gamma", "1", "-o", "no/such/policy.csv"], "there is no folder"),
    ],
)
def test_a_failure_names_its_cause(arguments, message, capsys):
    assert main(["solve", *arguments]) == 1
    assert message in capsys.readouterr().err


COUNTS = "Relevé\nfrom;act;to;n;gain\n1;keep;1;9;1,5\n1;keep;0;1;0\n2;NA;1;4;0\n"
OPTIONS = {
    "--read-options": "--read-options encoding=cp1252 --read-options skip_rows=1",
    "--state": "--state from",
    "--next-state": "--next-state to",
    "--reward": "--reward gain",
    "--probability": "--probability n",
    "--action": "--action act",
    "--actions": "--actions keep NA",
    "--read-options decimal_point=,": "--read-options decimal_point=,",
    "--normalize": "--normalize",
    "--terminal": "--terminal 0",
}


def test_each_error_names_the_option_that_settles_it(tmp_path, capsys):
    """V(1) = 0.9 (1.5 + V(1))."""
    pytest.importorskip("pyarrow")
    (path := tmp_path / "model.csv").write_bytes(COUNTS.encode("cp1252"))
    command = ["solve", str(path), "--gamma", "1", "--start", "2"]
    for named in OPTIONS:
        others = " ".join(words for option, words in OPTIONS.items() if option != named)
        assert main([*command, *others.split()]) == 1
        assert named in capsys.readouterr().err
    assert main([*command, *" ".join(OPTIONS.values()).split()]) == 0
    assert "Start value  13.5\n" in capsys.readouterr().out


def test_a_log_has_its_own_options(tmp_path):
    pytest.importorskip("pyarrow")
    (path := tmp_path / "log.csv").write_text("who,time,state,reward\n1,9,a,1\n1,3,b,2\n")
    parser = argparse.ArgumentParser()
    sources.add_table_options(parser, sources.LOG_KEYWORDS)
    options = parser.parse_args(["--episode", "who", "--time", "False", "--ends", "terminated"])
    assert sources.read_table(rl.Experience.from_table, path, options).reward.tolist() == [1, 2]


def test_labels_on_the_command_line_are_read_as_cells_are(tmp_path):
    (path := tmp_path / "model.csv").write_text("x,y,a,nx,ny,p,r\n0,1,7,1,1,1,5\n")
    parser = argparse.ArgumentParser()
    sources.add_table_options(parser)
    words = "--state x y --next-state nx ny --terminal (1,1) --actions 8 7"
    options = parser.parse_args(words.split())
    mdp = sources.read_table(rl.MDP.from_table, path, options)
    assert (mdp.actions, rl.solve(mdp, 1).v.tolist()) == ([8, 7], [5, 0])


def test_the_value_within_a_time_limit_is_shown_where_it_differs(capsys):
    assert main(["solve", "FrozenLake8x8-v1", "--gamma", "1"]) == 0
    assert "and the best 0.91322015; --horizon 200" in capsys.readouterr().out
    assert main(["solve", "Taxi-v4", "--gamma", "1"]) == 0
    assert "Time limit" not in capsys.readouterr().out
