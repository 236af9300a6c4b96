"""Agents that count what they see, explore by their own uncertainty, and report their model's solution."""

from typing import Any, ClassVar

import numpy as np

from pyrltab._checks import interval, number, whole
from pyrltab._typing import Ints, frozen
from pyrltab.agents.control import ControlAgent, SelfExploring
from pyrltab.agents.counted import counted_values, solve_counts
from pyrltab.agents.keywords import keyword, with_keywords
from pyrltab.agents.spec import AgentSpec
from pyrltab.models.provenance import marked


class _Counting(SelfExploring):
    _explorer = "planned"

    def _make_spec(self, options: dict[str, Any]) -> AgentSpec:
        return super()._make_spec(options)._replace(solver=counted_values)


class ModelBased(_Counting):
    """Finds a good policy in few steps, with nothing to tune.

    It counts what follows each action, and explores wherever those counts leave room for something better.
    `q` and `policy` are the exact solution of the counted model, and are worked out when you read them.
    """

    _rule = "model-based"


@with_keywords
class FiniteHorizonAgent(_Counting):
    """The base of the agents that maximise the sum of rewards in episodes of at most `horizon` steps.

    They plan before each episode. As in a solution with a horizon, `policy` has a row for each step, and `q`
    and `v` are for the first. All three are those of the counted model, with no exploration in them.
    """

    horizon: int = keyword()
    gamma: float = keyword(default=1.0, init=False)
    _states: None = keyword(default=None, alias="states", init=False)
    max_states: int = keyword(init=False)

    _without_gamma: ClassVar[str] = "adds up the rewards within its horizon"

    @property
    def policy(self) -> Ints:
        """(horizon, S), the best action at each step."""
        core, first = self._core, ControlAgent.policy.fget(self)  # type: ignore[attr-defined]
        states, solution = core.exclusively(
            lambda: solve_counts(core.arrays, core.counters["n_memories"], 1.0, self.horizon), nested=True
        )
        rows = np.tile(np.asarray(first), (self.horizon, 1))
        if solution is not None:
            rows[:, states] = np.where(rows[0, states] < 0, -1, solution.policy)
        return marked(frozen(rows), self._sources)

    def action(self, state: Any, step: int = 0) -> Any:
        """The label of the best action for a state's label, at a step of the episode."""
        best = self.policy[whole("step", step, 0, self.horizon - 1), self._core.row(state)]
        return None if best < 0 else self._core.sized().actions[best]


@with_keywords
class PSRL(FiniteHorizonAgent):
    """Posterior sampling: each episode follows the best policy of one model drawn from the posterior.

    Args:
        prior_count: the Dirichlet prior's count for each next state; by default 1 / (number of states).
        reward_std: the noise in a reward, and the standard deviation of the prior of its mean, which is 0.
    """

    _rule = "psrl"
    prior_count: float | None = None
    reward_std: float = 1.0

    def _params(self, options: dict[str, Any]) -> dict[str, Any]:
        given = options["prior_count"]
        return {"prior_count": 0.0 if given is None else number("prior_count", given, 0, above_low=True)}


@with_keywords
class UCBVI(FiniteHorizonAgent):
    """Value iteration with a bonus for each pair, which shrinks with the pair's n visits.

    Args:
        reward_range: the least and the most that a step can pay. Any other reward is an error.
        bound: "simple" is sqrt(1 / n) + (steps left) / n, as experiments use. "hoeffding" is the far larger
            7 * horizon * ln(5 * pairs * steps / delta) / sqrt(n), for which the regret bound was proved.
        bonus_scale: multiplies the bonus.
    """

    _rule = "ucbvi"
    reward_range: tuple[float, float] = (0.0, 1.0)
    bound: str = "simple"
    bonus_scale: float = 1.0
    delta: float = 0.05

    def _params(self, options: dict[str, Any]) -> dict[str, Any]:
        least, most = options["reward_range"] = interval("reward_range", options["reward_range"])
        return {"least_reward": least, "most_reward": most}
