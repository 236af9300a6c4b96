"""Control agents that look further than one step: n steps, traces, or whole episodes."""

from typing import Any, Unpack

from pyrltab._checks import MAX_COUNT, flag, whole
from pyrltab.agents.control import ControlAgent, ControlOptions
from pyrltab.agents.mixins import WithTraces, WithVisits, trace_options
from pyrltab.models.policy import own_copy


class NStepControl(ControlAgent):
    _needs = ("greedy", "episode")
    _max_n = MAX_COUNT

    def __init__(self, *, gamma: float, n: int = 4, **options: Unpack[ControlOptions]) -> None:
        own = {"n": whole("n", n, 1, self._max_n)}
        super().__init__(own, own, gamma=gamma, **options)


class NStepSarsa(NStepControl):
    """SARSA whose target is n rewards and then an action value. A step costs the same for any n."""

    _rule = "n-step-sarsa"


class TreeBackup(NStepControl):
    """n-step Q-learning without importance ratios: the return follows the episode while it stays greedy."""

    _rule = "tree-backup"
    _max_n = 10_000  # an episode's last step can take n * n / 2 operations, and cannot be interrupted

    @property
    def _step_cost(self) -> float:
        return float(super()._step_cost * self._settings["n"])


class SarsaLambda(WithTraces, ControlAgent):
    """SARSA with eligibility traces, which spreads a delayed reward back in one episode.

    `trace` is "replacing", "accumulating", or "dutch" for true online SARSA(lambda).
    """

    _rule = "sarsa-lambda"

    def __init__(
        self, *, gamma: float, lam: float = 0.9, trace: str = "replacing", **options: Unpack[ControlOptions]
    ) -> None:
        super().__init__(*trace_options(lam, trace, options.get("alpha", 0.1)), gamma=gamma, **options)


class QLambda(WithTraces, ControlAgent):
    """Watkins's Q(lambda): Q-learning with traces, which are cleared by each action that is not greedy.

    `trace` is "replacing" or "accumulating".
    """

    _rule = "q-lambda"

    def __init__(
        self, *, gamma: float, lam: float = 0.9, trace: str = "replacing", **options: Unpack[ControlOptions]
    ) -> None:
        own, settings = trace_options(lam, trace, options.get("alpha", 0.1), ("replacing", "accumulating"))
        super().__init__(own, settings, gamma=gamma, **options)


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
    _needs = ("greedy", "episode", "returns")

    def __init__(
        self,
        *,
        gamma: float,
        first_visit: bool = True,
        exploring_starts: bool = False,
        **options: Unpack[ControlOptions],
    ) -> None:
        own = {
            "first_visit": flag("first_visit", first_visit),
            "exploring_starts": flag("exploring_starts", exploring_starts),
        }
        super().__init__(own, own, gamma=gamma, **options)


class OffPolicyMonteCarloControl(WithVisits, ControlAgent):
    """Monte Carlo for the greedy policy while another acts, by weighted importance sampling.

    It learns only from the greedy tail of each episode, so it suits short episodes. Like
    `MonteCarloControl`, it needs a time limit where a policy can walk in circles.

    Args:
        behavior: a fixed policy to act by, in place of exploration; or that of a log without probabilities.
    """

    _rule = "off-policy-control"
    _needs = ("greedy", "episode", "returns")

    def __init__(self, *, gamma: float, behavior: Any = None, **options: Unpack[ControlOptions]) -> None:
        own = {"behavior": own_copy("behavior", behavior)}
        settings = {"weighted": True, "uses_ratios": behavior is not None}
        super().__init__(own, settings, gamma=gamma, **options)
