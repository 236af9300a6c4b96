"""Agents that follow a gradient: of the projected error, or of the policy's own value."""

from typing import Any

from pyrltab._typing import Floats, frozen
from pyrltab.agents import weights
from pyrltab.agents.control import ControlAgent
from pyrltab.agents.keywords import keyword, with_keywords
from pyrltab.agents.prediction import PredictionAgent
from pyrltab.agents.spec import AgentSpec, make_spec
from pyrltab.exploration import Softmax
from pyrltab.models.provenance import marked
from pyrltab.schedules import Schedule

SCALED_STEP = 0.03


@with_keywords
class _StateValues(PredictionAgent):
    _action_values: bool = keyword(default=False, alias="action_values", init=False)

    def _rule_for(self, options: dict[str, Any]) -> str:
        return self._rule


@with_keywords
class TDC(_StateValues):
    """TD(0) with a gradient correction. With features it converges off-policy, where plain TD may diverge.

    Args:
        beta: the step size of a second set of weights, which learns the expected TD error. Keep it well
            above `alpha`.
    """

    _rule = "tdc"
    alpha: float | Schedule | None = 0.01
    beta: float = 0.1


@with_keywords
class EmphaticTD(_StateValues):
    """TD(lambda) that weighs each state by how often the target policy would lead to it.

    With features its expected update is stable off-policy. That emphasis varies widely, so keep alpha small.
    """

    _rule = "emphatic-td"
    alpha: float | Schedule | None = 0.001
    lam: float = 0.0


@with_keywords
class SoftmaxPolicyAgent(ControlAgent):
    """The base of the agents that learn a policy itself, as a softmax of preferences."""

    epsilon: None = keyword(default=None, init=False)
    explore: None = keyword(default=None, init=False)

    def _softmax_spec(self, options: dict[str, Any], alpha: Any) -> AgentSpec:
        params, given = self._params(options), options["alpha"]
        options = options | {"explore": Softmax(), "alpha": alpha}
        spec = make_spec(type(self).__name__, self._rule, options, params, is_control=True)
        del options["explore"]
        options["alpha"] = given
        return spec._replace(exploration=None)

    @property
    def probabilities(self) -> Floats:
        """(S, A), the chance of each action."""
        return marked(self._core.copy_out("learned").reshape(self._core.shape), self._sources)

    @property
    def policy(self) -> Floats:  # type: ignore[override]
        """The same as `probabilities`. It is what `evaluate` scores and `rollout` follows."""
        return self.probabilities

    @property
    def preferences(self) -> Floats:
        """(S, A). Illegal pairs read -inf."""
        return self._core.copy_out("table")

    def _require_action_values(self, error: type[Exception]) -> None:
        raise error(f"{type(self).__name__} learns no action values; read .probabilities, .preferences or .v")


@with_keywords
class PolicyGradientAgent(SoftmaxPolicyAgent):
    """The base of the policy-gradient agents, whose preferences are tabular or linear.

    Their `policy` is `probabilities`, and `v` is the critic's estimate. `initial` sets the preferences.

    Args:
        alpha: the textbook's step size for the preferences, which must suit the size of the rewards. With
            None, a step is 0.03 of the error divided by the size of recent errors, which suits any rewards.
        beta: the step size of the state values.
        from_start: weigh step t by gamma**t, as the gradient of the start's value does. False weighs all
            steps alike, which learns far sooner in long episodes. By default it is True if `alpha` is given.
    """

    alpha: float | Schedule | None = None
    beta: float = 0.1
    from_start: bool | None = None

    def _params(self, options: dict[str, Any]) -> dict[str, Any]:
        scales_steps = options["alpha"] is None
        from_start = not scales_steps if options["from_start"] is None else options["from_start"]
        return {"scales_steps": scales_steps, "from_start": from_start}

    def _make_spec(self, options: dict[str, Any]) -> AgentSpec:
        return self._softmax_spec(options, SCALED_STEP if options["alpha"] is None else options["alpha"])

    def _retune(self, name: str, value: Any) -> None:
        if name == "alpha" and self.alpha is None:
            raise AttributeError(
                "this agent scales its own steps; agent.fresh(alpha=...) makes one that does not"
            )
        super()._retune(name, value)

    @property
    def critic_weights(self) -> Floats:
        """(d,), the weights of `v`."""
        core = self._core
        return frozen(weights.by_feature(core.copy_out("weights"), core.spec, core.sized())[:, -1].copy())


@with_keywords
class Reinforce(PolicyGradientAgent):
    """Monte Carlo policy gradient: when an episode ends, each of its actions is favoured by its return.

    Args:
        baseline: take a learned state value off each return, which lowers the variance. That value also
            completes the return of a truncated episode.
    """

    _rule = "reinforce"
    baseline: bool = True


@with_keywords
class ActorCritic(PolicyGradientAgent):
    """Policy gradient at every step: a critic's TD error moves the preferences along their traces.

    The critic has traces too if `alpha` is given, and otherwise learns by TD(0).
    """

    _rule = "actor-critic"
    lam: float = 0.8
