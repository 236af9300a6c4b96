"""A log of transitions."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyrltab._checks import number
from pyrltab._typing import Array, Bools, Floats, Ints, frozen
from pyrltab.logs import arrays
from pyrltab.logs.dead_ends import DeadEnd
from pyrltab.models.labels import Labels

COLUMNS = ("state", "action", "reward", "next_state", "terminated", "truncated", "behavior_probability")


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Experience:
    """Logged transitions, one per row, in read-only columns. Build one with `from_table` or `from_arrays`.

    `state`, `action` and `next_state` hold indices into the labels `states` and `actions`. A log with no
    actions has `has_actions` false and a single action, 0.
    """

    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints
    terminated: Bools
    truncated: Bools
    behavior_probability: Floats | None
    states: Labels
    actions: Labels
    has_actions: bool
    _given_legal: Bools | None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError("build an Experience with Experience.from_table or Experience.from_arrays")

    @classmethod
    def _adopt(cls, fields: dict[str, Any]) -> Experience:
        """Take ownership of fields that are already known to be valid."""
        self = object.__new__(cls)
        for value in fields.values():
            if isinstance(value, np.ndarray):
                frozen(value)
        self.__dict__.update(fields)
        return self

    def _fields(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in self.__dataclass_fields__}

    @classmethod
    def from_arrays(
        cls,
        state: Any,
        action: Any,
        reward: Any,
        next_state: Any,
        terminated: Any,
        truncated: Any = None,
        *,
        n_states: int | None = None,
        n_actions: int | None = None,
        legal: Any = None,
        behavior_probability: Any = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
    ) -> Experience:
        """Copy columns of indices, rewards and flags. `action` is None for a log without actions.

        `states` and `actions` give the indices labels. Sizes default to those of the labels, else of
        `legal`, else to the largest index plus one. `behavior_probability` is the chance that the logger
        had of taking the row's action.
        """
        states = arrays.declared_labels("states", states, n_states)
        actions = arrays.declared_labels("actions", actions, n_actions)
        if legal is not None:
            legal = arrays.legal_mask(legal)
            states = Labels.range(legal.shape[0]) if states is None else states
            actions = Labels.range(legal.shape[1]) if actions is None else actions
        has_actions = action is not None
        if not has_actions and (behavior_probability is not None or len(actions or [0]) != 1):
            raise ValueError("a log without an action column has one action, and no behavior_probability")

        state = arrays.indices("state", state, None if states is None else len(states))
        rows = len(state)
        next_state = arrays.indices("next_state", next_state, None if states is None else len(states), rows)
        action = action if has_actions else np.zeros(rows, np.int32)
        action = arrays.indices("action", action, None if actions is None else len(actions), rows)
        if states is None:
            if rows == 0:
                raise ValueError("an empty log needs n_states")
            states = Labels.range(int(max(state.max(), next_state.max())) + 1)
        if actions is None:
            actions = Labels.range(int(action.max(initial=0)) + 1)
        arrays.check_table_size(len(states), len(actions))
        if behavior_probability is not None:
            behavior_probability = arrays.probabilities("behavior_probability", behavior_probability, rows)
        truncated = np.zeros(rows, np.bool_) if truncated is None else truncated
        return cls._adopt(
            {
                "state": state,
                "action": action,
                "reward": arrays.finite("reward", reward, rows),
                "next_state": next_state,
                "terminated": arrays.flags("terminated", terminated, rows),
                "truncated": arrays.flags("truncated", truncated, rows),
                "behavior_probability": behavior_probability,
                "states": states,
                "actions": actions,
                "has_actions": has_actions,
                "_given_legal": legal,
            }
        )._checked_against_legal()

    def _checked_against_legal(self) -> Experience:
        legal, shape = self._given_legal, (self.n_states, self.n_actions)
        if legal is None:
            return self
        if legal.shape != shape:
            raise ValueError(f"legal has shape {legal.shape}, but the log needs {shape}")
        allowed = legal[self.state, self.action]
        if not allowed.all():
            row = int(allowed.argmin())
            raise ValueError(f"row {row} takes {self._describe(row)}, which legal forbids")
        return self

    def _describe(self, row: int) -> str:
        action, state = self.actions[int(self.action[row])], self.states[int(self.state[row])]
        return f"action {action!r} in state {state!r}"

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    def __len__(self) -> int:
        return len(self.state)

    @cached_property
    def counts(self) -> Ints:
        """(S, A): how often each action was taken in each state."""
        pairs = self.state * self.n_actions + self.action
        counts = np.bincount(pairs, minlength=self.n_states * self.n_actions)
        return frozen(counts.reshape(self.n_states, self.n_actions))

    @property
    def legal_given(self) -> bool:
        """Whether `legal` was given or recorded, and not just read off the rows."""
        return self._given_legal is not None

    @cached_property
    def legal(self) -> Bools:
        """(S, A): the legal pairs as given, or else the pairs that the log holds."""
        return frozen(self.counts > 0) if self._given_legal is None else self._given_legal

    @cached_property
    def dead_ends(self) -> Bools:
        """(S,): states that a row reaches without terminating, and that have no legal action."""
        reached = np.zeros(self.n_states, np.bool_)
        reached[self.next_state[~self.terminated]] = True
        return frozen(reached & ~self.legal.any(axis=1))

    @cached_property
    def _dead_end(self) -> DeadEnd:
        return DeadEnd.of(self.reward, self.terminated)

    def dead_end_value(self, gamma: float) -> float:
        """The value of a state that was reached but never left: 0, or worse than any logged way on."""
        return self._dead_end.value(number("gamma", gamma, 0, 1))

    def behavior_policy(self) -> Floats:
        """(S, A): each action's share of a state's rows. A state that was never left has a row of zeros."""
        visits = self.counts.sum(axis=1, keepdims=True)
        shares: Floats = self.counts / np.maximum(visits, 1)
        return shares

    @cached_property
    def _breaks(self) -> Array:
        """Rows that end no episode, yet are not continued by the next row."""
        ended = self.terminated[:-1] | self.truncated[:-1]
        return np.flatnonzero((self.next_state[:-1] != self.state[1:]) & ~ended)

    def require_episodes(self, who: str) -> None:
        """Refuse, on behalf of `who`, rows that do not chain into episodes."""
        if len(self._breaks):
            row = int(self._breaks[0])
            reached, found = self.states[int(self.next_state[row])], self.states[int(self.state[row + 1])]
            raise ValueError(
                f"{who} needs whole episodes, but the rows do not chain: row {row} leads to state "
                f"{reached!r} and ends no episode, yet the next row starts in {found!r}. Give the episode "
                "and time columns, mark the cut as truncated, or use a one-step method"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return self._adopt, (self._fields(),)

    def __repr__(self) -> str:
        return f"Experience({len(self):,} rows, {self.n_states:,} states, {self.n_actions:,} actions)"
