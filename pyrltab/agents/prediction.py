"""Agents that estimate the value of a fixed policy."""

from typing import Any, ClassVar, Unpack

import numpy as np

from pyrltab._checks import choice, flag, number, whole
from pyrltab._typing import Floats, frozen
from pyrltab.agents import faults
from pyrltab.agents.base import Agent, Options
from pyrltab.agents.mixins import WithTraces, WithVisits, trace_options
from pyrltab.models.policy import own_copy
from pyrltab.schedules import Schedule


class PredictionOptions(Options, total=False):
    policy: Any
    behavior: Any
    action_values: bool


class PredictionAgent(Agent):
    """The base of the prediction agents, whose result is in `v`. They take `Agent`'s keywords, and these.

    Args:
        policy: the policy to evaluate, by default uniform over the legal actions. On a log, the default is
            the logger's own.
        behavior: the policy that acts, if that is another one. Updates are weighted by importance ratios.
        action_values: estimate `q` too.
    """

    _action_rule: ClassVar[str]  # the rule's form for action values

    def __init__(
        self,
        own: dict[str, Any],
        settings: dict[str, Any],
        *,
        policy: Any = None,
        behavior: Any = None,
        action_values: bool = False,
        **options: Any,
    ) -> None:
        action_values = flag("action_values", action_values)
        if action_values:
            vars(self)["_rule"] = self._action_rule
        policies = {"policy": own_copy("policy", policy), "behavior": own_copy("behavior", behavior)}
        uses_ratios = policy is not None or behavior is not None
        super().__init__(
            own | policies | {"action_values": action_values},
            settings | {"action_values": action_values, "uses_ratios": uses_ratios},
            **options,
        )

    @property
    def policy(self) -> Floats:
        """(S, A), the probabilities of the policy being evaluated."""
        legal = self.legal
        if "target" in self._arrays:
            return frozen(self._arrays["target"].copy())
        uniform: Floats = legal / np.maximum(legal.sum(axis=1, keepdims=True), 1)
        return frozen(uniform)


class TD(PredictionAgent):
    """TD(0): V(s) += alpha * (r + gamma * V(s') - V(s)). The simplest choice, and it needs no episodes."""

    _rule, _action_rule = "td", "sarsa"

    def __init__(
        self, *, gamma: float, alpha: float | Schedule | None = 0.1, **options: Unpack[PredictionOptions]
    ) -> None:
        super().__init__({}, {}, gamma=gamma, alpha=alpha, **options)


class NStepTD(PredictionAgent):
    """n-step TD: the target is n rewards and then a value. A step costs the same for any n."""

    _rule, _action_rule = "n-step-td", "n-step-sarsa"
    _needs = ("episode",)

    def __init__(
        self,
        *,
        gamma: float,
        n: int = 4,
        alpha: float | Schedule | None = 0.1,
        **options: Unpack[PredictionOptions],
    ) -> None:
        own = {"n": whole("n", n, 1)}
        super().__init__(own, own, gamma=gamma, alpha=alpha, **options)


class TDLambda(WithTraces, PredictionAgent):
    """TD(lambda), the backward view: each TD error moves every recently visited state.

    `trace` is "accumulating", "replacing", or "dutch" for true online TD(lambda).
    """

    _rule, _action_rule = "td-lambda", "sarsa-lambda"

    def __init__(
        self,
        *,
        gamma: float,
        lam: float = 0.9,
        trace: str = "accumulating",
        alpha: float | Schedule | None = 0.1,
        **options: Unpack[PredictionOptions],
    ) -> None:
        if trace == "dutch" and options.get("behavior") is not None:
            raise ValueError(faults.DUTCH_OFF_POLICY)
        super().__init__(*trace_options(lam, trace, alpha), gamma=gamma, alpha=alpha, **options)


class LambdaReturn(PredictionAgent):
    """The forward view: when an episode ends, each of its states moves toward its lambda-return."""

    _rule = _action_rule = "lambda-return"
    _needs = ("episode",)
    _whole_episodes = True

    def __init__(
        self,
        *,
        gamma: float,
        lam: float = 0.9,
        alpha: float | Schedule | None = 0.1,
        **options: Unpack[PredictionOptions],
    ) -> None:
        own = {"lam": number("lam", lam, 0, 1)}
        super().__init__(own, own, gamma=gamma, alpha=alpha, **options)


class MonteCarlo(WithVisits, PredictionAgent):
    """Average the returns that followed each state. It never bootstraps, so it needs episodes that end.

    Args:
        first_visit: count only each episode's first visit to a state, which is unbiased.
        importance: "weighted" or "ordinary" importance sampling, for off-policy data.
        alpha: None keeps a running mean, and refuses truncated episodes. With a step size, a truncated
            return is completed with the estimate of its last state.
    """

    _rule = _action_rule = "monte-carlo"
    _needs = ("episode", "returns")

    def __init__(
        self,
        *,
        gamma: float,
        first_visit: bool = True,
        importance: str = "weighted",
        alpha: float | Schedule | None = None,
        **options: Unpack[PredictionOptions],
    ) -> None:
        own = {
            "first_visit": flag("first_visit", first_visit),
            "importance": choice("importance", importance, ("weighted", "ordinary")),
        }
        settings = {
            "first_visit": first_visit,
            "weighted": importance == "weighted",
            "refuses_truncation": alpha is None,
        }
        super().__init__(own, settings, gamma=gamma, alpha=alpha, **options)

    @property
    def standard_errors(self) -> Floats:
        """The standard error of each entry of the table; NaN with fewer than two visits.

        They hold only for a plain mean of independent returns, so anything else raises ValueError.
        """
        obstacles = {
            "alpha is not None": self.alpha is not None,
            "every-visit returns are correlated": not self._settings["first_visit"],
            "weighted importance sampling is a ratio of means": self._progress["reweighted"],
            "a log was replayed more than once": self._sized().repeated,
        }
        for obstacle, applies in obstacles.items():
            if applies:
                raise ValueError(f"standard errors are not valid here: {obstacle}")
        returns = self._arrays["returns"]
        visits = np.where(returns["visits"] > 1, returns["visits"], np.nan)
        errors: Floats = np.sqrt(np.maximum(returns["spread"], 0) / (visits - 1) / visits)
        return frozen(errors)
