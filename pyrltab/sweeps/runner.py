"""A sweep's settings in their environments, able to run any share of the work on any thread."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from pyrltab import _tiers
from pyrltab._engine import FAULTS, MOST_LANES, SHARED_ARRAYS, Batch, RunTemplate
from pyrltab._pace import Pace
from pyrltab._typing import Array, Ints
from pyrltab.agents import faults
from pyrltab.agents.binding import Environment, environment
from pyrltab.agents.learning import pace_for
from pyrltab.agents.spec import AgentSpec, Observes
from pyrltab.agents.state import AgentState
from pyrltab.models.adapt import Stepped, as_mdp
from pyrltab.models.mdp import MDP
from pyrltab.solvers.scoring import mixed_start_values, start_values
from pyrltab.sweeps.grid import Draw
from pyrltab.sweeps.settings import Lender, Setting, make_setting, scoring_horizon, settings_like
from pyrltab.sweeps.spec import POLICY_METRICS, SweepSpec, curve_key
from pyrltab.sweeps.statistics import PartialMoments, moments_of_range

LANE_MEMORY = 2**31  # the bytes of tables that one thread may keep in flight
CACHE_BYTES = 2**22

Outputs = dict[str, Array]
Layout = dict[str, tuple[tuple[int, ...], type]]
Repeats = Sequence[tuple[Setting, int]]
Report = Callable[[int], object]


class RunRange(NamedTuple):
    """Runs `start` to `stop` of each of some settings."""

    settings: range
    start: int
    stop: int

    @property
    def runs(self) -> int:
        return self.stop - self.start


Chunk = list[RunRange]


class ChunkResult(NamedTuple):
    """`rows` has a row for each job, by range, then setting, then run."""

    rows: Outputs
    moments: PartialMoments
    seconds: float


class EnvSource:
    """An environment and its settings. If `draw` gives each run its own, `env` is the first's."""

    def __init__(self, env: Any, draw: Draw | None, observes: Observes, first_setting: int) -> None:
        self.env, self.draw, self.observes = environment(env, observes), draw, observes
        self.settings = range(first_setting, first_setting)
        self.lend = self.lender(self.env, draw is None)
        self.truths: dict[Any, Any] = {}

    @property
    def given(self) -> Any:
        return self.env.env if isinstance(self.env, Stepped) else self.env

    @property
    def draws_tables(self) -> bool:
        return self.draw is not None and isinstance(self.env, MDP)

    def drawn(self, seed: int) -> Environment:
        assert self.draw is not None
        return environment(self.draw(seed), self.observes)

    def lender(self, env: Environment, is_shared: bool) -> Lender | None:
        """Lends a stepped one to one job at a time. One that `is_shared` has not had the run's seed."""
        if not isinstance(env, Stepped):
            return None
        from pyrltab.models.restoring import EnvSnapshot

        try:
            snapshot = EnvSnapshot(env.env)
        except TypeError:
            if is_shared:
                raise
            return lambda seed: nullcontext(self.drawn(seed))

        @contextmanager
        def lend(seed: int) -> Iterator[Environment]:
            with snapshot.one_run(seed if is_shared else None):
                yield env

        return lend


def table_digest(env: Environment | None) -> np.int64:
    """Stands for a table, with its time limit and terminal states. It is 0 for a simulator."""
    if not isinstance(env, MDP):
        return np.int64(0)
    import hashlib

    digest = hashlib.sha256(f"{env.fingerprint} {env.max_steps}".encode() + env.terminal.tobytes())
    return np.int64(int.from_bytes(digest.digest()[:8], signed=True))


