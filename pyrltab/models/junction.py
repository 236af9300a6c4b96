"""Outcomes that share one distribution of next states, as every fall from a cliff does.

Listing them would take falls x starts entries. Instead they lead to the junction, one past the last state,
from which the next state is drawn at once, for no reward.
"""

from typing import Any

import numpy as np

from pyrltab._resources import require_memory
from pyrltab._typing import Bools, Floats, Ints
from pyrltab.models import inputs
from pyrltab.models.labels import Labels, as_labels
from pyrltab.models.outcomes import Checked, Outcomes, checked_model
from pyrltab.models.pairs import Pairs


def checked_with_junction(
    columns: Any, states: Labels, actions: Labels, start: Any, terminal: Bools, junction: Any
) -> Checked:
    """As `checked_model` does for a model with every pair. For the check, the junction is one more state."""
    n_states, pairs = len(states), Pairs.every(len(states), len(actions))
    terminal = inputs.terminal_mask(terminal, states)
    start, junction = (inputs.start_distribution(given, states, terminal) for given in (start, junction))
    if junction[terminal].any():
        raise ValueError("the junction leads to a terminal state")
    whole = checked_model(
        with_junction_row(Outcomes(*columns), pairs.first, junction)[0],
        as_labels("states", n_states + 1),
        actions,
        start=np.append(start, 0),
        terminal=np.append(terminal, False),
        pairs=Pairs.at(np.arange(pairs.size + 1), n_states + 1, len(actions)),
    )
    offsets = whole.rows.offsets[:-1]
    kept: list[Any] = [column[: offsets[-1]] for column in whole.rows[1:5]]
    rows = Outcomes(offsets, *kept)
    return Checked(rows, pairs, states, actions, start, terminal, junction)


def with_junction_row(rows: Outcomes, first: Ints, junction: Floats | None) -> tuple[Outcomes, Ints]:
    """The rows and each state's first row, with the junction as a last state that has one choice."""
    if junction is None:
        return rows, first
    states = np.flatnonzero(junction).astype(np.int32)
    extended = Outcomes(
        np.append(rows.offsets, rows.offsets[-1] + len(states)),
        np.append(rows.probability, junction[states]),
        np.append(rows.next_state, states),
        np.pad(rows.reward, (0, len(states))),
        None if rows.terminated is None else np.pad(rows.terminated, (0, len(states))),
    )
    return extended, np.append(first, first[-1] + 1)


def listed(rows: Outcomes, junction: Floats) -> Outcomes:
    """The same rows with an outcome for each state that the junction leads to."""
    states, is_shared = np.flatnonzero(junction), rows.next_state == len(junction)
    copies = np.where(is_shared, len(states), 1)
    offsets = np.append(0, copies.cumsum())
    subject = f"a list of {offsets[-1]:,} outcomes, one from each fall to each start,"
    require_memory(subject, {"it": 40 * int(offsets[-1])}, "mark fewer cells as starts, with S")
    columns: Any = rows[1:5]
    probability, next_state, reward, terminated = (np.repeat(column, copies) for column in columns)
    is_shared, count = np.repeat(is_shared, copies), int(is_shared.sum())
    next_state[is_shared] = np.tile(states, count)
    probability[is_shared] *= np.tile(junction[states], count)
    return Outcomes(offsets[rows.offsets], probability, next_state, reward, terminated)
