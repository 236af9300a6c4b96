"""The ids of a log's rows and the hashes of its episodes. Both go by label, and not by index."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrltab._logs import episode_hashes
from pyrltab._typing import Ints
from pyrltab.models.labels import Labels
from pyrltab.models.provenance import Provenance, provenance_from

if TYPE_CHECKING:
    from pyrltab.logs.experience import Experience


def hashes_of(log: Experience) -> tuple[Ints, int]:
    """A hash of each episode, and the id of the first row if the log is no part of another."""
    keys = _keys(log.states, log.state), _keys(log.actions, log.action)
    return episode_hashes(log, log._offsets, *keys)


def log_provenance(log: Experience) -> Provenance:
    (hashes, first), ids = hashes_of(log), log._given_ids
    if ids is None:
        return provenance_from(np.array([[first, first + len(log)]], np.int64), hashes)
    is_first = np.diff(ids, prepend=-2) != 1
    return provenance_from(np.column_stack([ids[is_first], ids[np.roll(is_first, -1)] + 1]), hashes)


def _keys(labels: Labels, used: Ints) -> Ints:
    keys = np.arange(len(labels), dtype=np.int64)
    if not labels.is_default:
        places = np.unique(used) if len(labels) > len(used) else keys
        keys[places] = [_key(labels[at]) for at in places.tolist()]
    return keys


def _key(label: Any) -> int:
    if isinstance(label, int | np.integer) and abs(int(label)) < 2**62:
        return int(label)
    return zlib.crc32(str(label).encode(errors="backslashreplace"))
