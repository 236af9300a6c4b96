"""Batch updating: the values at which sweeping a log again and again changes nothing."""

import numpy as np

from pyrltab._checks import flag, number
from pyrltab._logs import solve_backups, visit_returns
from pyrltab._typing import Floats, Ints
from pyrltab.logs.experience import Experience, require_experience
from pyrltab.models.mdp import MDP

MAX_DENSE_STATES = 1000


def batch_td(experience: Experience, gamma: float, *, initial: float = 0.0) -> Floats:
    """The (S,) values that batch TD(0) converges to: those of the logger's policy in the estimated model.

    The rows may come in any order. A state that was reached but never left takes
    `experience.dead_end_value(gamma)`; any other state with no rows keeps `initial`.
    """
    log, gamma = require_experience(experience), number("gamma", gamma, 0, 1)
    carry = (~log.terminated).astype(np.float64)
    return _fixed_point(log, (log.state, log.reward, carry, log.next_state), gamma, initial)


def batch_mc(
    experience: Experience, gamma: float, first_visit: bool = True, *, initial: float = 0.0
) -> Floats:
    """The (S,) values that batch Monte Carlo converges to: the mean return that followed each state.

    The return of a truncated or unfinished episode is completed with the value of its last state, and
    those values are solved for exactly. States with no rows are treated as in `batch_td`.
    """
    log, gamma = require_experience(experience), number("gamma", gamma, 0, 1)
    log.require_episodes("batch_mc")
    backups = visit_returns(log, log._offsets, gamma, flag("first_visit", first_visit))
    return _fixed_point(log, backups, gamma, initial)


def _fixed_point(
    log: Experience, backups: tuple[Ints, Floats, Floats, Ints], gamma: float, initial: float
) -> Floats:
    """Solve V(s) = the mean, over the backups of s, of reward + gamma * carry * V(next_state)."""
    values = np.full(log.n_states, number("initial", initial))
    if len(log._cuts) and log._never_left.any():
        values[log._never_left] = log.dead_end_value(gamma)
    if log.n_states <= MAX_DENSE_STATES:
        solved = values.copy()
        if solve_backups(*backups, gamma, solved):
            return solved
    return _sparse_fixed_point(log, backups, gamma, values)


def _sparse_fixed_point(
    log: Experience, backups: tuple[Ints, Floats, Floats, Ints], gamma: float, values: Floats
) -> Floats:
    """The same equations, as the values of a Markov chain that goes on with probability `carry`."""
    from scipy.sparse import csr_array

    from pyrltab.solvers import evaluate

    (state, reward, carry, next_state), size = backups, log.n_states
    visits = np.bincount(state, minlength=size)
    divisor = np.maximum(visits, 1)
    payoff = np.where(visits > 0, np.bincount(state, reward, size) / divisor, values)
    goes_on = carry > 0
    if gamma == 0 or not goes_on.any():
        return payoff
    flow = csr_array((carry[goes_on], (state[goes_on], next_state[goes_on])), shape=(size, size)).tocoo()
    ending = np.where(visits > 0, np.bincount(state, 1 - carry, size) / divisor, 1)
    origin = np.concatenate([flow.row, np.arange(size)])
    chain = MDP.from_outcomes(
        origin,
        np.zeros_like(origin),
        np.concatenate([flow.data / divisor[flow.row], ending]),
        np.concatenate([flow.col, np.arange(size)]),
        payoff[origin],
        np.arange(len(origin)) >= flow.nnz,
        states=log.states,
        actions=1,
    )
    return np.array(evaluate(chain, None, gamma).v)
