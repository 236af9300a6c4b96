"""Whether a table's episodes can end, in time linear in its size."""

from typing import Any

from pyrltab.models import inputs
from pyrltab.models.mdp import MDP
from pyrltab.solvers.threads import ThreadPool
from pyrltab.solvers.view import View


def endless_state(mdp: MDP, support: Any = None) -> int | None:
    """A state that can be reached and from which the episode can never end, or None if there is none.

    Only the (S, A) pairs in `support` are taken, by default the legal ones.
    """
    pairs = mdp._pairs
    reached = mdp._reach(
        None if support is None else pairs.pick(inputs.flags("support", support, pairs.shape))
    )
    if reached.surely_ends():
        return None
    model = View(mdp, ThreadPool()).model
    endless = reached.found[model.steps_to([model.n_states], reached.support)[reached.found] < 0]
    return int(endless[endless < mdp.n_states][0]) if len(endless) else None
