"""Share the jobs out in chunks, and gather what comes back.

Chunks are large while much is left, so that overheads vanish, and small at the end.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrltab._engine import MOST_LANES
from pyrltab._tiers import FEWEST_IN_LANES, VECTOR_WIDTH
from pyrltab._typing import Array, Ints
from pyrltab.sweeps.pools import Pool, guess_seconds
from pyrltab.sweeps.runner import Chunk, ChunkResult, RunRange, SweepRunner, spans, table_bytes
from pyrltab.sweeps.settings import Setting
from pyrltab.sweeps.spec import POLICY_METRICS, SweepSpec
from pyrltab.sweeps.statistics import PartialMoments, merge

LANE_BLOCK = -(-FEWEST_IN_LANES // VECTOR_WIDTH) * VECTOR_WIDTH  # whole vectors, and enough to be worth it

CHUNK_BYTES = 2**24  # what a chunk's outputs may take, unless its lanes need more
LANE_BYTES = 2**29  # and what they may take to fill the lanes, with the tables in flight
JOB_BYTES = 400  # Python's own objects


class PartialResult:
    """`arrays` are shaped (settings, runs, ...). `moments` stands in for curves that are not kept."""

    def __init__(self, runner: SweepRunner, runs: int) -> None:
        self.arrays: dict[str, Array] = {
            name: np.zeros((len(runner.settings), runs, *shape), kind)
            for name, (shape, kind) in runner.layout().items()
        }
        self.moments: PartialMoments = {}
        self.n_chunks = 0
        self.is_consistent = True  # false if Ctrl-C struck while a chunk was being entered

    def enter(self, chunk: Chunk, done: ChunkResult) -> None:
        self.is_consistent = False
        for setting, span, jobs in spans(chunk):
            for name, rows in done.rows.items():
                self.arrays[name][setting, span.start : span.stop] = rows[jobs]
            self.arrays["done"][setting, span.start : span.stop] = True
        merge(self.moments, done.moments)
        self.n_chunks += 1
        self.is_consistent = True

    def pending(self, settings: range) -> Iterator[RunRange]:
        """The runs not yet done of settings that always run together."""
        done = self.arrays["done"][settings.start]
        if not done.any():
            yield RunRange(settings, 0, len(done))
            return
        for start, stop in np.flatnonzero(np.diff(done, prepend=True, append=True)).reshape(-1, 2).tolist():
            yield RunRange(settings, start, stop)


@dataclass
class Queue:
    """Ranges whose jobs may share a batch. Work is counted in runs of a span."""

    ranges: deque[RunRange]
    grain: int  # the fewest runs worth handing out
    most: int
    seconds: float  # for one run


def output_bytes(spec: SweepSpec, setting: Setting) -> int:
    """What one job takes until its chunk is done."""
    template, table = setting.template, sum(8 * each.learned_size for each in setting.templates)
    policy = table if template.spec.is_stochastic else 4 * template.shape[0]
    curves = (len(spec.edges) - 1) * (
        8 * len(spec.metrics) + policy * (not POLICY_METRICS.isdisjoint(spec.metrics))
    )
    return JOB_BYTES + curves + spec.keep_tables * table


class Planner:
    """Chunks are sized to take about `seconds`, and a whole round of equal ones is cut at a time."""

    def __init__(self, runner: SweepRunner, gathered: PartialResult, workers: int, seconds: float) -> None:
        self._workers, self._seconds = workers, seconds
        self._queues = deque(queue for queue in _queues(runner, gathered) if queue.ranges)
        self._left = sum(span.runs for queue in self._queues for span in queue.ranges)
        self._round: list[int] = []

    def take(self) -> tuple[Queue, Chunk] | None:
        if not self._queues:
            return None
        queue = self._queues[0]
        self._round = self._round or [self._size(queue)] * self._workers
        wanted, chunk = self._round.pop(), []
        while wanted and queue.ranges:
            span = queue.ranges.popleft()
            if span.runs > wanted:
                queue.ranges.appendleft(span._replace(start=span.start + wanted))
                span = span._replace(stop=span.start + wanted)
            chunk.append(span)
            wanted -= span.runs
            self._left -= span.runs
        if not queue.ranges:
            self._queues.popleft()
            self._round = []
        return queue, chunk

    def _size(self, queue: Queue) -> int:
        share, timely = -(-self._left // self._workers), int(self._seconds / queue.seconds)
        if queue.grain > 1 and share <= MOST_LANES:
            in_vectors = -(-share // LANE_BLOCK) * LANE_BLOCK
            return min(
                share if self._left < LANE_BLOCK or LANE_BLOCK > MOST_LANES else in_vectors, queue.most
            )
        # Halving what is left evens out the finish, until chunks get too brief to be worth it.
        balanced = share if self._workers == 1 else max(share // 2, min(share, timely // 32))
        return min(max(min(balanced, timely) // queue.grain, 1) * queue.grain, queue.most)


def _queues(runner: SweepRunner, gathered: PartialResult) -> list[Queue]:
    queues: dict[Any, Queue] = {}
    for source in runner.sources:
        if source.draw is not None:
            # All the settings of a run go together, so that its environment is drawn once.
            drawn = 4 * sum(
                column.nbytes for column in getattr(source.env, "outcomes", ()) if column is not None
            )
            queues[source] = _queue(runner.spec, [runner.settings[at] for at in source.settings], drawn)
            queues[source].ranges += gathered.pending(source.settings)
            continue
        for at in source.settings:
            if (key := runner.settings[at].key) not in queues:
                queues[key] = _queue(runner.spec, [runner.settings[at]], 0)
            queues[key].ranges += gathered.pending(range(at, at + 1))
    return list(queues.values())


def _queue(spec: SweepSpec, settings: list[Setting], drawn_bytes: int) -> Queue:
    size = drawn_bytes + sum(output_bytes(spec, setting) for setting in settings)
    grain = MOST_LANES if any(setting.in_lanes for setting in settings) else 1
    tables = max(table_bytes(setting.template) for setting in settings)
    fitting = max(LANE_BYTES // (size + tables), 1)
    most = fitting if fitting < grain else max(CHUNK_BYTES // size // grain, 1) * grain
    return Queue(deque(), grain, most, sum(guess_seconds(spec, setting) for setting in settings))


def run_all(pool: Pool, gathered: PartialResult, seeds: Ints, keep_up: Callable[[], None]) -> None:
    planner = Planner(pool.runner, gathered, pool.workers, pool.chunk_seconds)
    flying: dict[Future[ChunkResult | None], tuple[Queue, Chunk]] = {}

    def send(queue: Queue, chunk: Chunk, again: bool = False) -> None:
        flying[pool.submit(chunk, [seeds[span.start : span.stop] for span in chunk], again)] = queue, chunk

    while True:
        while len(flying) < pool.workers * pool.backlog and (taken := planner.take()):
            send(*taken)
        if not flying:
            return
        # What succeeded is entered before a failure is raised.
        for future in sorted(pool.finished(flying), key=lambda future: future.exception() is not None):
            (queue, chunk), done = flying.pop(future), future.result()
            if done is None:
                send(queue, chunk, again=True)
                continue
            queue.seconds = max(done.seconds, 1e-6) / sum(span.runs for span in chunk)
            gathered.enter(chunk, done)
        keep_up()
