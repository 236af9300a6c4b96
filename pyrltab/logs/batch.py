"""Batch updating: the values at which sweeping a log again and again changes nothing."""

import numpy as np

from pyrltab._checks import flag, number
from pyrltab._logs import tally_outcomes, visit_returns
from pyrltab._typing import Floats
from pyrltab.logs.chains import Backups, solve_chain
from pyrltab.logs.dead_ends import LEAST_ENDING, Tally, stand_ins
from pyrltab.logs.experience import Experience, require_experience


def batch_td(experience: Experience, gamma: float, *, initial: float = 0.0) -> Floats:
    """The (S,) values that batch TD(0) converges to: those of the logger's policy in the estimated model.

    The rows may come in any order. A state that was reached but never left takes
    `experience.dead_end_value(gamma, state)`; any other state with no rows keeps `initial`.
    """
    log, gamma = require_experience(experience), number("gamma", gamma, 0, 1)
    carry = (~log.terminated).astype(np.float64)
    return _fixed_point(log, (log.state, log.reward, carry, log.next_state, log.weight), gamma, initial)


def dead_end_values(log: Experience, gamma: float) -> Floats:
    """(S,), the logger's values if some state was never left. They are finite even where it never ends."""
    if not log._never_left.any():
        return np.zeros(log.n_states)
    try:
        return batch_td(log, gamma)
    except ValueError:  # at gamma 1, some loop never ends
        return batch_td(log, gamma * (1 - LEAST_ENDING))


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
        tally = Tally(*tally_outcomes(log))
        added = stand_ins(tally, tally.where(slice(0)), log._never_left, log.n_actions)
        more = added.state, added.reward, ~added.terminated, added.next_state, added.probability
        own = *backups[:4], np.ones(len(backups[0])) if backups[4] is None else backups[4]
        pairs = zip(own, more, strict=True)
        backups = tuple(np.concatenate(pair, dtype=pair[0].dtype) for pair in pairs)  # type: ignore[assignment]
    return solve_chain(log.states, backups, gamma, values)
