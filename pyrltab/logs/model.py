"""The maximum-likelihood model of a log."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrltab._checks import whole
from pyrltab._logs import tally_outcomes
from pyrltab._typing import Array, frozen
from pyrltab.logs.chains import backward_graph, reaching
from pyrltab.logs.dead_ends import Tally, stand_ins
from pyrltab.models.labels import Labels
from pyrltab.models.mdp import MDP

if TYPE_CHECKING:
    from pyrltab.logs.experience import Experience


def estimated_mdp(log: Experience, min_count: int, start: Any) -> MDP:
    from pyrltab.models.tables.named_states import start_by_label

    mdp = estimated_model(log, whole("min_count", min_count, 1), start_by_label(start, log.states))
    mdp._sources = log._sources
    return mdp


def estimated_model(log: Experience, min_count: int = 1, start: Any = None, *, must_end: bool = False) -> MDP:
    """With `must_end`, a state from which no logged path terminates counts as never left."""
    if not len(log):
        raise ValueError("the log is empty")
    tally, n_actions = Tally(*tally_outcomes(log)), log.n_actions
    totals = np.bincount(tally.pair, tally.count, log.n_states * n_actions).reshape(log.n_states, n_actions)
    is_kept = totals >= min_count if min_count > 1 else totals > 0  # a weight may be below 1
    if not is_kept.any():
        raise ValueError(
            f"no action was taken {min_count:,} or more times in one state; the log is too small"
        )
    is_left = np.asarray(totals.any(axis=1))
    is_live = is_left.copy()
    is_live[tally.next_state[~tally.terminated]] = True
    if must_end:
        edges = tally.pair // n_actions, tally.next_state, tally.terminated
        is_kept &= reaching(backward_graph(*edges, log.n_states))[:, None]
    is_dead_end, seen = np.asarray(is_live & ~is_kept.any(axis=1)), is_kept.take(tally.pair)

    kept = tally if seen.all() else tally.where(seen)
    parts = [(kept.pair, kept.count / totals.take(kept.pair), kept.next_state, kept.reward, kept.terminated)]
    if is_dead_end.any():
        state, *outcomes = stand_ins(kept, tally.where(~seen), is_dead_end, n_actions)
        legal = log.legal[state] | ~log.legal[state].any(axis=1, keepdims=True) | (not log.legal_given)
        row, action = np.nonzero(legal)
        parts.append((state[row] * n_actions + action, *(column[row] for column in outcomes)))  # type: ignore[arg-type]
    pair, *outcomes = map(np.concatenate, zip(*parts, strict=True))
    mdp = MDP.from_outcomes(
        *np.divmod(pair, n_actions),
        *outcomes,
        states=log.states,
        actions=log.actions,
        start=_first_states(log, is_left) if start is None else start,
        terminal=~is_live,
    )
    mdp._dead_ends = frozen(is_dead_end) if is_dead_end.any() else None
    return mdp


def _first_states(log: Experience, is_left: Array) -> Array:
    """Where episodes begin. Rows in no order do not show that, so then every state that was left counts."""
    weights, firsts = is_left, log._offsets[:-1]
    if log._first_break is None and log._has_episode_weights:
        weights = np.bincount(
            log.state[firsts], None if log.weight is None else log.weight[firsts], log.n_states
        )
    elif log.weight is not None:
        # Where whole episodes were counted, those that begin in a state are what leaves it and never came.
        came = log.weight * ~(log.terminated | log.truncated)
        surplus = log.counts.sum(axis=1) - np.bincount(log.next_state, came, log.n_states)
        rounding = 1e-9 * log.weight.sum()
        if surplus[is_left].min() >= -rounding and surplus.max() > rounding:
            weights = np.where(surplus > rounding, surplus, 0)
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
