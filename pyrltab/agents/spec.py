"""What an agent is, apart from what it has learned: its checked keywords, and what follows from them."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from pyrltab._checks import choice, flag, number, whole
from pyrltab._registry import EXPLORERS, RULES
from pyrltab._registry.common import COMMON
from pyrltab._registry.schema import Explorer, Family, Field, Rule
from pyrltab._typing import Array, Bools, Floats, frozen
from pyrltab.exploration import EpsilonGreedy, Exploration
from pyrltab.features import Basis, Features
from pyrltab.features.matrices import as_features
from pyrltab.models import inputs
from pyrltab.models.labels import MAX_LABELS
from pyrltab.models.policy import LabelledPolicy, own_copy
from pyrltab.schedules import ScheduleSpec, schedule_spec

if TYPE_CHECKING:
    from pyrltab.agents.own_rules.source import UserRule

# How an agent is shown a state: by its index, as it is, or where it can be, as an array of real numbers.
Observes = Literal["indices", "values", "numbers"]

MAX_PAIRS = 2**31 - 1
MAX_MAGNITUDE = 1e150  # a value beyond this has diverged
MAX_STATES = 10_000_000
RUNNING_MEAN = ScheduleSpec("reciprocal", "visit", 1.0)
UNUSED = ScheduleSpec("constant", "never", 0.0)


class AgentSpec(NamedTuple):
    """Nothing in it is ever changed. Any number of agents' states can be started from one."""

    name: str
    options: dict[str, Any]  # the keywords that make an agent like this one
    rule_name: str
    explorer_name: str
    is_control: bool
    params: dict[str, Any]  # by their keys in the registry
    alpha: ScheduleSpec
    explore: ScheduleSpec
    exploration: Exploration | None
    initial: float | Floats
    n_states: int | None
    n_actions: int | None
    legal: Bools | None
    policy: Any
    behavior: Any
    max_states: int | None  # None unless the table grows
    user_rule: "UserRule | None" = None
    constants: Mapping[str, Array] | None = None  # arrays that the caller supplies
    features: Features | None = None  # as given, so perhaps without a range
    solver: Callable[..., Floats] | None = None  # of a rule whose table is the solution of its model

    @property
    def rule(self) -> Rule:
        return RULES[self.rule_name]

    @property
    def explorer(self) -> Explorer:
        return EXPLORERS[self.explorer_name]

    @property
    def gamma(self) -> float:
        return float(self.params["gamma"])

    @property
    def has_action_values(self) -> bool:
        return bool(self.params["has_action_values"])

    @property
    def uses_ratios(self) -> bool:
        return bool(self.params["uses_ratios"])

    @property
    def exploring_starts(self) -> bool:
        return bool(self.params.get("exploring_starts"))

    @property
    def horizon(self) -> int | None:
        return None if self.user_rule is not None else self.params.get("horizon")

    @property
    def grows(self) -> bool:
        return self.max_states is not None

    @property
    def observes(self) -> Observes:
        return "values" if self.grows else "numbers" if isinstance(self.features, Basis) else "indices"

    @property
    def is_linear(self) -> bool:
        return self.rule.storage == "WEIGHTS"

    @property
    def is_stochastic(self) -> bool:
        """Whether what it learns is a policy's probabilities."""
        return self.rule.stochastic

    @property
    def keeps_summaries(self) -> bool:
        return self.is_control and self.rule.storage == "TABLE" and not self.is_stochastic

    @property
    def user_params(self) -> dict[str, Any]:
        return {} if self.user_rule is None else {name: self.options[name] for name in self.user_rule.params}

    @property
    def fields(self) -> Mapping[str, Field]:
        """The arrays that an agent of this rule and explorer may have."""
        declared = _declared(self.rule_name, self.explorer_name)[0]
        return declared if self.user_rule is None else declared | self.user_rule.fields

    @property
    def counters(self) -> Mapping[str, Field]:
        """Those that are saved."""
        return _declared(self.rule_name, self.explorer_name)[1]


@cache
def _declared(rule_name: str, explorer_name: str) -> tuple[dict[str, Field], dict[str, Field]]:
    families: tuple[Family, ...] = (COMMON, *RULES[rule_name].families, *EXPLORERS[explorer_name].families)
    counters = (leaf for family in families for field in family.counters for leaf in field.leaves())
    return (
        {field.key: field for family in families for field in family.arrays},
        {field.key: field for field in counters if field.role == "learned"},
    )


