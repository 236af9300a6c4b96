"""The one rule for a state that a log reaches but never leaves."""

from typing import NamedTuple, Self

import numpy as np

from pyrltab._typing import Bools, Floats


class DeadEnd(NamedTuple):
    """A state that pays `reward` at each step, and then ends the episode with probability `ending`.

    Let w be the log's worst cost, and T all its costs along the way plus its worst final one. No value is
    below -w / (1 - gamma), and no route through the log's rows costs more than T. A dead end pays -2w a
    step for T / w steps on average, which puts it below the tighter of the two bounds at every gamma.
    Without costs it is worth 0.
    """

    reward: float
    ending: float

    @classmethod
    def of(cls, reward: Floats, terminated: Bools) -> Self:
        worst = float(reward.min(initial=0.0))
        if worst == 0:
            return cls(0.0, 1.0)
        shares = np.minimum(reward, 0.0) / worst
        steps = shares.sum(where=~terminated) + shares.max(where=terminated, initial=0.0)
        return cls(2 * worst, 1 / float(steps))

    def value(self, gamma: float) -> float:
        return self.reward / (1 - gamma + gamma * self.ending)
