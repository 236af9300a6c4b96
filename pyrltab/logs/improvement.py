"""`rl.improve`: a policy that departs from the logger only where the log supports it."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyrltab._checks import optional_seed
from pyrltab._typing import Array, Bools, Floats, Ints
from pyrltab.logs import diagnostics
from pyrltab.logs.advice import advise, no_advice
from pyrltab.logs.answers import TOO_SPARSE, Answer, answer_question, support_problem
from pyrltab.logs.estimate import Estimate, checked_log, checked_range
from pyrltab.logs.estimators import ESTIMATORS, Question, Terms
from pyrltab.logs.experience import Experience
from pyrltab.logs.fitted_policy import LogModel
from pyrltab.logs.intervals import Interval, margins
from pyrltab.models.labels import Labels
from pyrltab.models.provenance import Provenance
from pyrltab.solvers.results import ByLabel

CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False, repr=False)
class Improvement(ByLabel):
    """The result of `rl.improve`. It can be passed wherever a policy is.

    Attributes:
        policy: (S, A) probabilities. They are the logger's wherever the log shows nothing better, and
            uniform in a state that it never left. A logger that saw more than the state may beat its own
            shares, so where there is no advice, let it go on deciding.
        gain: an `Estimate` of how much more the policy earns than the logger.
        advice: (S,), the action that took the place of worse ones; -1 where there is no advice.
        logged: (S, A), the logger's shares.
        counts: (S, A), the rows that hold each pair.
        advantage: (S,), by how much the advised action seemed to beat the logger's mix in that state.
        states, actions: the log's labels.
    """

    policy: Floats
    gain: Estimate
    advice: Ints
    logged: Floats
    counts: Ints
    advantage: Floats
    gamma: float
    _sources: tuple[Provenance, ...]

    @property
    def _is_unseen(self) -> Bools:
        return np.asarray(~self.counts.any(axis=1))

    def _left_to_logger(self, states: Labels) -> Bools:
        """Those with no advice, if the logger saw more than the state and so is more than its shares."""
        is_left = np.zeros(len(states) + 1, np.bool_)
        if self.gain.method == "doubly-robust":
            is_left[[states.find(self.states[at]) for at in np.flatnonzero(self.advice < 0).tolist()]] = True
        return is_left[:-1]

    def action(self, state: Any) -> Any:
        """The label of the advised action; None where there is no advice, as in a state not in the log."""
        at = self.states.find(state)
        return None if at < 0 else self._label(self.advice[at])

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw what changed, and on how many rows. See `rl.plots.improvement`."""
        from pyrltab.plots import improvement

        return improvement(self, ax=ax, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the improvement to a file for `rl.load`."""
        from pyrltab.io import archive
        from pyrltab.logs.codec import pack_improvement

        archive.write(path, "improvement", *pack_improvement(self))

    def _of_advice(self, by_pair: Array) -> Array:
        """Each state's entry for its advised action, or 0."""
        return np.where(self.advice >= 0, by_pair[np.arange(len(by_pair)), self.advice], 0)

    def _numbers(self) -> dict[str, Array]:
        return {
            "rows": self._of_advice(self.counts),
            "state_rows": self.counts.sum(axis=1),
            "old_share": self._of_advice(self.logged),
            "new_share": self._of_advice(self.policy),
            "advantage": self.advantage,
        }

    def _by_worth(self) -> Ints:
        """The states with advice, from the one where it seems to gain most."""
        advised = np.flatnonzero(self.advice >= 0)
        return advised[np.argsort(-(self.counts.sum(axis=1) * self.advantage)[advised], kind="stable")]

    def _instead_of(self, state: int) -> str:
        dropped = np.flatnonzero(self.policy[state] < self.logged[state])
        return "; ".join(str(self.actions[at]) for at in dropped.tolist())

    def _columns(self) -> dict[str, Any]:
        from pyrltab.io.writing import WithGaps

        advised, codes = np.flatnonzero(self.advice >= 0), np.zeros(len(self.advice), np.int64)
        texts: dict[str | None, int] = {None: 0}
        codes[advised] = [texts.setdefault(self._instead_of(at), len(texts)) for at in advised.tolist()]
        return (
            super()._columns()
            | {"action": self.advice, "instead_of": WithGaps(codes, list(texts))}
            | self._numbers()
        )

    def __repr__(self) -> str:
        advised, left = np.count_nonzero(self.advice >= 0), np.count_nonzero(~self._is_unseen)
        return f"Improvement(advice in {advised:,} of the {left:,} states with rows, gain={self.gain!r})"


def improve(
    experience: Experience,
    gamma: float,
    *,
    return_range: tuple[float, float] | None = None,
    seed: int | None = 0,
) -> Improvement:
    """A policy that is safe to follow in place of the logger, with an interval for what it gains.

    In each state, the action with the best lower bound on its value takes the share of every action that
    falls below that bound. The gain is cross-fitted: the same is done on each half of the episodes, and
    judged on the other half.

    Args:
        return_range: the lowest and highest return that could occur, if the log may not show them.
        seed: fixes the halves. Like `return_range`, it affects only the gain.
    """
    log, gamma = checked_log(experience, gamma, "improve")
    if not log.has_actions:
        raise ValueError("this log has no actions, so there is no policy to improve")
    seed = optional_seed(seed)
    whole_log = _Part(log, gamma, diagnostics.timing_of(log), diagnostics.propensities_tell_more(log))
    fit = whole_log.advice
    gain, is_harmful = _gain(whole_log, Interval(CONFIDENCE, 400, seed, checked_range(return_range)))
    if is_harmful:
        fit = no_advice(log)
        gain = replace(gain, value=0.0, interval=(0.0, 0.0), problem=None, deferred_share=1.0)
    legal = np.where(log.legal.any(axis=1, keepdims=True) & log.legal_given, log.legal, True)
    policy = np.where(log._is_left[:, None], fit.policy, legal / legal.sum(axis=1, keepdims=True))
    evidence = log.behavior_policy(), log.counts, fit.advantage
    return Improvement(log.states, log.actions, policy, gain, fit.action, *evidence, gamma, log._sources)


class _Part:
    """Some episodes with their model, which gives advice and judges that of other episodes."""

    def __init__(self, log: Experience, gamma: float, timing: diagnostics.Timing, reweighted: bool) -> None:
        self.log, self.gamma, self.timing, self.reweighted = log, gamma, timing, reweighted
        self._plain: Ints
        modelled, self._plain = diagnostics.by_step(log) if timing.by_step else (log, np.arange(log.n_states))
        self._model = LogModel(modelled, gamma)
        self.advice = advise(log, self._model, self._plain, reweighted)

    def judge(self, other: "_Part", method: str | None) -> Answer:
        log, plain = self.log, self._plain
        behavior = log.behavior_policy()[plain] if log.behavior_probability is None else None
        # A logger that saw more than the state is more than its shares.
        defers = other.advice.action < 0 if self.reweighted else ~other.log._is_left
        question = Question(self._model.log, self.gamma, other.advice.policy[plain], defers[plain], behavior)
        question.log_model = self._model
        return answer_question(question, method, self.reweighted)


def _gain(part: _Part, interval: Interval) -> tuple[Estimate, bool]:
    """The halves' policies saw half the rows, and tend to gain less than the whole log's policy.

    So the interval reaches up to that policy's gain on its own rows, which tends to be too high. If
    even that is below 0, the advice was misled by states that leave something out, and is harmful.
    """
    log, (by_step, is_model_free) = part.log, part.timing
    whole_log = part.judge(part, "per-decision" if is_model_free else None)
    method, episodes, own = whole_log.method, len(log._offsets) - 1, _difference(whole_log)
    value, size, low, high = own.value, 0.0, -math.inf, math.inf
    halves = log.split(0.5, interval.seed) if episodes > 1 else ()
    if not halves or (part.gamma == 1 and not all(half.terminated.any() for half in halves)):
        problem: str | None = "it has too few whole episodes to fit a policy on some and judge it on others"
    else:
        first, second = (_Part(half, part.gamma, part.timing, part.reweighted) for half in halves)
        gains = [_difference(second.judge(first, method)), _difference(first.judge(second, method))]
        value = (gains[0].value + gains[1].value) / 2
        size = gains[0].effective_sample_size + gains[1].effective_sample_size
        problem = support_problem(own._replace(effective_sample_size=size))
        problem = TOO_SPARSE if is_model_free and len(log._cuts) else problem
    if problem is None:
        # Where a half's policy wants an untried action it is judged as the logger, which claims no gain.
        judged = [gain._replace(unknown=min(gain.unknown - gain.untried, 1)) for gain in gains]
        # Each half shaped the policy that the other judges, so their errors may go together.
        below, above = np.mean([margins(gain, interval) for gain in judged], axis=0).tolist()
        low, high = value - below, max(value + above, own.value + margins(own, interval)[1])
    shares = min(own.unknown, 1), whole_log.deferred_share
    is_harmful = method == "doubly-robust" and own.value < 0 and support_problem(own) is None
    gain = Estimate(value, (low, high), size, episodes, method, CONFIDENCE, problem, by_step, *shares)
    return gain, is_harmful


def _difference(answer: Answer) -> Terms:
    """A policy's terms less the logger's. Either may rest on states that were never left."""
    own, terms = answer.question, answer.terms
    logger = Question(own.log, own.gamma, own.target, np.ones_like(own.defers), None)
    logger.log_model = own.log_model
    baseline = ESTIMATORS[answer.method](logger)
    return terms._replace(
        numerators=terms.numerators - baseline.numerators,
        unknown=max(terms.unknown, baseline.unknown + terms.untried),
        weights=np.abs(terms.weights - baseline.weights),
    )