class SweepRunner:
    """`tasks` holds the arguments of `add_source`, each with its agents."""

    def __init__(self, spec: SweepSpec, is_checkpointed: bool, tasks: Iterable[Any] = ()) -> None:
        self.spec, self.is_checkpointed = spec, is_checkpointed
        self.sources: list[EnvSource] = []
        self.settings: list[Setting] = []
        self._source_of: list[EnvSource] = []
        # The user's Python code may keep state, so only one thread at a time is inside it.
        self._user_code = threading.Lock()
        for *source, agents in tasks:
            self.add_source(*source)
            for agent in agents:
                self.add(agent)

    def add_source(self, env: Any, draw: Draw | None, observes: Observes) -> None:
        self.sources.append(EnvSource(env, draw, observes, len(self.settings)))

    def add(self, agent: AgentSpec) -> None:
        """The next setting, in the latest environment, once it is known that it can run there."""
        source = self.sources[-1]
        self.settings.append(
            make_setting(agent, source.env, self.spec, source.truths)._replace(lend=source.lend)
        )
        source.settings = range(source.settings.start, len(self.settings))
        self._source_of.append(source)

    def measure_reward(self) -> None:
        """In place of the default, where no episode ends."""
        self.spec = self.spec._replace(metrics=("reward", "return"))

    @property
    def notes_tables(self) -> bool:
        """A checkpoint knows a drawn table by the digest that its run reports."""
        return self.is_checkpointed and any(source.draws_tables for source in self.sources)

    def layout(self) -> Layout:
        """The shape and type of each thing that is kept of a job."""
        kept: Layout = dict.fromkeys(("done", "diverged", "in_lanes"), ((), np.bool_))
        kept["steps"] = (), np.int64
        if self.spec.needs_totals:
            kept["totals"] = (5,), np.float64
        if self.spec.stable_steps:
            kept["stopped"] = (), np.bool_
        if self.notes_tables:
            kept["environments"] = (), np.int64
        if self.spec.keep_curves:
            kept |= dict.fromkeys(
                (curve_key(self.spec.metrics, name) for name in self.spec.metrics),
                ((len(self.spec.edges) - 1,), np.float64),
            )
        if self.spec.keep_tables:
            shapes = {setting.shown_shape for setting in self.settings}
            if any(source.observes == "values" for source in self.sources):
                raise ValueError(
                    'keep_tables needs the same states in every run, and with states="any" each meets its '
                    "own; measure the table with a metric of your own"
                )
            if len({shape[0] for shape in shapes}) > 1 or len({shape[1:] for shape in shapes} - {()}) > 1:
                raise ValueError("keep_tables needs environments or features of one size; sweep them apart")
            if len(shapes) > 1:
                raise ValueError("keep_tables cannot mix state values with action values; sweep them apart")
            kept["tables"] = shapes.pop(), np.float64
        return kept

    def __reduce__(self) -> tuple[Any, ...]:
        tasks = [
            (
                source.given,
                source.draw,
                source.observes,
                [self.settings[at].template.spec for at in source.settings],
            )
            for source in self.sources
        ]
        return SweepRunner, (self.spec, self.is_checkpointed, tasks)

    def run(self, chunk: Chunk, seeds: list[Ints], report: Report) -> ChunkResult:
        """`seeds` has those of each range's runs. The ranges share a source, or else none is drawn."""
        began, repeats, job_seeds = time.perf_counter(), [], []
        for span, span_seeds in zip(chunk, seeds, strict=True):
            repeats += self._repeats(span, span_seeds, report)
            job_seeds += [span_seeds] * len(span.settings)
        source = self._source_of[chunk[0].settings.start]
        if source.draw is None:
            rows = self._run_batch(repeats, np.concatenate(job_seeds), report)
        else:
            rows = self._run_by_key(repeats, np.concatenate(job_seeds), report)
        if self.is_checkpointed and source.draws_tables:
            rows["environments"] = np.array([table_digest(setting.binding.given) for setting, _ in repeats])
        moments = {} if self.spec.keep_curves else self._reduce(chunk, rows)
        return ChunkResult(rows, moments, time.perf_counter() - began)

    def _repeats(self, span: RunRange, seeds: Ints, report: Report) -> list[tuple[Setting, int]]:
        firsts, source = (
            self.settings[span.settings.start : span.settings.stop],
            self._source_of[span.settings.start],
        )
        if source.draw is None:
            return [(setting, span.runs) for setting in firsts]
        by_run = []
        for seed in seeds.tolist():
            with self._user_code:
                report(0)
                env = source.drawn(seed)
                lend = source.lender(env, getattr(env, "env", None) is source.given)
            if self.spec.keep_tables and (env.states, env.actions) != (source.env.states, source.env.actions):
                raise ValueError(
                    f"keep_tables needs the same states and actions in every run, but seed {seed} drew others"
                )
            settings = settings_like(firsts, env, self.spec)
            by_run.append(settings if lend is None else [setting._replace(lend=lend) for setting in settings])
        return [(setting, 1) for by_setting in zip(*by_run, strict=True) for setting in by_setting]

    def _run_by_key(self, repeats: Repeats, seeds: Ints, report: Report) -> Outputs:
        batches: dict[Any, list[int]] = {}
        for job, (setting, _) in enumerate(repeats):
            batches.setdefault(setting.key, []).append(job)
        if len(batches) <= 1:
            return self._run_batch(repeats, seeds, report)
        rows: Outputs = {}
        for jobs in batches.values():
            for name, part in self._run_batch([repeats[job] for job in jobs], seeds[jobs], report).items():
                if name not in rows:
                    rows[name] = np.empty((len(seeds), *part.shape[1:]), part.dtype)
                rows[name][jobs] = part
        return rows

    def _run_batch(self, repeats: Repeats, seeds: Ints, report: Report) -> Outputs:
        with self._user_code if isinstance(repeats[0][0].binding.env, Stepped) else nullcontext():
            return run_jobs(repeats, seeds, self.spec, report)

    def _reduce(self, chunk: Chunk, rows: Outputs) -> PartialMoments:
        """Take the curves out of `rows`, and return their statistics."""
        curves = [rows.pop(curve_key(self.spec.metrics, metric)) for metric in self.spec.metrics]
        moments: PartialMoments = {}
        for setting, span, jobs in spans(chunk):
            moments |= moments_of_range(
                setting, span.start, [curve[jobs] for curve in curves], self.spec.edges
            )
        return moments


