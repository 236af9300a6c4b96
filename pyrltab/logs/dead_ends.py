"""The one rule for a state that a log reaches but never leaves."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pyrltab._logs import tally_outcomes
from pyrltab.logs.chains import backward_graph, can_end, solve_chain

if TYPE_CHECKING:
    from pyrltab.logs.experience import Experience

# The steps that stand for "for ever", so that a value stays finite at gamma 1.
ENDLESS = 1e7


class DeadEnd(NamedTuple):
    """A state that pays `reward` at each step, and then ends the episode with probability `ending`."""

    reward: float
    ending: float

    def value(self, gamma: float) -> float:
        return self.reward / (1 - gamma + gamma * self.ending)


def cautious_dead_end(log: Experience) -> DeadEnd:
    """A dead end that is worse than going on from any state that the log does leave.

    Let w be the worst cost of a row, and T the most cost still to come. Going on costs at most
    min(w / (1 - gamma), T), and paying 2w a step for T / w steps on average costs no less at any gamma.
    """
    worst = float(log.reward.min(initial=0.0))
    if worst == 0:
        return DeadEnd(0.0, 1.0)
    if _has_costly_trap(log):
        return DeadEnd(2 * worst, 1 / ENDLESS)
    costs, carry = np.minimum(log.reward, 0.0) / worst, (~log.terminated).astype(np.float64)
    # The slight discount keeps the equations regular where a loop is free or all but closed.
    backups = log.state, costs, carry, log.next_state, log.weight
    to_come = solve_chain(log.states, backups, 1 - 1 / ENDLESS, np.zeros(log.n_states))
    return DeadEnd(2 * worst, 1 / max(float(to_come.max()), 1))


def rough_dead_end(log: Experience) -> DeadEnd:
    """The rule without solving anything: T is all the log's costs, since no route needs a row twice."""
    worst = float(log.reward.min(initial=0.0))
    if worst == 0:
        return DeadEnd(0.0, 1.0)
    steps = float(np.minimum(log.reward, 0.0).sum()) / worst if log.terminated.any() else ENDLESS
    return DeadEnd(2 * worst, 1 / steps)


def _has_costly_trap(log: Experience) -> bool:
    """Whether a loop has a cost and no way to terminate. A dead end must not look like an escape from it."""
    from scipy.sparse.csgraph import connected_components

    pair, next_state, terminated, _, _ = tally_outcomes(log)
    graph = backward_graph(pair // log.n_actions, next_state, terminated, log.n_states)
    rows = np.flatnonzero(~can_end(graph)[log.state] & (log.reward < 0))
    component = connected_components(graph, connection="strong")[1]
    return bool((component[log.state[rows]] == component[log.next_state[rows]]).any())
