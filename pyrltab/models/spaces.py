"""Gymnasium's discrete spaces as labels, and their members as indices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyrltab.models.labels import Labels


def space_labels(space: Any, role: str) -> Labels:
    """A label for each member: an integer, or a tuple for a compound space (a Dict's values in key order)."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return Labels.range(int(space.n), int(space.start))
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
    advice = "; bin it with rl.Discretize(env, bins=...)" if can_bin else ""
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
