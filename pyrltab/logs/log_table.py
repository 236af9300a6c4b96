"""From the shapes that logs come in to one transition per row."""

from typing import Any

import numpy as np

from pyrltab._checks import choice
from pyrltab._models import order_by_pair
from pyrltab._typing import Array, Bools, Floats, Ints
from pyrltab.logs.named_states import terminal_states
from pyrltab.logs.tables.headings import simplified
from pyrltab.logs.tables.reading import EMPTY, Table, open_source
from pyrltab.models.labels import Labels

SORT_BLOCK = 16_384

HOW_EPISODES_END = (
    "the table does not say how episodes end. Name a column of flags with terminated=, or list the terminal "
    'states with terminal= ("never-left" for those that no row leaves, [] if nothing ever ends), or, with an '
    'episode column, pass ends="terminated" or ends="truncated"'
)
NO_NEXT_STATE = (
    "the episode stops here without terminating, so the row has no next state. If its action ended the "
    'episode, pass ends="terminated". If the log was cut, pass ends="truncated": the row then serves only as '
    "the next state of the one before. If the state is terminal, list it in terminal="
)


def read_log(
    source: Any, wanted: dict[str, Any], states: Any, actions: Any, terminal: Any, ends: str | None
) -> dict[str, Any]:
    """The checked columns and labels of an `Experience`."""
    ends = None if ends is None else choice("ends", ends, ("terminated", "truncated"))
    with open_source(source) as opened:
        rows = _Rows(Table(opened, wanted, ["state", "reward"]), states, wanted["time"] is not None)
        if "next_state" in rows.table:
            rows.end_given_transitions(terminal, ends)
        else:
            rows.link_to_next_rows(terminal, ends)
        return rows.finish(actions)


class _Rows:
    """A log's columns, put in order of episode and time. `last` marks the final row of each episode id."""

    def __init__(self, table: Table, states: Any, is_time_named: bool) -> None:
        self.table = table
        roles = [role for role in ("state", "next_state") if role in table]
        self.states, (state, *next_state) = table.labels(roles, states)
        table.require(state != EMPTY, "state")
        self.order, self.last = _arrange(table, is_time_named)
        self.state, self.next_state = state[self.order], (next_state or [state])[0][self.order]
        self.reward = table.numbers("reward")[self.order]
        self.flags = {role: table.flags(role)[self.order] for role in ("terminated", "truncated")}
        self.terminated, self.truncated = (self.flags[role] == 1 for role in ("terminated", "truncated"))
        if "terminated" in table and simplified(table.heading("terminated")).startswith("'done"):
            self.terminated &= ~self.truncated  # `done` is also set at a time limit
        self.unused = np.zeros(len(table), np.bool_)

    def require(self, valid: Bools, role: str, problem: str = "the cell is empty") -> None:
        if not valid.all():
            raise self.table.fault(np.arange(len(valid))[self.order][valid.argmin()], role, problem)

    def end_given_transitions(self, terminal: Any, ends: str | None) -> None:
        if terminal is not None:
            is_terminal = terminal_states(terminal, self.states, self.state)
            self.require(~is_terminal[self.state], "state", "the row leaves a state listed in terminal=")
            self.terminated |= is_terminal[self.next_state] & (self.next_state != EMPTY)
        if ends is not None and "episode" not in self.table:
            raise ValueError("ends= needs an episode column; name it with episode=")
        self._close(self.last, terminal, ends)
        is_empty = self.next_state == EMPTY
        self.require(self.terminated | ~is_empty, "next_state")
        np.copyto(self.next_state, self.state, where=is_empty)

    def link_to_next_rows(self, terminal: Any, ends: str | None) -> None:
        """Take each next state from the next row. A row that only shows a final state becomes `unused`."""
        if not any(role in self.table for role in ("episode", "terminated")) and terminal is None:
            raise ValueError(
                "the table has no next_state column and no episode column; name one with next_state= or "
                "episode=, or pass terminal=[] if it is one unbroken run"
            )
        self.last[-1] = True
        is_flagged = self.terminated | self.truncated
        stops = self.last | is_flagged
        is_unpaid = np.isnan(self.reward) | (self.reward == 0)
        is_idle = "action" in self.table and self.table.empty_rows("action")[self.order]
        is_final = is_idle & is_unpaid & (stops | np.roll(is_flagged, 1))
        is_left = ~is_final & ~self.last & (~is_flagged | _next(is_final))
        is_terminal = terminal_states(terminal, self.states, self.state[is_left])[self.state]
        self.require(
            ~is_terminal | is_unpaid,
            "reward",
            "a terminal state takes no action and earns nothing; put the reward on the row that leads here",
        )
        is_final |= is_terminal
        is_left &= ~is_final

        is_open = ~is_left & ~is_final & ~self.terminated
        if ends is None:
            self.require(~is_open, "state", NO_NEXT_STATE)
        elif ends == "terminated":
            self.terminated |= is_open & ~self.truncated
        self.unused = is_final | (is_open & ~self.terminated)

        closes = is_left & _next(self.unused)
        self.next_state = np.where(is_left, _next(self.state), self.state)
        self.terminated |= closes & _next(self.terminated | is_terminal)
        self.truncated |= closes & _next(self.truncated) & ~self.terminated
        self._close(closes, terminal, ends)

    def _close(self, last: Bools, terminal: Any, ends: str | None) -> None:
        """Flag the last transition of each episode that the table leaves unflagged."""
        is_open = last & ~self.terminated & ~self.truncated
        is_told = "terminated" in self.table or terminal is not None or ends is not None
        if not is_told and (is_open.any() or not last.any()):
            raise ValueError(HOW_EPISODES_END)
        if ends == "terminated":
            self.terminated |= is_open
        else:
            self.truncated |= is_open

    def finish(self, actions: Any) -> dict[str, Any]:
        table, unused = self.table, self.unused
        if unused.all():
            raise ValueError("the table holds no transition: no episode has a second row")
        unused_in_table = np.empty_like(unused)
        unused_in_table[self.order] = unused
        table.require_numbers("reward", unused_in_table)
        actions, action = self._actions(actions, unused_in_table)
        for role, flags in self.flags.items():
            self.require((flags != EMPTY) | unused, role)
        names = ("state", "reward", "next_state", "terminated", "truncated")
        columns = {name: getattr(self, name) for name in names} | {"action": action[self.order]}
        if (role := "behavior_probability") in table:
            table.require_numbers(role, unused_in_table)
            chance = columns[role] = table.numbers(role)[self.order]
            self.require(((chance > 0) & (chance <= 1)) | unused, role, "it must be above 0 and at most 1")
        if unused.any():
            columns = {name: column[~unused] for name, column in columns.items()}
        about = {"states": self.states, "actions": actions, "has_actions": "action" in table}
        return {"behavior_probability": None} | columns | about

    def _actions(self, declared: Any, unused: Bools) -> tuple[Labels, Ints]:
        table = self.table
        if "action" not in table:
            if declared is not None or "behavior_probability" in table:
                raise ValueError("the table has no action column; name it with action=")
            return Labels.range(1), np.zeros(len(table), np.int32)
        if unused.any():
            table.clear("action", unused)
        labels, (action,) = table.labels(["action"], declared)
        table.require((action != EMPTY) | unused, "action")
        return labels, action


