"""Put the kernels' complaints into words."""

from typing import TYPE_CHECKING

import numpy as np

from pyrltab.agents.fitting import mask_hint
from pyrltab.agents.spec import AgentSpec
from pyrltab.errors import DivergenceError
from pyrltab.models.env import place as place_of
from pyrltab.models.env import simulator_failure

if TYPE_CHECKING:
    from pyrltab.agents.state import AgentState

CANNOT_AVERAGE = (
    "Monte Carlo with a running mean cannot use a truncated episode, because its return is unknown. "
    "Lift the time limit (max_steps=math.inf) and let every episode finish, give a step size (alpha=), "
    "or use rl.batch_mc"
)


def unsized(spec: AgentSpec) -> ValueError:
    sizes = "n_actions=" if spec.grows or spec.features else "n_states= and n_actions="
    sizes += ", and its features lists as low= and high=" * (spec.observes == "numbers")
    return ValueError(
        f"this agent has no table yet; give it {sizes}, or first call learn or replay, "
        "which take the sizes from an environment or a log"
    )


def off_policy(spec: AgentSpec) -> ValueError:
    if spec.user_rule is None:
        return ValueError('dutch traces are on-policy only; for off-policy data use trace="accumulating"')
    return ValueError(
        f"the rule {spec.name} never reads step.ratio, so it would learn the values of the policy that "
        "acted, and not those of policy="
    )


def wrong_horizon(spec: AgentSpec, cause: str) -> ValueError:
    return ValueError(
        f"this {spec.name} has horizon={spec.horizon}, but {cause}. Give it the task's own horizon, or cut "
        f"the episodes with max_steps={spec.horizon}"
    )


def _out_of_range(spec: AgentSpec, reward: float) -> ValueError:
    remedy = 'pass rewards="gaussian"' if spec.params.get("is_bernoulli") else "widen reward_range"
    return ValueError(
        f"a step paid {reward:g}, but this {spec.name} takes rewards from {spec.params['least_reward']:g} to "
        f"{spec.params['most_reward']:g}; {remedy}"
    )


def refusal(
    agent: "AgentState", reason: str, state: int, action: int, reward: float, next_state: int
) -> Exception:
    """Why a call of `act` or `update` was turned down."""
    states, actions = agent.sized()[:2]
    if reason == "state":
        name, index = ("next_state", next_state) if 0 <= state < len(states) else ("state", state)
        return ValueError(f"{name} {index} is out of range; states are 0 to {len(states) - 1}")
    place = place_of(states, state)
    if reason == "reward":
        return ValueError(f"the reward {place} is {reward}; rewards must be finite")
    if reason == "no legal action":
        return ValueError(f"there is no legal action {place}")
    if reason == "truncated":
        return ValueError(f"the episode was cut short {place}. {CANNOT_AVERAGE}")
    if not 0 <= action < len(actions):
        return ValueError(f"action {action} is out of range; actions are 0 to {len(actions) - 1}")
    if not agent.legal[state, action]:
        is_unlogged = agent.sized().source == "log" and agent.spec.legal is None
        hint = "; the logs never take it there, and no legal= allows it" if is_unlogged else mask_hint(agent)
        return ValueError(f"action {actions[action]!r} is illegal {place}{hint}")
    if agent.spec.params.get("on_policy_only"):
        return off_policy(agent.spec)
    return ValueError(f"action {actions[action]!r} has probability 0 under behavior {place}")


def why_weights_diverge(spec: AgentSpec) -> str:
    name = spec.rule_name.removeprefix("linear-")
    is_off_policy = spec.uses_ratios or name.endswith(("q-learning", "q-lambda", "tree-backup"))
    if spec.params.get("scales_steps"):
        return "Lower beta"
    if spec.rule_name == name or spec.rule.whole_episodes or not is_off_policy:
        return "Lower alpha" + ", and beta with it" * ("beta" in spec.params)
    return (
        "If a lower alpha only delays that, the cause is bootstrapping off-policy with features, which can "
        "diverge at any step size. rl.TDC and rl.EmphaticTD are stable for prediction"
        + ", and an on-policy agent such as rl.SarsaLambda is safer for control"
        * spec.is_control
    )


def failure(agent: "AgentState", fault: str, detail: int) -> Exception:
    """What went wrong while an agent was learning."""
    states = agent.sized().states
    if fault == "diverged" and (rule := agent.spec.user_rule) is not None:
        where = f"its table {list(rule.tables)[-1 - detail]}" if detail < 0 else f"state {states[detail]!r}"
        return DivergenceError(
            f"the rule {rule.name} wrote NaN, or a value beyond 1e150, to {where}. Check its arithmetic, or "
            "lower alpha. Illegal pairs hold -inf, which gives NaN if it is multiplied by 0"
        )
    if fault == "truncated late":
        return ValueError(
            f"an episode was cut short in state {states[detail]!r} after the rule {agent.spec.name} had "
            "seen its last step, so step.truncated was never true. Start afresh when step.first is true, "
            "which is right however an episode ends"
        )
    if fault == "diverged" and agent.spec.is_linear:
        where = f" at state {states[detail]!r}" if len(states) else ""
        return DivergenceError(f"the weights diverged{where}. {why_weights_diverge(agent.spec)}")
    if fault == "diverged":
        return DivergenceError(
            f"the values diverged at state {states[detail]!r}. Lower alpha, or check the rewards, lam and "
            "the importance ratios. The table keeps its last finite values"
        )
    if fault == "truncated":
        return ValueError(
            f"an episode was cut short {place_of(states, detail)}, and has been left out. {CANNOT_AVERAGE}"
        )
    if fault == "episode too long" and agent.spec.is_control:
        return ValueError(
            f"an episode passed {detail:,} steps. {agent.spec.name} learns nothing until an episode "
            "ends, so it can walk in circles; give it a time limit, such as max_steps=100, or use a TD method"
        )
    if fault == "episode too long":
        return ValueError(
            f"an episode passed {detail:,} steps, the most that {agent.spec.name} keeps; set max_steps "
            "or use a TD method"
        )
    if fault == "reward out of range":
        return _out_of_range(agent.spec, float(np.int64(detail).view(np.float64)))
    if fault == "past horizon":
        return wrong_horizon(agent.spec, f"an episode went on past it, {place_of(states, detail)}")
    if fault == "out of memory":
        return MemoryError(f"{agent.spec.name} has no memory left to keep another step")
    return simulator_failure(states, fault, detail)
