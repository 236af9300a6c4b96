"""A solution in a file."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from pyrltab._typing import frozen
from pyrltab.models import codec as models
from pyrltab.models import inputs
from pyrltab.models.json_values import Arrays, decode, encode
from pyrltab.solvers.results import Solution
from pyrltab.solvers.textbook import Trace

MODEL = "model/"
APART = ("_q", "_pairs", "_limited", "trace", "_hasten")
TRACED = ("v", "residual", "policy_changes")


def pack(solution: Solution) -> tuple[dict[str, Any], Arrays]:
    meta, arrays = pack_fields(replace(solution, _policy=solution.policy), *APART)
    arrays["q"], arrays["pairs"] = solution._q, solution._pairs.places()
    if (trace := solution.trace) is not None:
        meta["trace"] = trace.method
        arrays.update({f"trace/{name}": getattr(trace, name) for name in TRACED})
    if solution._limited is not None:
        meta["model"], parts = models.pack(solution._limited)
        arrays.update({MODEL + name: part for name, part in parts.items()})
    return meta, arrays


def unpack(meta: dict[str, Any], arrays: Arrays) -> Solution:
    own = {name.removeprefix(MODEL): array for name, array in arrays.items() if name.startswith(MODEL)}
    limited = models.unpack(meta["model"], own) if "model" in meta else None
    parts, trace = unpack_fields(Solution, meta, arrays, *APART), None
    pairs = models.unpack_pairs(arrays, len(parts["states"]), len(parts["actions"]))
    if "trace" in meta:
        trace = Trace(str(meta["trace"]), *(frozen(arrays[f"trace/{name}"]) for name in TRACED))
    q = inputs.floats("q", arrays["q"], (pairs.size,))
    return Solution(**parts, _q=q, _pairs=pairs, _limited=limited, trace=trace)


def pack_fields(result: Any, *skipped: str) -> tuple[dict[str, Any], Arrays]:
    """The fields of a dataclass that holds a policy, each by name."""
    arrays: Arrays = {}
    meta = {name.lstrip("_"): encode(getattr(result, name), arrays) for name in _names(result, skipped)}
    return meta | models.pack_sources(result._sources, arrays), arrays


def unpack_fields(kind: type, meta: dict[str, Any], arrays: Arrays, *skipped: str) -> dict[str, Any]:
    parts = {name: decode(meta[name.lstrip("_")], arrays) for name in _names(kind, skipped)}
    shape = len(parts["states"]), len(parts["actions"])
    shapes = shape, shape[:1], (parts.get("horizon"), shape[0])
    if any(isinstance(part, np.ndarray) and part.shape not in shapes for part in parts.values()):
        raise ValueError("its arrays do not have the sizes of its labels")
    return parts | {"_sources": models.unpack_sources(meta, arrays)}


def _names(result: Any, skipped: tuple[str, ...]) -> list[str]:
    return [field.name for field in fields(result) if field.name not in (*skipped, "_sources")]
