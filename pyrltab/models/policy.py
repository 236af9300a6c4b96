"""The one reader of every form that a policy can take."""

import copy
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyrltab._checks import number
from pyrltab._typing import Array, Bools, Floats, Ints, frozen
from pyrltab.models import inputs
from pyrltab.models.labels import Labels, align, as_labels

if TYPE_CHECKING:
    from pyrltab.models.mdp import MDP

NO_RECOMMENDATION = -1


class LabelledPolicy(NamedTuple):
    """An agent's or a solution's policy as it stood when it was handed over."""

    states: Labels
    actions: Labels
    policy: Array


def refuse_continuous(name: str, owner: Any) -> None:
    if owner.states is None and owner.actions is not None:
        raise ValueError(
            f"{name}: this {type(owner).__name__} has continuous observations, so its policy has no row for "
            "each state. rl.rollout can run it, and record a log of it"
        )


def own_copy(name: str, policy: Any) -> Any:
    """A policy in any form, safe from later changes to the original."""
    if policy is None or isinstance(policy, LabelledPolicy):
        return policy
    policy = unpacked(policy)
    if isinstance(policy, Mapping):
        return copy.deepcopy(dict(policy))
    if hasattr(policy, "states") and hasattr(policy, "actions"):
        refuse_continuous(name, policy)
        if policy.states is None or not hasattr(policy, "policy") or getattr(policy, "horizon", None):
            raise ValueError(f"{name}: this {type(policy).__name__} has no single policy to follow")
        return LabelledPolicy(policy.states, policy.actions, frozen(np.array(policy.policy)))
    if callable(policy):
        raise TypeError(f"{name} must be an array, a dict, an agent or a solution, not {policy!r}")
    return frozen(inputs.numeric(name, policy).copy())


def policy_matrix(
    policy: Any,
    states: Labels,
    actions: Labels,
    legal: Bools,
    *,
    needed: Bools | None = None,
    name: str = "policy",
    hint: str = "",
) -> Floats:
    """A policy as a new (S, A) array of probabilities.

    `policy` is None (uniform over the legal actions), (S,) action indices with -1 for uniform, (S, A)
    probabilities, a dict from state label to an action label or `{action label: probability}`, a table of
    states and actions, or an agent or solution, which is aligned by label. Outside the (S,) mask `needed`,
    and where no action is legal, a row that is missing or invalid becomes uniform. `hint` ends the error for
    an illegal action.
    """
    reader = _Reader(states, actions, legal, needed, name, hint)
    return reader.finish(reader.read(policy))


def pair_probabilities(policy: Any, mdp: "MDP") -> Floats:
    """Any policy as a probability for each legal pair. One of plain actions needs no (S, A) array."""
    policy = unpacked(policy, mdp.states, mdp.actions)
    pairs, actions = mdp._pairs, _plain_actions(policy, mdp.states, mdp.actions)
    if actions is not None:
        found, counts = pairs.find(actions), np.diff(pairs.first)
        is_wrong = (found < 0) & (actions != NO_RECOMMENDATION) & ~mdp.terminal
        if not (is_wrong.any() and (is_wrong & mdp.reachable).any()):
            probabilities = np.repeat((found < 0) / counts, counts)
            probabilities[found[found >= 0]] = 1
            return probabilities
    needed = mdp.reachable & ~mdp.terminal
    return pairs.pick(
        policy_matrix(policy, mdp.states, mdp.actions, mdp.legal, needed=needed, hint=mdp._mask_hint)
    )


def _plain_actions(policy: Any, states: Labels, actions: Labels) -> Ints | None:
    """An action's index for each state, if the policy is no more than that."""
    if policy is None:
        return np.full(len(states), NO_RECOMMENDATION)
    own = getattr(policy, "states", None), getattr(policy, "actions", None)
    is_alike = all(isinstance(each, Labels) for each in own) and own == (states, actions)
    if is_alike and not hasattr(policy, "_is_unseen"):
        policy = getattr(policy, "policy", None)
    if isinstance(policy, Mapping):
        chosen = np.full(len(states), len(actions))  # which is wrong wherever an action is needed
        for label, action in policy.items():
            if isinstance(action, Mapping) and list(action.values()) == [1]:
                [action] = action
            if isinstance(action, Mapping) or (state := position_of(states, label)) < 0:
                return None
            if action is None and None not in actions:
                chosen[state] = NO_RECOMMENDATION
            elif (column := position_of(actions, action)) >= 0:
                chosen[state] = column
        return chosen
    if isinstance(policy, list) and all(type(action) is int for action in policy):
        policy = np.array(policy)
    is_plain = isinstance(policy, np.ndarray) and policy.shape == (len(states),) and policy.dtype.kind == "i"
    return inputs.numeric("policy", policy).astype(np.int64) if is_plain else None


