"""A solution in a file."""

from dataclasses import fields
from typing import Any

import numpy as np

from pyrltab.models import codec as models
from pyrltab.models.json_values import Arrays, decode, encode
from pyrltab.solvers.results import Solution

MODEL = "model/"


def pack(solution: Solution) -> tuple[dict[str, Any], Arrays]:
    meta, arrays = pack_fields(solution, "_limited")
    if solution._limited is not None:
        meta["model"], parts = models.pack(solution._limited)
        arrays.update({MODEL + name: part for name, part in parts.items()})
    return meta, arrays


def unpack(meta: dict[str, Any], arrays: Arrays) -> Solution:
    own = {name.removeprefix(MODEL): array for name, array in arrays.items() if name.startswith(MODEL)}
    limited = models.unpack(meta["model"], own) if "model" in meta else None
    return Solution(**unpack_fields(Solution, meta, arrays, "_limited"), _limited=limited)


def pack_fields(result: Any, skipped: str) -> tuple[dict[str, Any], Arrays]:
    """The fields of a dataclass that holds a policy, each by name."""
    arrays: Arrays = {}
    meta = {name.lstrip("_"): encode(getattr(result, name), arrays) for name in _names(result, skipped)}
    return meta | models.pack_sources(result._sources, arrays), arrays


def unpack_fields(kind: type, meta: dict[str, Any], arrays: Arrays, skipped: str) -> dict[str, Any]:
    parts = {name: decode(meta[name.lstrip("_")], arrays) for name in _names(kind, skipped)}
    shape = len(parts["states"]), len(parts["actions"])
    shapes = shape, shape[:1], (parts.get("horizon"), shape[0])
    if any(isinstance(part, np.ndarray) and part.shape not in shapes for part in parts.values()):
        raise ValueError("its arrays do not have the sizes of its labels")
    return parts | {"_sources": models.unpack_sources(meta, arrays)}


def _names(result: Any, skipped: str) -> list[str]:
    return [field.name for field in fields(result) if field.name not in (skipped, "_sources")]
