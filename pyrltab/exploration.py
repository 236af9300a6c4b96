"""How a control agent picks actions. Pass one of these as `explore=`. All range over legal actions only."""

from dataclasses import dataclass
from typing import ClassVar

from pyrltab.schedules import Plan, Schedule, plan_of


class Exploration:
    """The base of the three ways to explore."""

    _acting: ClassVar[str]

    def __post_init__(self) -> None:
        self._plan()

    def _plan(self) -> Plan:
        raise TypeError("explore must be rl.EpsilonGreedy, rl.Softmax or rl.UCB")


@dataclass(frozen=True)
class EpsilonGreedy(Exploration):
    """With probability `epsilon` take any action, and otherwise a best one. Ties are broken at random."""

    epsilon: float | Schedule = 0.1
    _acting: ClassVar[str] = "epsilon-greedy"

    def _plan(self) -> Plan:
        return plan_of("epsilon", self.epsilon, 1)


@dataclass(frozen=True)
class Softmax(Exploration):
    """Take each action with probability proportional to exp(Q / temperature). Temperature 0 is greedy."""

    temperature: float | Schedule = 1.0
    _acting: ClassVar[str] = "softmax"

    def _plan(self) -> Plan:
        return plan_of("temperature", self.temperature, 1e300)


@dataclass(frozen=True)
class UCB(Exploration):
    """Take an untried action if there is one, and otherwise maximise Q + c * sqrt(ln N(s) / N(s, a))."""

    c: float | Schedule = 2.0
    _acting: ClassVar[str] = "ucb"

    def _plan(self) -> Plan:
        return plan_of("c", self.c, 1e100)
