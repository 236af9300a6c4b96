"""Compile a user's rule with Numba.

`agent` and `step` are pointers to the two structs of pyrltab.h. Each attribute becomes a load from one, made
where it is used, so that a rule pays only for what it reads.
"""

import ctypes
from types import CellType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import numba
import numpy as np
from llvmlite import ir
from numba.core import errors, types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import models, register_model
from numba.np.arrayobj import populate_array

from pyrltab.agents.own_rules import source
from pyrltab.agents.own_rules.rewrites import Compiler
from pyrltab.agents.own_rules.source import UserRule
from pyrltab.models.signatures import Learner, Transition

if TYPE_CHECKING:
    from pyrltab.agents.spec import AgentSpec

NUMBERS = {bool: types.boolean, int: types.int64, float: types.float64}
STORED = {ctypes.c_int32: types.int32, ctypes.c_int64: types.int64, ctypes.c_double: types.float64}
OPTIONS = {"boundscheck": True, "error_model": "numpy", "pipeline_class": Compiler}

_compiled: WeakKeyDictionary[FunctionType, dict[Any, Any]] = WeakKeyDictionary()


class Member(NamedTuple):
    """An attribute of `agent` or `step`, and where it is."""

    type: Any
    field: str
    entry: int | None = None  # into the array that the field points at
    shape: tuple["Member | int", ...] = ()
    allocated: tuple["Member | int", ...] = ()  # a table that grows has more room than `shape`


class View(types.Type):
    def __init__(self, name: str, struct: Any, members: dict[str, Member]) -> None:
        self.struct, self.members = struct, members
        super().__init__(name)

    @property
    def key(self) -> Any:
        return self.name, tuple(self.members.items())


register_model(View)(models.OpaqueModel)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = View

    def generic_resolve(self, view: View, name: str) -> Any:
        return view.members[name].type if name in view.members else None


def _address(context: Any, builder: Any, view: View, pointer: Any, member: Member) -> tuple[Any, Any]:
    """Of a number or of an array's first entry, and the type that is stored there."""
    stored = STORED.get(dict(view.struct._fields_)[member.field])
    place = builder.gep(pointer, [ir.IntType(64)(getattr(view.struct, member.field).offset)])
    if stored is not None:
        return builder.bitcast(place, context.get_data_type(stored).as_pointer()), stored
    doubles = ir.DoubleType().as_pointer()
    if member.field == "tables":
        tables = builder.load(builder.bitcast(place, doubles.as_pointer().as_pointer()))
        return builder.load(builder.gep(tables, [ir.IntType(64)(member.entry)])), types.float64
    first = builder.load(builder.bitcast(place, doubles.as_pointer()))
    return builder.gep(first, [ir.IntType(64)(member.entry or 0)]), types.float64


