"""The logged episodes that shaped an agent, a model or a policy, in its file."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyrltab._checks import whole
from pyrltab.models.provenance import Provenance, joined
from pyrltab.saving.values import Arrays

PARTS = ("ranges", "hashes", "counts")


def pack_sources(sources: Sequence[Provenance], arrays: Arrays) -> dict[str, Any]:
    """Add their arrays, and return the entries for `meta`."""
    if (source := joined(sources)) is None:
        return {}
    arrays.update({f"sources/{name}": getattr(source, name).astype(np.int64) for name in PARTS})
    return {"sources": {"ceiling": source.ceiling, "episodes": source.episodes}}


def unpack_sources(meta: dict[str, Any], arrays: Arrays) -> tuple[Provenance, ...]:
    if "sources" not in meta:
        return ()
    ranges, hashes, counts = (arrays[f"sources/{name}"].astype(np.int64) for name in PARTS)
    if ranges.shape[1:] != (2,) or hashes.ndim != 1 or counts.shape != hashes.shape:
        raise ValueError("its record of the episodes that shaped it is malformed")
    sizes = (whole(name, meta["sources"][name]) for name in ("ceiling", "episodes"))
    return (Provenance(ranges, hashes, counts, *sizes),)
