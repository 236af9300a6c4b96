"""The solvers' view of an MDP: states that each own a run of choices, and one extra state for the end.

Illegal pairs are left out and terminated outcomes lead to the end, whose value is always 0, so vectors of
values have n_states + 1 entries. A policy is one choice for each state; fixing it gives a chain, which is
a model with one choice per state.
"""

import itertools
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyrltab import _solvers
from pyrltab._typing import Array, Bools, Floats, Ints
from pyrltab.solvers.threads import ThreadPool

ROUNDOFF = 2.0**-53
SMALLEST_SHARE = 1 << 16  # outcomes; less work than this does not repay waking a thread
LARGEST_SHARE = 1 << 23  # outcomes; more would keep Ctrl-C waiting


class Rounding(NamedTuple):
    """What floating point can do to a backup.

    Attributes:
        depth: the most roundings that a term of an expectation passes through.
        defect: the furthest that a row's probabilities sum from 1.
        cancelled: the most by which a choice's mean |reward| exceeds its |mean reward|.
    """

    depth: int
    defect: float = 0.0
    cancelled: float = 0.0

    def slack(self, magnitude: float) -> float:
        """A bound on the error of Tv - v, where neither Tv nor v exceeds `magnitude`.

        Only a choice near the best can affect Tv, and its reward is then at most twice the magnitude, so a
        huge penalty on a bad action costs no accuracy.
        """
        return ((self.depth + 11) * ROUNDOFF + 3 * self.defect) * magnitude + self.reward_error

    @property
    def reward_error(self) -> float:
        return (8 * ROUNDOFF + self.defect) * self.cancelled


class Change(NamedTuple):
    """The least and greatest change that a sweep made, and the largest magnitude that it wrote."""

    low: float
    high: float
    magnitude: float

    @property
    def largest(self) -> float:
        return max(-self.low, self.high)

    @staticmethod
    def over(parts: list[tuple[float, float, float]]) -> "Change":
        if len(parts) == 1:
            return Change(*parts[0])
        lows, highs, magnitudes = zip(*parts, strict=True)
        return Change(min(lows), max(highs), max(magnitudes))


