"""What all the pictures share."""

from typing import Any

import numpy as np

from pyrltab._optional import require

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
COLORMAP = "viridis"


def axes(ax: Any, projection: str | None = None) -> Any:
    if ax is None:
        return (
            require("matplotlib.pyplot", "plot")
            .figure(layout="constrained")
            .add_subplot(projection=projection)
        )
    if not hasattr(ax, "plot") or (projection is not None and ax.name != projection):
        made = "" if projection is None else f" made with projection={projection!r}"
        raise TypeError(f"ax must be Matplotlib axes{made}, not {ax!r}")
    return ax


def next_colors(ax: Any, count: int) -> list[Any]:
    """The palette goes on from the lines already drawn. Too many for it get an ordered scale."""
    if count > len(COLORS):
        return list(require("matplotlib", "plot").colormaps[COLORMAP](np.linspace(0, 0.9, count)))
    return [COLORS[(len(ax.lines) + index) % len(COLORS)] for index in range(count)]


def line_style(style: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    """A user's keywords win, also in their short forms such as `lw`."""
    line = require("matplotlib.lines", "plot").Line2D
    return defaults | dict(require("matplotlib.cbook", "plot").normalize_kwargs(style, line))


def literal(text: Any) -> str:
    """Matplotlib would read dollars as mathematics, and hide a label that starts with an underscore."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped
