"""The sparse table behind every MDP, and the one place where it is checked."""

from typing import Any, NamedTuple

import numpy as np

from pyrltab._models import Defect, copy_checked, mark_evident_terminals, order_by_pair
from pyrltab._typing import Array, Bools, Floats, Ints, frozen
from pyrltab.models import inputs
from pyrltab.models.labels import MAX_LABELS, Labels, as_labels


class Outcomes(NamedTuple):
    """What can follow each pair: row `state * n_actions + action` is `offsets[row]:offsets[row + 1]`."""

    offsets: Ints
    probability: Floats
    next_state: Ints
    reward: Floats
    terminated: Bools
    reward_std: Floats | None = None


class Model(NamedTuple):
    """The checked parts of an MDP. Nothing else holds its arrays."""

    outcomes: Outcomes
    states: Labels
    actions: Labels
    start: Floats
    terminal: Bools
    legal: Bools


def checked_model(
    columns: Any,
    states: Labels,
    actions: Labels,
    *,
    start: Any = None,
    terminal: Any = None,
    legal: Any = None,
    reward_by_pair: bool = False,
) -> Model:
    """Check and copy columns laid out as `Outcomes`, in one pass.

    Their `terminated` may be None, and with `reward_by_pair` their `reward` has one entry for each row.
    """
    shape = len(states), len(actions)
    n_pairs = inputs.pair_count(*shape)
    given = Outcomes(*columns)
    source = _typed(given, n_pairs, reward_by_pair)
    is_terminal = inputs.terminal_mask(terminal, states)
    is_legal = np.ones(shape, np.bool_) if legal is None else inputs.flags("legal", legal, shape).copy()
    distribution = None if start is None else inputs.start_distribution(start, states, is_terminal)
    if source.terminated is not None:
        starts = None if distribution is None else distribution > 0
        mark_evident_terminals(source, source.offsets, len(actions), starts, is_terminal)

    room = len(source.probability) + int(np.count_nonzero(is_terminal)) * len(actions)
    target = Outcomes(
        source.offsets,
        np.empty(room),
        np.empty(room, np.int32),
        np.empty(room),
        np.zeros(room, np.bool_),
        None if source.reward_std is None else np.zeros(room),
    )
    fault, pair, at = copy_checked(
        source, target, reward_by_pair, is_terminal, is_legal, inputs.SUM_TOLERANCE
    )
    if fault:
        state, action = divmod(pair, len(actions))
        if fault == Defect.NO_ACTION:
            raise ValueError(
                f"state {states[state]!r} has no legal action; give it one, or list it in terminal="
            )
        problem = _describe(fault, given, pair, at, len(states), reward_by_pair)
        raise ValueError(f"state {states[state]!r}, action {actions[action]!r}: {problem}")

    for column in target[1:]:
        if column is not None:
            column.resize(int(target.offsets[-1]), refcheck=False)
    if target.reward_std is not None and not target.reward_std.any():
        target = target._replace(reward_std=None)
    if distribution is None:
        distribution = inputs.start_distribution(None, states, is_terminal)
    return Model(target, states, actions, distribution, is_terminal, is_legal)


def _typed(given: Outcomes, n_pairs: int, reward_by_pair: bool) -> Outcomes:
    """The columns as the kernels take them. Only the offsets are always a copy."""
    offsets = inputs.integers("offsets", given.offsets, (n_pairs + 1,)).astype(np.int64)
    shape = (int(offsets[-1]),)
    if offsets[0] != 0 or (offsets[1:] < offsets[:-1]).any():
        raise ValueError("offsets must start at 0 and never decrease")
    next_state = inputs.integers("next_state", given.next_state, shape)
    if next_state.dtype != np.int32:
        # What does not fit stays out of range, for the kernel to find.
        fits = next_state.dtype.itemsize < 4 or (next_state >= 0) & (next_state <= MAX_LABELS)
        next_state = next_state.astype(np.int32)
        next_state[np.logical_not(fits)] = -1
    terminated: Any = given.terminated
    if terminated is not None:
        terminated = inputs.flags("terminated", terminated, shape)
    return Outcomes(
        offsets,
        inputs.floats("probability", given.probability, shape),
        np.require(next_state, requirements=["C", "A"]),
        inputs.floats("reward", given.reward, (n_pairs,) if reward_by_pair else shape),
        terminated,
        None if given.reward_std is None else inputs.floats("reward_std", given.reward_std, shape),
    )


def _describe(fault: Defect, given: Outcomes, pair: int, at: int, n_states: int, reward_by_pair: bool) -> str:
    if fault == Defect.BAD_SUM:
        total = np.sum(given.probability[at : int(given.offsets[pair + 1])], dtype=np.float64)
        return f"the probabilities sum to {total:.9g}, not 1"
    if fault == Defect.BAD_PROBABILITY:
        return f"the probability {given.probability[at]} is negative or not a number"
    if fault == Defect.BAD_NEXT_STATE:
        return f"the next state {given.next_state[at]} is out of range; states are 0 to {n_states - 1}"
    if fault == Defect.BAD_REWARD:
        return f"the reward {given.reward[pair if reward_by_pair else at]} is not finite"
    return f"reward_std must be finite and at least 0, not {np.asarray(given.reward_std)[at]}"


def model_from_rows(
    state: Any,
    action: Any,
    probability: Any,
    next_state: Any,
    reward: Any,
    terminated: Any,
    *,
    states: Any,
    actions: Any,
    start: Any = None,
    terminal: Any = None,
    reward_std: Any = None,
) -> Model:
    """Check columns with a row for each outcome, in any order. One number stands for a whole column."""
    states, actions = as_labels("states", states), as_labels("actions", actions)
    n_pairs = inputs.pair_count(len(states), len(actions))
    state = inputs.indices("state", state, len(states), (np.size(state),))
    pair = state.astype(np.int64) * len(actions)
    pair += inputs.indices("action", action, len(actions), state.shape).astype(np.int64, copy=False)
    offsets = np.zeros(n_pairs + 1, np.int64)
    np.cumsum(np.bincount(pair, minlength=n_pairs), out=offsets[1:])
    order = order_by_pair(pair, offsets.copy()) if (pair[1:] < pair[:-1]).any() else slice(None)

    def sort(name: str, column: Any) -> Array:
        column = np.full(state.shape, column) if np.isscalar(column) else column
        return inputs.numeric(name, column, state.shape)[order]

    columns = (
        offsets,
        sort("probability", probability),
        sort("next_state", next_state),
        sort("reward", reward),
        None if terminated is None else sort("terminated", terminated),
        None if reward_std is None else sort("reward_std", reward_std),
    )
    return checked_model(columns, states, actions, start=start, terminal=terminal)


def freeze(model: Model) -> None:
    for array in (*model.outcomes, model.start, model.terminal, model.legal):
        if array is not None:
            frozen(array)


def pair_of_each(offsets: Ints) -> Ints:
    """The row that each outcome belongs to."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
