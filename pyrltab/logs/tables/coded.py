"""A column of labels, held as one small integer per row."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyrltab._typing import Array, Ints


class Coded(NamedTuple):
    """Row i holds `values[codes[i]]`. None stands for an empty cell."""

    codes: Ints
    values: Sequence[Any]

    def spread(self, per_value: Iterable[Any], dtype: Any) -> Array:
        """A column with, in each row, what `per_value` gives for that row's value."""
        column: Array = np.fromiter(per_value, dtype, len(self.values))[self.codes]
        return column


def code_cells(cells: Sequence[Any]) -> Coded:
    positions = dict(zip(dict.fromkeys(cells), itertools.count()))
    return Coded(np.fromiter(map(positions.__getitem__, cells), np.int32, len(cells)), list(positions))


def code_array(cells: Array) -> Coded:
    """Code numbers in rising order, without a sort where they are integers of a modest range."""
    if cells.dtype.kind == "i" and len(cells):
        low, high = int(cells.min()), int(cells.max())
        if high - low < 4 * len(cells):
            shifted = np.subtract(cells, low, dtype=np.int64)
            is_used = np.zeros(high - low + 1, np.bool_)
            is_used[shifted] = True
            ranks = np.cumsum(is_used, dtype=np.int32) - 1
            return Coded(ranks[shifted], (np.flatnonzero(is_used) + low).tolist())
    values, codes = np.unique(cells, return_inverse=True)
    return Coded(codes.astype(np.int32), values.tolist())


def code_tuples(parts: Sequence[Coded]) -> Coded:
    """Code several columns together. A row with an empty part is empty."""
    joint = Coded(parts[0].codes, [(value,) for value in parts[0].values])
    for part in parts[1:]:
        size = len(part.values)
        codes, keys = code_array(joint.codes.astype(np.int64) * size + part.codes)
        joint = Coded(codes, [(*joint.values[key // size], part.values[key % size]) for key in keys])
    return Coded(joint.codes, [None if None in value else value for value in joint.values])
