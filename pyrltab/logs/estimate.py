"""A policy's value from a log that another policy made, with an interval."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrltab._checks import choice, number, optional_seed, whole
from pyrltab._typing import Bools, Floats
from pyrltab.errors import SupportWarning
from pyrltab.logs import diagnostics
from pyrltab.logs.answers import TOO_SPARSE, answer_question, confounding_of, support_problem
from pyrltab.logs.estimators import ESTIMATORS, Question
from pyrltab.logs.experience import Experience, require_experience
from pyrltab.logs.intervals import Interval, margins
from pyrltab.models.labels import Labels
from pyrltab.models.policy import deferring_policy, policy_matrix
from pyrltab.models.provenance import provenance_of

USING_A_MODEL = ("model-based", "doubly-robust")
CONFOUNDED = "the logged probabilities show that its states leave out something. Leave method unset"
HOLD_OUT = "Judge it on other episodes, such as a part from log.split, or use rl.improve"


@dataclass(frozen=True, repr=False)
class Estimate:
    """A policy's estimated value, averaged over the log's first states.

    Attributes:
        interval: (low, high), or (-inf, inf) if the log cannot support the estimate.
        effective_sample_size: how many equally weighted episodes would say as much.
        episodes: how many were used. Those that shaped the policy are left out.
        method: the one that was used.
        problem: why the log cannot support the estimate, or None.
        by_step: whether the step was counted as part of the state, because endings depend on it.
        unknown_share: the discounted chance that the policy comes to an action that the log never tried, or
            to a state that it never left.
        deferred_share: the share of steps on which the policy has no advice, and follows the logger.
    """

    value: float
    interval: tuple[float, float]
    effective_sample_size: float
    episodes: int
    method: str
    confidence: float
    problem: str | None
    by_step: bool = False
    unknown_share: float = 0.0
    deferred_share: float = 0.0

    @property
    def supported(self) -> bool:
        """Whether the log holds enough of what the policy does."""
        return self.problem is None

    def __repr__(self) -> str:
        low, high = self.interval
        verdict = f"{100 * self.confidence:g}% interval {low:.4g} to {high:.4g}"
        verdict = verdict if self.supported else f"unsupported: {self.problem}"
        notes = [
            self.method + " by step" * self.by_step,
            f"effective sample size {self.effective_sample_size:,.0f} of {self.episodes:,}",
            *[f"{_percent(self.unknown_share)} rests on what the log does not show"]
            * bool(self.unknown_share),
            *[f"{_percent(self.deferred_share)} of steps follow the logger"] * (0 < self.deferred_share < 1),
        ]
        return f"Estimate({self.value:.4g}, {verdict}; {', '.join(notes)})"


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def estimate(
    experience: Experience,
    policy: Any,
    gamma: float,
    *,
    behavior: Any = None,
    method: str | None = None,
    confidence: float = 0.95,
    return_range: tuple[float, float] | None = None,
    resamples: int = 1000,
    seed: int | None = 0,
) -> Estimate:
    """Estimate what `policy` would earn, from episodes that it did not learn from.

    Episodes that were cut short are completed with the model's values, so every method estimates
    `rl.evaluate(...).start_value`. Where the log holds too little of what the policy does, or only the
    episodes that shaped it, the interval is infinite and a `SupportWarning` says why.

    Args:
        policy: an array, a dict, a table, an agent, a solution or an improvement; None stands for the logger.
            Where it gives no action, it follows the logger.
        behavior: the logger's policy, in place of the log's `behavior_probability`.
        method: "model-based", "doubly-robust", or importance sampling that is "weighted", "per-decision" or
            "ordinary". All but the first need the logger's probabilities. By default it is the first, unless
            the log shows that its states leave something out, or is too sparse for a model.
        return_range: the lowest and highest return that could occur, if the log may not show them.
        confidence, resamples, seed: of the bootstrap over episodes.
    """
    log, gamma = checked_log(experience, gamma, "estimate")
    method = None if method is None else choice("method", method, ESTIMATORS)
    confidence = number("confidence", confidence, 0.5, 0.9999)
    resamples = whole("resamples", resamples, math.ceil(round(2 / (1 - confidence), 6)), 10**7)
    seed = optional_seed(seed)
    interval = Interval(confidence, resamples, seed, checked_range(return_range))

    log, problem = _unseen_episodes(log, policy)
    log, target, defers = _read_policy(log, policy)
    behavior = None if behavior is None else _read_behavior(log, behavior)
    # Importance sampling needs no model unless episodes were cut short.
    needs_model = method in (None, *USING_A_MODEL) or len(log._cuts) > 0
    by_step, is_model_free = diagnostics.timing_of(log) if needs_model else (False, False)
    if is_model_free and (method is not None or len(log._cuts)):
        problem = problem or TOO_SPARSE
    elif is_model_free:
        method = "per-decision"
    reweighted = (
        method in (None, "model-based") and behavior is None and diagnostics.propensities_tell_more(log)
    )
    if (method is None or is_model_free) and behavior is None and log.behavior_probability is None:
        behavior = log.behavior_policy()
    if by_step:
        log, plain = diagnostics.by_step(log)
        target, defers, behavior = target[plain], defers[plain], None if behavior is None else behavior[plain]
    answer = answer_question(Question(log, gamma, target, defers, behavior), method, reweighted)
    terms = answer.terms
    if method == "model-based" and reweighted and confounding_of(answer.question) > 3:
        problem = problem or CONFOUNDED
    if problem := problem or support_problem(terms):
        warnings.warn(f"the log cannot support this estimate: {problem}", SupportWarning, stacklevel=2)
    below, above = (math.inf, math.inf) if problem else margins(terms, interval)
    return Estimate(
        terms.value,
        (terms.value - below, terms.value + above),
        terms.effective_sample_size,
        len(terms.numerators),
        answer.method,
        confidence,
        problem,
        by_step,
        min(terms.unknown, 1),
        answer.deferred_share,
    )


def checked_log(experience: Any, gamma: Any, who: str) -> tuple[Experience, float]:
    log, gamma = require_experience(experience), number("gamma", gamma, 0, 1)
    if not len(log):
        raise ValueError("the log is empty")
    log.require_episodes(who)
    if gamma == 1 and not log.terminated.any():
        raise ValueError("no episode in the log terminates, so at gamma 1 it shows no value; use gamma < 1")
    return log, gamma


def checked_range(return_range: Any) -> tuple[float, float] | None:
    if return_range is None:
        return None
    low, high = return_range
    return number("the lowest return", low), number("the highest return", high, low, above_low=True)


def _unseen_episodes(log: Experience, policy: Any) -> tuple[Experience, str | None]:
    """The episodes that did not shape the policy, and what stands against using them."""
    fitted_to = provenance_of(policy)
    if fitted_to is None:
        return log, None
    is_seen = np.logical_or.reduceat(fitted_to.holds(log._ids), log._offsets[:-1])
    if is_seen.all():
        return log, f"the policy was fitted to these episodes, so they flatter it. {HOLD_OUT}"
    log = log.episodes[~is_seen] if is_seen.any() else log
    if fitted_to.shares_episodes(log._sources[0]):
        return log, f"many of these episodes are copies of those that the policy was fitted to. {HOLD_OUT}"
    return log, None


def _read_policy(log: Experience, policy: Any) -> tuple[Experience, Floats, Bools]:
    """The log gains any actions that the policy knows and it lacks, which are then just untried."""
    known = getattr(policy, "actions", None)
    if isinstance(known, Labels) and log.has_actions and not log.legal_given:
        new = [action for action in known if action not in log.actions]
        if 0 < len(new) < len(known):
            log = log._with({"actions": Labels([*log.actions, *new], origin="table")})
    legal = log.legal if log.legal_given else np.ones_like(log.legal)
    target, defers = deferring_policy(policy, log.states, log.actions, legal, log._is_left)
    if hasattr(policy, "_left_to_logger"):
        defers |= policy._left_to_logger(log.states)
    return log, target, defers | (not log.has_actions)


def _read_behavior(log: Experience, given: Any) -> Floats:
    legal, needed = log.legal if log.legal_given else np.ones_like(log.legal), log._is_left
    behavior = policy_matrix(given, log.states, log.actions, legal, needed=needed, name="behavior")
    if (is_impossible := (behavior == 0) & (log.counts > 0)).any():
        row = int(is_impossible[log.state, log.action].argmax())
        raise ValueError(f"row {row} takes {log._describe(row)}, to which behavior gives probability 0")
    return behavior
