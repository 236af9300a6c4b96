"""`rl.sweep`."""

import math
import os
import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyrltab._checks import flag, thread_count, time_limit, whole
from pyrltab._progress import Progress
from pyrltab._typing import Array, Ints
from pyrltab.agents.base import Agent
from pyrltab.agents.worlds import Environment, environment
from pyrltab.errors import DivergenceWarning
from pyrltab.models.adapt import Stepped
from pyrltab.models.mdp import MDP
from pyrltab.sweeps import settings, tally
from pyrltab.sweeps.batches import table_bytes
from pyrltab.sweeps.capacity import require_memory
from pyrltab.sweeps.chunks import output_bytes
from pyrltab.sweeps.courses import choose_seed, make_course, run_seeds
from pyrltab.sweeps.ledger import Ledger, job_bytes
from pyrltab.sweeps.result import SweepResult
from pyrltab.sweeps.study import Study, drawer

MAX_SETTINGS = 100_000
FAILURES_SHOWN = 5


def sweep(
    agent: Agent | Mapping[str, Agent],
    env: Any,
    *,
    grid: Mapping[str, Any] | None = None,
    runs: int,
    episodes: int | None = None,
    steps: int | None = None,
    max_steps: float | None = None,
    seed: int | None = None,
    metrics: str | Sequence[str] | None = None,
    points: int | Sequence[int] | Array | None = None,
    keep_curves: bool = True,
    keep_tables: bool = False,
    threads: int | None = None,
    executor: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_key: str | None = None,
    progress: bool | None = None,
) -> SweepResult:
    """Run every setting of an agent from `runs` seeds, for so many `episodes` or `steps` each.

    Each run equals a fresh agent given `seed=int(result.seeds[run])`, bit for bit, wherever it ran.

    Args:
        agent: a template, which is left untouched; or a dict of them by name, which adds a leading axis.
        env: anything that `learn` takes; or a function of a run's seed that returns its environment.
            One that is stepped in Python is put back as it was after each run.
        grid: `{hyperparameter: values}`. Every combination is run. Values in a dict are labelled by its keys.
        max_steps: replaces the time limit; `math.inf` lifts a table's.
        seed: fixes the runs' seeds. By default it is the agent's, if that was given one, and else fresh.
        metrics: any of "return", "length" and "reward"; and on a table "optimal_action", "estimate",
            "rms_error", "policy_value" and "regret". The default is "return", with "reward" before it on a
            table where no episode can end.
        points: how many bins a curve has, or the steps or episodes at which each ends. By default there
            is one for each episode, up to 1,000, or 100 of a step budget.
        keep_curves: False keeps only the statistics across runs, in memory that hardly grows with `runs`.
        keep_tables: keep each run's final `q`, or its `v` if it has none.
        threads: by default one for each core. With an executor, how many tasks that can run at once.
        executor: a `concurrent.futures` executor or a Dask `Client`, to run on instead of threads.
        checkpoint: a file that finished work is saved to, and that the same call resumes from.
        checkpoint_key: your name for this version of a simulator. A checkpoint compares it in place of the
            simulator's code and state, and asks for one if it cannot read those.
        progress: draw a bar. By default, only for long work on a terminal.

    Raises:
        TooLargeError: at once, if the results could not fit in memory.

    Warns:
        DivergenceWarning: if runs diverged. They are NaN in `curves`, and listed in `failures`.
    """
    from pyrltab.sweeps.dispatch import open_pool, run_all

    began = time.perf_counter()
    templates, runs = settings.named_agents(agent).values(), whole("runs", runs, 1)
    threads = None if threads is None else thread_count(threads)
    course = make_course(
        episodes, steps, max_steps, "return" if metrics is None else metrics, points, keep_tables
    )
    axes, values = settings.read_grid(agent, grid)
    n_settings = whole("the number of settings", math.prod(map(len, axes.values())), 1, MAX_SETTINGS)
    saved = _open_checkpoint(checkpoint, checkpoint_key)
    seed = choose_seed(seed, *(template._options["seed"] for template in templates), saved and saved.seed)

    draw = drawer(env)
    first_env = environment(env if draw is None else draw(int(run_seeds(seed, 1)[0])))
    if metrics is None and _is_continuing(first_env, max_steps):
        course = course._replace(metrics=("reward", *course.metrics))
    study = Study(first_env, draw, course, flag("keep_curves", keep_curves), saved is not None)
    for setting, made in settings.make_agents(agent, axes, values):
        with settings.blaming(setting):
            study.add(made)
        if len(study.scenes) in (1, n_settings):  # the first can tell that the rest would not fit
            _require_room(study, n_settings, runs, thread_count(threads) if executor is None else 0)
    seeds, ledger = run_seeds(seed, runs), Ledger(study, runs)
    if saved is not None:
        saved.attach(study, ledger, seed, seeds)

    work = (n_settings * runs - int(np.count_nonzero(ledger.arrays["done"]))) * int(course.edges[-1])
    try:
        with (
            Progress(progress, work, course.unit) as bar,
            open_pool(study, runs, threads, executor, bar) as pool,
        ):
            run_all(pool, ledger, seeds, saved.keep_up if saved else lambda: None)
    finally:
        if saved is not None:
            saved.flush()

    result = _result(study, ledger, axes, seed, seeds, time.perf_counter() - began)
    _warn_of_divergence(result)
    return result


