"""Modified policy iteration by Gauss-Seidel sweeps, for as long as it beats evaluating policies exactly."""

import numpy as np

from pyrltab._typing import Floats
from pyrltab.solvers.gauss_seidel import Sweeper
from pyrltab.solvers.model import Model, MovingChain
from pyrltab.solvers.search import Search

SMALL = 20_000  # outcomes; below this, an exact evaluation is no dearer than a few rounds of sweeps
RUN = 6  # policy sweeps
RUNS_TO_EXTRAPOLATE = 4
PATIENCE = 300  # policy sweeps within which the change must fall tenfold


def relax(search: Search, system: Sweeper, v: Floats) -> Floats:
    """Better values than v: within the tolerance, or as far as sweeps were worth taking them."""
    inner, n_states = system.inward(v), system.model.n_states
    if system.is_thin or system.model.n_outcomes < SMALL:
        for backwards in (False, True, False):
            system.improve(inner, backwards)
        return system.outward(inner)
    change = system.improve(inner)
    moving, changed = MovingChain(system.model, system.greedy), n_states
    # The change cannot fall until value has crossed the model.
    rounds, sweeps, deadline, mark = 0, 0, PATIENCE + system.depth // 2, change.largest
    while change.largest > max(search.goal(change) / 2, search.slack(change) / 4) and sweeps < deadline:
        if changed > n_states / 10:
            for _ in range(RUN):
                system.follow(moving.chain, inner)
            sweeps += RUN
        else:
            _extrapolate(system, moving.chain, inner)
            sweeps += RUN * RUNS_TO_EXTRAPOLATE
        rounds += 1
        change = system.improve(inner, backwards=rounds % 4 == 1)
        changed = moving.move_to(system.greedy)
        if change.largest < mark / 10:
            mark, deadline = change.largest, sweeps + PATIENCE
    return system.outward(inner)


def _extrapolate(system: Sweeper, chain: Model, v: Floats) -> None:
    """Make a few runs of sweeps, then jump to the mix of their results that would change least.

    What a run leaves is a few slowly fading patterns, which this cancels (reduced rank extrapolation).
    """
    values = v[: chain.n_states]
    steps = np.empty((RUNS_TO_EXTRAPOLATE, len(values)))
    for step in steps:
        step[:] = values
        for _ in range(RUN):
            change = system.follow(chain, v)
        np.subtract(values, step, out=step)
        if change.largest <= 1e-15 * change.magnitude:
            return
    with np.errstate(all="ignore"):
        gram = np.einsum("is,js->ij", steps, steps)
        gram /= gram[-1, -1]
    if np.isfinite(gram).all():
        weights = np.linalg.solve(gram + 1e-14 * np.diag(np.diag(gram)), np.ones(len(gram)))
        values -= np.einsum("i,is->s", np.cumsum(weights[:-1]) / weights.sum(), steps[1:], out=steps[0])
