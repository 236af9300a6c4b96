"""One search for optimal values: its tolerance, its iteration budget, and what a backup proves."""

import math
from typing import NamedTuple

import numpy as np

from pyrltab._progress import Progress
from pyrltab._typing import Floats, Ints
from pyrltab.solvers.gauss_seidel import Sweeper
from pyrltab.solvers.linear import FIRST_TURN, ChainSolver
from pyrltab.solvers.model import Change, Model, Rounding, require_finite

DEFAULT_TOL = 1e-8
DEFAULT_MAX_ITER = 10**7
USELESS = 0.01  # an error bound, relative to the size of the answer
# Sweeps at gamma 1 prove nothing and may go on for ever, so after this many policy iteration takes over.
UNDISCOUNTED_ITERATIONS = 100


class Backup(NamedTuple):
    """One application of the Bellman operator to v. `q`, if kept, has the value of every choice."""

    v: Floats
    image: Floats
    greedy: Ints
    change: Change
    q: Floats | None = None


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
        proves: bool = True,
    ) -> None:
        """Unless it `proves`, only a policy is wanted, and no work goes into a tighter bound."""
        self.proves = proves
        self.model, self.gamma, self.rounding, self.tol = model, gamma, rounding, tol
        self.max_iter, self.iterations = max_iter or DEFAULT_MAX_ITER, 0
        self.reach = gamma / (1 - gamma) if gamma < 1 else math.inf
        self._progress, self._head_start, self._share = progress, 0, 1.0
        self.merges = 0  # how many times its model has had plateaus merged

    def under(self, model: Model, max_iter: int | None = None) -> "Search":
        """A new search of the same transitions under other rewards, which are taken as exact."""
        search = Search(model, self.gamma, self.rounding._replace(cancelled=0), max_iter=max_iter)
        search._head_start = self._head_start
        return search

    def of_part(self, model: Model, share: float = 1) -> "Search":
        """A search of a model that stands for some of this one, with a share of its tolerance."""
        search = Search(
            model, self.gamma, self.rounding, self.tol, progress=self._progress, proves=self.proves
        )
        search.max_iter, search._share = self.max_iter - self.iterations, self._share * share
        search.merges = self.merges
        return search

    def count(self, v: Floats) -> None:
        """Begin an iteration from v, if the budget allows."""
        if self.iterations == self.max_iter:
            raise OutOfIterations(v)
        self.iterations += 1
        if self._progress is not None:
            self._progress.advance(1)

    def lower_bound(self) -> Floats:
        """Discounted values that backups can only raise, so that not even rounding can make them cycle."""
        worst = float(self.model.reward[self.model.myopic].min())
        v = self.model.zeros()
        v[:-1] = (min(worst, 0) if self.model.ends else worst) / (1 - self.gamma)
        require_finite(v[0])
        return v

    def backup(self, v: Floats, q: Floats | None = None) -> Backup:
        image, greedy = self.model.zeros(), np.empty(self.model.n_states, np.int64)
        change = self.model.improve(self.gamma, v, image, greedy, q)
        require_finite(change.magnitude + change.largest)
        return Backup(v, image, greedy, change, q)

    def evaluate(self, policy: Ints, guess: Floats, system: Sweeper | None = None) -> Floats:
        """A policy's values. Working in a sweeper's order keeps neighbours together in memory."""
        model = self.model
        if system is None:
            chain = model.chain(policy)
        else:
            chain = model.take(policy[system.order], model.one_each, system.rank)
            guess = np.append(guess[system.order], 0)
        is_thin = system is not None and system.is_thin
        solver = ChainSolver(chain, self.gamma, head_start=max(self._head_start, FIRST_TURN * is_thin))
        v = solver.values(chain.reward, guess)
        self._head_start = solver.head_start
        return v if system is None else system.outward(v)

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
        """The tolerance. The default tightens for small values, so that tiny rewards decide the policy."""
        return self._share * (self.tol or DEFAULT_TOL * min(magnitude, 1))

    def tolerable(self, v: Floats) -> float:
        """The bound to accept for values that are exact but for rounding, which grows with their size."""
        magnitude = float(np.abs(v).max())
        return max(self.wanted(magnitude), 0 if self.tol else self._share * DEFAULT_TOL / 100 * magnitude)

    def goal(self, change: Change) -> float:
        """The spread at which sweeping can stop: within the tolerance, or as near as rounding allows."""
        if self.gamma == 0 or (self.gamma == 1 and self.iterations >= UNDISCOUNTED_ITERATIONS):
            return math.inf
        if self.gamma == 1:
            return 1e-13 * change.magnitude
        spare = self.wanted(change.magnitude) - self.error_bound(change) + self.reach * self.spread(change)
        return max(0.99 * spare / self.reach, self.slack(change) / 2)

    def accepts(self, change: Change) -> bool:
        return self.spread(change) <= self.goal(change)
