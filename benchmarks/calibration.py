"""How often the intervals from logs hold, and how much `rl.improve` gains, where the truth is known.

python benchmarks/calibration.py [--quick] [part of a task's name ...]
"""

import sys
import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from log_tasks import HELD_OUT, TUNED_ON, Task
from timing import print_table

import pyrltab as rl

METHODS = (None, "model-based", "doubly-robust", "weighted", "per-decision", "ordinary")


class Coverage(NamedTuple):
    """`covered` is a share of the supported estimates, and NaN if there are none."""

    covered: float
    supported: float
    width: float

    def __str__(self) -> str:
        return (
            f"{self.covered:.0%} of {self.supported:.0%}, {float(f'{self.width:.2g}'):g}"
            if self.supported
            else "unsupported"
        )


class Gains(NamedTuple):
    """Shares of the gap from the logger to the optimum, and of logs with a claim of a gain."""

    mean: float
    worst: float
    claims: float
    false_claims: float
    coverage: Coverage


def coverage(estimates: list[rl.Estimate], truths: Iterable[float]) -> Coverage:
    rows = np.array(
        [(*one.interval, truth) for one, truth in zip(estimates, truths, strict=True) if one.supported]
    )
    if not len(rows):
        return Coverage(np.nan, 0, np.nan)
    low, high, truth = rows.T
    return Coverage(
        np.mean((low <= truth) & (truth <= high)), len(rows) / len(estimates), np.median(high - low)
    )


def estimates(task: Task, logs: list[rl.Experience], method: str | None) -> Coverage:
    found, is_sampled = [], method not in (None, "model-based")
    with warnings.catch_warnings(action="ignore", category=rl.SupportWarning):
        for log in logs:
            behavior = log.behavior_policy() if is_sampled and not task.has_propensities else None
            try:
                found.append(
                    rl.estimate(log, task.target, task.gamma, method=method, behavior=behavior, resamples=400)
                )
            except ValueError as refusal:
                found.append(rl.Estimate(np.nan, (-np.inf, np.inf), 0, 0, "", 0.95, str(refusal)))
    return coverage(found, [task.value(task.target[task.shown])] * len(logs))


def followed(task: Task, result: rl.Improvement) -> np.ndarray:
    """The logger acts in unseen states. If it saw more than the state, also where there is no advice."""
    is_own = result.advice >= 0 if result.gain.method == "doubly-robust" else result.counts.any(axis=1)
    return np.where(is_own[task.shown, None], result.policy[task.shown], task.logger)


def gains(task: Task, logs: list[rl.Experience]) -> Gains:
    results, before = [rl.improve(log, task.gamma) for log in logs], task.value(task.logger)
    true = np.array([task.value(followed(task, result)) - before for result in results])
    is_claimed = np.array([result.gain.interval[0] > 0 for result in results])
    closed = true / (task.optimum - before) if task.optimum > before + 1e-9 else np.full(len(true), np.nan)
    intervals = coverage([result.gain for result in results], true)
    return Gains(
        closed.mean(), closed.min(), is_claimed.mean(), np.mean(is_claimed & (true <= 1e-9)), intervals
    )


def main(quick: bool = False, parts: list[str] | None = None) -> None:
    by_method, improved = [], []
    for name, make in (TUNED_ON | {f"*{name}": make for name, make in HELD_OUT.items()}).items():
        if parts and not any(part in name for part in parts):
            continue
        task = make()
        count = 1500 if task.episodes <= 30 else 200 if task.episodes < 10_000 else 50
        logs = [task.log(seed) for seed in range(2 if quick else count)]
        by_method.append((name, *(estimates(task, logs, method) for method in METHODS)))
        mean, worst, claims, false_claims, intervals = gains(task, logs)
        closed = "no gap" if np.isnan(mean) else f"{mean:.2f} / {worst:.2f}"
        improved.append((name, closed, f"{claims:.0%}", f"{false_claims:.1%}", intervals))
    title = "Coverage, of the share of logs that supported an estimate, and the median width"
    print_table(title, ["Task, episodes", "default", *METHODS[1:]], by_method)
    header = [
        "Task, episodes",
        "Gap closed, mean / worst",
        "Claims a gain",
        "Claims one falsely",
        "Its interval",
    ]
    print_table("rl.improve", header, improved)


if __name__ == "__main__":
    main("--quick" in sys.argv, [part for part in sys.argv[1:] if part != "--quick"])
