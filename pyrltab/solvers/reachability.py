"""Questions about where a table can lead, answered in time linear in its size."""

from typing import Any

import numpy as np

from pyrltab._models import Reach
from pyrltab.models import inputs
from pyrltab.models.mdp import MDP
from pyrltab.solvers.model import View
from pyrltab.solvers.threads import ThreadPool


def reach(mdp: MDP, support: Any = None, start: Any = None) -> Reach:
    """The states in which an agent that takes only the (S, A) pairs in `support` can be asked to act.

    `support` defaults to the legal pairs. `start` is (S,) weights or flags, by default the model's.
    """
    pairs = mdp._pairs
    allowed = None if support is None else pairs.pick(inputs.flags("support", support, pairs.shape))
    weights = mdp.start if start is None else inputs.numeric("start", start, mdp.start.shape)
    return Reach(mdp._rows, pairs.first, allowed, np.greater(weights, 0))


def endless_state(mdp: MDP, support: Any = None, start: Any = None) -> int | None:
    """A state within `reach` from which the episode can never end, or None if there is none."""
    reached = reach(mdp, support, start)
    if reached.surely_ends():
        return None
    steps = View(mdp, ThreadPool()).model.steps_to([mdp.n_states], reached.support)
    endless = reached.found[steps[reached.found] < 0]
    return int(endless[0]) if len(endless) else None
