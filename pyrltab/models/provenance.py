"""Which logged episodes a model or a policy was fitted to, so that they are never used to judge it."""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyrltab._typing import AnyArray, Bools, Floats, Ints

MOST_HASHES = 2**15
HASH_RANGE = 2**62
MOST_ALIKE, NEAR_COPY = 8, 0.85
MANY_MATCHES, MANY_DUE = 30, 10
STANDARD_ERRORS = 4  # chance passes this less than once in 30,000 times


class Provenance(NamedTuple):
    """Some episodes, known in two ways.

    Every row has an id that it keeps through `split`, slicing, joining and saving, which tells exactly
    which rows were used. Rows that were read again in another table have other ids, so the hashes of a
    sample of the episodes are kept too.

    Attributes:
        ranges: (n, 2), the ids from the first column up to the second. They are sorted and apart.
        hashes, counts: each distinct hash below `ceiling`, in order, and how many episodes have it.
        episodes: how many there are in all.
    """

    ranges: Ints
    hashes: Ints
    counts: Ints
    ceiling: int
    episodes: int

    def holds(self, ids: Ints) -> Bools:
        return np.asarray(np.searchsorted(self.ranges.ravel(), ids, side="right") % 2 == 1)

    def shares_episodes(self, other: "Provenance") -> bool:
        """Whether the two have more episodes alike than two separate samples could.

        Separate samples are at some distance from each other, or at none if one process made both. An
        unbiased estimate of the squared distance is then 0 or more, on average. Copies bring it toward -1
        for each episode. Fixed quotas do so in part, so common episodes count only if it comes close.
        """
        ceiling = min(self.ceiling, other.ceiling)
        hashes = np.union1d(self.hashes, other.hashes)
        own, others = (side._counts_of(hashes[hashes < ceiling]) for side in (self, other))
        odds, both = other.episodes / max(self.episodes, 1), own + others
        if _lies_within(others, own, odds / (1 + odds)) or _lies_within(own, others, 1 / (1 + odds)):
            return True
        distances = (own * (own - 1) * odds + others * (others - 1) / odds - 2 * own * others) / both
        if distances.sum() > -NEAR_COPY * len(both):
            distances, both = distances[both <= MOST_ALIKE], both[both <= MOST_ALIKE]
        return bool(distances.sum() < -STANDARD_ERRORS * np.sqrt((2 * (both - 1) / both).sum()))

    def _counts_of(self, hashes: Ints) -> Floats:
        counts = np.zeros(len(hashes))
        _, at, own = np.intersect1d(hashes, self.hashes, assume_unique=True, return_indices=True)
        counts[at] = self.counts[own]
        return counts


def _lies_within(part: Floats, whole: Floats, share: float) -> bool:
    """Whether no count of a part passes the whole's, where a separate sample's would have."""
    from scipy.special import bdtrc

    if (part > whole).any():
        return False
    both, matches = (part + whole)[part > 0].astype(np.int64), np.count_nonzero(part == whole)
    due = (bdtrc(both // 2, both, share) / (1 - (1 - share) ** both)).sum()
    return bool(due >= MANY_DUE or matches >= MANY_MATCHES or matches == len(part) > 5)


def provenance_from(ranges: Ints, episode_hashes: Ints) -> Provenance:
    ceiling = HASH_RANGE * MOST_HASHES // max(len(episode_hashes), MOST_HASHES)
    hashes, counts = np.unique(episode_hashes[episode_hashes < ceiling], return_counts=True)
    return Provenance(_united(ranges), hashes, counts, ceiling, len(episode_hashes))


def joined(parts: Sequence[Provenance]) -> Provenance | None:
    if len(parts) <= 1:
        return parts[0] if parts else None
    episodes = sum(part.episodes for part in parts)
    ceiling = min(HASH_RANGE * MOST_HASHES // max(episodes, 1), *(part.ceiling for part in parts))
    hashes, where = np.unique(np.concatenate([part.hashes for part in parts]), return_inverse=True)
    counts = np.bincount(where, np.concatenate([part.counts for part in parts])).astype(np.int64)
    ranges = _united(np.concatenate([part.ranges for part in parts]))
    return Provenance(ranges, hashes[hashes < ceiling], counts[hashes < ceiling], ceiling, episodes)


def _united(ranges: Ints) -> Ints:
    if len(ranges) <= 1:
        return ranges
    starts, stops = ranges[np.argsort(ranges[:, 0])].T
    stops = np.maximum.accumulate(stops)
    is_apart = starts[1:] > stops[:-1]
    return np.column_stack([starts[np.append([True], is_apart)], stops[np.append(is_apart, [True])]])


# A fitted policy's array cannot carry an attribute, so it is known by its identity while it lives.
_of_arrays: dict[int, Sequence[Provenance]] = {}


def marked(policy: AnyArray, sources: Sequence[Provenance]) -> AnyArray:
    if sources:
        owner = policy.base if isinstance(policy.base, np.ndarray) else policy
        _of_arrays[id(owner)] = sources
        weakref.finalize(owner, _of_arrays.pop, id(owner), None)
    return policy


def provenance_of(policy: Any) -> Provenance | None:
    base = policy.base if isinstance(policy, np.ndarray) else None  # of a row or a slice
    return joined(_of_arrays.get(id(policy)) or _of_arrays.get(id(base)) or getattr(policy, "_sources", ()))
