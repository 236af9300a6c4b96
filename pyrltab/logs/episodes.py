"""Taking logs apart by episode, and putting them together."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrltab._checks import number, optional_seed
from pyrltab._typing import Ints, frozen
from pyrltab.models.inputs import pair_count
from pyrltab.models.labels import Labels

if TYPE_CHECKING:
    from pyrltab.logs.experience import Experience


class Episodes(Sequence["Experience"]):
    """The episodes of a log. A position, a slice, or an array of positions or flags gives an `Experience`.

    It keeps the log's labels and indices, and a slice shares its memory. Episode i is the rows
    `offsets[i]:offsets[i + 1]`.
    """

    def __init__(self, log: Experience, offsets: Ints) -> None:
        self._log, self.offsets = log, offsets

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Experience]:
        return (self._span(at, at + 1) for at in range(len(self)))

    def __getitem__(self, which: Any) -> Experience:  # type: ignore[override]
        if isinstance(which, slice):
            begin, end, step = which.indices(len(self))
            if step == 1:
                return self._span(begin, max(begin, end))
        elif np.ndim(which) == 0:
            if not -len(self) <= operator.index(which) < len(self):
                raise IndexError(f"there is no episode {which}; the log has {len(self):,}")
            return self._span(int(which) % len(self), int(which) % len(self) + 1)
        chosen = np.arange(len(self))[which].ravel()
        lengths = self.lengths[chosen]
        ends = np.cumsum(lengths)
        rows = np.repeat(self.offsets[chosen] - (ends - lengths), lengths) + np.arange(lengths.sum())
        columns = self._log._columns(rows)
        # An unfinished tail must not run on into the episode that now follows it.
        columns["truncated"][ends[:-1][chosen[:-1] == len(self) - 1] - 1] |= not self._log.terminated[
            -1:
        ].all()
        return self._log._with(columns)

    def _span(self, begin: int, end: int) -> Experience:
        offsets = self.offsets[begin : end + 1]
        part = self._log._with(self._log._columns(slice(offsets[0], offsets[-1])))
        vars(part).update(_offsets=frozen(offsets - offsets[0]), _first_break=None)
        return part

    @property
    def lengths(self) -> Ints:
        """The number of rows in each episode."""
        return np.diff(self.offsets)

    def __repr__(self) -> str:
        return f"Episodes({len(self):,} in {len(self._log):,} rows)"


def split(episodes: Episodes, fraction: float, seed: int | None) -> tuple[Experience, Experience]:
    size = round(number("fraction", fraction, 0, 1) * len(episodes))
    if not 0 < size < len(episodes):
        raise ValueError(f"a fraction of {fraction} of {len(episodes):,} episodes leaves one part empty")
    random = np.random.default_rng(optional_seed(seed))
    is_first = random.permutation(len(episodes)) < size
    return episodes[is_first], episodes[~is_first]


def concatenate(logs: Sequence[Experience]) -> Experience:
    first = logs[0]
    if any(log.has_actions != first.has_actions for log in logs):
        raise ValueError("a log with actions cannot be joined to one without")
    if len({log.behavior_probability is None for log in logs}) > 1:
        raise ValueError(
            "only some of the logs have behavior_probability; add it to the others, or read them all with "
            "behavior_probability=False"
        )
    states, state_maps = _union("states", [log.states for log in logs])
    actions, action_maps = _union("actions", [log.actions for log in logs])
    pair_count(len(states), len(actions))
    legal = np.zeros((len(states), len(actions)), np.bool_) if any(log.legal_given for log in logs) else None
    is_weighted = any(log.weight is not None for log in logs)
    parts: list[dict[str, Any]] = []
    for log, state_map, action_map in zip(logs, state_maps, action_maps, strict=True):
        part = log._columns(slice(None))
        part.update(state=state_map[log.state], next_state=state_map[log.next_state])
        part.update(action=action_map[log.action], truncated=log.truncated.copy())
        if is_weighted:
            part.setdefault("weight", np.ones(len(log)))
        if len(parts) < len(logs) - 1:
            part["truncated"][-1:] |= ~log.terminated[-1:]
        if legal is not None:
            legal[np.ix_(state_map, action_map)] |= log.legal
        parts.append(part)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return first._with(columns | {"states": states, "actions": actions, "_given_legal": legal})


def _union(name: str, sets: list[Labels]) -> tuple[Labels, list[Ints]]:
    """All the labels, earlier sets first, and where each set's own labels went."""
    if all(labels == sets[0] for labels in sets):
        return sets[0], [np.arange(len(sets[0]), dtype=np.int32)] * len(sets)
    if len({all(isinstance(label, (int, np.integer)) for label in labels) for labels in sets}) > 1:
        raise ValueError(
            f"one log numbers its {name} and another names them, so they cannot be matched; "
            f"give both the same labels with {name}="
        )
    union = Labels(dict.fromkeys(label for labels in sets for label in labels), origin="table")
    return union, [np.fromiter(map(union.index, labels), np.int32, len(labels)) for labels in sets]
