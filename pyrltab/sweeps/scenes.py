"""One setting of an agent in one environment, checked and ready to be run from any seed."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from pyrltab._checks import MAX_COUNT
from pyrltab._engine import LANE_RULES, MOST_LANE_ACTIONS, Scenario
from pyrltab._typing import Array, Floats, Ints
from pyrltab.agents import memory
from pyrltab.agents.base import Agent
from pyrltab.agents.control import ControlAgent, DifferentialAgent
from pyrltab.agents.learning import enter
from pyrltab.agents.worlds import Environment, Stage, require_an_end
from pyrltab.models.adapt import as_mdp
from pyrltab.models.mdp import MDP
from pyrltab.solvers import evaluate, solve
from pyrltab.solvers.limits import optimum_within, worst_within
from pyrltab.sweeps import tiers

METRICS = {
    "return": "return per episode",
    "length": "steps per episode",
    "reward": "reward per step",
    "optimal_action": "share of optimal actions",
    "estimate": "estimated value of the start",
    "rms_error": "RMS error of the state values",
    "policy_value": "value of the greedy policy",
    "regret": "regret of the greedy policy",
}
EPISODE_METRICS = frozenset(("return", "length"))
# Bins of steps hold unequal numbers of episodes, and the reverse, so these means cannot be had from bins.
NEED_TOTALS = {"steps": EPISODE_METRICS, "episodes": frozenset(("reward", "optimal_action"))}
POLICY_METRICS = frozenset(("policy_value", "regret"))
TABLE_METRICS = POLICY_METRICS | {"optimal_action", "estimate", "rms_error"}
TIE = 1e-12  # relative; action values this close differ only by rounding


Lender = Callable[[int], AbstractContextManager[Environment]]


class Course(NamedTuple):
    """What every run of a sweep does, and what it reports."""

    edges: Ints  # 0, and then the steps or episodes done at each point
    by_episodes: bool
    max_steps: float | None
    metrics: tuple[str, ...]
    keep_tables: bool

    @property
    def unit(self) -> str:
        return "episodes" if self.by_episodes else "steps"

    @property
    def needs_totals(self) -> bool:
        return not NEED_TOTALS[self.unit].isdisjoint(self.metrics)


class Truth(NamedTuple):
    """The exact answers that metrics are measured against. Each is None unless a metric needs it."""

    values: Floats | None = None
    start_value: float | None = None
    optimal: Floats | None = None  # (S, A): 1 for an optimal action


class Scene(NamedTuple):
    template: Agent
    stage: Stage
    truth: Truth
    key: tuple[Any, ...]  # scenes with equal keys can run in one batch
    in_lanes: bool
    lend: Lender | None = None  # gives a run the stepped environment as it was first given

    def scenario(self, course: Course, template: Agent | None = None) -> Scenario:
        """The engine's view. A simulator's memory belongs to one scenario, so each thread needs its own."""
        template = self.template if template is None else template
        scored = exact = start = None
        if "rms_error" in course.metrics or "estimate" in course.metrics:
            mdp = as_mdp(self.stage.given)
            scored = np.flatnonzero(mdp.reachable & ~mdp.terminal).astype(np.int32)
            start = mdp.start[scored]
            exact = np.zeros(len(scored)) if self.truth.values is None else self.truth.values[scored]
        return Scenario(template, self.stage.world(template), self.truth.optimal, scored, exact, start)


def scoring_horizon(gamma: float, limit: int | None) -> int | None:
    """The steps within which a policy is scored. At gamma 1 only the time limit makes it hurry."""
    return limit if gamma == 1 and limit != MAX_COUNT else None


def make_scene(template: Agent, env: Environment, course: Course, truths: dict[Any, Any]) -> Scene:
    """`template` is a new agent, which the scene takes over. `truths` caches exact answers."""
    stage = enter(template, env, course.max_steps, must_end=course.by_episodes)
    _hide_illegal_values(template._arrays)
    truth = _truth(template, stage, course.metrics, truths)
    in_lanes = _fits_lanes(template, stage)
    shapes = tuple(
        (name, array.shape) for name, array in template._arrays.items() if name not in memory.GROWING
    )
    key: tuple[Any, ...] = (template._rule, shapes, id(env) if not isinstance(env, MDP) else None)
    if in_lanes and isinstance(stage.env, MDP):
        schedules = [plan if plan.clock != "never" else None for plan in (template._alpha, template._explore)]
        key += (template._acting, *schedules, stage.env._table.layout)
    return Scene(template, stage, truth, key, in_lanes)


def scenes_like(firsts: list[Scene], env: Environment, course: Course) -> list[Scene]:
    """The same settings in another environment. If only its numbers differ, they keep their templates."""
    is_alike = _are_alike(env, firsts[0].stage.given)
    truths: dict[Any, Any] = {}
    stages: dict[int, Stage] = {}
    scenes = []
    for template, first_stage, _, key, in_lanes, _ in firsts:
        settings = template._settings
        if (
            not is_alike
            or settings["exploring_starts"]
            or settings["uses_ratios"]
            or template._has_declared_legal
        ):
            scenes.append(make_scene(template.fresh(), env, course, truths))
            continue
        stage = stages.get(first_stage.limit) or stages.setdefault(
            first_stage.limit, Stage(env, env, first_stage.limit)
        )
        if first_stage.can_end and not stage.can_end:
            require_an_end(template, stage, template._arrays)
            stage.can_end = True
        scenes.append(Scene(template, stage, _truth(template, stage, course.metrics, truths), key, in_lanes))
    return scenes


def _are_alike(env: Environment, other: Environment | None) -> bool:
    return (
        isinstance(env, MDP)
        and isinstance(other, MDP)
        and (env.states, env.actions, env.max_steps) == (other.states, other.actions, other.max_steps)
        and np.array_equal(env.legal, other.legal)
        and env._table.layout == other._table.layout
    )


def _hide_illegal_values(arrays: dict[str, Array]) -> None:
    """Lanes read whole rows and no masks; single runs never read an illegal pair's value."""
    if "legal" in arrays and arrays["values"].ndim == 2 and "traces" not in arrays:
        for name in {"values", "halves"} & arrays.keys():
            arrays[name][..., ~arrays["legal"]] = -np.inf


