"""Shapes and calls that nothing was tuned on, each beside the obvious Numba loop, worst first."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numba
import numba_baseline
import numpy as np
from control import RULES
from tasks import Task, random_task
from timing import GAMMA, print_table, race

import pyrltab as rl

Row = tuple[float, str, str]


def shapes(quick: bool) -> Iterator[Task]:
    yield random_task(2, 1, 2)
    yield random_task(2, 2, 1)
    yield random_task(100, 40, 3)
    yield random_task(20, 1000, 2)
    yield random_task(200, 4, 200)
    yield random_task(100, 4, 2, termination=1.0)._replace(name="episodes of one step")
    for states in (10_000,) if quick else (100_000, 1_000_000, 10_000_000):
        yield random_task(states, 4, 2)


def shape_rows(steps: int, quick: bool) -> Iterator[Row]:
    for task in shapes(quick):
        budget = steps // (1 + task.mdp.n_actions // 50)
        agent = partial(rl.QLearning, gamma=GAMMA, seed=0)
        runs = 8 if task.mdp.n_states > 1_000_000 else 32
        numba_baseline.run(numba_baseline.Q_LEARNING, *task.tables, 10)
        run, sweep, peer = race(
            lambda: agent().learn(task.mdp, steps=budget),  # noqa: B023
            partial(rl.sweep, agent(), task.mdp, runs=runs, steps=budget // 4, threads=1),
            partial(numba_baseline.run, numba_baseline.Q_LEARNING, *task.tables, budget),
            rounds=2,
        )
        for interface, each in (("`learn`", run.seconds), ("`sweep`", sweep.seconds * 4 / runs)):
            yield (
                peer.seconds / each,
                f"Q-learning, {interface}, {task.name}",
                f"{each / budget * 1e9:.1f} ns a step",
            )


def short_call_rows() -> Iterator[Row]:
    task, calls = random_task(50, 4, 2, termination=0.1), 2000
    agent = rl.QLearning(gamma=GAMMA, seed=0)

    def repeated(job: Callable[[], Any]) -> None:
        for _ in range(calls):
            job()

    loop = partial(numba_baseline.run, numba_baseline.Q_LEARNING, *task.tables, 10)
    log = agent.learn(task.mdp, steps=10, record=True).experience
    jobs = {
        "`learn`": partial(agent.learn, task.mdp, steps=10),
        "`replay`": partial(agent.replay, log),
        "a new agent and `learn`": lambda: rl.QLearning(gamma=GAMMA, seed=0).learn(task.mdp, steps=10),
    }
    for name, job in jobs.items():
        ours, peer = race(partial(repeated, job), partial(repeated, loop))
        yield (
            peer.seconds / ours.seconds,
            f"{name}, 10 steps a call",
            f"{ours.seconds / calls * 1e6:.0f} us a call",
        )


@numba.njit
def replay_loop(q: Any, state: Any, action: Any, reward: Any, next_state: Any, terminated: Any) -> None:
    for row in range(len(state)):
        top = q[next_state[row], 0]
        for other in range(1, q.shape[1]):
            top = max(top, q[next_state[row], other])
        target = reward[row] + (0.0 if terminated[row] else GAMMA * top)
        q[state[row], action[row]] += 0.1 * (target - q[state[row], action[row]])


def replay_rows(steps: int) -> Iterator[Row]:
    for states, actions in ((2, 2), (1000, 4), (100, 100), (1_000_000, 4)):
        mdp = rl.envs.RandomMDP(states, actions, 2, termination=0.02)
        log = rl.QLearning(gamma=GAMMA, epsilon=0.5, seed=0).learn(mdp, steps=steps, record=True).experience
        columns = log.state, log.action, log.reward, log.next_state, log.terminated

        def loop() -> np.ndarray:
            q = np.zeros(mdp.legal.shape)  # noqa: B023
            replay_loop(q, *columns)  # noqa: B023
            return q

        ours, peer = race(partial(replayed, rl.QLearning, log), loop)
        assert np.allclose(ours.result, peer.result)
        name = f"Q-learning, `replay`, {states:,} x {actions}"
        yield peer.seconds / ours.seconds, name, f"{ours.seconds / steps * 1e9:.1f} ns a row"


def replayed(kind: Any, log: rl.Experience) -> np.ndarray:
    return kind(gamma=GAMMA).replay(log).q


def interface_rows(steps: int) -> Iterator[list[str]]:
    """Every agent through every driver, in nanoseconds a step."""
    mdp = random_task(200, 4, 2).mdp
    prediction = (rl.TD, rl.NStepTD, rl.TDLambda, rl.LambdaReturn, rl.MonteCarlo)
    agents = {
        kind.__name__: partial(kind, gamma=GAMMA, alpha=0.1) for kind in (rl.QLearning, rl.Sarsa, *prediction)
    }
    for name, make in (agents | {name: make for name, (make, _) in RULES.items()}).items():
        budget = steps // 40 if name.startswith(("Dyna", "Prioritized")) else steps
        log = make().learn(mdp, steps=budget, record=True).experience
        times = race(
            lambda: make().learn(mdp, steps=budget),  # noqa: B023
            lambda: make().replay(log),  # noqa: B023
            partial(rl.sweep, make(), mdp, runs=32, steps=budget // 32, threads=1),
        )
        cells = [timed.seconds / budget for timed in times] + [stepwise_seconds(make, log)]
        yield [name, *(f"{seconds * 1e9:.0f}" for seconds in cells)]


def stepwise_seconds(make: Any, log: rl.Experience) -> float:
    agent = make(n_states=log.n_states, n_actions=log.n_actions)
    columns = log.state, log.action, log.reward, log.next_state, log.terminated, log.truncated
    rows = list(zip(*(column[:100_000].tolist() for column in columns), strict=True))
    began = time.perf_counter()
    for state, action, reward, next_state, terminated, truncated in rows:
        agent.act(state)
        agent.update(state, action, reward, next_state, terminated, truncated)
    return (time.perf_counter() - began) / len(rows)


def long_run(steps: int) -> Iterator[list[str]]:
    agent = rl.QLearning(gamma=GAMMA, seed=0)
    tracemalloc.start()
    began = time.perf_counter()
    history = agent.learn(rl.envs.CliffWalking(), steps=steps)
    seconds, peak = time.perf_counter() - began, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield [f"{history.steps:,}", f"{history.episodes:,}", f"{seconds:.0f}", f"{peak / 1e6:.0f}"]


def main(quick: bool = False) -> None:
    steps = 100_000 if quick else 4_000_000
    rows = sorted([*shape_rows(steps, quick), *short_call_rows(), *replay_rows(steps)])
    cells = ([name, f"{ratio:.2f}x", cost] for ratio, name, cost in rows)
    print_table("Speed over the Numba loop's, worst first", ["Job", "Ratio", "Cost"], cells)
    header = ["Agent", "`learn`", "`replay`", "`sweep`", "`act` + `update`"]
    print_table("Nanoseconds a step, 200 states x 4 actions", header, interface_rows(steps // 2))
    header = ["Steps", "Episodes", "Seconds", "Peak allocated, MB"]
    print_table("One long run on the cliff", header, long_run(10**7 if quick else 10**10))


if __name__ == "__main__":
    main()
