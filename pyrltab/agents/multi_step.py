"""Control agents that look further than one step: n steps, traces, or whole episodes."""

from typing import Any

from pyrltab._checks import choice
from pyrltab.agents.control import ControlAgent
from pyrltab.agents.keywords import with_keywords
from pyrltab.agents.mixins import WithTraces, WithVisits


@with_keywords
class NStepSarsa(ControlAgent):
    """SARSA whose target is n rewards and then an action value. A step costs the same for any n."""

    _rule = "n-step-sarsa"
    n: int = 4


@with_keywords
class TreeBackup(ControlAgent):
    """n-step Q-learning without importance ratios: the return follows the episode while it stays greedy."""

    _rule = "tree-backup"
    n: int = 4


@with_keywords
class SarsaLambda(WithTraces, ControlAgent):
    """SARSA with eligibility traces, which spreads a delayed reward back in one episode.

    `trace` is "replacing", "accumulating", or "dutch" for true online SARSA(lambda). The default is
    "replacing", or "dutch" with features that are not all 0 or 1.
    """

    _rule, _dense_trace = "sarsa-lambda", "dutch"
    lam: float = 0.9
    trace: str | None = None


@with_keywords
class QLambda(WithTraces, ControlAgent):
    """Watkins's Q(lambda): Q-learning with traces, which are cleared by each action that is not greedy.

    `trace` is "replacing" or "accumulating". The default is the first, if any features are all 0 or 1.
    """

    _rule = "q-lambda"
    lam: float = 0.9
    trace: str | None = None

    def _params(self, options: dict[str, Any]) -> dict[str, Any]:
        if options["trace"] is None:
            super()._params(options)
        return {"trace": choice("trace", options["trace"], ("replacing", "accumulating"))}


@with_keywords
class MonteCarloControl(WithVisits, ControlAgent):
    """On-policy Monte Carlo: when an episode ends, each pair moves toward the return that followed it.

    It learns nothing until an episode ends, so where a policy can walk in circles, give `learn` a
    `max_steps`. A truncated return is completed with the estimate of its last state.

    Args:
        first_visit: count only each episode's first visit to a pair.
        exploring_starts: begin each episode in a random state with a random action. Epsilon is then 0
            unless given.
    """

    _rule = "monte-carlo"
    first_visit: bool = True
    exploring_starts: bool = False


@with_keywords
class OffPolicyMonteCarloControl(WithVisits, ControlAgent):
    """Monte Carlo for the greedy policy while another acts, by weighted importance sampling.

    It learns only from the greedy tail of each episode, so it suits short episodes. Like
    `MonteCarloControl`, it needs a time limit where a policy can walk in circles.

    Args:
        behavior: a fixed policy to act by, in place of exploration; or that of a log without probabilities.
    """

    _rule = "off-policy-control"
    behavior: Any = None

    def _params(self, options: dict[str, Any]) -> dict[str, Any]:
        return {"weighted": True, "needs_probability": True}
