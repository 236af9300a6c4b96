"""The maximum-likelihood model of a log."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrltab._checks import whole
from pyrltab._logs import tally_outcomes
from pyrltab._typing import Array
from pyrltab.logs.dead_ends import DeadEnd
from pyrltab.models.labels import Labels
from pyrltab.models.mdp import MDP

if TYPE_CHECKING:
    from pyrltab.logs.experience import Experience


def estimated_mdp(log: Experience, min_count: int, start: Any, dead_end: DeadEnd | None = None) -> MDP:
    from pyrltab.logs.named_states import start_by_label

    min_count = whole("min_count", min_count, 1)
    if not len(log):
        raise ValueError("the log is empty")
    pair, next_state, terminated, count, reward = tally_outcomes(log)
    totals = np.bincount(pair, count, log.n_states * log.n_actions).reshape(log.n_states, log.n_actions)
    is_kept = totals >= min_count if min_count > 1 else totals > 0  # a weight may be below 1
    if not is_kept.any():
        raise ValueError(
            f"no action was taken {min_count:,} or more times in one state; the log is too small"
        )
    is_live = np.zeros(log.n_states, np.bool_)
    is_live[pair // log.n_actions] = is_live[next_state[~terminated]] = True
    is_dead_end = is_live & ~is_kept.any(axis=1)

    seen = is_kept.flat[pair]
    parts = [
        (pair[seen], (count / totals.flat[pair])[seen], next_state[seen], reward[seen], terminated[seen])
    ]
    if is_dead_end.any():
        stuck, rule = np.flatnonzero(np.repeat(is_dead_end, log.n_actions)), dead_end or log._dead_end
        for chance, ends in ((rule.ending, True), (1 - rule.ending, False)):
            if chance:
                columns = np.broadcast_arrays(stuck, chance, stuck // log.n_actions, rule.reward, ends)
                parts.append(tuple(columns))  # type: ignore[arg-type]
    pair, *outcomes = map(np.concatenate, zip(*parts, strict=True))
    return MDP.from_outcomes(
        *np.divmod(pair, log.n_actions),
        *outcomes,
        states=log.states,
        actions=log.actions,
        start=_first_states(log, totals.sum(axis=1) > 0)
        if start is None
        else start_by_label(start, log.states),
        terminal=~is_live,
    )


def _first_states(log: Experience, is_left: Array) -> Array:
    """Where episodes begin. Rows in no order do not show that, so then every state that was left counts."""
    weights, firsts = is_left, log._offsets[:-1]
    if log._first_break is None and log._has_episode_weights:
        weights = np.bincount(
            log.state[firsts], None if log.weight is None else log.weight[firsts], log.n_states
        )
    shares: Array = weights / weights.sum()
    return shares


@dataclass(frozen=True, repr=False)
class Support:
    """How much a log has to say about each state.

    Attributes:
        counts: (S, A), the rows that hold each pair.
        thin: labels of the states in which some action was tried, but fewer than `min_count` times.
        untried: labels of the states that were left, but where some action was never tried. If the log
            knows the legal actions, only those count.
        never_left: labels of the states that were reached without terminating, and have no rows.
    """

    counts: Array
    min_count: int
    thin: list[Any]
    untried: list[Any]
    never_left: list[Any]

    def __repr__(self) -> str:
        def show(states: list[Any]) -> str:
            names = ", ".join(map(repr, states[:5])) + (", ..." if len(states) > 5 else "")
            return f"{len(states):,}" + (f" ({names})" if states else "")

        return (
            f"Support({np.count_nonzero(self.counts.any(axis=1)):,} of {len(self.counts):,} states left\n"
            f"  with an action tried under {self.min_count} times: {show(self.thin)}\n"
            f"  with an untried action: {show(self.untried)}\n"
            f"  reached but never left: {show(self.never_left)})"
        )


def support_of(log: Experience, min_count: int) -> Support:
    min_count, counts = whole("min_count", min_count, 1), log.counts
    is_thin = ((counts > 0) & (counts < min_count)).any(axis=1)
    is_missing = (counts == 0) & (log.legal if log.legal_given else True)
    is_patchy = is_missing.any(axis=1) & counts.any(axis=1)
    return Support(
        counts, min_count, *(_named(log.states, mask) for mask in (is_thin, is_patchy, log._never_left))
    )


def _named(labels: Labels, mask: Any) -> list[Any]:
    return [labels[at] for at in np.flatnonzero(mask).tolist()]
