"""Values of `alpha`, `epsilon` or a temperature that change as an agent learns.

A schedule's time t starts at 0, and `by` says what it counts: "step", "episode", or "visit". A visit is
an update of the state or pair being learned for `alpha`, and a step from the current state for exploration.
"""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from pyrltab._checks import choice, number

__all__ = ["Exponential", "Linear", "Polynomial", "Schedule"]

# Decay stops here, short of the subnormal numbers that are slow to multiply.
FLOOR = 1e-100


class ScheduleSpec(NamedTuple):
    """A constant or a schedule as the kernels read it."""

    shape: str
    clock: str
    start: float
    end: float = 0.0
    rate: float = 0.0
    span: float = 0.0
    power: float = 0.0

    @property
    def binomial(self) -> list[float]:
        terms = [-self.power]
        for order in range(1, 5):
            terms.append(terms[-1] * (order - self.power) / (order + 1))
        return terms


class Schedule:
    """The base of the three schedules. Calling one gives its value at time t."""

    start: float
    end: float
    by: str

    def __call__(self, t: float) -> float:
        raise NotImplementedError

    def _spec(self) -> ScheduleSpec:
        raise TypeError("a schedule must be Linear, Exponential or Polynomial: kernels cannot call Python")

    def _check(self, *, decays: bool) -> None:
        choice("clock", self.by, ("step", "episode", "visit"))
        number("start", self.start, 0)
        number("end", self.end, 0, self.start if decays else math.inf)


@dataclass(frozen=True)
class Linear(Schedule):
    """A straight line from `start` to `end`, which is reached at t = `over` and then held."""

    start: float
    end: float
    over: float
    _: KW_ONLY
    by: str = "step"

    def __post_init__(self) -> None:
        self._check(decays=False)
        number("over", self.over, 1)

    def __call__(self, t: float) -> float:
        return self.start + (self.end - self.start) / self.over * t if t < self.over else self.end

    def _spec(self) -> ScheduleSpec:
        return ScheduleSpec(
            "linear", self.by, self.start, self.end, (self.end - self.start) / self.over, self.over
        )


@dataclass(frozen=True)
class Exponential(Schedule):
    """start * rate**t, but never below `end`."""

    start: float
    rate: float
    end: float = 0.0
    _: KW_ONLY
    by: str = "step"

    def __post_init__(self) -> None:
        self._check(decays=True)
        number("rate", self.rate, 0, 1, above_low=True)

    def __call__(self, t: float) -> float:
        return max(self.start * math.pow(self.rate, t), self.end)

    def _spec(self) -> ScheduleSpec:
        return ScheduleSpec("exponential", self.by, self.start, max(self.end, FLOOR), self.rate)


@dataclass(frozen=True)
class Polynomial(Schedule):
    """start / (1 + t / scale)**power, but never below `end`.

    `Polynomial(1, 0.7, by="visit")` is the step size 1 / N**0.7.
    """

    start: float
    power: float = 1.0
    end: float = 0.0
    _: KW_ONLY
    scale: float = 1.0
    by: str = "step"

    def __post_init__(self) -> None:
        self._check(decays=True)
        number("power", self.power, 0, 4, above_low=True)
        number("scale", self.scale, 1e-6)

    def __call__(self, t: float) -> float:
        return max(self.start * math.pow(1 + t / self.scale, -self.power), self.end)

    def _spec(self) -> ScheduleSpec:
        return ScheduleSpec("polynomial", self.by, self.start, self.end, span=self.scale, power=self.power)


def schedule_spec(name: str, value: Any, high: float, *, above_zero: bool = False) -> ScheduleSpec:
    """Check that a number, or every value of a schedule, lies from 0 to `high`."""
    if not isinstance(value, Schedule):
        if callable(value):
            raise TypeError(f"{name} must be a number or one of rl.schedules, not {value!r}")
        return ScheduleSpec("constant", "never", number(name, value, 0, high, above_low=above_zero))
    spec = value._spec()
    if max(value.start, value.end) > high:
        raise ValueError(f"{name} must stay within [0, {high:g}], but {value!r} leaves that range")
    return spec
