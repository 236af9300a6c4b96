"""Real extensions in C, Cython and Numba, built against the package under test."""

import importlib.util
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from catalogue import EVERY_AGENT, assert_same_bits, table

import pyrltab as rl

SOURCES = Path(__file__).with_name("consumers")
ALONG_THE_CORRIDOR = np.arange(-9.0, 1.0)


def imported(path):
    spec = importlib.util.spec_from_file_location(path.name.partition(".")[0], path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = shutil.copytree(SOURCES, tmp_path_factory.mktemp("consumers"), dirs_exist_ok=True)
    command = [sys.executable, "setup.py", "build_ext", "--inplace"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return {path.name.partition(".")[0]: path for path in folder.iterdir() if path.suffix in (".so", ".pyd")}


@pytest.fixture(scope="module", params=["c", "cython", "numba"])
def consumer(request):
    if request.param == "numba":
        pytest.importorskip("numba")
        return imported(SOURCES / "corridor_numba.py")
    module = imported(request.getfixturevalue("built")[f"corridor_{request.param}"])
    if request.param == "cython":
        return module
    reset, step = module.functions()
    return SimpleNamespace(reset=reset, step=step, train=lambda handle, n: module.train(handle.capsule, n))


def train_from_python(agent, steps):
    state = 0
    for _ in range(steps):
        action = agent.act(state)
        next_state = max(state + 2 * action - 1, 0)
        agent.update(state, action, -1.0, next_state, next_state == 9)
        state = next_state % 9


def test_a_compiled_caller_leaves_every_agent_as_python_does(consumer):
    for make in EVERY_AGENT.values():
        ours, theirs = (make(n_states=10, n_actions=2, seed=5) for _ in range(2))
        train_from_python(ours, 700)
        assert consumer.train(theirs.handle(), 700) == 0
        assert_same_bits(table(theirs), table(ours))


def test_a_compiled_caller_sees_error_codes(consumer):
    too_small = rl.QLearning(gamma=1, n_states=3, n_actions=2, seed=0)
    assert consumer.train(too_small.handle(), 1000) == -2


def test_compiled_callers_run_side_by_side(consumer):
    agents = [rl.QLearning(gamma=1, alpha=1, n_states=10, n_actions=2, seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda agent: consumer.train(agent.handle(), 200_000), agents)) == [0] * 4
    for agent in agents:
        assert np.array_equal(agent.v, ALONG_THE_CORRIDOR)


def test_a_compiled_environment_is_learned_and_swept(consumer):
    env = rl.CompiledEnv(consumer.reset, consumer.step, 10, 2, memory=[0.2])
    rl.check_env(env, steps=200)
    alpha = rl.schedules.Polynomial(1, 0.7, by="visit")
    agent = rl.QLearning(gamma=1, alpha=alpha, epsilon=0.3)
    result = rl.sweep(agent, env, runs=5, steps=300_000, seed=0, keep_tables=True, threads=2)
    # A cell takes 1 / 0.8 steps to leave.
    np.testing.assert_allclose(result.tables.max(axis=2).mean(axis=0), ALONG_THE_CORRIDOR / 0.8, atol=0.05)
    alone = agent.fresh(seed=int(result.seeds[3]))
    assert alone.learn(env, steps=300_000).compiled
    assert_same_bits(alone.q, result.tables[3])
