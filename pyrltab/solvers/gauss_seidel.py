"""Sweeps that use each new value at once, in an order chosen from the model and not from its numbering."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyrltab import _solvers
from pyrltab._typing import Floats, Ints
from pyrltab.solvers.model import LARGEST_SHARE, Change, Model

THIN = 16  # states at each distance from the source, up to which a model is as good as a chain
SMALLEST_BLOCK = 1 << 20  # outcomes
MOST_BLOCKS = 8


class Sweeper:
    """A copy of a model laid out in sweep order, with self-loops solved and gamma folded into the weights.

    With several `blocks`, each sees the others' values as they were before the sweep. Threads can then take
    a block each, and the result does not depend on how many there are.
    """

    def __init__(self, model: Model, gamma: float, order: Ints, blocks: int = 1, depth: int = 0) -> None:
        n_states = model.n_states
        self.order, self.depth, self.is_thin = order, depth, n_states <= THIN * depth
        self.rank = np.full(n_states + 1, n_states, np.int32)
        self.rank[order] = np.arange(n_states, dtype=np.int32)
        choices, first_choice = model.choices_of(order)
        self._shift = model.first_choice[order] - first_choice[:-1]
        self.model = model.take(choices, first_choice, self.rank)
        del choices
        self.model.run(_solvers.fold_self_loops, gamma)
        self.greedy = np.empty(n_states, np.int64)
        self._is_split = blocks > 1
        self._forwards = self.model.divide(blocks) if self._is_split else self.model.serial_shares
        self._backwards = [(stop, start) for start, stop in reversed(self._forwards)]
        if self._is_split:
            model.pool.map(_solvers.isolate, self._forwards, self.model.rows)

    def inward(self, v: Floats) -> Floats:
        """Values in sweep order, then the end's, then room for the blocks' copy."""
        inner = np.zeros(len(v) * (1 + self._is_split))
        inner[: len(self.order)] = v[self.order]
        return inner

    def outward(self, inner: Floats) -> Floats:
        v = self.model.zeros()
        v[self.order] = inner[: len(self.order)]
        return v

    def policy(self, choices: Ints | None = None) -> Ints:
        """Choices of `model`, by default the last sweep's greedy ones, as the original model numbers them."""
        policy = np.empty_like(self.greedy)
        policy[self.order] = (self.greedy if choices is None else choices) + self._shift
        return policy

    def improve(self, v: Floats, backwards: bool = False) -> Change:
        return self._sweep(_solvers.improve, self.model, v, backwards, self.greedy, None)

    def follow(self, chain: Model, v: Floats, backwards: bool = False) -> Change:
        """A sweep of one of `model`'s chains."""
        return self._sweep(_solvers.follow, chain, v, backwards)

    def _sweep(
        self, kernel: Callable[..., Any], model: Model, v: Floats, backwards: bool, *args: Any
    ) -> Change:
        ranges = self._backwards if backwards else self._forwards
        if not self._is_split:
            return Change.over([kernel(model.rows, 1, v, v, *args, *part) for part in ranges])
        v[model.n_states + 1 :] = v[: model.n_states + 1]
        return Change.over(model.pool.map(kernel, ranges, model.rows, 1, v, v, *args))


def outward_sweeper(model: Model, gamma: float) -> Sweeper:
    """Sweep outwards from where value enters, so that it crosses a chain or a grid in one pass.

    Those are the states that gain most from a backup of flat, pessimistic values. States that cannot get to
    one follow, from the end outwards.
    """
    flat, image, n_states = model.zeros(), model.zeros(), model.n_states
    flat[:-1] = min(float(model.reward[model.myopic].min()), 0) / max(1 - gamma, 1e-3)
    model.improve(gamma, flat, image, np.empty(n_states, np.int64))
    gain = image[:-1]
    order, steps = model.predecessors.search(np.flatnonzero(gain >= gain.max() - 1e-9 * np.ptp(gain)))
    depth = int(steps.max()) + 1
    if len(order) < n_states:
        from_end, end_steps = model.predecessors.search(np.array([n_states], np.int64))
        depth = max(depth, int(end_steps.max()))
        rest = np.flatnonzero((steps < 0) & (end_steps < 0))
        order = np.concatenate([order, from_end[1:][steps[from_end[1:]] < 0], rest])
    if gamma < 1:
        del model.predecessors, model.owner  # large, and needed again only at gamma 1
    blocks = min(
        model.n_outcomes // SMALLEST_BLOCK // 2 * 2, max(MOST_BLOCKS, model.n_outcomes // LARGEST_SHARE)
    )
    # A thin model needs value to cross it in one sweep. And the copy's indices must fit in 32 bits.
    is_whole = n_states <= THIN * depth or n_states >= 2**30
    return Sweeper(model, gamma, order, 1 if is_whole else blocks, depth)
