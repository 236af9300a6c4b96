"""A model from a table with one row for each outcome."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyrltab._checks import flag
from pyrltab.models.inputs import SUM_TOLERANCE
from pyrltab.models.labels import Labels
from pyrltab.models.mdp import MDP
from pyrltab.models.outcomes import grouped, pair_of_each
from pyrltab.models.tables.labelling import EMPTY
from pyrltab.models.tables.named_states import named_texts, start_by_label, terminal_states
from pyrltab.models.tables.reading import Table


def mdp_from_table(
    source: Any,
    *,
    state: Any = None,
    action: Any = None,
    next_state: Any = None,
    probability: Any = None,
    reward: Any = None,
    terminated: Any = None,
    normalize: bool = False,
    states: Any = None,
    actions: Any = None,
    start: Any = None,
    terminal: Any = None,
    max_steps: float | None = None,
    read_options: Mapping[str, Any] | None = None,
) -> MDP:
    """Columns are found as in `Experience.from_table`. `start` and `terminal` are given by label."""
    wanted = {"state": state, "action": action, "next_state": next_state, "reward": reward}
    wanted |= {"terminated": terminated, "probability": probability}
    required = {"state": "", "next_state": "", "reward": ""}
    if flag("normalize", normalize):
        wanted["weight"] = None if probability is None else False
    else:
        required["probability"] = ", and if it holds counts pass normalize=True"
    table = Table(source, wanted, required, read_options)
    share = "weight" if "weight" in table and "probability" not in table else "probability"
    if share not in table:
        raise ValueError(
            f"{table.source.title} has no column of probabilities or counts; name it with probability="
        )

    flags = table.flags("terminated")
    table.require(flags != EMPTY, "terminated")
    terminal, named = named_texts(terminal)
    states, (origin, target) = table.labels(["state", "next_state"], states, flags == 1, named)
    if "action" in table:
        actions, (choice,) = table.labels(["action"], actions)
    elif actions is not None or (normalize and action is None and table.other_places()):
        # Rescaling would hide that several actions had been taken for one.
        raise ValueError(
            "the table has no action column; name it with action=, or for a chain pass action=False"
        )
    else:
        actions, choice = Labels.range(1), np.zeros(len(table), np.int32)
    chances, rewards = table.numbers(share), table.numbers("reward")
    table.require_numbers(share, np.isfinite(chances))
    table.require_numbers("reward", np.isfinite(rewards))
    table.require(chances >= 0, share, "it must not be negative")
    is_terminal = terminal_states(terminal, states, origin)

    _, offsets, order = grouped(origin, choice, len(states), len(actions))
    pair = np.empty(len(origin), np.int32)
    pair[order] = pair_of_each(offsets)
    totals = np.bincount(pair, chances)[pair]
    if normalize:
        chances /= np.where(totals > 0, totals, 1)
    elif (is_off := (abs(totals - 1) > SUM_TOLERANCE) & (totals > 0) & ~is_terminal[origin]).any():
        row = is_off.argmax()
        taken = (
            f", action {actions[choice[row]]!r}" if "action" in table else " (name any actions with action=)"
        )
        raise ValueError(
            f"state {states[origin[row]]!r}{taken}: the probabilities sum to {totals[row]:.9g}, not 1. "
            "If they are counts, percentages or rounded, pass normalize=True"
        )
    return MDP.from_outcomes(
        origin,
        choice,
        chances,
        np.where(target == EMPTY, origin, target),
        rewards,
        flags == 1,
        states=states,
        actions=actions,
        start=start_by_label(start, states),
        terminal=is_terminal,
        max_steps=max_steps,
    )
