"""The start values of very many deterministic policies, for scoring the runs of a sweep."""

from typing import Any

import numpy as np

from pyrltab import _solvers
from pyrltab._checks import number
from pyrltab._typing import Floats, Ints
from pyrltab.models import inputs
from pyrltab.models.mdp import MDP
from pyrltab.solvers.chains import chain_values
from pyrltab.solvers.limits import best_values
from pyrltab.solvers.model import Model
from pyrltab.solvers.threads import ThreadPool
from pyrltab.solvers.view import View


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
    if mdp._junction is not None:  # which the kernel would take for a step
        return np.array([_general(view, actions, gamma, horizon) for actions in policies], np.float64)
    model, starts = view.model, np.flatnonzero(mdp.start)
    choice_of = view.by_pair(np.arange(model.n_choices, dtype=np.int64), -1)
    values, solved_as = np.empty(len(policies)), np.empty(len(policies), np.int64)
    budget = 2_000_000 + 300 * model.n_outcomes * model.n_states / model.n_choices
    scorer = _solvers.PolicyScorer(model.rows, choice_of, starts, mdp.start[starts], gamma)
    if horizon is not None:
        scorer.score_within(policies, horizon, values)
        return values
    scorer.score(policies, budget, values, solved_as)

    left = np.flatnonzero(solved_as >= 0)  # what elimination found too dear
    for row in left[solved_as[left] == left]:
        values[row] = _general(view, policies[row], gamma, None)
    values[left] = values[solved_as[left]]
    return values


def _general(view: View, actions: Ints, gamma: float, horizon: int | None) -> float:
    """Any legal action will do where none is read."""
    chain = view.model.chain(np.maximum(view.choices(actions), view.model.first_choice[:-1]))
    return _of_chain(view, chain, gamma, horizon)


def _of_chain(view: View, chain: Model, gamma: float, horizon: int | None) -> float:
    if horizon is not None:
        return view.start_value(best_values(view, chain, gamma, horizon)[0])
    return view.start_value(chain_values(*view.timeless(chain, gamma)))


def mixed_start_values(mdp: MDP, policies: Floats, gamma: float, horizon: int | None = None) -> Floats:
    """The same for (N, S, A) probabilities. Their chains are solved side by side, as one."""
    view = View(mdp, ThreadPool())
    if mdp._junction is not None:
        chains = (view.model.mixture(view.by_choice(policy)) for policy in policies)
        return np.array([_of_chain(view, chain, gamma, horizon) for chain in chains])
    model, count = view.model, len(policies)
    copies = np.arange(count)[:, None]
    target = np.where(
        model.target == model.n_states, count * model.n_states, model.target + copies * model.n_states
    )
    whole = Model(
        np.append(model.first_choice[:-1] + copies * model.n_choices, count * model.n_choices),
        np.append(model.first_outcome[:-1] + copies * model.n_outcomes, count * model.n_outcomes),
        target.ravel().astype(np.int32),
        np.tile(model.weight, count),
        np.tile(model.reward, count),
        model.pool,
    )
    chain = whole.mixture(policies.reshape(count, -1)[:, mdp._pairs.places()].ravel())
    v = chain_values(chain, gamma) if horizon is None else best_values(view, chain, gamma, horizon)[0]
    starts = np.flatnonzero(mdp.start)
    values: Floats = (v[:-1].reshape(count, -1)[:, starts] * mdp.start[starts]).sum(axis=1)
    return values
