"""A policy's value from a log that another policy made, with an interval."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrltab._checks import choice, number, whole
from pyrltab.errors import SupportWarning
from pyrltab.logs.bootstrap import ratio_interval
from pyrltab.logs.estimators import ESTIMATORS, Question, Terms
from pyrltab.logs.experience import Experience, require_experience

MIN_EFFECTIVE_EPISODES = 10
MAX_UNKNOWN_SHARE = 0.05


@dataclass(frozen=True, repr=False)
class Estimate:
    """A policy's estimated value, averaged over the log's first states.

    Attributes:
        interval: (low, high), or (-inf, inf) if the log cannot support the estimate.
        effective_sample_size: how many equally weighted episodes would say as much.
        problem: why the log cannot support the estimate, or None.
    """

    value: float
    interval: tuple[float, float]
    effective_sample_size: float
    episodes: int
    method: str
    confidence: float
    problem: str | None

    @property
    def supported(self) -> bool:
        """Whether the log holds enough of what the policy does."""
        return self.problem is None

    def __repr__(self) -> str:
        low, high = self.interval
        verdict = f"{100 * self.confidence:g}% interval {low:.4g} to {high:.4g}"
        return (
            f"Estimate({self.value:.4g}, {verdict if self.supported else f'unsupported: {self.problem}'}; "
            f"{self.method}, effective sample size {self.effective_sample_size:,.0f} of {self.episodes:,})"
        )


def estimate(
    experience: Experience,
    policy: Any,
    gamma: float,
    *,
    behavior: Any = None,
    method: str = "model-based",
    confidence: float = 0.95,
    resamples: int = 1000,
    seed: int | None = 0,
) -> Estimate:
    """Estimate what `policy` would earn, from episodes that it did not learn from.

    Episodes that were cut short are completed with the model's values, so every method estimates
    `rl.evaluate(...).start_value`. Where the log holds too little of what the policy does, the interval is
    infinite and a `SupportWarning` says why.

    Args:
        policy: an array, a dict, an agent or a solution; None stands for the logger.
        behavior: the logger's policy, in place of the log's `behavior_probability`. Every method but the
            model-based one needs one of the two.
        method: "model-based", "doubly-robust", or importance sampling that is "weighted", "per-decision" or
            "ordinary".
        confidence, resamples, seed: of the bootstrap over episodes.
    """
    log, gamma = require_experience(experience), number("gamma", gamma, 0, 1)
    estimator = ESTIMATORS[choice("method", method, ESTIMATORS)]
    confidence = number("confidence", confidence, 0.5, 0.9999)
    resamples = whole("resamples", resamples, math.ceil(round(2 / (1 - confidence), 6)), 10**7)
    seed = None if seed is None else whole("seed", seed, 0, 2**128)
    if not len(log):
        raise ValueError("the log is empty")
    log.require_episodes("estimate")

    question = Question(log, policy, gamma, behavior)
    with np.errstate(over="ignore", invalid="ignore"):
        terms = estimator(question)
    value = float(terms.numerators.sum() / terms.denominators.sum())
    if problem := _problem(terms):
        warnings.warn(f"the log cannot support this estimate: {problem}", SupportWarning, stacklevel=2)
        below = above = math.inf
    else:
        below, above = ratio_interval(terms.numerators, terms.denominators, confidence, resamples, seed)
        if terms.unknown:
            # What the log does not show may be as good or as bad as anything that it does.
            spread = question.rewards_to_go.max(initial=0) - question.rewards_to_go.min(initial=0)
            below, above = below + terms.unknown * spread, above + terms.unknown * spread
    interval = float(value - below), float(value + above)
    size = terms.effective_sample_size
    return Estimate(value, interval, size, len(question.ones), method, confidence, problem)


def _problem(terms: Terms) -> str | None:
    if terms.unknown > MAX_UNKNOWN_SHARE:
        share = min(terms.unknown, 1)
        return f"about {share:.0%} of the policy's episodes take actions or routes that the log does not show"
    if round(terms.effective_sample_size, 6) < MIN_EFFECTIVE_EPISODES:
        return f"its effective sample size is {terms.effective_sample_size:.1f} episodes"
    return None
