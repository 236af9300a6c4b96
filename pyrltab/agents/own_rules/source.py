"""A user's rule as code: what it reads, where its machine code is, and how it is run in Python."""

import copy
import dis
import importlib.util
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyrltab._registry.schema import Field
from pyrltab._typing import Array, Floats
from pyrltab.models.signatures import RULE, address_of

if TYPE_CHECKING:
    from pyrltab.agents.spec import AgentSpec

OPTIONAL = ("probability", "ratio", "next_probabilities")  # they cost time, or need more from a log


class MachineCode(NamedTuple):
    address: int  # 0: the rule runs in Python
    owner: Any = None


class Step(NamedTuple):
    """What a rule that runs in Python is shown. `pyrltab_transition` in pyrltab.h has the same."""

    state: int
    action: int
    reward: float
    next_state: int
    next_action: int
    terminated: bool
    truncated: bool
    first: bool
    probability: float
    ratio: float
    random: Floats
    next_probabilities: Floats | None


class UserRule(NamedTuple):
    name: str
    function: Any
    params: dict[str, float]
    tables: dict[str, tuple[int | str, ...]]
    names: frozenset[str]  # every attribute and global that its code or a helper's mentions, and "~"
    next_action: bool
    n_random: int
    compile: bool

    def reads(self, name: str) -> bool:
        return name in self.names

    @property
    def table_keys(self) -> list[str]:
        return [f"table/{name}" for name in self.tables]

    @property
    def fields(self) -> dict[str, Field]:
        pairs = zip(self.table_keys, self.tables.values(), strict=True)
        return {key: Field(key, shape=shape, may_overflow=True) for key, shape in pairs}

    @property
    def runs_in_python(self) -> bool:
        return isinstance(self.function, FunctionType) and not (self.compile and _numba_compiles())

    def machine_code(self, spec: "AgentSpec", n_actions: int) -> MachineCode:
        if self.runs_in_python:
            return MachineCode(0)
        if not isinstance(self.function, FunctionType):
            return MachineCode(address_of(RULE.function(self.function)), self.function)
        from pyrltab.agents.own_rules.compiling import compiled

        entry = compiled(self, spec, n_actions)
        return MachineCode(entry.address, entry)

    # The engine calls the rest.

    def view(self, spec: "AgentSpec", arrays: dict[str, Array], n_states: int, gamma: float) -> "AgentView":
        """`spec` may be that of another setting in a sweep, so it gives only the parameters' types."""
        tables = {"q" if spec.has_action_values else "v": arrays["values"][:n_states]}
        for name, shape in self.tables.items():
            used = (slice(n_states if size == "states" else None) for size in shape)
            tables[name] = arrays[f"table/{name}"][(*used, ...)]
        if self.names & {"sum", "mean"}:
            tables = {name: table.view(SummedInOrder) for name, table in tables.items()}
        as_numba: dict[type, Any] = {float: np.float64} | (
            {int: np.int64, bool: np.bool_} if self.reads("~") else {}
        )
        kinds = (as_numba.get(type(value), type(value)) for value in spec.user_params.values())
        params = {
            name: kind(value) for name, kind, value in zip(self.params, kinds, arrays["params"], strict=True)
        }
        return AgentView(tables, params | {"gamma": np.float64(gamma)})

    def call(self, view: "AgentView", alpha: float, fields: tuple[Any, ...]) -> float:
        """Returns the TD error, if the rule has set one."""
        shown, step = vars(view), Step._make(fields)
        if self.reads("~"):  # which is "not" for Numba's flags and NumPy's, but makes -2 of Python's True
            step = Step._make(np.asarray(field)[()] for field in fields)
        shown["alpha"], shown["td_error"] = np.float64(alpha), np.nan
        try:
            if self.function(view, step) is not None:
                raise TypeError(RETURNS_NOTHING)
        except Exception as error:
            self._blame(error, step)
            raise
        return float(shown["td_error"])

    def explain(self, view: "AgentView", alpha: float, fields: tuple[Any, ...]) -> Exception:
        """Compiled code cannot say what it raised. The source can, run again on a copy of the tables."""
        error: Exception = RuntimeError("it returned an error code, where PYRLTAB_CONTINUE was expected")
        if isinstance(self.function, FunctionType):
            try:
                with np.errstate(all="ignore"):
                    self.call(copy.deepcopy(view), alpha, fields)
            except Exception as again:
                again.add_note(SECOND_TRY)
                return again
            error = RuntimeError("it raised an exception; with rl.rule(compile=False) you will see which")
        self._blame(error, Step._make(fields))
        return error

    def _blame(self, error: Exception, step: Step) -> None:
        place = f"the rule {self.name} failed at state index {step.state}, action {step.action}"
        if all(type(part) is str for part in error.args) and len(error.args) <= 1:
            error.args = (": ".join((place, *error.args)),)
        else:
            error.add_note(place)