def deferring_policy(
    policy: Any, states: Labels, actions: Labels, legal: Bools, needed: Bools
) -> tuple[Floats, Bools]:
    """A policy for a log, and the states of which it says nothing, where the logger is to choose."""
    reader = _Reader(states, actions, legal, needed, "policy")
    matrix = reader.read(policy)
    defers = reader.is_open | reader.is_missing
    matrix[defers] = reader.uniform(defers)
    return reader.finish(matrix), defers


def unpacked(policy: Any, states: Labels | None = None, actions: Labels | None = None) -> Any:
    """A table of states and actions, a series or a frame as a dict by label. Other forms are unchanged."""
    names = policy if isinstance(policy, Mapping) else getattr(policy, "column_names", None)
    if names is None:  # a pandas index counts as a column
        names = [*getattr(policy, "columns", ()), *getattr(getattr(policy, "index", None), "names", ())]
    is_table = "action" in names and ("state" in names or "state[0]" in names)
    if isinstance(policy, Mapping):
        is_table = is_table and inputs.is_array(policy["action"])
    if is_table or (isinstance(policy, str | os.PathLike) and os.path.exists(os.path.expanduser(policy))):
        from pyrltab.models.tables.policy_table import read_policy

        return read_policy(policy, states, actions)
    if states is None or actions is None:
        return inputs.by_label(policy, *map(Labels.range, getattr(policy, "shape", ())))
    return inputs.by_label(policy, states, actions)


def position_of(labels: Labels, key: Any) -> int:
    """A label's position, or -1. An index will do where no label could be taken for one."""
    position = labels.find(key)
    if (
        position < 0
        and isinstance(key, (int, np.integer))
        and 0 <= key < len(labels)
        and not labels.has_integers
    ):
        return int(key)
    return position


def _holds_text(policy: Any) -> bool:
    is_flat = isinstance(policy, (list, tuple)) or (isinstance(policy, np.ndarray) and policy.ndim == 1)
    return is_flat and any(isinstance(first, str) for first in policy[:1])


