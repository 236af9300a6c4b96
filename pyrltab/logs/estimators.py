"""The off-policy estimators. Each is a ratio of two sums with one term per episode."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyrltab._logs import episode_weights, lambda_returns, per_decision_sums
from pyrltab._typing import Bools, Floats
from pyrltab.logs.diagnostics import propensities_tell_more
from pyrltab.logs.experience import Experience
from pyrltab.logs.fitted_policy import FittedPolicy, LogModel, Reliance

FEW_EPISODES = 30  # effective ones, which are too few to show how uneven the weights are
HEAVY_TAIL = 0.3  # of Hill's estimate; at 0.5 the weights' variance is infinite
CONFOUNDED_TAIL = 0.05  # where the heavy episodes are also the ones that correct the model


class Terms(NamedTuple):
    """An estimate of sum(numerators) / sum(denominators), with what its terms cannot show.

    Attributes:
        unknown: the share of the policy's behaviour that the log does not hold.
        outcomes: the returns that the estimate is a mean of. What is unknown is taken to lie among them.
        centres, weights: the value that each of those bears on, and its share of the estimate.
        hidden_variance: what the estimate has beyond the spread of its terms.
        bias: how far the truth may lie below and above the estimate, beyond its error.
        typical: the part of `outcomes` that an episode of a typical weight may have, if not all.
        untried: the part of `unknown` in which the model lets the logger replace an untried action.
    """

    numerators: Floats
    denominators: Floats
    effective_sample_size: float
    unknown: float
    outcomes: Floats
    centres: Floats | float
    weights: Floats
    hidden_variance: float = 0.0
    bias: tuple[float, float] = (0.0, 0.0)
    typical: Floats | None = None
    untried: float = 0.0

    @property
    def value(self) -> float:
        return float(self.numerators.sum() / self.denominators.sum())


class Question:
    """A log, a policy and a discount, with the quantities that the estimators share.

    The policy is `target`, except in the states where it `defers` to the logger. `behavior` is the logger's
    (S, A) policy, if that is to be used in place of the log's own probabilities.
    """

    def __init__(
        self, log: Experience, gamma: float, target: Floats, defers: Bools, behavior: Floats | None
    ) -> None:
        self.log, self.gamma, self.offsets = log, gamma, log._offsets
        self.target, self.defers, self.behavior = target, defers, behavior
        self.ones = np.ones(len(self.offsets) - 1)
        self.first_states = log.state[self.offsets[:-1]]
        self.last_states = log.next_state[self.offsets[1:] - 1]
        self.final_discounts: Floats = np.power(gamma, np.diff(self.offsets), dtype=np.float64)
        self.cut_discounts: Floats = self.final_discounts * ~log.terminated[self.offsets[1:] - 1]

    @cached_property
    def ratios(self) -> Floats:
        """Each row's probability under the policy, over its probability under the logger."""
        log, defers = self.log, self.defers[self.log.state]
        if defers.all():
            return np.ones(len(log))
        chances = log.behavior_probability if self.behavior is None else self.behavior[log.state, log.action]
        if chances is None:
            raise ValueError(
                "importance sampling needs the logger's probabilities: give the log a behavior_probability "
                "column, or pass behavior=, which can be the estimate experience.behavior_policy()"
            )
        return np.where(defers, 1, self.target[log.state, log.action] / chances)

    def share_never_logged(self) -> float:
        """How often per episode, discounted, the policy takes an action that `behavior` never does."""
        if self.behavior is None:
            return 0.0
        stray = self.target.sum(axis=1, where=self.behavior == 0) * (self.log._is_left & ~self.defers)
        if not stray.any():
            return 0.0
        later = self.per_decision(self.gamma * stray[self.log.next_state] * ~self.log.terminated)
        return float((stray[self.first_states] + later).mean())

    @cached_property
    def returns(self) -> Floats:
        """Each episode's discounted rewards."""
        to_go = lambda_returns(self.offsets, self.log.reward, np.zeros(len(self.log)), self.gamma, 1)
        return to_go[self.offsets[:-1]]

    @cached_property
    def log_model(self) -> LogModel:
        return LogModel(self.log, self.gamma)

    @cached_property
    def model(self) -> FittedPolicy:
        return FittedPolicy(self.log_model, self.target, self.defers)

    @cached_property
    def reliance(self) -> Reliance:
        """The makeup of the model's value of the log's first states, summed."""
        return self.model.reliance(self.first_states, self.ones)

    def weights(self, *, relative: bool = False) -> Floats:
        """Each episode's product of ratios; if `relative`, scaled so that the largest is near 1."""
        fractions, exponents = self._wide_weights
        if relative and fractions.any():
            exponents = exponents - exponents[fractions > 0].max()
        weights: Floats = np.ldexp(fractions, exponents.clip(-5000, 5000).astype(np.int32))
        return weights

    @cached_property
    def _wide_weights(self) -> tuple[Floats, Any]:
        products, exponents = episode_weights(self.offsets, self.ratios)
        fractions, shifts = np.frexp(products)
        return fractions, exponents + shifts

    def per_decision(self, payoff: Floats) -> Floats:
        return per_decision_sums(self.offsets, self.ratios, payoff, self.gamma)

    def discounted_weights(self) -> Floats:
        """Each episode's weight so far, averaged over time as rewards are discounted. Its mean is 1."""
        along_the_way = self.per_decision(np.full(len(self.log), 1 - self.gamma))
        return along_the_way + self.cut_weights(self.final_discounts)

    def cut_weights(self, discounts: Floats) -> Floats:
        return np.where(discounts > 0, self.weights() * discounts, 0)