def spans(chunk: Chunk) -> Iterable[tuple[int, RunRange, slice]]:
    """Each setting of each range, with its rows in the chunk's result."""
    first = 0
    for span in chunk:
        for setting in span.settings:
            yield setting, span, slice(first, first + span.runs)
            first += span.runs


def run_jobs(repeats: Repeats, seeds: Ints, spec: SweepSpec, report: Report) -> Outputs:
    """Run each setting so many times, each job from its own seed. The settings share a key.

    `report` is told of the steps or episodes done, about twenty times a second, and may raise to stop.
    Returns a row for each job in each metric, in "steps", "diverged", "in_lanes" and, if kept, "stopped",
    "totals" and "tables". The rows of a run that diverged are NaN.
    """
    first, jobs, points = repeats[0][0], len(seeds), len(spec.edges) - 1
    own = [] if spec.own_metrics is None else list(spec.own_metrics.functions)
    outputs: Outputs = {metric: np.empty((jobs, points)) for metric in spec.metrics if metric not in own}
    outputs.update(steps=np.zeros(jobs, np.int64), faults=np.zeros((jobs, 2), np.int64))
    outputs["in_lanes"] = np.zeros(jobs, np.bool_)
    if POLICY_METRICS & outputs.keys() and first.template.spec.is_stochastic:
        outputs["probabilities"] = np.zeros((jobs, points, *first.template.shape))
    elif POLICY_METRICS & outputs.keys():
        outputs["policies"] = np.zeros((jobs, points, first.template.shape[0]), np.int32)
    if own:
        outputs["measured"] = np.empty((jobs, points, len(own)))
    if spec.stable_steps:
        outputs["stopped"] = np.zeros(jobs, np.bool_)
    if spec.needs_totals:
        outputs["totals"] = np.zeros((jobs, 5))
    if spec.keep_tables:
        outputs["tables"] = np.empty((jobs, first.template.learned_size))
    seeds = seeds.astype(np.uint64)

    if isinstance(first.binding.env, Stepped):
        # An environment may keep state, and its masks are written into the agent, so runs share neither.
        for job, setting in enumerate(setting for setting, count in repeats for _ in range(count)):
            assert setting.lend is not None
            with setting.lend(int(seeds[job])) as env:
                alone = make_setting(setting.template.spec, env, spec, {})
                rows = {name: array[job : job + 1] for name, array in outputs.items()}
                _run(alone, [alone.run_template(spec)], seeds[job : job + 1], spec, rows, report)
    else:
        templates = []
        for setting, count in repeats:
            templates += [setting.run_template(spec)] * count
        _run(first, templates, seeds, spec, outputs, report)

    outputs["diverged"] = outputs.pop("faults")[:, 0] != 0
    if spec.keep_tables:
        outputs["tables"] = first.template.shown(outputs["tables"])
    if POLICY_METRICS & outputs.keys():
        _score_policies(repeats, outputs, report)
    for name, curves in zip(
        own, np.moveaxis(outputs.pop("measured"), 2, 0).copy() if own else (), strict=True
    ):
        outputs[curve_key(spec.metrics, name)] = curves
    for name in outputs.keys() - {"diverged", "in_lanes", "stopped"}:
        outputs[name][outputs["diverged"]] = 0 if name == "steps" else np.nan
    return outputs