def _next(column: Array) -> Array:
    return np.roll(column, -1)


def _arrange(table: Table, is_time_named: bool) -> tuple[Ints | slice, Bools]:
    """The order of the rows, and which of them is then the last of its episode id."""
    last = np.zeros(len(table), np.bool_)
    # Without episode ids, a column that merely has a usual name may be a counter that starts over.
    time = table.times() if "time" in table and ("episode" in table or is_time_named) else None
    if "episode" in table:
        ids, (episode,) = table.labels(["episode"])
        table.require(episode != EMPTY, "episode")
        n_episodes = len(ids)
    elif time is not None:
        episode, n_episodes = np.zeros(len(table), np.int32), 1
    else:
        return slice(None), last

    order: Ints | slice = slice(None)
    changes = episode[1:] != episode[:-1]
    is_grouped = np.count_nonzero(changes) == n_episodes - 1
    if not is_grouped or (time is not None and not ((time[1:] >= time[:-1]) | changes).all()):
        order = _sorted_rows(episode, time)
        changes = np.diff(episode[order]) != 0
    if time is not None and "next_state" not in table:
        is_tied = (np.diff(time[order]) == 0) & ~changes
        if is_tied.any():
            problem = "an earlier row of the episode has the same time; time=False keeps the rows' order"
            raise table.fault(np.arange(len(table))[order][is_tied.argmax() + 1], "time", problem)
    last[:-1], last[-1] = changes, "episode" in table
    return order, last


def _sorted_rows(episode: Ints, time: Floats | None) -> Ints:
    """A stable order. Times are sorted a few episodes at once, which stays in the cache and heeds Ctrl-C."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(episode))]).astype(np.int64)
    order = order_by_pair(episode.astype(np.int64), starts.copy())
    if time is not None:
        edges = starts[np.searchsorted(starts, np.arange(0, len(order), SORT_BLOCK))]
        for rows in np.split(order, np.unique(edges)):
            rows[:] = rows[np.lexsort((time[rows], episode[rows]))]
    return order
