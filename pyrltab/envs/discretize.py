"""Make a table's states out of a continuous observation."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyrltab._checks import is_built_in, number, unknown_attribute, whole
from pyrltab._optional import require_gymnasium
from pyrltab.models import inputs
from pyrltab.models.env import Env
from pyrltab.models.labels import Labels
from pyrltab.models.spaces import box_of, decoder, mask_reader, space_labels

MAX_BINS = 1_000_000


class Discretize(Env):
    """A Gymnasium environment (or id) with a `Box` observation, seen through a grid of bins.

    A state is labelled with its bin in each dimension. Values beyond the range fall in the outermost bins.

    Args:
        bins: how many equal bins, for all dimensions or for each. The default is 10.
        low, high: the range to divide, for all dimensions or for each. None keeps the space's bound.
        edges: instead of those, the increasing cut points of each dimension; k cuts make k + 1 bins.
    """

    states: Labels
    actions: Labels

    def __init__(
        self,
        env: Any,
        bins: int | Sequence[int] | None = None,
        *,
        low: Any = None,
        high: Any = None,
        edges: Sequence[Sequence[float]] | None = None,
    ) -> None:
        spaces = require_gymnasium().spaces
        from pyrltab.models.gym_tables import make

        self.env = make(env)
        box = self.env.observation_space
        if not isinstance(box, spaces.Box):
            raise TypeError(f"Discretize needs a Box observation space, not {box}")
        if edges is None:
            edges = _equal_cuts(box, 10 if bins is None else bins, low, high)
        elif not (bins is None and low is None and high is None):
            raise ValueError("give either edges, or bins with low and high")
        if len(edges) != box.low.size:
            raise ValueError(
                f"edges must have a list for each of {box.low.size} dimensions, not {len(edges)}"
            )
        self.edges = tuple(_checked_cuts(dimension, cuts) for dimension, cuts in enumerate(edges))
        self.shape = tuple(len(cuts) + 1 for cuts in self.edges)
        self.states = Labels.product(*map(range, self.shape))
        self.actions = space_labels(self.env.action_space, "action")
        self.n_states, self.n_actions = len(self.states), len(self.actions)
        self.observation_space, self.action_space = (
            spaces.Discrete(self.n_states),
            spaces.Discrete(self.n_actions),
        )
        self._decode = decoder(self.env.action_space, self.actions)
        self._read_mask = mask_reader(self.env.action_space, self.actions)

    def encode(self, observation: Any) -> int:
        """The state that an observation falls in."""
        values = np.asarray(observation).ravel().tolist()
        if len(values) != len(self.edges):
            raise ValueError(f"the observation {observation!r} does not have {len(self.edges)} numbers")
        state = 0
        for value, cuts in zip(values, self.edges, strict=True):
            if value != value:
                raise ValueError(f"the observation {observation!r} holds NaN")
            state = state * (len(cuts) + 1) + bisect_right(cuts, value)
        return state

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self.encode(observation), self._info(info)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(
            action if self._decode is None else self._decode(action)
        )
        return self.encode(observation), reward, terminated, truncated, self._info(info)

    def _info(self, info: dict[str, Any]) -> dict[str, Any]:
        if self._read_mask is None or info.get("action_mask") is None:
            return info
        return info | {"action_mask": np.asarray(self._read_mask(info["action_mask"]), np.int8)}

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def __setattr__(self, name: str, value: Any) -> None:
        is_built = "_read_mask" in vars(self) and is_built_in(type(self))
        if is_built and name not in ("max_steps", "step", "reset") and not name.startswith("_"):
            raise unknown_attribute(self, name, ["max_steps"])
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"Discretize({self.env}, bins={self.shape})"


def _for_each(name: str, given: Any, size: int) -> list[Any]:
    values: list[Any] = np.asarray(given, object).ravel().tolist()
    if len(values) not in (1, size):
        raise ValueError(
            f"{name} must be one number, or one for each of {size} dimensions, not {len(values)}"
        )
    return values * (size // len(values))


def _equal_cuts(box: Any, bins: Any, low: Any, high: Any) -> list[Any]:
    size, bounds = box.low.size, box_of(box)
    edges: list[list[float]] = []
    settings = zip(
        _for_each("bins", bins, size), _for_each("low", low, size), _for_each("high", high, size), strict=True
    )
    for dimension, (count, first, last) in enumerate(settings):
        count = whole("bins", count, 1, MAX_BINS)
        first = float(bounds.low[dimension]) if first is None else number("low", first)
        last = float(bounds.high[dimension]) if last is None else number("high", last)
        if count == 1:
            edges.append([])
            continue
        if math.isinf(first) or math.isinf(last):
            raise ValueError(
                f"dimension {dimension} of the observation is unbounded; give low= and high=, or edges="
            )
        if first >= last:
            raise ValueError(f"dimension {dimension}: low ({first:g}) must be less than high ({last:g})")
        edges.append(np.linspace(first, last, count + 1)[1:-1].tolist())
    return edges


def _checked_cuts(dimension: int, given: Any) -> tuple[float, ...]:
    cuts = inputs.floats(f"edges[{dimension}]", given)
    if cuts.ndim != 1 or not np.isfinite(cuts).all() or (np.diff(cuts) <= 0).any():
        raise ValueError(f"edges[{dimension}] must be a list of finite, increasing numbers, not {given!r}")
    return tuple(cuts.tolist())
