"""Questions about where a table can lead, answered in time linear in its size."""

from typing import Any

from pyrltab._models import Search
from pyrltab._typing import Bools
from pyrltab.models import inputs
from pyrltab.models.mdp import MDP


def reachable_states(mdp: MDP, support: Any = None, start: Any = None) -> Bools:
    """(S,), the states in which an agent that takes only the (S, A) pairs in `support` can be asked to act.

    `support` defaults to the legal pairs. `start` is (S,) weights or flags, by default the model's.
    """
    return _search(mdp, support, start)[1]


def endless_state(mdp: MDP, support: Any = None, start: Any = None) -> int | None:
    """One of the `reachable_states` from which the episode can never end, or None if there is none."""
    return _search(mdp, support, start)[0].endless_state()


def _search(mdp: MDP, support: Any, start: Any) -> tuple[Search, Bools]:
    pairs = mdp.legal if support is None else inputs.flags("support", support, mdp.legal.shape).copy()
    seen = (mdp.start if start is None else inputs.numeric("start", start, mdp.start.shape)) > 0
    return Search(mdp.outcomes, pairs, seen), seen
