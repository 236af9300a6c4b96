"""What prediction and control agents of one family have in common."""

from typing import Any, ClassVar, Self

from pyrltab._typing import Floats, Ints, frozen
from pyrltab.agents import weights
from pyrltab.agents.base import Agent
from pyrltab.agents.spec import features_in
from pyrltab.schedules import Schedule


class WithTraces(Agent):
    """An agent that keeps eligibility traces."""

    _dense_trace: ClassVar[str] = "accumulating"  # the default where traces cannot be replaced
    _chose_trace = False

    def fresh(self, **changes: Any) -> Self:
        return super().fresh(**({"trace": None} if self._chose_trace else {}) | changes)

    def _params(self, options: dict[str, Any]) -> dict[str, Any]:
        if options["trace"] is None:
            features, self._chose_trace = features_in(options), True
            options["trace"] = "replacing" if features is None or features._is_binary else self._dense_trace
        is_dutch, alpha = options["trace"] == "dutch", options["alpha"]
        if is_dutch and (alpha is None or (isinstance(alpha, Schedule) and alpha.by == "visit")):
            raise ValueError("dutch traces need one step size for all states, so alpha cannot count visits")
        return {"on_policy_only": is_dutch}

    @property
    def traces(self) -> Floats:
        """A copy of the traces as the last update left them, shaped as the table or the weights."""
        core = self._core
        flat = core.copy_out("traces")
        return frozen(
            weights.shown(flat, core.spec, core.sized())
            if core.spec.is_linear
            else flat.reshape(core.table_shape)
        )


class WithVisits(Agent):
    """A Monte Carlo agent."""

    @property
    def visits(self) -> Ints:
        """How many returns each entry of the table has learned from."""
        self._core.listed()
        return frozen(self._core.used_arrays["returns"]["visits"].astype(int))
