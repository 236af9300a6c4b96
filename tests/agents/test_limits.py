"""Ctrl-C, exhausted memory, size limits and leaks."""

import _thread
import gc
import os
import pickle
import subprocess
import sys
import threading
import tracemalloc
import weakref
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from catalogue import AGENTS, assert_same_bits, random_task, table

import pyrltab as rl

FAMILIES = ["q-learning", "sarsa-lambda", "n-step-sarsa", "mc-control", "dyna-q", "prioritized-sweeping"]


class Treadmill(rl.Env):
    n_states, n_actions = 7, 3

    def reset(self, *, seed=None):
        return 0, {}

    def step(self, action):
        return action, -1.0, False, False, {"action_mask": [True, True, action > 0]}


@contextmanager
def interrupted():
    timer = threading.Timer(0.05, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        timer.start()
        yield
    timer.join()


@pytest.mark.parametrize("name", FAMILIES)
def test_after_ctrl_c_learning_goes_on_as_if_nothing_had_happened(name):
    env, agent, plain = random_task(0), AGENTS[name](seed=0), AGENTS[name](seed=0)
    with interrupted():
        agent.learn(env, steps=10**15)
    agent.learn(env, steps=100)
    plain.learn(env, steps=agent.steps)
    assert_same_bits(table(agent), table(plain))


@pytest.mark.parametrize("name", ["q-learning", "td-lambda", "monte-carlo"])
def test_ctrl_c_stops_replay_and_a_stepped_environment(name):
    log = rl.rollout(random_task(0), episodes=5000, seed=0, record=True).experience
    agent = AGENTS[name](seed=0)
    with interrupted():
        agent.learn(Treadmill(), steps=10**15)
    assert agent.learn(random_task(0), steps=10).steps == 10
    with interrupted():
        agent.replay(log, passes=10**12)
    before = agent.steps
    assert agent.replay(log).steps == before + len(log)


def test_ctrl_c_stops_a_rollout_that_never_ends():
    with interrupted():
        rl.rollout(Treadmill())
    with interrupted():
        rl.rollout(rl.envs.CliffWalking(), np.full(48, 3), max_steps=10**15)


def test_a_slice_of_prioritized_sweeping_shrinks_as_its_model_widens():
    """Ctrl-C is noticed between slices, and on a dense model one step reads about a million outcomes."""
    env, agent = rl.envs.RandomMDP(100, 1, 100, seed=0), rl.PrioritizedSweeping(gamma=0.9, theta=1e9, seed=0)
    agent.learn(env, steps=1)
    empty = agent._core.step_cost
    agent.learn(env, steps=30_000)
    assert agent._core.step_cost > 100 * empty


def in_a_child(script):
    path = os.pathsep.join([str(Path(rl.__file__).parent.parent), *sys.path])
    environment = os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"}
    child = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert child.returncode == 0, child.stderr
    return child.stdout.splitlines()


UNDER_A_CAP = """
import resource
import numpy as np
import pyrltab as rl

loop, wide = rl.MDP.from_arrays(np.ones((1, 1, 1)), [[1.0]]), rl.envs.RandomMDP(300_000, 8, 1, seed=0)
wide.reset()
rl.TD(gamma=0.5).learn(loop, steps=1, record=True)
with open("/proc/self/statm") as pages:
    in_use = int(pages.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**26, resource.getrlimit(resource.RLIMIT_AS)[1]))

for agent, env, options in [
    (rl.MonteCarlo(gamma=0.5, alpha=1), loop, {"episodes": 1, "max_steps": 10**9}),
    (rl.NStepTD(gamma=0.5, alpha=1, n=10**9), loop, {"episodes": 1, "max_steps": 10**9}),
    (rl.TD(gamma=0.5, alpha=1), loop, {"episodes": 1, "max_steps": 10**9, "record": True}),
    (rl.PrioritizedSweeping(gamma=0.5), wide, {"steps": 1}),
]:
    try:
        agent.learn(env, **options)
    except MemoryError:
        print("refused", end=" ")
    agent.learn(loop, episodes=20, max_steps=50)
    print(round(agent.v[0], 4))
    del agent
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_AS")
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="the sanitizer reserves terabytes")
def test_running_out_of_memory_raises_and_leaves_the_agent_usable():
    assert in_a_child(UNDER_A_CAP) == ["refused 2.0"] * 4


def test_monte_carlo_keeps_an_episode_up_to_a_stated_length():
    env, agent = rl.MDP.from_arrays(np.ones((1, 1, 1)), [[1.0]]), rl.MonteCarlo(gamma=0.5, alpha=1)
    with pytest.raises(ValueError, match="passed 33,554,432 steps"):
        agent.learn(env, episodes=1, max_steps=10**9)
    agent.end_episode()
    assert agent.v[0] == 2


def test_an_n_step_window_does_not_grow_with_the_episode():
    agent = rl.NStepSarsa(gamma=0.9, n=100, seed=0)
    agent.learn(rl.envs.GridWorld5x5(), steps=10**6)
    assert agent._core.arrays["episode"].nbytes < 20_000


@pytest.mark.parametrize("name", FAMILIES)
def test_nothing_leaks(name):
    env, masks = random_task(0), np.ones((2, 3), np.int8)

    def use():
        agent = AGENTS[name](seed=0)
        log = agent.learn(env, steps=100, record=True).experience
        pickle.dumps(agent.replay(log))
        agent.learn(Treadmill(), steps=20)
        agent.update(0, agent.act(0, masks[0]), 1.5, 1, False, next_legal=masks[1])
        for bad in lambda: agent.act(0, masks), lambda: agent.update(0, 9, 1.5, 1, False):
            with suppress(ValueError):
                bad()
        return weakref.ref(agent)

    def held_after(rounds):
        survivors = [use() for _ in range(rounds)]
        gc.collect()
        assert not any(survivor() for survivor in survivors)
        del survivors
        # The interpreter's attribute cache keeps the names that it was asked for.
        (sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache)()
        return tracemalloc.get_traced_memory()[0]

    references = sys.getrefcount(masks)
    use()
    tracemalloc.start()
    try:
        settled = held_after(10)
        assert held_after(40) - settled < 2000
    finally:
        tracemalloc.stop()
    assert sys.getrefcount(masks) == references
