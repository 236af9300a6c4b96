"""One agent in one environment, checked and ready to be run from any seed, with its exact answers."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyrltab import _tiers
from pyrltab._checks import MAX_COUNT
from pyrltab._engine import MOST_LANE_ACTIONS, CompiledWorld, RunTemplate
from pyrltab._typing import Floats
from pyrltab.agents.binding import EnvBinding, Environment, require_an_end
from pyrltab.agents.learning import enter, require_a_policy
from pyrltab.agents.spec import AgentSpec
from pyrltab.agents.state import AgentState
from pyrltab.envs.bandits import DriftingBandit
from pyrltab.models.adapt import Stepped, as_mdp
from pyrltab.models.mdp import MDP
from pyrltab.solvers import evaluate, solve
from pyrltab.solvers.fixed_points import time_shares
from pyrltab.solvers.gaps import regret_gaps
from pyrltab.solvers.limits import optimum_within, worst_within
from pyrltab.sweeps.spec import ACTION_METRICS, TABLE_METRICS, SweepSpec

TIE = 1e-12  # relative; action values this close differ only by rounding

Lender = Callable[[int], AbstractContextManager[Environment]]


class Truth(NamedTuple):
    """The exact answers that metrics are measured against. Each is None unless a metric needs it."""

    values: Floats | None = None
    start_value: float | None = None
    optimal: Floats | None = None  # (S, A): 1 for an optimal action
    shares: Floats | None = None  # of the steps that are taken in each state
    gaps: Floats | None = None  # see `regret_gaps`


class Setting(NamedTuple):
    template: AgentState
    binding: EnvBinding
    truth: Truth
    key: tuple[Any, ...]  # settings with equal keys can run in one batch
    in_lanes: bool
    lend: Lender | None = None  # gives a run the stepped environment as it was first given

    @property
    def needs_gil(self) -> bool:
        rule = self.template.spec.user_rule
        return isinstance(self.binding.env, Stepped) or (rule is not None and rule.runs_in_python)

    @property
    def is_quick(self) -> bool:
        return isinstance(self.binding.env, MDP) and not self.needs_gil

    @property
    def templates(self) -> list[AgentState]:
        """A game has one for each seat."""
        return [self.template]

    @property
    def limit(self) -> int:
        return self.binding.limit

    @property
    def shown_shape(self) -> tuple[int, ...]:
        """Of what `keep_tables` keeps of a run."""
        return tuple(self.template.shown(np.empty((0, self.template.learned_size))).shape[1:])

    def run_template(self, spec: SweepSpec) -> RunTemplate:
        """The engine's view. A simulator's memory belongs to one of these, so each thread needs its own."""
        env, scored, exact, start, shares, measure = self.binding.given, None, None, None, None, None
        if {"rms_error", "value_error", "estimate"}.intersection(spec.metrics):
            mdp = as_mdp(env)
            scored = np.flatnonzero(mdp.reachable & ~mdp.terminal).astype(np.int32)
            start = mdp.start[scored]
            exact = np.zeros(len(scored)) if self.truth.values is None else self.truth.values[scored]
            shares = None if self.truth.shares is None else self.truth.shares[scored]
        if spec.own_metrics is not None:
            measure = partial(
                spec.own_metrics.measure, env.env if isinstance(env, Stepped) else env, self.template
            )
        world = self.binding.world(self.template)
        marks, gaps = self.truth.optimal, self.truth.gaps
        if isinstance(env, DriftingBandit) and isinstance(world, CompiledWorld):
            marks, gaps = env._marks_in(world.memory)
        return RunTemplate(self.template, world, marks, gaps, scored, exact, start, shares, measure)


def scoring_horizon(gamma: float, limit: int | None) -> int | None:
    """The steps within which a policy is scored. At gamma 1 only the time limit makes it hurry."""
    return limit if gamma == 1 and limit != MAX_COUNT else None


def make_setting(agent: AgentSpec, env: Environment, spec: SweepSpec, truths: dict[Any, Any]) -> Setting:
    """`truths` caches exact answers."""
    if agent.grows and spec.own_metrics is not None:
        spec.own_metrics.require_states()
    template = AgentState(agent, 0)
    binding = enter(template, env, spec.max_steps, must_end=spec.by_episodes)
    if spec.stable_steps:
        require_a_policy(template)
    truth = _truth(template, binding, spec.metrics, truths)
    shapes = tuple(
        (key, array.shape) for key, array in template.arrays.items() if not agent.fields[key].length
    )
    code = id(agent.user_rule), *map(type, agent.user_params.values())
    key: tuple[Any, ...] = (
        agent.rule_name,
        code,
        shapes,
        _layout(template),
        None if isinstance(env, MDP) else id(env),
    )
    in_lanes = not spec.stable_steps and _fits_lanes(agent, binding) and _is_steady(truth)
    if in_lanes and isinstance(binding.env, MDP):
        _hide_illegal_values(template)
        schedules = [each if each.clock != "never" else None for each in (agent.alpha, agent.explore)]
        key += (agent.explorer_name, *schedules, binding.env._table.layout)
    return Setting(template, binding, truth, key, in_lanes)


def _layout(template: AgentState) -> Any:
    """Weights of one shape may still be laid out in two ways."""
    features = template.sized().features
    return features is not None and features._is_dense, template.shape


def settings_like(firsts: list[Setting], env: Environment, spec: SweepSpec) -> list[Setting]:
    """The same agents in another environment. If only its numbers differ, they keep their templates."""
    is_alike = _are_alike(env, firsts[0].binding.given)
    truths: dict[Any, Any] = {}
    bindings: dict[int, EnvBinding] = {}
    settings = []
    for template, first, first_truth, key, in_lanes, _ in firsts:
        agent = template.spec
        if not is_alike or agent.exploring_starts or agent.uses_ratios or agent.legal is not None:
            settings.append(make_setting(agent, env, spec, truths))
            continue
        binding = bindings.get(first.limit) or bindings.setdefault(
            first.limit, EnvBinding(env, env, first.limit)
        )
        if first.can_end and not binding.can_end:
            require_an_end(agent, binding, template.arrays)
            binding.can_end = True
        truth = _truth(template, binding, spec.metrics, truths)
        is_same = _is_steady(truth) == _is_steady(first_truth)
        settings.append(
            Setting(template, binding, truth, key, in_lanes)
            if is_same
            else make_setting(agent, env, spec, truths)
        )
    return settings


def _is_steady(truth: Truth) -> bool:
    """Lanes cannot count a regret that depends on the steps left."""
    return truth.gaps is None or len(truth.gaps) == 1


def _are_alike(env: Environment, other: Environment | None) -> bool:
    return (
        isinstance(env, MDP)
        and isinstance(other, MDP)
        and (env.states, env.actions, env.max_steps) == (other.states, other.actions, other.max_steps)
        and np.array_equal(env.legal, other.legal)
        and env._table.layout == other._table.layout
    )


def _hide_illegal_values(template: AgentState) -> None:
    """Lanes read whole rows and no masks; single runs never read an illegal pair's value."""
    arrays = template.arrays
    if "legal" in arrays and template.spec.has_action_values:
        for name in {"values", "halves"} & arrays.keys():
            arrays[name][..., ~arrays["legal"]] = -np.inf


