"""An MDP in a file. When loaded, it is checked like any other table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyrltab._checks import whole
from pyrltab.models import inputs
from pyrltab.models.json_values import Arrays, decode, encode
from pyrltab.models.junction import checked_with_junction
from pyrltab.models.labels import as_labels
from pyrltab.models.mdp import MDP, has_own_dynamics
from pyrltab.models.outcomes import checked_model
from pyrltab.models.pairs import Pairs
from pyrltab.models.provenance import Provenance, joined

COLUMNS = ("offsets", "probability", "next_state", "reward", "terminated")
SOURCE_PARTS = ("ranges", "hashes", "counts")


def pack(mdp: MDP) -> tuple[dict[str, Any], Arrays]:
    if has_own_dynamics(mdp):
        raise TypeError(
            f"{type(mdp).__name__} has a step or reset of its own, and a file holds no code; use pickle"
        )
    arrays: Arrays = {name: getattr(mdp._rows, name) for name in COLUMNS}
    arrays.update(start=mdp.start, terminal=mdp.terminal)
    if mdp._rows.reward_std is not None:
        arrays["reward_std"] = mdp._rows.reward_std
    if mdp._junction is not None:
        arrays["junction"] = mdp._junction
    if mdp._is_masked:
        arrays["pairs"] = mdp._pairs.places()
    if mdp._dead_ends is not None:
        arrays["dead_ends"] = mdp._dead_ends
    meta = {"states": encode(mdp.states, arrays), "actions": encode(mdp.actions, arrays)}
    return meta | {"max_steps": mdp.max_steps} | pack_sources(mdp._sources, arrays), arrays


def unpack(meta: dict[str, Any], arrays: Arrays) -> MDP:
    columns: list[Any] = [*(arrays[name] for name in COLUMNS), arrays.get("reward_std")]
    states, actions = (as_labels(name, decode(meta[name], arrays)) for name in ("states", "actions"))
    inputs.numeric("start", arrays["start"], (len(states),))  # before anything of that size is made
    start, terminal = arrays["start"], arrays["terminal"]
    if "junction" in arrays:
        model = checked_with_junction(columns, states, actions, start, terminal, arrays["junction"])
    else:
        pairs = unpack_pairs(arrays, len(states), len(actions))
        model = checked_model(columns, states, actions, start=start, terminal=terminal, pairs=pairs)
    mdp = MDP._of(model, meta["max_steps"])
    mdp._sources = unpack_sources(meta, arrays)
    if "dead_ends" in arrays:
        mdp._dead_ends = inputs.flags("dead_ends", arrays["dead_ends"], mdp.terminal.shape)
    return mdp


def unpack_pairs(arrays: Arrays, n_states: int, n_actions: int) -> Pairs:
    """Those that a file lists, or else all."""
    if "pairs" not in arrays:
        return Pairs.every(n_states, n_actions)
    places = inputs.indices("pairs", arrays["pairs"], n_states * n_actions, (arrays["pairs"].size,))
    if (places[1:] <= places[:-1]).any():
        raise ValueError("its pairs are out of order")
    return Pairs.at(places.astype(np.int64), n_states, n_actions)


def pack_sources(sources: Sequence[Provenance], arrays: Arrays) -> dict[str, Any]:
    """Add to `arrays` the record of which logged episodes shaped something, and return its `meta`."""
    if (source := joined(sources)) is None:
        return {}
    arrays.update({f"sources/{name}": getattr(source, name).astype(np.int64) for name in SOURCE_PARTS})
    return {"sources": {"ceiling": source.ceiling, "episodes": source.episodes}}


def unpack_sources(meta: dict[str, Any], arrays: Arrays) -> tuple[Provenance, ...]:
    if "sources" not in meta:
        return ()
    ranges, hashes, counts = (arrays[f"sources/{name}"].astype(np.int64) for name in SOURCE_PARTS)
    if ranges.shape[1:] != (2,) or hashes.ndim != 1 or counts.shape != hashes.shape:
        raise ValueError("its record of the episodes that shaped it is malformed")
    sizes = (whole(name, meta["sources"][name]) for name in ("ceiling", "episodes"))
    return (Provenance(ranges, hashes, counts, *sizes),)