def make_spec(
    name: str,
    rule_name: str,
    options: dict[str, Any],
    params: dict[str, Any],
    *,
    is_control: bool,
    user_rule: "UserRule | None" = None,
) -> AgentSpec:
    """Check `options`, which the spec then owns. `params` holds those that the class has worked out."""
    if (features := features_in(options)) is not None and RULES[rule_name].storage != "WEIGHTS":
        if not RULES[rule_name].takes_features:
            raise ValueError(
                f"{name} keeps a table, and cannot take features=. QLearning, Sarsa, TD and the agents with "
                "traces, n steps or Monte Carlo returns can"
            )
        rule_name = f"linear-{rule_name}"
    for family in RULES[rule_name].families if user_rule is None else ():
        for field in family.params:
            if field.key in params:
                _checked(field, params[field.key])
            elif field.key in options:
                params[field.key] = options[field.key] = _checked(field, options[field.key])
    if "gamma" in options:
        options["gamma"] = number("gamma", options["gamma"], 0, 1)
    if options.get("seed") is not None:
        options["seed"] = whole("seed", options["seed"], 0, 2**64 - 1)
    alpha = options.get("alpha", 1.0)
    options["initial"] = _checked_initial(options.get("initial", 0.0))
    for key in options.keys() & {"policy", "behavior"}:
        options[key] = own_copy(key, options[key])
    if (legal := options.get("legal")) is not None:
        legal = options["legal"] = frozen(inputs.flags("legal", legal, np.shape(legal)).copy())
    policy, behavior = options.get("policy"), options.get("behavior")
    exploration = _exploration(options) if is_control else None
    params.update(
        gamma=options.get("gamma", 0.0 if RULES[rule_name].for_bandits else 1.0),
        has_action_values=is_control or flag("action_values", options.get("action_values", False)),
        has_declared_legal=legal is not None,
        uses_ratios=policy is not None or behavior is not None,
    )
    spec = AgentSpec(
        name,
        options,
        rule_name,
        "fixed" if exploration is None else exploration._explorer,
        is_control,
        params,
        RUNNING_MEAN
        if alpha is None
        else schedule_spec("alpha", alpha, RULES[rule_name].most_alpha, above_zero=True),
        UNUSED if exploration is None else exploration._spec(),
        exploration,
        options["initial"],
        options.get("n_states"),
        options.get("n_actions"),
        legal,
        policy,
        behavior,
        _max_states(options),
        user_rule,
        features=features,
    )
    if spec.is_linear:
        _check_linear(spec)
    return spec


def features_in(options: dict[str, Any]) -> Features | None:
    """The keyword stays in `options` only if there are some."""
    if options.get("features") is None:
        options.pop("features", None)
        return None
    features = options["features"] = as_features(options["features"])
    return features


def _check_linear(spec: AgentSpec) -> None:
    features = spec.features
    if spec.alpha.clock == "visit" and not (
        spec.rule_name.startswith("linear-") and features and features._is_disjoint
    ):
        why = "states share weights" if spec.rule_name.startswith("linear-") else "it follows a gradient"
        raise ValueError(
            f"{spec.name} needs a step size that does not count visits, such as alpha=0.01, because {why}"
        )
    if features is not None and spec.grows:
        raise ValueError('give features= or states="any", not both; features need no list of states')
    if features is not None and spec.params.get("trace") == "replacing" and not features._is_binary:
        raise ValueError(
            'replacing traces need features that are 0 or 1; use trace="accumulating" or "dutch"'
        )


def _checked(field: Field, value: Any) -> Any:
    if field.choices:
        return choice(field.key, value, field.choices)
    if field.type == "?":
        return flag(field.key, value)
    if field.type == "f8":
        return number(field.key, value, field.low, float(field.high), above_low=field.above_low)
    return whole(field.key, value, int(field.low), int(field.high))


def _checked_initial(initial: Any) -> float | Floats:
    if type(initial) is float or np.ndim(initial) == 0:
        return number("initial", initial, -MAX_MAGNITUDE, MAX_MAGNITUDE)
    table = inputs.floats("initial", initial).copy()
    table[table == -np.inf] = 0  # how another agent's `q` shows its illegal pairs
    is_bad = ~(np.abs(table) <= MAX_MAGNITUDE)
    if is_bad.any():
        place = tuple(map(int, np.argwhere(is_bad)[0]))
        raise ValueError(f"initial must hold finite values, but has {table[place]} at {place}")
    return frozen(table)


def _exploration(options: dict[str, Any]) -> Exploration | None:
    """None if a fixed behaviour acts."""
    given = [way for way in ("epsilon", "explore", "behavior") if options.get(way) is not None]
    if len(given) > 1:
        raise ValueError(f"give {given[0]} or {given[1]}, not both")
    if not given:
        options["epsilon"] = 0.0 if options.get("exploring_starts") else 0.1
    if options.get("epsilon") is not None:
        return EpsilonGreedy(options["epsilon"])
    if not isinstance(explore := options.get("explore"), Exploration | None):
        raise TypeError(f"explore must be rl.EpsilonGreedy, rl.Softmax or rl.UCB, not {explore!r}")
    return explore


def _max_states(options: dict[str, Any]) -> int | None:
    """The two keywords stay in `options` only if the table grows."""
    states, most = options.pop("states", None), options.pop("max_states", MAX_STATES)
    if states is None:
        if most != MAX_STATES:
            raise ValueError('max_states limits a table that grows, so it needs states="any"')
        return None
    if not (isinstance(states, str) and states == "any"):
        raise ValueError(
            f'states must be "any" or None, not {states!r}; labels come from an environment or a log'
        )
    by_index = [name for name in ("n_states", "legal") if options.get(name) is not None]
    by_index += ["a table as initial"] * (np.ndim(options["initial"]) > 0)
    by_index += ["exploring_starts"] * bool(options.get("exploring_starts"))
    for name in "policy", "behavior":
        if not isinstance(options.get(name), dict | LabelledPolicy | None):
            by_index.append(f"an array as {name}; give a dict by state, or an agent")
    if by_index:
        raise ValueError(
            f'with states="any" the states are not known in advance, which rules out {by_index[0]}'
        )
    most = whole("max_states", most, 1, MAX_LABELS - 1)
    options.update({"states": states} | ({} if most == MAX_STATES else {"max_states": most}))
    return most
