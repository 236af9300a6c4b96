"""What `rl.improve` changed, and on how much evidence."""

from typing import Any

import numpy as np

from pyrltab._checks import whole
from pyrltab.logs.improvement import Improvement
from pyrltab.plots.style import COLORS, axes, literal


def improvement(result: Improvement, *, ax: Any = None, most: int = 20) -> Any:
    """The advised action's share of each state before and after, with the rows behind it.

    It shows the `most` states whose change matters most, by their rows times their advantage.
    """
    if not isinstance(result, Improvement):
        raise TypeError(f"expected the result of rl.improve, not {type(result).__name__}")
    columns, advised = result._numbers(), result._by_worth()
    shown, ax = advised[: whole("most", most, 1)], axes(ax)
    places, old, new = np.arange(len(shown)), columns["old_share"][shown], columns["new_share"][shown]
    ax.barh(places, old, color=COLORS[5], label="as logged")
    added = ax.barh(places, new - old, left=old, color=COLORS[0], label="added by the advice")
    evidence = zip(columns["rows"][shown].tolist(), columns["state_rows"][shown].tolist(), strict=True)
    ax.bar_label(
        added, [f"{own:,} of {total:,} rows" for own, total in evidence], padding=4, fontsize="small"
    )
    names = (f"{result.states[at]}: {result.actions[int(result.advice[at])]}" for at in shown.tolist())
    ax.set_yticks(places, list(map(literal, names)))
    ax.set_xticks(np.linspace(0, 1, 5), ["0", "25%", "50%", "75%", "100%"])
    ax.set(
        xlim=(0, 1.45),
        ylim=(max(len(shown), 1) - 0.4, -0.6),
        xlabel="the advised action's share of its state",
    )
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_title(_title(result, len(shown), len(advised)), fontsize="medium", pad=22)
    if len(shown):
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 0.99), ncols=2, frameon=False, fontsize="small")
    return ax


def _title(result: Improvement, shown: int, advised: int) -> str:
    if not advised:
        return "The log shows nothing better than the logger"
    gain, part = result.gain, f"\n{shown:,} of the {advised:,} states with advice" * (shown < advised)
    if not gain.supported:
        return f"The log is too small to measure the gain{part}"
    return f"Gain {gain.value:.3g}, 95% interval {gain.interval[0]:.3g} to {gain.interval[1]:.3g}{part}"
