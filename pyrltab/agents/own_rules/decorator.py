"""`rl.rule`: turn a user's update into a class of agents."""

import math
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from pyrltab._checks import choice, flag, number, whole
from pyrltab._registry.families import MOST_USER_TABLES
from pyrltab._typing import Floats, frozen
from pyrltab.agents.base import Agent
from pyrltab.agents.control import ControlAgent
from pyrltab.agents.keywords import keyword, with_keywords
from pyrltab.agents.own_rules.source import OPTIONAL, UserRule, own_function
from pyrltab.agents.prediction import PredictionAgent
from pyrltab.agents.spec import AgentSpec, make_spec

Dimensions = tuple[int | str, ...]
DEFAULT_RANDOM = 4
MOST_RANDOM = 2**16  # drawn before each step, which Ctrl-C cannot split


class WithUserRule(Agent):
    _rule = "user"
    _user_rule: ClassVar[UserRule]

    def _make_spec(self, options: dict[str, Any]) -> AgentSpec:
        rule = self._user_rule
        sizes = {size for shape in rule.tables.values() for size in shape}
        for name, default in rule.params.items():
            given = options[name]
            options[name] = whole(name, given, 1) if name in sizes else _like(name, given, default)
        params = {
            "n_random": rule.n_random,
            "next_action": rule.next_action,
            "needs_probability": rule.reads("probability"),
            "on_policy_only": not (self._is_control or rule.reads("ratio")),
            "must_see_truncation": rule.reads("truncated") and not rule.reads("first"),
        }
        is_extended = rule.n_random or rule.next_action or any(map(rule.reads, OPTIONAL)) or options["states"]
        name, rule_name = type(self).__name__, "extended-user" if is_extended else "user"
        spec = make_spec(name, rule_name, options, params, is_control=self._is_control, user_rule=rule)
        if shared := rule.params.keys() & getattr(spec.exploration, "__dict__", ()):
            raise ValueError(
                f"the rule {rule.name} and {spec.exploration} both have a {min(shared)}; rename one"
            )
        return spec

    def _table(self, name: str) -> Floats | float:
        core = self._core
        core.sized()
        table = core.exclusively(lambda: core.used_arrays[f"table/{name}"].copy(), nested=True)
        return frozen(table) if table.ndim else float(table)


@with_keywords
class _UserPrediction(WithUserRule, PredictionAgent):
    _action_values: bool = keyword(alias="action_values", init=False)


class _UserControl(WithUserRule, ControlAgent):
    pass


def rule(
    function: Any = None,
    /,
    *,
    params: Mapping[str, float] | None = None,
    tables: Mapping[str, Dimensions | int | str] | None = None,
    prediction: bool = False,
    next_action: bool = False,
    n_random: int | None = None,
    compile: bool = True,
    name: str | None = None,
    reads: Collection[str] = (),
) -> Any:
    """Decorate `update(agent, step)`, which changes `agent.q` in place, to get a class of agents.

    The class takes the usual keywords, and its `params`. The manual lists what `agent` and `step` hold.

    Args:
        params: `{name: default}` for hyperparameters of your own: numbers, or True or False.
        tables: `{name: shape}` for arrays of your own, which start at zero. A dimension is "states",
            "actions", a number, or the name of a parameter. The shape `()` keeps one number.
        prediction: follow `policy=`, and learn `agent.v`.
        next_action: hold each step back until the next action is known, as `step.next_action`.
        n_random: how many seeded uniform numbers `step.random` holds; 4 by default.
        compile: with Numba, if that is installed. False runs the function in Python, as a debugger needs.
        name: of the class; by default the function's.
        reads: for a function in C, which of "probability", "ratio" and "next_probabilities" it uses.
    """
    if function is None:
        kinds = {"prediction": prediction, "next_action": next_action, "compile": compile}
        return partial(rule, params=params, tables=tables, n_random=n_random, name=name, reads=reads, **kinds)
    base: type = _UserPrediction if flag("prediction", prediction) else _UserControl
    name = name or getattr(function, "__name__", None)
    if not (isinstance(name, str) and name):
        raise TypeError(f"rl.rule needs a function, or a C function and a name=, not {function!r}")
    params = {key: _like(key, value, value) for key, value in _named("params", params, base).items()}
    shapes = {key: _dimensions(key, shape, params) for key, shape in _named("tables", tables, base).items()}
    if shared := params.keys() & shapes:
        raise ValueError(f"{min(shared)} is both a parameter and a table")
    whole("the number of tables", len(shapes), 0, MOST_USER_TABLES)

    code, names = own_function(function)
    names |= {choice("entry of reads", each, OPTIONAL) for each in reads}
    if "next_action" in names and not flag("next_action", next_action):
        raise ValueError(f"the rule {name} reads step.next_action, so it needs rl.rule(next_action=True)")
    count = (
        DEFAULT_RANDOM * ("random" in names)
        if n_random is None
        else whole("n_random", n_random, 0, MOST_RANDOM)
    )
    own = UserRule(name, code, params, shapes, names, bool(next_action), count, flag("compile", compile))

    namespace = {
        "__module__": getattr(function, "__module__", "__main__"),
        "__qualname__": getattr(function, "__qualname__", name),
        "__doc__": function.__doc__,
        "__annotations__": {key: type(default) for key, default in params.items()},
        "_user_rule": own,
        "_function": staticmethod(code),  # where pickle looks for it
    }
    shown = {key: property(partial(WithUserRule._table, name=key)) for key in shapes}
    return with_keywords(type(name, (base,), namespace | params | shown))


def _named(what: str, given: Any, base: type) -> Mapping[str, Any]:
    if not isinstance(given, Mapping | None):
        raise TypeError(f"{what} must be a dict by name, not {given!r}")
    for key in given or ():
        if not (isinstance(key, str) and key.isidentifier()) or key.startswith("_"):
            raise ValueError(f"{key!r} in {what} must be a name that does not start with an underscore")
        if hasattr(base, key) or key in ("gamma", "seed", "td_error"):
            raise ValueError(f"every agent already has {key!r}, so call that entry of {what} something else")
    return given or {}


def _like(name: str, value: Any, default: Any) -> float:
    """A whole number stays one if the default is, so that it can count or index."""
    if isinstance(default, bool | np.bool_):
        return flag(name, value)
    if isinstance(default, int | np.integer) and isinstance(value, int | np.integer):
        return whole(name, value, -(2**53), 2**53)
    return math.inf if isinstance(value, float) and value == math.inf else number(name, value)


def _dimensions(name: str, shape: Any, params: Mapping[str, Any]) -> Dimensions:
    known: Callable[[Any], Any] = partial(
        choice, f"dimension of {name}", options=["states", "actions", *params]
    )
    sizes = shape if isinstance(shape, tuple | list) else [shape]
    return tuple(
        known(size) if isinstance(size, str) else whole(f"a dimension of {name}", size, 1) for size in sizes
    )
