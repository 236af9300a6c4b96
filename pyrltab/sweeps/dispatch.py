"""Keep a pool busy until every job is in the ledger."""

import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from pyrltab._checks import thread_count
from pyrltab._progress import Progress
from pyrltab._typing import Ints
from pyrltab.models.adapt import Stepped
from pyrltab.sweeps import pools, remote
from pyrltab.sweeps.chunks import Planner, Queue, guess_seconds
from pyrltab.sweeps.ledger import Ledger
from pyrltab.sweeps.study import Chunk, Harvest, Study

THREAD_SECONDS = 0.002  # a sweep briefer than this gains nothing from threads


def open_pool(study: Study, runs: int, threads: int | None, executor: Any, bar: Progress) -> pools.Pool:
    if executor is None:
        workers = 1 if isinstance(study.env, Stepped) else thread_count(threads)
        is_brief = runs * sum(guess_seconds(study, scene) for scene in study.scenes) < THREAD_SECONDS
        if workers == 1 or (is_brief and not study.course.by_episodes):
            return pools.Pool(study, bar)
        return pools.Threads(study, bar, workers)
    distributed = sys.modules.get("distributed")
    if distributed is not None and isinstance(executor, distributed.Client):
        return remote.Cluster(study, bar, threads or 1, executor)
    if not callable(getattr(executor, "submit", None)) or isinstance(executor, type):
        raise TypeError(f"executor must be a concurrent.futures executor or a Dask Client, not {executor!r}")
    workers = thread_count(threads or getattr(executor, "_max_workers", None))
    if type(executor) is ThreadPoolExecutor:
        return pools.Threads(study, bar, workers, executor)
    return remote.Processes(study, bar, workers, executor)


def run_all(pool: pools.Pool, ledger: Ledger, seeds: Ints, keep_up: Callable[[], None]) -> None:
    planner = Planner(pool.study, ledger, pool.workers, pool.chunk_seconds)
    flying: dict[Future[Harvest | None], tuple[Queue, Chunk]] = {}

    def send(queue: Queue, chunk: Chunk, again: bool = False) -> None:
        flying[pool.submit(chunk, [seeds[block.start : block.stop] for block in chunk], again)] = queue, chunk

    while True:
        while len(flying) < pool.workers * pool.backlog and (taken := planner.take()):
            send(*taken)
        if not flying:
            return
        # What succeeded is entered before a failure is raised.
        for future in sorted(pool.finished(flying), key=lambda future: future.exception() is not None):
            (queue, chunk), harvest = flying.pop(future), future.result()
            if harvest is None:
                send(queue, chunk, again=True)
                continue
            queue.seconds = max(harvest.seconds, 1e-6) / sum(block.runs for block in chunk)
            ledger.enter(chunk, harvest)
        keep_up()
