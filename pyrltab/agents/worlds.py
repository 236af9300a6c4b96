"""Set an agent and an environment up for each other."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyrltab._checks import MAX_COUNT, time_limit
from pyrltab._engine import CompiledWorld, PythonWorld, TableWorld, World
from pyrltab.agents.fitting import Fit, environment_scope, fit, stated_rows, within_declared
from pyrltab.models.adapt import Stepped, adapt
from pyrltab.models.compiled_env import CompiledEnv
from pyrltab.models.graph import endless_state
from pyrltab.models.mdp import MDP
from pyrltab.models.signatures import address_of

if TYPE_CHECKING:
    from pyrltab.agents.base import Agent

Environment = MDP | Stepped | CompiledEnv


@dataclass
class Stage:
    """An environment as one agent meets it. After loading, only the fingerprint is left of it."""

    given: Environment | None
    env: Environment | None  # the same, apart from exploring starts
    limit: int
    can_end: bool = False  # if true, episodes are known to end
    saved_fingerprint: str | None = None

    @property
    def fingerprint(self) -> str | None:
        return self.given.fingerprint if isinstance(self.given, MDP) else self.saved_fingerprint

    def world(self, agent: "Agent") -> World:
        if isinstance(self.env, MDP):
            return TableWorld(self.env._table, self.limit)
        if isinstance(self.env, CompiledEnv):
            reset, step = map(address_of, self.env._functions)
            return CompiledWorld(reset, step, self.env._memory, self.env.n_random, self.limit)
        return PythonWorld(self.env, agent, self.limit)

    def continues(self, earlier: "Stage | None") -> bool:
        """Whether an episode left open on the earlier stage can go on here."""
        if earlier is None or not isinstance(self.given, MDP) or self.limit != earlier.limit:
            return False
        return self.given is earlier.given or self.fingerprint == earlier.fingerprint


def environment(env: Any) -> Environment:
    return env if isinstance(env, CompiledEnv) else adapt(env)


def prepare(agent: "Agent", env: Environment, max_steps: Any, must_end: bool) -> tuple[Stage, Fit | None]:
    """Check that the agent can learn here. The fit is None if the agent already has it."""
    limit, last = time_limit(env.max_steps if max_steps is None else max_steps) or MAX_COUNT, agent._stage
    if last is not None and last.given is env and not agent._masks_changed:
        stage, fitted = Stage(env, last.env, limit, last.can_end), None
    else:
        stage = Stage(env, _with_exploring_starts(env) if agent._settings["exploring_starts"] else env, limit)
        fitted = _fit(agent, env)
    if (must_end or agent._whole_episodes) and limit == MAX_COUNT and not stage.can_end:
        require_an_end(agent, stage, agent._arrays if fitted is None else fitted.arrays)
        if agent._rule == "off-policy-control" and max_steps is None and isinstance(stage.env, MDP):
            _refuse_costly_loops(stage.env)
        stage.can_end = True
    return stage, fitted


def _refuse_costly_loops(mdp: MDP) -> None:
    """Off-policy control learns from greedy endings. A greedy loop has none, unless a time limit cuts it."""
    from pyrltab.solvers.model import View
    from pyrltab.solvers.threads import ThreadPool
    from pyrltab.solvers.undiscounted import free_loops

    model = View(mdp, ThreadPool()).model
    is_endless = free_loops(model.with_reward(0 * model.reward))[0] & mdp.reachable[model.owner]
    if (is_costly := is_endless & (model.reward < 0)).any():
        state = mdp.states[int(model.owner[is_costly.argmax()])]
        raise ValueError(
            f"from state {state!r} a policy can walk in circles at a cost, which off-policy Monte Carlo "
            "may never learn to avoid without a time limit; give it one, such as max_steps=100, or "
            "insist with max_steps=math.inf"
        )


def _fit(agent: "Agent", env: Environment) -> Fit:
    scope = environment_scope(
        agent, env.states, env.actions, "stepped" if isinstance(env, Stepped) else "table"
    )
    if isinstance(env, MDP):
        if env._sources:
            scope = scope._replace(unadvised=env.terminal | env._is_unknown)
        has_rules = agent._has_declared_legal or agent._settings["uses_ratios"]
        needed = env.reachable & ~env.terminal if has_rules else None
        return fit(
            agent, scope, within_declared(agent, scope, env.legal, needed), needed, hint=env._mask_hint
        )
    if isinstance(env, CompiledEnv):
        legal = within_declared(agent, scope, env.legal, None)
    elif agent._scope is not None and agent._scope.source == "stepped":
        legal = agent._arrays.get("legal")  # the masks shown so far, kept unless this reset shows none
    else:
        legal = within_declared(agent, scope, None, None)
    return fit(agent, scope, legal, stated_rows(agent, scope))


def _with_exploring_starts(env: Environment) -> MDP:
    if not isinstance(env, MDP):
        raise ValueError("exploring_starts needs a table environment, which can be started in any state")
    candidates = env.reachable & ~env.terminal
    return env.replace(start=candidates / candidates.sum()) if candidates.any() else env


def require_an_end(agent: "Agent", stage: Stage, arrays: dict[str, Any]) -> None:
    if not isinstance(stage.env, MDP):
        return
    policy = arrays.get("behavior", arrays.get("target"))
    state = endless_state(stage.env, arrays.get("legal") if policy is None else policy > 0)
    if state is not None:
        under = "" if policy is None else " under this policy"
        remedy = ", or use a TD method" if agent._whole_episodes else ", or count steps= and not episodes="
        raise ValueError(
            f"an episode that reaches state {stage.env.states[state]!r} can never end{under}; "
            f"set max_steps{'' if agent._rule == 'rollout' else remedy}"
        )