def ordinary(question: Question) -> Terms:
    """mean(weight * return)."""
    weights = question.weights()
    return _completed(
        question, weights * question.returns, question.ones, weights * question.cut_discounts, weights
    )


def weighted(question: Question) -> Terms:
    """sum(weight * return) / sum(weight)."""
    weights = question.weights(relative=True)
    if not weights.any():
        raise ValueError(
            "the log cannot support this estimate: every episode holds an action that the policy never takes"
        )
    return _completed(
        question,
        weights * question.returns,
        weights,
        weights * question.cut_discounts,
        weights,
        question.weights(),
    )


def per_decision(question: Question) -> Terms:
    """mean(sum over t of gamma^t * weight up to t * reward) (Precup, Sutton and Singh, 2000)."""
    sums, cuts = question.per_decision(question.log.reward), question.cut_weights(question.cut_discounts)
    return _completed(question, sums, question.ones, cuts, question.discounted_weights())


def doubly_robust(question: Question) -> Terms:
    """The model's value, plus the per-decision estimate of its TD errors (Jiang and Li, 2016)."""
    model, log, cuts = question.model, question.log, question.cut_weights(question.cut_discounts)
    # Where the logger chooses, its choice is part of the chance that the errors measure.
    errors = np.where(question.defers[log.state], model.targets - model.v[log.state], model.td_errors)
    sums = model.v[question.first_states] + question.per_decision(errors)
    sums -= cuts * model.v[question.last_states]  # the last TD error holds the completion added below
    terms = _completed(question, sums, question.ones, cuts, question.discounted_weights())
    # The n rows of a pair fix their own mean, which hides an nth of their variance.
    others = log.counts.take(log._pairs) - 1
    hidden = np.where(others > 0, np.square(errors) / np.maximum(others, 1), model.pooled_variance)
    hidden *= ~question.defers[log.state]
    hidden = per_decision_sums(question.offsets, np.square(question.ratios), hidden, question.gamma**2)
    return terms._replace(
        outcomes=model.targets,
        typical=None,
        centres=float(np.median(model.targets)),
        hidden_variance=terms.hidden_variance + float(hidden.sum()) / len(hidden) ** 2,
    )


def model_based(question: Question) -> Terms:
    """The policy's value in the log's model."""
    model, reliance, size = question.model, question.reliance, len(question.ones)
    per_episode = np.add.reduceat(reliance.row_weights, question.offsets[:-1])
    return Terms(
        model.v[question.first_states] + reliance.errors,
        question.ones,
        _effective_size(per_episode),
        reliance.unknown / size,
        model.targets,
        model.targets - model.td_errors,
        reliance.row_weights / size,
        reliance.hidden_variance / size**2,
        untried=reliance.untried / size,
    )


