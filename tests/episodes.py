"""Random episodes, and the ways to hand them to an agent."""

from typing import NamedTuple

import numpy as np
from textbook.problem import Step

import pyrltab as rl


class Sample(NamedTuple):
    legal: np.ndarray
    behavior: np.ndarray
    target: np.ndarray
    episodes: list


def random_sample(seed, n_states=5, n_actions=3, *, episodes=6, longest=12, truncates=0.4):
    """Episodes through random states. Every other seed has illegal actions."""
    random = np.random.default_rng(seed)
    shape = n_states, n_actions
    sure = np.arange(n_actions) == random.integers(n_actions, size=(n_states, 1))
    legal = sure | (random.random(shape) < (0.6 if seed % 2 else 1))
    behavior = legal * random.uniform(0.5, 1, shape)
    target = legal * random.uniform(0.5, 1, shape) * (sure | (random.random(shape) < 0.8))
    behavior, target = (policy / policy.sum(axis=1, keepdims=True) for policy in (behavior, target))

    def episode():
        length = random.integers(1 + longest // 20, longest + 1)
        states = random.integers(n_states, size=length + 1).tolist()
        actions = (behavior[states[:-1]].cumsum(axis=1) > random.random((length, 1))).argmax(axis=1).tolist()
        ends = random.random() >= truncates
        return [
            Step(s, a, random.normal(), states[t + 1], ends and t + 1 == length, behavior[s, a])
            for t, (s, a) in enumerate(zip(states, actions, strict=False))
        ]

    return Sample(legal, behavior, target, [episode() for _ in range(episodes)])


def episodes_of(log):
    """A recorded log's episodes. The last is taken to be truncated if it is open."""
    columns = log.state, log.action, log.reward, log.next_state, log.terminated, log.behavior_probability
    steps = list(map(Step, *(column.tolist() for column in columns)))
    ends = sorted({*(np.flatnonzero(log.terminated | log.truncated) + 1), len(log)})
    return [steps[begin:end] for begin, end in zip([0, *ends], ends, strict=False)]


def feed(agent, episodes, *, chances=False):
    for episode in episodes:
        for t, step in enumerate(episode, 1):
            agent.update(*step[:5], t == len(episode), behavior_probability=step.chance if chances else None)
    return agent


def log_of(rows, **options):
    """From rows of (state, action, reward, next_state, terminated), with or without truncated."""
    return rl.Experience.from_arrays(*zip(*rows, strict=True), **options)


def logged(episodes, *, chances=False, **options):
    rows = [(*step[:5], t == len(episode)) for episode in episodes for t, step in enumerate(episode, 1)]
    if chances:
        options["behavior_probability"] = [step.chance for episode in episodes for step in episode]
    return log_of(rows, **options)
