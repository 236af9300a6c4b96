"""Which estimator answers a question about a log, and whether the log supports the answer."""

from typing import NamedTuple

import numpy as np

from pyrltab.logs import diagnostics
from pyrltab.logs.estimators import ESTIMATORS, Question, Terms

MIN_EFFECTIVE_EPISODES = 10
MAX_UNKNOWN_SHARE = 1 / 3
TOO_SPARSE = "its endings depend on the step, and it has too few rows for a model of each state at each step"


class Answer(NamedTuple):
    question: Question
    terms: Terms
    method: str
    deferred_share: float


def answer_question(question: Question, method: str | None, reweighted: bool) -> Answer:
    """`reweighted` says that the logged probabilities tell more than the state does."""
    with np.errstate(over="ignore", invalid="ignore"):
        method, terms = (
            _chosen(question, reweighted) if method is None else (method, ESTIMATORS[method](question))
        )
    defers_in = question.defers[question.log._is_left]
    deferred = (
        float(defers_in.all()) if defers_in.all() or not defers_in.any() else question.reliance.deferred
    )
    return Answer(question, terms, method, deferred)


def _chosen(question: Question, reweighted: bool) -> tuple[str, Terms]:
    """The model serves, unless its states leave something out or it is too sparse."""
    if reweighted and (terms := _if_supported(question, "doubly-robust")):
        return "doubly-robust", terms
    weights = question.reliance.row_weights
    is_confounded = reweighted and confounding_of(question) > 2
    if is_confounded or diagnostics.errors_follow_the_past(question.model, weights, question.ratios):
        return "doubly-robust", ESTIMATORS["doubly-robust"](question)
    modelled = ESTIMATORS["model-based"](question)
    if modelled.unknown > MAX_UNKNOWN_SHARE and (terms := _if_supported(question, "per-decision")):
        return "per-decision", terms
    return "model-based", modelled


def _if_supported(question: Question, method: str) -> Terms | None:
    try:
        terms = ESTIMATORS[method](question)
    except ValueError:  # its weights overflow
        return None
    return None if support_problem(terms) else terms


def confounding_of(question: Question) -> float:
    return diagnostics.confounding(question.model, question.reliance.row_weights)


def support_problem(terms: Terms) -> str | None:
    if terms.unknown > MAX_UNKNOWN_SHARE:
        share = min(terms.unknown, 1)
        return f"about {share:.0%} of the policy's episodes take actions or routes that the log does not show"
    if round(terms.effective_sample_size, 6) < MIN_EFFECTIVE_EPISODES:
        return f"its effective sample size is {terms.effective_sample_size:.1f} episodes"
    return None
