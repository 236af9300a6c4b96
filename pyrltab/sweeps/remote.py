"""Chunks in other processes. A task names its study, and carries it only to a worker that lacks it."""

import os
import pickle
import threading
from concurrent.futures import Future
from typing import Any

from pyrltab._optional import require
from pyrltab._progress import Progress
from pyrltab._typing import Ints
from pyrltab.sweeps.pools import Pool
from pyrltab.sweeps.study import Chunk, Harvest, Study

MAX_STUDIES = 2

# Only worker processes fill this: the latest studies by token, as pickles until they are first used.
_studies: dict[str, Study | bytes] = {}
_unpickling = threading.Lock()


def keep_study(token: str, pickled: bytes) -> None:
    _studies.setdefault(token, pickled)
    for old in list(_studies)[:-MAX_STUDIES]:
        drop_study(old)


def drop_study(token: str) -> None:
    _studies.pop(token, None)


def run_chunk(token: str, pickled: bytes | None, chunk: Chunk, seeds: list[Ints]) -> Harvest | None:
    """None says that this worker needs the study."""
    with _unpickling:
        if pickled is not None:
            keep_study(token, pickled)
        study = _studies.get(token)
        if isinstance(study, bytes):
            study = _studies[token] = pickle.loads(study)
    return None if study is None else study.run(chunk, seeds, bool)


class Processes(Pool):
    """Any executor. It cannot address a worker, so the first round of tasks carries the study."""

    backlog = 2
    chunk_seconds = 0.5

    def __init__(
        self, study: Study, bar: Progress, workers: int, executor: Any, pickler: Any = pickle
    ) -> None:
        super().__init__(study, bar)
        self.workers, self._executor, self._token = workers, executor, os.urandom(16).hex()
        self._carriers = workers
        self._work: dict[Future[Harvest | None], int] = {}
        try:
            self._pickled: bytes = pickler.dumps(study, pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, AttributeError, TypeError, ValueError) as error:
            raise TypeError(
                f"the executor's workers need a pickle of the environment, which failed: {error}. Pass a "
                "function of a seed that makes it, defined at the top level of a module"
            ) from error

    def submit(self, chunk: Chunk, seeds: list[Ints], again: bool) -> "Future[Harvest | None]":
        pickled = self._pickled if self._must_carry(again) else None
        future: Future[Harvest | None] = self._executor.submit(run_chunk, self._token, pickled, chunk, seeds)
        jobs = sum(block.runs * len(block.settings) for block in chunk)
        self._work[future] = jobs * int(self.study.course.edges[-1])
        return future

    def _must_carry(self, again: bool) -> bool:
        self._carriers -= 1
        return again or self._carriers >= 0

    def finished(self, futures: Any) -> "set[Future[Harvest | None]]":
        done = super().finished(futures)
        work = {future: self._work.pop(future) for future in done}
        self.bar.advance(sum(work[future] for future in done if not future.exception() and future.result()))
        return done

    def __exit__(self, *exception: object) -> None:
        for future in self._work:
            future.cancel()


class Cluster(Processes):
    """A Dask client. Each worker is sent the study directly, and Dask reruns the chunks of one that dies."""

    def __init__(self, study: Study, bar: Progress, workers: int, client: Any) -> None:
        super().__init__(study, bar, workers, client.get_executor(pure=False), require("cloudpickle", "dask"))
        self._client, self._served = client, set[str]()
        self._serve_newcomers()

    def _serve_newcomers(self) -> bool:
        threads = self._client.nthreads()
        self.workers = max(self.workers, sum(threads.values()))
        newcomers = sorted(threads.keys() - self._served)
        if newcomers:
            self._client.run(keep_study, self._token, self._pickled, workers=newcomers, on_error="ignore")
            self._served.update(newcomers)
        return bool(newcomers)

    def _must_carry(self, again: bool) -> bool:
        return again and not self._serve_newcomers()

    def __exit__(self, *exception: object) -> None:
        if self._client.status == "running":
            self._executor.shutdown(wait=False)
            self._client.run(drop_study, self._token, on_error="ignore")
