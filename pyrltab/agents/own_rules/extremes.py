"""A Numba compiler that turns `row.max()` and `np.max(row)`, and the same for min, into plain loops.

Numba's own forms go through `nditer` and a C call, which takes as long as all the rest of a step.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import compiler, compiler_machinery, ir, ir_utils, types, untyped_passes
from numba.extending import overload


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

    @overload(extreme, jit_options={"boundscheck": True, "forceinline": True})
    def _choose(values: Any) -> Any:
        is_row = isinstance(values, types.Array) and values.ndim == 1 and values.dtype == types.float64
        return of_row if is_row else extreme

    return extreme


QUICK = {"max": _quick(np.max, True), "min": _quick(np.min, False)}


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _SwapExtremes(compiler_machinery.FunctionPass):
    _name = "pyrltab_swap_extremes"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        def definition(variable: Any) -> Any:
            return ir_utils.guard(ir_utils.get_definition, state.func_ir, variable)

        for block in state.func_ir.blocks.values():
            for statement in list(block.find_insts(ir.Assign)):
                call = statement.value
                method: Any = definition(call.func) if getattr(call, "op", None) == "call" else None
                if (
                    getattr(method, "op", None) != "getattr"
                    or method.attr not in QUICK
                    or call.kws
                    or call.vararg
                ):
                    continue
                is_numpy = getattr(definition(method.value), "value", None) is np
                if len(call.args) == is_numpy:
                    call.args = call.args if is_numpy else [method.value]
                    call.func = block.scope.redefine("$extreme", call.loc)
                    function = ir.Global(method.attr, QUICK[method.attr], call.loc)
                    block.body.insert(block.body.index(statement), ir.Assign(function, call.func, call.loc))
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


class WithQuickExtremes(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_SwapExtremes, untyped_passes.IRProcessing)
        pipeline.finalize()
        return [pipeline]
