"""The one rule for a state that a log reaches but never leaves."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pyrltab._logs import tally_outcomes
from pyrltab._typing import Array

if TYPE_CHECKING:
    from pyrltab.logs.experience import Experience

# Sweeps times outcomes that may be spent on tightening the rule. Stopping early only leaves it harsher.
MAX_WORK = 20_000_000


class DeadEnd(NamedTuple):
    """A state that pays `reward` at each step, and then ends the episode with probability `ending`."""

    reward: float
    ending: float

    def value(self, gamma: float) -> float:
        return self.reward / (1 - gamma + gamma * self.ending)


def cautious_dead_end(log: Experience) -> DeadEnd:
    """A dead end that is worse than going on from any state that the log does leave.

    Let w be the worst cost of a row, and T a bound on the cost still to come. Going on costs at most
    min(w / (1 - gamma), T), and paying 2w a step for T / w steps on average costs no less at any gamma.
    """
    worst = float(log.reward.min(initial=0.0))
    if worst == 0:
        return DeadEnd(0.0, 1.0)
    costs = np.minimum(log.reward, 0.0) / worst
    # A route through the log needs no row twice, and only one that terminates.
    bound = float(costs.sum(where=~log.terminated) + costs.max(where=log.terminated, initial=0.0))
    if log._never_left.any() and min(len(log), log.n_states**2) <= MAX_WORK // 10:
        bound = min(bound, _cost_to_come(log, np.bincount(log.state, costs, log.n_states)))
    return DeadEnd(2 * worst, 1 / max(bound, 1))


def _cost_to_come(log: Experience, cost_sums: Array) -> float:
    """A bound on the logger's expected cost from any state to the end or a dead end, or infinity.

    If k steps cost at most c and leave at most a share q of episodes running, all cost c / (1 - q) at most.
    """
    pair, next_state, terminated, count, _ = tally_outcomes(log)
    state, visits = pair // log.n_actions, np.maximum(log.counts.sum(axis=1), 1)
    chance = count * ~terminated / visits[state]
    cost, running, bound = np.zeros(log.n_states), np.ones(log.n_states), np.inf
    for _sweep in range(min(len(log) + 1, MAX_WORK // (len(pair) + log.n_states + 1000))):
        cost = cost_sums / visits + np.bincount(state, chance * cost[next_state], log.n_states)
        running = np.bincount(state, chance * running[next_state], log.n_states).astype(np.float64)
        if running.max() < 1 - 1e-9:
            bound = min(bound, cost.max() / (1 - running.max()))
        if bound <= 1.5 * cost.max():
            break
    return float(bound)
