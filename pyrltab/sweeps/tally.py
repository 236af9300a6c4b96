"""Running statistics whose bits do not depend on how the runs were shared out.

Runs are joined along one fixed binary tree: 0 with 1, 2 with 3, then those pairs, and so on. A range of
runs is reduced to the few whole subtrees that it holds, and a subtree is joined once its sibling arrives.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pyrltab._moments import joined, moments_of
from pyrltab._typing import Floats, Ints


class Subtree(NamedTuple):
    setting: int
    start: int
    size: int


# Each value is (metrics, 3, points + 1); see src/sweeps/_moments.pyx.
Forest = dict[Subtree, Floats]


def subtrees(setting: int, start: int, stop: int) -> Iterator[Subtree]:
    while start < stop:
        size = 1 << ((stop - start).bit_length() - 1)
        size = min(size, start & -start or size)
        yield Subtree(setting, start, size)
        start += size


def grow(setting: int, start: int, curves: Sequence[Floats], edges: Ints) -> Forest:
    """`curves` has a (runs, points) array for each metric, whose first row is run `start`."""
    weights = np.diff(edges).astype(np.float64)
    return {
        tree: np.stack([moments_of(rows[tree.start - start :][: tree.size], weights) for rows in curves])
        for tree in subtrees(setting, start, start + len(curves[0]))
    }


def graft(forest: Forest, more: Forest) -> None:
    for tree, moments in more.items():
        while (sibling := tree._replace(start=tree.start ^ tree.size)) in forest:
            other = forest.pop(sibling)
            moments = joined(moments, other) if tree < sibling else joined(other, moments)
            tree = Subtree(tree.setting, min(tree.start, sibling.start), 2 * tree.size)
        forest[tree] = moments


def total(forest: Forest, setting: int, runs: int) -> Floats:
    """The same bits as `moments_of` gives for all the runs at once."""
    *earlier, moments = (forest[tree] for tree in subtrees(setting, 0, runs))
    for left in reversed(earlier):
        moments = joined(left, moments)
    return moments
