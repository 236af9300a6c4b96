"""A sweep's result in a file."""

from typing import Any

import numpy as np

from pyrltab._checks import choice, flag, number, whole
from pyrltab.models.json_values import Arrays, decode, encode
from pyrltab.sweeps.grid import spell
from pyrltab.sweeps.result import SweepResult
from pyrltab.sweeps.spec import curve_key


def pack(result: SweepResult) -> tuple[dict[str, Any], Arrays]:
    arrays = {"x": result.x, "seeds": result.seeds, **result._by_setting()}
    arrays |= {curve_key(result.metrics, metric): curves for metric, curves in result.curves.items()}
    arrays |= {f"unused{list(result.axes).index(name)}": flags for name, flags in result.unused.items()}
    meta = {
        name: getattr(result, name) for name in ("metrics", "env_axes", "unit", "seed", "compiled", "seconds")
    }
    meta["axes"] = {name: [_label(value, arrays) for value in values] for name, values in result.axes.items()}
    return meta, arrays


def _label(value: Any, arrays: Arrays) -> Any:
    try:
        return encode(value, arrays)
    except TypeError:  # a label is not worth losing the runs for
        return spell(value)


def unpack(meta: dict[str, Any], arrays: Arrays) -> SweepResult:
    axes = {name: tuple(decode(values, arrays)) for name, values in meta["axes"].items()}
    metrics = tuple(map(str, meta["metrics"]))
    grid, runs, points = tuple(map(len, axes.values())), len(arrays["seeds"]), len(arrays["x"])

    def checked(name: str, dtype: type, *shape: int) -> Any:
        if arrays[name].dtype != dtype or arrays[name].shape != shape or not arrays[name].size:
            raise ValueError(f"its {name} has the wrong shape or type")
        return arrays[name]

    has_curves = "moments" not in arrays
    cells = arrays["tables"].shape[len(grid) + 1 :] if "tables" in arrays else None
    return SweepResult(
        axes=axes,
        env_axes=tuple(choice("axis", name, axes) for name in meta.get("env_axes", ())),
        unused={
            name: checked(f"unused{at}", np.bool_, *grid)
            for at, name in enumerate(axes)
            if f"unused{at}" in arrays
        },
        stopped=checked("stopped", np.bool_, *grid, runs) if "stopped" in arrays else None,
        own_runs=checked("own_runs", np.int64, *grid) if "own_runs" in arrays else None,
        metrics=metrics,
        x=checked("x", np.int64, points),
        unit=choice("unit", meta["unit"], ("episodes", "steps")),
        seed=None if meta["seed"] is None else whole("seed", meta["seed"], 0, 2**64 - 1),
        seeds=checked("seeds", np.int64, runs),
        curves={
            metric: checked(curve_key(metrics, metric), np.float64, *grid, runs, points)
            for metric in metrics
            if has_curves
        },
        tables=None if cells is None else checked("tables", np.float64, *grid, runs, *cells),
        diverged=checked("diverged", np.bool_, *grid, runs),
        run_steps=checked("run_steps", np.int64, *grid, runs),
        in_lanes=checked("in_lanes", np.bool_, *grid, runs),
        groups=checked("groups", np.int64, *grid, 2),
        totals=checked("totals", np.float64, *grid, runs, 5) if "totals" in arrays else None,
        compiled=flag("compiled", meta["compiled"]),
        seconds=number("seconds", meta["seconds"], 0),
        moments=None if has_curves else checked("moments", np.float64, *grid, len(metrics), 3, points + 1),
    )