class Model:
    """Choices by state and outcomes by choice, each laid end to end."""

    def __init__(
        self,
        first_choice: Ints,
        first_outcome: Ints,
        target: Ints,
        weight: Floats,
        reward: Floats,
        pool: ThreadPool,
    ) -> None:
        self.first_choice, self.first_outcome = first_choice, first_outcome
        self.target, self.weight, self.reward, self.pool = target, weight, reward, pool
        self.n_states, self.n_choices, self.n_outcomes = len(first_choice) - 1, len(reward), len(target)
        self.rows = _solvers.Rows(first_choice, first_outcome, target, weight, reward)

    def with_reward(self, reward: Floats) -> "Model":
        return Model(self.first_choice, self.first_outcome, self.target, self.weight, reward, self.pool)

    @cached_property
    def owner(self) -> Ints:
        """The state of each choice."""
        return np.repeat(np.arange(self.n_states, dtype=np.int32), np.diff(self.first_choice))

    @cached_property
    def ends(self) -> bool:
        return bool(self.target.max() == self.n_states)

    @cached_property
    def predecessors(self) -> _solvers.Predecessors:
        return _solvers.Predecessors(self.rows, self.owner)

    @cached_property
    def shares(self) -> list[tuple[int, int]]:
        """Ranges of states to hand to threads, of about equal work."""
        threads = max(1, min(self.pool.threads, self.n_outcomes // SMALLEST_SHARE))
        return self.divide(threads * math.ceil((self.n_outcomes + 1) / (threads * LARGEST_SHARE)))

    @cached_property
    def serial_shares(self) -> list[tuple[int, int]]:
        """The fewest ranges that let Ctrl-C through."""
        return self.divide(1 + self.n_outcomes // LARGEST_SHARE)

    def divide(self, count: int) -> list[tuple[int, int]]:
        if count == 1:
            return [(0, self.n_states)]
        choices = np.searchsorted(self.first_outcome, np.arange(count) * self.n_outcomes // count)
        cuts = {*np.searchsorted(self.first_choice, choices).tolist(), self.n_states}
        return list(itertools.pairwise(sorted(cuts)))

    def run(self, kernel: Callable[..., Any], *args: Any) -> list[Any]:
        """A kernel over every state. What it writes for one state must not affect another's."""
        return self.pool.map(kernel, self.shares, self.rows, *args)

    def zeros(self) -> Floats:
        return np.zeros(self.n_states + 1)

    def improve(self, gamma: float, v: Floats, out: Floats, greedy: Ints, q: Floats | None = None) -> Change:
        """out = Tv, `greedy` the choices that attain it, and `q` the value of every choice."""
        return Change.over(self.run(_solvers.improve, gamma, v, out, greedy, q))

    def follow(self, gamma: float, v: Floats, out: Floats) -> Change:
        """out = r + gamma P v, for a chain."""
        return Change.over(self.run(_solvers.follow, gamma, v, out))

    def choice_values(self, gamma: float, v: Floats) -> Floats:
        q = np.empty(self.n_choices)
        self.run(_solvers.choice_values, gamma, v, q)
        return q

    def advantages(self, gamma: float, v: Floats) -> tuple[Floats, Floats]:
        """q - v for every choice, and the sum of its terms' magnitudes, to which rounding is proportional."""
        net, gross = np.empty(self.n_choices), np.empty(self.n_choices)
        self.run(_solvers.advantages, gamma, v, net, gross)
        return net, gross

    def components(self) -> Ints:
        """For each state, and the end, one member of its strong component."""
        order, starts = _solvers.strong_components(self.rows)
        labels = np.full(self.n_states + 1, self.n_states, np.int32)
        labels[order] = np.repeat(order[starts[:-1]], np.diff(starts))
        return labels

    def choices_of(self, states: Ints) -> tuple[Ints, Ints]:
        """Their choices end to end, and where each state's begin among those."""
        counts, first = (
            self.first_choice[states + 1] - self.first_choice[states],
            np.zeros(len(states) + 1, np.int64),
        )
        np.cumsum(counts, out=first[1:])
        choices = np.repeat(self.first_choice[states] - first[:-1], counts)
        choices += np.arange(len(choices))
        return choices, first

    def only(self, choices: Ints) -> "Model":
        """The same states with only these choices, which are in order."""
        return self.take(choices, np.searchsorted(choices, self.first_choice))

    def best(self, by_choice: Floats) -> Ints:
        """Each state's first choice with the greatest entry."""
        greedy = np.empty(self.n_states, np.int64)
        self.run(_solvers.best_choices, by_choice, greedy)
        return greedy

    @cached_property
    def myopic(self) -> Ints:
        """The policy that takes the best reward at once."""
        return self.best(self.reward)

    def mask(self, choices: Ints) -> Bools:
        chosen = np.zeros(self.n_choices, np.bool_)
        chosen[choices] = True
        return chosen

    def take(self, choices: Ints, first_choice: Ints, rename: Ints | None = None) -> "Model":
        """A new model of these choices, divided among its states by `first_choice`."""
        offsets = _solvers.gathered_offsets(self.rows, choices)
        columns = np.empty(offsets[-1], np.int32), np.empty(offsets[-1]), np.empty(len(choices))
        model = Model(first_choice, offsets, *columns, self.pool)
        self.pool.map(_solvers.gather, model.shares, self.rows, choices, rename, model.rows)
        return model

    def merged(self, group: Ints, kept: Bools) -> tuple["Model", Ints]:
        """The model with a state for each group, of which the end's is the last, and its choices."""
        choices = np.flatnonzero(kept)
        owners = group[self.owner[choices]]
        choices = choices[np.argsort(owners, kind="stable")]
        first_choice = np.append(0, np.cumsum(np.bincount(owners, minlength=group[-1]))).astype(np.int64)
        return self.take(choices, first_choice, group), choices

    def cut(self, outcomes: Bools) -> "Model":
        """This model, but with some outcomes leading to the end."""
        target = np.where(outcomes, np.int32(self.n_states), self.target)
        return Model(self.first_choice, self.first_outcome, target, self.weight, self.reward, self.pool)

    def chain(self, policy: Ints) -> "Model":
        return self.take(policy, self.one_each)

    @cached_property
    def one_each(self) -> Ints:
        return np.arange(self.n_states + 1, dtype=np.int64)

    def mixture(self, probability: Floats) -> "Model":
        """The chain of a policy that gives a probability to each choice."""
        choices = np.flatnonzero(probability)
        if len(choices) == self.n_states:
            return self.chain(choices)
        parts = self.only(choices)
        parts.weight *= np.repeat(probability[choices], np.diff(parts.first_outcome))
        paid = probability[choices] * parts.reward
        reward, gross = (np.add.reduceat(terms, parts.first_choice[:-1]) for terms in (paid, np.abs(paid)))
        reward[np.abs(reward) < 16 * ROUNDOFF * gross] = 0
        offsets = parts.first_outcome[parts.first_choice]
        return Model(self.one_each, offsets, parts.target, parts.weight, reward, self.pool)

    def ended_at(self, states: Array) -> "Model":
        """This model, but with the episode ending for no reward in some states."""
        is_last = np.zeros(self.n_states, np.bool_)
        is_last[states] = True
        is_last = is_last if self.n_choices == self.n_states else is_last[self.owner]
        ended = self.cut(np.repeat(is_last, np.diff(self.first_outcome)))
        return ended.with_reward(np.where(is_last, 0, self.reward))

    def surviving(self, chances: Floats) -> "Model":
        """This model, but each choice has only a chance of going on, and otherwise ends."""
        ends, kept = self.first_outcome[1:], self.weight * np.repeat(chances, np.diff(self.first_outcome))
        target, weight = np.insert(self.target, ends, self.n_states), np.insert(kept, ends, 1 - chances)
        offsets = np.append([0], np.cumsum(weight > 0))[self.first_outcome + np.arange(self.n_choices + 1)]
        return Model(
            self.first_choice, offsets, target[weight > 0], weight[weight > 0], self.reward, self.pool
        )

    def stopping(self, chances: Array) -> "Model":
        """This chain, but each state has a chance of ending it for a reward of 1, and nothing else pays."""
        rewards = chances.astype(np.float64)
        return self.surviving(1 - rewards).with_reward(rewards)

    def reversed(self) -> "Model":
        """The transpose of a chain, which carries probability forwards. It has no rewards."""
        return Model(self.first_choice, *_solvers.reverse(self.rows), np.zeros(self.n_states), self.pool)

    def steps_to(self, goals: Any, allowed: Bools | None = None) -> Ints:
        """The fewest steps from each state, and from the end, to one of the goals; -1 if there is no way."""
        return self.predecessors.search(np.asarray(goals, np.int64), allowed)[1]


class MovingChain:
    """The chain of a policy that changes a few states at a time. It may hold zero weights: only sweep it."""

    def __init__(self, model: Model, policy: Ints) -> None:
        self._model = model
        self._build(policy)

    def _build(self, policy: Ints) -> None:
        model, offsets = self._model, _solvers.roomy_offsets(self._model.rows, policy)
        columns = np.empty(offsets[-1], np.int32), np.empty(offsets[-1]), np.empty(model.n_states)
        self.chain = Model(model.one_each, offsets, *columns, model.pool)
        self._held = np.full(model.n_states, -1, np.int64)
        self.move_to(policy)

    def move_to(self, policy: Ints) -> int:
        """Return the number of states whose choice changed."""
        model, changed = self._model, int(np.count_nonzero(policy != self._held))
        ranges = self.chain.shares if changed * 16 > model.n_states else self.chain.serial_shares
        if changed and not all(
            model.pool.map(_solvers.refill, ranges, model.rows, policy, self._held, self.chain.rows)
        ):
            self._build(policy)
        return changed


class Overflow(ValueError):
    """Values beyond the range of floating point."""


def require_finite(magnitude: float) -> None:
    if not math.isfinite(magnitude):
        raise Overflow("the values are too large for floating point; scale the rewards down or lower gamma")
