"""A column of labels, held as one small integer per row."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyrltab._codes import held_codes, recoded
from pyrltab._typing import Array, Bools, Ints


class Coded(NamedTuple):
    """Row i holds `values[codes[i]]`. None stands for an empty cell."""

    codes: Ints
    values: Sequence[Any]

    def spread(self, per_value: Iterable[Any], dtype: Any) -> Array:
        """A column with, in each row, what `per_value` gives for that row's value."""
        lookup = np.fromiter(per_value, dtype, len(self.values))
        column: Array = recoded(self.codes, lookup) if dtype in (np.int8, np.int32) else lookup[self.codes]
        return column

    def flagged(self, test: Callable[[Any], bool]) -> Bools:
        return self.spread(map(test, self.values), np.int8).view(np.bool_)

    def first_row(self, value: Any) -> int:
        return int(self.flagged(lambda other: other == value).argmax())

    def held(self, skipped: Bools | None = None) -> list[Any]:
        """The values that some row holds. A library may list others, such as unused categories."""
        return list(
            itertools.compress(self.values, held_codes(self.codes, len(self.values), skipped).tolist())
        )


def code_cells(cells: Sequence[Any]) -> Coded:
    positions = dict(zip(dict.fromkeys(cells), itertools.count()))
    return Coded(np.fromiter(map(positions.__getitem__, cells), np.int32, len(cells)), list(positions))


def code_array(cells: Array) -> Coded:
    """Code numbers in rising order, without a sort where they are integers of a modest range."""
    if cells.dtype.kind == "b":
        return Coded(cells.astype(np.int32), [False, True])
    if cells.dtype.kind in "iu" and len(cells):
        low, high = int(cells.min()), int(cells.max())
        if high - low < 4 * len(cells) and high < 2**63:
            shifted = np.subtract(cells, low, dtype=np.int64, casting="unsafe")
            is_used = np.zeros(high - low + 1, np.bool_)
            is_used[shifted] = True
            ranks = np.cumsum(is_used, dtype=np.int32) - 1
            return Coded(ranks[shifted], (np.flatnonzero(is_used) + low).tolist())
    values, codes = np.unique(cells, return_inverse=True)
    if cells.dtype.kind == "f" and cells.itemsize != 8:
        values = values.astype(str).astype(np.float64)  # so that a 32-bit 0.1 is the label 0.1
    return Coded(codes.astype(np.int32), values.tolist())


def code_tuples(parts: Sequence[Coded]) -> Coded:
    """Code several columns together. A row with an empty part is empty."""
    joint = Coded(parts[0].codes, [(value,) for value in parts[0].values])
    for part in parts[1:]:
        size = len(part.values)
        codes, keys = code_array(joint.codes.astype(np.int64) * size + part.codes)
        joint = Coded(codes, [(*joint.values[key // size], part.values[key % size]) for key in keys])
    return Coded(joint.codes, [None if None in value else value for value in joint.values])
