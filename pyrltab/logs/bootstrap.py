"""A bootstrap interval for a ratio of two sums over episodes."""

import numpy as np

from pyrltab._logs import resampled_moments
from pyrltab._progress import Progress
from pyrltab._typing import Floats

DRAWS_PER_CHUNK = 2**18

# A resample may miss every unusual episode and have no spread at all. Its error is floored at this share of
# the sample's own, which keeps the interval finite.
ERROR_FLOOR = 0.25


def ratio_interval(
    numerators: Floats, denominators: Floats, confidence: float, resamples: int, seed: int | None
) -> tuple[float, float]:
    """How far below and above sum(numerators) / sum(denominators) the interval reaches.

    The bootstrap is studentised, because importance weights are skewed and plain percentiles then cover
    too rarely.
    """
    size, total = len(numerators), denominators.sum()
    residuals = numerators - numerators.sum() / total * denominators
    scale = np.abs(residuals).max()
    if scale == 0:
        return 0.0, 0.0
    terms = np.column_stack([residuals / scale, denominators])
    error = np.sqrt(np.square(terms[:, 0]).sum()) / total

    random, chunk, moments = np.random.default_rng(seed), max(1, DRAWS_PER_CHUNK // size), []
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
