"""Features that are listed, with a row for each state."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from pyrltab._engine import zeros_on_line
from pyrltab._typing import Array, Floats, frozen
from pyrltab.features.base import MOST_WEIGHTS, Features, real_array


class Matrix(Features):
    """Row s of `X` holds the features of the state with index s. An agent also takes the array itself.

    Args:
        X: (S, d), an array or a SciPy sparse matrix. It is copied.
        norm: what `alpha` is divided by. 1 gives the textbook's raw step.
    """

    def __init__(self, X: Any, *, norm: float | None = None) -> None:
        from scipy import sparse

        X = X if sparse.issparse(X) else real_array("features", X)
        if X.ndim != 2 or 0 in X.shape:
            raise ValueError(
                f"features must have a row for each state and a column for each feature, not shape {X.shape}"
            )
        if X.shape[1] > MOST_WEIGHTS:
            raise ValueError(f"{X.shape[1]:,} features are too many; the limit is {MOST_WEIGHTS:,}")
        if sparse.issparse(X) or ((X == 0) | (X == 1)).all() or np.count_nonzero(X) < X.size / 4:
            X = sparse.csr_array(X, copy=True)
            X.data = real_array("features", X.data)
            X.sum_duplicates()
            X.eliminate_zeros()
        else:
            X = np.positive(X, out=zeros_on_line(X))
        self.X, self._is_dense = X, isinstance(X, np.ndarray)
        entries = frozen(X if self._is_dense else X.data)
        if (is_bad := ~(np.abs(entries) < 1e50)).any():
            at = int(is_bad.argmax())
            row = at // X.shape[1] if self._is_dense else np.searchsorted(X.indptr, at, "right") - 1
            raise ValueError(
                f"features must be finite and below 1e50, but row {row} holds {entries.flat[at]}"
            )
        if self._longest < 1e-100:
            raise ValueError("the features are all 0, so nothing could be learned")
        self._is_binary = not self._is_dense and bool((entries == 1).all())
        self._is_disjoint = self._is_binary and self._longest == 1
        super().__init__({"X": X}, norm)

    @property
    def size(self) -> int:
        return int(self.X.shape[1])

    @cached_property
    def _longest(self) -> float:
        return float((self.X * self.X).sum(axis=1).max())

    def _on(self, states: Sequence[Any]) -> Self:
        if len(states) != self.X.shape[0]:
            raise ValueError(
                f"the features have {self.X.shape[0]:,} rows, but there are {len(states):,} states. They "
                "need a row for each, in the order of the states' indices and with the terminal ones included"
            )
        return self

    def _rows(self, states: Sequence[Any]) -> Any:
        return self._on(states).X

    def _weights_of_one(self) -> Floats | None:
        sums = np.unique(self.X.sum(axis=1)[abs(self.X).sum(axis=1) > 0])
        return np.full(self.size, 1 / sums[0]) if np.ptp(sums) < 1e-12 * abs(sums[0]) else None

    def _arrays(self, columns: int) -> dict[str, Array]:
        X = self.X
        if self._is_dense:
            return self._map("dense", columns, count=self.size) | {"entries": X}
        arrays = {
            "first_entry": X.indptr.astype(np.int64),
            "places": X.indices.astype(np.int32) * np.int32(columns),
        }
        return self._map("sparse", columns) | arrays | ({} if self._is_binary else {"entries": X.data})

    @cached_property
    def _digest(self) -> str:
        X = self.X
        parts = [X] if self._is_dense else [X.indptr.astype(np.int64), X.indices.astype(np.int64), X.data]
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()

    def _identity(self) -> tuple[Any, ...]:
        return self.X.shape, self._digest, self.norm

    def __repr__(self) -> str:
        norm = f", norm={self.norm:g}" * ("norm" in self._keywords)
        return f"{type(self).__name__}({self.X.shape[0]:,} states, {self.size:,} features{norm})"


class Aggregate(Matrix):
    """State aggregation: the states of a group share one value.

    Args:
        groups: (S,), the number of each state's group, from 0. A state in group -1 is always worth 0.
        norm: what `alpha` is divided by; by default 1.
    """

    def __init__(self, groups: Any, *, norm: float | None = None) -> None:
        from scipy import sparse

        numbers = real_array("groups", groups)
        if (
            numbers.ndim != 1
            or not ((numbers >= -1) & (numbers < MOST_WEIGHTS) & (numbers == numbers.round())).all()
        ):
            raise ValueError(f"groups must list a whole number from -1 up for each state, not {groups!r}")
        groups, states = frozen(numbers.astype(np.int64)), np.flatnonzero(numbers >= 0)
        shape = len(groups), max(int(groups.max(initial=0)) + 1, 1)
        super().__init__(sparse.csr_array((np.ones(len(states)), (states, groups[states])), shape), norm=norm)
        Features.__init__(self, {"groups": groups}, norm)


def as_features(given: Any) -> Features:
    if isinstance(given, type) and issubclass(given, Features):
        raise TypeError(f"features= takes {given.__name__}(...), not the class itself")
    if callable(given):
        raise TypeError(
            "features= cannot be a function. For listed states, pass the array [f(s) for s in env.states]"
        )
    return given if isinstance(given, Features) else Matrix(given)
