"""Agents that learn how to act, one step at a time."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from pyrltab._checks import number, unknown_attribute
from pyrltab._typing import Ints, frozen
from pyrltab.agents.base import Agent
from pyrltab.agents.keywords import keyword, with_keywords
from pyrltab.agents.spec import UNUSED, AgentSpec
from pyrltab.exploration import UCB, Exploration, Softmax
from pyrltab.models.provenance import Provenance, marked
from pyrltab.schedules import Schedule


@with_keywords
class ControlAgent(Agent):
    """The base of the control agents, whose result is in `q`. They take `Agent`'s keywords, and one of these.

    Args:
        epsilon: the chance of a random action, 0.1 by default; a number or a schedule.
        explore: `rl.EpsilonGreedy`, `rl.Softmax` or `rl.UCB`.
    """

    epsilon: float | Schedule | None = None
    explore: Exploration | None = None
    temperature: float | Schedule = keyword(init=False)
    c: float | Schedule = keyword(init=False)

    _is_control: ClassVar[bool] = True

    def fresh(self, **changes: Any) -> Self:
        explore = changes.get("explore", self._core.spec.options.get("explore"))
        if isinstance(explore, Softmax | UCB) and (inner := changes.keys() & vars(explore)):
            changes["explore"] = replace(explore, **{name: changes.pop(name) for name in inner})
        ways = self._core.spec.options.keys() & {"epsilon", "explore", "behavior"}
        if any(changes.get(way) is not None for way in ways):  # a new way to act replaces the old one
            changes = dict.fromkeys(ways) | changes
        return super().fresh(**changes)

    @property
    def policy(self) -> Ints:
        """(S,), each state's best legal action: the lowest if there is a tie, and -1 if it has none."""
        best = self._core.copy_out("policy").astype(np.int64)
        if (unadvised := self._core.sized().unadvised) is not None:
            best[unadvised] = -1
        return marked(frozen(best), self._sources)

    def action(self, state: Any) -> Any:
        """The label of the best action for a state's label or an observation. It never explores.

        It is None if no action is legal there, or if a table that grows has not met the state.
        """
        spaces = self._core.sized()
        if spaces.features is None or (spaces.unadvised is not None and state in spaces.states):
            row = self._core.row(state)
            if row == len(spaces.states) or (spaces.unadvised is not None and spaces.unadvised[row]):
                return None
        best = int(self._core.copy_of("policy", state)[0])
        return None if best < 0 else spaces.actions[best]

    @property
    def _sources(self) -> tuple[Provenance, ...]:
        return self._core.sources

    @property
    def _is_unseen(self) -> bool:
        """Having this says that a state which the agent does not list is no error, but one it never met."""
        if not self._core.spec.grows:
            raise AttributeError("_is_unseen")
        return False

    def _retune(self, name: str, value: Any) -> None:
        spec = self._core.spec
        if spec.exploration is None or name not in self._tunable:
            if name == "epsilon":
                raise unknown_attribute(self, name, self._settable)
            return super()._retune(name, value)
        value, old = number(name, value), spec.exploration
        changed = replace(old, **{name: value})  # type: ignore[type-var]  # which checks its range
        option = {name: value} if spec.options["explore"] is None else {"explore": changed}
        spec = spec._replace(options=spec.options | option, exploration=changed, explore=changed._spec())
        self._core.hold_constant(False, spec)


@with_keywords
class SelfExploring(ControlAgent):
    """The base of the agents that need no step size, and that have their own way to explore."""

    alpha: None = keyword(default=None, init=False)
    epsilon: None = keyword(default=None, init=False)
    explore: None = keyword(default=None, init=False)
    initial: None = keyword(default=None, init=False)
    _features: None = keyword(default=None, alias="features", init=False)

    _explorer: ClassVar[str]  # its name in the registry

    def _make_spec(self, options: dict[str, Any]) -> AgentSpec:
        spec = super()._make_spec(options)
        del options["epsilon"], options["initial"]
        return spec._replace(explorer_name=self._explorer, exploration=None, explore=UNUSED)


class QLearning(ControlAgent):
    """Q(s, a) += alpha * (r + gamma * max Q(s', .) - Q(s, a)). Learns the optimum while it explores."""

    _rule = "q-learning"


class Sarsa(ControlAgent):
    """Q(s, a) += alpha * (r + gamma * Q(s', a') - Q(s, a)). Learns the best policy that keeps exploring."""

    _rule = "sarsa"


class ExpectedSarsa(ControlAgent):
    """SARSA with the next action averaged out, which has less variance and so bears a larger alpha."""

    _rule = "expected-sarsa"


class DoubleQLearning(ControlAgent):
    """Two tables, one to pick the next action and one to value it, so that noise does not inflate values.

    `q` is their mean, and the agent acts on it.
    """

    _rule = "double-q-learning"


@with_keywords
class DifferentialAgent(ControlAgent):
    """The base of the agents for continuing tasks. They maximise the reward per step, and take no `gamma`.

    Args:
        beta: the step size of the estimate of the average reward.
    """

    gamma: float = keyword(default=1.0, init=False)
    beta: float = 0.01

    _without_gamma: ClassVar[str] = "maximises the average reward"

    @property
    def average_reward(self) -> float:
        """The estimate of the reward per step."""
        return float(self._core.counters["average_reward"])


class DifferentialSarsa(DifferentialAgent):
    """SARSA on r - average_reward. The average is that of the policy it follows, exploration included."""

    _rule = "differential-sarsa"


class DifferentialQLearning(DifferentialAgent):
    """Q-learning on r - average_reward. The average tends to that of the optimal policy."""

    _rule = "differential-q-learning"
