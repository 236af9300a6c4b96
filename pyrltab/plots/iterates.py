"""How quickly the textbook's solvers converge."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyrltab._checks import choice
from pyrltab.plots.style import axes, line_style, literal, next_colors
from pyrltab.solvers.textbook import Trace

LABELS = {"residual": "largest change in a value", "policy_changes": "states whose action changed"}


def convergence(solutions: Any, show: str = "residual", *, ax: Any = None, **style: Any) -> Any:
    """A line for each solution of `rl.solve(..., record=True)`, against the iteration.

    Args:
        solutions: one solution or its trace; a list of them, named by their methods; or a dict by name.
        show: "residual", on a logarithmic scale, or "policy_changes".
    """
    show = choice("show", show, LABELS)
    given = solutions if isinstance(solutions, Mapping | list | tuple) else [solutions]
    traces: list[Any] = [
        getattr(each, "trace", each) for each in (given.values() if isinstance(given, Mapping) else given)
    ]
    if not (traces and all(isinstance(trace, Trace) for trace in traces)):
        raise TypeError("expected solutions that have a trace, from rl.solve(..., record=True)")
    names, ax = list(given) if isinstance(given, Mapping) else [trace.method for trace in traces], axes(ax)
    for name, trace, color in zip(names, traces, next_colors(ax, len(traces)), strict=True):
        y = getattr(trace, show)
        looks = line_style(style, color=color, label=literal(str(name)), marker="o" if len(y) < 30 else None)
        ax.plot(np.arange(1, len(y) + 1), y, **looks)
    if show == "residual" and any(trace.residual.any() for trace in traces):
        ax.set_yscale("log", nonpositive="clip")  # so that a line which reaches 0 runs off the bottom
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel="iteration", ylabel=LABELS[show])
    ax.legend()
    return ax
