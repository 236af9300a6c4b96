"""The off-policy estimators. Each is a ratio of two sums with one term per episode."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyrltab._logs import episode_weights, lambda_returns, per_decision_sums
from pyrltab._typing import Floats
from pyrltab.logs.experience import Experience
from pyrltab.logs.fitted_policy import FittedPolicy
from pyrltab.models.policy import policy_matrix


class Terms(NamedTuple):
    """An estimate of sum(numerators) / sum(denominators).

    `unknown` is the share of the policy's behaviour that the log does not show.
    """

    numerators: Floats
    denominators: Floats
    effective_sample_size: float
    unknown: float


class Question:
    """A log, a policy and a discount, with the quantities that the estimators share."""

    def __init__(self, log: Experience, policy: Any, gamma: float, behavior: Any) -> None:
        self.log, self.gamma, self.offsets = log, gamma, log._offsets
        self._behavior, self._is_logger = behavior, policy is None or not log.has_actions
        self.target = log.behavior_policy() if policy is None else self._matrix(policy, "policy")
        self.ones = np.ones(len(self.offsets) - 1)
        self.first_states = log.state[self.offsets[:-1]]
        self.last_states = log.next_state[self.offsets[1:] - 1]
        self.final_discounts: Floats = np.power(gamma, np.diff(self.offsets), dtype=np.float64)
        self.cut_discounts: Floats = self.final_discounts * ~log.terminated[self.offsets[1:] - 1]

    def _matrix(self, policy: Any, name: str) -> Floats:
        log = self.log
        legal = log.legal if log.legal_given else np.ones_like(log.legal)
        needed = log.counts.sum(axis=1) > 0
        return policy_matrix(policy, log.states, log.actions, legal, needed=needed, name=name)

    @cached_property
    def ratios(self) -> Floats:
        """Each row's probability under the policy, over its probability under the logger."""
        log = self.log
        if self._is_logger:
            return np.ones(len(log))
        if self._behavior is not None:
            chances = self._behavior_matrix[log.state, log.action]
        elif log.behavior_probability is not None:
            chances = log.behavior_probability
        else:
            raise ValueError(
                "importance sampling needs the logger's probabilities: give the log a behavior_probability "
                "column, or pass behavior=, which can be the estimate experience.behavior_policy()"
            )
        ratios: Floats = self.target[log.state, log.action] / chances
        return ratios

    @cached_property
    def _behavior_matrix(self) -> Floats:
        log, behavior = self.log, self._matrix(self._behavior, "behavior")
        if (is_impossible := (behavior == 0) & (log.counts > 0)).any():
            row = int(is_impossible[log.state, log.action].argmax())
            raise ValueError(f"row {row} takes {log._describe(row)}, to which behavior gives probability 0")
        return behavior

    def share_never_logged(self) -> float:
        """How often per episode, discounted, the policy takes an action that `behavior` never does."""
        if self._behavior is None or self._is_logger:
            return 0.0
        stray = self.target.sum(axis=1, where=self._behavior_matrix == 0)
        if not stray.any():
            return 0.0
        later = self.per_decision(self.gamma * stray[self.log.next_state] * ~self.log.terminated)
        return float((stray[self.first_states] + later).mean())

    @cached_property
    def rewards_to_go(self) -> Floats:
        """Each row's discounted rewards up to the last row of its episode."""
        return lambda_returns(self.offsets, self.log.reward, np.zeros(len(self.log)), self.gamma, 1)

    @cached_property
    def model(self) -> FittedPolicy:
        return FittedPolicy(self.log, self.target, self.gamma, self.rewards_to_go.min(initial=0))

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
    sums = weights * question.rewards_to_go[question.offsets[:-1]]
    return _completed(question, sums, question.ones, weights * question.cut_discounts, weights)


def weighted(question: Question) -> Terms:
    """sum(weight * return) / sum(weight)."""
    weights = question.weights(relative=True)
    if not weights.any():
        raise ValueError(
            "the log cannot support this estimate: every episode holds an action that the policy never takes"
        )
    sums = weights * question.rewards_to_go[question.offsets[:-1]]
    terms = _completed(question, sums, weights, weights * question.cut_discounts, question.weights())
    return terms._replace(effective_sample_size=_effective_size(weights))


def per_decision(question: Question) -> Terms:
    """mean(sum over t of gamma^t * weight up to t * reward) (Precup, Sutton and Singh, 2000)."""
    sums, cuts = question.per_decision(question.log.reward), question.cut_weights(question.cut_discounts)
    return _completed(question, sums, question.ones, cuts, question.discounted_weights())


def doubly_robust(question: Question) -> Terms:
    """The model's value, plus the per-decision estimate of its TD errors (Jiang and Li, 2016)."""
    model, cuts = question.model, question.cut_weights(question.cut_discounts)
    sums = model.v[question.first_states] + question.per_decision(model.td_errors)
    sums -= cuts * model.v[question.last_states]  # the last TD error holds the completion added below
    return _completed(question, sums, question.ones, cuts, question.discounted_weights())


def model_based(question: Question) -> Terms:
    """The policy's value in the log's model."""
    model, size = question.model, len(question.ones)
    row_weights, errors, unknown = model.reliance(question.first_states, question.ones)
    per_episode = np.add.reduceat(row_weights, question.offsets[:-1])
    sums = model.v[question.first_states] + errors
    return Terms(sums, question.ones, _effective_size(per_episode), unknown / size)


def _completed(
    question: Question, sums: Floats, denominators: Floats, cuts: Floats, weights: Floats
) -> Terms:
    """Add the model's value of where each episode was cut, times `cuts`, and with it the model's errors."""
    if not (np.isfinite(sums).all() and np.isfinite(cuts.sum())):
        raise ValueError(
            'the log cannot support this estimate: its weights pass 1e308; method="weighted" scales them'
        )
    unknown = max(_missing_weight(weights), question.share_never_logged())
    if cuts.any():
        model, total = question.model, denominators.sum()
        reliance = model.reliance(question.last_states, cuts)
        sums = sums + cuts * model.v[question.last_states] + reliance.errors
        unknown += reliance.unknown / total
    return Terms(sums, denominators, _effective_size(weights), unknown)


def _effective_size(weights: Floats) -> float:
    """Kish's sum(w)^2 / sum(w^2)."""
    if not 0 < weights.max() < np.inf:
        return 0.0
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / np.square(relative).sum())


def _missing_weight(weights: Floats) -> float:
    """Weights average 1 if the logger does all that the policy does. This is any shortfall beyond chance."""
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