def _load(context: Any, builder: Any, view: View, pointer: Any, member: Member | int) -> Any:
    if isinstance(member, int):
        return context.get_constant(types.intp, member)
    address, stored = _address(context, builder, view, pointer, member)
    if not isinstance(member.type, types.Array):
        return context.cast(builder, builder.load(address), stored, member.type)
    shape, allocated = (
        [_load(context, builder, view, pointer, size) for size in sizes]
        for sizes in (member.shape, member.allocated or member.shape)
    )
    strides = [context.get_constant(types.intp, 8)]
    for size in allocated[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    array = context.make_array(member.type)(context, builder)
    populate_array(array, address, shape, strides, strides[-1], None)
    return array._getvalue()


@lower_getattr_generic(View)
def _get(context: Any, builder: Any, view: View, pointer: Any, name: str) -> Any:
    return _load(context, builder, view, pointer, view.members[name])


@lower_setattr_generic(View)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (view, given), (pointer, value) = signature.args, arguments
    member = view.members[name]
    if member.field not in ("values", "tables", "td_error"):
        raise errors.TypingError(source.cannot_assign(name))
    if not isinstance(member.type, types.Array):  # `rewrites` has already written into an array
        address, stored = _address(context, builder, view, pointer, member)
        builder.store(context.cast(builder, value, given, stored), address)


def _views(rule: UserRule, spec: "AgentSpec", n_actions: int) -> tuple[View, View]:
    members = {name: Member(types.float64, name) for name in ("gamma", "alpha", "td_error")}
    for index, (name, value) in enumerate(spec.user_params.items()):
        members[name] = Member(NUMBERS[type(value)], "params", index)
    # A constant number of actions lets the compiler unroll the loops over them.
    sizes: dict[str, Any] = members | {"states": Member(types.int64, "n_states"), "actions": n_actions}
    room = sizes | {"states": Member(types.int64, "capacity")}

    def table(field: str, index: int | None, shape: tuple[Any, ...]) -> Member:
        layout = "A" if spec.grows and "states" in shape[1:] else "C"
        kind = types.Array(types.float64, len(shape), layout) if shape else types.float64
        return Member(
            kind, field, index, *(tuple(known.get(size, size) for size in shape) for known in (sizes, room))
        )

    name, shape = ("q", ("states", "actions")) if spec.has_action_values else ("v", ("states",))
    members[name] = table("values", None, shape)
    members |= {
        name: table("tables", index, shape) for index, (name, shape) in enumerate(rule.tables.items())
    }

    vector = types.Array(types.float64, 1, "C")
    shown = {
        name: Member(NUMBERS[kind], name)
        for name, kind in source.Step.__annotations__.items()
        if kind in NUMBERS
    }
    shown["random"] = Member(vector, "random", None, (rule.n_random,))
    shown["next_probabilities"] = Member(vector, "next_probabilities", None, (n_actions,))
    return View("agent", Learner, members), View("step", Transition, shown)


def compiled(rule: UserRule, spec: "AgentSpec", n_actions: int) -> Any:
    """A cfunc. Numba fixes the globals that a function reads, so new values need a new one."""
    views, functions = _views(rule, spec, n_actions), source.with_helpers(rule.function)
    key = (
        views,
        *(_as_constant(value) for function in functions for value in source.outer_values(function)),
    )
    known = _compiled.setdefault(rule.function, {})
    if key not in known:
        known[key] = _compile(rule, functions, views)
    return known[key]


def _as_constant(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, hash(value.tobytes())
    if isinstance(value, tuple):
        return tuple(map(_as_constant, value))
    return repr(value) if isinstance(value, int | float | complex | str | np.generic) else id(value)


def _compile(rule: UserRule, functions: list[FunctionType], views: tuple[View, View]) -> Any:
    update = _with_compiled_helpers(functions)
    try:
        if rule.reads("flat"):
            raise errors.TypingError("an index into .flat cannot be checked; use .reshape(-1)")
        update.compile(views)
        if update.nopython_signatures[0].return_type != types.none:
            raise errors.TypingError(source.RETURNS_NOTHING)
    except (errors.NumbaError, errors.UnsupportedBytecodeError) as error:
        known = "".join(f"\n{view.name} has {', '.join(view.members)}" for view in views)
        raise TypeError(
            f"Numba cannot compile the rule {rule.name}. Change it, or run it in Python with "
            f"rl.rule(compile=False). Numba says:\n{error}{known * ('Unknown attribute' in str(error))}"
        ) from None

    def entry(agent: Any, step: Any) -> int:
        try:
            update(agent, step)
        except Exception:
            return 0
        return 1

    return numba.cfunc(types.int32(*views), forceinline=True)(entry)


def _with_compiled_helpers(functions: list[FunctionType]) -> Any:
    """The first function, calling forms of the others that check their indices too."""
    twins = {}
    for function in functions:
        cells = tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ())
        twin = source.rebuilt(function, dict(function.__globals__), cells)
        twins[function] = numba.njit(twin, forceinline=function is functions[0], **OPTIONS)

    names = {name for function in functions for name in source.names_in(function.__code__)}

    def swapped(value: Any, outer: tuple[ModuleType, ...] = ()) -> Any:
        if isinstance(value, ModuleType) and value not in outer:
            own = vars(value)
            used = {name: swapped(own[name], (*outer, value)) for name in names & own.keys()}
            if any(new is not own[name] for name, new in used.items()):
                twin = ModuleType(value.__name__)
                vars(twin).update(own | used)
                return twin
        helper = source.helper_of(value)
        return twins.get(helper, value) if helper else value

    for twin in (each.py_func for each in twins.values()):
        for name in twin.__globals__.keys() & source.names_in(twin.__code__):
            twin.__globals__[name] = swapped(twin.__globals__[name])
        for cell in twin.__closure__ or ():
            cell.cell_contents = swapped(cell.cell_contents)
    return twins[functions[0]]
