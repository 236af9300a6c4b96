"""Readers of the arrays that describe a model. Each names the argument in its errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyrltab._checks import number, whole
from pyrltab._typing import Array, Bools, Floats, Ints
from pyrltab.models.labels import Labels

# Admits probabilities computed in float32 or printed to six digits.
SUM_TOLERANCE = 1e-5


def numeric(name: str, given: Any, shape: tuple[int, ...] | None = None) -> Array:
    """An array of real numbers in its own dtype, not copied."""
    try:
        array = np.asarray(given)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array


def floats(name: str, given: Any, shape: tuple[int, ...] | None = None) -> Floats:
    return np.require(numeric(name, given, shape), np.float64, ["C", "A"])


def integers(name: str, given: Any, shape: tuple[int, ...] | None = None) -> Ints:
    array = numeric(name, given, shape)
    if array.dtype.kind in "iu":
        return array
    is_whole = (array == np.floor(array.astype(np.float64))) & (np.abs(array) < np.float64(2**62))
    if not is_whole.all():
        at = int(np.argmin(is_whole))
        raise ValueError(f"{name} must hold whole numbers, but entry {at} is {array.flat[at]}")
    return array.astype(np.int64)


def indices(name: str, given: Any, size: int, shape: tuple[int, ...] | None = None) -> Ints:
    array = integers(name, given, shape)
    if array.size and (array.min() < 0 or array.max() >= size):
        at = int(np.argmax((array < 0) | (array >= size)))
        raise ValueError(f"{name} must be from 0 to {size - 1}, but entry {at} is {array.flat[at]}")
    return array


def flags(name: str, given: Any, shape: tuple[int, ...]) -> Bools:
    array = numeric(name, given, shape)
    if array.dtype != np.bool_ and not ((array == 0) | (array == 1)).all():
        raise ValueError(f"{name} must hold only True and False")
    return np.ascontiguousarray(array, np.bool_)


def terminal_mask(terminal: Any, n_states: int) -> Bools:
    """A new (S,) mask from state indices, or from such a mask."""
    mask = np.zeros(n_states, np.bool_)
    if terminal is not None:
        given = numeric("terminal", list(terminal) if isinstance(terminal, (set, frozenset)) else terminal)
        if given.dtype == np.bool_:
            mask |= flags("terminal", given, (n_states,))
        else:
            mask[indices("terminal", given, n_states)] = True
    return mask


def start_distribution(start: Any, states: Labels, terminal: Bools) -> Floats:
    """A new (S,) distribution from an index, a label, `{label: probability}` or such a distribution."""
    if start is None:
        candidates = terminal if terminal.all() else ~terminal
        uniform: Floats = candidates / np.count_nonzero(candidates)
        return uniform
    weights = np.zeros(len(states))
    if isinstance(start, (int, np.integer)):
        weights[whole("start", start, 0, len(states) - 1)] = 1
    elif isinstance(start, Mapping):
        for label, weight in start.items():
            weights[_start_index(label, states)] = number(f"the start probability of {label!r}", weight)
    elif isinstance(start, (list, np.ndarray)) or (
        isinstance(start, tuple) and len(start) == len(states) and start not in states
    ):
        weights[:] = numeric("the start distribution", start, weights.shape)
    else:
        weights[_start_index(start, states)] = 1
    if not weights.min() >= 0:
        state = int(np.argmin(weights >= 0))
        raise ValueError(f"the start probability of state {states[state]!r} is {weights[state]}")
    total = weights.sum()
    if not abs(total - 1) <= SUM_TOLERANCE:
        raise ValueError(f"the start probabilities sum to {total:.9g}, not 1")
    return weights if abs(total - 1) <= 1e-14 else weights / total


def _start_index(label: Any, states: Labels) -> int:
    if label not in states:
        raise ValueError(f"the start state {label!r} is not one of {states!r}")
    return states.index(label)
