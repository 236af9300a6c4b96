"""`rl.sweep`."""

import itertools
import os
from types import SimpleNamespace
from typing import Any

import numpy as np

from pyrltab._checks import thread_count
from pyrltab.agents.worlds import environment
from pyrltab.sweeps.batches import run_jobs
from pyrltab.sweeps.scenes import Course, make_scene


def sweep(
    agent: Any,
    env: Any,
    *,
    grid: Any = None,
    runs: int,
    episodes: int | None = None,
    steps: int | None = None,
    max_steps: float | None = None,
    seed: int | None = None,
    metrics: Any = ("return",),
    points: int | None = None,
    keep_tables: bool = False,
    threads: int | None = None,
) -> Any:
    from concurrent.futures import ThreadPoolExecutor

    budget = episodes or steps or 0
    points = min(budget, points or (1000 if episodes else 100))
    edges = np.arange(points + 1) * budget // points
    course = Course(edges, steps is None, max_steps, tuple(metrics), keep_tables)
    grid, env, truths = grid or {}, environment(env), {}
    settings = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    scenes = [make_scene(agent.fresh(**setting), env, course, truths) for setting in settings]
    entropy = int.from_bytes(os.urandom(8)) if seed is None else seed
    seeds = (np.random.SeedSequence(entropy).generate_state(runs, np.uint64) >> np.uint64(1)).astype(np.int64)
    chunks = [
        (scene, part) for scene in scenes for part in np.array_split(seeds, min(runs, thread_count(threads)))
    ]
    with ThreadPoolExecutor(thread_count(threads)) as pool:
        parts = list(
            pool.map(lambda chunk: run_jobs([chunk[0]] * len(chunk[1]), chunk[1], course, id), chunks)
        )
    shape = (*map(len, grid.values()), runs)
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    joined = {name: array.reshape(*shape, *array.shape[1:]) for name, array in joined.items()}
    return SimpleNamespace(
        curves={metric: joined[metric] for metric in metrics},
        x=edges[1:],
        seeds=seeds,
        steps=int(joined["steps"].sum()),
        tables=joined.get("tables"),
    )
