"""Compiled environments beside one hand-written Numba loop, compiled callers, saving, and the import.

Both sides use the very same simulator function; the Numba loop has it inlined. Each side's greedy policy is
then run on the simulator, to check that it learned.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba_baseline import ALPHA, EPSILON, GAMMA, MAX_STEPS, _epsilon_greedy, _uniform
from timing import race

import pyrltab as rl

CONTINUE, TERMINATED = rl.CompiledEnv.CONTINUE, rl.CompiledEnv.TERMINATED
SIDE, CAPACITY = 12, 64
RUNS, THREADS = 8, 2


@numba.njit(inline="always")
def slippery_grid(state: int, action: int, u: float) -> tuple[int, float, bool]:
    """Cross a grid to its far corner. One move in five goes sideways."""
    direction = (action + (u < 0.1) + 3 * (u > 0.9)) & 3
    row = min(max(state // SIDE + (direction == 2) - (direction == 0), 0), SIDE - 1)
    column = min(max(state % SIDE + (direction == 1) - (direction == 3), 0), SIDE - 1)
    following = row * SIDE + column
    return following, -1.0, following == SIDE * SIDE - 1


@numba.njit(inline="always")
def three_queues(state: int, action: int, u: float) -> tuple[int, float, bool]:
    """Serve one of three queues, while a job may join any. Each waiting job costs 1."""
    following, cost = 0, 0
    for queue in range(3):
        length = state // CAPACITY**queue % CAPACITY
        length = min(max(length - (action == queue), 0) + (int(u * 4) == queue), CAPACITY - 1)
        following += length * CAPACITY**queue
        cost += length
    return following, -float(cost), False


class Task(NamedTuple):
    name: str
    move: Any
    n_states: int
    n_actions: int


TASKS = [Task("slippery grid", slippery_grid, SIDE**2, 4), Task("three queues", three_queues, CAPACITY**3, 3)]


def as_environment(task: Task) -> rl.CompiledEnv:
    move = task.move

    @numba.cfunc(rl.CompiledEnv.RESET.numba)
    def reset(memory: Any, random: Any, state: Any) -> int:
        state[0] = 0
        return CONTINUE

    @numba.cfunc(rl.CompiledEnv.STEP.numba, error_model="numpy")
    def step(memory: Any, random: Any, action: int, state: Any, reward: Any) -> int:
        state[0], reward[0], ended = move(state[0], action, random[0])
        return TERMINATED if ended else CONTINUE

    return rl.CompiledEnv(reset, step, task.n_states, task.n_actions, max_steps=MAX_STEPS)


def as_one_loop(task: Task) -> Callable[[int, int], np.ndarray]:
    move = task.move

    @numba.njit(nogil=True, error_model="numpy")
    def run(q: np.ndarray, seed: int, steps: int) -> np.ndarray:
        x, state, age = np.uint64(88172645463325252 + seed * 2654435761), 0, 0
        for _ in range(steps):
            x, u = _uniform(x)
            action = _epsilon_greedy(q, state, u)
            x, u = _uniform(x)
            following, reward, ended = move(state, action, u)
            top = q[following, 0]
            for other in range(1, q.shape[1]):
                top = max(top, q[following, other])
            q[state, action] += ALPHA * (reward + (0.0 if ended else GAMMA) * top - q[state, action])
            state, age = following, age + 1
            if ended or age == MAX_STEPS:
                state = age = 0
        return q

    return lambda seed, steps: run(np.zeros((task.n_states, task.n_actions)), seed, steps)


def check_learned(env: rl.CompiledEnv, tables: list[np.ndarray]) -> None:
    by_chance = rl.rollout(env, episodes=300, seed=0).mean
    for q in tables:
        earned = rl.rollout(env, q.argmax(axis=1), episodes=300, seed=0).mean
        if not earned > 0.9 * by_chance:
            raise RuntimeError(f"the learned policy earns {earned:.1f}, and a random one {by_chance:.1f}")


def compare_simulators(task: Task, steps: int) -> None:
    env, loop = as_environment(task), as_one_loop(task)
    agent = rl.QLearning(gamma=GAMMA, alpha=ALPHA, epsilon=EPSILON, seed=0)
    loop(0, 1)

    def learn() -> list[np.ndarray]:
        learner = agent.fresh()
        learner.learn(env, steps=steps)
        return [learner.q]

    def sweep() -> list[np.ndarray]:
        result = rl.sweep(agent, env, runs=RUNS, steps=steps, seed=0, threads=THREADS, keep_tables=True)
        return list(result.tables)

    def loop_on_threads() -> list[np.ndarray]:
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(loop, range(RUNS), [steps] * RUNS))

    jobs = [
        ("one run", learn, lambda: [loop(0, steps)]),
        (f"{RUNS} runs, {THREADS} threads", sweep, loop_on_threads),
    ]
    for job, ours, peer in jobs:
        (our_time, our_tables), (peer_time, peer_tables) = race(ours, peer)
        check_learned(env, [our_tables[-1], peer_tables[-1]])
        millions = len(our_tables) * steps / 1e6
        rates = f"{millions / our_time:.0f} | {millions / peer_time:.0f}"
        print(f"| {task.name}, {task.n_states:,} states | {job} | {rates} | {peer_time / our_time:.2f} |")


@numba.njit(nogil=True)
def drive(agent: Any, steps: int) -> int:
    """Walk a corridor of ten cells, which costs next to nothing. Returns 0 unless a call failed."""
    state = failures = 0
    for _ in range(steps):
        action = agent.act(agent.pointer, state)
        following = max(state + 2 * action - 1, 0)
        failures |= agent.update(agent.pointer, state, action, -1.0, following, following == 9, False)
        state = 0 if following == 9 else following
    return failures


def time_callers(steps: int) -> None:
    print("\n| Called from Numba | ns for `act` + `update` |\n|---|---|")
    average_reward = rl.DifferentialQLearning, rl.DifferentialSarsa
    for kind in rl.QLearning, rl.Sarsa, rl.ExpectedSarsa, rl.DoubleQLearning, rl.TD, *average_reward:
        agent = kind(n_states=10, n_actions=2, seed=0, **{} if kind in average_reward else {"gamma": GAMMA})
        handle = agent.handle()
        drive(handle, 1)
        [(seconds, failures)] = race(partial(drive, handle, steps))
        if failures or not agent.v[0] < agent.v[8]:
            raise RuntimeError(f"{kind.__name__} did not learn the corridor")
        print(f"| {kind.__name__} | {1e9 * seconds / steps:.1f} |")


def time_saving(n_states: int) -> None:
    agent = rl.QLearning(
        gamma=GAMMA, n_states=n_states, n_actions=4, initial=np.arange(4.0 * n_states).reshape(-1, 4)
    )
    with tempfile.TemporaryDirectory() as folder:
        path, plain = Path(folder, "agent.rl"), Path(folder, "agent.pickle")

        def dump() -> None:
            with plain.open("wb") as file:
                pickle.dump(agent, file, protocol=5)
                file.flush()
                os.fsync(file.fileno())

        (saving, _), (dumping, _) = race(partial(agent.save, path), dump)
        (loading, loaded), (unpickling, _) = race(
            partial(rl.load, path), lambda: pickle.loads(plain.read_bytes())
        )
        if not np.array_equal(loaded.q, agent.q):
            raise RuntimeError("the loaded agent differs")
        megabytes = path.stat().st_size / 1e6
    print(f"\n| An agent of {megabytes:.0f} MB | ms | pickle, which has no checksum |\n|---|---|---|")
    print(f"| save, flushed to disk | {1e3 * saving:.0f} | {1e3 * dumping:.0f} |")
    print(f"| load | {1e3 * loading:.0f} | {1e3 * unpickling:.0f} |")


def time_imports() -> None:
    print("\n| After NumPy's import | ms |\n|---|---|")
    with tempfile.TemporaryDirectory() as cache:
        # An installed package has its bytecode, so the first run makes it.
        settings = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        for statement in "import pyrltab", "from pyrltab import QLearning", "from pyrltab import *":
            code = f"import numpy, time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
            runs = [subprocess.check_output([sys.executable, "-c", code], env=settings) for _ in range(6)]
            print(f"| `{statement}` | {1e3 * min(map(float, runs)):.1f} |")


def main(quick: bool = False) -> None:
    steps = 2_000_000 if quick else 10_000_000
    print("| Simulator | Job | M steps/s | One Numba loop | Ratio |\n|---|---|---|---|---|")
    for task in TASKS:
        compare_simulators(task, steps)
    time_callers(steps // 2)
    time_saving(10_000 if quick else 1_000_000)
    time_imports()


if __name__ == "__main__":
    main()
