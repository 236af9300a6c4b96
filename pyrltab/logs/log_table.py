"""From the shapes that logs come in to one transition per row."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyrltab._checks import choice
from pyrltab._typing import Array, Bools, Floats, Ints
from pyrltab.io.headings import simplified
from pyrltab.io.spelling import is_empty
from pyrltab.logs.ordering import arrange, skipped_steps
from pyrltab.models.labels import Labels, as_labels
from pyrltab.models.tables.labelling import EMPTY
from pyrltab.models.tables.named_states import named_texts, terminal_states
from pyrltab.models.tables.reading import Table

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
STEP_SKIPPED = (
    'the step number jumps after this row. If rows are missing, pass gaps="cut" to cut the episode here. If '
    'the next row does follow from this one, pass gaps="join"'
)
UNKNOWN_ORDER = (
    "the episode goes on in another part of the folder, and the parts' names do not say which comes first. "
    "Name a column that orders the rows with time=, or take the parts in order of name with time=False"
)
NOT_A_WEIGHT = "; if the column does not count rows, pass weight=False"
MANY_REWARDS = 20


def read_log(
    source: Any,
    wanted: dict[str, Any],
    *,
    states: Any = None,
    actions: Any = None,
    terminal: Any = None,
    ends: str | None = None,
    gaps: str | None = None,
    read_options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The checked columns and labels of an `Experience`."""
    ends = None if ends is None else choice("ends", ends, ("terminated", "truncated"))
    gaps = None if gaps is None else choice("gaps", gaps, ("join", "cut"))
    required = {"state": ", or for a bandit's log pass state=False", "reward": ""}
    if wanted["state"] is False:
        wanted, required = wanted | {"next_state": False}, {"reward": ""}
    table = Table(source, wanted, required, read_options)
    terminal, named = named_texts(terminal)
    rows = _Rows(table, wanted, ends, None if actions is None else as_labels("actions", actions))
    rows.read_states(states, ends, named)
    if "next_state" in table:
        rows.end_given_transitions(terminal, ends, gaps)
    elif _are_single_steps(table, wanted, terminal, ends):
        rows.terminated[:] = True
    else:
        rows.link_to_next_rows(terminal, ends, gaps)
    return rows.finish(is_weight_named=wanted["weight"] is not None)


def _are_single_steps(table: Table, wanted: dict[str, Any], terminal: Any, ends: str | None) -> bool:
    """Whether the user has said that each row is an episode, as in a bandit's log."""
    if terminal is not None or any(role in table for role in ("episode", "terminated", "truncated")):
        return False
    if wanted["state"] is False:
        return ends != "truncated"
    return wanted["episode"] is False and ends == "terminated"


