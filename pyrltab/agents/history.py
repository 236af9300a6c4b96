"""What one call of `learn` saw."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrltab._engine import LearnCall
from pyrltab._typing import Array, Floats

if TYPE_CHECKING:
    from pyrltab.logs.experience import Experience

MAX_POINTS = 2**22


class History:
    """The result of `learn`.

    Attributes:
        returns: the undiscounted sum of rewards of each episode that ended during the call.
        steps, episodes: how many were taken and ended.
        block: episodes to an entry of `returns` and `lengths`. It is 1 up to 4,194,304 episodes; past that
            it doubles as needed, and the entries are means.
        compiled: whether the environment ran as compiled code, and was not stepped in Python.
        stopped: "budget", "callback" or "stable"; None while the call is still running.
        experience: the steps themselves, if `record=True`.
    """

    def __init__(
        self, call: LearnCall, compiled: bool, stopped: str | None, experience: "Experience | None" = None
    ) -> None:
        size, self.block, tally, self._loose_reward = call.summary()
        self.steps, self.episodes = call.steps, call.episodes
        self.compiled, self.stopped, self.experience = compiled, stopped, experience
        self._size = size
        self.returns: Floats = call.returns[:size]
        self._lengths: Floats = call.lengths[:size]
        if stopped is not None and tally["episodes"]:
            self.returns = np.append(self.returns, tally["returns"] / tally["episodes"])
            self._lengths = np.append(self._lengths, tally["lengths"] / tally["episodes"])
        elif stopped is not None and size < 2**16:
            # A view would keep the whole buffer alive.
            self.returns, self._lengths = self.returns.copy(), self._lengths.copy()

    @cached_property
    def lengths(self) -> Array:
        """The steps in each of those episodes."""
        return self._lengths.astype(np.int64) if self.block == 1 else self._lengths

    @property
    def mean_reward(self) -> float:
        """The reward per step, which is what a continuing task is judged by."""
        total = float(self.returns[: self._size].sum()) * self.block + self._loose_reward
        return total / self.steps if self.steps else float("nan")

    def plot(self, metric: str | None = None, ax: Any = None, **options: Any) -> Any:
        """Draw each episode's "return" or "length", and return the axes. See `rl.plots.learning_curve`."""
        from pyrltab.plots import learning_curve

        return learning_curve(self, metric, ax=ax, **options)

    def __repr__(self) -> str:
        recent = self.returns[-100:]
        late = f", mean of the last {len(recent)} returns {recent.mean():.6g}" if len(recent) else ""
        how = "compiled" if self.compiled else "stepped in Python"
        return f"History({self.steps:,} steps, {self.episodes:,} episodes{late}, {how})"
