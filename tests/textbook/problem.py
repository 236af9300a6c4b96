"""What every loop is given: steps, a discount, step sizes and a policy."""

from collections import Counter
from typing import NamedTuple

import numpy as np


class Step(NamedTuple):
    """An episode is a list of these. One whose last step is not terminated was truncated."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    chance: float = 1.0  # of the action, under the policy that took it


class Problem:
    """`alpha` is a number, None for 1/N, or a function of the time that `alpha.by` names."""

    def __init__(self, legal, gamma, alpha, policy, off_policy=False):
        self.legal, self.gamma, self.alpha, self.off_policy = legal, gamma, alpha, off_policy
        self._policy = policy
        self.steps, self.episodes, self.updates, self.tries = 0, 0, Counter(), np.zeros(legal.shape)

    def run(self, episode):
        """The steps with their times, while the clocks advance."""
        for t, step in enumerate(episode):
            self.tries[step.state, step.action] += 1
            yield t, step
            self.steps += 1
        self.episodes += 1

    def exploration(self, value, state):
        """As it stands for the next action to be chosen."""
        times = {"step": self.tries.sum(), "episode": self.episodes, "visit": self.tries[state].sum()}
        return value(times[value.by]) if callable(value) else value

    def step_size(self, cell):
        """Counts an update of the cell."""
        times = {"step": self.steps, "episode": self.episodes, "visit": self.updates[cell]}
        self.updates[cell] += 1
        if self.alpha is None:
            return 1 / self.updates[cell]
        return self.alpha(times[self.alpha.by]) if callable(self.alpha) else self.alpha

    def policy(self, q, state):
        return self._policy(self, q, state)

    def ratio(self, table, step):
        return self.policy(table, step.state)[step.action] / step.chance if self.off_policy else 1.0

    def best(self, q, state):
        return q[state, self.legal[state]].max()

    def greedy(self, q, state):
        """The greedy policy. Values that are equal on paper tie, whatever rounding did to them."""
        best = self.best(q, state)
        return evenly(self.legal[state] & (best - q[state] <= 1e-10 * max(abs(best), 1)))

    def expected(self, table, state):
        """A state's value under the policy, from either kind of table."""
        return table[state] if table.ndim == 1 else self.policy(table, state) @ table[state]

    def tail(self, table, step):
        """What follows an episode's last step."""
        return 0.0 if step.terminated else self.expected(table, step.next_state)


def cell(table, step):
    return step.state if table.ndim == 1 else (step.state, step.action)


def evenly(flags):
    return flags / flags.sum()


def among_best(scores, legal):
    return evenly(legal & (scores == scores[legal].max()))


def fixed(probabilities):
    return lambda problem, q, state: probabilities[state]


def epsilon_greedy(epsilon):
    def policy(problem, q, state):
        legal, chance = problem.legal[state], problem.exploration(epsilon, state)
        return chance * evenly(legal) + (1 - chance) * among_best(q[state], legal)

    return policy


def softmax(temperature):
    def policy(problem, q, state):
        legal, heat = problem.legal[state], problem.exploration(temperature, state)
        gaps = np.where(legal, q[state] - problem.best(q, state), -np.inf)
        return evenly(np.exp(gaps / heat)) if heat else among_best(q[state], legal)

    return policy


def ucb(c):
    def policy(problem, q, state):
        legal, tries = problem.legal[state], problem.tries[state]
        if (untried := legal & (tries == 0)).any():
            return evenly(untried)
        weight = problem.exploration(c, state)
        return among_best(q[state] + weight * np.sqrt(np.log(tries.sum()) / np.maximum(tries, 1)), legal)

    return policy
