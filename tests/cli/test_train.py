import re
import subprocess
import sys

import pytest

import pyrltab as rl
from pyrltab.cli import main
from pyrltab.cli.train import AGENTS


def train(capsys, *arguments):
    status = main(["train", *map(str, arguments)])
    printed = capsys.readouterr()
    return status, dict(re.findall(r"^(.{12}) (.*)$", printed.out, re.MULTILINE)), printed.err


def line(report, heading):
    return report[heading.ljust(12)]


def test_taxi_is_learned_to_its_exact_optimum_on_the_vector_path(capsys, tmp_path):
    pytest.importorskip("matplotlib")
    status, report, _ = train(
        capsys,
        "Taxi-v4",
        "--agent",
        "q-learning",
        "--steps",
        2000000,
        "--runs",
        32,
        "--plot",
        tmp_path / "curve.png",
    )
    assert status == 0
    assert line(report, "learned").startswith("6.327464")
    assert line(report, "optimum") == "6.327464, reached by 32 of 32 runs"
    assert "32 of 32 runs in vector lanes" in line(report, "path")
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_a_short_run_is_reported_as_falling_short(capsys, tmp_path):
    _, report, _ = train(
        capsys, "cliff-walking", "--steps", "1e2", "--runs", 3, "--save", tmp_path / "result"
    )
    tables = rl.load(tmp_path / "result").tables
    values = [rl.evaluate(rl.envs.CliffWalking(), q.argmax(axis=1), 0.99).start_value for q in tables]
    assert float(line(report, "learned").split(",")[0]) == pytest.approx(sum(values) / 3, abs=1e-5)
    assert line(report, "optimum") == "-12.247898, reached by 0 of 3 runs"
    assert "lanes" not in line(report, "path")


@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_trains(capsys, name):
    env = "access-control" if name.startswith("differential") else "blackjack"
    status, report, _ = train(capsys, env, "--agent", name, "--steps", 300, "--runs", 2)
    assert status == 0
    assert line(report, "agent").startswith(AGENTS[name].__name__)
    assert {"optimum", "rms error"} & {heading.strip() for heading in report}


def test_tables_and_saved_models_are_environments(capsys, tmp_path):
    pytest.importorskip("pyarrow")
    table = tmp_path / "model.csv"
    table.write_text(
        "state,action,next_state,probability,reward,terminated\na,go,a,1,2,true\na,stay,a,1,1,true\n"
    )
    rl.MDP.from_table(table).save(tmp_path / "model.rl")
    for path in (table, tmp_path / "model.rl"):
        assert (
            line(train(capsys, path, "--episodes", 200)[1], "optimum") == "2.000000, reached by 32 of 32 runs"
        )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["cliff"], "cliff-walking"),
        (["missing.csv"], "missing.csv"),
        (["CartPole-v1"], "unbounded, so Tiles needs --low and --high"),
        (["bandit", "--tiles", 4], "--tiles is for continuous observations"),
        (["MountainCar-v0", "--agent", "dyna-q"], "cannot take features"),
        (["bandit", "--lam", 0.5], "takes no --lam"),
        (["bandit", "--alpha", 2], "alpha"),
        (["bandit", "--steps", 0], "--steps"),
        (["bandit", "--episodes", 5], "never end"),
        (["bandit", "--steps", 1e15, "--plot", "no/folder/curve.png"], "no folder"),
        (["bandit", "--steps", 1e15, "--plot", "curve.doc"], "format"),
    ],
)
def test_mistakes_get_one_line(capsys, arguments, words):
    pytest.importorskip("matplotlib")
    pytest.importorskip("pyarrow")
    status, report, error = train(capsys, *arguments)
    assert (status, report) == (1, {})
    assert words in error


def test_it_runs_as_a_module():
    command = [sys.executable, "-m", "pyrltab", "train", "bandit", "--gamma", "0", "--steps", "500"]
    assert "\nreward " in subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("outputs", "words"),
    [
        (["--save", "."], "it is a folder"),
        (["--save", "model.rl"], "which is also the input"),
        (["--save", "out.png", "--plot", "./out.png"], "which is also --save"),
    ],
)
def test_outputs_that_would_lose_work_are_refused_first(capsys, tmp_path, monkeypatch, outputs, words):
    monkeypatch.chdir(tmp_path)
    rl.envs.CliffWalking().save("model.rl")
    monkeypatch.setattr(rl, "sweep", None)
    status, _, error = train(capsys, "model.rl", *outputs)
    assert status == 1
    assert words in error


def test_at_gamma_1_the_optimum_is_that_within_the_time_limit(capsys):
    assert main(["train", "FrozenLake8x8-v1", "--gamma", "1", "--steps", "2e4", "--runs", "2"]) == 0
    assert "0.913220 within 200 steps, reached by 0 of 2 runs" in capsys.readouterr().out


def test_mountain_car_needs_no_settings(capsys):
    status, report, _ = train(capsys, "MountainCar-v0", "--runs", 2)
    assert status == 0
    assert "compiled simulator" in line(report, "path")
    assert float(line(report, "return").split()[0]) > -120
