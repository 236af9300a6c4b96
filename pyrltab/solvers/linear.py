"""The equations of one policy, v = r + gamma P v, solved to rounding.

Elimination is quick on small models and thin ones, such as chains, but fills in on well-connected ones.
Those are just where a Krylov method is quick. Neither can be told in advance, so they take turns with a
doubling budget, and the work is within a small factor of the better one's.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from pyrltab import _solvers
from pyrltab._typing import Floats
from pyrltab.errors import ConvergenceError
from pyrltab.solvers.gauss_seidel import Reordered
from pyrltab.solvers.model import Model, Rounding, require_finite

SMALL = 50_000  # outcomes; below this, elimination has the first turn
FIRST_TURN = 25  # Krylov steps
MOST_STEPS = 200_000
MOST_FILL = 1 << 26  # links of 16 bytes, beyond those that the chain itself needs
RESTART = 500


class Equations:
    """Solves with one chain's matrix. At gamma 1 the chain must be able to end from every state."""

    def __init__(self, chain: Model, gamma: float, eliminate_first: bool = False) -> None:
        self.chain, self.gamma = chain, gamma
        self.is_eliminated = False
        self._eliminate_first = eliminate_first or chain.n_outcomes < SMALL

    def values(self, reward: Floats, guess: Floats | None = None) -> Floats:
        """The expected discounted sum of `reward` from each state, and 0 for the end."""
        return self._solve(reward, guess, transposed=False)

    def visits(self, start: Floats) -> Floats:
        """The expected discounted number of visits to each state."""
        return np.maximum(self._solve(start, None, transposed=True)[:-1], 0)

    def _solve(self, right: Floats, guess: Floats | None, transposed: bool) -> Floats:
        chain = self.chain
        x = chain.zeros() if guess is None else guess.copy()
        steps = self._iterate(right, x, transposed)
        allowed = FIRST_TURN
        finished = self._eliminate_first and self._eliminate(allowed)
        while not finished:
            with np.errstate(all="ignore"):
                if any(next(steps) for _ in range(allowed)):
                    return x
            if allowed > MOST_STEPS:
                raise ConvergenceError("a policy's equations are too ill-conditioned to solve", x[:-1])
            allowed *= 2
            finished = self._eliminate(allowed)
        x[:-1] = right
        self._elimination.solve(x, transposed)
        require_finite(np.abs(x).max())
        return x

    @cached_property
    def _elimination(self) -> _solvers.Elimination:
        elimination = _solvers.Elimination(self.chain.n_states)
        elimination.begin(self.chain.rows, self.gamma)
        return elimination

    def _eliminate(self, steps: int) -> bool:
        """Eliminate for about as long as this many Krylov steps take."""
        size = self.chain.n_outcomes + 2 * self.chain.n_states
        if not self.is_eliminated and self._elimination.n_links < MOST_FILL + 4 * size:
            self.is_eliminated = self._elimination.advance(steps * (size + 20_000))
        return self.is_eliminated

    @cached_property
    def _ordered(self) -> Reordered:
        return Reordered(self.chain, self.gamma, _solvers.downstream_first(self.chain.rows))

    def _iterate(self, right: Floats, x: Floats, transposed: bool) -> Iterator[bool]:
        """Refine x in place. After each step, yield whether its true residual is down to rounding."""
        chain = (self.chain.reversed() if transposed else self.chain).with_reward(right)
        ordered = Reordered(chain, self.gamma, self._ordered.order[::-1]) if transposed else self._ordered
        rounding = Rounding(_solvers.summation_depth(np.diff(chain.first_outcome).max()))
        image, last = chain.zeros(), math.inf
        while True:
            change = chain.follow(self.gamma, x, image)
            slack = rounding.slack(change.magnitude)
            require_finite(slack)
            yield change.largest <= slack / 3 or last / 2 < change.largest <= slack
            last = change.largest
            # Scaled to 1, so that dot products neither overflow nor underflow.
            residual = ordered.inward((image - x) / last)[:-1] * ordered.scale
            correction = np.zeros(chain.n_states)
            yield from _bicgstab(ordered, residual, correction, min(max(slack / last / 20, 1e-12), 0.01))
            if np.isfinite(correction).all():
                x[ordered.order] += last * correction


def _bicgstab(system: Reordered, right: Floats, x: Floats, reduction: float) -> Iterator[bool]:
    """BiCGSTAB (van der Vorst, 1992), preconditioned by a Gauss-Seidel sweep each way. Yields every step.

    SciPy's cannot pause, and its dot products round differently with the number of BLAS threads.
    """

    def dot(a: Floats, b: Floats) -> np.float64:
        return np.float64(np.einsum("i,i", a, b))

    none = np.zeros(len(x))
    residual = system.smooth(none, right)
    # A sparse residual soon becomes orthogonal to itself, so the shadow is dense and patternless.
    shadow = np.random.default_rng(0).random(len(x)) - 0.5
    direction, rho = residual.copy(), dot(shadow, residual)
    goal = reduction**2 * dot(residual, residual)
    for _ in range(RESTART):
        yield False
        pushed = direction - system.smooth(direction, none)
        alpha = rho / dot(shadow, pushed)
        x += alpha * direction
        residual -= alpha * pushed
        if not dot(residual, residual) > goal:
            return
        bent = residual - system.smooth(residual, none)
        omega = dot(bent, residual) / dot(bent, bent)
        x += omega * residual
        residual -= omega * bent
        last_rho, rho = rho, dot(shadow, residual)
        if not (dot(residual, residual) > goal and rho * omega != 0):
            return
        direction -= omega * pushed
        direction *= rho / last_rho * alpha / omega
        direction += residual
