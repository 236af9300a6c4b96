"""Features that are functions of a state's coordinates: its observation, or the numbers in its label."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from pyrltab._checks import number, whole
from pyrltab._engine import encode_points
from pyrltab._resources import require_memory
from pyrltab._typing import Array, Floats, frozen
from pyrltab.errors import TooLargeError
from pyrltab.features.base import Features, real_array

MOST_DENSE = 2**24  # features; a step reads them all, and cannot be interrupted


class Basis(Features):
    """The base of the features of real numbers. They all take these keywords.

    Args:
        low, high: the range of all dimensions, or of each. Where it is None, an agent takes the bound of
            the first observation space, labels or log that it meets. A point outside counts as on the edge.
        norm: what `alpha` is divided by. 1 gives the textbook's raw step.
    """

    def __init__(self, keywords: dict[str, Any], low: Any, high: Any, norm: float | None) -> None:
        keywords |= {"low": for_each("low", low, number), "high": for_each("high", high, number)}
        super().__init__(keywords, norm)
        if len(lengths := {len(value) for value in keywords.values() if isinstance(value, tuple)}) > 1:
            raise ValueError(f"the lists in {self!r} must have one length, the number of dimensions")
        self._dims = lengths.pop() if lengths else 0  # 0 if it does not say
        for dimension, (first, last) in enumerate(zip(self._each("low"), self._each("high"), strict=True)):
            if None not in (first, last) and not 0 < last - first < 1e200:
                raise ValueError(f"dimension {dimension}: low ({first:g}) must be less than high ({last:g})")
        if self._has_range:
            self._require_room()

    @property
    def low(self) -> Any:
        return self._keywords.get("low")

    @property
    def high(self) -> Any:
        return self._keywords.get("high")

    @property
    def dims(self) -> int:
        """How many numbers a point has."""
        if not self._has_range:
            raise ValueError(
                f"{self!r} has no range yet. Give it low= and high=, as lists; or read agent.features, "
                "once the agent has learned"
            )
        return self._dims

    @property
    def _has_range(self) -> bool:
        return self._dims > 0 and None not in (*self._each("low"), *self._each("high"))

    def _each(self, name: str, dims: int = 0) -> tuple[Any, ...]:
        given = self._keywords.get(name)
        return given if isinstance(given, tuple) else (given,) * (dims or self._dims or 1)

    def _require_room(self) -> None:
        raise NotImplementedError

    def _within(self, low: Floats, high: Floats) -> Self:
        """With those bounds, which may be infinite, wherever it has none of its own."""
        if self._dims not in (0, len(low)):
            raise ValueError(f"{self!r} has {self._dims} dimensions, but the states have {len(low)}")
        if self._has_range:
            return self
        high = high + np.where(high == low, np.maximum(np.abs(low), 1), 0)  # a constant needs some width
        bounds = {
            name: [
                known if own is None else own
                for own, known in zip(self._each(name, len(low)), given.tolist(), strict=True)
            ]
            for name, given in (("low", low), ("high", high))
        }
        if len(unbounded := np.flatnonzero(np.isinf(list(bounds.values())).any(axis=0))):
            raise ValueError(
                f"dimension {unbounded[0]} of the observation is unbounded, so {type(self).__name__} needs "
                "low= and high=. Give the range in which it mostly stays"
            )
        keywords: dict[str, Any] = self._keywords | bounds
        return type(self)(**keywords)

    def _on(self, states: Sequence[Any]) -> Self:
        points = coordinates(states)
        return self._within(points.min(axis=0), points.max(axis=0))

    def _rows(self, states: Sequence[Any]) -> Any:
        return self._on(states).matrix(coordinates(states))

    def matrix(self, points: Any) -> Any:
        """(N, size), the features of each of N points. For tiles it is a SciPy sparse array."""
        points = real_array("points", points)
        points = points[:, None] if points.ndim == 1 == self.dims else points
        if points.shape[1:] != (self.dims,):
            raise ValueError(f"points must have shape (N, {self.dims}), not {points.shape}")
        if not (is_finite := np.isfinite(points).all(axis=1)).all():
            raise ValueError(f"the point {points[is_finite.argmin()].tolist()} is not finite")
        return self._matrix(points)

    def _matrix(self, points: Floats) -> Any:
        raise NotImplementedError

    def _encoded(self, points: Floats, width: int, dtype: type) -> Array:
        subject = f"the features of {len(points):,} points"
        require_memory(subject, {"their matrix": 8 * len(points) * width}, "use fewer of either")
        out: Array = np.empty((len(points), width), dtype)
        scratch: dict[str, Array] = {
            "feature_tiles": np.empty(width, np.int32),
            "feature_rows": np.empty((9, width)),
        }
        encode_points(self._arrays(1) | scratch, points, out)
        return out

    def _bounds(self, steps: Any) -> dict[str, Array]:
        """The engine scales each coordinate to run from 0 to `steps`."""
        columns = self._each("low"), self._each("high"), np.broadcast_to(steps, self.dims)
        return {"bounds": np.column_stack(columns).astype(np.float64)}


class _Products(Basis):
    """A feature is made of one of `_side` functions of each dimension. The last one varies fastest."""

    _is_dense = True
    _kind: ClassVar[str]
    _side: int
    _steps: float
    _sharpness = 0.0

    @property
    def size(self) -> int:
        return int(self._side**self.dims)

    @property
    def _longest(self) -> float:
        return self.size

    def _require_room(self) -> None:
        if self.size > MOST_DENSE:
            raise TooLargeError(
                f"{type(self).__name__} would have {self._side}**{self.dims} features, and the limit is "
                f"{MOST_DENSE:,}. Use fewer for each dimension, or Tiles, which can hash"
            )

    def _matrix(self, points: Floats) -> Floats:
        return self._encoded(points, self.size, np.float64)

    def _weights_of_one(self) -> Floats | None:
        return np.eye(1, self.size).ravel()

    def _arrays(self, columns: int) -> dict[str, Array]:
        layout = {"count": self.size, "dims": self.dims, "side": self._side, "sharpness": self._sharpness}
        return self._map(self._kind, columns, **layout) | self._bounds(self._steps)


class Fourier(_Products):
    """cos(pi * c @ x) for every c of whole numbers from 0 to `order`, with x scaled to run from 0 to 1."""

    _kind, _steps = "fourier", math.pi

    def __init__(self, order: int, *, low: Any = None, high: Any = None, norm: float | None = None) -> None:
        self._side = whole("order", order) + 1
        super().__init__({"order": self._side - 1}, low, high, norm)


class Polynomial(_Products):
    """Every product of one power of each coordinate, from 0 to `order`, with x scaled to run from 0 to 1."""

    _kind, _steps = "polynomial", 1.0

    def __init__(self, order: int, *, low: Any = None, high: Any = None, norm: float | None = None) -> None:
        self._side = whole("order", order) + 1
        super().__init__({"order": self._side - 1}, low, high, norm)


class RadialBasis(_Products):
    """Bell curves, exp(-distance**2 / (2 * width**2)), on a grid of centres that runs from edge to edge.

    Args:
        centers: how many along each dimension.
        width: in units of the distance between neighbouring centres.
    """

    _kind = "radial"

    def __init__(
        self,
        centers: int = 8,
        *,
        width: float = 0.7,
        low: Any = None,
        high: Any = None,
        norm: float | None = None,
    ) -> None:
        self._side, width = whole("centers", centers, 2), number("width", width, 0.01, 100)
        self._steps, self._sharpness = self._side - 1, 0.5 / width**2
        super().__init__({"centers": self._side, "width": width}, low, high, norm)

    @cached_property
    def _longest(self) -> float:
        """Along a dimension, it is greatest between the middle and the centre nearest to it."""
        near = min(self._side, 2000 + self._side % 2)
        line = RadialBasis(near, width=self._keywords["width"], low=[0], high=[near - 1], norm=1)
        vars(line)["_longest"] = 1.0
        rows = line.matrix((near - 1) / 2 + np.linspace(0, 0.5, 33))
        return math.prod([max(math.fsum(row * row) for row in rows)] * self.dims)

    def _weights_of_one(self) -> None:
        return None


def for_each(name: str, given: Any, check: Any) -> Any:
    """None, one checked number, or a tuple with either for each dimension."""
    if given is None or np.ndim(np.asarray(given, object)) == 0:
        return None if given is None else check(name, np.asarray(given).item())
    values = np.asarray(given, object).ravel().tolist()
    if not values:
        raise ValueError(f"{name} is empty")
    return tuple(None if value is None else check(name, value) for value in values)


def coordinates(states: Any) -> Floats:
    """(S, dims), from labels that are numbers or tuples of them. The labels keep the answer."""
    points: Floats | None = vars(states).get("_coordinates")
    if points is None:
        try:
            points = real_array("labels", list(states)).reshape(len(states), -1)
        except (TypeError, ValueError):
            raise TypeError(
                f"such features need states that are numbers or tuples of numbers, not {states!r}. "
                "For these, give a matrix of features, or rl.features.Aggregate"
            ) from None
        if not (is_finite := np.isfinite(points).all(axis=1)).all():
            raise ValueError(f"the state {states[int(is_finite.argmin())]!r} is not finite")
        vars(states)["_coordinates"] = frozen(points)
    return points
