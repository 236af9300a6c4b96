"""A user's rule beside hand-tuned Numba, and a table that grows beside a defaultdict."""

import random
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numba_baseline
import numpy as np
from learning import check_learned
from tasks import Task, gym_tasks, random_task
from timing import GAMMA, geometric_mean, print_table, race

import pyrltab as rl

RUNS = 16


def q_learning(agent: Any, step: Any) -> None:
    s, a = step.state, step.action
    ahead = 0.0 if step.terminated else agent.q[step.next_state].max()
    agent.q[s, a] += agent.alpha * (step.reward + agent.gamma * ahead - agent.q[s, a])


Compiled, InPython = rl.rule(q_learning), rl.rule(q_learning, compile=False)


def one_run(kind: Any, task: Task, steps: int) -> Any:
    agent = kind(gamma=GAMMA, seed=0)
    agent.learn(task.mdp, steps=steps)
    return agent.q


def rule_rows(tasks: list[Task], steps: int, check: bool) -> Iterator[list[str]]:
    ratios = []
    for task in tasks:
        began = time.perf_counter()
        one_run(Compiled, task, 1)
        compiling = time.perf_counter() - began
        baseline = partial(numba_baseline.run, numba_baseline.Q_LEARNING, *task.tables)
        baseline(10)
        sweep = partial(rl.sweep, Compiled(gamma=GAMMA), task.mdp, runs=RUNS, steps=steps // 4)
        numba, own, one, two, python = race(
            partial(baseline, steps),
            partial(one_run, Compiled, task, steps),
            partial(sweep, threads=1),
            partial(sweep, threads=2),
            partial(one_run, InPython, task, steps // 1000),
        )
        if check:
            check_learned("the rule", task, [own.result])
        ratios.append(numba.seconds / own.seconds)
        yield [
            task.name,
            f"{steps / numba.seconds / 1e6:.0f}",
            f"{steps / own.seconds / 1e6:.0f} ({ratios[-1]:.2f}x)",
            f"{one.seconds / two.seconds:.2f}x",
            f"{steps / 1000 / python.seconds / 1e6:.2f}",
            f"{compiling:.2f} s" if compiling > 0.01 else "reused",
        ]
    yield ["**Geometric mean**", "", f"{geometric_mean(ratios):.2f}x", "", "", ""]


def grown(states: list[Any]) -> Any:
    agent = rl.QLearning(gamma=GAMMA, states="any", n_actions=4, seed=0)
    for state, following in pairwise(states):
        agent.update(state, agent.act(state), 1.0, following, False)
    return agent


def by_defaultdict(states: list[Any]) -> None:
    q, chance = defaultdict(lambda: np.zeros(4)), random.Random(0)
    for state, following in pairwise(states):
        row = q[state]
        action = chance.randrange(4) if chance.random() < 0.1 else row.argmax()
        row[action] += 0.1 * (1.0 + GAMMA * q[following].max() - row[action])


def growing_rows(steps: int) -> Iterator[list[str]]:
    for side in 10, 100, 1000:
        states = list(map(tuple, np.random.default_rng(0).integers(side, size=(steps, 2)).tolist()))
        ours, theirs = race(partial(grown, states), partial(by_defaultdict, states))
        times = (f"{each.seconds / steps * 1e9:,.0f} ns" for each in (ours, theirs))
        yield [f"{ours.result.n_states:,}", *times, f"{theirs.seconds / ours.seconds:.1f}x"]


def memory_rows(most: int) -> Iterator[list[str]]:
    agent = rl.QLearning(gamma=GAMMA, states="any", n_actions=4)
    tracemalloc.start()
    for count in range(1, most + 1):
        agent.act((count, 0))
        if count in (most // 100, most // 10, most):
            yield [f"{count:,}", *(f"{size / count:.0f}" for size in tracemalloc.get_traced_memory())]
    tracemalloc.stop()


def main(quick: bool) -> None:
    tasks = [*gym_tasks(), random_task(30, 2, 2), random_task(150, 8, 4), random_task(40, 20, 3)]
    header = ["Task", "Numba", "The rule", "Two threads over one", "In Python", "Compiling"]
    print_table("A user's Q-learning", header, rule_rows(tasks, 10**4 if quick else 10**7, not quick))
    header = ["States met", "`act` + `update`", "`defaultdict` and NumPy", "Ratio"]
    print_table("A table that grows", header, growing_rows(1000 if quick else 10**6))
    print_table("Its memory", ["States", "Bytes each", "At the peak"], memory_rows(1000 if quick else 10**7))
