import multiprocessing
from functools import partial

import pytest
from sweep_helpers import Corridor, assert_same_result, bandit_that_kills

import pyrltab as rl
from pyrltab.sweeps import runner

AGENT, CLIFF = rl.QLearning(gamma=0.9), rl.envs.CliffWalking()
REQUEST = {"agent": AGENT, "env": CLIFF, "grid": {"alpha": [0.1, 0.5]}, "runs": 100, "steps": 200, "seed": 0}


class Counter:
    """Counts the jobs that finish, and interrupts once there have been `limit`."""

    def __init__(self, monkeypatch, limit=10**9):
        self.jobs, self.limit, self.run_jobs = 0, limit, runner.run_jobs
        monkeypatch.setattr(runner, "run_jobs", self)

    def __call__(self, repeats, seeds, *rest):
        if self.jobs >= self.limit:
            raise KeyboardInterrupt
        self.jobs += len(seeds)
        return self.run_jobs(repeats, seeds, *rest)


@pytest.mark.parametrize("keep_curves", [True, False])
@pytest.mark.parametrize("env", [CLIFF, rl.envs.Bandit, Corridor()], ids=["fixed", "drawn", "stepped"])
def test_an_interrupted_sweep_resumes_and_does_each_job_once(env, keep_curves, tmp_path, monkeypatch):
    monkeypatch.setattr("pyrltab.sweeps.scheduling.CHUNK_BYTES", 1)
    request = REQUEST | {
        "env": env,
        "seed": None,
        "keep_curves": keep_curves,
        "keep_tables": True,
        "steps": 50,
    }
    counter = Counter(monkeypatch, limit=70)
    with pytest.raises(KeyboardInterrupt):
        rl.sweep(**request, threads=1, checkpoint=tmp_path / "sweep")
    assert 70 <= counter.jobs < 200
    counter.limit = 200
    resumed = rl.sweep(**request, threads=1, checkpoint=tmp_path / "sweep")
    finished = rl.sweep(**request, threads=2, checkpoint=tmp_path / "sweep")
    assert counter.jobs == 200
    monkeypatch.undo()
    assert_same_result(resumed, rl.sweep(**request | {"seed": resumed.seed}))
    assert_same_result(resumed, finished)


def test_a_killed_sweep_resumes(tmp_path, monkeypatch):
    request = REQUEST | {
        "env": rl.envs.Bandit,
        "steps": 500_000,
        "runs": 40,
        "grid": None,
        "metrics": "reward",
    }
    expected = rl.sweep(**request)
    request["env"] = partial(bandit_that_kills, int(expected.seeds[-1]), str(tmp_path / "killed"))
    request.update(threads=1, checkpoint=tmp_path / "sweep")
    doomed = multiprocessing.get_context("spawn").Process(target=rl.sweep, kwargs=request)
    doomed.start()
    doomed.join()
    assert (tmp_path / "killed").exists()
    counter = Counter(monkeypatch)
    assert_same_result(rl.sweep(**request), expected)
    assert 0 < counter.jobs < 40


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"seed": 1}, "seed"),
        ({"runs": 101}, "runs"),
        ({"agent": rl.Sarsa(gamma=0.9)}, "agents"),
        ({"agent": AGENT.fresh(initial=1)}, "agents"),
        ({"agent": AGENT.fresh(gamma=0.8)}, "agents"),
        ({"grid": {"alpha": [0.1, 0.6]}}, "grid"),
        ({"env": rl.envs.CliffWalking(slip=0.1)}, "environment"),
        ({"max_steps": 9}, "time limit"),
        ({"steps": None, "episodes": 200, "points": 100}, "budget"),
        ({"metrics": "length"}, "metrics"),
        ({"keep_curves": False}, "keep_curves"),
    ],
)
def test_a_checkpoint_from_another_sweep_is_refused_and_kept(changes, words, tmp_path):
    rl.sweep(**REQUEST, checkpoint=(path := tmp_path / "sweep"))
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"different sweep.*{words}"):
        rl.sweep(**REQUEST | changes, checkpoint=path)
    assert path.read_bytes() == before


def test_a_python_environment_is_known_by_its_state(tmp_path):
    request = REQUEST | {"runs": 2, "checkpoint": tmp_path / "sweep"}
    rl.sweep(**request | {"env": Corridor()})
    with pytest.raises(ValueError, match="environment"):
        rl.sweep(**request | {"env": Corridor(prize=2)})


def test_another_file_is_never_overwritten_and_a_bad_path_fails_first(tmp_path, monkeypatch):
    counter = Counter(monkeypatch)
    (tmp_path / "notes").write_text("mine")
    AGENT.save(tmp_path / "agent")
    for name, words in (
        ("notes", "not a pyrltab file"),
        ("agent", "no checkpoint"),
        ("no/file", "no folder"),
    ):
        with pytest.raises((ValueError, FileNotFoundError), match=words):
            rl.sweep(**REQUEST, checkpoint=tmp_path / name)
    assert (tmp_path / "notes").read_text() == "mine"
    assert counter.jobs == 0
