"""Where chunks run: on the calling thread, on threads, or behind an executor."""

from collections import deque
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from typing import Any, Self

from pyrltab._progress import Progress
from pyrltab._typing import Ints
from pyrltab.sweeps.study import Chunk, Harvest, Study

POLL_SECONDS = 0.1


class Pool:
    """The calling thread, and the base of the others. A result of None asks for a chunk to be resent."""

    workers = 1
    backlog = 1  # chunks in flight for each worker
    chunk_seconds = 0.2

    def __init__(self, study: Study, bar: Progress) -> None:
        self.study, self.bar = study, bar

    def submit(self, chunk: Chunk, seeds: list[Ints], again: bool) -> "Future[Harvest | None]":
        future: Future[Harvest | None] = Future()
        future.set_result(self.study.run(chunk, seeds, self.bar.advance))
        return future

    def finished(self, futures: Any) -> "set[Future[Harvest | None]]":
        return wait(futures, POLL_SECONDS, FIRST_COMPLETED).done

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Stop what is still running."""


class _Stopped(Exception):
    """Unwinds a thread whose sweep has ended."""


class Threads(Pool):
    """Threads of its own, or those of an executor that it borrows."""

    def __init__(self, study: Study, bar: Progress, workers: int, borrowed: Executor | None = None) -> None:
        super().__init__(study, bar)
        self.workers, self._is_borrowed = workers, borrowed is not None
        self._executor = borrowed or ThreadPoolExecutor(workers, "pyrltab-sweep")
        self._reports: deque[int] = deque()
        self._is_stopping = False

    def submit(self, chunk: Chunk, seeds: list[Ints], again: bool) -> "Future[Harvest | None]":
        return self._executor.submit(self._run, chunk, seeds)

    def finished(self, futures: Any) -> "set[Future[Harvest | None]]":
        done = super().finished(futures)
        self.bar.advance(sum(self._reports.popleft() for _ in range(len(self._reports))))
        return done

    def _run(self, chunk: Chunk, seeds: list[Ints]) -> Harvest:
        self._report(0)
        return self.study.run(chunk, seeds, self._report)

    def _report(self, amount: int) -> None:
        if self._is_stopping:
            raise _Stopped
        if amount:
            self._reports.append(amount)

    def __exit__(self, *exception: object) -> None:
        self._is_stopping = True
        if not self._is_borrowed:
            self._executor.shutdown()
