"""What a log shows about its own model: whether the state holds all that matters."""

from typing import NamedTuple

import numpy as np

from pyrltab._typing import Array, Bools, Floats, Ints
from pyrltab.io.coded import code_array
from pyrltab.logs.experience import Experience
from pyrltab.logs.fitted_policy import FittedPolicy
from pyrltab.models.inputs import pair_count
from pyrltab.models.labels import Labels

FALSE_ALARMS = 1e-3  # of each test of counts
STANDARD_ERRORS = 3.5  # of each test of errors
GROUP_ERRORS = 6  # of the test by groups, whose sum is skewed when they are few
LEAST_OVERLAP = 2 / 3
LARGE_MODEL = 10**6  # pairs
ROUNDING = 0.02  # relative; logged probabilities this close are one


def steps_of(log: Experience) -> Ints:
    """Each row's step in its episode."""
    return np.arange(len(log)) - np.repeat(log._offsets[:-1], np.diff(log._offsets))


def endings_depend_on_step(log: Experience) -> bool:
    """Whether more or fewer episodes terminate at some step than their states and actions explain."""
    from scipy.special import rel_entr

    if log.terminated.all() or not log.terminated.any():
        return False
    chances, steps = _pair_means(log, log.terminated), steps_of(log)
    rows, ended, due, variance = (
        np.asarray(np.bincount(steps, part), np.float64)
        for part in (None, log.terminated, chances, chances * (1 - chances))
    )
    # Chernoff's bound is the sharper one where a few rows all end, as at the horizon of a censored log.
    due = due.clip(1e-9, rows - 1e-9)
    surprise = rel_entr(ended, due) + rel_entr(rows - ended, rows - due)
    return _is_unlikely(ended - due, variance) or bool(surprise.max() > np.log(2 * len(rows) / FALSE_ALARMS))


def is_too_sparse_by_step(log: Experience) -> bool:
    """Whether a model that counts the step would be large, and mostly empty."""
    most, steps = max(2 * len(log), LARGE_MODEL) / log.n_actions, steps_of(log)
    return bool(
        (steps.max() + 1) * log.n_states > most and len(np.unique(steps * log.n_states + log.state)) > most
    )


def _pair_means(log: Experience, by_row: Array) -> Floats:
    """In each row, the mean of its pair's."""
    return np.asarray((log._sums(by_row) / np.maximum(log.counts, 1)).take(log._pairs))


def by_step(log: Experience) -> tuple[Experience, Ints]:
    """The log with the step as part of each state, and the plain state behind each of those."""
    steps, size = steps_of(log), log.n_states
    keys = steps * size + log.state
    cuts = log._cuts
    found, where = np.unique(
        np.append(keys, (steps[cuts] + 1) * size + log.next_state[cuts]), return_inverse=True
    )
    pair_count(len(found), log.n_actions)
    state = where[: len(log)].astype(np.int32)
    next_state = np.where(log.terminated, state, np.roll(state, -1))
    next_state[cuts] = where[len(log) :]
    truncated = log.truncated.copy()
    truncated[cuts] = True
    changes = {"state": state, "next_state": next_state, "truncated": truncated, "_given_legal": None}
    return log._with(changes | {"states": Labels.range(len(found))}), found % size


def propensities_tell_more(log: Experience) -> bool:
    """Whether the logged probabilities vary within a pair, or are at odds with how often it was taken."""
    chances = log.behavior_probability
    if chances is None:
        return False
    if (np.abs(chances / _pair_means(log, chances) - 1) > ROUNDING).any():
        return True
    counts, means = log.counts, log._sums(chances) / np.maximum(log.counts, 1)
    expected = counts.sum(axis=1, keepdims=True) * means
    surplus = np.maximum(np.abs(counts - expected) - ROUNDING * expected, 0)
    return _is_unlikely(surplus[counts > 0], (expected * (1 - means))[counts > 0])


