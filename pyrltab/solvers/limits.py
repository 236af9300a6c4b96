"""Values within a model's time limit. Unlike those for a horizon, they need no policy for each step."""

import numpy as np

from pyrltab import _solvers
from pyrltab._typing import Bools, Floats
from pyrltab.models.mdp import MDP
from pyrltab.solvers.model import Model, require_finite
from pyrltab.solvers.threads import ThreadPool
from pyrltab.solvers.view import View


def earned_within(mdp: MDP, policy: Floats, gamma: float, limit: int) -> float:
    """The start value of a probability for each legal pair."""
    view, starts = View(mdp, ThreadPool()), np.flatnonzero(mdp.start)
    chain, value = view.chain(policy), np.empty(1)
    if mdp._junction is not None:
        return view.start_value(best_values(view, chain, gamma, limit)[0])
    scorer = _solvers.PolicyScorer(chain.rows, chain.one_each[:-1, None], starts, mdp.start[starts], gamma)
    scorer.score_within(np.zeros((1, mdp.n_states), np.int32), limit, value)
    return float(value[0])


def optimum_within(mdp: MDP, gamma: float, limit: int, minimize: bool = False) -> tuple[float, Floats]:
    """The best start value of a policy that may change with the step, and the first step's q by pair."""
    view = View(mdp, ThreadPool(), minimize)
    v, later = best_values(view, view.model, gamma, limit)
    q = view.model.choice_values(gamma, later)[: mdp._pairs.size]
    return view.start_value(view.signed(v)), view.signed(q)


def worst_within(mdp: MDP, allowed: Bools, limit: int) -> float:
    """The least undiscounted start value of a policy that keeps to the (S, A) pairs `allowed`."""
    view = View(mdp, ThreadPool(), minimize=True)
    model = view.model.only(np.flatnonzero(view.by_choice(allowed)))
    return -view.start_value(best_values(view, model, 1, limit)[0])


def best_values(view: View, model: Model, gamma: float, limit: int) -> tuple[Floats, Floats]:
    """At the first step, and after it."""
    v, later, greedy = model.zeros(), model.zeros(), np.empty(model.n_states, np.int64)
    for _ in range(limit):
        v, later = later, v
        change = model.improve(gamma, later, v, greedy)
        view.pass_junction(v)
        require_finite(change.magnitude)
        if change.largest == 0:  # so no later step would change anything
            break
    return v, later
