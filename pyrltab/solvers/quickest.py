"""At gamma 1, of the policies that are equally good, one whose episodes are shortest on average."""

import contextlib
import math

import numpy as np

from pyrltab._typing import Bools, Floats, Ints
from pyrltab.errors import ConvergenceError
from pyrltab.solvers.chains import chain_values
from pyrltab.solvers.model import Overflow
from pyrltab.solvers.optimum import optimum
from pyrltab.solvers.search import Search
from pyrltab.solvers.undiscounted import sure_to_end
from pyrltab.solvers.view import View


def quickest(view: View, v: Floats, policy: Ints, bound: float) -> Ints:
    """A policy that earns v to within the bound, as the given one does.

    Choices that the bound cannot tell from the best may each lose a little, and the losses add up. So the
    sum is checked, and if it is too great, only ties to within rounding count.
    """
    model, rounding, is_lost = view.model, view.rounding, np.isinf(v[:-1])
    magnitude = float(np.abs(v[:-1]).max(where=~is_lost, initial=0))
    bound = bound if math.isfinite(bound) else 1e-9 * magnitude
    advantage = model.advantages(1, v)[0]
    for doubt in (2 * bound, min(bound, rounding.slack(magnitude))):
        is_tied = (advantage >= -doubt) | model.mask(policy)
        if np.count_nonzero(is_tied) == model.n_states:
            break
        is_endless = (model.steps_to([model.n_states], is_tied)[:-1] < 0) | is_lost
        with contextlib.suppress(ConvergenceError, Overflow):
            quick = np.where(is_endless, policy, _soonest(view, is_tied, is_endless))
            losses = model.chain(quick).with_reward(-advantage[quick]).ended_at(is_endless)
            if chain_values(losses, 1).max() <= bound:
                return quick
    return policy


def _soonest(view: View, allowed: Bools, is_endless: Bools) -> Ints:
    """Where the episode can be sure to end, it does. Elsewhere an endless state counts as an end."""
    model = view.model
    if is_endless.any():
        sure, steps = sure_to_end(model, [model.n_states], allowed)
        allowed = np.where(steps[model.owner] < 0, allowed, sure)
    choices = np.flatnonzero(allowed)
    timed = model.only(choices)
    timed.reward[:] = np.where(choices < view.mdp._pairs.size, -1, 0)  # a junction takes no time
    search = Search(timed.ended_at(is_endless), 1, view.rounding._replace(cancelled=0), proves=False)
    return choices[optimum(search).policy]
