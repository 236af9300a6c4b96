"""Run a list of jobs on the calling thread."""

from collections.abc import Callable, Sequence

import numpy as np

from pyrltab._engine import FAULTS, MOST_LANES, SHARED_ARRAYS, Batch, Scenario
from pyrltab._pace import Pace
from pyrltab._typing import Array, Ints
from pyrltab.agents import faults
from pyrltab.agents.base import Agent
from pyrltab.agents.learning import enter, pace_for
from pyrltab.models.adapt import Stepped, as_mdp
from pyrltab.solvers import start_values
from pyrltab.sweeps import tiers
from pyrltab.sweeps.scenes import POLICY_METRICS, Course, Scene, scoring_horizon

LANE_MEMORY = 2**31  # the bytes of tables that one thread may keep in flight
CACHE_BYTES = 2**22

Outputs = dict[str, Array]
Repeats = Sequence[tuple[Scene, int]]
Report = Callable[[int], object]


def run_jobs(repeats: Repeats, seeds: Ints, course: Course, report: Report) -> Outputs:
    """Run each scene so many times, each job from its own seed. The scenes share a key.

    `report` is told of the steps or episodes done, about twenty times a second, and may raise to stop.
    Returns a row for each job in each metric, in "steps", "diverged", "in_lanes" and, if kept, "totals"
    and "tables". The rows of a run that diverged are NaN.
    """
    first, jobs, points = repeats[0][0], len(seeds), len(course.edges) - 1
    outputs: Outputs = {metric: np.empty((jobs, points)) for metric in course.metrics}
    outputs.update(steps=np.zeros(jobs, np.int64), faults=np.zeros((jobs, 2), np.int64))
    outputs["in_lanes"] = np.zeros(jobs, np.bool_)
    if POLICY_METRICS & outputs.keys():
        outputs["policies"] = np.zeros((jobs, points, len(first.template._arrays["values"])), np.int32)
    if course.needs_totals:
        outputs["totals"] = np.zeros((jobs, 5))
    if course.keep_tables:
        outputs["tables"] = np.empty((jobs, *first.template._arrays["values"].shape))
    seeds = seeds.astype(np.uint64)

    if isinstance(first.stage.env, Stepped):
        # An environment may keep state, and its masks are written into the agent, so runs share neither.
        for job, scene in enumerate(scene for scene, count in repeats for _ in range(count)):
            assert scene.lend is not None
            with scene.lend(int(seeds[job])) as env:
                agent = scene.template.fresh()
                own = scene._replace(stage=enter(agent, env, course.max_steps, must_end=False))
                rows = {name: array[job : job + 1] for name, array in outputs.items()}
                _run(own, [own.scenario(course, agent)], seeds[job : job + 1], course, rows, report)
    else:
        scenarios = []
        for scene, count in repeats:
            scenarios += [scene.scenario(course)] * count
        _run(first, scenarios, seeds, course, outputs, report)

    outputs["diverged"] = outputs.pop("faults")[:, 0] != 0
    if "policies" in outputs:
        _score_policies(repeats, outputs, report)
    for name in outputs.keys() - {"diverged", "in_lanes"}:
        outputs[name][outputs["diverged"]] = 0 if name == "steps" else np.nan
    return outputs


def table_bytes(template: Agent) -> int:
    """What each run in progress needs of its own."""
    return sum(array.nbytes for name, array in template._arrays.items() if name not in SHARED_ARRAYS)


def _run(
    scene: Scene, scenarios: list[Scenario], seeds: Array, course: Course, outputs: Outputs, report: Report
) -> None:
    batch = Batch(scenarios, seeds, course.edges, course.by_episodes, outputs)
    size = table_bytes(scene.template)
    width = min(MOST_LANES, LANE_MEMORY // size, len(scenarios))
    # A table that misses the cache gains from any company; a small one only from enough to fill vectors.
    fewest = 2 if size > CACHE_BYTES else tiers.FEWEST_IN_LANES
    if scene.in_lanes and width >= fewest:
        batch.begin(tiers.LANES, width, fewest)
        outputs["in_lanes"][:] = True
    else:
        batch.begin()
    pace, reported, unfinished = pace_for(scene.template, scene.stage), 0, True
    while unfinished:
        unfinished = batch.advance(pace.steps)
        pace.lap()
        report(batch.work_done - reported)
        reported = batch.work_done
    for fault, detail in outputs["faults"][outputs["faults"][:, 0] != 0].tolist():
        if FAULTS[fault] != "diverged":
            raise faults.failure(scene.template, FAULTS[fault], detail)


def _score_policies(repeats: Repeats, outputs: Outputs, report: Report) -> None:
    policies, stop = outputs.pop("policies"), 0
    values = np.full(policies.shape[:2], np.nan)
    for scene, count in repeats:
        start, stop = stop, stop + count
        jobs = start + np.flatnonzero(~outputs["diverged"][start:stop])
        if not len(jobs):
            continue
        rows = policies[jobs].reshape(-1, policies.shape[2])
        values[jobs] = _start_values(scene, rows, report).reshape(len(jobs), -1)
        if "regret" in outputs:
            outputs["regret"][jobs] = np.maximum((scene.truth.start_value or 0.0) - values[jobs], 0)
    if "policy_value" in outputs:
        outputs["policy_value"] = values


def _start_values(scene: Scene, policies: Array, report: Report) -> Array:
    """In slices, because only the main thread hears Ctrl-C."""
    mdp, gamma = as_mdp(scene.stage.given), scene.template.gamma
    horizon = scoring_horizon(gamma, scene.stage.limit)
    pace, first, parts = Pace(len(mdp.outcomes.probability)), 0, []
    while first < len(policies):
        parts.append(start_values(mdp, policies[first : first + pace.steps], gamma, horizon))
        first += pace.steps
        pace.lap()
        report(0)
    return np.concatenate(parts)
