"""Tile coding. Sutton and Barto, section 9.5.4."""

import itertools
import math
from functools import partial
from typing import Any

import numpy as np

from pyrltab._checks import whole
from pyrltab._typing import Array, Floats
from pyrltab.features.base import MOST_WEIGHTS
from pyrltab.features.bases import Basis, for_each

MAX_FEATURES = 2**20
USUAL = 8  # tilings, for which the engine has quicker loops


class Tiles(Basis):
    """Several grids, each shifted by part of a tile. A point has one feature in each: the tile that it is in.

    Each tiling is shifted from the last by 1, 3, 5, ... steps along the dimensions, where a step is 1/tilings
    of a tile. That keeps the tiles' edges from lining up along the diagonals.

    Args:
        tilings: how many grids.
        tiles: how many tiles span the range, in all dimensions or in each. A shifted grid needs one more.
        max_features: if the grids have more tiles than this, they are hashed into about this many.
    """

    _is_binary = True

    def __init__(
        self,
        tilings: int = 8,
        tiles: Any = 8,
        *,
        low: Any = None,
        high: Any = None,
        max_features: int = MAX_FEATURES,
        norm: float | None = None,
    ) -> None:
        self._tilings = whole("tilings", tilings, 1, 1024)
        self._most = whole("max_features", max_features, self._tilings, MOST_WEIGHTS)
        self._is_disjoint = self._tilings == 1
        tiles = for_each("tiles", tiles, partial(whole, low=1, high=2**30 // self._tilings))
        if tiles is None or (isinstance(tiles, tuple) and None in tiles):
            raise TypeError(f"tiles must be a whole number, or one for each dimension, not {tiles!r}")
        most = None if self._most == MAX_FEATURES else self._most
        super().__init__({"tilings": self._tilings, "tiles": tiles, "max_features": most}, low, high, norm)

    @property
    def size(self) -> int:
        return self._tilings * min(self._grid_size, self._most // self._tilings)

    @property
    def is_hashed(self) -> bool:
        """Whether tiles share features."""
        return self.size < self._tilings * self._grid_size

    @property
    def _grid_size(self) -> int:
        return int(math.prod(count + 1 for count in self._each("tiles", self.dims)))

    @property
    def _longest(self) -> float:
        return self._tilings

    def _require_room(self) -> None:
        """Hashing keeps them within `max_features`."""

    def _matrix(self, points: Floats) -> Any:
        from scipy import sparse

        places = self._encoded(points, self._tilings, np.int32).ravel()
        first = np.arange(0, len(places) + 1, self._tilings)
        return sparse.csr_array((np.ones(len(places)), places, first), (len(points), self.size))

    def _weights_of_one(self) -> Floats:
        return np.full(self.size, 1 / self._tilings)

    def _arrays(self, columns: int) -> dict[str, Array]:
        tilings, tiles = self._tilings, np.array(self._each("tiles"))
        order = np.arange(tilings)
        # A shift that shared a factor with the number of tilings would repeat some of them.
        odd = (step for step in itertools.count(1, 2) if math.gcd(step, tilings) == 1)
        shifts = [order * step % tilings for step in itertools.islice(odd, self.dims)]
        if self.is_hashed:
            numbers = np.random.PCG64(0).random_raw(self.dims + 1).astype(np.uint32) | np.uint32(1)
            first, strides = order * int(numbers[0]), numbers[1:]
        else:
            sizes = np.cumprod(np.append(tiles + 1, columns)[::-1])[::-1]
            first, strides = order * sizes[0], sizes[1:]
        # Where each tiling's weights begin; then for each dimension and step, the tilings in their next tile.
        moved = [
            (order[:, None] + shift >= tilings) * int(stride)
            for shift, stride in zip(shifts, strides, strict=True)
        ]
        arrays = {
            "tile_offsets": np.vstack([first, *moved]).astype(np.int32),
            "tile_strides": strides.astype(np.int32),
        }
        buckets = self.size // tilings * self.is_hashed
        layout = self._map(
            "tiles", columns, count=tilings, dims=self.dims, buckets=buckets, is_usual=tilings == USUAL
        )
        return layout | arrays | self._bounds(tiles * tilings)
