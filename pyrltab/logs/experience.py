"""A log of transitions."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyrltab._checks import number
from pyrltab._logs import count_pairs
from pyrltab._typing import Array, Bools, Floats, Ints, frozen
from pyrltab.logs import arrays, model, targets
from pyrltab.logs.episodes import Episodes, concatenate, split
from pyrltab.logs.identity import log_provenance
from pyrltab.models.inputs import pair_count
from pyrltab.models.labels import Labels
from pyrltab.models.mdp import MDP
from pyrltab.models.provenance import Provenance

COLUMNS = (
    "state",
    "action",
    "reward",
    "next_state",
    "terminated",
    "truncated",
    "behavior_probability",
    "weight",
)
ROLES = (*COLUMNS[:6], "episode", "time", *COLUMNS[6:])  # of a table's columns


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Experience:
    """Logged transitions, one per row, in read-only columns. Build one with `from_table` or `from_arrays`.

    `state`, `action` and `next_state` hold indices into the labels `states` and `actions`. A log with no
    actions has `has_actions` false and a single action, 0. `weight` says how many times each row happened,
    and is None unless the rows were aggregated.
    """

    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints
    terminated: Bools
    truncated: Bools
    behavior_probability: Floats | None
    weight: Floats | None
    states: Labels
    actions: Labels
    has_actions: bool
    _given_legal: Bools | None
    _given_ids: Ints | None  # of rows that came from another log

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError("build an Experience with Experience.from_table or Experience.from_arrays")

    @classmethod
    def _adopt(cls, fields: dict[str, Any]) -> Experience:
        """Take ownership of fields that are already known to be valid."""
        self = object.__new__(cls)
        for value in fields.values():
            if isinstance(value, np.ndarray):
                frozen(value)
        self.__dict__.update({"weight": None, "_given_ids": None} | fields)
        return self

    def _fields(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in self.__dataclass_fields__}

    def _columns(self, rows: Any) -> dict[str, Array]:
        columns = {name: column[rows] for name in COLUMNS if (column := self.__dict__[name]) is not None}
        return columns | {"_given_ids": self._ids[rows]}

    @cached_property
    def _ids(self) -> Ints:
        """A number for each row, which it keeps in any log that is made from this one."""
        return frozen(np.arange(*self._sources[0].ranges[0])) if self._given_ids is None else self._given_ids

    @cached_property
    def _sources(self) -> tuple[Provenance, ...]:
        return (log_provenance(self),)

    def _with(self, changes: dict[str, Any]) -> Experience:
        return self._adopt(self._fields() | changes)

    @classmethod
    def from_table(
        cls,
        source: Any,
        *,
        state: Any = None,
        action: Any = None,
        reward: Any = None,
        next_state: Any = None,
        terminated: Any = None,
        truncated: Any = None,
        episode: Any = None,
        time: Any = None,
        behavior_probability: Any = None,
        weight: Any = None,
        terminal: Any = None,
        ends: str | None = None,
        gaps: str | None = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        legal: Any = None,
        read_options: Mapping[str, Any] | None = None,
    ) -> Experience:
        """Read a CSV, JSON Lines, Parquet or Feather file, a Parquet folder, a frame or a dict of columns.

        The keywords from `state` to `weight` name columns. By default each is found by its usual names, and
        False ignores it. A list of names makes tuples of a state, action or episode id. Without
        `next_state`, a row leads to the next row of its episode. `state=False` reads a bandit's log.

        Args:
            terminal: labels of the states where episodes end, or "never-left" for those that no row leaves.
            ends: "terminated" or "truncated", for the episodes whose end the table does not settle.
            gaps: where step numbers skip, "cut" the episode or "join" the rows.
            states, actions: the labels, taken literally and in the order to index them. By default those in
                the table, sorted.
            legal: (S, A) flags. By default the pairs in the table.
            read_options: for pyarrow's CSV reader, such as `encoding`, `decimal_point`, `timestamp_parsers`
                and `skip_rows`.
        """
        named = (
            state,
            action,
            reward,
            next_state,
            terminated,
            truncated,
            episode,
            time,
            behavior_probability,
            weight,
        )
        reading = {"terminal": terminal, "ends": ends, "gaps": gaps, "read_options": read_options}
        labels = {"states": states, "actions": actions, "legal": legal}
        return read_experience(source, None, **dict(zip(ROLES, named, strict=True)), **reading, **labels)[0]

    @classmethod
    def from_minari(cls, dataset: Any) -> Experience:
        """Read a Minari dataset with discrete spaces, or the id of one that is stored on this machine.

        States and actions are labelled and indexed as for the Gymnasium environment that made it.
        """
        from pyrltab.logs.minari_dataset import minari_columns

        return cls.from_arrays(**minari_columns(dataset))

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
        weight: Any = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
    ) -> Experience:
        """Copy columns of indices, rewards and flags. `action` is None for a log without actions.

        `states` and `actions` give the indices labels. Sizes default to those of the labels, else of
        `legal`, else to the largest index plus one. `behavior_probability` is the chance that the logger
        had of taking the row's action, and `weight` how many times the row happened.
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
        pair_count(len(states), len(actions))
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
                "weight": None if weight is None else arrays.weights("weight", weight, rows),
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
    def counts(self) -> Array:
        """(S, A): how often each action was taken in each state. In a weighted log, the sums of weights."""
        return frozen(count_pairs(self) if self.weight is None else self._sums(self.weight))

    @cached_property
    def _pairs(self) -> Ints:
        return self.state.astype(np.int64) * self.n_actions + self.action

    def _sums(self, by_row: Array) -> Floats:
        """(S, A): the total of each pair's rows."""
        shape = self.n_states, self.n_actions
        return np.asarray(np.bincount(self._pairs, by_row, shape[0] * shape[1]), np.float64).reshape(shape)

    @cached_property
    def _is_left(self) -> Bools:
        return np.asarray(self.counts.any(axis=1))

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
        return frozen(self._never_left & ~self.legal.any(axis=1))

    @cached_property
    def _never_left(self) -> Bools:
        mask = np.zeros(self.n_states, np.bool_)
        mask[self.next_state[self._cuts]] = True
        return mask & ~self.counts.any(axis=1) if mask.any() else mask

    def dead_end_value(self, gamma: float, state: Any = None) -> float:
        """The value given to a state that was reached but never left; by default the lowest, or 0 if none."""
        from pyrltab.logs.batch import dead_end_values

        values = dead_end_values(self, number("gamma", gamma, 0, 1))
        if state is not None and not self._never_left[self.states.index(state)]:
            raise ValueError(f"state {state!r} is not one that was reached but never left")
        chosen = values[self._never_left if state is None else [self.states.index(state)]]
        return float(chosen.min()) if len(chosen) else 0.0

    def behavior_policy(self) -> Floats:
        """(S, A): each action's share of a state's rows. A state that was never left has a row of zeros."""
        visits = self.counts.sum(axis=1, keepdims=True)
        shares: Floats = self.counts / np.where(visits > 0, visits, 1)
        return shares

    def support(self, min_count: int = 10) -> model.Support:
        """The states about which the log says little or nothing, by label."""
        return model.support_of(self, min_count)

    def to_mdp(self, *, min_count: int = 1, start: Any = None) -> MDP:
        """The maximum-likelihood model: each outcome has its share of the pair's rows, and its mean reward.

        A pair with fewer than `min_count` rows (see `counts`) is illegal. A state that this leaves with no
        action, or that was reached but never left, gets stand-in outcomes, and a solution gives it no action.
        `start` is a label or `{label: probability}`; by default, episodes start as the logged ones did.
        """
        return model.estimated_mdp(self, min_count, start)

    @cached_property
    def _offsets(self) -> Ints:
        """Where each run of rows that chain begins, and the number of rows."""
        begins = np.ones(len(self) + 1, np.bool_)
        np.not_equal(self.next_state[:-1], self.state[1:], out=begins[1:-1])
        begins[1:] |= self.terminated
        begins[1:] |= self.truncated
        return frozen(np.flatnonzero(begins).astype(np.int64, copy=False))

    @cached_property
    def _cuts(self) -> Ints:
        """The rows at which a run stops without terminating."""
        last = self._offsets[1:] - 1
        return frozen(last[~self.terminated[last]])

    @cached_property
    def _first_break(self) -> int | None:
        """The first row that ends no episode, yet is not continued by the next row."""
        last = self._offsets[1:-1] - 1
        is_flagged = self.terminated[last] | self.truncated[last]
        return None if is_flagged.all() else int(last[is_flagged.argmin()])

    @cached_property
    def _has_episode_weights(self) -> bool:
        """Whether the rows of each run share one weight, as when whole episodes were counted."""
        if self.weight is None:
            return True
        return np.array_equal(self.weight, np.repeat(self.weight[self._offsets[:-1]], np.diff(self._offsets)))

    def require_unweighted(self, who: str) -> None:
        """Refuse, on behalf of `who`, rows that each stand for several."""
        if self.weight is not None:
            raise ValueError(
                f"{who} needs single steps and episodes, but this log's rows have a weight. Use to_mdp, "
                "batch_td or batch_mc; or, if that column counts nothing, read the table with weight=False"
            )

    def require_episodes(self, who: str) -> None:
        """Refuse, on behalf of `who`, rows that have weights or do not chain into episodes."""
        self.require_unweighted(who)
        self._require_chains(who)

    def _require_chains(self, who: str) -> None:
        if (row := self._first_break) is not None:
            reached, found = self.states[int(self.next_state[row])], self.states[int(self.state[row + 1])]
            raise ValueError(
                f"{who} needs whole episodes, but the rows do not chain: row {row} leads to state "
                f"{reached!r} and ends no episode, yet the next row starts in {found!r}. Give the episode "
                "and time columns, mark the cut as truncated, or use a one-step method"
            )

    @property
    def episodes(self) -> Episodes:
        """The episodes, to count, iterate over or slice: `log.episodes[:10]` is a log of the first ten."""
        self.require_episodes("this")
        return Episodes(self, self._offsets)

    def split(self, fraction: float, seed: int | None = None) -> tuple[Experience, Experience]:
        """A random `fraction` of the episodes, and the rest. Both keep this log's labels and indices.

        Unordered transitions are dealt out singly.
        """
        self.require_unweighted("split")
        return split(Episodes(self, self._offsets), fraction, seed)

    @staticmethod
    def concatenate(logs: Iterable[Experience]) -> Experience:
        """Join logs by label, as `old + new` does. The first log's indices stay; new labels follow them."""
        logs = [require_experience(log) for log in logs]
        if not logs:
            raise ValueError("there are no logs to join")
        return concatenate(logs)

    def __add__(self, other: Experience) -> Experience:
        return concatenate([self, other]) if isinstance(other, Experience) else NotImplemented

    def returns(self, gamma: float, values: Any = None, *, policy: Any = None) -> Floats:
        """Each row's discounted return. `values` completes the episodes that did not terminate.

        Here and in the methods below, `values` is (S,) state values or (S, A) action values. Action values
        are read at the next logged action, or as their expectation under `policy` where an episode was cut.
        """
        return targets.lambda_returns(self, values, gamma, 1.0, policy)

    def n_step_returns(self, values: Any, gamma: float, n: int, *, policy: Any = None) -> Floats:
        """Each row's next n rewards, or as many as its episode has, plus the value of where they lead."""
        return targets.n_step_returns(self, values, gamma, n, policy)

    def lambda_returns(self, values: Any, gamma: float, lam: float, *, policy: Any = None) -> Floats:
        """Each row's mean of all n-step returns, weighted by (1 - lam) * lam^(n - 1)."""
        return targets.lambda_returns(self, values, gamma, lam, policy)

    def td_errors(self, values: Any, gamma: float, *, policy: Any = None) -> Floats:
        """Each row's reward + gamma * next value - value. The rows may come in any order."""
        return targets.td_errors(self, values, gamma, policy)

    def to_columns(self) -> dict[str, Array]:
        """The rows by label, for `pandas.DataFrame`, `polars.DataFrame` or `pyarrow.table`."""
        from pyrltab.io.writing import plain_columns

        return plain_columns(self._labelled())

    def to_table(self, path: str | os.PathLike[str]) -> None:
        """Write the rows by label, as Parquet or Feather if the suffix says so and otherwise as CSV."""
        from pyrltab.io.writing import write_table

        write_table(path, self._labelled())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the log to a file, from which `rl.load` gives the same rows, indices and legal actions."""
        from pyrltab.io import archive
        from pyrltab.logs.codec import pack

        archive.write(path, "experience", *pack(self))

    def _labelled(self) -> dict[str, Any]:
        from pyrltab.io.coded import Coded

        columns = {name: vars(self)[name] for name in COLUMNS if vars(self)[name] is not None}
        for name, labels in (("state", self.states), ("action", self.actions), ("next_state", self.states)):
            columns[name] = Coded(columns[name], labels)
        if "weight" in columns:  # under a name that the reader never doubts
            columns["row_weight"] = columns.pop("weight")
        return {name: column for name, column in columns.items() if self.has_actions or name != "action"}

    def __reduce__(self) -> tuple[Any, ...]:
        return self._adopt, (self._fields(),)

    def __repr__(self) -> str:
        order = f"in {len(self._offsets) - 1:,} episodes" if self._first_break is None else "in no order"
        order = order if self.weight is None else f"of total weight {self.weight.sum():,.10g}"
        actions = f"{self.n_actions:,} actions" if self.has_actions else "no actions"
        return f"Experience({len(self):,} rows {order}, {self.n_states:,} states, {actions})"


def read_experience(
    source: Any, by: Any, *, legal: Any = None, **options: Any
) -> tuple[Experience, tuple[Labels, Ints] | None]:
    """`from_table`. If `by` names a column, also the subjects in it, and each row's."""
    from pyrltab.logs.log_table import read_log

    wanted = {role: options.pop(role, None) for role in ROLES} | {"by": False if by is None else by}
    fields = read_log(source, wanted, **options)
    pair_count(len(fields["states"]), len(fields["actions"]))
    subjects = None if by is None else (fields.pop("subjects"), fields.pop("subject"))
    fields["_given_legal"] = None if legal is None else arrays.legal_mask(legal)
    return Experience._adopt(fields)._checked_against_legal(), subjects


def require_experience(given: Any) -> Experience:
    if not isinstance(given, Experience):
        raise TypeError(f"expected an Experience, not {type(given).__name__}; see Experience.from_table")
    return given
