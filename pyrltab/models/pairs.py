"""Which actions each state has, in memory that grows with the legal pairs and not with S x A."""

from typing import Any, NamedTuple, Self

import numpy as np

from pyrltab._resources import require_memory
from pyrltab._typing import Array, Bools, Ints
from pyrltab.models.inputs import pair_count


class Pairs(NamedTuple):
    """Pairs in order of state and then action. State s has those from `first[s]` to `first[s + 1]`.

    Attributes:
        action: of each pair; None if every state has every action.
    """

    first: Ints
    action: Ints | None
    n_actions: int

    @classmethod
    def every(cls, n_states: int, n_actions: int) -> Self:
        return cls(
            np.arange(0, pair_count(n_states, n_actions) + 1, n_actions, dtype=np.int64), None, n_actions
        )

    @classmethod
    def at(cls, places: Ints, n_states: int, n_actions: int) -> Self:
        """From increasing values of `state * n_actions + action`."""
        if len(places) == n_states * n_actions:
            return cls.every(n_states, n_actions)
        first = np.searchsorted(places, np.arange(n_states + 1, dtype=np.int64) * n_actions)
        return cls(first.astype(np.int64, copy=False), (places % n_actions).astype(np.int32), n_actions)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.first) - 1, self.n_actions

    @property
    def size(self) -> int:
        return int(self.first[-1])

    def states(self) -> Ints:
        return np.repeat(np.arange(self.shape[0], dtype=np.int64), np.diff(self.first))

    def actions(self, pairs: Ints) -> Ints:
        return pairs % self.n_actions if self.action is None else self.action[pairs].astype(np.int64)

    def places(self) -> Ints:
        """Where each pair is in a flattened (S, A) table."""
        if self.action is None:
            return np.arange(self.size, dtype=np.int64)
        return self.states() * self.n_actions + self.action

    def of_state(self, state: int) -> Ints:
        return np.arange(self.first[state], self.first[state + 1])

    def find(self, actions: Ints) -> Ints:
        """Each state's pair with the given action, or -1."""
        is_action = (actions >= 0) & (actions < self.n_actions)
        if self.action is None:
            return np.where(is_action, self.first[:-1] + actions, -1)
        places, wanted = self.places(), np.arange(len(actions)) * self.n_actions + actions
        found = np.searchsorted(places, wanted)
        return np.where(is_action & (places.take(found, mode="clip") == wanted), found, -1)

    def pick(self, table: Array) -> Array:
        """An (S, A) table's entry for each pair."""
        return table.ravel() if self.action is None else table.take(self.places())

    def spread(self, values: Array, illegal: Any) -> Array:
        """An entry for each pair, as an (S, A) table."""
        if self.action is None:
            return values.reshape(self.shape)
        subject = "a table of {:,} states x {:,} actions".format(*self.shape)
        needs = {"it": pair_count(*self.shape) * values.itemsize}
        require_memory(subject, needs, "read one state at a time, by label")
        table = np.full(self.shape, illegal, values.dtype)
        table.put(self.places(), values)
        return table

    def legal(self) -> Bools:
        return self.spread(np.ones(self.size, np.bool_), False)
