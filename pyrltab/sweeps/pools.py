"""Where chunks run: on the calling thread, on threads, or in other processes.

A task for another process names its runner, and carries it only to a worker that lacks it.
"""

import os
import pickle
import sys
import threading
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from typing import Any, Self

from pyrltab._checks import thread_count
from pyrltab._optional import require
from pyrltab._progress import Progress
from pyrltab._typing import Ints
from pyrltab.sweeps.runner import Chunk, ChunkResult, SweepRunner
from pyrltab.sweeps.settings import Setting
from pyrltab.sweeps.spec import SweepSpec

POLL_SECONDS = 0.1
THREAD_SECONDS = 0.002  # a sweep briefer than this gains nothing from threads

# Guesses for the first chunks. Later ones are sized by the clock.
STEP_SECONDS = 2e-8
PYTHON_STEP_SECONDS = 1e-5
EPISODE_STEPS = 100


def guess_seconds(spec: SweepSpec, setting: Setting) -> float:
    step = STEP_SECONDS * setting.template.step_cost if setting.is_quick else PYTHON_STEP_SECONDS
    return step * int(spec.edges[-1]) * (EPISODE_STEPS if spec.by_episodes else 1)


def open_pool(runner: SweepRunner, runs: int, threads: int | None, executor: Any, bar: Progress) -> "Pool":
    if executor is None:
        workers = 1 if all(setting.needs_gil for setting in runner.settings) else thread_count(threads)
        is_brief = (
            runs * sum(guess_seconds(runner.spec, setting) for setting in runner.settings) < THREAD_SECONDS
        )
        if workers == 1 or (is_brief and not runner.spec.by_episodes):
            return Pool(runner, bar)
        return Threads(runner, bar, workers)
    distributed = sys.modules.get("distributed")
    if distributed is not None and isinstance(executor, distributed.Client):
        return Cluster(runner, bar, threads or 1, executor)
    if not callable(getattr(executor, "submit", None)) or isinstance(executor, type):
        raise TypeError(f"executor must be a concurrent.futures executor or a Dask Client, not {executor!r}")
    workers = thread_count(threads or getattr(executor, "_max_workers", None))
    if type(executor) is ThreadPoolExecutor:
        return Threads(runner, bar, workers, executor)
    return Processes(runner, bar, workers, executor)