def has_overlap(log: Experience, weights: Floats) -> Bools:
    """(S, A). An action's inverse probabilities add up to its state's rows, if any row could have had it."""
    return np.asarray(log._sums(weights) >= LEAST_OVERLAP * log.counts.sum(axis=1, keepdims=True))


def confounding(fitted: FittedPolicy, row_weights: Floats) -> float:
    """By how many standard errors the logged probabilities foretell the errors that an estimate rests on.

    They do not if the logger merely changed over time. It is infinite if they leave no rows to compare.
    """
    log, errors = fitted.model.log, fitted.td_errors
    if log.behavior_probability is None:
        return 0.0
    weights = 1 / log.behavior_probability
    if row_weights[~has_overlap(log, weights).take(log._pairs)].sum() > row_weights.sum() / 4:
        return np.inf
    shifts = weights / _pair_means(log, weights) - 1
    scores = np.add.reduceat(row_weights * errors * shifts, log._offsets[:-1])
    rounding = 1e-9 * np.abs(row_weights * fitted.targets).sum() + 1e-300
    return float(abs(scores.sum()) / (np.sqrt(np.square(scores).sum()) + rounding))


def errors_follow_the_past(fitted: FittedPolicy, row_weights: Floats, ratios: Floats) -> bool:
    """Whether the TD errors that an estimate rests on can be foretold from earlier in the episode.

    They cannot if the state holds all that matters. The model is biased just as far as they depend on
    whether the earlier actions were the policy's.
    """
    log, errors = fitted.model.log, fitted.td_errors
    if len(log._offsets) > len(log) or np.abs(errors).max() <= 1e-9 * np.abs(fitted.targets).max():
        return False
    steps, weighted = steps_of(log), row_weights * errors
    is_first = steps == 0
    for past in (
        _earlier(np.minimum(ratios, 4), is_first, 1),
        _earlier(errors, is_first, 0),
        np.log1p(steps),
    ):
        centred = past - _pair_means(log, past)
        scores = np.add.reduceat(weighted * centred, log._offsets[:-1])
        is_varied = np.abs(centred).max() > 1e-9 * np.abs(past).max()
        if is_varied and abs(scores.sum()) > STANDARD_ERRORS * np.sqrt(np.square(scores).sum()):
            return True
    return _are_alike_by_group(log, errors, _earlier(log._pairs, is_first, -1))


def _are_alike_by_group(log: Experience, errors: Floats, last_pairs: Ints) -> bool:
    """Whether a pair's errors agree more if the same pair came before them, by the sum of their products."""
    group = code_array((last_pairs + 1) * log.counts.size + log._pairs).codes
    scaled = errors / np.abs(errors).max()
    squares = np.square(scaled)
    sums, total, fourths = (np.bincount(group, part) for part in (scaled, squares, squares**2))
    # A pair's errors add up to 0, which makes each product negative on average.
    by_chance = squares * (np.bincount(group)[group] - 1) / np.maximum(log.counts - 1, 1).take(log._pairs)
    surplus = np.square(sums).sum() - total.sum() + by_chance.sum()
    return bool(surplus > GROUP_ERRORS * np.sqrt(2 * max((np.square(total) - fourths).sum(), 0)) + 1e-9)


def _earlier(column: Array, is_first: Bools, fill: float) -> Array:
    earlier = np.roll(column, 1)
    earlier[is_first] = fill
    return earlier


def _is_unlikely(surplus: Floats, variance: Floats) -> bool:
    """Whether chance fails to explain how far some count is from its mean, by Bernstein's inequality."""
    distance, bar = np.abs(surplus), np.log(2 * len(surplus) / FALSE_ALARMS)
    return bool((distance**2 > 2 * bar * (np.maximum(variance, 0) + distance / 3) + 1e-9).any())


class Timing(NamedTuple):
    """How to heed endings that depend on the step: by counting it, or else by using no model."""

    by_step: bool = False
    is_model_free: bool = False


def timing_of(log: Experience) -> Timing:
    if not endings_depend_on_step(log):
        return Timing()
    return Timing(is_model_free=True) if is_too_sparse_by_step(log) else Timing(by_step=True)
