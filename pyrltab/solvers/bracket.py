"""An error bound that grows with the length of episodes, not with 1 / (1 - gamma), so it holds at gamma 1.

Let d be each choice's advantage under v. Suppose e satisfies e >= d + gamma P e for every choice, and
e >= -d + gamma P e for those of a policy that ends. Then backups can only lower v + e, so no policy earns
more; and the policy's backups can only raise v - e, so it earns at least that. Some multiple of the policy's
time to the end usually serves as e. Failing that, the least e is the optimal value of the same model with
other rewards. Either way it is so small that its own rounding hardly counts.
"""

import math

import numpy as np

from pyrltab._typing import Floats, Ints
from pyrltab.errors import ConvergenceError
from pyrltab.solvers.gauss_seidel import Sweeper, outward_sweeper
from pyrltab.solvers.methods import policy_iteration
from pyrltab.solvers.model import ROUNDOFF, Model
from pyrltab.solvers.search import OutOfIterations, Search
from pyrltab.solvers.undiscounted import Endless

MOST_ITERATIONS = 30


def bracket(
    search: Search, v: Floats, policy: Ints, system: Sweeper | None = None, rescaled: bool = False
) -> float:
    """A bound on the distance from Tv to the optimal values and to the policy's; infinite if none holds.

    A row may not sum to exactly 1. The bound holds if it is rescaled; and unless `rescaled`, as it is too.
    """
    model, rounding, magnitude = search.model, search.rounding, float(np.abs(v).max())
    excess, error = model.advantages(search.gamma, v)
    error *= 9 * ROUNDOFF + rounding.defect
    error += rounding.reward_error + (0 if rescaled else rounding.defect * np.abs(v)[model.owner])
    excess[policy] = np.abs(excess[policy])
    excess += error
    if excess.max() <= 0:
        return 0.0
    try:
        bound = _by_duration(search, excess, policy, system)
        if bound == math.inf or bound > (search.tol or math.inf):
            bound = min(bound, _by_optimum(search, model.with_reward(excess + excess.max() / 2), policy))
    except ConvergenceError:
        return math.inf
    return bound + float(excess.max()) + rounding.slack(magnitude)


def _by_duration(search: Search, excess: Floats, policy: Ints, system: Sweeper | None) -> float:
    timed = search.under(search.model.with_reward(np.ones(len(excess))))
    steps = timed.evaluate(policy, timed.model.zeros(), system)
    longest = float(np.abs(steps).max())
    saved = steps[search.model.owner] - timed.model.choice_values(search.gamma, steps)
    saved += 1 - timed.rounding.slack(longest + 1)
    is_tied = excess > 0
    if saved[is_tied].min() <= 0:
        return math.inf
    scale = 1.001 * float((excess[is_tied] / saved[is_tied]).max())
    return scale * longest if (excess < scale * saved - 1e-9 * np.abs(excess)).all() else math.inf


def _by_optimum(search: Search, padded: Model, policy: Ints) -> float:
    """`padded` pays each choice's excess and half the greatest, so an inexact optimum is enough."""
    margin, inner = float(padded.reward.max()) / 3.01, search.under(padded, MOST_ITERATIONS)
    try:
        system = outward_sweeper(padded, search.gamma)
        e = inner.evaluate(policy, padded.zeros(), system)
        change = policy_iteration(inner, e, policy, system, margin / 2).backup.change
    except (Endless, OutOfIterations):
        return math.inf
    return change.magnitude + change.largest if change.high + inner.slack(change) < margin else math.inf