class _Reader:
    """Fills a matrix from any form, leaving a row of zeros where the policy gives nothing usable."""

    def __init__(
        self, states: Labels, actions: Labels, legal: Bools, needed: Bools | None, name: str, hint: str = ""
    ) -> None:
        self.states, self.actions, self.legal, self.name = states, actions, legal, name
        self.hint = hint
        self.is_open = np.zeros(len(states), np.bool_)  # the policy says that it has no action there
        self.is_missing = np.zeros(len(states), np.bool_)  # it does not know the state
        self.needed = np.logical_and(legal.any(axis=1), True if needed is None else needed)

    def read(self, policy: Any) -> Floats:
        policy = np.full(len(self.states), NO_RECOMMENDATION) if policy is None else policy
        policy = unpacked(policy, self.states, self.actions)
        if isinstance(policy, Mapping):
            return self.from_dict(policy)
        is_owner = hasattr(policy, "states") and hasattr(policy, "actions")
        return self.from_owner(policy) if is_owner else self.from_array(policy)

    def uniform(self, rows: Any) -> Floats:
        legal = self.legal[rows]
        matrix: Floats = legal / np.maximum(legal.sum(axis=1, keepdims=True), 1)
        return matrix

    def fault(self, state: int, problem: str) -> ValueError:
        return ValueError(f"{self.name} in state {self.states[state]!r}: {problem}")

    def first_needed(self, rows: Any) -> int | None:
        found = np.flatnonzero(rows & self.needed)
        return int(found[0]) if found.size else None

    def from_array(self, policy: Any) -> Floats:
        if callable(policy) or isinstance(policy, str):
            raise TypeError(f"{self.name} must be an array, a dict, an agent or a solution, not {policy!r}")
        if _holds_text(policy) and len(policy) == len(self.states):
            return self.from_dict(dict(zip(self.states, policy, strict=True)))
        given, shape = inputs.numeric(self.name, policy), self.legal.shape
        if given.shape == shape:
            return np.array(given, np.float64, order="C")
        if given.shape != shape[:1]:
            raise ValueError(
                f"{self.name} has shape {given.shape}; it must be "
                f"{shape[:1]} actions or {shape} probabilities"
            )
        is_action = (given >= 0) & (given < shape[1])
        if given.dtype.kind == "f":
            is_action &= given == np.floor(given)
        self.is_open = is_open = given == NO_RECOMMENDATION
        if (state := self.first_needed(~is_action & ~is_open)) is not None:
            raise self.fault(state, f"{given[state]} is not an action; actions are 0 to {shape[1] - 1}")
        matrix = np.zeros(shape)
        matrix[is_action, given[is_action].astype(np.intp)] = 1
        matrix[is_open] = self.uniform(is_open)
        return matrix

    def from_dict(self, policy: Mapping[Any, Any]) -> Floats:
        matrix = np.zeros(self.legal.shape)
        self.is_missing[:] = True
        for label, choice in policy.items():
            state = position_of(self.states, label)
            if state < 0:
                raise ValueError(
                    f"{self.name} names the state {label!r}, which is not one of {self.states!r}"
                )
            self.is_missing[state] = False
            if choice is None and None not in self.actions:
                matrix[state], self.is_open[state] = self.uniform([state]), True
                continue
            for action, weight in choice.items() if isinstance(choice, Mapping) else [(choice, 1)]:
                if (column := position_of(self.actions, action)) >= 0:
                    matrix[state, column] = number(f"{self.name}[{label!r}][{action!r}]", weight)
                elif self.needed[state] and weight != 0:
                    raise self.fault(state, f"the action {action!r} is not one of {self.actions!r}")
        return matrix

    def from_owner(self, owner: Any) -> Floats:
        refuse_continuous(self.name, owner)
        policy = owner.policy if owner.states is not None else None
        if policy is None:
            raise ValueError(f"{self.name}: this {type(owner).__name__} has no policy yet")
        if getattr(owner, "horizon", None) is not None:
            raise ValueError(f"{self.name} has a row for each step; pass one of them, such as .policy[0]")
        states, actions = as_labels("states", owner.states), as_labels("actions", owner.actions)
        rows = align(states, self.states, f"{self.name}'s states")
        columns = align(actions, self.actions, f"{self.name}'s actions")
        if rows is None and columns is None:
            matrix = self.from_array(policy)
            self.is_open |= getattr(owner, "_is_unseen", False)
            matrix[self.is_open] = self.uniform(self.is_open)
            return matrix

        rows = np.arange(len(states)) if rows is None else rows
        columns = np.arange(len(actions)) if columns is None else columns
        reader = _Reader(states, actions, np.ones((len(states), len(actions)), np.bool_), None, self.name)
        own, is_open = reader.from_array(policy), reader.is_open | getattr(owner, "_is_unseen", False)
        is_stray = (own[:, columns < 0] != 0).any(axis=1) & ~is_open & (rows >= 0) & self.needed[rows]
        if is_stray.any():
            row = int(is_stray.argmax())
            action = actions[np.argmax((own[row] != 0) & (columns < 0))]
            raise self.fault(rows[row], f"the action {action!r} is not one of {self.actions!r}")
        matrix = np.zeros(self.legal.shape)
        matrix[np.ix_(rows[rows >= 0], columns[columns >= 0])] = own[np.ix_(rows >= 0, columns >= 0)]
        self.is_missing[:] = True
        self.is_missing[rows[rows >= 0]], self.is_open[rows[is_open & (rows >= 0)]] = False, True
        if hasattr(owner, "_is_unseen"):  # it has no advice on what it has not seen, listed or not
            self.is_open |= self.is_missing
        matrix[self.is_open] = self.uniform(self.is_open)
        return matrix

    def finish(self, matrix: Floats) -> Floats:
        """Refuse invalid rows that are needed, replace the others, and renormalise."""
        with np.errstate(invalid="ignore", over="ignore"):
            totals = np.einsum("sa->s", matrix)
        is_bad = ~(matrix >= 0) | ((matrix != 0) & ~self.legal)
        is_invalid = ~(np.abs(totals - 1) <= inputs.SUM_TOLERANCE)
        is_invalid[np.flatnonzero(is_bad) // len(self.actions)] = True
        if (state := self.first_needed(is_invalid)) is not None:
            raise self.fault(state, self.describe(matrix[state], is_bad[state]))
        is_rounded = ~is_invalid & (np.abs(totals - 1) > 1e-12)
        matrix[is_rounded] /= totals[is_rounded, None]
        matrix[is_invalid] = self.uniform(is_invalid)
        return matrix

    def describe(self, row: Floats, is_bad: Bools) -> str:
        if not is_bad.any():
            return f"the probabilities sum to {row.sum():.9g}, not 1" + (
                "" if row.any() else "; no action is given"
            )
        action = int(is_bad.argmax())
        if row[action] > 0:
            return f"the action {self.actions[action]!r} is illegal there{self.hint}"
        return f"the probability of action {self.actions[action]!r} is {row[action]}"
