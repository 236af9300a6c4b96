"""A sweep's result as columns, as text and as HTML."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrltab._display import ROWS_SHOWN, html_table, text_table
from pyrltab._typing import Array
from pyrltab.sweeps.grid import spell
from pyrltab.sweeps.spec import EPISODE_METRICS
from pyrltab.sweeps.statistics import Summary

if TYPE_CHECKING:
    from pyrltab.sweeps.result import SweepResult


def columns(result: "SweepResult", by: str, confidence: float) -> dict[str, Array]:
    """Each of `keys` is one axis of the table, with the columns that vary along it."""
    keys: list[dict[str, Array]] = []
    if by == "run":
        if not result.curves:
            raise ValueError("this sweep kept only statistics; run it with keep_curves=True")
        keys += [{"run": np.arange(result.runs), "seed": result.seeds}, {result.unit: result.x}]
        values = dict(result.curves)
    else:
        summarise = result.summary if by == "point" else result.score
        by_metric = [summarise(metric, confidence=confidence) for metric in result.metrics]
        keys += [{"metric": np.array(result.metrics)}] + [{result.unit: result.x}] * (by == "point")
        stacked = (np.stack(parts, len(result.axes)) for parts in zip(*by_metric, strict=True))
        # The count is not called n here, which is a hyperparameter.
        values = dict(zip((*Summary._fields[:-1], "runs"), stacked, strict=True))
    # An axis may have the name of a statistic, as a bandit's std does.
    titles = {name: f"grid.{name}" if name in values else name for name in result.axes}
    keys = [{titles[name]: _column(labels)} for name, labels in result.axes.items()] + keys
    shape = next(iter(values.values())).shape
    table = {
        name: np.tile(np.repeat(column, math.prod(shape[axis + 1 :])), math.prod(shape[:axis]))
        for axis, key in enumerate(keys)
        for name, column in key.items()
    }
    table |= {name: array.flatten() for name, array in values.items()}

    def by_row(flags: Array) -> Array:
        return np.broadcast_to(flags.reshape(flags.shape + (1,) * (len(shape) - flags.ndim)), shape).ravel()

    for name, is_unused in result.unused.items():
        column = table[titles[name]]
        table[titles[name]] = np.where(by_row(is_unused), "" if column.dtype.kind == "U" else np.nan, column)
    is_kept = by_row(result._is_distinct())
    if by == "run":
        is_kept = is_kept & by_row(np.arange(result.runs) < result._run_counts()[..., None])
    return table if is_kept.all() else {name: column[is_kept] for name, column in table.items()}


def _column(values: tuple[Any, ...]) -> Array:
    """Numbers stay numbers; schedules and mixtures become text, which any data frame can hold."""
    is_numeric = all(isinstance(value, int | float) for value in values)
    return np.array(values if is_numeric else [" ".join(str(value).split()) for value in values])


def as_text(result: "SweepResult") -> str:
    caption, header, rows = _overview(result)
    return f"{caption}\n{text_table(header, rows)}"


def as_html(result: "SweepResult") -> str:
    return html_table(*_overview(result))


def _overview(result: "SweepResult") -> tuple[str, list[str], list[list[str]]]:
    is_distinct, diverged, counts = result._is_distinct(), result.diverged.sum(axis=-1), result._run_counts()
    n_settings = int(is_distinct.sum())
    settings = f"{n_settings:,} settings x " if result.axes else ""
    runs = "up to " * bool(np.ptp(counts)) + f"{counts.max():,} runs"
    length = "up to " * (result.stopped is not None) + f"{result.x[-1]:,} {result.unit}"
    caption = f"SweepResult: {settings}{runs} of {length}. Means over the whole run, with 95% intervals."
    scores = [result.score(metric) for metric in result.metrics]
    header = [*result.axes, *result.metrics] + ["diverged"] * bool(diverged.any())
    rows = []
    for index in map(tuple, np.argwhere(is_distinct)[:ROWS_SHOWN].tolist()):
        setting = result.setting(index)
        cells = [spell(setting[name]) if name in setting else "-" for name in result.axes]
        cells += [
            score_text(*pair, index, counts[index] - diverged[index])
            for pair in zip(result.metrics, scores, strict=True)
        ]
        rows.append([*cells, f"{diverged[index]:,}"][: len(header)])
    return caption, header, rows + [["..."] * len(header)] * (n_settings > ROWS_SHOWN)


def score_text(metric: str, score: Summary, index: tuple[int, ...], finished: int) -> str:
    if finished and not score.n[index]:
        return "no episode ended" if metric in EPISODE_METRICS else "not measured"
    caveat = f" ({score.n[index]:,} of the runs)" if score.n[index] < finished else ""
    return with_margin(score.mean[index], score.high[index]) + caveat


def with_margin(mean: Any, high: Any) -> str:
    return f"{mean:.5g} +/- {high - mean:.2g}" if math.isfinite(high) else f"{mean:.5g}"
