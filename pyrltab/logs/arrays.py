"""Checks that turn a user's arrays into owned columns which the kernels can trust."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from pyrltab._checks import whole
from pyrltab._typing import Array, Bools, Floats, Ints
from pyrltab.models import inputs
from pyrltab.models.labels import MAX_LABELS, Labels, as_labels


def numeric(name: str, values: Any, length: int | None = None) -> Array:
    """A one-dimensional array of numbers, which may still share memory with `values`."""
    try:
        array = inputs.numeric(name, values)
    except TypeError as error:
        raise TypeError(f"{error}; for labels use Experience.from_table") from None
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, not of shape {array.shape}")
    if length is not None and len(array) != length:
        raise ValueError(f"{name} has {len(array):,} rows, but state has {length:,}")
    return array


def require_all(valid: Bools, name: str, array: Array, wanted: str) -> None:
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(f"{name} is {array[row].item()!r} in row {row}; it must be {wanted}")


def indices(name: str, values: Any, size: int | None, length: int | None = None) -> Ints:
    array = numeric(name, values, length)
    size = MAX_LABELS if size is None else size
    if array.dtype.kind == "f" or (len(array) and not 0 <= int(array.min()) <= int(array.max()) < size):
        exact = array.astype(np.float64)
        valid = (exact >= 0) & (exact < size) & (exact == np.floor(exact))
        require_all(valid, name, array, f"an index from 0 to {size - 1:,}")
    return np.array(array, dtype=np.int32)


def finite(name: str, values: Any, length: int) -> Floats:
    array = np.array(numeric(name, values, length), dtype=np.float64)
    require_all(np.isfinite(array), name, array, "a finite number")
    return array


def flags(name: str, values: Any, length: int) -> Bools:
    array = numeric(name, values, length)
    if array.dtype.kind != "b":
        require_all((array == 0) | (array == 1), name, array, "true or false")
    return np.array(array != 0)


def probabilities(name: str, values: Any, length: int) -> Floats:
    array = finite(name, values, length)
    require_all((array > 0) & (array <= 1), name, array, "above 0 and at most 1")
    return array


def weights(name: str, values: Any, length: int) -> Floats:
    array = finite(name, values, length)
    require_all(array > 0, name, array, "above 0")
    return array


def declared_labels(name: str, labels: Iterable[Hashable] | None, size: Any) -> Labels | None:
    """The labels that `states=` and `n_states=` (or the same for actions) declare, if either is given."""
    size = None if size is None else whole(f"n_{name}", size, 1, MAX_LABELS)
    if labels is None:
        return None if size is None else Labels.range(size)
    labels = as_labels(name, labels)
    if size is not None and size != len(labels):
        raise ValueError(f"n_{name} is {size:,}, but {name} holds {len(labels):,} labels")
    return labels


def legal_mask(legal: Any) -> Bools:
    array = inputs.numeric("legal", legal)
    if array.ndim != 2:
        raise ValueError("legal must be a table of true and false, with a row for each state")
    return inputs.flags("legal", array, array.shape).copy()
