"""Share the jobs out in chunks: large while much is left, so that overheads vanish, and small at the end."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from pyrltab._engine import MOST_LANES
from pyrltab.models.mdp import MDP
from pyrltab.sweeps.batches import table_bytes
from pyrltab.sweeps.ledger import Ledger
from pyrltab.sweeps.scenes import POLICY_METRICS, Scene
from pyrltab.sweeps.study import Block, Chunk, Study
from pyrltab.sweeps.tiers import FEWEST_IN_LANES, VECTOR_WIDTH

LANE_BLOCK = -(-FEWEST_IN_LANES // VECTOR_WIDTH) * VECTOR_WIDTH  # whole vectors, and enough to be worth it

CHUNK_BYTES = 2**24  # what a chunk's outputs may take, unless its lanes need more
LANE_BYTES = 2**29  # and what they may take to fill the lanes, with the tables in flight
JOB_BYTES = 400  # Python's own objects

# Guesses for the first chunks. Later ones are sized by the clock.
STEP_SECONDS = 2e-8
PYTHON_STEP_SECONDS = 1e-5
EPISODE_STEPS = 100


@dataclass
class Queue:
    """Blocks whose jobs may share a batch. Work is counted in runs of a block."""

    blocks: deque[Block]
    grain: int  # the fewest runs worth handing out
    most: int
    seconds: float  # for one run


def output_bytes(study: Study, scene: Scene) -> int:
    """What one job takes until its chunk is done."""
    course, values = study.course, scene.template._arrays["values"]
    policies = 4 * len(values) if POLICY_METRICS.intersection(course.metrics) else 0
    curves = (len(course.edges) - 1) * (8 * len(course.metrics) + policies)
    return JOB_BYTES + curves + course.keep_tables * values.nbytes


def guess_seconds(study: Study, scene: Scene) -> float:
    step = STEP_SECONDS * scene.template._step_cost if isinstance(study.env, MDP) else PYTHON_STEP_SECONDS
    return step * int(study.course.edges[-1]) * (EPISODE_STEPS if study.course.by_episodes else 1)


class Planner:
    """Chunks are sized to take about `seconds`, and a whole round of equal ones is cut at a time."""

    def __init__(self, study: Study, ledger: Ledger, workers: int, seconds: float) -> None:
        self._workers, self._seconds = workers, seconds
        self._queues = deque(queue for queue in _queues(study, ledger) if queue.blocks)
        self._left = sum(block.runs for queue in self._queues for block in queue.blocks)
        self._round: list[int] = []

    def take(self) -> tuple[Queue, Chunk] | None:
        if not self._queues:
            return None
        queue = self._queues[0]
        self._round = self._round or [self._size(queue)] * self._workers
        wanted, chunk = self._round.pop(), []
        while wanted and queue.blocks:
            block = queue.blocks.popleft()
            if block.runs > wanted:
                queue.blocks.appendleft(block._replace(start=block.start + wanted))
                block = block._replace(stop=block.start + wanted)
            chunk.append(block)
            wanted -= block.runs
            self._left -= block.runs
        if not queue.blocks:
            self._queues.popleft()
            self._round = []
        return queue, chunk

    def _size(self, queue: Queue) -> int:
        share, timely = -(-self._left // self._workers), int(self._seconds / queue.seconds)
        if queue.grain > 1 and share <= MOST_LANES:
            in_blocks = -(-share // LANE_BLOCK) * LANE_BLOCK
            return min(share if self._left < LANE_BLOCK or LANE_BLOCK > MOST_LANES else in_blocks, queue.most)
        # Halving what is left evens out the finish, until chunks get too brief to be worth it.
        balanced = share if self._workers == 1 else max(share // 2, min(share, timely // 32))
        return min(max(min(balanced, timely) // queue.grain, 1) * queue.grain, queue.most)


def _queues(study: Study, ledger: Ledger) -> list[Queue]:
    if study.draw is not None:
        # All the settings of a run go together, so that its environment is drawn once.
        drawn = 4 * sum(column.nbytes for column in getattr(study.env, "outcomes", ()) if column is not None)
        queue = _queue(study, study.scenes, drawn)
        queue.blocks += ledger.pending(range(len(study.scenes)))
        return [queue]
    queues: dict[Any, Queue] = {}
    for setting, scene in enumerate(study.scenes):
        if scene.key not in queues:
            queues[scene.key] = _queue(study, [scene], 0)
        queues[scene.key].blocks += ledger.pending(range(setting, setting + 1))
    return list(queues.values())


def _queue(study: Study, scenes: list[Scene], drawn_bytes: int) -> Queue:
    size = drawn_bytes + sum(output_bytes(study, scene) for scene in scenes)
    grain = MOST_LANES if any(scene.in_lanes for scene in scenes) else 1
    tables = max(table_bytes(scene.template) for scene in scenes)
    fitting = max(LANE_BYTES // (size + tables), 1)
    most = fitting if fitting < grain else max(CHUNK_BYTES // size // grain, 1) * grain
    return Queue(deque(), grain, most, sum(guess_seconds(study, scene) for scene in scenes))
