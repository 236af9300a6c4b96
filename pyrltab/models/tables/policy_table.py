"""A policy from a table with the columns state and action, such as `to_columns` and `to_table` give."""

from typing import Any

import numpy as np

from pyrltab.io.coded import Coded
from pyrltab.io.headings import simplified
from pyrltab.io.spelling import look
from pyrltab.models.labels import Labels
from pyrltab.models.tables.reading import Table


def read_policy(source: Any, states: Labels | None = None, actions: Labels | None = None) -> dict[Any, Any]:
    """As `{state: {action: probability}}`. Without a probability column, each state has one row.

    An empty action gives None. Given `states`, the rows of other states are left out.
    """
    roles = dict.fromkeys(("state", "action", "probability"))
    table = Table(source, roles, {"state": "", "action": ""}, None)
    if "step" in map(simplified, table.source.names):
        raise ValueError(
            "this table has a policy for each step; pass the solution itself, or one step's rows"
        )
    others = dict(table.other_columns("probability")) if "instead_of" in table.source.names else {}
    if (
        isinstance(shares := others.get("new_share"), np.ndarray)
        and ((shares > 0) & (shares < 1 - 1e-9)).any()
    ):
        raise ValueError(
            "this table from rl.improve leaves a share to actions that it does not list; pass the "
            "improvement itself, which save and rl.load keep whole"
        )
    states, (state,) = table.labels(
        ["state"], states, None if states is None else np.ones(len(table), np.bool_)
    )
    if state.max() < 0:
        raise ValueError(f"no state in {table.source.title} is one of {states!r}")
    if (state < 0).any() and isinstance(column := table.column("state"), Coded):
        unnamed = {
            look(states[at]): states[at] for at in np.setdiff1d(np.arange(len(states)), state).tolist()
        }
        for cell in column.held(state >= 0):
            if type(cell) is str and look(cell) in unnamed:
                raise table.fault(
                    column.first_row(cell), "state", f"{cell!r} may mean {unnamed[look(cell)]!r}"
                )
    actions, (action,) = table.labels(
        ["action"], actions, table.missing_rows("action", actions) | (state < 0)
    )
    is_mixed = "probability" in table
    chances = table.numbers("probability") if is_mixed else np.ones(len(table))
    if is_mixed:
        table.require_numbers("probability", np.isfinite(chances) | (action < 0))
    policy: dict[Any, Any] = {}
    for row in np.flatnonzero(state >= 0).tolist():
        own = policy.setdefault(states[int(state[row])], {})
        label = actions[int(action[row])] if action[row] >= 0 else None
        if label in own or (own and not is_mixed):
            raise table.fault(row, "state", "an earlier row already gives this state's action")
        if action[row] >= 0:
            own[label] = float(chances[row])
    return {label: own or None for label, own in policy.items()}
