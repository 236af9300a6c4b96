"""Control agents that learn a model and plan with it."""

from typing import Any

from pyrltab.agents.control import ControlAgent
from pyrltab.agents.keywords import with_keywords
from pyrltab.agents.state import AgentState
from pyrltab.schedules import Schedule


@with_keywords
class DynaQ(ControlAgent):
    """Q-learning, with more updates after each step on outcomes drawn from a learned model.

    Args:
        planning_steps: the updates from the model for each real step.
        bonus: Dyna-Q+'s kappa. Planning adds bonus * sqrt(steps since the pair was tried) to each reward.
        model: "counts" keeps every outcome of a pair, and suits a world that stays the same. "last" keeps
            only the latest, as the book does, and suits one with no chance. "recent" keeps the latest until
            a pair proves to be ruled by chance, and then about its last 100. The default is "recent" with a
            bonus, and otherwise "counts".
    """

    _rule = "dyna-q"
    planning_steps: int = 10
    bonus: float = 0.0
    model: str | None = None

    def _params(self, options: dict[str, Any]) -> dict[str, Any]:
        # The keyword stays None, so that `fresh(bonus=...)` chooses again.
        by_bonus = "recent" if options["bonus"] else "counts"
        return {"model": by_bonus if options["model"] is None else options["model"]}

    def _hold(self, state: AgentState) -> None:
        super()._hold(state)
        vars(self)["model"] = state.spec.params["model"]


@with_keywords
class PrioritizedSweeping(ControlAgent):
    """Plans backward from surprises, with expected updates on a learned model.

    The model already averages the outcomes, so `alpha` is 1 by default.

    Args:
        planning_steps: the most updates for each real step.
        theta: a pair is queued when its value is further than this from the model's answer.
    """

    _rule = "prioritized-sweeping"
    alpha: float | Schedule | None = 1.0
    planning_steps: int = 10
    theta: float = 1e-6
