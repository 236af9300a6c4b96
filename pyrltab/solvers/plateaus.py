"""A bound at gamma 1 where some policy can wander for aeons among states of nearly equal value.

Rounding adds up over so many steps, and could hide a gain. So each such plateau is merged into one state, as
if the agent could move within it at will. That can only raise the optimum, and it makes episodes short. If
the optimum does rise, the merged model's policy shows where the gain was hidden.

Over such times a row of probabilities that misses 1 in its last bit would decide everything, so this bound
is for rows rescaled to sum to exactly 1.
"""

import contextlib
import math
from collections.abc import Callable

import numpy as np

from pyrltab import _solvers
from pyrltab._typing import Floats, Ints
from pyrltab.errors import ConvergenceError
from pyrltab.solvers import methods
from pyrltab.solvers.bracket import bracket
from pyrltab.solvers.chains import chain_values
from pyrltab.solvers.components import Unfinished, Values
from pyrltab.solvers.search import OutOfIterations, Search
from pyrltab.solvers.undiscounted import Endless

LEVEL = 1e-12  # relative; neighbours this close in value are on one plateau
MOST_MERGES = 3  # one inside another
MOST_IMPROVEMENTS = 10

Solver = Callable[[Search], Values]


def refined(search: Search, found: Values, solve: Solver) -> Values:
    """Values with a tighter bound, or else `found`. The model has no loop that pays nothing."""
    model, (v, policy, *_) = search.model, found
    found = found._replace(bound=min(found.bound, bracket(search, v, policy, rescaled=True)))
    if found.bound <= search.tolerable(v):
        return found
    with contextlib.suppress(ConvergenceError, Endless):
        for _ in range(MOST_IMPROVEMENTS):
            above, bolder = _ceiling(search, v, solve)
            if above <= search.tolerable(v) or above == math.inf:
                break
            bolder = methods.ending(model, bolder, policy)
            gains = chain_values(model.chain(bolder), 1)[:-1] - v[:-1] > LEVEL * np.abs(v).max()
            if not gains.any():
                break
            policy = methods.ending(model, np.where(gains, bolder, policy), policy)
            policy, backup = methods.policy_iteration(search, chain_values(model.chain(policy), 1), policy)
            v, above = backup.v, math.inf
        chain = model.chain(policy)
        below = bracket(search.of_part(chain), v, chain.one_each[:-1], rescaled=True)
        if below > search.tolerable(v):
            below = min(below, _ceiling(search.of_part(chain.with_reward(-chain.reward)), -v, solve)[0])
        change = search.backup(v).change
        if (bound := max(above, below) + change.largest + search.slack(change)) < found.bound:
            return Values(v, policy, bound)
    return found


def _ceiling(search: Search, v: Floats, solve: Solver) -> tuple[float, Ints]:
    """The most by which the optimum can exceed v, and a policy that heads for each plateau's best way out."""
    model, level = search.model, LEVEL * 10**search.merges * float(np.abs(v).max())
    widths = np.diff(model.first_outcome)
    is_free = (model.reward == 0) & (model.advantages(1, v)[0] >= -level)
    origin = np.repeat(model.owner, widths)
    is_level = np.repeat(is_free, widths) & (np.abs(v[model.target] - v[origin]) <= level)
    labels, group = np.unique(model.cut(~is_level).components(), return_inverse=True)
    group = group.astype(np.int32)
    is_inside = _solvers.stays_within(model.rows, group)
    if len(labels) == len(v) or search.merges == MOST_MERGES or (model.reward[is_inside] > 0).any():
        return math.inf, model.myopic

    merged, choices = model.merged(group, ~is_inside)
    inner = search.of_part(merged, 0.5)
    inner.merges += 1
    try:
        upper = solve(inner)
    except Unfinished:  # whose values are the merged model's
        raise OutOfIterations(v) from None
    above = float((upper.values(merged, 1)[0][group] - v).max()) + upper.bound
    exits, roads = choices[upper.policy], model.cut(~is_level | (group[model.target] != group[origin]))
    policy = _solvers.approaching_choices(roads.rows, roads.steps_to(model.owner[exits]))
    policy[model.owner[exits]] = exits
    return above, policy
