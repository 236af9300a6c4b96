"""Safe policy iteration on a log: an action gives up its share only to one that is clearly better."""

from typing import NamedTuple

import numpy as np

from pyrltab._typing import Floats, Ints
from pyrltab.logs.diagnostics import has_overlap
from pyrltab.logs.experience import Experience
from pyrltab.logs.fitted_policy import FittedPolicy, LogModel

ROUNDS = 3
FEWEST_ROWS = 3
STANDARD_ERRORS = 1.5
POOLED_ROWS = 4  # how many rows a wider group's variance counts for


class Advice(NamedTuple):
    """As in `Improvement`, but `policy` has zeros in the states that were never left."""

    policy: Floats
    action: Ints
    advantage: Floats


def no_advice(log: Experience) -> Advice:
    return Advice(log.behavior_policy(), np.full(log.n_states, -1), np.zeros(log.n_states))


def advise(log: Experience, model: LogModel, plain: Ints, reweighted: bool) -> Advice:
    """The model's states may count the step too; `plain` is the log's state behind each of them.

    With `reweighted`, the logged probabilities undo whatever made an action likelier in some rows.
    """
    advice, states, modelled = no_advice(log), np.arange(log.n_states), model.log
    logged = advice.policy
    weights = 1 / log.behavior_probability if reweighted and log.behavior_probability is not None else None
    is_guess = model.is_dead_end[modelled.state] | (model.is_dead_end[modelled.next_state] & ~log.terminated)
    has_rows = log.counts - log._sums(is_guess) >= FEWEST_ROWS
    rows = log.counts.sum(axis=1)
    if weights is not None:
        has_rows &= has_overlap(log, weights)
    for _ in range(ROUNDS):
        fitted = FittedPolicy(model, advice.policy[plain], (advice.action < 0)[plain])
        rounding = 1e-9 * np.abs(fitted.targets).max()
        values = fitted.targets - fitted.v[modelled.state]
        seen, variances = _means_by_pair(log, values, weights)
        blind = (logged * seen).sum(axis=1)
        seen = (seen - blind[:, None]) * (logged > 0)
        means, variances = _shrunk(seen, variances + rounding**2 + 1e-300, logged)
        bounds = np.where(has_rows, means - STANDARD_ERRORS * np.sqrt(variances), -np.inf)
        best = bounds.argmax(axis=1)
        moved = logged * (means < bounds[states, best][:, None]) * (seen < seen[states, best][:, None])
        if weights is not None:  # a logger that saw more than the state beats a blind mix of its actions
            skill = log._sums(values).sum(axis=1) / np.maximum(rows, 1) - blind
            moved *= ((moved * (means[states, best][:, None] - means)).sum(axis=1) > skill)[:, None]
        policy, is_advised = logged - moved, moved.any(axis=1)
        policy[states, best] += moved.sum(axis=1)
        last, advice = (
            advice,
            Advice(policy, np.where(is_advised, best, -1), means[states, best] * is_advised),
        )
        if np.array_equal(advice.policy, last.policy):
            break
    return advice


def _means_by_pair(log: Experience, values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Each pair's mean, and the variance of that mean.

    A few rows may agree by luck, so their spread leans on that of their state, and that on the whole log's.
    """
    counts, weighting = log.counts, 1 if weights is None else weights
    mass = np.where(counts > 0, counts if weights is None else log._sums(weights), 1)
    sizes = mass if weights is None else mass**2 / np.where(counts > 0, log._sums(weights**2), 1)
    means = log._sums(weighting * values) / mass
    squares = log._sums(weighting * np.square(values - means.take(log._pairs))) * counts / mass
    freedom = np.maximum(counts - 1, 0)
    spread = squares.sum() / max(freedom.sum(), 1)
    spread = (squares.sum(axis=1) + POOLED_ROWS * spread) / (freedom.sum(axis=1) + POOLED_ROWS)
    return means, (squares + POOLED_ROWS * spread[:, None]) / (freedom + POOLED_ROWS) / sizes


def _shrunk(advantages: Floats, variances: Floats, logged: Floats) -> tuple[Floats, Floats]:
    """Empirical Bayes: pull noisy advantages toward what all the states together suggest.

    That is 0, unless the actions which the logger favours are better, or worse, on the whole.
    """
    is_choice = (logged > 0) & (logged < 1)
    if not advantages[is_choice].any():
        return advantages, variances
    favour = logged - np.square(logged).sum(axis=1, keepdims=True)
    size = np.square(advantages[is_choice]).mean()
    weights = is_choice / (variances + size / 8)
    trend, precision = (weights * favour * advantages).sum(), (weights * favour**2).sum()
    slope = trend / precision - 1 / trend if trend**2 > precision else 0.0
    surplus = np.square(advantages - slope * favour) - variances * (1 - logged)
    prior = max((weights * surplus).sum() / weights.sum(), size / 20)
    trust = prior / (prior + variances)
    return trust * advantages + (1 - trust) * slope * favour, trust * variances
