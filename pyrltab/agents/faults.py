"""Put the kernels' complaints into words."""

from typing import TYPE_CHECKING

from pyrltab.agents.fitting import mask_hint
from pyrltab.errors import DivergenceError
from pyrltab.models.env import simulator_failure

if TYPE_CHECKING:
    from pyrltab.agents.base import Agent

UNSIZED = (
    "this agent has no table yet; give it n_states= and n_actions=, or first call learn or replay, "
    "which take the sizes from an environment or a log"
)
CANNOT_AVERAGE = (
    "Monte Carlo with a running mean cannot use a truncated episode, because its return is unknown. "
    "Lift the time limit (max_steps=math.inf) and let every episode finish, give a step size (alpha=), "
    "or use rl.batch_mc"
)
DUTCH_OFF_POLICY = 'dutch traces are on-policy only; for off-policy data use trace="accumulating"'


def refusal(
    agent: "Agent", reason: str, state: int, action: int, reward: float, next_state: int
) -> Exception:
    """Why a call of `act` or `update` was turned down."""
    if agent.states is None or agent.actions is None:
        return ValueError(UNSIZED)
    states, actions = agent.states, agent.actions
    if reason == "state":
        name, index = ("next_state", next_state) if 0 <= state < len(states) else ("state", state)
        return ValueError(f"{name} {index} is out of range; states are 0 to {len(states) - 1}")
    place = f"in state {states[state]!r}"
    if reason == "reward":
        return ValueError(f"the reward {place} is {reward}; rewards must be finite")
    if reason == "no legal action":
        return ValueError(f"there is no legal action {place}")
    if reason == "truncated":
        return ValueError(f"the episode was cut short {place}. {CANNOT_AVERAGE}")
    if not 0 <= action < len(actions):
        return ValueError(f"action {action} is out of range; actions are 0 to {len(actions) - 1}")
    if not agent.legal[state, action]:
        is_unlogged = agent._sized().source == "log" and not agent._has_declared_legal
        hint = "; the logs never take it there, and no legal= allows it" if is_unlogged else mask_hint(agent)
        return ValueError(f"action {actions[action]!r} is illegal {place}{hint}")
    if agent._options.get("trace") == "dutch":
        return ValueError(DUTCH_OFF_POLICY)
    return ValueError(f"action {actions[action]!r} has probability 0 under behavior {place}")


def failure(agent: "Agent", fault: str, detail: int) -> Exception:
    """What went wrong while an agent was learning."""
    states = agent._sized().states
    if fault == "diverged":
        return DivergenceError(
            f"the values diverged at state {states[detail]!r}. Lower alpha, or check the rewards, lam and "
            "the importance ratios. The table keeps its last finite values"
        )
    if fault == "truncated":
        return ValueError(
            f"an episode was cut short in state {states[detail]!r}, and has been left out. {CANNOT_AVERAGE}"
        )
    if fault == "episode too long" and "greedy" in agent._needs:
        return ValueError(
            f"an episode passed {detail:,} steps. {type(agent).__name__} learns nothing until an episode "
            "ends, so it can walk in circles; give it a time limit, such as max_steps=100, or use a TD method"
        )
    if fault == "episode too long":
        return ValueError(
            f"an episode passed {detail:,} steps, the most that {type(agent).__name__} keeps; set max_steps "
            "or use a TD method"
        )
    if fault == "out of memory":
        return MemoryError(f"{type(agent).__name__} has no memory left to keep another step")
    return simulator_failure(states, fault, detail)
