"""What all features share, and how the engine is told of them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from pyrltab._checks import number
from pyrltab._engine import FEATURE_KINDS
from pyrltab._registry.families import FEATURE_MAP
from pyrltab._tiers import DENSE
from pyrltab._typing import Array, Floats

MOST_WEIGHTS = 2**31 - 1  # the engine holds a weight's place in 32 bits


class Features:
    """The base of all features. They cannot be changed, and any number of agents may share them."""

    _is_dense: bool = False  # whether the engine keeps each column of weights together
    _is_binary: bool = False
    _is_disjoint: bool = False  # binary, with at most one feature in each state

    def __init__(self, keywords: dict[str, Any], norm: float | None) -> None:
        """`keywords` make the same features again."""
        norm = None if norm is None else number("norm", norm, 1e-100, 1e100)
        self._keywords = {
            name: value for name, value in (keywords | {"norm": norm}).items() if value is not None
        }

    @property
    def size(self) -> int:
        """How many features there are."""
        raise NotImplementedError

    @property
    def norm(self) -> float:
        """What `alpha` is divided by: unless given, the largest squared length of a feature vector."""
        return float(self._keywords.get("norm") or self._longest)

    @property
    def _longest(self) -> float:
        raise NotImplementedError

    def _on(self, states: Sequence[Any]) -> Self:
        """These features for the states with these labels, or an error that says why they do not fit."""
        raise NotImplementedError

    def _rows(self, states: Sequence[Any]) -> Any:
        """(S, d), dense or sparse."""
        raise NotImplementedError

    def _weights_of_one(self) -> Floats | None:
        """Weights that give every state the value 1, if there are any."""
        return None

    def _arrays(self, columns: int) -> dict[str, Array]:
        """What src/engine/values/features.pxi reads, for weights with that many columns."""
        raise NotImplementedError

    def _map(self, kind: str, columns: int, **layout: float) -> dict[str, Array]:
        length = self._longest**0.5
        # A trace below this is lost in the rounding of the errors that it would multiply.
        least_trace = 1e-15 * min(length, 1 / length)
        sizes = {"size": self.size, "is_dense": self._is_dense, "step_share": 1 / self.norm}
        return feature_map(kind, columns, least_trace=least_trace, **sizes, **layout)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Features) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[Any, ...]:
        return type(self), *self._keywords.items()

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={_short(value)}" for name, value in self._keywords.items())
        return f"{type(self).__name__}({shown})"


def _short(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_short, value))}]"
    return f"{value:g}" if isinstance(value, float) else repr(value)


def feature_map(kind: str, columns: int, **layout: float) -> dict[str, Array]:
    record = np.zeros(1, np.dtype([(field.key, field.type) for field in FEATURE_MAP.fields]))
    # Traces are folded at this scale. Those of dense features owe nothing, and so lose no digits to it.
    record["least_scale"] = 1e-50 if layout.get("is_dense") else 1e-5
    for name, value in ({"kind": FEATURE_KINDS[kind], "columns": columns} | DENSE | layout).items():
        record[name] = value
    return {"feature_map": record}


def real_array(name: str, given: Any) -> Floats:
    try:
        array = np.array(given)
    except ValueError:
        raise ValueError(f"{name} must be an array, with rows of one length") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return array.astype(np.float64, order="C", copy=False)
