"""Turn what a file of format version 1 holds into version 2."""

from typing import Any

import numpy as np

from pyrltab.models.json_values import Arrays, decode, encode
from pyrltab.models.labels import in_order


def upgrade(kind: str, meta: dict[str, Any], arrays: Arrays) -> None:
    _add_origins(meta, arrays)
    if kind == "agent" and meta["algorithm"] == "DynaQ" and meta["options"]["bonus"]:
        meta["options"]["model"] = "counts"
    if kind == "agent":
        for key, parts in list(meta["progress"].items()):
            if isinstance(parts, dict):
                meta["progress"].update({f"{key}.{part}": number for part, number in parts.items()})
    if kind == "agent" and (scope := meta["scope"]) is not None:
        value, dead_ends = scope.pop("dead_end_value"), decode(scope["dead_ends"], arrays)
        scope["dead_end_values"] = encode(
            None if dead_ends is None else np.where(dead_ends, float(value), 0), arrays
        )
    if kind == "sweep":
        # Only a grid's own axes showed how its settings differ.
        places = dict(zip(meta["axes"], np.indices(arrays["diverged"].shape[:-1]), strict=True))
        alike = np.zeros(arrays["diverged"].shape[:-1], np.int64)
        groups = [places.get(name, alike) for name in ("gamma", "exploring_starts")]
        arrays["groups"] = np.stack(groups, axis=-1).astype(np.int64)


def _add_origins(value: Any, arrays: Arrays) -> None:
    """Version 1 did not say who ordered a list of labels. One in sorted order may be the reader's work."""
    if not isinstance(value, dict):
        return
    if value.get("type") == "range":
        value["origin"] = "given" if value["start"] else "size"
    elif value.get("type") in ("labels", "product"):
        labels = decode(value, arrays)
        is_sorted = value["type"] == "labels" and list(labels) == in_order(labels)
        value["origin"] = "table" if is_sorted else "given"
    else:
        for part in value.values():
            _add_origins(part, arrays)
