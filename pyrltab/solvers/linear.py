"""The equations of one policy, v = r + gamma P v, solved to rounding.

Elimination is quick on small models and thin ones, such as chains, and keeps its digits however long the
episodes. A Krylov method is quick on well-connected ones. Neither can be told in advance, so they take turns
with a doubling budget. Grids suit neither, and go to SciPy's LU once the first turns have shown that.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np

from pyrltab import _solvers
from pyrltab._typing import Floats, Ints
from pyrltab.errors import ConvergenceError
from pyrltab.solvers.components import Components, Values
from pyrltab.solvers.direct import Factors
from pyrltab.solvers.gauss_seidel import Sweeper
from pyrltab.solvers.model import Model, Overflow, Rounding, require_finite

SMALL = 50_000  # outcomes; below this, elimination has the first turn
FIRST_TURN = 25  # Krylov steps
FIRST_LOOK = 3  # Krylov steps, after which a residual that has not halved is a sign of a grid
LU_COST = 100  # Krylov steps, on a grid
MOST_STEPS = 100_000
RESTART = 500
LONGEST = 1e7  # steps; over longer episodes, a residual that is down to rounding no longer means much
TOO_HARD = "this policy's episodes are too long for its values to be found; use a lower gamma or horizon="


class ChainSolver:
    """A chain's values under any rewards, one strong component at a time. The large ones get `Equations`."""

    def __init__(self, chain: Model, gamma: float, accurate: bool = False, head_start: int = 0) -> None:
        self.chain, self.gamma, self.head_start, self._accurate = chain, gamma, head_start, accurate
        self._known: dict[bytes | None, Equations] = {}

    def values(self, reward: Floats, guess: Floats | None = None) -> Floats:
        def solved(part: Model, states: Ints | None) -> Values:
            if (key := None if states is None else states.tobytes()) not in self._known:
                equations = Equations(part, self.gamma, self.head_start)
                self._known[key] = equations.make_accurate() if self._accurate else equations
            start = guess if guess is None or states is None else np.append(guess[states], 0)
            v = self._known[key].values(part.reward, start)
            self.head_start = self._known[key].head_start
            return Values(v, part.one_each, 0)

        chain = self.chain.with_reward(reward)
        found = None if None in self._known else Components(chain, self.gamma).solve(solved)
        v = (found or solved(chain, None)).v
        require_finite(np.abs(v).max())
        return v


