"""Every rule and explorer, declared once.

setup.py reads this package to write the engine's structs, enums, dispatch and array binding. The agents read
it to make, check and save their state. So it imports nothing from outside itself.
"""

from typing import Any

from . import families as kept
from .common import COMMON
from .schema import Explorer, Family, Rule


def _one_step(name: str, next_value: str, lanes: str, **more: Any) -> Rule:
    return Rule(
        name, "one_step", "observe_one_step", "truncate_one_step" if more.get("waits") else None,
        next_value=next_value, lanes=lanes, quick=True, **more,
    )  # fmt: skip


def _with_traces(name: str, observe: str, **more: Any) -> Rule:
    return Rule(name, "traces", observe, "truncate_traces", (kept.TRACES,), "TRACED_TABLE", **more)


def _planning_cost(state: Any) -> float:
    return float(1 + state.spec.params["planning_steps"])


def _sweeping_cost(state: Any) -> float:
    """An update looks at each pair that leads to its state, and at all of that pair's outcomes."""
    counters = state.counters
    outcomes = counters["n_memories"] ** 2 / max(counters["n_modelled"] * state.shape[0], 1)
    return _planning_cost(state) * float(max(outcomes / 16, 1))


def _replanning_cost(state: Any) -> float:
    """Of a plan. Episodes may be as short as one step."""
    return float(state.spec.params["horizon"] * state.shape[0] * max(state.shape[0], 8))


def _with_horizon(name: str, family: Family) -> Rule:
    families = kept.MODEL, kept.SOLVED, kept.REWARD_RANGE, kept.HORIZON, family
    return Rule(
        name, name, "observe_stage", "end_stages", families, admits="is_within_horizon",
        step_cost=_replanning_cost, **_TABLE_ONLY,
    )  # fmt: skip


_AVERAGE: dict[str, Any] = {"families": (kept.AVERAGE,), "discounted": False}
_TABLE_ONLY: dict[str, Any] = {"takes_features": False}
_N_STEP = kept.EPISODE, kept.WINDOW
_MONTE_CARLO = kept.EPISODE, kept.RETURNS

_ON_TABLES = (
    _one_step("q-learning", "greedy_value", "learn_from_top", reads_one_value=True),
    _one_step("sarsa", "mean_value", "wait_for_action", waits=True, reads_one_value=True),
    _one_step("expected-sarsa", "mean_value", "learn_from_mean"),
    _one_step("td", "next_state_value", "learn_from_top", state_values=True),
    _one_step(
        "double-q-learning", "double_q_value", "learn_double_q", families=(kept.DOUBLE,), **_TABLE_ONLY
    ),
    _one_step("differential-q-learning", "greedy_value", "learn_from_top", **_AVERAGE),
    _one_step("differential-sarsa", "mean_value", "wait_for_action", waits=True, **_AVERAGE),
    _with_traces("td-lambda", "observe_td_lambda", state_values=True),
    _with_traces("sarsa-lambda", "observe_action_traces"),
    _with_traces("q-lambda", "observe_action_traces", cuts_traces=True),
    Rule("n-step-td", "n_step", "observe_n_step_td", "end_n_step", _N_STEP, state_values=True),
    Rule("n-step-sarsa", "n_step", "observe_n_step_sarsa", "end_n_step", _N_STEP),
    Rule(
        "tree-backup",
        "tree_backup",
        "observe_tree_backup",
        "end_tree_backup",
        (kept.EPISODE, kept.TREE),
        step_cost=lambda state: state.spec.params["n"],
    ),
    Rule(
        "monte-carlo",
        "monte_carlo",
        "observe_monte_carlo",
        "truncate_monte_carlo",
        _MONTE_CARLO,
        forced_action="exploring_start",
        forced_probability="exploring_start_probability",
        whole_episodes=True,
    ),
    Rule(
        "off-policy-control",
        "monte_carlo",
        "observe_off_policy_control",
        "truncate_off_policy_control",
        _MONTE_CARLO,
        whole_episodes=True,
        greedy_endings=True,
        reads_probability=True,
    ),
    Rule(
        "lambda-return",
        "lambda_return",
        "observe_lambda_return",
        "truncate_lambda_return",
        (kept.EPISODE, kept.LAMBDA_RETURN),
        whole_episodes=True,
    ),
    Rule(
        "dyna-q",
        "dyna",
        "observe_dyna_q",
        None,
        (kept.MODEL, kept.DYNA),
        step_cost=_planning_cost,
        **_TABLE_ONLY,
    ),
    Rule(
        "prioritized-sweeping",
        "prioritized_sweeping",
        "observe_prioritized_sweeping",
        None,
        (kept.MODEL, kept.QUEUE),
        step_cost=_sweeping_cost,
        **_TABLE_ONLY,
    ),
    Rule(
        "model-based",
        "optimism",
        "observe_model_based",
        "note_stranded",
        (kept.MODEL, kept.SOLVED, kept.REWARD_RANGE, kept.OPTIMISM),
        admits="is_in_range",
        step_cost=lambda state: 100 + state.counters["n_memories"] / max(state.counters["n_modelled"], 1),
        **_TABLE_ONLY,
    ),
    _with_horizon("psrl", kept.POSTERIOR),
    _with_horizon("ucbvi", kept.UCBVI),
    Rule(
        "thompson",
        "thompson",
        "observe_thompson",
        None,
        (kept.REWARD_RANGE, kept.THOMPSON),
        admits="is_in_range",
        for_bandits=True,
        step_cost=lambda state: 40,
        **_TABLE_ONLY,
    ),
    Rule(
        "gradient-bandit",
        "gradient_bandit",
        "observe_gradient_bandit",
        None,
        (kept.PREFERENCES,),
        forced_action="action_by_chances",
        stochastic=True,
        for_bandits=True,
        most_alpha=1e6,
        step_cost=lambda state: 8,
        **_TABLE_ONLY,
    ),
    Rule(
        "rollout",
        "rollout",
        "observe_rollout",
        "truncate_rollout",
        (kept.ROLLOUT,),
        forced_action="planned_action",
        forced_probability="planned_probability",
    ),
    Rule(
        "user",
        "user",
        "observe_user_rule",
        "truncate_user_rule",
        (kept.USER,),
        "OPEN_TABLE",
        quick=True,
        **_TABLE_ONLY,
    ),
    Rule(
        "extended-user",
        "user",
        "observe_extended_user_rule",
        "truncate_user_rule",
        (kept.USER,),
        "OPEN_TABLE",
        reads_probability=True,
        **_TABLE_ONLY,
    ),
)


