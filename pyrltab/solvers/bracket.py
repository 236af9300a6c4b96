"""An error bound that grows with the length of episodes, not with 1 / (1 - gamma), so it holds at gamma 1.

Let d be each choice's advantage under v. Suppose e satisfies e >= d + gamma P e for every choice, and
e >= -d + gamma P e for those of a policy that ends. Then backups can only lower v + e, so no policy earns
more; and the policy's backups can only raise v - e, so it earns at least that. Such an e is the optimal
value of the same model with other rewards, and it is so small that its own rounding hardly counts.
"""

import math

import numpy as np

from pyrltab import _solvers
from pyrltab._typing import Floats, Ints
from pyrltab.errors import ConvergenceError
from pyrltab.solvers.methods import EndlessGain, policy_iteration
from pyrltab.solvers.model import ROUNDOFF, Model, Rounding
from pyrltab.solvers.search import OutOfIterations, Search

MOST_ITERATIONS = 200


def bracket(model: Model, gamma: float, rounding: Rounding, v: Floats, policy: Ints) -> float:
    """A bound on the distance from v to the optimal values and to the policy's; infinite if none is found."""
    excess, error = np.empty(model.n_choices), np.empty(model.n_choices)
    model.run(_solvers.advantages, gamma, v, excess, error)
    magnitude = float(np.abs(v).max())
    # The defect covers both readings of a row that does not sum to exactly 1: as it is, and rescaled.
    error *= 9 * ROUNDOFF + rounding.defect
    error += rounding.defect * magnitude + rounding.reward_error
    excess[policy] = np.abs(excess[policy])
    excess += error
    margin = float(excess[policy].max()) / 2
    if margin == 0 and excess.max() <= 0:
        return 0.0
    excess += margin
    search = Search(
        model.with_reward(excess), gamma, rounding._replace(cancelled=0), max_iter=MOST_ITERATIONS
    )
    try:
        change = policy_iteration(search, model.zeros(), policy, enough=margin / 2).backup.change
    except (EndlessGain, OutOfIterations, ConvergenceError):
        return math.inf
    if change.high + search.slack(change) >= margin:
        return math.inf
    return change.magnitude + change.largest + float(excess.max()) + rounding.slack(magnitude)
