"""`rl.sweep`."""

import math
import os
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pyrltab._checks import thread_count, time_limit, whole
from pyrltab._progress import Progress
from pyrltab._resources import require_memory
from pyrltab._typing import Array, Ints
from pyrltab.agents.base import Agent
from pyrltab.agents.learning import stable_span
from pyrltab.errors import DivergenceWarning
from pyrltab.models.adapt import Stepped
from pyrltab.models.mdp import MDP
from pyrltab.sweeps.grid import Grid, blaming
from pyrltab.sweeps.pools import open_pool
from pyrltab.sweeps.result import SweepResult
from pyrltab.sweeps.runner import SweepRunner, table_bytes
from pyrltab.sweeps.scheduling import PartialResult, layout, output_bytes, run_all
from pyrltab.sweeps.spec import choose_seed, curve_key, make_spec, run_seeds
from pyrltab.sweeps.statistics import total_moments

FAILURES_SHOWN = 5

Metric = str | Callable[..., float] | Mapping[str, Callable[..., float]]


def sweep(
    agent: Agent | Mapping[str, Agent],
    env: Any,
    *,
    grid: Mapping[str, Any] | None = None,
    runs: int,
    episodes: int | None = None,
    steps: int | None = None,
    max_steps: float | None = None,
    stop_when_stable: int | None = None,
    seed: int | None = None,
    metrics: Metric | Sequence[Metric] | None = None,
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
            One that is stepped in Python is put back as it was after each run. A dict of them by name adds
            the axis "env".
        grid: `{key: values}`. Every combination is run. A key is a hyperparameter of at least one agent, or a
            keyword of the class, function or Gymnasium id that makes the environment; "agent.n" and "env.n"
            say which. Values in a dict are labelled by its keys.
        max_steps: replaces the time limit; `math.inf` lifts a table's.
        stop_when_stable: end a run once its greedy policy has not changed for this many steps.
        seed: fixes the runs' seeds. By default it is the agent's, if that was given one, and else fresh.
        metrics: any of "return", "length" and "reward"; and on a table "optimal_action", "estimate",
            "rms_error", "policy_value" and "regret". The default is "return", with "reward" before it on a
            table where no episode can end. A function of a run's table, or `{name: function}`, is a metric of
            your own; if it has a parameter `env`, it gets the environment too.
        points: how many bins a curve has, or the steps or episodes at which each ends. By default there
            is one for each episode, up to 1,000, or 100 of a step budget.
        keep_curves: False keeps only the statistics across runs, in memory that hardly grows with `runs`.
        keep_tables: keep each run's final `q`, or its `v` if it has none.
        threads: by default one for each core. With an executor, how many tasks that can run at once.
        executor: a `concurrent.futures` executor or a Dask `Client`, to run on instead of threads.
        checkpoint: a file that finished work is saved to, and that the same call resumes from.
        checkpoint_key: your name for this version of a simulator, rule or metric. A checkpoint compares it
            in place of their code and state, and asks for one if it cannot read those.
        progress: draw a bar. By default, only for long work on a terminal.

    Raises:
        TooLargeError: at once, if the results could not fit in memory.

    Warns:
        DivergenceWarning: if runs diverged. They are NaN in `curves`, and listed in `failures`.
    """
    began = time.perf_counter()
    cases, runs = Grid(agent, env, grid), whole("runs", runs, 1)
    templates = [template._core.spec for template in cases.agents.values()]
    threads = None if threads is None else thread_count(threads)
    chosen = "return" if metrics is None else metrics
    spec = make_spec(episodes, steps, max_steps, chosen, points, keep_curves, keep_tables)
    spec = spec._replace(stable_steps=max(stable_span(template, stop_when_stable) for template in templates))
    if shared := cases.axes.keys() & (spec.own_metrics.functions if spec.own_metrics else ()):
        raise ValueError(f"{min(shared)!r} names both an axis and a metric")
    saved = _open_checkpoint(checkpoint, checkpoint_key)
    seed = choose_seed(seed, *(template.options["seed"] for template in templates), saved and saved.seed)

    runner, first_seed = SweepRunner(spec, saved is not None), int(run_seeds(seed, 1)[0])
    for task in cases.tasks():
        with blaming(task.labels):
            runner.add_source(
                task.env if task.draw is None else task.draw(first_seed), task.draw, task.observes
            )
        if metrics is None and _is_continuing(runner.sources[-1].given, max_steps):
            runner.spec = spec = spec._replace(metrics=("reward", "return"))
        for labels, made in task.agents:
            with blaming(labels):
                runner.add(made)
            if len(runner.settings) in (
                1,
                cases.n_settings,
            ):  # the first can tell that the rest would not fit
                _require_room(runner, cases, runs, thread_count(threads) if executor is None else 0)
    seeds, gathered = run_seeds(seed, runs), PartialResult(runner, runs)
    if saved is not None:
        saved.attach(runner, gathered, seed, seeds)

    work = int(np.count_nonzero(~gathered.arrays["done"])) * int(spec.edges[-1])
    try:
        with (
            Progress(progress, work, spec.unit) as bar,
            open_pool(runner, runs, threads, executor, bar) as pool,
        ):
            run_all(pool, gathered, seeds, saved.keep_up if saved else lambda: None)
    finally:
        if saved is not None:
            saved.flush()

    result = _result(runner, gathered, cases, seed, seeds, time.perf_counter() - began)
    _warn_of_divergence(result)
    return result


def _is_continuing(env: Any, max_steps: float | None) -> bool:
    if not isinstance(env, MDP):
        return False
    return (
        not (env.max_steps if max_steps is None else time_limit(max_steps)) and not env._rows.terminated.any()
    )


def _open_checkpoint(path: str | os.PathLike[str] | None, key: Any) -> Any:
    if path is None:
        if key is not None:
            raise ValueError("checkpoint_key needs a checkpoint=")
        return None
    from pyrltab.sweeps.checkpoints import Checkpoint

    return Checkpoint(path, key)


def _require_room(runner: SweepRunner, cases: Grid, runs: int, threads: int) -> None:
    spec, n_settings = runner.spec, cases.n_settings
    jobs = runs * (n_settings if n_settings == cases.setting_at.size else n_settings + cases.setting_at.size)
    kept = {
        name: math.prod(shape) * np.dtype(kind).itemsize for name, (shape, kind) in layout(runner).items()
    }
    table = max(table_bytes(setting.template) for setting in runner.settings)
    outputs = max(output_bytes(spec, setting) for setting in runner.settings)
    moments = 24 * len(spec.metrics) * len(spec.edges)
    curves = sum(kept.pop(curve_key(spec.metrics, metric), 0) for metric in spec.metrics)
    needs = {
        "each run's curves": jobs * curves,
        "each run's table": jobs * kept.pop("tables", 0),
        "each run's seed and counts": jobs * sum(kept.values()) + 8 * runs,
        "statistics": n_settings * moments * (1 if spec.keep_curves else 2 + runs.bit_count()),
        "each setting's table": n_settings * table,
        "the runs in progress": min(threads, jobs) * (table + outputs),
    }
    remedies = ["fewer runs, settings or points"]
    remedies += ["keep_curves=False"] * spec.keep_curves + ["keep_tables=False"] * spec.keep_tables
    require_memory("this sweep", needs, f"use {', or '.join(remedies)}")


def _result(
    runner: SweepRunner, gathered: PartialResult, cases: Grid, seed: int, seeds: Ints, seconds: float
) -> SweepResult:
    spec, numbers = runner.spec, range(len(runner.settings))
    agents = [setting.template.spec for setting in runner.settings]
    gammas = np.unique([agent.gamma for agent in agents], return_inverse=True)[1]
    groups = np.column_stack([gammas, [agent.exploring_starts for agent in agents]]).astype(np.int64)
    by_setting = gathered.arrays | {"groups": groups}
    if not spec.keep_curves:
        by_setting["moments"] = np.stack([total_moments(gathered.moments, at, len(seeds)) for at in numbers])
    order = cases.setting_at.ravel()
    index: Any = ... if order.tolist() == list(numbers) else order  # which spares a copy
    kept = {
        name: array[index].reshape((*cases.shape, *array.shape[1:])) for name, array in by_setting.items()
    }
    return SweepResult(
        axes=cases.axes,
        env_axes=cases.env_axes,
        unused=cases.unused,
        metrics=spec.metrics,
        x=spec.edges[1:],
        unit=spec.unit,
        seed=seed,
        seeds=seeds,
        curves={metric: kept[curve_key(spec.metrics, metric)] for metric in spec.metrics if spec.keep_curves},
        run_steps=kept["steps"],
        compiled=not any(isinstance(source.env, Stepped) for source in runner.sources),
        seconds=seconds,
        **{name: kept.get(name) for name in ("tables", "stopped", "totals", "moments")},
        diverged=kept["diverged"],
        in_lanes=kept["in_lanes"],
        groups=kept["groups"],
    )


def _warn_of_divergence(result: SweepResult) -> None:
    if count := np.count_nonzero(result.diverged):
        shown = "; ".join(map(str, result._failures(FAILURES_SHOWN)))
        message = (
            f"{count:,} of {result.diverged.size:,} runs diverged, and are left out of the means: {shown}"
            f"{'; and more' if count > FAILURES_SHOWN else ''}. result.failures lists them"
        )
        warnings.warn(message, DivergenceWarning, stacklevel=3)
