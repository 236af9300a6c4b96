"""The interval of an estimate: a bootstrap over episodes, widened for what no episode happened to show."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pyrltab._logs import resampled_moments
from pyrltab._progress import Progress
from pyrltab._typing import Floats
from pyrltab.logs.estimators import FEW_EPISODES, Terms

DRAWS_PER_CHUNK = 2**18
MOST_GROUPS = 2**14

# A resample may miss every unusual episode and have no spread at all. Its error is floored at this share of
# the sample's own, which keeps the interval finite.
ERROR_FLOOR = 0.25


class Interval(NamedTuple):
    confidence: float
    resamples: int
    seed: int | None
    return_range: tuple[float, float] | None = None


def margins(terms: Terms, interval: Interval) -> tuple[float, float]:
    """How far the interval reaches below and above the estimate.

    A bootstrap cannot see an outcome that never occurred. One that is due z**2 times, or about 4, fails to
    occur as rarely as the interval may miss. So each side allows for that many rows of a typical weight
    having had the worst or the best outcome.
    """
    z = NormalDist().inv_cdf((1 + interval.confidence) / 2)
    z += (z**3 + z) / (4 * max(terms.effective_sample_size - 1, 4))  # close to Student's t
    low, high = _range_of(terms.outcomes, interval.return_range)
    usual = (low, high) if terms.typical is None else _range_of(terms.typical, interval.return_range)
    sampled = _bootstrap(terms.numerators, terms.denominators, *interval[:3])
    residuals = (terms.numerators - terms.value * terms.denominators) / terms.denominators.sum()
    variance = float(np.square(residuals).sum())
    sizes = np.square(terms.weights) / max(terms.weights.sum(), 1e-300)
    sides = []
    distances = terms.centres - usual[0], usual[1] - terms.centres
    for resampled, distance, bias in zip(sampled, distances, terms.bias, strict=True):
        unseen = z**2 * float((sizes * np.maximum(distance, (usual[1] - usual[0]) / 2)).sum())
        spread = max(resampled**2, z**2 * variance + unseen**2) + z**2 * terms.hidden_variance
        margin = float(np.sqrt(spread))
        # With enough episodes, the gap to the model is partly the same chance that the margin allows for.
        beyond = margin if terms.effective_sample_size < FEW_EPISODES else margin / 2
        sides.append(max(margin, bias + beyond) + terms.unknown * (high - low))
    return sides[0], sides[1]


def _range_of(outcomes: Floats, given: tuple[float, float] | None) -> tuple[float, float]:
    """Outcomes that are all alike show no scale, and are taken to vary by their own size, or by 1."""
    low, high = float(outcomes.min()), float(outcomes.max())
    if given is not None:
        return min(low, given[0]), max(high, given[1])
    size = max(abs(low), abs(high))
    return (low - (size or 1), high + (size or 1)) if high - low <= 1e-9 * size else (low, high)


def _bootstrap(
    numerators: Floats, denominators: Floats, confidence: float, resamples: int, seed: int | None
) -> tuple[float, float]:
    """The margins of sum(numerators) / sum(denominators).

    The bootstrap is studentised, because importance weights are skewed and plain percentiles then cover
    too rarely. Many episodes are dealt at random into groups, whose sums are as independent as they are.
    """
    size, total = len(numerators), denominators.sum()
    residuals = numerators - numerators.sum() / total * denominators
    scale = np.abs(residuals).max()
    if scale == 0:
        return 0.0, 0.0
    random, columns = np.random.default_rng(seed), [residuals / scale, denominators]
    if size > MOST_GROUPS:
        group, size = random.integers(MOST_GROUPS, size=size), MOST_GROUPS
        columns = [np.bincount(group, column, size).astype(np.float64) for column in columns]
    terms = np.column_stack(columns)
    error = np.sqrt(np.square(terms[:, 0]).sum()) / total

    chunk, moments = max(1, DRAWS_PER_CHUNK // size), []
    with Progress(None, resamples, "resamples") as progress:
        for done in range(0, resamples, chunk):
            picks = random.integers(size, size=(min(chunk, resamples - done), size), dtype=np.int32)
            moments.append(resampled_moments(terms, picks))
            progress.advance(len(picks))
    sums = np.concatenate(moments)
    x, w, xx, xw, ww = sums[sums[:, 1] > 0].T
    shifts = x / w
    errors = np.sqrt(np.maximum(xx - 2 * shifts * xw + shifts**2 * ww, 0)) / w
    pivots = shifts / np.maximum(errors, ERROR_FLOOR * error)
    low, high = np.quantile(pivots, [(1 - confidence) / 2, (1 + confidence) / 2]) * error * scale
    return max(float(high), 0.0), max(-float(low), 0.0)
