"""`rl.sweep_batch`: batch TD and batch Monte Carlo across runs, as the batch grows."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyrltab._checks import flag, number, whole
from pyrltab._progress import Progress
from pyrltab._resources import require_memory
from pyrltab._typing import Array
from pyrltab.agents.prediction import TD
from pyrltab.logs.batch import batch_mc, batch_td
from pyrltab.models.adapt import as_mdp
from pyrltab.solvers import evaluate
from pyrltab.sweeps.result import SweepResult
from pyrltab.sweeps.spec import choose_seed, make_spec, run_seeds

METHODS = ("batch TD", "batch Monte Carlo")


def sweep_batch(
    env: Any,
    *,
    gamma: float,
    runs: int,
    episodes: int,
    policy: Any = None,
    first_visit: bool = True,
    initial: float = 0.0,
    seed: int | None = None,
    points: int | Sequence[int] | Array | None = None,
    progress: bool | None = None,
) -> SweepResult:
    """At each point of each run, apply `rl.batch_td` and `rl.batch_mc` to all the episodes so far.

    The result has the axis "agent", the metrics "rms_error" and "estimate", and the final tables. With the
    same seed and policy, its runs see the episodes that `rl.sweep` shows to a prediction agent.
    """
    began, mdp, runs = time.perf_counter(), as_mdp(env), whole("runs", runs, 1)
    spec = make_spec(episodes, None, None, ("rms_error", "estimate"), points, True, True)
    first_visit, initial, ends = (
        flag("first_visit", first_visit),
        number("initial", initial),
        spec.edges[1:],
    )
    require_memory(
        "this sweep",
        {"curves and tables": 16 * runs * (2 * len(ends) + mdp.n_states)},
        "use fewer runs or points",
    )
    walker, exact = TD(gamma=gamma, policy=policy), evaluate(mdp, policy, gamma).v
    seed, scored = choose_seed(seed), np.flatnonzero(mdp.reachable & ~mdp.terminal)
    seeds, shape = run_seeds(seed, runs), (len(METHODS), runs)
    errors, estimates = np.empty((2, *shape, len(ends)))
    tables, steps = np.empty((*shape, mdp.n_states)), np.empty(shape, np.int64)

    with Progress(progress, runs * len(ends), "batches") as bar:
        for run, run_seed in enumerate(seeds.tolist()):
            log = (
                walker.fresh(seed=run_seed)
                .learn(mdp, episodes=episodes, record=True, progress=False)
                .experience
            )
            assert log is not None
            values, steps[:, run], logged = tables[:, run], len(log), log.episodes
            for point, end in enumerate(ends.tolist()):
                batch = logged[:end]
                values[0] = batch_td(batch, gamma, initial=initial)
                values[1] = batch_mc(batch, gamma, first_visit, initial=initial)
                errors[:, run, point] = np.square(values - exact).take(scored, axis=1).sum(axis=1)
                estimates[:, run, point] = values @ mdp.start
                bar.advance(1)
    return SweepResult(
        axes={"agent": METHODS},
        metrics=spec.metrics,
        x=ends,
        unit=spec.unit,
        seed=seed,
        seeds=seeds,
        curves={"rms_error": np.sqrt(errors / len(scored)), "estimate": estimates},
        tables=tables,
        diverged=np.zeros(shape, np.bool_),
        run_steps=steps,
        in_lanes=np.zeros(shape, np.bool_),
        groups=np.zeros((len(METHODS), 2), np.int64),
        compiled=True,
        seconds=time.perf_counter() - began,
    )
