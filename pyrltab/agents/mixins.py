"""What prediction and control agents of one family have in common."""

from typing import Any, ClassVar

from pyrltab._checks import choice, number
from pyrltab._engine import TRACES
from pyrltab._typing import Floats, Ints, frozen
from pyrltab.agents.base import Agent
from pyrltab.schedules import Schedule


class WithTraces(Agent):
    """An agent that keeps eligibility traces."""

    _needs: ClassVar[tuple[str, ...]] = ("traces",)

    @property
    def traces(self) -> Floats:
        """A copy of the traces as the last update left them, shaped as the table."""
        self._sized()
        return frozen(self._copy_out("traces", self._arrays["values"].shape))


class WithVisits(Agent):
    """A Monte Carlo agent."""

    _whole_episodes = True

    @property
    def visits(self) -> Ints:
        """How many returns each entry of the table has learned from."""
        self._sized()
        return frozen(self._arrays["returns"]["visits"].astype(int))


def trace_options(
    lam: Any, trace: Any, alpha: Any, kinds: tuple[str, ...] = tuple(TRACES)
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The checked keywords of a trace agent, and the engine's settings for them."""
    own = {"lam": number("lam", lam, 0, 1), "trace": choice("trace", trace, kinds)}
    if trace == "dutch" and (alpha is None or (isinstance(alpha, Schedule) and alpha.by == "visit")):
        raise ValueError("dutch traces need one step size for all states, so alpha cannot count visits")
    return own, {"lam": own["lam"], "trace": TRACES[trace]}
