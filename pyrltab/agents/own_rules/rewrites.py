"""Changes to a rule before Numba compiles it, so that it is quick and means what it does in NumPy.

- `row.max()` and `np.max(row)`, and the same for min, become plain loops. Numba's own forms go through
  `nditer` and a C call, which takes as long as all the rest of a step.
- `a += b` copies b if the two overlap. Numba would read entries that it has already changed.
- `agent.table = value` writes into the table.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import compiler, compiler_machinery, ir, ir_utils, types, untyped_passes
from numba.extending import overload, register_jitable

INLINED = {"boundscheck": True, "forceinline": True}


def _quick(general: Callable[[Any], Any], is_max: bool) -> Callable[[Any], Any]:
    def extreme(values: Any) -> Any:
        return general(values)

    def of_row(values: Any) -> Any:
        best = values[0]
        for value in values:
            if value != value:
                return value
            best = value if (value > best if is_max else value < best) else best
        return best

    @overload(extreme, jit_options=INLINED)
    def _choose(values: Any) -> Any:
        is_row = isinstance(values, types.Array) and values.ndim == 1 and values.dtype == types.float64
        return of_row if is_row else extreme

    return extreme


QUICK = {"max": _quick(np.max, True), "min": _quick(np.min, False)}


@register_jitable(forceinline=True)
def _addresses(array: Any) -> tuple[int, int]:
    """Of an array's lowest and highest entries."""
    low = high = np.int64(array.ctypes.data)
    for axis in range(array.ndim):
        reach = (array.shape[axis] - 1) * array.strides[axis]
        low, high = low + min(reach, 0), high + max(reach, 0)
    return int(low), int(high)


def apart_from(target: Any, value: Any) -> Any:
    return value


@overload(apart_from, jit_options=INLINED)
def _apart_from(target: Any, value: Any) -> Any:
    def of_arrays(target: Any, value: Any) -> Any:
        (low, high), (first, last) = _addresses(target), _addresses(value)
        return value.copy() if first <= high and low <= last else value

    are_arrays = all(isinstance(each, types.Array) and each.ndim for each in (target, value))
    return of_arrays if are_arrays else apart_from


def written_to(table: Any, value: Any) -> Any:
    return value


@overload(written_to, jit_options=INLINED)
def _written_to(table: Any, value: Any) -> Any:
    def anything(table: Any, value: Any) -> Any:
        table[...] = apart_from(table, value)
        return table

    def its_like(table: Any, value: Any) -> Any:
        # `agent.z *= x` has changed the table in place, and then assigns it to itself.
        if (value.ctypes.data, value.shape, value.strides) != (table.ctypes.data, table.shape, table.strides):
            table[...] = apart_from(table, value)
        return table

    return written_to if not isinstance(table, types.Array) else its_like if value == table else anything


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _Rewrite(compiler_machinery.FunctionPass):
    _name = "pyrltab_rewrite"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            statements, block.body = block.body, []
            for statement in statements:
                _rewrite(state.func_ir, block, statement)
                block.body.append(statement)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


def _rewrite(function: Any, block: Any, statement: Any) -> None:
    """Change a statement in place, and add to the block what must come before it."""
    place, value = statement.loc, getattr(statement, "value", None)

    def named(expression: Any) -> Any:
        variable = block.scope.redefine("$rewritten", place)
        block.body.append(ir.Assign(expression, variable, place))
        return variable

    def call(helper: Any, *arguments: Any) -> Any:
        return ir.Expr.call(named(ir.Global(helper.__name__, helper, place)), list(arguments), (), place)

    def definition(variable: Any) -> Any:
        return ir_utils.guard(ir_utils.get_definition, function, variable)

    if isinstance(statement, ir.SetAttr):
        table = named(ir.Expr.getattr(statement.target, statement.attr, place))
        statement.value = named(call(written_to, table, value))
    elif isinstance(value, ir.Expr) and value.op == "inplace_binop":
        value.rhs = named(call(apart_from, value.lhs, value.rhs))
    elif isinstance(value, ir.Expr) and value.op == "call" and not (value.kws or value.vararg):
        method = definition(value.func)
        if getattr(method, "op", None) == "getattr" and method.attr in QUICK:
            is_numpy = getattr(definition(method.value), "value", None) is np
            if len(value.args) == is_numpy:
                statement.value = call(QUICK[method.attr], value.args[0] if is_numpy else method.value)


class Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_Rewrite, untyped_passes.IRProcessing)
        pipeline.finalize()
        return [pipeline]