def _linear(rule: Rule) -> Rule:
    """The same functions, on weights."""
    is_quick = rule.name in ("q-learning", "sarsa", "sarsa-lambda", "td", "td-lambda")
    families = (*rule.families, kept.LINEAR)
    return rule._replace(
        name=f"linear-{rule.name}", storage="WEIGHTS", families=families, lanes="", quick=is_quick
    )


def _on_weights(name: str, file: str, truncate: str | None, *families: Family, **more: Any) -> Rule:
    """Without features, such a rule has one for each state."""
    observe = f"observe_{name.replace('-', '_')}"
    return Rule(name, file, observe, truncate, (*families, kept.LINEAR), "WEIGHTS", **more)


_RULES = (
    *_ON_TABLES,
    *(_linear(rule) for rule in _ON_TABLES if rule.takes_features),
    _on_weights("tdc", "gradient_td", None, kept.CORRECTION, state_values=True, own_columns=1),
    _on_weights(
        "emphatic-td", "gradient_td", "end_emphatic_td", kept.TRACES, kept.EMPHASIS, state_values=True
    ),
    _on_weights(
        "reinforce",
        "policy_gradient",
        "truncate_reinforce",
        kept.EPISODE,
        kept.ACTOR,
        stochastic=True,
        whole_episodes=True,
        own_columns=1,
    ),
    _on_weights(
        "actor-critic",
        "policy_gradient",
        "end_actor_critic",
        kept.TRACES,
        kept.ACTOR,
        stochastic=True,
        own_columns=1,
    ),
)

# The first is the one that the drivers expect.
_EXPLORERS = (
    Explorer(
        "epsilon-greedy",
        "epsilon_greedy",
        "epsilon_greedy_action",
        "weigh_epsilon_greedy",
        "epsilon_greedy_probability",
        "epsilon_greedy_expectation",
        lanes="choose_epsilon_greedy",
    ),
    Explorer("fixed", "fixed", "fixed_action", "weigh_fixed", "fixed_probability", lanes="choose_fixed"),
    Explorer(
        "softmax",
        "softmax",
        "action_by_weight",
        "weigh_softmax",
        lanes="choose_by_weight",
        lanes_weigh="weigh_softmax",
    ),
    Explorer(
        "ucb",
        "ucb",
        "ucb_action",
        "weigh_upper_bounds",
        on_step="count_try",
        families=(kept.UCB,),
        lanes="choose_by_weight",
        lanes_weigh="weigh_upper_bounds",
    ),
    Explorer("planned", "planned", "best_planned_action", "weigh_planned"),
    Explorer("sampling", "sampling", "best_drawn_action", "weigh_unknown", has_probabilities=False),
)

RULES = {rule.name: rule for rule in _RULES}
EXPLORERS = {explorer.name: explorer for explorer in _EXPLORERS}
_USERS: tuple[Rule | Explorer, ...] = (*_RULES, *_EXPLORERS)
FAMILIES = (COMMON, *{each.name: each for user in _USERS for each in user.families}.values())
