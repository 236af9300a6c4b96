"""What can be said across runs: means with their confidence intervals, and bias and variance."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyrltab._checks import number
from pyrltab._moments import joined, moments_of
from pyrltab._typing import Array, Floats, Ints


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

    def mean(self, metric: str, steps: Ints) -> Floats:
        """NaN for a metric of episodes, in a run where none ended."""
        with np.errstate(invalid="ignore", divide="ignore"):
            if metric in ("return", "length"):
                return (self.returns if metric == "return" else self.lengths) / self.episodes
            return (self.returns + self.open_return if metric == "reward" else self.optimal_actions) / steps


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


class Subtree(NamedTuple):
    """Runs are joined along one fixed binary tree: 0 with 1, 2 with 3, then those pairs, and so on.

    So the bits of a statistic do not depend on how the runs were shared out. A range of runs is reduced to
    the few whole subtrees that it holds, and a subtree is joined once its sibling arrives.
    """

    setting: int
    start: int
    size: int


# Each value is (metrics, 3, points + 1); see src/sweeps/_moments.pyx.
PartialMoments = dict[Subtree, Floats]


def subtrees(setting: int, start: int, stop: int) -> Iterator[Subtree]:
    while start < stop:
        size = 1 << ((stop - start).bit_length() - 1)
        size = min(size, start & -start or size)
        yield Subtree(setting, start, size)
        start += size


def moments_of_range(setting: int, start: int, curves: Sequence[Floats], edges: Ints) -> PartialMoments:
    """`curves` has a (runs, points) array for each metric, whose first row is run `start`."""
    weights = np.diff(edges).astype(np.float64)
    return {
        tree: np.stack([moments_of(rows[tree.start - start :][: tree.size], weights) for rows in curves])
        for tree in subtrees(setting, start, start + len(curves[0]))
    }


def merge(partial: PartialMoments, more: PartialMoments) -> None:
    for tree, moments in more.items():
        while (sibling := tree._replace(start=tree.start ^ tree.size)) in partial:
            other = partial.pop(sibling)
            moments = joined(moments, other) if tree < sibling else joined(other, moments)
            tree = Subtree(tree.setting, min(tree.start, sibling.start), 2 * tree.size)
        partial[tree] = moments


def total_moments(partial: PartialMoments, setting: int, runs: int) -> Floats:
    """The same bits as `moments_of` gives for all the runs at once."""
    *earlier, moments = (partial[tree] for tree in subtrees(setting, 0, runs))
    for left in reversed(earlier):
        moments = joined(left, moments)
    return moments
