"""Failures that are not bad input; bad input raises ValueError or TypeError."""

from typing import Any


class ConvergenceError(RuntimeError):
    """A solver stopped short of its tolerance. `last` is the iterate it had reached."""

    def __init__(self, message: str, last: Any = None) -> None:
        super().__init__(message)
        self.last = last


class DivergenceError(FloatingPointError, ValueError):
    """An agent's values grew without bound. Its table keeps the last finite values."""


class SupportWarning(UserWarning):
    """A log holds too little of what a policy does for an estimate of its value to mean anything."""


class DivergenceWarning(RuntimeWarning):
    """Some runs of a sweep diverged. They are left out of its statistics, and listed in `failures`."""


class FitWarning(UserWarning):
    """A fit did not converge, ended on a bound, or was not determined by the choices."""


class TooLargeError(MemoryError, ValueError):
    """A request needs more memory than this machine has, and was refused before any work began."""
