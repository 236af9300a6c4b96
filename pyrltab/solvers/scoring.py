"""The start values of very many deterministic policies, for scoring the runs of a sweep."""

from typing import Any

import numpy as np

from pyrltab import _solvers
from pyrltab._checks import number
from pyrltab._typing import Floats
from pyrltab.models import inputs
from pyrltab.models.mdp import MDP
from pyrltab.solvers.chains import chain_values
from pyrltab.solvers.model import View
from pyrltab.solvers.threads import ThreadPool


def start_values(mdp: MDP, policies: Any, gamma: float, horizon: int | None = None) -> Floats:
    """The exact start value of each row of (N, S) actions, within `horizon` steps if that is given.

    It runs without the GIL. Only the states that a policy reaches are read, and a row that agrees there with
    the row before costs almost nothing. At gamma 1 a policy whose rewards never stop scores -inf or inf, or
    NaN if they cancel.
    """
    gamma = number("gamma", gamma, 0, 1)
    policies = inputs.integers("policies", policies, (len(policies), mdp.n_states))
    if policies.dtype != np.int32:
        policies = np.clip(policies.astype(np.int64), -1, mdp.n_actions)
    policies = np.require(policies, np.int32, ["C", "A"])
    view = View(mdp, ThreadPool())
    model, starts = view.model, np.flatnonzero(mdp.start)
    choice_of = view.by_pair(np.arange(model.n_choices, dtype=np.int64), -1)
    values, solved_as = np.empty(len(policies)), np.empty(len(policies), np.int64)
    budget = 2_000_000 + 300 * model.n_outcomes * model.n_states / model.n_choices
    scorer = _solvers.PolicyScorer(model.rows, choice_of, starts, mdp.start[starts], gamma)
    if horizon is not None:
        scorer.score_within(policies, horizon, values)
        return values
    scorer.score(policies, budget, values, solved_as)

    # What elimination found too dear goes to the general solver. Any legal action will do where none is read.
    left = np.flatnonzero(solved_as >= 0)
    for row in left[solved_as[left] == left]:
        choices = choice_of[np.arange(mdp.n_states), np.clip(policies[row], 0, mdp.n_actions - 1)]
        chain = model.chain(np.maximum(choices, model.first_choice[:-1]))
        values[row] = view.start_value(chain_values(chain, gamma))
    values[left] = values[solved_as[left]]
    return values
