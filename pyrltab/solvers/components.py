"""Solve a model one strong component at a time, from the end of the episode backwards.

The kernel solves the components that are small, or that sweeps or elimination make short work of. Any other
goes to a general method as a model of its own. Their errors add up along the order.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyrltab import _solvers
from pyrltab._typing import Floats, Ints
from pyrltab.solvers.model import Model, Rounding

SMALLEST_BLOCK = 256  # states; a general method costs as much to set up as to solve this many
NEARLY_ALL = 0.9  # of the states; a copy of so many would cost more than the rest of them


class Values(NamedTuple):
    """Values, a policy of choices, and a bound on the distance from Tv to the optimum and to its values.

    `q`, if it is known, is the value of every choice, and the bound is for that and not for Tv.
    """

    v: Floats
    policy: Ints
    bound: float
    q: Floats | None = None

    def values(self, model: Model, gamma: float) -> tuple[Floats, Floats]:
        """Those of the states and of the choices, which the bound is about."""
        if self.q is not None:
            return np.append(self.q[model.best(self.q)], 0), self.q
        v, q = model.zeros(), np.empty(model.n_choices)
        model.improve(gamma, self.v, v, np.empty(model.n_states, np.int64), q)
        return v, q


class Unfinished(Exception):
    """The iterations ran out, with these values."""

    def __init__(self, values: Values) -> None:
        self.values = values


class Components:
    """Without `rounding`, the model is a chain that ends, and no bound is found."""

    def __init__(
        self, model: Model, gamma: float, rounding: Rounding | None = None, max_iter: int = 1
    ) -> None:
        self._model, (self._order, self._starts) = model, _solvers.strong_components(model.rows)
        self._v, self._policy = model.zeros(), np.empty(model.n_states, np.int64)
        self._error = None if rounding is None else model.zeros()
        self.kernel = _solvers.ComponentSolver(
            model.rows,
            self._order,
            self._starts,
            gamma,
            rounding or Rounding(0),
            max_iter,
            self._v,
            self._error,
            self._policy,
        )

    def solve(self, general: Callable[[Model, Ints], Values]) -> Values | None:
        """`general` gets a block and its states. None if that would be nearly the whole model."""
        starts, count, least = self._starts, len(self._starts) - 1, SMALLEST_BLOCK
        first = self.kernel.advance(0)
        while first < count:
            last = first + 1
            if starts[last] - starts[first] < SMALLEST_BLOCK:
                # Any run of components is a model too. Runs that double keep their number small.
                last, least = min(int(np.searchsorted(starts, int(starts[first]) + least)), count), 2 * least
            states = self._order[starts[first] : starts[last]]
            if len(states) > NEARLY_ALL * self._model.n_states:
                return None
            self._solve_block(np.sort(states), general)
            first = self.kernel.advance(last)
        return Values(self._v, self._policy, 0 if self._error is None else 1.001 * float(self._error.max()))

    def _solve_block(self, states: Ints, general: Callable[[Model, Ints], Values]) -> None:
        """Each solved state that the block leads to becomes one that pays its value, and ends."""
        model, size = self._model, len(states)
        choices, first_choice = model.choices_of(states)
        block = model.take(choices, first_choice)
        place = np.searchsorted(states, block.target)
        is_outside = states.take(place, mode="clip") != block.target
        beyond, where = np.unique(block.target[is_outside], return_inverse=True)
        place[is_outside], more = size + where, np.arange(1, len(beyond) + 1)
        found = general(
            Model(
                np.append(first_choice, block.n_choices + more),
                np.append(block.first_outcome, block.n_outcomes + more),
                np.append(place, np.full(len(beyond), size + len(beyond))).astype(np.int32),
                np.append(block.weight, np.ones(len(beyond))),
                np.append(block.reward, self._v[beyond]),
                model.pool,
            ),
            np.append(states, beyond),
        )
        self._v[states], self._policy[states] = found.v[:size], choices[found.policy[:size]]
        if self._error is not None:
            self._error[states] = found.bound + self._error[beyond].max(initial=0)