class _Rows:
    """A log's columns, put in order of episode and time. `last` marks the final row of each episode id."""

    def __init__(
        self, table: Table, wanted: dict[str, Any], ends: str | None, actions: Labels | None
    ) -> None:
        self.table, self.actions = table, actions
        needs_exact_order = "next_state" not in table or ends is not None
        arrangement = arrange(table, wanted["time"] is not None, needs_exact_order)
        self.order, self.last, unsure, self.overruled = arrangement
        self.unsure = unsure & (wanted["time"] is not False)
        self.reward = table.numbers("reward")[self.order]
        self.flags = {role: table.flags(role)[self.order] for role in ("terminated", "truncated")}
        self.terminated, self.truncated = (self.flags[role] == 1 for role in ("terminated", "truncated"))
        if "terminated" in table and simplified(table.heading("terminated")).startswith("'done"):
            self.terminated &= ~self.truncated  # `done` is also set at a time limit
        self.weight = table.numbers("weight")[self.order] if "weight" in table else None
        self.unused = np.zeros(len(table), np.bool_)

    def require(self, valid: Bools, role: str, problem: str = "the cell is empty") -> None:
        if not valid.all():
            self.table.require(self._unsorted(valid), role, problem)

    def _unsorted(self, flags: Bools) -> Bools:
        if isinstance(self.order, slice):
            return flags
        in_table = np.empty_like(flags)
        in_table[self.order] = flags
        return in_table

    def read_states(self, declared: Any, ends: str | None, named: list[str]) -> None:
        table = self.table
        state: Ints
        next_state: Ints
        if "state" not in table:
            if declared is not None:
                raise ValueError("states= does not apply with state=False")
            self.states, state = Labels.range(1), np.zeros(len(table), np.int32)
            next_state = state
        elif "next_state" not in table:
            self.states, (state,) = table.labels(["state"], declared, None, named)
            next_state = state
        else:
            is_end = (
                self.terminated | (self.last & ~self.truncated) if ends == "terminated" else self.terminated
            )
            roles = ["state", "next_state"]
            self.states, (state, next_state) = table.labels(roles, declared, self._unsorted(is_end), named)
        self.state, self.next_state = state[self.order], next_state[self.order]
        if self.overruled is not None:
            self._refuse_broken_episodes(state, next_state)

    def _refuse_broken_episodes(self, state: Ints, next_state: Ints) -> None:
        """The rows contradict a `time` column if they make whole episodes only in the table's own order."""
        is_end = self._unsorted(self.terminated | self.truncated)

        def are_whole(order: Any) -> bool:
            chains = "next_state" not in self.table or next_state[order][:-1] == state[order][1:]
            return bool(((chains & ~is_end[order][:-1]) | self.last[:-1]).all())

        if are_whole(self.overruled) and not are_whole(self.order):
            raise ValueError(
                f"the rows make whole episodes as they stand, but not in the order of column "
                f"{self.table.heading('time')}; keep their order with time=False, or name it with time="
            )

    def end_given_transitions(self, terminal: Any, ends: str | None, gaps: str | None) -> None:
        if terminal is not None:
            left = self.state if self.weight is None else self.state[self.weight != 0]
            is_terminal = terminal_states(terminal, self.states, left)
            is_valid = ~is_terminal[self.state] | (self.weight == 0)
            self.require(is_valid, "state", "the row leaves a state listed in terminal=")
            self.terminated |= is_terminal[self.next_state] & (self.next_state != EMPTY)
        if ends is not None and "episode" not in self.table:
            raise ValueError("ends= needs an episode column; name it with episode=")
        if ends is not None:
            self.require(~self.unsure, "episode", UNKNOWN_ORDER)
        if gaps == "cut":
            self.truncated |= skipped_steps(self.table, self.order, self._links(), gaps)
        self._close(self.last, terminal, ends)
        np.copyto(self.next_state, self.state, where=self.next_state == EMPTY)

    def _links(self) -> Bools:
        """The rows that another row of the same episode follows."""
        links: Bools = ~(self.last | self.terminated | self.truncated)
        links[-1] = False
        return links

    def _idle_rows(self) -> Bools:
        """The rows with no action. Beside a written reward, a word such as None may be a real action."""
        if "action" not in self.table:
            return np.zeros(len(self.table), np.bool_)
        marked = self.table.missing_rows("action", self.actions)[self.order]
        empty = self.table.missing_rows("action", self.actions, is_empty)[self.order]
        return np.where(np.isnan(self.reward) | (self.actions is not None), marked, empty)

    def link_to_next_rows(self, terminal: Any, ends: str | None, gaps: str | None) -> None:
        """Take each next state from the next row. A row that only shows a final state becomes `unused`."""
        if not any(role in self.table for role in ("episode", "terminated")) and terminal is None:
            raise ValueError(
                "the table has no next_state column and no episode column; name one with next_state= or "
                "episode=. If it is one unbroken run, pass terminal=[]. If each row is an episode, pass "
                'episode=False and ends="terminated"'
            )
        self.last[-1] = True
        is_flagged = self.terminated | self.truncated
        stops = self.last | is_flagged
        is_unpaid = np.isnan(self.reward) | (self.reward == 0)
        is_final = self._idle_rows() & is_unpaid & (stops | np.roll(is_flagged, 1))
        is_left = ~is_final & ~self.last & (~is_flagged | _next(is_final))
        is_terminal = terminal_states(terminal, self.states, self.state[is_left])[self.state]
        self.require(
            ~is_terminal | is_unpaid,
            "reward",
            "a terminal state takes no action and earns nothing; put the reward on the row that leads here",
        )
        is_final |= is_terminal
        is_left &= ~is_final
        role = "state" if "state" in self.table else "reward"
        self.require(~(self.unsure & (is_left | ("episode" in self.table))), role, UNKNOWN_ORDER)
        is_cut = skipped_steps(self.table, self.order, is_left & ~is_flagged, gaps)
        if gaps is None:
            self.require(~is_cut, "time", STEP_SKIPPED)
        is_left &= ~is_cut
        self.truncated |= is_cut

        is_open = ~is_left & ~is_final & ~self.terminated
        if ends is None:
            self.require(~is_open | is_cut, role, NO_NEXT_STATE)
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

    def finish(self, is_weight_named: bool) -> dict[str, Any]:
        table = self.table
        if self.unused.all():
            raise ValueError("the table holds no transition: no episode has a second row")
        if self.weight is not None:
            self._check_weights(self.weight)
        unused = self.unused
        self._require_numbers("reward", self.reward)
        actions, action = self._actions()
        if self.weight is not None and not is_weight_named:
            self._require_counted(self.weight, action)
        for role, flags in self.flags.items():
            self.require((flags != EMPTY) | unused, role)
        names = ("state", "reward", "next_state", "terminated", "truncated", "weight")
        columns = {name: getattr(self, name) for name in names} | {"action": action}
        if (role := "behavior_probability") in table:
            chance = columns[role] = table.numbers(role)[self.order]
            self._require_numbers(role, chance)
            self.require(((chance > 0) & (chance <= 1)) | unused, role, "it must be above 0 and at most 1")
        about: dict[str, Any] = {"states": self.states, "actions": actions, "has_actions": "action" in table}
        if "by" in table:
            about["subjects"], (subject,) = table.labels(["by"])
            columns["subject"] = subject[self.order]
        if unused.any():
            columns = {name: column[~unused] for name, column in columns.items() if column is not None}
        return {"behavior_probability": None, "weight": None} | columns | about

    def _require_numbers(self, role: str, column: Floats) -> None:
        self.table.require_numbers(role, self._unsorted(np.isfinite(column) | self.unused))

    def _require_counted(self, weight: Floats, action: Ints) -> None:
        """Unless the rows were aggregated, a column called `weight` or `count` may describe a patient."""
        table, links, used = self.table, self._links(), ~self.unused
        if simplified(table.heading("weight")) == "'rowweight'":
            return
        moves = np.column_stack([self.state, action, self.next_state, self.terminated, self.truncated])
        move = np.unique(moves[used], axis=0, return_inverse=True)[1].ravel()
        n_distinct = len(np.unique(np.column_stack([move, self.reward[used]]), axis=0))
        is_chain = links.any() and (self.next_state == _next(self.state))[links].all()
        # A short list of each state's outcomes in turn may form a chain by chance.
        is_list = np.count_nonzero(np.diff(self.state)) + 1 == len(np.unique(self.state)) < len(table)
        signs = {
            "the rows have episode ids or times": "episode" in table or "time" in table,
            "the rows follow one another as episodes": is_chain and not (is_list and "next_state" in table),
            "two rows have the same transition and reward": n_distinct < len(move),
            "it holds a fraction": (weight % 1 > 0).any(),
            "it is 0 beside a reward": ((weight == 0) & np.isfinite(self.reward)).any(),
            "rewards vary, but it is never 1": np.bincount(move).max() > MANY_REWARDS and 1 not in weight,
        }
        if sign := next(filter(signs.get, signs), None):
            raise ValueError(
                f"column {table.heading('weight')} may not count rows, since {sign}. If it says how many "
                "times each row happened, name it with weight=; if not, pass weight=False"
            )

    def _check_weights(self, weight: Floats) -> None:
        """A row of weight 0 never happened, and becomes `unused`."""
        self._require_numbers("weight", weight)
        self.require((weight >= 0) | self.unused, "weight", "it must not be negative" + NOT_A_WEIGHT)
        self.unused |= weight == 0
        if self.unused.all():
            raise ValueError(f"column {self.table.heading('weight')} is 0 in every row{NOT_A_WEIGHT}")

    def _actions(self) -> tuple[Labels, Ints]:
        table = self.table
        if "action" not in table:
            if self.actions is not None or "behavior_probability" in table:
                raise ValueError("the table has no action column; name it with action=")
            return Labels.range(1), np.zeros(len(table), np.int32)
        labels, (action,) = table.labels(["action"], self.actions, self._unsorted(self.unused))
        return labels, action[self.order]


def _next(column: Array) -> Array:
    return np.roll(column, -1)
