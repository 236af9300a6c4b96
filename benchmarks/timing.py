"""Timing and reporting shared by the benchmarks."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import gymnasium

GAMMA = 0.99
TIME_LIMIT = 200
GYM_TASKS = {"FrozenLake 8x8": "FrozenLake8x8-v1", "CliffWalking": "CliffWalking-v1", "Taxi": "Taxi-v4"}


class Timed(NamedTuple):
    seconds: float
    result: Any


def race(*jobs: Callable[[], Any], rounds: int = 3) -> list[Timed]:
    """Each job's best time. They take turns, so that a noisy moment does not fall on one of them alone."""
    best = [Timed(math.inf, None)] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            began = time.perf_counter()
            result = job()
            best[index] = Timed(min(best[index].seconds, time.perf_counter() - began), result)
    return best


def gym_task(name: str) -> Any:
    return gymnasium.make(GYM_TASKS[name], max_episode_steps=TIME_LIMIT)


def geometric_mean(values: Iterable[float]) -> float:
    logs = [math.log(value) for value in values]
    return math.exp(sum(logs) / len(logs))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A Markdown table, printed a row at a time."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
