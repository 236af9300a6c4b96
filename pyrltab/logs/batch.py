"""Batch updating: the values at which sweeping a log again and again changes nothing."""

import numpy as np

from pyrltab._checks import flag, number
from pyrltab._logs import visit_returns
from pyrltab._typing import Floats
from pyrltab.logs.chains import Backups, solve_chain
from pyrltab.logs.experience import Experience, require_experience


def batch_td(experience: Experience, gamma: float, *, initial: float = 0.0) -> Floats:
    """The (S,) values that batch TD(0) converges to: those of the logger's policy in the estimated model.

    The rows may come in any order. A state that was reached but never left takes
    `experience.dead_end_value(gamma)`; any other state with no rows keeps `initial`.
    """
    log, gamma = require_experience(experience), number("gamma", gamma, 0, 1)
    carry = (~log.terminated).astype(np.float64)
    return _fixed_point(log, (log.state, log.reward, carry, log.next_state, log.weight), gamma, initial)


def batch_mc(
    experience: Experience, gamma: float, first_visit: bool = True, *, initial: float = 0.0
) -> Floats:
    """The (S,) values that batch Monte Carlo converges to: the mean return that followed each state.

    The return of a truncated or unfinished episode is completed with the value of its last state, and
    those values are solved for exactly. States with no rows are treated as in `batch_td`. In a weighted
    log, the rows of an episode must share one weight.
    """
    log, gamma = require_experience(experience), number("gamma", gamma, 0, 1)
    log._require_chains("batch_mc")
    if not log._has_episode_weights:
        raise ValueError(
            "batch_mc needs whole episodes, but the weight changes within one, so the rows were "
            "counted one by one; use batch_td"
        )
    backups = visit_returns(log, log._offsets, gamma, flag("first_visit", first_visit))
    return _fixed_point(log, backups, gamma, initial)


def _fixed_point(log: Experience, backups: Backups, gamma: float, initial: float) -> Floats:
    values = np.full(log.n_states, number("initial", initial))
    if len(log._cuts) and log._never_left.any():
        values[log._never_left] = log.dead_end_value(gamma)
    return solve_chain(log.states, backups, gamma, values)
