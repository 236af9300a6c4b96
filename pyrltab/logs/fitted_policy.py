"""A policy's values in the model of a log, and how much they owe to each row."""

from typing import NamedTuple

import numpy as np

from pyrltab._typing import Bools, Floats, Ints
from pyrltab.logs.chains import backward_graph, can_end
from pyrltab.logs.dead_ends import DeadEnd
from pyrltab.logs.experience import Experience
from pyrltab.logs.model import estimated_mdp
from pyrltab.models.mdp import MDP
from pyrltab.models.outcomes import pair_of_each


class Reliance(NamedTuple):
    """What a weighted sum of the model's values rests on.

    Attributes:
        row_weights: how much the sum moves with each row's reward.
        errors: each episode's first-order effect on the sum. They add up to 0.
        unknown: the discounted number of times that the policy needs what the log does not hold.
    """

    row_weights: Floats
    errors: Floats
    unknown: float


class FittedPolicy:
    """The logger's choices stand in for an untried action, and `worst_return` for a state never left."""

    def __init__(self, log: Experience, target: Floats, gamma: float, worst_return: float) -> None:
        from pyrltab.solvers import evaluate

        self._log, self._gamma = log, gamma
        self._mdp = estimated_mdp(log, 1, None, DeadEnd(worst_return, ending=1))
        is_tried, logged = log.counts > 0, log.behavior_policy()
        is_left = is_tried.any(axis=1)
        self._stand_in = np.where(is_left, target.sum(axis=1, where=~is_tried), log._never_left)
        self._policy = target * is_tried + self._stand_in[:, None] * logged
        self._policy[~is_left] = 1 / log.n_actions
        if gamma == 1:
            # One logged step that stayed put is enough to trap a policy in the model.
            is_trapped = ~_can_end(self._mdp, self._policy > 0)
            self._stand_in[is_trapped], self._policy[is_trapped] = 1, logged[is_trapped]
        values = evaluate(self._mdp, self._policy, gamma)
        self.v: Floats = values.v
        self.td_errors: Floats = log.reward - values.q[log.state, log.action]
        self.td_errors += np.where(log.terminated, 0, gamma * self.v[log.next_state])

    def reliance(self, states: Ints, weights: Floats) -> Reliance:
        """The makeup of sum(weights * v[states]), for weights that are not all 0."""
        from pyrltab.solvers import evaluate

        log, total = self._log, weights.sum()
        from_weights = self._mdp.replace(start=np.bincount(states, weights / total, log.n_states))
        occupancy = total * evaluate(from_weights, self._policy, self._gamma).occupancy
        per_row = (occupancy[:, None] * self._policy / np.maximum(log.counts, 1))[log.state, log.action]
        # The n rows of a pair fix their own mean, which leaves their errors too small.
        widening = np.sqrt(log.counts / np.maximum(log.counts - 1, 1))[log.state, log.action]
        errors = np.add.reduceat(per_row * widening * self.td_errors, log._offsets[:-1])
        return Reliance(per_row, errors, float(occupancy @ self._stand_in))


def _can_end(mdp: MDP, support: Bools) -> Bools:
    """(S,), the states from which the supported pairs can lead to termination."""
    table, pair = mdp.outcomes, pair_of_each(mdp.outcomes.offsets)
    taken = support.ravel()[pair]
    edges = pair[taken] // mdp.n_actions, table.next_state[taken], table.terminated[taken]
    return can_end(backward_graph(*edges, mdp.n_states))
