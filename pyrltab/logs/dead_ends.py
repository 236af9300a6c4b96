"""The one rule for a state that a log reaches but never leaves.

It is taken to waste one step, and then to go on as the log's other rows did from where its path left them.
That needs no gamma, so it can be a row of a model. docs/logged-data.md gives the rule in full.
"""

from typing import Any, NamedTuple

import numpy as np

from pyrltab._typing import Array, Bools, Floats, Ints
from pyrltab.logs.chains import backward_graph, reaching

TIE_BREAK = 1e-6  # of the rewards nearby, so that a known path wins a tie
# Where no known path ends, this chance keeps values finite at gamma 1, and this cost pays for it.
LEAST_ENDING, ENDING_COST = 1e-7, 1e-2
ENDINGS_DUE = 3  # a loop that should have ended this often, and never did, is no accident
MOST_OUTCOMES = 8
MOST_STEPS_AHEAD, WORK_AHEAD = 1000, 3 * 10**7


class Tally(NamedTuple):
    """A log's distinct outcomes, in order of state and action, with their rows and mean rewards."""

    pair: Ints
    next_state: Ints
    terminated: Bools
    count: Floats  # type: ignore[assignment]
    reward: Floats

    def where(self, kept: Any) -> "Tally":
        return Tally(*(column[kept] for column in self))

    def followed_by(self, other: "Tally") -> "Tally":
        return Tally._make(map(np.append, self, other))


class StandIns(NamedTuple):
    """Outcomes for the dead ends, which are the same under every action."""

    state: Ints
    probability: Floats
    next_state: Ints
    reward: Floats
    terminated: Bools


def stand_ins(tally: Tally, dropped: Tally, is_dead_end: Bools, n_actions: int) -> StandIns:
    """`tally` has no outcome from a dead end. `dropped` has those that were too few to use."""
    state, dead_ends = tally.pair // n_actions, np.flatnonzero(is_dead_end)
    goes_on = _goes_on(state, tally, len(is_dead_end))
    is_exit = goes_on[state] & ~(tally.terminated | goes_on[tally.next_state])
    parts = []
    if is_exit.any():
        can_end = reaching(backward_graph(state, tally.next_state, tally.terminated, len(is_dead_end)))
        donors = _Donors(tally.where(goes_on[state]), is_exit[goes_on[state]], n_actions, can_end)
        onward = state[~goes_on[state]], tally.next_state[~goes_on[state]]
        chosen = _worst_exits(tally.next_state[is_exit], donors.values, onward, len(is_dead_end))[dead_ends]
        parts.append(donors.outcomes(dead_ends[chosen >= 0], chosen[chosen >= 0]))
        dead_ends = dead_ends[chosen < 0]
    parts.append(_repeating(dead_ends, tally, dropped, n_actions, len(is_dead_end)))
    rows = StandIns(*map(np.concatenate, zip(*parts, strict=True)))
    rows = StandIns._make(column[rows.probability > 0] for column in rows)
    return _no_better_than_seen(rows, tally, dropped, is_dead_end, n_actions) if len(dropped.pair) else rows


