"""A log or an improvement in a file. A log is loaded through `from_arrays`, which checks it."""

from dataclasses import asdict
from typing import Any

import numpy as np

from pyrltab.logs.estimate import Estimate
from pyrltab.logs.experience import Experience
from pyrltab.logs.improvement import Improvement
from pyrltab.models import inputs
from pyrltab.models.json_values import Arrays, decode, encode
from pyrltab.solvers.codec import pack_fields, unpack_fields

COLUMNS = ("state", "reward", "next_state", "terminated", "truncated")
OPTIONAL = ("action", "behavior_probability", "legal", "weight")


def pack(log: Experience) -> tuple[dict[str, Any], Arrays]:
    is_present = (
        log.has_actions,
        log.behavior_probability is not None,
        log.legal_given,
        log.weight is not None,
    )
    names = [*COLUMNS, *(name for name, present in zip(OPTIONAL, is_present, strict=True) if present)]
    arrays: Arrays = {name: getattr(log, name) for name in names}
    if log._given_ids is not None:
        arrays["ids"] = log._given_ids
    return {"states": encode(log.states, arrays), "actions": encode(log.actions, arrays)}, arrays


def unpack(meta: dict[str, Any], arrays: Arrays) -> Experience:
    columns: dict[str, Any] = {name: arrays[name] for name in COLUMNS}
    columns.update({name: arrays.get(name) for name in OPTIONAL})
    states, actions = decode(meta["states"], arrays), decode(meta["actions"], arrays)
    log = Experience.from_arrays(**columns, states=states, actions=actions)
    if "ids" not in arrays:
        return log
    return log._with({"_given_ids": inputs.integers("ids", arrays["ids"], (len(log),)).astype(np.int64)})


def pack_improvement(result: Improvement) -> tuple[dict[str, Any], Arrays]:
    meta, arrays = pack_fields(result, "gain")
    return meta | {"gain": encode(asdict(result.gain))}, arrays


def unpack_improvement(meta: dict[str, Any], arrays: Arrays) -> Improvement:
    parts = unpack_fields(Improvement, meta, arrays, "gain")
    return Improvement(**parts, gain=Estimate(**decode(meta["gain"])))
