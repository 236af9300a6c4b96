"""What a sweep returns."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from pyrltab._checks import choice, flag
from pyrltab._moments import moments_of
from pyrltab._typing import Array, Bools, Floats, Ints, frozen
from pyrltab.models import inputs
from pyrltab.sweeps import display, statistics
from pyrltab.sweeps.grid import AGENT_AXIS, Axes, describe, spell
from pyrltab.sweeps.spec import COLUMNS, EPISODE_METRICS, METRICS, NEED_TOTALS, TABLE_METRICS
from pyrltab.sweeps.statistics import BiasVariance, Summary

# Lower is better.
COSTS = frozenset(("length", "rms_error", "value_error", "regret", "cumulative_regret", "exploitability"))
FLOWS = NEED_TOTALS["steps"] | NEED_TOTALS["episodes"]  # measured on steps, and not on the table
DISCOUNTED = frozenset(
    ("rms_error", "value_error", "policy_value", "regret", "exploitability")
)  # gamma sets their scale


class Failure(NamedTuple):
    """A run that diverged."""

    setting: dict[str, Any]
    run: int
    seed: int

    def __str__(self) -> str:
        return f"{describe(self.setting)}{', ' if self.setting else ''}seed {self.seed}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SweepResult:
    """The result of `rl.sweep`. Its arrays are read-only, and begin with the grid's axes.

    A method that takes a `metric` uses the sweep's first by default.

    Attributes:
        axes: `{name: values}` for each axis of the grid. Named agents come first, as "agent", and then
            named environments, as "env".
        unused: `{axis: (*grid)}` for the axes that some agents or environments lack. Where it is true, the
            same runs stand for every value of that axis.
        x: (points,), the steps or episodes done at each point; `unit` says which.
        seeds: (runs,), shared by all settings. `seed` is the one that they came from.
        curves: `{metric: (*grid, runs, points)}`; empty with `keep_curves=False`.
        tables: (*grid, runs, S, A) or (*grid, runs, S), if they were kept.
        diverged: (*grid, runs). Such a run is NaN in `curves` and `tables`, and left out of statistics.
        run_steps: (*grid, runs), the steps that each run took; 0 if it diverged.
        stopped: (*grid, runs), whether `stop_when_stable` ended a run; None without it. At later points such
            a run keeps the metrics of its table, and the others are NaN.
        in_lanes: (*grid, runs), whether a run was in a batch that used the vector lanes.
        compiled: whether the environment ran as compiled code, and was not stepped in Python.
        seconds: how long the call took.
    """

    axes: Axes
    metrics: tuple[str, ...]
    x: Ints
    unit: str
    seed: int | None
    seeds: Ints
    curves: Mapping[str, Floats]
    tables: Floats | None
    diverged: Bools
    run_steps: Ints
    in_lanes: Bools
    compiled: bool
    seconds: float
    groups: (
        Ints  # (*grid, 2): settings agree in the first if gamma does, and in the second if their starts do
    )
    env_axes: tuple[str, ...] = ()
    unused: Mapping[str, Bools] = field(default_factory=dict)
    stopped: Bools | None = None
    own_runs: Ints | None = (
        None  # (*grid), if some settings have fewer runs, and the rest of their rows are NaN
    )
    totals: Floats | None = None  # (*grid, runs, 5) if a score needs them; see statistics.Totals
    moments: Floats | None = None  # (*grid, metrics, 3, points + 1), in place of the curves
    _cache: dict[str, Floats] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        for value in (*vars(self).values(), *self.curves.values(), *self.unused.values()):
            if isinstance(value, np.ndarray):
                frozen(value)

    @classmethod
    def from_curves(
        cls, curves: Any, *, metric: str = "return", x: Any = None, unit: str = "episodes"
    ) -> Self:
        """A result made of curves from anywhere, so that they get the same intervals, tables and plots.

        Args:
            curves: (runs, points); or a dict of those by name, which may differ in their runs. NaN is a point
                that a run did not measure.
            metric: what they measure, in any words.
            x: the "episodes" or "steps" done at each point, as `unit` says. By default 1, 2, 3 and so on.
                In a `score`, each point counts for the span since the point before it.
        """
        if not isinstance(metric, str) or metric in (*COLUMNS, AGENT_AXIS, ""):
            raise ValueError(
                f"metric must be a name other than those of the result's columns, not {metric!r}"
            )
        is_named = isinstance(curves, Mapping)
        stacked, counts = _stacked(curves if is_named else {"curves": curves})
        ends = np.arange(1, stacked.shape[2] + 1) if x is None else inputs.integers("x", x, stacked.shape[2:])
        if ends[0] < 0 or ends[-1] == 0 or (ends[1:] <= ends[:-1]).any():
            raise ValueError("x must rise from 0 or more: it is the steps or episodes done at each point")
        shape = stacked.shape[not is_named : 2]
        return cls(
            axes={AGENT_AXIS: tuple(curves)} if is_named else {},
            metrics=(metric,),
            x=ends.astype(np.int64),
            unit=choice("unit", unit, ("episodes", "steps")),
            seed=None,
            seeds=np.full(shape[-1], -1, np.int64),
            curves={metric: stacked.reshape(*shape, -1)},
            tables=None,
            diverged=np.zeros(shape, np.bool_),
            run_steps=np.zeros(shape, np.int64),
            in_lanes=np.zeros(shape, np.bool_),
            groups=np.zeros((*shape[:-1], 2), np.int64),
            own_runs=counts.reshape(shape[:-1]),
            compiled=False,
            seconds=0.0,
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The grid's shape."""
        return tuple(self.diverged.shape[:-1])

    @property
    def runs(self) -> int:
        """The runs of each setting."""
        return len(self.seeds)

    @property
    def steps(self) -> int:
        """The steps that all the runs took."""
        return int(self.run_steps.sum(axis=-1, where=self._is_distinct()[..., None]).sum())

    @property
    def failures(self) -> list[Failure]:
        """The setting and seed of each run that diverged."""
        return self._failures(None)

    def setting(self, index: tuple[int, ...]) -> dict[str, Any]:
        """The grid's values at an index, less those that change nothing there."""
        found = {name: values[at] for (name, values), at in zip(self.axes.items(), index, strict=True)}
        return {
            name: value
            for name, value in found.items()
            if name not in self.unused or not self.unused[name][index]
        }

    def mean(self, metric: str | None = None) -> Floats:
        """(*grid, points), the mean across runs."""
        return statistics.mean_of(self._moments(metric)[..., :-1])

    def summary(self, metric: str | None = None, *, confidence: float = 0.95) -> Summary:
        """The mean across runs and its confidence band, each (*grid, points)."""
        return statistics.summarise(self._moments(metric)[..., :-1], confidence)

    def score(self, metric: str | None = None, *, over: str = "all", confidence: float = 0.95) -> Summary:
        """Each setting's mean `over` "all" of a run, or at its "last" point, with its interval.

        A mean over all of a run's episodes or steps does not depend on how they fall into bins. The score of
        "cumulative_regret" is always its last point, which is the total.
        """
        return statistics.summarise(self._score(metric, over), confidence)

    def best(
        self, metric: str | None = None, *, over: str = "all", maximize: bool | None = None
    ) -> dict[str, Any]:
        """The setting with the best `score`: the lowest length, error or regret, and otherwise the highest.

        A setting with a run that diverged is never the best. Nor is one with a run in which no episode
        ended `over` that span, if episodes are what `metric` measures. For a metric of your own, `maximize`
        says which way is better.

        Raises:
            ValueError: if the metric cannot rank the settings, such as the returns of prediction agents.
        """
        if (metric := self._metric(metric)) == "estimate":
            raise ValueError("a higher 'estimate' is no better; sweep with the metric 'rms_error'")
        if metric not in METRICS and maximize is None:
            raise ValueError(
                f"say whether a higher {metric!r} is better, with maximize=True or maximize=False"
            )
        sign = 1 if (metric not in COSTS if maximize is None else flag("maximize", maximize)) else -1
        self._require_one_scale(metric)
        self._require_an_episode(metric)
        means = statistics.mean_of(self._score(metric, over)).ravel()
        fit = np.flatnonzero((self._is_whole(metric, over) & self._is_distinct()).ravel() & ~np.isnan(means))
        if not len(fit):
            raise ValueError(
                f"no setting can be best: each has a run that diverged, or has no {metric!r}. "
                "If episodes did not end, lengthen the runs or compare by 'reward'"
            )
        winner = fit[(sign * means[fit]).argmax()]
        if np.count_nonzero(means[fit] == means[winner]) > 1:
            self._require_a_contest(metric, fit, means[winner])
        if self.totals is not None and self.unit == "steps" and metric in EPISODE_METRICS:
            self._require_no_doubt(metric, over, winner, sign)
        return self.setting(tuple(map(int, np.unravel_index(winner, self.shape))))

    def bias_variance(self, exact: Any) -> BiasVariance:
        """The bias and variance of the estimates across runs.

        Args:
            exact: the true start value, which is held against the metric "estimate" at each point, giving
                (*grid, points); or the true table, held against the kept tables entry by entry.
        """
        exact = inputs.floats("exact", exact)
        if exact.ndim == 0:
            return statistics.decompose(self._moments("estimate")[..., :-1], exact)
        if self.tables is None:
            raise ValueError("the bias of each entry needs the runs' tables; sweep with keep_tables=True")
        if exact.shape != (cells := self.tables.shape[self.diverged.ndim :]):
            raise ValueError(f"exact has shape {exact.shape}, but the runs' tables have shape {cells}")
        moments = self._reduce(self.tables, np.ones(exact.size))[..., :-1]
        return statistics.decompose(moments.reshape(3, *self.shape, *cells), exact)

    def select(self, **setting: Any) -> Self:
        """The result at one value of some axes, which are dropped: `select(agent="Sarsa", alpha=0.1)`."""
        index = self._index(setting)
        parts: dict[str, Any] = {name: array[(*index, ...)] for name, array in self._by_setting().items()}
        return replace(
            self,
            axes={name: values for name, values in self.axes.items() if name not in setting},
            env_axes=tuple(name for name in self.env_axes if name not in setting),
            unused={name: flags[index] for name, flags in self.unused.items() if name not in setting},
            curves={metric: curves[index] for metric, curves in self.curves.items()},
            **parts,
        )

    def to_columns(self, by: str = "point", *, confidence: float = 0.95) -> dict[str, Array]:
        """A tidy table for `pandas.DataFrame` or `polars.DataFrame`, with a column for each axis.

        Args:
            by: "point" gives the `summary` of each setting, metric and point; "setting" the `score` of each
                setting and metric; and "run" the curves themselves, with a column for each metric.
        """
        return display.columns(self, choice("by", by, ("point", "setting", "run")), confidence)

    def plot(self, metric: str | None = None, ax: Any = None, **options: Any) -> Any:
        """Draw each setting's mean and band, and return the axes. See `rl.plots.learning_curve`."""
        from pyrltab.plots import learning_curve

        return learning_curve(self, metric, ax=ax, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `rl.load`. A grid value that a file cannot hold is saved as its description."""
        from pyrltab.io import archive
        from pyrltab.sweeps.codec import pack

        archive.write(path, "sweep", *pack(self))

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)

    def _index(self, setting: Mapping[str, Any]) -> tuple[Any, ...]:
        for name in setting:
            choice("axis", name, self.axes)
        return tuple(
            _position(name, values, setting[name]) if name in setting else slice(None)
            for name, values in self.axes.items()
        )

    def _by_setting(self) -> dict[str, Array]:
        """The arrays, other than the curves, that have the grid's axes."""
        names = (
            "tables",
            "diverged",
            "run_steps",
            "in_lanes",
            "groups",
            "stopped",
            "own_runs",
            "totals",
            "moments",
        )
        return {name: array for name in names if (array := getattr(self, name)) is not None}

    def _is_distinct(self, besides: str | None = None) -> Bools:
        """(*grid), false where a setting only repeats an earlier one, along an axis other than `besides`."""
        is_distinct = np.ones(self.shape, np.bool_)
        for name, positions in zip(self.axes, np.indices(self.shape, sparse=True), strict=True):
            if name in self.unused and name != besides:
                is_distinct &= ~(self.unused[name] & (positions > 0))
        return is_distinct

    def _run_counts(self) -> Ints:
        return np.full(self.shape, self.runs) if self.own_runs is None else self.own_runs

    def _totals(self) -> statistics.Totals:
        assert self.totals is not None
        return statistics.Totals(*np.moveaxis(self.totals, -1, 0))

    def _failures(self, most: int | None) -> list[Failure]:
        places = np.argwhere(self.diverged & self._is_distinct()[..., None])[:most].tolist()
        return [Failure(self.setting(tuple(index)), run, int(self.seeds[run])) for *index, run in places]

    def _metric(self, metric: str | None) -> str:
        if metric is not None and metric not in self.metrics:
            raise ValueError(f"this sweep measured {', '.join(map(repr, self.metrics))}, and not {metric!r}")
        return metric or self.metrics[0]

    def _is_whole(self, metric: str, over: str) -> Bools:
        """Whether every run of a setting has a score."""
        return np.asarray(self._score(metric, over)[0] == self._run_counts())

    def _require_one_span(self, metric: str) -> None:
        if self.stopped is not None and self.stopped.any() and metric in {*FLOWS, "cumulative_regret"}:
            raise ValueError(
                f"runs stopped at different times, so their {metric!r} cannot be ranked; compare run_steps, "
                "or a metric of the table such as 'regret'"
            )
        if self.own_runs is not None:  # as only `from_curves` sets
            is_measured = self._moments(metric)[0].reshape(-1, len(self.x) + 1) > 0
            if (is_measured != is_measured[0]).any():
                raise ValueError(
                    "these curves were measured at different points, so they cannot be ranked; keep only "
                    "the points that all of them have"
                )

    def _require_one_scale(self, metric: str) -> None:
        if varied := [
            name for name in self.env_axes if len(self.axes[name]) > 1 and not np.all(self.unused.get(name))
        ]:
            raise ValueError(
                f"each environment has its own scale of {metric!r}; select one {varied[0]} first"
            )
        self._require_one_span(metric)
        gammas, starts = np.ptp(self.groups.reshape(-1, 2), axis=0)
        if gammas and metric in DISCOUNTED:
            raise ValueError(
                f"each gamma has its own scale of {metric!r}; select one gamma first, or compare by 'return'"
            )
        if starts and metric in METRICS.keys() - DISCOUNTED:
            raise ValueError(
                f"exploring starts begin episodes elsewhere, so their {metric!r} is that of another task; "
                "compare with metrics='regret'"
            )

    def _require_no_doubt(self, metric: str, over: str, winner: int, sign: int) -> None:
        """Refuse a winner that would lose if long episodes which had not ended were counted as they stood."""
        totals = self._totals()
        open_steps = self.x[-1] - totals.lengths
        so_far = totals.open_return if metric == "return" else open_steps
        if over == "all":
            ended, is_long = (
                totals.returns if metric == "return" else totals.lengths,
                2 * open_steps > self.x[-1],
            )
            means = ((ended + is_long * so_far) / (totals.episodes + is_long)).mean(axis=-1)
        else:
            is_long = open_steps >= np.diff(self.x, prepend=0)[-1]
            means = (self._score(metric, over)[1] + (is_long * so_far).sum(axis=-1)) / self.runs
        merits = sign * means.ravel()
        if is_long.any() and (merits > merits[winner] + 1e-9 * abs(merits[winner])).any():
            raise ValueError(
                f"which setting has the best {metric!r} depends on episodes that had not ended. Lengthen "
                "the runs, use fewer points, count episodes= in place of steps=, or compare by 'reward'"
            )

    def _require_a_contest(self, metric: str, fit: Ints, score: float) -> None:
        """Refuse a tie that says nothing about the settings."""
        if math.isinf(score):
            raise ValueError(
                f"the best {metric!r} is {score}, from greedy policies that never end; try over='last', "
                "longer runs, or a gamma below 1"
            )
        curves = self.mean(metric).reshape(-1, len(self.x))[fit]
        if (
            len(fit) > 1
            and metric in METRICS.keys() - TABLE_METRICS
            and all(np.array_equal(row, curves[0], True) for row in curves)
        ):
            raise ValueError(
                f"{metric!r} is the same in every setting, as it is when the policy is fixed; "
                "compare prediction agents by 'rms_error', and control agents by 'length' or 'regret'"
            )

    def _require_an_episode(self, metric: str) -> None:
        if metric in EPISODE_METRICS and not self._score(metric, "all")[0].any() and not self.diverged.any():
            raise ValueError(f"no episode ended, so there is no {metric!r}; sweep with metrics='reward'")

    def _moments(self, metric: str | None) -> Floats:
        """(3, *grid, points + 1). The extra point is each run's mean, weighted by the bins' widths."""
        metric = self._metric(metric)
        if self.moments is not None:
            return np.moveaxis(self.moments[..., self.metrics.index(metric), :, :], -2, 0)
        if metric not in self._cache:
            self._cache[metric] = self._reduce(self.curves[metric], np.diff(self.x, prepend=0).astype(float))
        return self._cache[metric]

    def _score(self, metric: str | None, over: str) -> Floats:
        metric, is_last = self._metric(metric), choice("over", over, ("all", "last")) == "last"
        is_last |= metric == "cumulative_regret"
        if (
            is_last
            or self.totals is None
            or metric not in (NEED_TOTALS[self.unit] if self.stopped is None else FLOWS)
        ):
            return self._moments(metric)[..., -2 if is_last else -1]
        if (key := f"{metric} of each run") not in self._cache:
            means = self._totals().mean(metric, self.run_steps)
            self._cache[key] = self._reduce(means, np.ones(1))[..., 0]
        return self._cache[key]

    def _reduce(self, values: Floats, weights: Floats) -> Floats:
        moments = [
            moments_of(values[index].reshape(self.runs, -1), weights) for index in np.ndindex(self.shape)
        ]
        return np.stack(moments, axis=1).reshape(3, *self.shape, -1)


def _stacked(named: Mapping[Any, Any]) -> tuple[Floats, Ints]:
    """(names, runs, points) with NaN for the runs that a name lacks, and how many it has."""
    arrays = [inputs.floats(f"the curves {name!r}", given) for name, given in named.items()]
    shapes = [array.shape for array in arrays]
    if not arrays or any(len(shape) != 2 or 0 in shape or shape[1] != shapes[0][1] for shape in shapes):
        raise ValueError(f"curves must have the shape (runs, points), all with the same points, not {shapes}")
    counts = np.array([len(array) for array in arrays], np.int64)
    stacked = np.full((len(arrays), counts.max(), shapes[0][1]), np.nan)
    for rows, array in zip(stacked, arrays, strict=True):
        rows[: len(array)] = array
    return stacked, counts


def _position(name: str, values: tuple[Any, ...], wanted: Any) -> int:
    """A float may be off by rounding, as 0.3 is from the third of np.arange(0.1, 1, 0.1)."""
    for at, value in enumerate(values):
        are_floats = isinstance(value, float) and isinstance(wanted, float)
        if math.isclose(value, wanted, rel_tol=1e-12) if are_floats else np.array_equal(value, wanted):
            return at
    raise ValueError(f"the grid has no {name}={spell(wanted)}; it has {', '.join(map(spell, values))}")
