"""Readers of the arrays that describe a model. Each names the argument in its errors."""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from pyrltab._checks import number, whole
from pyrltab._typing import Array, Bools, Floats, Ints
from pyrltab.models.labels import MAX_LABELS, Labels

# Admits probabilities computed in float32 or printed to six digits.
SUM_TOLERANCE = 1e-5


def numeric(name: str, given: Any, shape: tuple[int, ...] | None = None) -> Array:
    """An array of real numbers in its own dtype, not copied."""
    # Asking numpy.ma would import it.
    if isinstance(given, np.ndarray) and np.any(getattr(given, "mask", False)):
        raise ValueError(f"{name} has masked entries; fill them in or leave them out")
    try:
        array = np.asarray(given)
        # Text is no number here, even where it would parse as one.
        if array.dtype == object and not any(isinstance(item, str) for item in array.flat):
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array


def pair_count(n_states: int, n_actions: int) -> int:
    if n_states * n_actions > MAX_LABELS:
        raise ValueError(
            f"{n_states:,} states x {n_actions:,} actions is too large: the limit is {MAX_LABELS:,} pairs"
        )
    return n_states * n_actions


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


def is_array(given: Any) -> bool:
    """Whether this is a list or any library's array, and so cannot be a label."""
    return isinstance(given, list) or (hasattr(given, "__array__") and not isinstance(given, np.generic))


def by_label(given: Any, *labels: Labels) -> Any:
    """A pandas series or frame as a dict by label, so that its order cannot mislead. Others are unchanged.

    `labels` belong to the axes in turn. An axis that is just 0..n-1 means those labels in their order.
    """
    if not hasattr(given, "iloc") or given.ndim > len(labels):
        return given
    axes = [axis.tolist() for axis in given.axes]
    keys = [own if axis == list(range(len(own))) else axis for axis, own in zip(axes, labels, strict=False)]
    if all(key is own for key, own in zip(keys, labels, strict=False)):
        return given.to_numpy()
    if not all(axis.is_unique for axis in given.axes):
        raise ValueError("a series or frame is read by label, so its labels must not repeat")
    rows = given.to_numpy().tolist()
    if given.ndim == 2:
        rows = [dict(zip(keys[1], row, strict=True)) for row in rows]
    return dict(zip(keys[0], rows, strict=True))


def terminal_mask(terminal: Any, states: Labels) -> Bools:
    """A new (S,) mask from state indices, from labels that are text, or from such a mask."""
    n_states = len(states)
    mask = np.zeros(n_states, np.bool_)
    if isinstance(terminal, (str, Set)):
        terminal = [terminal] if isinstance(terminal, str) else list(terminal)
    if isinstance(terminal, (list, tuple)):
        terminal = [_index("terminal", item, states) if isinstance(item, str) else item for item in terminal]
    if terminal is not None:
        given = numeric("terminal", terminal)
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
    start, weights = by_label(start, states), np.zeros(len(states))
    if isinstance(start, (int, np.integer)):
        weights[whole("start", start, 0, len(states) - 1)] = 1
    elif isinstance(start, Mapping):
        for label, weight in start.items():
            weights[_index("start", label, states)] = number(f"the start probability of {label!r}", weight)
    elif is_array(start) or (isinstance(start, tuple) and len(start) == len(states) and start not in states):
        weights[:] = numeric("the start distribution", start, weights.shape)
    else:
        weights[_index("start", start, states)] = 1
    if not weights.min() >= 0:
        state = int(np.argmin(weights >= 0))
        raise ValueError(f"the start probability of state {states[state]!r} is {weights[state]}")
    total = weights.sum()
    if not abs(total - 1) <= SUM_TOLERANCE:
        raise ValueError(f"the start probabilities sum to {total:.9g}, not 1")
    return weights if abs(total - 1) <= 1e-14 else weights / total


def _index(name: str, label: Any, states: Labels) -> int:
    if label not in states:
        raise ValueError(f"the {name} state {label!r} is not one of {states!r}")
    return states.index(label)
