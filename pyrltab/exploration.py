"""How a control agent picks actions. Pass one of these as `explore=`. All range over legal actions only."""

from dataclasses import dataclass
from typing import ClassVar

from pyrltab.schedules import Schedule, ScheduleSpec, schedule_spec


class Exploration:
    """The base of the three ways to explore."""

    _explorer: ClassVar[str]

    def __post_init__(self) -> None:
        self._spec()

    def _spec(self) -> ScheduleSpec:
        raise TypeError("explore must be rl.EpsilonGreedy, rl.Softmax or rl.UCB")


@dataclass(frozen=True)
class EpsilonGreedy(Exploration):
    """With probability `epsilon` take any action, and otherwise a best one. Ties are broken at random."""

    epsilon: float | Schedule = 0.1
    _explorer: ClassVar[str] = "epsilon-greedy"

    def _spec(self) -> ScheduleSpec:
        return schedule_spec("epsilon", self.epsilon, 1)


@dataclass(frozen=True)
class Softmax(Exploration):
    """Take each action with probability proportional to exp(Q / temperature). Temperature 0 is greedy."""

    temperature: float | Schedule = 1.0
    _explorer: ClassVar[str] = "softmax"

    def _spec(self) -> ScheduleSpec:
        return schedule_spec("temperature", self.temperature, 1e300)


@dataclass(frozen=True)
class UCB(Exploration):
    """Take an untried action if there is one, and otherwise maximise Q + c * sqrt(ln N(s) / N(s, a))."""

    c: float | Schedule = 2.0
    _explorer: ClassVar[str] = "ucb"

    def _spec(self) -> ScheduleSpec:
        return schedule_spec("c", self.c, 1e100)