def _fits_lanes(agent: AgentSpec, binding: EnvBinding) -> bool:
    if not (
        agent.rule.lanes and agent.explorer.lanes and isinstance(binding.env, MDP) and agent.behavior is None
    ):
        return False
    if binding.env._junction is not None:
        return False
    # Lanes do not watch for divergence where bounded rewards and step sizes rule it out.
    is_bounded = binding.env._table.is_bounded and bool(np.abs(agent.initial).max() < 1e100)
    # Lanes read every action's value, where an epsilon-greedy single run reads one summary.
    reads_summaries = agent.explorer_name == "epsilon-greedy" and agent.rule.reads_one_value
    return is_bounded and binding.env.n_actions <= (
        _tiers.MOST_ACTIONS if reads_summaries else MOST_LANE_ACTIONS
    )


def _truth(
    template: AgentState, binding: EnvBinding, metrics: tuple[str, ...], truths: dict[Any, Any]
) -> Truth:
    env, wanted = binding.given, TABLE_METRICS.intersection(metrics)
    if not wanted or (isinstance(env, DriftingBandit) and wanted <= ACTION_METRICS):
        return Truth()
    if not isinstance(env, MDP):
        also = ', and an agent without states="any"' * template.spec.grows
        raise ValueError(
            f"the metric {min(wanted)!r} needs a table environment, whose exact answer is known{also}"
        )
    if "exploitability" in wanted:
        raise ValueError("the metric 'exploitability' is for games; with one agent, use 'regret'")
    truth = _judged(template, env, binding, wanted - {"cumulative_regret"}, truths)
    if "cumulative_regret" in wanted:
        if (key := (id(env), "gaps", binding.limit)) not in truths:
            truths[key] = env, regret_gaps(env, None if binding.limit == MAX_COUNT else binding.limit)
        truth = truth._replace(gaps=truths[key][1])
    return truth


