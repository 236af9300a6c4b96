"""What can be said across runs: means with their confidence intervals, and bias and variance."""

from typing import Any, NamedTuple

import numpy as np

from pyrltab._checks import number
from pyrltab._typing import Array, Floats


class Summary(NamedTuple):
    """A metric across runs. Its fields are arrays of one shape.

    Attributes:
        mean: over the runs that have a value; NaN if none has.
        low, high: Student's t interval for the mean; NaN with fewer than two runs.
        std: the standard deviation between runs.
        n: how many runs have a value. One that diverged has none, nor has a bin in which no episode ended.
    """

    mean: Floats
    low: Floats
    high: Floats
    std: Floats
    n: Array


class BiasVariance(NamedTuple):
    """An estimator across runs. `mse` is `bias**2 + variance`; `bias_error` is the bias's standard error."""

    bias: Floats
    variance: Floats
    mse: Floats
    bias_error: Floats


class Totals(NamedTuple):
    """Each run's sums over the episodes that ended, and what the one that was left open had earned."""

    episodes: Floats
    lengths: Floats
    returns: Floats
    open_return: Floats
    optimal_actions: Floats

    def mean(self, metric: str) -> Floats:
        """NaN for a run in which no episode ended."""
        total = {"length": self.lengths, "optimal_action": self.optimal_actions}.get(metric, self.returns)
        with np.errstate(invalid="ignore"):
            return total / (self.episodes if metric in ("return", "length") else self.lengths)


def mean_of(moments: Floats) -> Floats:
    """Moments have a leading axis of count, sum, and sum of squared deviations."""
    with np.errstate(invalid="ignore"):
        mean: Floats = moments[1] / moments[0]
    return mean


def summarise(moments: Floats, confidence: Any) -> Summary:
    from scipy.special import stdtrit

    if number("confidence", confidence, 0, 1, above_low=True) == 1:
        raise ValueError("confidence must be below 1, such as 0.95")
    count, mean = moments[0], mean_of(moments)
    freedom = np.where(count > 1, count - 1, np.nan)
    distinct, where = np.unique(freedom, return_inverse=True)
    quantile = stdtrit(distinct, (1 + confidence) / 2)[where].reshape(count.shape)
    std = np.sqrt(moments[2] / freedom)
    with np.errstate(invalid="ignore"):
        margin = quantile * std / np.sqrt(count)
        return Summary(mean, mean - margin, mean + margin, std, count.astype(np.int64))


def decompose(moments: Floats, exact: Any) -> BiasVariance:
    with np.errstate(invalid="ignore", divide="ignore"):
        bias, variance = mean_of(moments) - exact, moments[2] / moments[0]
        return BiasVariance(bias, variance, bias**2 + variance, np.sqrt(variance / (moments[0] - 1)))
