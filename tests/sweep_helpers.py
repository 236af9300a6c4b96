"""Environments that worker processes can import, and a comparison of results."""

import os
import time
from pathlib import Path

import numpy as np

import pyrltab as rl


class Corridor(rl.Env):
    """Stepped in Python, with chance of its own."""

    n_states, n_actions, max_steps = 5, 2, 30

    def __init__(self, prize=1.0):
        self.prize, self.is_inside = prize, False

    def reset(self, *, seed=None):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        self.state = 0
        return 0, {}

    def step(self, action):
        self.state = max(self.state + (1 if (action == 1) != (self.random.random() < 0.2) else -1), 0)
        return self.state, self.prize * (self.state == 4), self.state == 4, False, {}


class LonelyCorridor(Corridor):
    """Lets other threads run in mid-step, and raises if one steps it meanwhile."""

    def step(self, action):
        assert not self.is_inside
        self.is_inside = True
        time.sleep(0)
        self.is_inside = False
        return super().step(action)


class Traced(rl.MDP):
    """Writes down each process that unpickles it."""

    def __setstate__(self, state):
        super().__setstate__(state)
        with Path(self.trace).open("a") as trace:
            trace.write(f"{os.getpid()}\n")


def traced(trace):
    cliff = rl.envs.CliffWalking()
    env = Traced(cliff.outcomes, cliff.n_states, cliff.n_actions, start=cliff.start)
    env.trace = str(trace)
    return env


def bandit_that_kills(fatal_seed, marker, seed):
    """Ends the process that draws one seed, the first time only."""
    if seed == fatal_seed and not os.path.exists(marker):
        Path(marker).touch()
        os._exit(1)
    return rl.envs.Bandit(seed=seed)


def assert_same_result(one, other):
    assert (one.axes, one.metrics, one.unit) == (other.axes, other.metrics, other.unit)
    for name in ("x", "seeds", "run_steps", "diverged", "tables"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))
    for metric in one.metrics:
        np.testing.assert_array_equal(one.summary(metric), other.summary(metric))
        np.testing.assert_array_equal(one.score(metric), other.score(metric))
        if one.curves and other.curves:
            np.testing.assert_array_equal(one.curves[metric], other.curves[metric])
