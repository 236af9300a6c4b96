"""Set an agent and an environment up for each other."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyrltab._checks import MAX_COUNT, time_limit
from pyrltab._engine import CompiledWorld, PythonWorld, TableWorld, World
from pyrltab.agents.faults import wrong_horizon
from pyrltab.agents.fitting import Fit, environment_spaces, fit, stated_rows, within_declared
from pyrltab.agents.spec import AgentSpec, Observes
from pyrltab.models.adapt import Stepped, adapt, is_gymnasium, stepped
from pyrltab.models.compiled_env import CompiledEnv
from pyrltab.models.mdp import MDP
from pyrltab.models.signatures import address_of
from pyrltab.models.spaces import USE_FEATURES
from pyrltab.solvers.reachability import endless_state

if TYPE_CHECKING:
    from pyrltab.agents.state import AgentState

Environment = MDP | Stepped | CompiledEnv


@dataclass
class EnvBinding:
    """An environment as one agent meets it. After loading, only the fingerprint is left of it."""

    given: Environment | None
    env: Environment | None  # the same, apart from exploring starts
    limit: int
    can_end: bool = False  # if true, episodes are known to end
    saved_fingerprint: str | None = None

    @property
    def fingerprint(self) -> str | None:
        return self.given.fingerprint if isinstance(self.given, MDP) else self.saved_fingerprint

    def world(self, agent: "AgentState") -> World:
        if isinstance(self.env, MDP):
            return TableWorld(self.env._table, self.limit)
        if isinstance(self.env, CompiledEnv):
            reset, step = map(address_of, self.env._functions)
            env, dims = self.env, 0 if self.env.box is None else len(self.env.box.low)
            return CompiledWorld(reset, step, env._memory, env.n_random, env._n_step_random, dims, self.limit)
        return PythonWorld(self.env, agent, self.limit)

    def continues(self, earlier: "EnvBinding | None") -> bool:
        """Whether an episode left open on the earlier binding can go on here."""
        if earlier is None or not isinstance(self.given, MDP) or self.limit != earlier.limit:
            return False
        return self.given is earlier.given or self.fingerprint == earlier.fingerprint


def environment(env: Any, observes: Observes | None = "indices") -> Environment:
    """A table that grows needs the observations themselves, so any environment is then stepped.

    With `observes=None` they are taken as numbers only if they cannot be listed.
    """
    if observes == "values":
        return stepped(env.env if isinstance(env, Stepped) else env, by_value=True)
    if isinstance(env, CompiledEnv):
        return env
    takes_box = None if observes is None else observes == "numbers"
    if not isinstance(env, MDP | Stepped):
        from pyrltab.envs.classic_control import stand_in

        if isinstance(env, str) and is_gymnasium(env):
            from pyrltab.models.gym_tables import make

            env = make(env)
        if (task := stand_in(env, takes_box is not False)) is not None:
            return task
    return adapt(env, takes_box)


def prepare(
    agent: "AgentState", env: Environment, max_steps: Any, must_end: bool
) -> tuple[EnvBinding, Fit | None]:
    """Check that the agent can learn here. The fit is None if the agent already has it."""
    limit, last = time_limit(env.max_steps if max_steps is None else max_steps) or MAX_COUNT, agent.binding
    if agent.spec.horizon not in (None, limit) and limit != MAX_COUNT:
        raise wrong_horizon(agent.spec, f"the time limit is {limit:,} steps")
    if last is not None and last.given is env and not agent.masks_changed:
        binding, fitted = EnvBinding(env, last.env, limit, last.can_end), None
    else:
        binding = EnvBinding(env, _with_exploring_starts(env) if agent.spec.exploring_starts else env, limit)
        fitted = None if _still_fits(agent, env) else _fit(agent, env)
    if (must_end or agent.spec.rule.whole_episodes) and limit == MAX_COUNT and not binding.can_end:
        require_an_end(agent.spec, binding, agent.arrays if fitted is None else fitted.arrays)
        if agent.spec.rule.greedy_endings and max_steps is None and isinstance(binding.env, MDP):
            _refuse_costly_loops(binding.env)
        binding.can_end = True
    if agent.spec.params.get("from_start") and agent.spec.gamma < 1 and limit == MAX_COUNT:
        _refuse_fading_updates(agent.spec, env)
    return binding, fitted


def _refuse_fading_updates(spec: AgentSpec, env: Environment) -> None:
    if isinstance(env, MDP) and not env._rows.terminated.any():
        raise ValueError(
            f"no episode ends here, and {spec.name} weighs step t by gamma**t, so it would soon stop "
            "learning; pass from_start=False, or set max_steps"
        )


def _refuse_costly_loops(mdp: MDP) -> None:
    """Off-policy control learns from greedy endings. A greedy loop has none, unless a time limit cuts it."""
    from pyrltab.solvers.threads import ThreadPool
    from pyrltab.solvers.undiscounted import free_loops
    from pyrltab.solvers.view import View

    view = View(mdp, ThreadPool())
    model, reachable = view.model, view.extended(mdp.reachable, False)
    is_endless = free_loops(model.with_reward(0 * model.reward))[0] & reachable[model.owner]
    if (is_costly := is_endless & (model.reward < 0)).any():
        state = mdp.states[int(model.owner[is_costly.argmax()])]
        raise ValueError(
            f"from state {state!r} a policy can walk in circles at a cost, which off-policy Monte Carlo "
            "may never learn to avoid without a time limit; give it one, such as max_steps=100, or "
            "insist with max_steps=math.inf"
        )


def _still_fits(agent: "AgentState", env: Environment) -> bool:
    spaces = agent.spaces
    return (
        agent.spec.grows
        and spaces is not None
        and spaces.source == "stepped"
        and spaces.actions == env.actions
    )


def _fit(agent: "AgentState", env: Environment) -> Fit:
    box = None if isinstance(env, MDP) else env.box
    if box is not None and agent.spec.observes != "numbers":
        raise ValueError(f"this environment's observations are continuous; {USE_FEATURES}")
    spaces = environment_spaces(
        agent, env.states, env.actions, "stepped" if isinstance(env, Stepped) else "table"
    )
    if isinstance(env, MDP):
        if env._sources:
            spaces = spaces._replace(unadvised=env.terminal | env._is_unknown)
        has_rules = agent.spec.legal is not None or agent.spec.uses_ratios
        needed = env.reachable & ~env.terminal if has_rules else None
        return fit(
            agent, spaces, within_declared(agent.spec, spaces, env.legal, needed), needed, hint=env._mask_hint
        )
    if isinstance(env, CompiledEnv):
        legal = within_declared(agent.spec, spaces, env.legal, None)
    elif agent.spaces is not None and agent.spaces.source == "stepped":
        legal = agent.used_arrays.get("legal")  # the masks shown so far, kept unless this reset shows none
    else:
        legal = within_declared(agent.spec, spaces, None, None)
    return fit(agent, spaces, legal, stated_rows(agent.spec, spaces), box=box)


def _with_exploring_starts(env: Environment) -> MDP:
    if not isinstance(env, MDP):
        raise ValueError("exploring_starts needs a table environment, which can be started in any state")
    candidates = env.reachable & ~env.terminal
    return env.replace(start=candidates / candidates.sum()) if candidates.any() else env


def require_an_end(spec: AgentSpec, binding: EnvBinding, arrays: dict[str, Any]) -> None:
    if not isinstance(binding.env, MDP):
        return
    policy = arrays.get("behavior", arrays.get("target"))
    state = endless_state(binding.env, arrays.get("legal") if policy is None else policy > 0)
    if state is not None:
        under = "" if policy is None else " under this policy"
        remedy = ", or use a TD method" if spec.rule.whole_episodes else ", or count steps= and not episodes="
        raise ValueError(
            f"an episode that reaches state {binding.env.states[state]!r} can never end{under}; "
            f"set max_steps{'' if spec.rule_name == 'rollout' else remedy}"
        )
