"""A sweep's settings in their environment, able to run any share of the work on any thread."""

import inspect
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyrltab._typing import Ints
from pyrltab.agents.base import Agent
from pyrltab.agents.worlds import Environment, environment
from pyrltab.models.adapt import Stepped
from pyrltab.models.mdp import MDP
from pyrltab.sweeps import tally
from pyrltab.sweeps.batches import Outputs, Repeats, Report, run_jobs
from pyrltab.sweeps.scenes import Course, Lender, Scene, make_scene, scenes_like

Draw = Callable[[int], Any]


class Block(NamedTuple):
    """Runs `start` to `stop` of each of some settings."""

    settings: range
    start: int
    stop: int

    @property
    def runs(self) -> int:
        return self.stop - self.start


Chunk = list[Block]


class Harvest(NamedTuple):
    """What a chunk yields. `rows` has a row for each job, by block, then setting, then run."""

    rows: Outputs
    forest: tally.Forest
    seconds: float


def drawer(env: Any) -> Draw | None:
    """The function that gives each run its environment, or None if `env` is itself one."""
    if not callable(env) or (hasattr(env, "step") and not isinstance(env, type)):
        return None
    parameters = inspect.signature(env).parameters
    seed = parameters.get("seed")
    if seed is not None and seed.kind in (seed.POSITIONAL_OR_KEYWORD, seed.KEYWORD_ONLY):
        return partial(_call_by_keyword, env)
    if not parameters and not isinstance(env, type):
        raise TypeError("a function that makes environments must take the run's seed, as in lambda seed: ...")
    return None if isinstance(env, type) else env


def table_digest(env: Environment | None) -> np.int64:
    """Stands for a table, with its time limit and terminal states. It is 0 for a simulator."""
    if not isinstance(env, MDP):
        return np.int64(0)
    import hashlib

    digest = hashlib.sha256(f"{env.fingerprint} {env.max_steps}".encode() + env.terminal.tobytes())
    return np.int64(int.from_bytes(digest.digest()[:8], signed=True))


def _call_by_keyword(function: Callable[..., Any], seed: int) -> Any:
    return function(seed=seed)


def _lender(env: Environment, is_shared: bool, draw: Draw | None = None) -> Lender | None:
    """Lends a stepped environment to one job at a time. One that `is_shared` has not had the run's seed."""
    if not isinstance(env, Stepped):
        return None
    from pyrltab.models.restoring import EnvSnapshot

    try:
        snapshot = EnvSnapshot(env.env)
    except TypeError:
        if draw is None or is_shared:
            raise
        return lambda seed: nullcontext(environment(draw(seed)))

    @contextmanager
    def lend(seed: int) -> Iterator[Environment]:
        with snapshot.one_run(seed if is_shared else None):
            yield env

    return lend


class Study:
    """`env` is the first run's environment, if `draw` gives each its own."""

    def __init__(
        self,
        env: Any,
        draw: Draw | None,
        course: Course,
        keep_curves: bool,
        is_checkpointed: bool,
        agents: Iterable[Agent] = (),
    ) -> None:
        self.env: Environment = environment(env)
        self.draw, self.course, self.keep_curves = draw, course, keep_curves
        # A checkpoint knows a drawn table by the digest that its run reports.
        self.notes_tables = is_checkpointed and draw is not None and isinstance(self.env, MDP)
        self.scenes: list[Scene] = []
        self._truths: dict[Any, Any] = {}
        # The user's Python code may keep state, so only one thread at a time is inside it.
        self._user_code = threading.Lock()
        self.lend = _lender(self.env, draw is None, draw)
        for agent in agents:
            self.add(agent)

    def add(self, agent: Agent) -> None:
        """Take over a new agent as the next setting, having checked that it can run here."""
        self.scenes.append(make_scene(agent, self.env, self.course, self._truths)._replace(lend=self.lend))

    def __reduce__(self) -> tuple[Any, ...]:
        env = self.env.env if isinstance(self.env, Stepped) else self.env
        agents = [scene.template.fresh() for scene in self.scenes]
        return Study, (env, self.draw, self.course, self.keep_curves, self.notes_tables, agents)

    def run(self, chunk: Chunk, seeds: list[Ints], report: Report) -> Harvest:
        """`seeds` has those of each block's runs."""
        began, repeats, job_seeds = time.perf_counter(), [], []
        for block, block_seeds in zip(chunk, seeds, strict=True):
            repeats += self._repeats(block, block_seeds, report)
            job_seeds += [block_seeds] * len(block.settings)
        rows = self._run_jobs(repeats, np.concatenate(job_seeds), report)
        if self.notes_tables:
            rows["environments"] = np.array([table_digest(scene.stage.given) for scene, _ in repeats])
        forest = {} if self.keep_curves else self._reduce(chunk, rows)
        return Harvest(rows, forest, time.perf_counter() - began)

    def _repeats(self, block: Block, seeds: Ints, report: Report) -> list[tuple[Scene, int]]:
        firsts = self.scenes[block.settings.start : block.settings.stop]
        if self.draw is None:
            return [(scene, block.runs) for scene in firsts]
        by_run = []
        for seed in seeds.tolist():
            with self._user_code:
                report(0)
                env = environment(self.draw(seed))
                is_shared = getattr(env, "env", env) is getattr(self.env, "env", None)
                lend = _lender(env, is_shared, self.draw)
            if self.course.keep_tables and (env.states, env.actions) != (self.env.states, self.env.actions):
                raise ValueError(
                    f"keep_tables needs the same states and actions in every run, but seed {seed} drew others"
                )
            scenes = scenes_like(firsts, env, self.course)
            by_run.append(scenes if lend is None else [scene._replace(lend=lend) for scene in scenes])
        return [(scene, 1) for by_setting in zip(*by_run, strict=True) for scene in by_setting]

    def _run_jobs(self, repeats: Repeats, seeds: Ints, report: Report) -> Outputs:
        batches: dict[Any, list[int]] = {}
        if self.draw is not None:  # otherwise a chunk's scenes share a key
            for job, (scene, _) in enumerate(repeats):
                batches.setdefault(scene.key, []).append(job)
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
        with self._user_code if isinstance(repeats[0][0].stage.env, Stepped) else nullcontext():
            return run_jobs(repeats, seeds, self.course, report)

    def _reduce(self, chunk: Chunk, rows: Outputs) -> tally.Forest:
        """Take the curves out of `rows`, and return their statistics."""
        curves = [rows.pop(metric) for metric in self.course.metrics]
        forest: tally.Forest = {}
        for setting, block, jobs in spans(chunk):
            forest |= tally.grow(setting, block.start, [curve[jobs] for curve in curves], self.course.edges)
        return forest


def spans(chunk: Chunk) -> Iterable[tuple[int, Block, slice]]:
    """Each setting of each block, with its rows in the harvest."""
    first = 0
    for block in chunk:
        for setting in block.settings:
            yield setting, block, slice(first, first + block.runs)
            first += block.runs
