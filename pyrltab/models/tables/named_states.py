"""The start and terminal states that a user gives by label."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pyrltab._typing import Bools, Ints
from pyrltab.models import inputs
from pyrltab.models.labels import Labels
from pyrltab.models.tables.labelling import EMPTY, locate

NEVER_LEFT = "never-left"


def state_positions(name: str, given: Sequence[Any], states: Labels) -> Ints:
    positions = locate(given, states)
    if (positions == EMPTY).any():
        raise ValueError(f"the {name} state {given[int(positions.argmin())]!r} is not one of {states!r}")
    return positions


def named_texts(terminal: Any) -> tuple[Any, list[str]]:
    """`terminal` in a form that can be read again, and the text among its labels."""
    terminal = list(terminal) if isinstance(terminal, Iterator) else terminal
    return terminal, [label for label in _listed(terminal) if isinstance(label, str)]


def _listed(terminal: Any) -> list[Any]:
    if terminal is None:
        return []
    return [terminal] if isinstance(terminal, str) or not isinstance(terminal, Iterable) else list(terminal)


def terminal_states(terminal: Any, states: Labels, left: Ints) -> Bools:
    """An (S,) mask from a label, several labels, or "never-left" for every state that is not in `left`."""
    mask = np.zeros(len(states), np.bool_)
    if isinstance(terminal, str) and terminal == NEVER_LEFT:
        mask[left] = True
        return ~mask
    is_one = isinstance(terminal, tuple) and terminal in states
    mask[state_positions("terminal", [terminal] if is_one else _listed(terminal), states)] = True
    return mask


def start_by_label(start: Any, states: Labels) -> Any:
    """`start` in a form where an integer label cannot be taken for an index."""
    start = inputs.by_label(start, states)
    if start is None or inputs.is_array(start):
        return start
    weights = start if isinstance(start, Mapping) else {start: 1}
    positions = state_positions("start", list(weights), states)
    return {states[at]: weight for at, weight in zip(positions.tolist(), weights.values(), strict=True)}
