"""A model from a table with one row for each outcome."""

from typing import Any

import numpy as np

from pyrltab.logs.named_states import start_by_label, terminal_states
from pyrltab.logs.tables.reading import EMPTY, Table, open_source
from pyrltab.models.mdp import MDP


def mdp_from_table(
    source: Any,
    *,
    state: Any = None,
    action: Any = None,
    next_state: Any = None,
    probability: Any = None,
    reward: Any = None,
    terminated: Any = None,
    states: Any = None,
    actions: Any = None,
    start: Any = None,
    terminal: Any = None,
    max_steps: float | None = None,
) -> MDP:
    """Columns are found as in `Experience.from_table`. `start` and `terminal` are given by label."""
    required = {
        "state": state,
        "action": action,
        "next_state": next_state,
        "probability": probability,
        "reward": reward,
    }
    with open_source(source) as opened:
        table = Table(opened, required | {"terminated": terminated}, list(required))
        states, (origin, target) = table.labels(["state", "next_state"], states)
        actions, (choice,) = table.labels(["action"], actions)
        flags = table.flags("terminated")
        table.require(origin != EMPTY, "state")
        table.require(choice != EMPTY, "action")
        table.require(flags != EMPTY, "terminated")
        table.require((target != EMPTY) | (flags == 1), "next_state")
        table.require_numbers("probability")
        table.require_numbers("reward")
    return MDP.from_outcomes(
        origin,
        choice,
        table.numbers("probability"),
        np.where(target == EMPTY, origin, target),
        table.numbers("reward"),
        flags == 1,
        states=states,
        actions=actions,
        start=start_by_label(start, states),
        terminal=terminal_states(terminal, states, origin),
        max_steps=max_steps,
    )