def _is_continuing(env: Environment, max_steps: float | None) -> bool:
    limit = env.max_steps if max_steps is None else time_limit(max_steps)
    return isinstance(env, MDP) and not limit and not env.outcomes.terminated.any()


def _open_checkpoint(path: str | os.PathLike[str] | None, key: Any) -> Any:
    if path is None:
        if key is not None:
            raise ValueError("checkpoint_key needs a checkpoint=")
        return None
    from pyrltab.sweeps.checkpoints import Checkpoint

    return Checkpoint(path, key)


def _require_room(study: Study, n_settings: int, runs: int, threads: int) -> None:
    course, jobs, kept = study.course, n_settings * runs, job_bytes(study)
    table = max(table_bytes(scene.template) for scene in study.scenes)
    outputs = max(output_bytes(study, scene) for scene in study.scenes)
    moments = 24 * len(course.metrics) * len(course.edges)
    curves, tables = sum(kept.pop(metric, 0) for metric in course.metrics), kept.pop("tables", 0)
    needs = {
        "each run's curves": jobs * curves,
        "each run's table": jobs * tables,
        "each run's seed and counts": jobs * sum(kept.values()) + 8 * runs,
        "statistics": n_settings * moments * (1 if study.keep_curves else 2 + runs.bit_count()),
        "each setting's table": n_settings * table,
        "the runs in progress": min(threads, jobs) * (table + outputs),
    }
    remedies = ["fewer runs, settings or points"]
    remedies += ["keep_curves=False"] * study.keep_curves + ["keep_tables=False"] * course.keep_tables
    require_memory(needs, f"use {', or '.join(remedies)}")


def _result(
    study: Study, ledger: Ledger, axes: settings.Axes, seed: int, seeds: Ints, seconds: float
) -> SweepResult:
    course, shape = study.course, tuple(map(len, axes.values()))
    kept = {name: array.reshape(*shape, *array.shape[1:]) for name, array in ledger.arrays.items()}
    moments = None
    if not study.keep_curves:
        totals = np.stack([tally.total(ledger.forest, at, len(seeds)) for at in range(len(study.scenes))])
        moments = totals.reshape(*shape, *totals.shape[1:])
    return SweepResult(
        axes=axes,
        metrics=course.metrics,
        x=course.edges[1:],
        unit=course.unit,
        seed=seed,
        seeds=seeds,
        curves={metric: kept[metric] for metric in course.metrics if study.keep_curves},
        tables=kept.get("tables"),
        diverged=kept["diverged"],
        run_steps=kept["steps"],
        in_lanes=kept["in_lanes"],
        groups=_groups(study).reshape(*shape, 2),
        totals=kept.get("totals"),
        compiled=not isinstance(study.env, Stepped),
        seconds=seconds,
        moments=moments,
    )


def _groups(study: Study) -> Ints:
    """(settings, 2), a number for each gamma, and whether episodes begin at random pairs."""
    settings = [scene.template._settings for scene in study.scenes]
    gammas = np.unique([own["gamma"] for own in settings], return_inverse=True)[1]
    return np.column_stack([gammas, [own["exploring_starts"] for own in settings]]).astype(np.int64)


def _warn_of_divergence(result: SweepResult) -> None:
    if count := np.count_nonzero(result.diverged):
        shown = "; ".join(map(str, result._failures(FAILURES_SHOWN)))
        message = (
            f"{count:,} of {result.diverged.size:,} runs diverged, and are left out of the means: {shown}"
            f"{'; and more' if count > FAILURES_SHOWN else ''}. result.failures lists them"
        )
        warnings.warn(message, DivergenceWarning, stacklevel=3)