def _judged(
    template: AgentState, env: MDP, binding: EnvBinding, wanted: frozenset[str], truths: dict[Any, Any]
) -> Truth:
    """The answers that depend on the agent's gamma or policy."""
    is_control = template.spec.is_control
    if template.spec.horizon and (unfit := wanted - {"estimate"}):
        raise ValueError(
            f"the metric {min(unfit)!r} is for a policy that does not change with the step; judge "
            f"{template.spec.name} by 'cumulative_regret'"
        )
    if not is_control and (unfit := wanted - {"estimate", "rms_error", "value_error"}):
        raise ValueError(f"the metric {min(unfit)!r} is for control agents, and not {template.spec.name}")
    if is_control and "value_error" in wanted:
        raise ValueError(
            "the metric 'value_error' weighs states by a fixed policy; for control, use 'rms_error'"
        )
    if not template.spec.rule.discounted and (unfit := wanted - {"estimate"}):
        raise ValueError(f"the metric {min(unfit)!r} needs a gamma; judge {template.spec.name} by 'reward'")
    if wanted <= {"estimate", "policy_value"}:
        return Truth()
    horizon = scoring_horizon(template.spec.gamma, binding.limit)
    policy = None if is_control else template.target_policy
    key = (id(env), template.spec.gamma, horizon, None if policy is None else policy.tobytes())
    if key not in truths:
        # Agents look past a time limit, so their values are held against those without one.
        is_needed = horizon is None or bool(wanted & {"rms_error", "value_error"})
        truth = _solved(env, template.spec.gamma, policy) if is_needed else Truth()
        if horizon is not None and wanted & {"regret", "optimal_action"}:
            best, q = optimum_within(env, 1, horizon)
            q = env._pairs.spread(q, -np.inf)
            top = q.max(axis=1, keepdims=True)
            is_optimal = q >= top - TIE * np.abs(top)
            if "optimal_action" in wanted and worst_within(env, is_optimal, horizon) < best - 1e-9 * abs(
                best
            ):
                raise ValueError(
                    "at gamma 1, which actions are optimal here depends on the steps left before the time "
                    "limit; measure 'regret' in place of 'optimal_action', or use a gamma below 1"
                )
            truth = Truth(truth.values, best, is_optimal.astype(np.float64))
        truths[key] = env, truth
    known: Truth = truths[key][1]
    if "value_error" in wanted:
        acting, limit = template.arrays.get("behavior", template.target_policy), binding.limit
        visit = (id(env), "shares", limit, acting.tobytes())
        if visit not in truths:
            truths[visit] = env, time_shares(env, acting, None if limit == MAX_COUNT else limit)
        known = known._replace(shares=truths[visit][1])
    return known if "optimal_action" in wanted else known._replace(optimal=None)


def _solved(mdp: MDP, gamma: float, policy: Floats | None) -> Truth:
    if policy is not None:
        evaluation = evaluate(mdp, policy, gamma)
        return Truth(evaluation.v, evaluation.start_value)
    if gamma == 0:  # bandits come one to a run, and need no solver
        q = np.where(mdp.legal, mdp.expected_reward, -np.inf)
        values = q.max(axis=1)
        return Truth(values, float(mdp.start @ values), (q == values[:, None]).astype(np.float64))
    solution = solve(mdp, gamma)
    return Truth(solution.v, solution.start_value, np.ascontiguousarray(solution.optimal_actions, np.float64))
