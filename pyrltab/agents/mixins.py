"""What prediction and control agents of one family have in common."""

from typing import Any

from pyrltab._typing import Floats, Ints, frozen
from pyrltab.agents.base import Agent
from pyrltab.schedules import Schedule


class WithTraces(Agent):
    """An agent that keeps eligibility traces."""

    def _params(self, options: dict[str, Any]) -> dict[str, Any]:
        is_dutch, alpha = options["trace"] == "dutch", options["alpha"]
        if is_dutch and (alpha is None or (isinstance(alpha, Schedule) and alpha.by == "visit")):
            raise ValueError("dutch traces need one step size for all states, so alpha cannot count visits")
        return {"on_policy_only": is_dutch}

    @property
    def traces(self) -> Floats:
        """A copy of the traces as the last update left them, shaped as the table."""
        return self._core.copy_out("traces")


class WithVisits(Agent):
    """A Monte Carlo agent."""

    @property
    def visits(self) -> Ints:
        """How many returns each entry of the table has learned from."""
        self._core.sized()
        return frozen(self._core.used_arrays["returns"]["visits"].astype(int))
