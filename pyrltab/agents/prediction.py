"""Agents that estimate the value of a fixed policy."""

from typing import Any, ClassVar

import numpy as np

from pyrltab._checks import choice, flag
from pyrltab._typing import Floats, frozen
from pyrltab.agents.base import Agent
from pyrltab.agents.keywords import keyword, with_keywords
from pyrltab.agents.mixins import WithTraces, WithVisits
from pyrltab.schedules import Schedule


@with_keywords
class PredictionAgent(Agent):
    """The base of the prediction agents, whose result is in `v`. They take `Agent`'s keywords, and these.

    Args:
        policy: the policy to evaluate, by default uniform over the legal actions. On a log, the default is
            the logger's own.
        behavior: the policy that acts, if that is another one. Updates are weighted by importance ratios.
        action_values: estimate `q` too.
    """

    _policy: Any = keyword(default=None, alias="policy")
    behavior: Any = None
    _action_values: bool = keyword(default=False, alias="action_values")

    _action_rule: ClassVar[str]  # the rule's form for action values

    def _rule_for(self, options: dict[str, Any]) -> str:
        return self._action_rule if flag("action_values", options["action_values"]) else self._rule

    @property
    def policy(self) -> Floats:
        """(S, A), the probabilities of the policy being evaluated."""
        return self._core.target_policy


class TD(PredictionAgent):
    """TD(0): V(s) += alpha * (r + gamma * V(s') - V(s)). The simplest choice, and it needs no episodes."""

    _rule, _action_rule = "td", "sarsa"


@with_keywords
class NStepTD(PredictionAgent):
    """n-step TD: the target is n rewards and then a value. A step costs the same for any n."""

    _rule, _action_rule = "n-step-td", "n-step-sarsa"
    n: int = 4


@with_keywords
class TDLambda(WithTraces, PredictionAgent):
    """TD(lambda), the backward view: each TD error moves every recently visited state.

    `trace` is "accumulating", "replacing", or "dutch" for true online TD(lambda).
    """

    _rule, _action_rule = "td-lambda", "sarsa-lambda"
    lam: float = 0.9
    trace: str = "accumulating"


@with_keywords
class LambdaReturn(PredictionAgent):
    """The forward view: when an episode ends, each of its states moves toward its lambda-return."""

    _rule = _action_rule = "lambda-return"
    lam: float = 0.9


@with_keywords
class MonteCarlo(WithVisits, PredictionAgent):
    """Average the returns that followed each state. It never bootstraps, so it needs episodes that end.

    Args:
        first_visit: count only each episode's first visit to a state, which is unbiased.
        importance: "weighted" or "ordinary" importance sampling, for off-policy data.
        alpha: None keeps a running mean, and refuses truncated episodes. With a step size, a truncated
            return is completed with the estimate of its last state.
    """

    _rule = _action_rule = "monte-carlo"
    alpha: float | Schedule | None = None
    first_visit: bool = True
    importance: str = "weighted"

    def _params(self, options: dict[str, Any]) -> dict[str, Any]:
        importance = choice("importance", options["importance"], ("weighted", "ordinary"))
        return {"weighted": importance == "weighted", "refuses_truncation": options["alpha"] is None}

    @property
    def standard_errors(self) -> Floats:
        """The standard error of each entry of the table; NaN with fewer than two visits.

        They hold only for a plain mean of independent returns, so anything else raises ValueError.
        """
        obstacles = {
            "states share weights": self.features is not None,
            "alpha is not None": self.alpha is not None,
            "every-visit returns are correlated": not self.first_visit,
            "weighted importance sampling is a ratio of means": self._core.counters["reweighted"],
            "a log was replayed more than once": self._core.sized().repeated,
        }
        for obstacle, applies in obstacles.items():
            if applies:
                raise ValueError(f"standard errors are not valid here: {obstacle}")
        returns = self._core.used_arrays["returns"]
        visits = np.where(returns["visits"] > 1, returns["visits"], np.nan)
        errors: Floats = np.sqrt(np.maximum(returns["spread"], 0) / (visits - 1) / visits)
        return frozen(errors)
