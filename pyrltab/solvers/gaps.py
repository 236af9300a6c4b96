"""What each action loses against the optimum. Summed over a run, that is its expected regret."""

import numpy as np

from pyrltab._resources import require_memory
from pyrltab._typing import Floats
from pyrltab.models.mdp import MDP
from pyrltab.solvers.average import solve_average
from pyrltab.solvers.model import require_finite
from pyrltab.solvers.solving import solve
from pyrltab.solvers.threads import ThreadPool
from pyrltab.solvers.view import View


def regret_gaps(mdp: MDP, limit: int | None) -> Floats:
    """(rows, S, A), with no discount. Row k is for k more steps after this one, and the last for any more."""
    ends = mdp._rows.terminated
    if mdp.n_states == 1 and ends.min() == ends.max():  # bandits come one to a run, and need no solver
        return _gaps(mdp, mdp._pairs.pick(mdp.expected_reward))[None]
    if limit is not None:
        return _within(mdp, limit)
    try:
        if ends.any():
            return _gaps(mdp, solve(mdp, 1)._q)[None]
        view = View(mdp, ThreadPool())
        bias = view.extended(solve_average(mdp).bias, 0)
        view.pass_junction(bias)
        return _gaps(mdp, view.model.choice_values(1, bias))[None]
    except ValueError as error:
        raise ValueError(f"regret needs an optimum with no discount, or a time limit: {error}") from error


def _within(mdp: MDP, limit: int) -> Floats:
    view, rows = View(mdp, ThreadPool()), list[Floats]()
    v, later, greedy = view.model.zeros(), view.model.zeros(), np.empty(view.model.n_states, np.int64)
    while len(rows) < limit:
        if len(rows).bit_count() == 1:
            needs = {"the regret of each action at each step": 32 * len(rows) * rows[0].size}
            require_memory("this sweep", needs, "lower max_steps")
        v, later = later, v
        rows.append(_gaps(mdp, view.model.choice_values(1, later)))
        change = view.model.improve(1, later, v, greedy)
        view.pass_junction(v)
        require_finite(change.magnitude)
        if change.largest == 0:
            break
    return np.array(rows)


def _gaps(mdp: MDP, by_pair: Floats) -> Floats:
    pairs, q = mdp._pairs, by_pair[: mdp._pairs.size]
    top = np.maximum.reduceat(q, pairs.first[:-1])[pairs.states()]
    return np.asarray(pairs.spread(np.subtract(top, q, out=np.zeros(len(q)), where=q < top), 0))
