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
    can_end = reaching(backward_graph(state, tally.next_state, tally.terminated, len(is_dead_end)))
    goes_on = _goes_on(state, tally, can_end)
    is_known = goes_on[state] & (tally.terminated | goes_on[tally.next_state])
    is_exit = goes_on[state] & ~is_known
    parts = []
    if is_exit.any():
        donors = _Donors(tally.where(is_known), tally.pair[is_exit], n_actions, can_end)
        onward = state[~goes_on[state]], tally.next_state[~goes_on[state]]
        chosen = _worst_exits(tally.next_state[is_exit], donors.values, onward, len(is_dead_end))[dead_ends]
        parts.append(donors.outcomes(dead_ends[chosen >= 0], chosen[chosen >= 0]))
        dead_ends = dead_ends[chosen < 0]
    parts.append(_repeating(dead_ends, tally, dropped, n_actions, len(is_dead_end)))
    rows = StandIns(*map(np.concatenate, zip(*parts, strict=True)))
    return StandIns._make(column[rows.probability > 0] for column in rows)


def _goes_on(state: Ints, tally: Tally, can_end: Bools) -> Bools:
    """(S,), the states with some logged path that terminates or comes round again.

    A few rows that come round, on the way from where episodes do end, are only the tail of a cut episode.
    """
    from scipy.sparse.csgraph import connected_components

    size, onward = len(can_end), tally.where(~tally.terminated)
    graph = backward_graph(state, tally.next_state, tally.terminated, size)
    component = connected_components(graph, connection="strong")[1]
    is_looping = component[state] == component[tally.next_state]
    source = state[~tally.terminated]
    is_on_the_way = reaching(backward_graph(onward.next_state, source, can_end[source], size))
    rows = np.bincount(component[state], tally.count * is_looping)[component[state]] / _one_row(tally)
    is_looping &= ~is_on_the_way[state] | (rows * _ending(tally) >= ENDINGS_DUE)
    return reaching(backward_graph(state, tally.next_state, tally.terminated | is_looping, size))


def _one_row(tally: Tally) -> float:
    """Weights have no unit."""
    return float(tally.count.min())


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
    """For each exit from the known paths, the known outcomes of its pair, or failing those of its state."""

    def __init__(self, known: Tally, exits: Ints, n_actions: int, can_end: Bools) -> None:
        state = known.pair // n_actions
        first, stop = (np.searchsorted(known.pair, exits, side) for side in ("left", "right"))
        is_tested = (first < stop)[:, None]
        first = np.where(is_tested[:, 0], first, np.searchsorted(state, exits // n_actions, "left"))
        stop = np.where(is_tested[:, 0], stop, np.searchsorted(state, exits // n_actions, "right"))

        # A few outcomes are taken as they are, and many by an even sample of their rows.
        ranks, rows = np.arange(MOST_OUTCOMES), np.append([0], np.cumsum(known.count))
        sampled = rows[first, None] + (ranks + 0.5) / MOST_OUTCOMES * (rows[stop] - rows[first])[:, None]
        is_whole = (stop - first <= MOST_OUTCOMES)[:, None]
        places = np.where(is_whole, first[:, None] + ranks, np.searchsorted(rows, sampled, "right") - 1)
        self._outcomes = own = known.where(np.minimum(places, stop[:, None] - 1))
        shares = np.where(is_whole, own.count * (places < stop[:, None]), 1)
        self._shares = shares / shares.sum(axis=1, keepdims=True)

        totals, worst_rates = _outlook(state, known, len(can_end))
        self.values = self._mean(totals[own.next_state] * ~own.terminated)
        # At this cost a step's delay gains nothing at any gamma, however dear the future is.
        cost = np.minimum(self._mean(own.reward), self._mean(worst_rates[own.next_state] * ~own.terminated))
        self._is_endless = ~can_end[exits // n_actions]
        margin = TIE_BREAK * self._mean(np.abs(own.reward)) + ENDING_COST * self._is_endless * -cost
        self._rewards = cost * (1 + TIE_BREAK) - margin

    def _mean(self, by_outcome: Array) -> Floats:
        return np.asarray((self._shares * by_outcome).sum(axis=1))

    def outcomes(self, dead_ends: Ints, exits: Ints) -> StandIns:
        own, ending = self._outcomes.where(exits), LEAST_ENDING * self._is_endless[exits, None]
        shares = np.hstack([self._shares[exits] * (1 - ending), ending])
        ends = np.hstack([own.terminated, np.ones_like(ending, np.bool_)])
        state, reward = dead_ends.repeat(MOST_OUTCOMES + 1), self._rewards[exits].repeat(MOST_OUTCOMES + 1)
        next_state = np.where(ends.ravel(), state, np.hstack([own.next_state, dead_ends[:, None]]).ravel())
        return StandIns(state, shares.ravel(), next_state, reward, ends.ravel())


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
    ending = _ending(tally) if len(tally.count) else 0.5
    twice, ends = np.tile(dead_ends, 2), np.repeat([True, False], len(dead_ends))
    return StandIns(
        twice, np.where(ends, ending, 1 - ending), twice, np.tile(paid / np.where(rows, rows, 1), 2), ends
    )
