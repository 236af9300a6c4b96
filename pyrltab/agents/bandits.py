"""Agents for bandits. Each state is a bandit of its own, and only the next reward counts."""

from typing import Any, ClassVar

from pyrltab._checks import choice, number
from pyrltab._typing import Floats
from pyrltab.agents.control import SelfExploring
from pyrltab.agents.gradients import SoftmaxPolicyAgent
from pyrltab.agents.keywords import keyword, with_keywords
from pyrltab.agents.spec import MAX_MAGNITUDE, AgentSpec
from pyrltab.schedules import Schedule

FOR_BANDITS = "is for bandits, where only the next reward counts"


@with_keywords
class Thompson(SelfExploring):
    """Thompson sampling: it pulls each arm as often as that arm is likely to be the best.

    `q` holds the mean of each arm's posterior.

    Args:
        rewards: "bernoulli" for rewards from 0 to 1, or "gaussian".
        prior: for "bernoulli", the (successes, failures) of a beta distribution, by default (1, 1). For
            "gaussian", the (mean, std) of a normal one; by default there is none, and each arm is tried once.
        std: the noise in a Gaussian reward. By default it is the spread of the rewards so far.
    """

    _rule, _explorer = "thompson", "sampling"
    _without_gamma: ClassVar[str] = FOR_BANDITS
    gamma: float = keyword(default=0.0, init=False)
    rewards: str = "bernoulli"
    prior: tuple[float, float] | None = None
    std: float | None = None

    def _params(self, options: dict[str, Any]) -> dict[str, Any]:
        prior, std = options["prior"], options["std"]
        if prior is not None:
            if not hasattr(prior, "__len__") or len(prior) != 2:
                raise ValueError(f"prior must be two numbers, not {prior!r}")
            prior = options["prior"] = tuple(number("prior", each, -1e50, 1e50) for each in prior)
        if choice("rewards", options["rewards"], ("bernoulli", "gaussian")) == "bernoulli":
            if std is not None:
                raise ValueError('std is for rewards="gaussian"')
            wins, losses = (number("prior", each, 0, above_low=True) for each in prior or (1, 1))
            belief = {"prior_mean": wins / (wins + losses), "prior_pulls": wins + losses}
            return belief | {"is_bernoulli": True, "least_reward": 0.0, "most_reward": 1.0}
        noise = 0.0 if std is None else number("std", std, 0, 1e50, above_low=True)
        if prior is None:
            return {"noise": noise, "prior_mean": 0.0}
        if std is None:
            raise ValueError("a normal prior needs the noise in a reward too; give std=")
        pulls = (noise / number("the prior's std", prior[1], 1 / MAX_MAGNITUDE**0.5)) ** 2
        return {"noise": noise, "prior_mean": prior[0], "prior_pulls": pulls}

    def _make_spec(self, options: dict[str, Any]) -> AgentSpec:
        spec = super()._make_spec(options)
        return spec._replace(initial=spec.params["prior_mean"])

    def action_probabilities(self, state: Any) -> Floats:
        raise ValueError("the chance that Thompson sampling gives an arm has no closed form")


@with_keywords
class GradientBandit(SoftmaxPolicyAgent):
    """A softmax of preferences, which move toward the arms that pay more than the average so far.

    `v` holds that average, and `initial` sets the preferences.

    Args:
        alpha: the step size of the preferences. It may be above 1.
        baseline: False takes 0 in place of the average.
    """

    _rule = "gradient-bandit"
    _without_gamma: ClassVar[str] = FOR_BANDITS
    gamma: float = keyword(default=0.0, init=False)
    alpha: float | Schedule | None = 0.1
    _features: None = keyword(default=None, alias="features", init=False)
    baseline: bool = True

    def _make_spec(self, options: dict[str, Any]) -> AgentSpec:
        if (spec := self._softmax_spec(options, options["alpha"])).alpha.clock == "visit":
            raise ValueError("GradientBandit needs a step size that does not count visits, such as alpha=0.1")
        return spec
