"""Control agents that learn a model and plan with it."""

from typing import Unpack

from pyrltab._checks import choice, number, whole
from pyrltab._engine import MODELS
from pyrltab.agents.control import ControlAgent, ControlOptions

# A step cannot be interrupted, so its planning is bounded.
MAX_PLANNING_STEPS = 1_000_000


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
    _needs = ("greedy", "model")
    model: str

    def __init__(
        self,
        *,
        gamma: float,
        planning_steps: int = 10,
        bonus: float = 0.0,
        model: str | None = None,
        **options: Unpack[ControlOptions],
    ) -> None:
        own = {
            "planning_steps": whole("planning_steps", planning_steps, 0, MAX_PLANNING_STEPS),
            "bonus": number("bonus", bonus, 0),
        }
        kind = choice("model", ("recent" if bonus else "counts") if model is None else model, MODELS)
        # The keyword stays None, so that `fresh(bonus=...)` chooses again.
        super().__init__(own | {"model": model}, own | {"model": MODELS[kind]}, gamma=gamma, **options)
        vars(self)["model"] = kind


class PrioritizedSweeping(ControlAgent):
    """Plans backward from surprises, with expected updates on a learned model.

    The model already averages the outcomes, so `alpha` is 1 by default.

    Args:
        planning_steps: the most updates for each real step.
        theta: a pair is queued when its value is further than this from the model's answer.
    """

    _rule = "prioritized-sweeping"
    _needs = ("greedy", "model", "queue")

    def __init__(
        self,
        *,
        gamma: float,
        planning_steps: int = 10,
        theta: float = 1e-6,
        **options: Unpack[ControlOptions],
    ) -> None:
        own = {
            "planning_steps": whole("planning_steps", planning_steps, 1, MAX_PLANNING_STEPS),
            "theta": number("theta", theta, 0),
        }
        options.setdefault("alpha", 1.0)
        super().__init__(own, own, gamma=gamma, **options)

    @property
    def _step_cost(self) -> float:
        """An update looks at each pair that leads to its state, and at all of that pair's outcomes."""
        progress, n_states = self._progress, len(self._sized().states)
        outcomes = progress["n_memories"] ** 2 / max(progress["n_modelled"] * n_states, 1)
        return float(super()._step_cost * max(outcomes / 16, 1))
