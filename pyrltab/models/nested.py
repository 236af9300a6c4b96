"""A table in Gymnasium's form: `P[state][action]` lists (probability, next_state, reward, terminated)."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pyrltab._typing import Bools
from pyrltab.models.env import bad_reward
from pyrltab.models.labels import Labels, as_labels
from pyrltab.models.outcomes import Checked, checked_model

ROW = np.dtype([("probability", "f8"), ("next_state", "i4"), ("reward", "f8"), ("terminated", "?")])


def model_from_nested(
    P: Any, states: Labels, actions: Labels, start: Any, listed: Bools | None = None
) -> Checked:
    """`listed` flags the pairs that `P` has, by default all. `start` is a label or a distribution."""
    offsets, rows = [0], []
    for at, state in enumerate(states):
        for column, action in enumerate(actions):
            try:
                outcomes = P[state][action] if listed is None or listed[at, column] else ()
                for probability, next_state, reward, terminated in outcomes:
                    if type(reward) not in (int, float) and np.size(reward) != 1:
                        raise bad_reward(reward)
                    rows.append(
                        (float(probability), states.index(next_state), float(reward), bool(terminated))
                    )
            except (LookupError, TypeError, ValueError) as error:
                raise ValueError(
                    f"P[{state!r}][{action!r}] must list (probability, next_state, reward, terminated): "
                    f"{error!r}"
                ) from error
            offsets.append(len(rows))
    table = np.array(rows, ROW)
    columns = offsets, table["probability"], table["next_state"], table["reward"], table["terminated"]
    is_label = start is not None and not isinstance(start, np.ndarray) and start in states
    return checked_model(columns, states, actions, start={start: 1} if is_label else start)


def model_from_bare_table(P: Any, start: Any) -> Checked:
    """The keys are the labels, and an action that a state does not list is illegal there."""
    states = _labels("states", _keys("P", P))
    by_state = [_keys(f"P[{state!r}]", P[state]) for state in states]
    actions = _labels("actions", (action for own in by_state for action in own))
    listed = np.array([[action in own for action in actions] for own in by_state])
    return model_from_nested(P, states, actions, start, listed)


def _keys(name: str, table: Any) -> Any:
    if not isinstance(table, Mapping | list):
        raise TypeError(f"{name} must be a dict or a list, not {table!r}")
    return table.keys() if isinstance(table, Mapping) else range(len(table))


def _labels(name: str, keys: Iterable[Any]) -> Labels:
    """Integers go by value, whatever order the dict was filled in."""
    found = list(dict.fromkeys(keys))
    if all(isinstance(key, int | np.integer) for key in found):
        found = sorted(map(int, found))
    return as_labels(name, Labels(found, origin="table"))
