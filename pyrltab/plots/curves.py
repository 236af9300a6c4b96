"""Learning curves and parameter studies."""

import math
from typing import Any

import numpy as np

from pyrltab._checks import choice
from pyrltab._typing import Array
from pyrltab.agents.history import History
from pyrltab.plots.style import axes, line_style, literal, next_colors
from pyrltab.sweeps.grid import describe, spell
from pyrltab.sweeps.result import SweepResult
from pyrltab.sweeps.spec import METRICS
from pyrltab.sweeps.statistics import Summary

MAX_LINES = 100
LEGEND_ROWS = 12
HISTORY_POINTS = 1000


def learning_curve(
    result: SweepResult | History,
    metric: str | None = None,
    *,
    ax: Any = None,
    confidence: float | None = 0.95,
    label: str | None = None,
    **style: Any,
) -> Any:
    """Each setting's mean across runs, in its confidence band; or the episodes of one call of `learn`.

    Args:
        metric: by default a sweep's first. A history has "return" and "length".
        confidence: of the band; None draws no band.
        label: goes before each setting in the legend, to tell apart results drawn on the same axes.
        style: passed to Matplotlib's `plot`.
    """
    if isinstance(result, History):
        return _history_curve(
            result, choice("metric", metric or "return", ("return", "length")), ax, label, style
        )
    metric = _measured(result, metric)
    is_drawn = result._is_distinct()
    names = _names(result, np.argwhere(is_drawn), result.diverged.sum(axis=-1)[is_drawn], label)
    summary, ax = result.summary(metric, confidence=confidence or 0.95), axes(ax)
    _draw(ax, result.x, Summary(*(part[is_drawn] for part in summary)), names, bool(confidence), style)
    return _finish(ax, result.unit, literal(METRICS.get(metric, metric)))


def parameter_study(
    result: SweepResult,
    parameter: str | None = None,
    metric: str | None = None,
    *,
    over: str = "all",
    ax: Any = None,
    confidence: float | None = 0.95,
    label: str | None = None,
    **style: Any,
) -> Any:
    """The `score` against one axis of the grid, by default the last, with a line for each of the rest.

    A setting is left out if any run diverged, or ended no episode to measure, because the rest would
    flatter it. The other arguments are those of `SweepResult.score` and `learning_curve`.
    """
    metric = _measured(result, metric)
    if not result.axes:
        raise ValueError("a parameter study needs a sweep with a grid")
    parameter = choice("parameter", parameter or list(result.axes)[-1], result.axes)
    values, axis = result.axes[parameter], list(result.axes).index(parameter)
    is_numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
    x = np.array(values) if is_numeric else np.arange(len(values))
    order, diverged = x.argsort(), result.diverged.sum(axis=-1)
    score = result.score(metric, over=over, confidence=confidence or 0.95)
    is_whole = result._is_whole(metric, over)
    result._require_one_span(metric)
    is_drawn = result._is_distinct(besides=parameter).any(axis)
    lines = (np.moveaxis(np.where(is_whole, part, np.nan), axis, -1)[..., order][is_drawn] for part in score)
    # A line is named after its point that uses the most keys.
    unused = sum(result.unused.values(), np.zeros(result.shape, np.int64))
    places = np.argwhere(is_drawn)
    places = np.column_stack([places[:, :axis], np.asarray(unused.argmin(axis))[is_drawn], places[:, axis:]])
    counts = np.where(result._is_distinct(), diverged, 0).sum(axis=axis)[is_drawn]
    names, ax = _names(result, places, counts, label, parameter), axes(ax)
    _draw(ax, x[order], Summary(*lines), names, bool(confidence), line_style(style, marker="o", markersize=3))
    if not is_numeric:
        ax.set_xticks(x, [literal(spell(value)) for value in values], rotation=20, ha="right")
    span = f"mean over {result.x[-1]:,}" if over == "all" else f"after {result.x[-1]:,}"
    return _finish(ax, parameter, f"{literal(METRICS.get(metric, metric))}\n({span} {result.unit})")


def _measured(result: Any, metric: str | None) -> str:
    if not isinstance(result, SweepResult):
        raise TypeError(f"expected the result of rl.sweep, not {type(result).__name__}")
    metric = result._metric(metric)
    result._require_an_episode(metric)
    return metric


def _names(
    result: SweepResult, places: Array, diverged: Array, label: str | None, besides: str = ""
) -> list[str]:
    if len(places) > MAX_LINES:
        raise ValueError(f"{len(places):,} lines are too many to read; narrow the result with select()")
    names = []
    for place, count in zip(places.tolist(), diverged.tolist(), strict=True):
        setting = {name: value for name, value in result.setting(tuple(place)).items() if name != besides}
        names.append(
            literal(", ".join(filter(None, (label, describe(setting), count and f"{count:,} runs diverged"))))
        )
    return names


def _draw(
    ax: Any, x: Array, summary: Summary, names: list[str], has_band: bool, style: dict[str, Any]
) -> None:
    means, lows, highs = (part.reshape(-1, len(x)) for part in summary[:3])
    for name, color, mean, low, high in zip(
        names, next_colors(ax, len(names)), means, lows, highs, strict=True
    ):
        # A point with no finite neighbour would be invisible as a line.
        is_lone = np.isfinite(mean).any() and not (np.isfinite(mean[1:]) & np.isfinite(mean[:-1])).any()
        looks = line_style(style, color=color, label=name or None, marker="o" if is_lone else None)
        (line,) = ax.plot(x, mean, **looks)
        if has_band:
            ax.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)


def _history_curve(history: History, metric: str, ax: Any, label: str | None, style: dict[str, Any]) -> Any:
    values = history.returns if metric == "return" else history.lengths
    if not len(values):
        raise ValueError("no episode ended, so there is no curve; see history.mean_reward")
    width = math.ceil(len(values) / HISTORY_POINTS)
    starts = np.arange(0, len(values), width)
    sizes, ax = np.diff(starts, append=len(values)), axes(ax)
    x = np.minimum((starts + sizes) * history.block, history.episodes)
    looks = line_style(style, color=next_colors(ax, 1)[0], label=label and literal(label), linewidth=1)
    ax.plot(x, np.add.reduceat(values, starts) / sizes, **looks)
    binned = f"\n(means of {width * history.block:,} episodes)" if width * history.block > 1 else ""
    return _finish(ax, "episodes", METRICS[metric] + binned)


def _finish(ax: Any, x_label: str, y_label: str) -> Any:
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.2)
    if count := len(ax.get_legend_handles_labels()[0]):
        ax.legend(fontsize="small", frameon=False, ncols=math.ceil(count / LEGEND_ROWS))
    return ax
