"""`rl.sweep`."""

import math
import os
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

import numpy as np

from pyrltab._checks import thread_count, time_limit, whole
from pyrltab._progress import Progress
from pyrltab._resources import require_memory
from pyrltab._typing import Array, Ints
from pyrltab.agents.base import Agent
from pyrltab.agents.learning import stable_span
from pyrltab.envs.bandits import DriftingBandit
from pyrltab.errors import DivergenceWarning
from pyrltab.models.compiled_env import CompiledEnv
from pyrltab.models.games.game import Game
from pyrltab.models.mdp import MDP
from pyrltab.sweeps.games.grid import GameGrid, has_lineups
from pyrltab.sweeps.games.result import GameSweepResult, by_player
from pyrltab.sweeps.games.runner import GameRunner
from pyrltab.sweeps.grid import Grid, blaming
from pyrltab.sweeps.pools import open_pool
from pyrltab.sweeps.result import SweepResult
from pyrltab.sweeps.runner import SweepRunner, table_bytes
from pyrltab.sweeps.scheduling import PartialResult, output_bytes, run_all
from pyrltab.sweeps.spec import choose_seed, curve_key, make_spec, run_seeds
from pyrltab.sweeps.statistics import total_moments

FAILURES_SHOWN = 5

Metric = str | Callable[..., float] | Mapping[str, Callable[..., float]]


@overload
def sweep(agent: Agent | Mapping[str, Agent], env: Any, *, runs: int, **options: Any) -> SweepResult: ...
@overload
def sweep(
    agent: Sequence[Any] | Mapping[str, Sequence[Any]], env: Any, *, runs: int, **options: Any
) -> GameSweepResult: ...
def sweep(  # type: ignore[misc]
    agent: Agent | Sequence[Any] | Mapping[str, Agent | Sequence[Any]],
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
) -> SweepResult | GameSweepResult:
    """Run every setting of an agent from `runs` seeds, for so many `episodes` or `steps` each.

    Each run equals a fresh agent given `seed=int(result.seeds[run])`, bit for bit, wherever it ran. It
    returns a `SweepResult`, or for a game a `GameSweepResult`.

    Args:
        agent: a template, which is left untouched; or a dict of them by name, which adds a leading axis.
            For a game, each is a list of players as `play` takes it, and "1.alpha" is a key for seat 1.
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
            "rms_error", "value_error", "policy_value", "regret" and "cumulative_regret"; in a game,
            "policy_value" and "exploitability". The default is "return", or "reward" where no episode can
            end. A function of a run's table, or `{name: function}`, is a metric of your own; if it has a
            parameter `env`, it gets the environment too.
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
    is_game = has_lineups(agent)
    cases, runs = (GameGrid if is_game else Grid)(agent, env, grid), whole("runs", runs, 1)
    templates = [template._core.spec for template in cases.templates]
    threads = None if threads is None else thread_count(threads)
    chosen = "return" if metrics is None else metrics
    spec = make_spec(episodes, steps, max_steps, chosen, points, keep_curves, keep_tables)
    if stop_when_stable is not None:
        spans = (stable_span(template, stop_when_stable) for template in templates if not is_game)
        spec = spec._replace(stable_steps=max(spans, default=whole("stop_when_stable", stop_when_stable, 1)))
    if shared := cases.axes.keys() & (spec.own_metrics.functions if spec.own_metrics else ()):
        raise ValueError(f"{min(shared)!r} names both an axis and a metric")
    saved = _open_checkpoint(checkpoint, checkpoint_key)
    seed = choose_seed(seed, *(template.options["seed"] for template in templates), saved and saved.seed)

    runner = (GameRunner if is_game else SweepRunner)(spec, saved is not None)
    first_seed = int(run_seeds(seed, 1)[0])
    for task in cases.tasks():
        with blaming(task.labels):
            runner.add_source(
                task.env if task.draw is None else task.draw(first_seed), task.draw, task.observes
            )
        if metrics is None and _is_continuing(runner.sources[-1].given, max_steps):
            runner.measure_reward()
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
    _warn_of_divergence(result.player(0) if isinstance(result, GameSweepResult) else result)
    return result


def _is_continuing(env: Any, max_steps: float | None) -> bool:
    if not isinstance(env, MDP | Game | DriftingBandit):
        return False
    if env.max_steps if max_steps is None else time_limit(max_steps):
        return False
    table = env._joint if isinstance(env, Game) else env
    return not isinstance(table, MDP) or not table._rows.terminated.any()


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
        name: math.prod(shape) * np.dtype(kind).itemsize for name, (shape, kind) in runner.layout().items()
    }
    table = max(sum(map(table_bytes, setting.templates)) for setting in runner.settings)
    outputs = max(output_bytes(spec, setting) for setting in runner.settings)
    moments = 24 * len(spec.metrics) * len(spec.edges)
    curves = sum(kept.pop(curve_key(spec.metrics, metric), 0) for metric in spec.metrics)
    needs = {
        "each run's curves": jobs * curves,
        "each run's table": jobs * sum(kept.pop(name) for name in list(kept) if name.startswith("tables")),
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
) -> SweepResult | GameSweepResult:
    spec, numbers = runner.spec, range(len(runner.settings))
    agents = [each.spec for setting in runner.settings for each in setting.templates]
    gammas = np.unique([agent.gamma for agent in agents], return_inverse=True)[1]
    groups = np.column_stack([gammas, [agent.exploring_starts for agent in agents]]).astype(np.int64)
    is_game = isinstance(runner, GameRunner)
    by_setting = gathered.arrays | {"groups": groups.reshape(len(numbers), -1, 2) if is_game else groups}
    if not spec.keep_curves:
        by_setting["moments"] = np.stack([total_moments(gathered.moments, at, len(seeds)) for at in numbers])
    order = cases.setting_at.ravel()
    index: Any = ... if order.tolist() == list(numbers) else order  # which spares a copy
    kept = {
        name: array[index].reshape((*cases.shape, *array.shape[1:])) for name, array in by_setting.items()
    }
    shared: dict[str, Any] = {"axes": cases.axes, "env_axes": cases.env_axes, "unused": cases.unused}
    shared |= {"x": spec.edges[1:], "unit": spec.unit, "seed": seed, "seeds": seeds, "seconds": seconds}
    shared["compiled"] = all(isinstance(source.env, MDP | CompiledEnv | Game) for source in runner.sources)
    keys = [curve_key(spec.metrics, metric) for metric in spec.metrics]
    if isinstance(runner, GameRunner):
        kept = {name: array for name, array in kept.items() if name != "stopped" or spec.stable_steps}
        return by_player(kept, shared, runner.asked.metrics, keys)
    shared |= {name: kept.get(name) for name in ("tables", "stopped", "totals", "moments")}
    return SweepResult(
        **shared,
        metrics=spec.metrics,
        curves={
            metric: kept[key] for metric, key in zip(spec.metrics, keys, strict=True) if spec.keep_curves
        },
        run_steps=kept["steps"],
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
