"""Threads that share the sweeps of one call."""

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

Result = TypeVar("Result")


class ThreadPool:
    """Runs a kernel over ranges of states. Threads start on first need and end with the `with` block."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self._executor: Any = None

    def map(
        self, kernel: Callable[..., Result], ranges: Sequence[tuple[int, int]], *args: Any
    ) -> list[Result]:
        """`kernel(*args, start, stop)` for each range. The caller takes a share, so Ctrl-C is seen."""
        if self.threads == 1 or len(ranges) == 1:
            return [kernel(*args, *states) for states in ranges]
        if self._executor is None:
            from concurrent.futures import ThreadPoolExecutor

            self._executor = ThreadPoolExecutor(self.threads - 1)
        results = []
        for first in range(0, len(ranges), self.threads):
            own, *rest = ranges[first : first + self.threads]
            others = [self._executor.submit(kernel, *args, *states) for states in rest]
            results.append(kernel(*args, *own))
            results.extend(other.result() for other in others)
        return results

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._executor is not None:
            self._executor.shutdown()
        self.threads, self._executor = 1, None
