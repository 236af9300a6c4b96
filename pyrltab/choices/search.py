"""Maximise a function within bounds, from several starts, and measure its curvature there."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pyrltab._typing import Bools, Floats

Totals = Callable[[Floats], Floats]  # a log-likelihood for each row of parameters; NaN if it diverges

SCREENED = 24  # points for each parameter, from which the starts are chosen
MARGIN = 1e-6  # of the range, kept from a bound such as alpha 0, which an agent may refuse
EDGE = 1e-4  # an estimate this close to a bound is on it
SLOPE_STEP, CURVE_STEP = 1e-6, 1e-3
WORST = -1e300


class Box(NamedTuple):
    """The search runs from 0 to 1 in each parameter. A large `bend` spreads its low values out."""

    low: Floats
    high: Floats
    bend: Floats

    def at(self, place: Floats) -> Floats:
        share = np.expm1(self.bend * place) / np.expm1(self.bend)
        return np.asarray(self.low + (self.high - self.low) * share)

    def slope(self, place: Floats) -> Floats:
        return np.asarray(
            (self.high - self.low) * self.bend * np.exp(self.bend * place) / np.expm1(self.bend)
        )


class Peak(NamedTuple):
    estimates: Floats
    standard_errors: Floats
    on_bound: Bools
    failure: str  # empty if the search converged


@cache
def _spread_points(size: int, starts: int) -> Floats:
    """An additive recurrence fills a cube evenly, with no random numbers."""
    root = 2.0
    for _ in range(50):
        root = (1 + root) ** (1 / (size + 1))
    steps = root ** -np.arange(1.0, size + 1)
    return np.asarray(
        0.01 + 0.98 * ((0.5 + np.outer(np.arange(max(SCREENED * size, 4 * starts)), steps)) % 1)
    )


def maximise(totals: Totals, box: Box, starts: int, is_smooth: bool, max_iter: int) -> Peak:
    from scipy.optimize import Bounds, minimize

    size = len(box.low)
    around = np.vstack([np.zeros(size), np.eye(size), -np.eye(size)]) * SLOPE_STEP

    def heights(places: Floats) -> Floats:
        return np.asarray(np.fmax(totals(box.at(places)), WORST))

    def cost_and_slope(place: Floats) -> tuple[float, Floats]:
        found = np.maximum(heights(place + around), floor)
        return -found[0], (found[size + 1 :] - found[1 : size + 1]) / (2 * SLOPE_STEP)

    points = _spread_points(size, starts if is_smooth else 50 * starts)
    screened = heights(points)
    floor = 1e3 * (screened.max() - 1)  # a line search cannot recover from a cliff without a bottom
    bounds = Bounds(np.full(size, 2 * MARGIN), np.full(size, 1 - 2 * MARGIN))
    how: dict[str, Any] = {"fun": cost_and_slope, "jac": True, "method": "L-BFGS-B"}
    if not is_smooth:
        how = {"fun": lambda place: -heights(place[None])[0], "method": "Nelder-Mead"}
    results = [
        minimize(x0=start, bounds=bounds, options={"maxiter": max_iter}, **how)
        for start in _starts(points, screened, starts)
    ]
    best = min(results, key=lambda result: result.fun)
    has_converged = any(each.success and each.fun <= best.fun + 1e-6 for each in results)
    on_bound = np.minimum(best.x, 1 - best.x) < EDGE
    errors = np.full(size, np.nan)
    if is_smooth and has_converged and not on_bound.all():
        errors[~on_bound] = _standard_errors(heights, best.x, ~on_bound) * box.slope(best.x)[~on_bound]
    return Peak(box.at(best.x), errors, on_bound, "" if has_converged else str(best.message))


def _starts(points: Floats, heights: Floats, count: int) -> Floats:
    """The highest points that are far from any higher one, and so likely to be on hills of their own."""
    order = np.argsort(-heights, kind="stable")[: SCREENED * points.shape[1] + count]
    ranked = points[order]
    distances = np.abs(ranked[:, None] - ranked).max(axis=2)
    distances[np.triu_indices(len(ranked))] = np.inf
    return ranked[np.argsort(distances.min(axis=1) < 0.25, kind="stable")[:count]]


def _standard_errors(heights: Totals, peak: Floats, is_free: Bools) -> Floats:
    """From the Hessian in the free parameters. NaN unless the peak falls away in every direction."""
    lengths = np.minimum(CURVE_STEP, 0.45 * np.minimum(peak, 1 - peak))[is_free]
    steps = np.eye(len(peak))[is_free] * lengths[:, None]
    corners = [one * steps[:, None] + other * steps for one in (1, -1) for other in (1, -1)]
    found = heights(peak + np.reshape(corners, (-1, len(peak)))).reshape(4, len(steps), -1)
    curvature = (found[1] + found[2] - found[0] - found[3]) / (4 * np.outer(lengths, lengths))
    scale = np.sqrt(np.maximum(np.diag(curvature), 1e-300))
    if scale.min() < 1e-2 or np.linalg.eigvalsh(curvature / np.outer(scale, scale)).min() < 1e-4:
        return np.full(len(steps), np.nan)
    return np.asarray(np.sqrt(np.diag(np.linalg.inv(curvature))))
