"""One search for optimal values: its tolerance, its iteration budget, and what a backup proves."""

import math
from typing import NamedTuple

import numpy as np

from pyrltab._progress import Progress
from pyrltab._typing import Floats, Ints
from pyrltab.solvers.linear import Equations
from pyrltab.solvers.model import Change, Model, Rounding, require_finite

DEFAULT_TOL = 1e-8
DEFAULT_MAX_ITER = 10**7
# Sweeps at gamma 1 prove nothing and may go on for ever, so after this many policy iteration takes over.
UNDISCOUNTED_SWEEPS = 1000


class Backup(NamedTuple):
    """One application of the Bellman operator to v."""

    v: Floats
    image: Floats
    greedy: Ints
    change: Change


class OutOfIterations(Exception):
    def __init__(self, v: Floats) -> None:
        self.v = v


class Search:
    """What the methods share.

    With d = Tv - v, the optimal values and those of the greedy policy both lie between
    Tv + min(d) * gamma / (1 - gamma) and Tv + max(d) * gamma / (1 - gamma) (MacQueen, 1966).
    """

    def __init__(
        self,
        model: Model,
        gamma: float,
        rounding: Rounding,
        tol: float | None = None,
        max_iter: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.model, self.gamma, self.rounding, self.tol = model, gamma, rounding, tol
        self.max_iter, self.iterations = max_iter or DEFAULT_MAX_ITER, 0
        self.reach = gamma / (1 - gamma) if gamma < 1 else math.inf
        self._progress, self._eliminated = progress, False

    def count(self, v: Floats) -> None:
        """Begin an iteration from v, if the budget allows."""
        if self.iterations == self.max_iter:
            raise OutOfIterations(v)
        self.iterations += 1
        if self._progress is not None:
            self._progress.advance(1)

    def lower_bound(self) -> Floats:
        """Discounted values that every backup can only raise. In floating point too, they then cannot cycle."""
        worst = float(self.model.best(self.model.reward).min())
        v = self.model.zeros()
        v[:-1] = (min(worst, 0) if self.model.ends else worst) / (1 - self.gamma)
        return v

    def backup(self, v: Floats) -> Backup:
        image, greedy = self.model.zeros(), np.empty(self.model.n_states, np.int64)
        change = self.model.improve(self.gamma, v, image, greedy)
        require_finite(change.magnitude + change.largest)
        return Backup(v, image, greedy, change)

    def evaluate(self, policy: Ints, guess: Floats | None) -> Floats:
        chain = self.model.chain(policy)
        equations = Equations(chain, self.gamma, eliminate_first=self._eliminated)
        v = equations.values(chain.reward, guess)
        self._eliminated = equations.is_eliminated
        return v

    def spread(self, change: Change) -> float:
        """How far a change is from a constant. The end's value is fixed, so with one that constant is 0."""
        return change.largest if self.model.ends else (change.high - change.low) / 2

    def shift(self, change: Change) -> float:
        """What to add to Tv to reach the middle of the bounds."""
        return 0 if self.model.ends else self.reach * (change.low + change.high) / 2

    def slack(self, change: Change) -> float:
        return self.rounding.slack(change.magnitude + change.largest)

    def error_bound(self, change: Change) -> float:
        """A bound on the error of the shifted Tv, for gamma below 1."""
        slack = self.rounding.slack(change.magnitude + change.largest + abs(self.shift(change)))
        return (self.reach * self.spread(change) + slack / (1 - self.gamma)) * (1 + 1e-9)

    def wanted(self, magnitude: float) -> float:
        """The tolerance. The default tightens for small values, so tiny rewards still give the right policy."""
        return self.tol or DEFAULT_TOL * min(magnitude, 1)

    def goal(self, change: Change) -> float:
        """The spread at which sweeping can stop: within the tolerance, or as near as rounding allows."""
        if self.gamma == 0 or (self.gamma == 1 and self.iterations >= UNDISCOUNTED_SWEEPS):
            return math.inf
        if self.gamma == 1:
            return 1e-13 * change.magnitude
        spare = self.wanted(change.magnitude) - self.error_bound(change) + self.reach * self.spread(change)
        return max(0.99 * spare / self.reach, self.slack(change) / 2)

    def accepts(self, change: Change) -> bool:
        return self.spread(change) <= self.goal(change)
