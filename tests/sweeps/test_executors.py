import multiprocessing
import pickle
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from functools import partial

import gymnasium as gym
import pytest
from distributed import Client, LocalCluster
from sweep_helpers import Corridor, assert_same_result, bandit_that_kills, traced

import pyrltab as rl
from pyrltab.sweeps import pools

AGENTS = {"lanes": rl.QLearning(gamma=0.9), "alone": rl.DynaQ(gamma=0.9, planning_steps=2)}
REQUEST = {
    "grid": {"alpha": [0.1, 0.5]},
    "runs": 70,
    "steps": 300,
    "seed": 0,
    "metrics": ("reward", "return"),
}


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        yield executor


@pytest.fixture(scope="module")
def dask():
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(params=["processes", "dask"])
def executor(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("keep_curves", [True, False])
def test_workers_give_the_same_bits_and_unpickle_the_model_once(executor, keep_curves, tmp_path):
    env = traced(tmp_path / "trace")
    result = rl.sweep(AGENTS, env, executor=executor, keep_curves=keep_curves, keep_tables=True, **REQUEST)
    assert_same_result(result, rl.sweep(AGENTS, env, keep_tables=True, **REQUEST))
    workers = (tmp_path / "trace").read_text().split()
    assert 1 <= len(workers) == len(set(workers)) <= 2


@pytest.mark.parametrize(
    "make",
    [
        Corridor,
        lambda: gym.make("FrozenLake-v1", render_mode="ansi"),
        lambda: gym.wrappers.RecordEpisodeStatistics(gym.make("Blackjack-v1")),
        lambda: rl.envs.Bandit,
    ],
)
def test_stepped_and_drawn_environments_spread_too(executor, make):
    request = REQUEST | {"runs": 5, "steps": 100}
    assert_same_result(
        rl.sweep(AGENTS, make(), executor=executor, **request), rl.sweep(AGENTS, make(), **request)
    )


def test_what_cannot_be_pickled_is_refused_with_a_remedy(processes):
    with pytest.raises(TypeError, match="top level of a module"):
        rl.sweep(AGENTS, lambda seed: Corridor(), executor=processes, **REQUEST)


def test_an_error_in_a_worker_reaches_the_caller(executor):
    with pytest.raises(ValueError, match="truncated"):
        rl.sweep(
            rl.MonteCarlo(gamma=1), rl.envs.CliffWalking(max_steps=3), runs=4, steps=9, executor=executor
        )


def test_dask_survives_a_worker_killed_midway_and_keeps_nothing(dask, tmp_path):
    expected = rl.sweep(AGENTS, rl.envs.Bandit, **REQUEST)
    draw = partial(bandit_that_kills, int(expected.seeds[50]), str(tmp_path / "killed"))
    assert_same_result(rl.sweep(AGENTS, draw, executor=dask, **REQUEST), expected)
    assert (tmp_path / "killed").exists()
    assert not any(dask.run(lambda: len(pools._runners)).values())


class Relay(Executor):
    """Plays workers with separate memories in turn, and counts the studies that it carries."""

    def __init__(self, workers, monkeypatch):
        self.memories, self.monkeypatch, self.tasks, self.carried = (
            [{} for _ in range(workers)],
            monkeypatch,
            0,
            0,
        )

    def submit(self, function, *arguments):
        self.monkeypatch.setattr(pools, "_runners", self.memories[self.tasks % len(self.memories)])
        self.tasks += 1
        self.carried += any(isinstance(argument, bytes) for argument in arguments)
        future = Future()
        future.set_result(function(*pickle.loads(pickle.dumps(arguments))))
        return future


def test_only_each_workers_first_task_carries_the_model(monkeypatch):
    relay = Relay(3, monkeypatch)
    rl.sweep(AGENTS, rl.envs.CliffWalking(), executor=relay, threads=3, **REQUEST)
    assert relay.tasks > relay.carried == 3


def test_a_worker_that_lacks_the_model_asks_for_it(monkeypatch):
    env = rl.envs.CliffWalking()
    result = rl.sweep(AGENTS, env, executor=Relay(5, monkeypatch), threads=1, **REQUEST)
    assert_same_result(result, rl.sweep(AGENTS, env, **REQUEST))
