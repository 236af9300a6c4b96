"""A solution or an improvement in a file: each of its fields, by name."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from pyrltab.logs.estimate import Estimate
from pyrltab.logs.improvement import Improvement
from pyrltab.saving import models
from pyrltab.saving.sources import pack_sources, unpack_sources
from pyrltab.saving.values import Arrays, decode, encode
from pyrltab.solvers.results import Solution

MODEL = "model/"
APART = ("_sources", "_limited", "gain")


def pack(result: Solution | Improvement) -> tuple[dict[str, Any], Arrays]:
    arrays: Arrays = {}
    names = [field.name for field in fields(result) if field.name not in APART]
    meta = {name.lstrip("_"): encode(getattr(result, name), arrays) for name in names}
    if isinstance(result, Improvement):
        meta["gain"] = encode(asdict(result.gain))
    elif result._limited is not None:
        meta["model"], parts = models.pack(result._limited)
        arrays.update({MODEL + name: part for name, part in parts.items()})
    return meta | pack_sources(result._sources, arrays), arrays


def unpack(meta: dict[str, Any], arrays: Arrays) -> Solution | Improvement:
    kind: Any = Improvement if "gain" in meta else Solution
    names = [field.name for field in fields(kind) if field.name not in APART]
    parts = {name: decode(meta[name.lstrip("_")], arrays) for name in names}
    shape = len(parts["states"]), len(parts["actions"])
    shapes = shape, shape[:1], (parts.get("horizon"), shape[0])
    if any(isinstance(part, np.ndarray) and part.shape not in shapes for part in parts.values()):
        raise ValueError("its arrays do not have the sizes of its labels")
    if kind is Improvement:
        parts["gain"] = Estimate(**decode(meta["gain"]))
    else:
        own = {name.removeprefix(MODEL): array for name, array in arrays.items() if name.startswith(MODEL)}
        parts["_limited"] = models.unpack(meta["model"], own) if "model" in meta else None
    result: Solution | Improvement = kind(**parts, _sources=unpack_sources(meta, arrays))
    return result
