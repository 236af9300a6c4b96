"""A progress bar that costs nothing until work has proved long."""

import sys
import threading
import time
from typing import Any, Self

from pyrltab._checks import flag

QUIET_SECONDS = 0.5


class Progress:
    """A bar on stderr: always if `show` is true, and if it is None only for long work on a terminal."""

    def __init__(self, show: bool | None, total: int | None, unit: str) -> None:
        self._total, self._unit, self._done = total, unit, 0
        self._wanted = show is None or flag("progress", show)
        self._bar: Any = self._open() if show else None
        self._due = time.monotonic() + QUIET_SECONDS

    def advance(self, amount: int) -> None:
        self._done += amount
        if self._bar is not None:
            self._bar.update(amount)
        elif self._wanted and time.monotonic() > self._due:
            self._wanted = hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
            self._bar = self._open() if self._wanted else None

    def _open(self) -> Any:
        from tqdm import tqdm

        # tqdm's defaults would leave a monitor thread and a process-wide lock behind.
        bar: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
        bar.set_lock(threading.RLock())
        return bar(total=self._total, initial=self._done, unit=f" {self._unit}", unit_scale=True, leave=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