SECOND_TRY = (
    "This comes from running the failed step again in Python, after it had already changed the tables. "
    "Use rl.rule(compile=False) to see the first failure itself."
)
RETURNS_NOTHING = "a rule changes the agent's tables itself, and must not return a value"


def cannot_assign(name: str) -> str:
    return f"{name} cannot be assigned; a number that a rule changes is a table with the shape ()"


class AgentView:
    """What a rule that runs in Python is shown of the agent. Assigning to a table writes into it."""

    def __init__(self, tables: dict[str, Array], numbers: dict[str, Any]) -> None:
        vars(self).update({name: _shown(table) for name, table in tables.items()} | numbers, _tables=tables)

    def __setattr__(self, name: str, value: Any) -> None:
        shown = vars(self)
        if name == "td_error":
            shown[name] = float(value)
        elif name not in shown["_tables"]:
            raise AttributeError(cannot_assign(name))
        elif value is not shown[name]:
            shown["_tables"][name][...] = value
            shown[name] = _shown(shown["_tables"][name])


def _shown(table: Array) -> Any:
    return table if table.ndim else table[()]


class SummedInOrder(np.ndarray[Any, Any]):
    """NumPy adds in pairs and Numba from left to right, which rounds differently. This adds as Numba does."""

    def sum(self, axis: Any = None, *args: Any, **options: Any) -> Any:
        plain = self.view(np.ndarray)
        if (
            self.dtype.kind != "f"
            or not self.size
            or isinstance(axis, tuple)
            or any((*args, *options.values()))
        ):
            return plain.sum(axis, *args, **options)
        total = plain.cumsum(axis).take(-1, axis) + 0.0
        return total.view(SummedInOrder) if total.ndim else total

    def mean(self, axis: Any = None, *args: Any, **options: Any) -> Any:
        total = self.sum(axis, *args, **options)
        return total / (self.size // np.size(total))

    def __array_wrap__(self, array: Any, *_: Any) -> Any:
        return array.view(SummedInOrder) if array.ndim else array.view(np.ndarray)[()]


def _numba_compiles() -> bool:
    if importlib.util.find_spec("numba") is None:
        return False
    from numba import config

    return not config.DISABLE_JIT


def own_function(given: Any) -> tuple[Any, frozenset[str]]:
    """The function to keep for a rule, and the names that it mentions."""
    function = getattr(given, "py_func", given)  # Numba's own wrapper would not check indices
    if not isinstance(function, FunctionType):
        RULE.function(given)
        return given, frozenset(["random"])
    if function.__code__.co_argcount - len(function.__defaults__ or ()) != 2:
        raise TypeError(f"the rule {function.__name__} must take two arguments, as in (agent, step)")
    # The class takes the function's name, so pickle must find the function under another.
    twin = rebuilt(function, function.__globals__, function.__closure__)
    twin.__qualname__ = f"{function.__qualname__}._function"
    names = (name for each in with_helpers(function) for name in names_in(each.__code__))
    return vars(function).setdefault("_function", twin), frozenset(names)


def rebuilt(function: FunctionType, namespace: dict[str, Any], closure: Any) -> FunctionType:
    twin = FunctionType(function.__code__, namespace, function.__name__, function.__defaults__, closure)
    twin.__kwdefaults__, twin.__module__ = function.__kwdefaults__, function.__module__
    return twin


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    yield from ("~" for instruction in dis.get_instructions(code) if instruction.opname == "UNARY_INVERT")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def outer_values(function: FunctionType) -> list[Any]:
    """What a function takes from outside: globals, its closure, and the attributes of modules among them."""
    names = sorted(set(names_in(function.__code__)))
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    seen = set()
    for value in values:  # grows as it is read
        if isinstance(value, ModuleType) and value not in seen:
            seen.add(value)
            values += [vars(value)[name] for name in names if name in vars(value)]
    return values


def helper_of(value: Any) -> FunctionType | None:
    """The source of a user's own function. Numba has its own forms of the libraries'."""
    function = getattr(value, "py_func", value)
    is_own = isinstance(function, FunctionType) and not str(function.__module__).startswith(
        ("numpy", "numba")
    )
    return function if is_own else None


def with_helpers(function: FunctionType) -> list[FunctionType]:
    found = [function]
    for each in found:  # grows as it is read
        found += {
            helper: None for helper in map(helper_of, outer_values(each)) if helper and helper not in found
        }
    return found