def table_bytes(template: AgentState) -> int:
    """What each run in progress needs of its own."""
    return sum(array.nbytes for name, array in template.arrays.items() if name not in SHARED_ARRAYS)


def _run(
    setting: Setting,
    templates: list[RunTemplate],
    seeds: Array,
    spec: SweepSpec,
    outputs: Outputs,
    report: Report,
) -> None:
    batch = Batch(templates, seeds, spec.edges, spec.by_episodes, spec.stable_steps, outputs)
    size = table_bytes(setting.template)
    width = min(MOST_LANES, LANE_MEMORY // size, len(templates))
    # A table that misses the cache gains from any company; a small one only from enough to fill vectors.
    fewest = 2 if size > CACHE_BYTES else _tiers.FEWEST_IN_LANES
    if setting.in_lanes and width >= fewest:
        batch.begin(_tiers.LANES, width, fewest)
        outputs["in_lanes"][:] = True
    else:
        batch.begin()
    pace, reported, unfinished = pace_for(setting.template, setting.binding), 0, True
    while unfinished:
        unfinished = batch.advance(pace.steps)
        pace.lap()
        report(batch.work_done - reported)
        reported = batch.work_done
    for fault, detail in outputs["faults"][outputs["faults"][:, 0] != 0].tolist():
        if FAULTS[fault] != "diverged":
            raise faults.failure(setting.template, FAULTS[fault], detail)


def _score_policies(repeats: Repeats, outputs: Outputs, report: Report) -> None:
    policies, stop = outputs.pop("policies" if "policies" in outputs else "probabilities"), 0
    values = np.full(policies.shape[:2], np.nan)
    for setting, count in repeats:
        start, stop = stop, stop + count
        jobs = start + np.flatnonzero(~outputs["diverged"][start:stop])
        if not len(jobs):
            continue
        rows = policies[jobs].reshape(-1, *policies.shape[2:])
        values[jobs] = _start_values(setting, rows, report).reshape(len(jobs), -1)
        if "regret" in outputs:
            outputs["regret"][jobs] = np.maximum((setting.truth.start_value or 0.0) - values[jobs], 0)
    if "policy_value" in outputs:
        outputs["policy_value"] = values


def _start_values(setting: Setting, policies: Array, report: Report) -> Array:
    """In slices, because only the main thread hears Ctrl-C."""
    mdp, gamma = as_mdp(setting.binding.given), setting.template.spec.gamma
    horizon = scoring_horizon(gamma, setting.binding.limit)
    pace, first, parts = Pace(len(mdp._rows.probability)), 0, []
    while first < len(policies):
        score = start_values if policies.ndim == 2 else mixed_start_values
        parts.append(score(mdp, policies[first : first + pace.steps], gamma, horizon))
        first += pace.steps
        pace.lap()
        report(0)
    return np.concatenate(parts)
