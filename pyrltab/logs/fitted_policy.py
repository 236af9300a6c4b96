"""A policy's values in the model of a log, and how much they owe to each row."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyrltab._typing import Bools, Floats, Ints
from pyrltab.logs.experience import Experience
from pyrltab.logs.model import estimated_model
from pyrltab.solvers.chains import chain_values
from pyrltab.solvers.linear import Equations
from pyrltab.solvers.model import Model
from pyrltab.solvers.threads import ThreadPool
from pyrltab.solvers.view import View


class LogModel:
    """The model of a log, in which many policies can be valued.

    Attributes:
        is_tried: (S, A), the pairs whose rows the model uses.
        logged: (S, A), the logger's shares; where the model uses no row, any legal actions.
    """

    def __init__(self, log: Experience, gamma: float) -> None:
        self.log, self.gamma = log, gamma
        self.mdp = estimated_model(log, must_end=gamma == 1)
        self.view = View(self.mdp, ThreadPool())
        self.is_dead_end: Bools = self.mdp._is_unknown
        self.is_tried: Bools = (log.counts > 0) & ~self.is_dead_end[:, None]
        rows = np.where(self.is_tried.any(axis=1, keepdims=True), log.counts, self.mdp.legal)
        self.logged: Floats = rows / rows.sum(axis=1, keepdims=True)

    def chain(self, policy: Floats) -> Model:
        return self.view.model.mixture(self.view.by_choice(policy))


class Reliance(NamedTuple):
    """What a weighted sum of the model's values rests on.

    Attributes:
        row_weights: how much the sum moves with each row's reward.
        errors: each episode's first-order effect on the sum. They add up to 0.
        hidden_variance: that of the pairs with a single row, whose error does not show.
        unknown: the discounted chance that the policy comes to need what the log does not hold.
        untried: the part of that which is due to untried actions, and not to states that were never left.
        deferred: the share of its steps on which it leaves the choice to the logger.
    """

    row_weights: Floats
    errors: Floats
    hidden_variance: float
    unknown: float
    untried: float
    deferred: float


class FittedPolicy:
    """The logger chooses in the states where the policy `defers`, and in place of an untried action."""

    def __init__(self, model: LogModel, target: Floats, defers: Bools) -> None:
        self.model, self._defers = model, defers & model.is_tried.any(axis=1)
        chosen = target * (model.is_tried & ~defers[:, None])
        self._untried = np.where(model.is_tried.any(axis=1) & ~defers, 1 - chosen.sum(axis=1), 0)
        self._untried[self._untried < 1e-9] = 0
        self._follow(chosen)
        # One logged step that stayed put is enough to trap a policy in the model.
        if model.gamma == 1 and (is_trapped := self._chain.steps_to([len(target)])[:-1] < 0).any():
            self._untried[is_trapped & ~defers], chosen[is_trapped] = 1, 0
            self._follow(chosen)
        self._equations = Equations(self._chain, model.gamma).make_accurate()
        self._values = self._equations.values(self._chain.reward)
        self.v: Floats = self._values[:-1]

    def _follow(self, chosen: Floats) -> None:
        self._by_logger = np.maximum(1 - chosen.sum(axis=1), 0)
        self._by_logger[self._by_logger < 1e-9] = 0
        self._policy = chosen + self._by_logger[:, None] * self.model.logged
        self._chain = self.model.chain(self._policy)

    @cached_property
    def q(self) -> Floats:
        view = self.model.view
        return view.by_pair(view.model.choice_values(self.model.gamma, self._values), 0)

    @cached_property
    def targets(self) -> Floats:
        """Each row's reward plus the value of where it led."""
        log = self.model.log
        return np.asarray(log.reward + np.where(log.terminated, 0, self.model.gamma * self.v[log.next_state]))

    @cached_property
    def td_errors(self) -> Floats:
        return np.asarray(self.targets - self.q.take(self.model.log._pairs))

    @cached_property
    def pooled_variance(self) -> float:
        """That of a row's error, for the pairs with too few rows to show their own."""
        freedom = len(self.model.log) - np.count_nonzero(self.model.log.counts)
        return float(np.square(self.td_errors).sum() / freedom if freedom else self.targets.var())

    def reliance(self, states: Ints, weights: Floats) -> Reliance:
        """The makeup of sum(weights * v[states])."""
        model, log = self.model, self.model.log
        start = np.bincount(states, weights, log.n_states).astype(np.float64)
        occupancy, counts = self._equations.visits(start), np.maximum(log.counts, 1)
        by_pair = occupancy[:, None] * self._policy * model.is_tried / counts
        # The n rows of a pair fix their own mean, which leaves their errors too small.
        widened = by_pair * np.sqrt(counts / np.maximum(counts - 1, 1))
        errors = widened.take(log._pairs) * self.td_errors
        if self._by_logger[log._is_left].any():  # the logger's shares are estimates too
            advantages = (self.q - (self.q * model.logged).sum(axis=1, keepdims=True)) * model.is_tried
            by_state = occupancy * self._by_logger / np.maximum(log.counts.sum(axis=1), 1)
            errors += (by_state[:, None] * advantages).take(log._pairs)
        unknown = self._unknown(start, occupancy)
        return Reliance(
            by_pair.take(log._pairs),
            np.add.reduceat(errors, log._offsets[:-1]),
            float(self.pooled_variance * np.square(by_pair[log.counts == 1]).sum()),
            unknown,
            max(unknown - float(occupancy[model.is_dead_end].sum()), 0),
            float(occupancy[self._defers].sum() / max(occupancy.sum(), 1e-300)),
        )

    def _unknown(self, start: Floats, occupancy: Floats) -> float:
        chances = np.where(self.model.is_dead_end, 1, self._untried)
        visits = float((occupancy * chances).sum())
        if visits <= 0.001 * start.sum():  # so that the chance of any visit is all but their number
            return visits
        return float((start * chain_values(self._chain.stopping(chances), self.model.gamma)[:-1]).sum())
