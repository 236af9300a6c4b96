"""Sweeps that use each new value at once, in an order chosen from the model and not from its numbering."""

import numpy as np

from pyrltab import _solvers
from pyrltab._typing import Floats, Ints
from pyrltab.solvers.model import LARGEST_SHARE, Change, Model


class Reordered:
    """A copy of a model laid out in sweep order, with self-loops solved and gamma folded into the weights."""

    def __init__(self, model: Model, gamma: float, order: Ints) -> None:
        n_states = model.n_states
        self.order = order
        rank = np.full(n_states + 1, n_states, np.int32)
        rank[order] = np.arange(n_states, dtype=np.int32)
        counts = np.diff(model.first_choice)[order]
        first_choice = np.zeros(n_states + 1, np.int64)
        np.cumsum(counts, out=first_choice[1:])
        self._shift = model.first_choice[order] - first_choice[:-1]
        choices = np.repeat(self._shift, counts)
        choices += np.arange(model.n_choices)
        self.model = model.take(choices, first_choice, rank)
        del choices
        self.scale = np.empty(model.n_choices)
        self.model.run(_solvers.fold_self_loops, gamma, self.scale)
        self.model.reward *= self.scale
        self.greedy = np.empty(n_states, np.int64)
        self._forwards = self.model.divide(1 + model.n_outcomes // LARGEST_SHARE)
        self._backwards = [(stop, start) for start, stop in reversed(self._forwards)]

    def inward(self, v: Floats) -> Floats:
        return np.append(v[self.order], 0)

    def outward(self, v: Floats) -> Floats:
        values = np.zeros(len(v))
        values[self.order] = v[:-1]
        return values

    def policy(self) -> Ints:
        """The last sweep's greedy choices, as the original model numbers them."""
        policy = np.empty_like(self.greedy)
        policy[self.order] = self.greedy + self._shift
        return policy

    def improve(self, v: Floats, backwards: bool = False) -> Change:
        ranges = self._backwards if backwards else self._forwards
        return Change.over(
            [_solvers.improve(self.model.rows, 1, v, v, self.greedy, *part) for part in ranges]
        )

    def follow(self, chain: Model, v: Floats, backwards: bool = False) -> Change:
        ranges = self._backwards if backwards else self._forwards
        return Change.over([_solvers.follow(chain.rows, 1, v, v, *part) for part in ranges])

    def smooth(self, x: Floats, reward: Floats) -> Floats:
        """For a chain: what a sweep each way makes of x under these rewards."""
        chain, v = self.model.with_reward(reward), np.append(x, 0)
        self.follow(chain, v)
        self.follow(chain, v, backwards=True)
        return v[:-1]


def outward_order(model: Model, gain: Floats) -> Ints:
    """States by their distance to where value enters: those that gain most from a backup of the first guess.

    Value then crosses a chain or a grid in one sweep. States that cannot get there follow, from the end out.
    """
    sources = np.flatnonzero(gain >= gain.max() - 1e-9 * np.ptp(gain))
    order, steps = model.predecessors.search(sources)
    if len(order) < model.n_states:
        from_end, end_steps = model.predecessors.search(np.array([model.n_states], np.int64))
        rest = np.flatnonzero((steps < 0) & (end_steps < 0))
        order = np.concatenate([order, from_end[1:][steps[from_end[1:]] < 0], rest])
    return order
