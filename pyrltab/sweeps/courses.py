"""Check how long a sweep's runs are, where they report, and which seeds they get."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from pyrltab._checks import choice, flag, time_limit, whole
from pyrltab._typing import Ints
from pyrltab.sweeps.capacity import require_memory
from pyrltab.sweeps.scenes import METRICS, Course

DEFAULT_POINTS = {"episodes": 1000, "steps": 100}


def make_course(
    episodes: Any, steps: Any, max_steps: Any, metrics: Any, points: Any, keep_tables: Any
) -> Course:
    if (episodes is None) == (steps is None):
        raise ValueError("say how long each run is, with either episodes= or steps=")
    unit, budget = ("episodes", episodes) if steps is None else ("steps", steps)
    edges = _edges(whole(unit, budget, 1), DEFAULT_POINTS[unit] if points is None else points)
    time_limit(max_steps)
    names = metrics if isinstance(metrics, Iterable) and not isinstance(metrics, str) else [metrics]
    checked = tuple(dict.fromkeys(choice("metric", name, METRICS) for name in names))
    if not checked:
        raise ValueError(f"metrics is empty; choose from {', '.join(map(repr, METRICS))}")
    return Course(edges, steps is None, max_steps, checked, flag("keep_tables", keep_tables))


def _edges(budget: int, points: Any) -> Ints:
    if np.ndim(points) == 0:
        count = min(whole("points", points, 1, 2**31), budget)
        require_memory({f"{count:,} points": 32 * count}, "lower points=")
        index = np.arange(count + 1, dtype=np.int64)
        # index * budget // count, which could overflow as written
        return index * (budget // count) + index * (budget % count) // count
    ends = [whole("each of points", end, 0, budget) for end in np.asarray(points).tolist()]
    if (np.diff(ends) < 0).any():
        raise ValueError("points must not decrease: they are the steps or episodes done at each point")
    return np.unique(np.array([0, *ends, budget], np.int64))


def choose_seed(*candidates: Any) -> int:
    """The first that is not None, or else a fresh one."""
    given = next((seed for seed in candidates if seed is not None), None)
    return int.from_bytes(os.urandom(8)) >> 1 if given is None else whole("seed", given, 0, 2**64 - 1)


def run_seeds(seed: int, runs: int) -> Ints:
    """Asking for more runs keeps the first ones."""
    seeds = np.random.PCG64(seed).random_raw(runs)
    seeds >>= np.uint64(1)
    return seeds.view(np.int64)
