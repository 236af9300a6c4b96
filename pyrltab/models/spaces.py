"""Gymnasium's discrete spaces as labels, and their members as indices."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from pyrltab._typing import Bools, Floats
from pyrltab.models import inputs
from pyrltab.models.labels import MAX_LABELS, Labels

ANY_STATES = 'an agent with states="any" needs no list of states, and keeps a row for each one that it meets'
USE_FEATURES = "give the agent features=rl.features.Tiles()"


class Box(NamedTuple):
    """The range of each number in an observation. A bound is infinite where there is none."""

    low: Floats
    high: Floats


def box_of(space: Any) -> Box:
    """Of a Gymnasium `Box`. Environments also write "no bound" as the largest number of a wide type."""
    largest = 1e30 if space.low.dtype.kind == "f" else 2**31 - 2
    low, high = (bounds.ravel().astype(np.float64) for bounds in (space.low, space.high))
    return Box(
        np.where(space.bounded_below.ravel() & (np.abs(low) < largest), low, -np.inf),
        np.where(space.bounded_above.ravel() & (np.abs(high) < largest), high, np.inf),
    )


def checked_box(low: Any, high: Any) -> Box:
    box = Box(*(inputs.floats(name, given).ravel().copy() for name, given in (("low", low), ("high", high))))
    if not (len(box.low) == len(box.high) > 0 and (box.low <= box.high).all()):
        raise ValueError(f"low and high must bound each number of an observation, not {low!r} and {high!r}")
    return box


def observation_labels(space: Any) -> Labels:
    try:
        labels = space_labels(space, "observation")
        if len(labels) > MAX_LABELS:
            raise OverflowError
        return labels
    except (ValueError, OverflowError) as error:
        cause = "the observation space is too large to list" if isinstance(error, OverflowError) else error
        raise ValueError(f"{cause}. Otherwise, {ANY_STATES}") from None


def space_labels(space: Any, role: str) -> Labels:
    """A label for each member: an integer, or a tuple for a compound space (a Dict's values in key order)."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return Labels(range(int(space.start), int(space.start + space.n)))
    if isinstance(space, spaces.Tuple):
        return Labels.product(*(space_labels(part, role) for part in space.spaces))
    if isinstance(space, spaces.Dict):
        return Labels.product(*(space_labels(part, role) for part in space.values()), keys=list(space.keys()))
    if isinstance(space, spaces.MultiDiscrete):
        return Labels.product(*map(Labels.range, space.nvec.ravel().tolist(), space.start.ravel().tolist()))
    if isinstance(space, spaces.MultiBinary):
        return Labels.product(*[range(2)] * int(np.prod(space.shape)))
    if isinstance(space, spaces.Box) and space.low.dtype.kind in "iub" and space.is_bounded():
        bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
        return Labels.product(*(range(low, high + 1) for low, high in bounds))
    can_bin = role == "observation" and isinstance(space, spaces.Box)
    advice = f"; if a Box is the whole observation, {USE_FEATURES} or use rl.Discretize" if can_bin else ""
    raise ValueError(f"the {role} space {space} is not discrete{advice}")


class _Encoder:
    """An observation's index. Remembers those it has seen, since a lookup beats the arithmetic."""

    MAX_REMEMBERED = 2**16

    def __init__(self, labels: Labels) -> None:
        self.labels = labels
        self.seen: dict[Any, int] = {}

    def encode(self, observation: Any) -> int:
        key = tuple(observation.ravel().tolist()) if type(observation) is np.ndarray else observation
        try:
            return self.seen[key]
        except KeyError:
            index = self.locate(observation)
            if len(self.seen) < self.MAX_REMEMBERED:
                self.seen[key] = index
            return index
        except TypeError:
            return self.locate(observation)

    def locate(self, observation: Any) -> int:
        index = self.labels.find(observation)
        if index < 0:
            raise ValueError(f"the observation {observation!r} is outside the observation space")
        return index


class _Decoder:
    def __init__(self, space: Any, labels: Labels) -> None:
        self.space, self.labels = space, labels

    def decode(self, index: int) -> Any:
        return _member(self.space, self.labels[index])


def _member(space: Any, label: Any) -> Any:
    """A new object each time, as the environment may keep or change it."""
    parts = getattr(space, "spaces", None)
    if isinstance(parts, tuple):
        return tuple(map(_member, parts, label))
    if parts is not None:
        return dict(zip(parts, map(_member, parts.values(), label), strict=True))
    return np.array(label, space.dtype).reshape(space.shape) if isinstance(label, tuple) else label


def encoder(labels: Labels) -> Callable[[Any], int] | None:
    """From an observation to its index; None where they are the same."""
    return None if labels.is_default else _Encoder(labels).encode


def decoder(space: Any, labels: Labels) -> Callable[[int], Any] | None:
    """From an index to the action that the environment takes; None where they are the same."""
    return None if labels.is_default else _Decoder(space, labels).decode


def mask_reader(space: Any, labels: Labels) -> Callable[[Any], Any] | None:
    """From a mask as `space.sample` takes it to a flag for each action; None where they are the same."""
    return None if labels.factors is None else partial(_read_mask, space, len(labels))


def _read_mask(space: Any, n_actions: int, mask: Any) -> Any:
    is_flat = isinstance(mask, np.ndarray | list | tuple) and len(mask) == n_actions and np.isscalar(mask[0])
    return mask if is_flat else _allowed(space, mask)


def _allowed(space: Any, mask: Any) -> Bools:
    from gymnasium import spaces

    if mask is None:
        return np.ones(len(space_labels(space, "action")), np.bool_)
    if isinstance(space, spaces.Discrete):
        return _one_of(int(space.n), mask)
    if isinstance(space, spaces.MultiBinary):
        bits = inputs.indices("the action mask", mask, 3, space.shape)  # 2 leaves a bit free
        return _jointly(np.array([bit != 1, bit != 0]) for bit in bits.flat)
    if isinstance(space, spaces.Dict) and isinstance(mask, Mapping) and mask.keys() == space.keys():
        return _jointly(_allowed(part, mask[key]) for key, part in space.items())
    if isinstance(space, spaces.Tuple) and _has_parts(mask, len(space)):
        return _jointly(map(_allowed, space.spaces, mask))
    if isinstance(space, spaces.MultiDiscrete):
        return _one_of(space.nvec, mask)
    raise ValueError(f"the action mask {mask!r} does not fit the action space {space}")


def _one_of(sizes: Any, mask: Any) -> Bools:
    """A mask for one choice, or a tuple of them nested as `sizes` is."""
    if np.ndim(sizes) == 0:
        return inputs.flags("the action mask", mask, (int(sizes),))
    if not _has_parts(mask, len(sizes)):
        raise ValueError(f"the action mask must be a tuple of {len(sizes)} masks, not {mask!r}")
    return _jointly(map(_one_of, sizes, mask))


def _has_parts(mask: Any, count: int) -> bool:
    return isinstance(mask, tuple | list | np.ndarray) and len(mask) == count


def _jointly(parts: Iterable[Bools]) -> Bools:
    """As in Gymnasium, a part that allows nothing takes its first value, unless they all allow nothing."""
    masks = list(parts)
    if any(mask.any() for mask in masks):
        masks = [mask if mask.any() else np.arange(len(mask)) == 0 for mask in masks]
    return np.ravel(reduce(np.logical_and.outer, masks))
