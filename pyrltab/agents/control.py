"""Agents that learn how to act, one step at a time."""

from dataclasses import replace
from typing import Any, ClassVar, Self, Unpack

import numpy as np

from pyrltab._checks import number, unknown_attribute
from pyrltab._typing import Ints, frozen
from pyrltab.agents.base import Agent, Options
from pyrltab.exploration import UCB, EpsilonGreedy, Exploration, Softmax
from pyrltab.models.provenance import joined, marked
from pyrltab.schedules import Schedule

MOST_SOURCES = 64  # joining them takes longer than replaying a short log


class ControlOptions(Options, total=False):
    alpha: float | Schedule | None
    epsilon: float | Schedule | None
    explore: Exploration | None


class ControlAgent(Agent):
    """The base of the control agents, whose result is in `q`. They take `Agent`'s keywords, and one of these.

    Args:
        epsilon: the chance of a random action, 0.1 by default; a number or a schedule.
        explore: `rl.EpsilonGreedy`, `rl.Softmax` or `rl.UCB`.
    """

    _needs: ClassVar[tuple[str, ...]] = ("greedy",)
    epsilon: float | Schedule | None
    temperature: float | Schedule
    c: float | Schedule
    explore: Exploration | None

    def __init__(
        self,
        own: dict[str, Any],
        settings: dict[str, Any],
        *,
        epsilon: float | Schedule | None = None,
        explore: Exploration | None = None,
        **options: Any,
    ) -> None:
        ways = {"epsilon": epsilon, "explore": explore, "behavior": own.get("behavior")}
        given = [name for name, way in ways.items() if way is not None]
        if len(given) > 1:
            raise ValueError(f"give {given[0]} or {given[1]}, not both")
        if not given:
            epsilon = 0.0 if own.get("exploring_starts") else 0.1
        exploration = explore if epsilon is None else EpsilonGreedy(epsilon)
        if isinstance(exploration, Exploration):
            self._explore, self._acting = exploration._plan(), exploration._acting
            self._tunable = tuple(vars(exploration))
        elif exploration is not None:
            raise TypeError(f"explore must be rl.EpsilonGreedy, rl.Softmax or rl.UCB, not {explore!r}")
        super().__init__(
            own | {"epsilon": epsilon, "explore": explore}, settings | {"action_values": True}, **options
        )
        if exploration is not None:
            vars(self).update(vars(exploration))

    def fresh(self, **changes: Any) -> Self:
        explore = changes.get("explore", self._options["explore"])
        if isinstance(explore, Softmax | UCB) and (inner := changes.keys() & vars(explore)):
            changes["explore"] = replace(explore, **{name: changes.pop(name) for name in inner})
        ways = self._options.keys() & {"epsilon", "explore", "behavior"}
        if any(changes.get(way) is not None for way in ways):  # a new way to act replaces the old one
            changes = dict.fromkeys(ways) | changes
        return super().fresh(**changes)

    @property
    def policy(self) -> Ints:
        """(S,), each state's best legal action: the lowest if there is a tie, and -1 if it has none."""
        best = self._copy_out("policy", len(self._sized().states), np.int32).astype(np.int64)
        if (unadvised := self._sized().unadvised) is not None:
            best[unadvised] = -1
        return marked(frozen(best), self._sources)

    def action(self, state: Any) -> Any:
        """The label of the entry of `policy` for a state's label; None if no action is legal there.

        Unlike `act`, it never explores. It reads the whole table, so use `policy` for many states.
        """
        scope = self._sized()
        best = int(self.policy[scope.states.index(state)])
        return None if best < 0 else scope.actions[best]

    def _note_source(self, source: Any) -> None:
        for new in source._sources:
            if not any(new is known for known in self._sources):
                self._sources = (*self._sources, new)
        if len(self._sources) > MOST_SOURCES:
            self._sources = tuple(filter(None, [joined(self._sources)]))

    def _retune(self, name: str, value: Any) -> None:
        if name not in self._tunable:
            if name == "epsilon":
                raise unknown_attribute(self, name, ["alpha", *self._tunable])
            return super()._retune(name, value)
        value, explore = number(name, value), self._options["explore"]
        changed = replace(explore or EpsilonGreedy(), **{name: value})  # which checks its range
        if explore is None:
            self._hold_dial("explore", value, name, value)
        else:
            self._hold_dial("explore", value, "explore", changed)
        vars(self)[name] = value


class OneStepControl(ControlAgent):
    def __init__(self, *, gamma: float, **options: Unpack[ControlOptions]) -> None:
        super().__init__({}, {}, gamma=gamma, **options)


class QLearning(OneStepControl):
    """Q(s, a) += alpha * (r + gamma * max Q(s', .) - Q(s, a)). Learns the optimum while it explores."""

    _rule = "q-learning"


class Sarsa(OneStepControl):
    """Q(s, a) += alpha * (r + gamma * Q(s', a') - Q(s, a)). Learns the best policy that keeps exploring."""

    _rule = "sarsa"


class ExpectedSarsa(OneStepControl):
    """SARSA with the next action averaged out, which has less variance and so bears a larger alpha."""

    _rule = "expected-sarsa"


class DoubleQLearning(OneStepControl):
    """Two tables, one to pick the next action and one to value it, so that noise does not inflate values.

    `q` is their mean, and the agent acts on it.
    """

    _rule = "double-q-learning"
    _needs = ("greedy", "halves")


class DifferentialAgent(ControlAgent):
    """The base of the agents for continuing tasks. They maximise the reward per step, and take no `gamma`.

    Args:
        beta: the step size of the estimate of the average reward.
    """

    def __init__(self, *, beta: float = 0.01, **options: Unpack[ControlOptions]) -> None:
        if "gamma" in options:
            raise TypeError(f"{type(self).__name__} maximises the average reward, and takes no gamma")
        own = {"beta": number("beta", beta, 0, 1, above_low=True)}
        super().__init__(own, own, gamma=1.0, **options)
        del self._options["gamma"]

    @property
    def average_reward(self) -> float:
        """The estimate of the reward per step."""
        return float(self._progress["average_reward"])


class DifferentialSarsa(DifferentialAgent):
    """SARSA on r - average_reward. The average is that of the policy it follows, exploration included."""

    _rule = "differential-sarsa"


class DifferentialQLearning(DifferentialAgent):
    """Q-learning on r - average_reward. The average tends to that of the optimal policy."""

    _rule = "differential-q-learning"