def _fits_lanes(template: Agent, stage: Stage) -> bool:
    if template._rule not in LANE_RULES or not isinstance(stage.env, MDP) or "behavior" in template._arrays:
        return False
    # Lanes do not watch for divergence where bounded rewards and step sizes rule it out.
    is_bounded = stage.env._table.is_bounded and bool(np.abs(template._options["initial"]).max() < 1e100)
    # Lanes read every action's value, where an epsilon-greedy single run reads one summary.
    reads_summaries = template._acting == "epsilon-greedy" and template._rule in ("q-learning", "sarsa")
    return is_bounded and stage.env.n_actions <= (
        tiers.MOST_ACTIONS if reads_summaries else MOST_LANE_ACTIONS
    )


def _truth(template: Agent, stage: Stage, metrics: tuple[str, ...], truths: dict[Any, Any]) -> Truth:
    env, wanted = stage.given, TABLE_METRICS.intersection(metrics)
    if not wanted:
        return Truth()
    if not isinstance(env, MDP):
        raise ValueError(f"the metric {min(wanted)!r} needs a table environment, whose exact answer is known")
    is_control = isinstance(template, ControlAgent)
    if not is_control and (unfit := wanted - {"estimate", "rms_error"}):
        raise ValueError(
            f"the metric {min(unfit)!r} is for control agents, and not {type(template).__name__}"
        )
    if isinstance(template, DifferentialAgent) and (unfit := wanted - {"estimate"}):
        raise ValueError(
            f"the metric {min(unfit)!r} needs a gamma; judge {type(template).__name__} by 'reward'"
        )
    if wanted <= {"estimate", "policy_value"}:
        return Truth()
    horizon = scoring_horizon(template.gamma, stage.limit)
    key = (id(env), template.gamma, horizon, None if is_control else template.policy.tobytes())  # type: ignore[attr-defined]
    if key not in truths:
        # Agents look past a time limit, so their values are held against those without one.
        is_needed = horizon is None or "rms_error" in wanted
        truth = _solved(env, template.gamma, None if is_control else template) if is_needed else Truth()
        if horizon is not None and wanted & {"regret", "optimal_action"}:
            best, q = optimum_within(env, 1, horizon)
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
    return known if "optimal_action" in wanted else known._replace(optimal=None)


def _solved(mdp: MDP, gamma: float, follower: Agent | None) -> Truth:
    if follower is not None:
        evaluation = evaluate(mdp, follower, gamma)
        return Truth(evaluation.v, evaluation.start_value)
    if gamma == 0:  # bandits come one to a run, and need no solver
        q = np.where(mdp.legal, mdp.expected_reward, -np.inf)
        values = q.max(axis=1)
        return Truth(values, float(mdp.start @ values), (q == values[:, None]).astype(np.float64))
    solution = solve(mdp, gamma)
    return Truth(solution.v, solution.start_value, np.ascontiguousarray(solution.optimal_actions, np.float64))
