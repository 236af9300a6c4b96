"""Small tasks from Sutton and Barto that each isolate one effect."""

import numpy as np

from pyrltab._checks import number, whole
from pyrltab._resources import require_memory
from pyrltab._typing import frozen
from pyrltab.models.labels import MAX_LABELS, Labels
from pyrltab.models.mdp import MDP
from pyrltab.models.outcomes import checked_model, model_from_rows


class RandomWalk(MDP):
    """Examples 6.2, 7.1 and 9.1: a walk from the middle of states 1..n, ending at 0 or n + 1.

    It has one action, which moves up to `jump` states to either side, each as likely, or else to the end.
    The right exit pays 1. As in the book, the left exit pays 0 on the five-state walk and otherwise -1,
    unless `left_reward` is given.
    """

    def __init__(
        self,
        n: int = 5,
        *,
        jump: int = 1,
        left_reward: float | None = None,
        right_reward: float = 1.0,
        max_steps: float | None = None,
    ) -> None:
        n = whole("n", n, 1, MAX_LABELS - 2)
        jump = whole("jump", jump, 1, n)
        require_memory(f"a walk of {n:,} states", {"its jumps": 64 * n * jump}, "use fewer, or shorter jumps")
        if left_reward is None:
            left_reward = 0 if n == 5 else -1
        moves = np.delete(np.arange(-jump, jump + 1, dtype=np.int32), jump)
        next_state = (np.arange(n + 2, dtype=np.int32)[:, None] + moves).clip(0, n + 1).ravel()
        reward = np.zeros(len(next_state))
        reward[next_state == 0] = number("left_reward", left_reward)
        reward[next_state == n + 1] = number("right_reward", right_reward)
        columns = (
            len(moves) * np.arange(n + 3),
            np.full(len(next_state), 0.5 / jump),
            next_state,
            reward,
            None,
        )
        states, actions = Labels.range(n + 2), Labels.range(1)
        self._adopt(
            checked_model(columns, states, actions, start=(n + 1) // 2, terminal=[0, n + 1]), max_steps
        )


class Baird(MDP):
    """Example 11.1, on which off-policy TD diverges. Nothing is ever paid, and nothing ends.

    The dashed action leads to one of states 0 to 5 at random, and the solid one to state 6.

    Attributes:
        features: (7, 8), the book's. Wrap them in `Matrix(..., norm=1)` for its step sizes.
        behavior, target: (7, 2), the policy that acts and the one to evaluate.
        initial: (8,), the book's starting weights.
    """

    features = frozen(np.column_stack([np.diag([2.0] * 6 + [1]), [1] * 6 + [2]]))
    behavior = frozen(np.tile([6 / 7, 1 / 7], (7, 1)))
    target = frozen(np.tile([0.0, 1.0], (7, 1)))
    initial = frozen(np.array([1.0, 1, 1, 1, 1, 1, 10, 1]))

    def __init__(self, *, max_steps: float | None = None) -> None:
        state, next_state = np.divmod(np.arange(49), 7)
        is_solid = next_state == 6
        rows = state, is_solid, np.where(is_solid, 1, 1 / 6), next_state, 0, None
        self._adopt(model_from_rows(*rows, states=7, actions=["dashed", "solid"]), max_steps)


class ShortCorridor(MDP):
    """Example 13.1: three cells and a goal, at -1 a step. In the second cell, left and right are swapped.

    Attributes:
        features: (4, 1), by which all the cells look alike. The best policy that sees only these is random.
    """

    features = frozen(np.array([[1.0], [1], [1], [0]]))

    def __init__(self, *, max_steps: float | None = None) -> None:
        rows = [0, 0, 1, 1, 2, 2], [0, 1] * 3, 1, [0, 1, 2, 0, 1, 3], -1, None
        self._adopt(
            model_from_rows(*rows, states=4, actions=["left", "right"], start=0, terminal=[3]), max_steps
        )


class MaximizationBias(MDP):
    """Example 6.7: from A, action 0 goes left to B and action 1 ends the episode, both for nothing.

    Each of B's `n_actions` ends it with a reward drawn from N(mean, std²), so going left is a mistake.
    """

    def __init__(self, n_actions: int = 10, *, mean: float = -0.1, std: float = 1.0) -> None:
        n_actions = whole("n_actions", n_actions, 1, MAX_LABELS // 3)
        in_b = np.arange(n_actions + 2) >= 2
        model = model_from_rows(
            state=in_b,
            action=np.append([0, 1], np.arange(n_actions)),
            probability=1,
            next_state=np.append(1, np.full(n_actions + 1, 2)),
            reward=in_b * number("mean", mean),
            terminated=None,
            reward_std=in_b * number("std", std, 0),
            states=["A", "B", "end"],
            actions=max(n_actions, 2),
            start=0,
            terminal=[2],
        )
        self._adopt(model)
