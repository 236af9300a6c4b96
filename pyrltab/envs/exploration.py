"""Tasks in which exploring at random does not find the reward."""

import numpy as np

from pyrltab._checks import whole
from pyrltab.models.labels import Labels
from pyrltab.models.mdp import MDP
from pyrltab.models.outcomes import model_from_rows


class RiverSwim(MDP):
    """A chain with a small reward at the start, and a large one upstream (Strehl and Littman, 2008).

    Swimming left always works, and in the first state pays 0.005. Swimming right mostly goes nowhere, and in
    the last state pays 1. With `max_steps=None` the task never ends.
    """

    def __init__(self, n: int = 6, *, max_steps: float | None = 20) -> None:
        n = whole("n", n, 2, 10**7)
        state = np.arange(n).repeat(4)
        action, move = np.tile([0, 1, 1, 1], n), np.tile([-1, -1, 0, 1], n)
        chance = np.tile([1, 0.05, 0.6, 0.35], (n, 1))
        chance[0], chance[-1] = (1, 0, 0.4, 0.6), (1, 0.4, 0.6, 0)
        reward = 0.005 * ((state == 0) & (action == 0)) + ((state == n - 1) & (action == 1))
        rows = state, action, chance.ravel(), (state + move).clip(0, n - 1), reward, None
        self._adopt(model_from_rows(*rows, states=n, actions=["left", "right"], start=0), max_steps)


class DeepSea(MDP):
    """A dive of `size` steps, each down and to the left or right (Osband et al., 2020).

    Going right costs 0.01 / size, and going right at every step pays 1 at the end. In each (row, column),
    `seed` decides which of the two actions goes right, so that no habit finds the reward.
    """

    def __init__(self, size: int = 10, *, seed: int | None = 0) -> None:
        size = whole("size", size, 1, 3000)
        row, column, action = np.indices((size, size, 2)).reshape(3, -1)
        goes_right = action == np.random.default_rng(seed).integers(2, size=size * size).repeat(2)
        following = (row + 1).clip(max=size - 1) * size + (column + 2 * goes_right - 1).clip(0, size - 1)
        reward = goes_right * ((column == size - 1) - 0.01 / size)
        rows = row * size + column, action, 1, following, reward, row == size - 1
        self._adopt(
            model_from_rows(*rows, states=Labels.product(range(size), range(size)), actions=2, start=0)
        )