class Equations:
    """Solves with one chain's matrix. At gamma 1 the chain must be able to end from every state.

    Attributes:
        head_start: the budget of elimination before any Krylov step. After a solve, it suits a like chain.
    """

    def __init__(self, chain: Model, gamma: float, head_start: int = 0) -> None:
        self.chain, self.gamma = chain, gamma
        self.head_start = max(head_start, FIRST_TURN if chain.n_outcomes < SMALL else 0)
        self._is_eliminated = False
        self._factors: Factors | None = None

    def make_accurate(self) -> Self:
        """Insist on elimination if episodes are so long that only it keeps its digits."""
        if (1 - self.gamma) * LONGEST > 1:
            return self
        try:
            steps = self._solve(np.ones(self.chain.n_states), None, transposed=False, enough=0.1)[:-1]
        except Overflow:
            raise ConvergenceError(TOO_HARD) from None
        longest = steps.max() if steps.min() > 0.5 else math.inf
        if self._factors and longest < math.inf:  # which refinement has just shown to be accurate
            return self
        is_eliminated = longest > LONGEST and self._eliminate(100 * FIRST_TURN)
        if longest > 1000 * LONGEST and not (is_eliminated and self._duration() < _solvers.LONGEST_EPISODE):
            raise ConvergenceError(TOO_HARD)
        return self

    def _duration(self) -> float:
        return float(self.values(np.ones(self.chain.n_states)).max())

    def values(self, reward: Floats, guess: Floats | None = None) -> Floats:
        """The expected discounted sum of `reward` from each state, and 0 for the end."""
        return self._solve(reward, guess, transposed=False)

    def visits(self, start: Floats) -> Floats:
        """The expected discounted number of visits to each state."""
        return np.maximum(self._solve(start, None, transposed=True)[:-1], 0)

    def _solve(self, right: Floats, guess: Floats | None, transposed: bool, enough: float = 0) -> Floats:
        chain = self.chain
        x = chain.zeros() if guess is None else guess.copy()
        steps = self._iterate(right, x, transposed, enough)
        turn, finished = FIRST_TURN, self._eliminate(self.head_start)
        while not finished:
            with np.errstate(all="ignore"):
                if self._factors and (direct := self._factors.solve(right, transposed)) is not None:
                    return direct
                before = to_go = next(steps)
                for step in range(turn):
                    if to_go == 0 or (to_go := next(steps)) == 0:
                        self.head_start = 0
                        return x
                    if step == FIRST_LOOK and to_go > before / 2 and self._wanders() and self._factorises():
                        break
            if turn > MOST_STEPS:
                raise ConvergenceError(TOO_HARD, x[:-1])
            # At this rate the steps that remain would cost less than a factorisation.
            is_going_well = turn < LU_COST and to_go ** (1 + turn / LU_COST) < before
            turn *= 2
            finished = not (is_going_well or self._factorises()) and self._eliminate(turn)
        x[:-1] = right
        self._elimination.solve(x, transposed)
        require_finite(np.abs(x).max())
        return x

    def _wanders(self) -> bool:
        """Whether most states have no likely successor, so that ordered sweeps have no flow to follow."""
        return bool(np.maximum.reduceat(self.chain.weight, self.chain.first_outcome[:-1]).mean() < 0.5)

    def _factorises(self) -> bool:
        if self._factors is None:
            self._factors = Factors(self.chain, self.gamma)
        return bool(self._factors)

    @cached_property
    def _elimination(self) -> _solvers.Elimination:
        elimination = _solvers.Elimination(self.chain.n_states, self.chain.n_outcomes)
        elimination.begin(self.chain.rows, self.gamma)
        return elimination

    def _eliminate(self, steps: int) -> bool:
        """Eliminate for about as long as this many Krylov steps take."""
        if steps and not self._is_eliminated:
            size = self.chain.n_outcomes + 2 * self.chain.n_states
            self._is_eliminated = self._elimination.advance(steps * (3 * size + 40_000))
            if self._is_eliminated and steps > self.head_start:
                self.head_start = min(2 * steps, 4 * FIRST_TURN)
        return self._is_eliminated

    @cached_property
    def _ordered(self) -> Sweeper:
        return self._sweeper(self.chain, _solvers.downstream_first(self.chain.rows))

    def _sweeper(self, chain: Model, order: Ints) -> Sweeper:
        """With rewards of 1, the sweeper's own rewards are the factors by which it scales any."""
        return Sweeper(chain.with_reward(np.ones(chain.n_states)), self.gamma, order)

    def _iterate(self, right: Floats, x: Floats, transposed: bool, enough: float) -> Iterator[float]:
        """Refine x in place. At each step, yield the factor by which the residual must yet fall, or 0."""
        chain = (self.chain.reversed() if transposed else self.chain).with_reward(right)
        ordered = self._sweeper(chain, self._ordered.order[::-1]) if transposed else self._ordered
        rounding = Rounding(_solvers.summation_depth(np.diff(chain.first_outcome).max()))
        image, last, random = chain.zeros(), math.inf, np.random.default_rng(0)
        while True:
            change = chain.follow(self.gamma, x, image)
            slack = max(rounding.slack(change.magnitude), enough)
            require_finite(slack)
            if change.largest <= slack / 3 or last / 2 < change.largest <= slack:
                yield 0
            last = change.largest
            # Scaled to 1, so that dot products neither overflow nor underflow.
            residual = ordered.inward((image - x) / last)[:-1] * ordered.model.reward
            correction = np.zeros(chain.n_states)
            # A sparse residual soon becomes orthogonal to itself, so the shadow is dense and patternless.
            shadow, reduction = random.random(chain.n_states) - 0.5, min(max(slack / last / 20, 1e-12), 0.01)
            for share in _bicgstab(ordered, residual, shadow, correction, reduction):
                yield 1 + share * last / (slack or last)
            if np.isfinite(correction).all():
                x[ordered.order] += last * correction


def _bicgstab(system: Sweeper, right: Floats, shadow: Floats, x: Floats, reduction: float) -> Iterator[float]:
    """BiCGSTAB (van der Vorst, 1992), preconditioned by a Gauss-Seidel sweep each way.

    Before each step it yields the share of the residual that is left. SciPy's cannot pause, and its dot
    products round differently with the number of BLAS threads.
    """

    def dot(a: Floats, b: Floats) -> np.float64:
        return np.float64(np.einsum("i,i", a, b))

    def smooth(values: Floats, reward: Floats) -> Floats:
        chain, v = system.model.with_reward(reward), np.append(values, 0)
        system.follow(chain, v)
        system.follow(chain, v, backwards=True)
        return v[:-1]

    none = np.zeros(len(x))
    residual = smooth(none, right)
    direction, rho = residual.copy(), dot(shadow, residual)
    first = dot(residual, residual)
    goal = reduction**2 * first
    for _ in range(RESTART):
        yield np.sqrt(dot(residual, residual) / first)
        pushed = direction - smooth(direction, none)
        alpha = rho / dot(shadow, pushed)
        x += alpha * direction
        residual -= alpha * pushed
        if not dot(residual, residual) > goal:
            return
        bent = residual - smooth(residual, none)
        omega = dot(bent, residual) / dot(bent, bent)
        x += omega * residual
        residual -= omega * bent
        last_rho, rho = rho, dot(shadow, residual)
        if not (dot(residual, residual) > goal and rho * omega != 0):
            return
        direction -= omega * pushed
        direction *= rho / last_rho * alpha / omega
        direction += residual