def _completed(
    question: Question,
    sums: Floats,
    denominators: Floats,
    cuts: Floats,
    weights: Floats,
    unscaled: Any = None,
) -> Terms:
    """Add the model's value of where each episode was cut, times `cuts`, and with it the model's errors."""
    if not (np.isfinite(sums).all() and np.isfinite(cuts.sum())):
        raise ValueError(
            'the log cannot support this estimate: its weights pass 1e308; method="weighted" scales them'
        )
    unknown = max(_shortfall(weights if unscaled is None else unscaled), question.share_never_logged())
    returns, total, hidden_variance = question.returns, denominators.sum(), 0.0
    if question.cut_discounts.any():
        last_values = question.model.v[question.last_states]
        reliance = question.model.reliance(question.last_states, cuts)
        sums, returns = (
            sums + cuts * last_values + reliance.errors,
            returns + question.cut_discounts * last_values,
        )
        unknown, hidden_variance = unknown + reliance.unknown / total, reliance.hidden_variance / total**2
    centre = float(np.clip(sums.sum() / total, returns.min(), returns.max()))
    shares = weights / weights.sum() if 0 < weights.sum() < np.inf else question.ones
    size = _effective_size(weights)
    # An episode that the policy would hardly take says little of how far its own may stray.
    strays = (returns - centre) * np.minimum(shares * size, 1)
    reach = min(np.ptp(question.log.reward), np.ptp(returns))
    typical = np.array([min(strays.min(), -reach), max(strays.max(), reach)])
    typical = np.clip(centre + typical, returns.min(), returns.max())
    # Unless the weights are scaled to their sum, an episode that is missing counts as a return of 0.
    outcomes = np.append(returns, [0] if unscaled is None and unknown else [])
    # Most logs lack the rare, heavy episodes, and look the steadier for it. The model needs none of them.
    is_doubtful = 0 < size < min(FEW_EPISODES, len(weights) - 1) or _is_heavy(weights, question.log)
    bias = _bias(question, sums.sum() / total) if is_doubtful else (0.0, 0.0)
    return Terms(sums, denominators, size, unknown, outcomes, centre, shares, hidden_variance, bias, typical)


def _bias(question: Question, value: float) -> tuple[float, float]:
    """If the model is confounded, the missing episodes could carry the estimate either way."""
    v = question.model.v
    gap = float(v[question.first_states].mean() - value)
    if not propensities_tell_more(question.log):
        return -gap, gap
    completions = question.cut_weights(question.cut_discounts) * v[question.last_states]
    gap = max(abs(gap), abs((question.per_decision(question.log.reward) + completions).mean() - value))
    gap += max(1 - question.weights().mean(), 0) * question.returns.std()  # the weights should average 1
    return gap, gap


def _is_heavy(weights: Floats, log: Experience) -> bool:
    """Whether the largest weights fall off slowly, by Hill's estimate."""
    tail = min(math.isqrt(len(weights)) + 5, len(weights))
    top = np.partition(weights, len(weights) - tail)[-tail:]
    top = top[top > 0]
    tail_index = float(np.log(top / top.min()).mean()) if len(top) else 0.0
    return tail_index > HEAVY_TAIL or (tail_index > CONFOUNDED_TAIL and propensities_tell_more(log))


def _effective_size(weights: Floats) -> float:
    """Kish's sum(w)^2 / sum(w^2)."""
    if not 0 < weights.max() < np.inf:
        return 0.0
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / np.square(relative).sum())


def _shortfall(weights: Floats) -> float:
    """Weights average 1 if the log holds all that the policy does. This is any shortfall beyond chance."""
    shortfall = 1 - weights.mean()
    is_real = shortfall > 1e-9 and shortfall > 4 * weights.std() / np.sqrt(len(weights))
    return float(shortfall) if is_real else 0.0


ESTIMATORS: dict[str, Callable[[Question], Terms]] = {
    "model-based": model_based,
    "doubly-robust": doubly_robust,
    "weighted": weighted,
    "per-decision": per_decision,
    "ordinary": ordinary,
}