def _no_better_than_seen(
    rows: StandIns, kept: Tally, dropped: Tally, is_dead_end: Bools, n_actions: int
) -> StandIns:
    """A state whose rows were too few to use keeps them after all, if they show it to be worse."""
    size = len(is_dead_end)
    kept, dropped = (part._replace(pair=part.pair // n_actions) for part in (kept, dropped))  # by state
    guesses = Tally(rows.state, rows.next_state, rows.terminated, rows.probability, rows.reward)
    seen, guessed = kept.followed_by(dropped), kept.followed_by(guesses)
    # Side by side in one chain, so that both look equally far ahead.
    both = seen.followed_by(guessed._replace(pair=guessed.pair + size, next_state=guessed.next_state + size))
    totals, counts = _outlook(both.pair, both, 2 * size)[0], np.bincount(dropped.pair, dropped.count, size)
    is_worse = is_dead_end & (counts > 0) & (totals[:size] < totals[size:])
    if seen.terminated.any():
        is_worse &= reaching(backward_graph(seen.pair, seen.next_state, seen.terminated, size))
    own = dropped.where(is_worse[dropped.pair])
    shown = own.pair, own.count / counts[own.pair], own.next_state, own.reward, own.terminated
    return StandIns._make(map(np.append, (column[~is_worse[rows.state]] for column in rows), shown))


def _goes_on(state: Ints, tally: Tally, n_states: int) -> Bools:
    """(S,), the states with some logged path that terminates or comes round again.

    Where episodes do end, a few rows that come round are only the tail of one that was cut.
    """
    from scipy.sparse.csgraph import connected_components

    graph = backward_graph(state, tally.next_state, tally.terminated, n_states)
    component = connected_components(graph, connection="strong")[1]
    is_looping, rows = component[state] == component[tally.next_state], tally.count / _one_row(tally)
    if rows[tally.terminated].sum() >= ENDINGS_DUE:
        is_looping &= (
            np.bincount(component[state], rows * is_looping)[component[state]] * _ending(tally) >= ENDINGS_DUE
        )
    return reaching(backward_graph(state, tally.next_state, tally.terminated | is_looping, n_states))


def _one_row(tally: Tally) -> float:
    """A weight may be below 1."""
    return float(tally.count.min(initial=1))


def _ending(tally: Tally) -> float:
    """A row's chance of terminating, by Laplace's rule."""
    unit = _one_row(tally)
    return float((tally.count[tally.terminated].sum() + unit) / (tally.count.sum() + 2 * unit))


def _worst_exits(entered: Ints, values: Floats, onward: tuple[Ints, Ints], n_states: int) -> Ints:
    """(S,), of the exits from which a state can be reached, the one with the lowest value; -1 if none.

    A shortest-path search finds it, where an exit is as long as its rank and later steps add up to under 1.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    order = np.argsort(values, kind="stable")
    firsts, ranks = np.unique(entered[order], return_index=True)
    tails, heads = np.append(onward[0], np.full(len(firsts), n_states)), np.append(onward[1], firsts)
    lengths = np.append(np.full(len(onward[0]), 0.5 / (len(onward[0]) + 1)), ranks + 1.0)
    graph = csr_array((lengths, (tails.astype(np.int32), heads.astype(np.int32))), shape=(n_states + 1,) * 2)
    distances = dijkstra(graph, indices=[n_states])[0, :-1]
    is_reached = np.isfinite(distances)
    return np.where(is_reached, order[np.where(is_reached, distances, 1).astype(np.int64) - 1], -1)


class _Donors:
    """For each exit from the known paths, the rows of its pair that went on along them, or else its state's.

    A state may have none, if its rows either end or leave those paths. The exit's own row then repeats.
    """

    def __init__(self, tally: Tally, is_exit: Bools, n_actions: int, can_end: Bools) -> None:
        exits, state = tally.where(is_exit), tally.pair // n_actions
        known = tally.where(np.append(np.flatnonzero(~is_exit & ~tally.terminated), 0))  # and a spare row
        pairs, states, own_state = known.pair[:-1], known.pair[:-1] // n_actions, state[is_exit]
        first, stop = (np.searchsorted(pairs, exits.pair, side) for side in ("left", "right"))
        is_tested = first < stop
        first = np.where(is_tested, first, np.searchsorted(states, own_state, "left"))
        stop = np.where(is_tested, stop, np.searchsorted(states, own_state, "right"))
        self._is_alone = first == stop
        stop += self._is_alone

        # A few outcomes are taken as they are, and many by an even sample of their rows.
        ranks, rows = np.arange(MOST_OUTCOMES), np.append([0], np.cumsum(known.count))
        sampled = rows[first, None] + (ranks + 0.5) / MOST_OUTCOMES * (rows[stop] - rows[first])[:, None]
        is_whole = (stop - first <= MOST_OUTCOMES)[:, None]
        places = np.where(is_whole, first[:, None] + ranks, np.searchsorted(rows, sampled, "right") - 1)
        own = known.where(np.minimum(places, stop[:, None] - 1))
        shares = np.where(is_whole, own.count * (places < stop[:, None]), 1)
        self._shares, self._next_state = shares / shares.sum(axis=1, keepdims=True), own.next_state

        staying = tally._replace(next_state=np.where(is_exit, state, tally.next_state))
        totals, worst_rates = _outlook(state, staying, len(can_end))
        # At this cost a step's delay gains nothing at any gamma, however dear the future is.
        cost = np.minimum(self._mean(own.reward), self._mean(worst_rates[own.next_state]))
        is_endless = ~can_end[own_state]
        cost *= 1 + TIE_BREAK + ENDING_COST * is_endless
        cost -= TIE_BREAK * self._mean(np.abs(own.reward))

        # What an untested action was paid up front is no reason to prefer it.
        cost -= np.maximum(exits.reward - self._mean(own.reward), 0) * ~is_tested
        values = self._mean(totals[own.next_state])
        least = is_endless * np.where(values < 0, LEAST_ENDING, _ending(tally))

        paid, last, ending = _repeated_exits(tally, is_exit, n_actions, len(can_end))
        self._rewards, self._last_rewards = (np.where(self._is_alone, part, cost) for part in (paid, last))
        self._endings = np.where(self._is_alone, ending, least)
        self.values = np.where(self._is_alone, paid * (1 / ending - 1) + last, values)

    def _mean(self, by_outcome: Array) -> Floats:
        return np.asarray((self._shares * by_outcome).sum(axis=1))

    def outcomes(self, dead_ends: Ints, exits: Ints) -> StandIns:
        ending, itself = self._endings[exits, None], dead_ends[:, None]
        shares = np.hstack([self._shares[exits] * (1 - ending), ending])
        next_state = np.hstack(
            [np.where(self._is_alone[exits, None], itself, self._next_state[exits]), itself]
        )
        state = dead_ends.repeat(MOST_OUTCOMES + 1)
        ends = np.tile(np.arange(MOST_OUTCOMES + 1) == MOST_OUTCOMES, len(exits))
        reward = self._rewards[exits].repeat(MOST_OUTCOMES + 1)
        reward[ends] = self._last_rewards[exits]
        return StandIns(state, shares.ravel(), next_state.ravel(), reward, ends)


def _repeated_exits(
    tally: Tally, is_exit: Bools, n_actions: int, n_states: int
) -> tuple[Floats, Floats, Floats]:
    """If each exit repeats: its reward for going on, that for ending, and its chance of ending.

    A cost lasts as long as its pair's rows suggest. A gain lasts only as long as after the state's briefest
    action, so that it does not beat one that is known to end.
    """
    pairs, where = np.unique(tally.pair, return_inverse=True)
    endings, at, state = tally.count * tally.terminated, where[is_exit], tally.pair[is_exit] // n_actions
    rows, ended, paid = (np.bincount(where, part) for part in (tally.count, endings, endings * tally.reward))
    briefest, unit, reward = np.full(n_states, LEAST_ENDING), _one_row(tally), tally.reward[is_exit]
    np.maximum.at(briefest, pairs // n_actions, ended / rows)
    ending = np.where(reward < 0, ((ended + unit) / (rows + 2 * unit))[at], briefest[state])
    reward = np.where(reward < 0, reward, reward * (1 - ending - TIE_BREAK))
    by_state = [np.bincount(pairs // n_actions, part, n_states)[state] for part in (paid, ended)]
    last = np.where(ended[at] > 0, paid[at], by_state[0]) / np.maximum(
        np.where(ended[at] > 0, ended[at], by_state[1]), unit
    )
    # If only other actions ended, and at a cost, it pays double at once. Putting that off then gains nothing.
    is_owing = (ended[at] == 0) & (last < np.minimum(reward, 0))
    return reward, np.where(is_owing, 2 * last, np.minimum(last, reward)), np.where(is_owing, 1, ending)


def _outlook(state: Ints, known: Tally, n_states: int) -> tuple[Floats, Floats]:
    """Under the logger, each state's rewards over the steps ahead, and their lowest mean so far, or 0."""
    from scipy.sparse import csr_array

    shares = known.count / np.bincount(state, known.count)[state]
    moves = csr_array((shares * ~known.terminated, (state, known.next_state)), shape=(n_states,) * 2)
    paid: Array = np.bincount(state, shares * known.reward, n_states)
    total, worst, settled = np.zeros(n_states), np.zeros(n_states), 1e-3 * np.abs(paid).max()
    for steps in range(1, int(np.clip(WORK_AHEAD // (len(state) + n_states), 30, MOST_STEPS_AHEAD))):
        total += paid
        np.minimum(worst, total / steps, out=worst)
        paid, before = moves @ paid, paid
        if np.abs(paid - before).max() <= settled:
            break
    return total, np.minimum(worst, paid)


def _repeating(dead_ends: Ints, tally: Tally, dropped: Tally, n_actions: int, n_states: int) -> StandIns:
    """With no known path to compare, a dead end repeats the last reward, and ends as often as rows did."""
    into = tally.where(~tally.terminated)
    state = np.append(into.next_state, dropped.pair // n_actions)
    count, reward = np.append(into.count, dropped.count), np.append(into.reward, dropped.reward)
    paid, rows = (np.bincount(state, weights, n_states)[dead_ends] for weights in (count * reward, count))
    ending = _ending(tally)
    twice, ends = np.tile(dead_ends, 2), np.repeat([True, False], len(dead_ends))
    return StandIns(
        twice, np.where(ends, ending, 1 - ending), twice, np.tile(paid / np.where(rows, rows, 1), 2), ends
    )
