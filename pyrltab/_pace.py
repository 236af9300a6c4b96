"""Cut long compiled work into slices, between which Python can notice Ctrl-C and draw progress."""

import time

SLICE_SECONDS = 0.05


class Pace:
    """Steers the number of steps in a slice toward a twentieth of a second."""

    def __init__(self, step_cost: float, *, unknown: bool = False) -> None:
        """`step_cost` is a rough count of the values that a step touches; a user's code is `unknown`."""
        self.steps = max(int((2**4 if unknown else 2**17) / step_cost), 1)
        self._most = max(int(2**24 / step_cost), 1)
        self._began = time.perf_counter()

    def restart(self) -> None:
        self._began = time.perf_counter()

    def lap(self) -> None:
        now = time.perf_counter()
        growth = min(SLICE_SECONDS / max(now - self._began, 1e-9), 8.0)
        self.steps = min(max(int(self.steps * growth), 1), self._most)
        self._began = now