class Pool:
    """The calling thread, and the base of the others. A result of None asks for a chunk to be resent."""

    workers = 1
    backlog = 1  # chunks in flight for each worker
    chunk_seconds = 0.2

    def __init__(self, runner: SweepRunner, bar: Progress) -> None:
        self.runner, self.bar = runner, bar

    def submit(self, chunk: Chunk, seeds: list[Ints], again: bool) -> "Future[ChunkResult | None]":
        future: Future[ChunkResult | None] = Future()
        future.set_result(self.runner.run(chunk, seeds, self.bar.advance))
        return future

    def finished(self, futures: Any) -> "set[Future[ChunkResult | None]]":
        return wait(futures, POLL_SECONDS, FIRST_COMPLETED).done

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Stop what is still running."""


class _Stopped(Exception):
    """Unwinds a thread whose sweep has ended."""


class Threads(Pool):
    """Threads of its own, or those of an executor that it borrows."""

    def __init__(
        self, runner: SweepRunner, bar: Progress, workers: int, borrowed: Executor | None = None
    ) -> None:
        super().__init__(runner, bar)
        self.workers, self._is_borrowed = workers, borrowed is not None
        self._executor = borrowed or ThreadPoolExecutor(workers, "pyrltab-sweep")
        self._reports: deque[int] = deque()
        self._is_stopping = False

    def submit(self, chunk: Chunk, seeds: list[Ints], again: bool) -> "Future[ChunkResult | None]":
        return self._executor.submit(self._run, chunk, seeds)

    def finished(self, futures: Any) -> "set[Future[ChunkResult | None]]":
        done = super().finished(futures)
        self.bar.advance(sum(self._reports.popleft() for _ in range(len(self._reports))))
        return done

    def _run(self, chunk: Chunk, seeds: list[Ints]) -> ChunkResult:
        self._report(0)
        return self.runner.run(chunk, seeds, self._report)

    def _report(self, amount: int) -> None:
        if self._is_stopping:
            raise _Stopped
        if amount:
            self._reports.append(amount)

    def __exit__(self, *exception: object) -> None:
        self._is_stopping = True
        if not self._is_borrowed:
            self._executor.shutdown()


MAX_RUNNERS = 2

# Only worker processes fill this: the latest runners by token, as pickles until they are first used.
_runners: dict[str, SweepRunner | bytes] = {}
_unpickling = threading.Lock()


def keep_runner(token: str, pickled: bytes) -> None:
    _runners.setdefault(token, pickled)
    for old in list(_runners)[:-MAX_RUNNERS]:
        drop_runner(old)


def drop_runner(token: str) -> None:
    _runners.pop(token, None)


def run_chunk(token: str, pickled: bytes | None, chunk: Chunk, seeds: list[Ints]) -> ChunkResult | None:
    """None says that this worker needs the runner."""
    with _unpickling:
        if pickled is not None:
            keep_runner(token, pickled)
        runner = _runners.get(token)
        if isinstance(runner, bytes):
            runner = _runners[token] = pickle.loads(runner)
    return None if runner is None else runner.run(chunk, seeds, bool)


class Processes(Pool):
    """Any executor. It cannot address a worker, so the first round of tasks carries the runner."""

    backlog = 2
    chunk_seconds = 0.5

    def __init__(
        self, runner: SweepRunner, bar: Progress, workers: int, executor: Any, pickler: Any = pickle
    ) -> None:
        super().__init__(runner, bar)
        self.workers, self._executor, self._token = workers, executor, os.urandom(16).hex()
        self._carriers = workers
        self._work: dict[Future[ChunkResult | None], int] = {}
        try:
            self._pickled: bytes = pickler.dumps(runner, pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, AttributeError, TypeError, ValueError) as error:
            raise TypeError(
                f"the executor's workers need a pickle of the environment, and of any rule or metric of "
                f"your own, which failed: {error}. Define functions at the top level of a module, and in the "
                "place of an environment pass a function of a seed that makes it"
            ) from error

    def submit(self, chunk: Chunk, seeds: list[Ints], again: bool) -> "Future[ChunkResult | None]":
        pickled = self._pickled if self._must_carry(again) else None
        future: Future[ChunkResult | None] = self._executor.submit(
            run_chunk, self._token, pickled, chunk, seeds
        )
        jobs = sum(span.runs * len(span.settings) for span in chunk)
        self._work[future] = jobs * int(self.runner.spec.edges[-1])
        return future

    def _must_carry(self, again: bool) -> bool:
        self._carriers -= 1
        return again or self._carriers >= 0

    def finished(self, futures: Any) -> "set[Future[ChunkResult | None]]":
        done = super().finished(futures)
        work = {future: self._work.pop(future) for future in done}
        self.bar.advance(sum(work[future] for future in done if not future.exception() and future.result()))
        return done

    def __exit__(self, *exception: object) -> None:
        for future in self._work:
            future.cancel()


class Cluster(Processes):
    """A Dask client. Each worker is sent the runner directly, and Dask reruns the chunks of one that dies."""

    def __init__(self, runner: SweepRunner, bar: Progress, workers: int, client: Any) -> None:
        super().__init__(
            runner, bar, workers, client.get_executor(pure=False), require("cloudpickle", "dask")
        )
        self._client, self._served = client, set[str]()
        self._serve_newcomers()

    def _serve_newcomers(self) -> bool:
        threads = self._client.nthreads()
        self.workers = max(self.workers, sum(threads.values()))
        newcomers = sorted(threads.keys() - self._served)
        if newcomers:
            self._client.run(keep_runner, self._token, self._pickled, workers=newcomers, on_error="ignore")
            self._served.update(newcomers)
        return bool(newcomers)

    def _must_carry(self, again: bool) -> bool:
        return again and not self._serve_newcomers()

    def __exit__(self, *exception: object) -> None:
        if self._client.status == "running":
            self._executor.shutdown(wait=False)
            self._client.run(drop_runner, self._token, on_error="ignore")
