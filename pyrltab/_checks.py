"""Checks of single arguments. Each returns the plain value, or raises an error that names the argument."""

import math
import numbers
import os
from collections.abc import Collection
from typing import Any

import numpy as np

from pyrltab._resources import usable_cores

MAX_COUNT = 2**62


def whole(name: str, value: Any, low: int = 0, high: int = MAX_COUNT) -> int:
    """An integer from low to high. A float such as 1e6 counts if it is whole."""
    if isinstance(value, bool) or not isinstance(value, (int, numbers.Real)):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    given: Any = value
    if not low <= given <= high or given != int(given):
        bounds = f"from {low} to {high:,}" if high < MAX_COUNT or given > high else f"of at least {low}"
        raise ValueError(f"{name} must be a whole number {bounds}, not {value!r}")
    return int(given)


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above_low: bool = False
) -> float:
    """A finite number from low to high; `above_low` leaves out low itself."""
    if isinstance(value, bool) or not isinstance(value, (float, int, numbers.Real)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    result = float(value)
    if not (math.isfinite(result) and low <= result <= high) or (above_low and result == low):
        left = "(" if above_low or low == -math.inf else "["
        right = ")" if high == math.inf else "]"
        raise ValueError(f"{name} must be a finite number in {left}{low:g}, {high:g}{right}, not {value!r}")
    return result


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(map(repr, options))}")
    return value


def time_limit(max_steps: Any) -> int | None:
    """A limit on an episode's steps; None or infinity means no limit."""
    return None if max_steps is None or max_steps == math.inf else whole("max_steps", max_steps, 1)


def thread_count(threads: Any) -> int:
    """The threads asked for, or by default one for each core this process may use."""
    if threads is not None:
        return whole("threads", threads, 1, 4096)
    return usable_cores()


def is_built_in(kind: type) -> bool:
    """Whether a class is ours, or made by `rl.rule`. A user's subclass may keep attributes of its own."""
    return kind.__module__.startswith("pyrltab.") or "_user_rule" in vars(kind)


def unknown_attribute(owner: object, name: str, settable: Collection[str]) -> AttributeError:
    """The error for an assignment that would change nothing."""
    return AttributeError(
        f"setting {name} would not change this {type(owner).__name__}; "
        + (f"it can be assigned only {' and '.join(settable)}" if settable else "build another")
    )


def optional_seed(seed: Any) -> int | None:
    """A seed for NumPy's generator, where None draws a fresh one."""
    return None if seed is None else whole("seed", seed, 0, 2**128)


def fresh_seed() -> int:
    return int.from_bytes(os.urandom(8)) >> 1


def interval(name: str, value: Any) -> tuple[float, float]:
    if isinstance(value, str) or not hasattr(value, "__len__") or len(value) != 2:
        raise ValueError(f"{name} must be two numbers, the lower first, not {value!r}")
    low = number(name, value[0], -1e150, 1e150)
    return low, number(f"the upper end of {name}", value[1], low, 1e150, above_low=True)
