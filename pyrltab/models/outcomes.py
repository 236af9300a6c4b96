"""The sparse table behind every MDP, and the one place where it is checked."""

from typing import Any, NamedTuple

import numpy as np

from pyrltab._models import Defect, copy_checked, mark_evident_terminals, order_by_pair
from pyrltab._typing import Array, Bools, Floats, Ints, frozen
from pyrltab.models import inputs
from pyrltab.models.labels import MAX_LABELS, Labels, as_labels
from pyrltab.models.pairs import Pairs


class Outcomes(NamedTuple):
    """What can follow each pair: row `state * n_actions + action` is `offsets[row]:offsets[row + 1]`."""

    offsets: Ints
    probability: Floats
    next_state: Ints
    reward: Floats
    terminated: Bools
    reward_std: Floats | None = None


class Checked(NamedTuple):
    """The checked parts of an MDP. Nothing else holds its arrays. `rows` has a row for each of `pairs`."""

    rows: Outcomes
    pairs: Pairs
    states: Labels
    actions: Labels
    start: Floats
    terminal: Bools
    junction: Floats | None = None  # see `junction.py`


def checked_model(
    columns: Any,
    states: Labels,
    actions: Labels,
    *,
    start: Any = None,
    terminal: Any = None,
    pairs: Pairs | None = None,
    legal: Bools | None = None,
    reward_by_pair: bool = False,
) -> Checked:
    """Check and copy columns laid out as `Outcomes`, in one pass.

    They have a row for each of `pairs`, by default all; `legal` flags the rows to read. Their `terminated`
    may be None, and with `reward_by_pair` their `reward` has one entry for each row.
    """
    n_states, n_actions = len(states), len(actions)
    pairs, given = Pairs.every(n_states, n_actions) if pairs is None else pairs, Outcomes(*columns)
    source = _typed(given, pairs.size, reward_by_pair)
    is_terminal = inputs.terminal_mask(terminal, states)
    distribution = None if start is None else inputs.start_distribution(start, states, is_terminal)
    if source.terminated is not None:
        starts = None if distribution is None else distribution > 0
        mark_evident_terminals(source, pairs.first, starts, is_terminal)

    loops = inputs.pair_count(int(np.count_nonzero(is_terminal)), n_actions)
    room, most_pairs = len(source.probability) + loops, min(pairs.size, len(source.probability)) + loops
    target = Outcomes(
        np.empty(most_pairs + 1, np.int64),
        np.empty(room),
        np.empty(room, np.int32),
        np.empty(room),
        np.zeros(room, np.bool_),
        None if source.reward_std is None else np.zeros(room),
    )
    action_of = np.empty(most_pairs, np.int32)
    kept = Pairs(np.empty(n_states + 1, np.int64), action_of, n_actions)
    fault, state, pair, at = copy_checked(
        source, pairs, target, kept, reward_by_pair, is_terminal, legal, inputs.SUM_TOLERANCE
    )
    if fault == Defect.NO_ACTION:
        raise ValueError(f"state {states[state]!r} has no legal action; give it one, or list it in terminal=")
    if fault:
        action = actions[int(pairs.actions(np.array([pair]))[0])]
        problem = _describe(fault, given, pair, at, n_states, reward_by_pair)
        raise ValueError(f"state {states[state]!r}, action {action!r}: {problem}")

    target.offsets.resize(kept.size + 1, refcheck=False)
    action_of.resize(kept.size, refcheck=False)
    if kept.size == n_states * n_actions:
        kept = kept._replace(action=None)
    for column in target[1:]:
        if column is not None:
            column.resize(int(target.offsets[-1]), refcheck=False)
    if target.reward_std is not None and not target.reward_std.any():
        target = target._replace(reward_std=None)
    if distribution is None:
        distribution = inputs.start_distribution(None, states, is_terminal)
    return Checked(target, kept, states, actions, distribution, is_terminal)


def _typed(given: Outcomes, n_pairs: int, reward_by_pair: bool) -> Outcomes:
    """The columns as the kernels take them."""
    offsets = np.require(inputs.integers("offsets", given.offsets, (n_pairs + 1,)), np.int64, ["C", "A"])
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
        reward = given.reward[pair if reward_by_pair else at]
        hint = ". To forbid a pair, leave it out, or in R give it -inf, even if R holds costs"
        return f"the reward {reward} is not finite{hint * bool(np.isinf(reward))}"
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
) -> Checked:
    """Check columns with a row for each outcome, in any order. One number stands for a whole column."""
    states, actions = as_labels("states", states), as_labels("actions", actions)
    pairs, offsets, order = grouped(state, action, len(states), len(actions))
    shape = np.shape(state)

    def sort(name: str, column: Any) -> Array:
        column = np.full(shape, column) if np.isscalar(column) else column
        return inputs.numeric(name, column, shape)[order]

    columns = (
        offsets,
        sort("probability", probability),
        sort("next_state", next_state),
        sort("reward", reward),
        None if terminated is None else sort("terminated", terminated),
        None if reward_std is None else sort("reward_std", reward_std),
    )
    return checked_model(columns, states, actions, start=start, terminal=terminal, pairs=pairs)


def grouped(state: Any, action: Any, n_states: int, n_actions: int) -> tuple[Pairs, Ints, Ints | slice]:
    """Pairs that include all those of the rows, where each one's rows begin, and the rows' order."""
    state = inputs.indices("state", state, n_states, (np.size(state),))
    place = state.astype(np.int64) * n_actions
    place += inputs.indices("action", action, n_actions, state.shape).astype(np.int64, copy=False)
    is_sorted, n_places = (place[1:] >= place[:-1]).all(), n_states * n_actions
    if n_places <= 2 * len(place):  # so that counting them costs little memory, and no comparisons
        offsets = np.zeros(n_places + 1, np.int64)
        np.cumsum(np.bincount(place, minlength=n_places), out=offsets[1:])
        order = slice(None) if is_sorted else order_by_pair(place, offsets.copy())
        return Pairs.every(n_states, n_actions), offsets, order
    order = slice(None) if is_sorted else np.argsort(place, kind="stable")
    offsets = np.flatnonzero(np.diff(place[order], prepend=-1, append=n_places))
    return Pairs.at(place[order][offsets[:-1]], n_states, n_actions), offsets, order


def with_every_pair(rows: Outcomes, pairs: Pairs) -> Outcomes:
    """The same columns, with an empty row for each illegal pair."""
    if pairs.action is None:
        return rows
    counts = pairs.spread(np.diff(rows.offsets), 0).ravel()
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return rows._replace(offsets=frozen(offsets))


def freeze(model: Checked) -> None:
    for array in (*model.rows, *model.pairs[:2], model.start, model.terminal, model.junction):
        if array is not None:
            frozen(array)


def pair_of_each(offsets: Ints) -> Ints:
    """The row that each outcome belongs to."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
