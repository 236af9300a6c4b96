"""An MDP in a file. It is loaded through the constructor, which checks it like any other table."""

from typing import Any

from pyrltab.models import inputs
from pyrltab.models.mdp import MDP, Outcomes, has_own_dynamics
from pyrltab.saving.sources import pack_sources, unpack_sources
from pyrltab.saving.values import Arrays, decode, encode

COLUMNS = ("offsets", "probability", "next_state", "reward", "terminated")


def pack(mdp: MDP) -> tuple[dict[str, Any], Arrays]:
    if has_own_dynamics(mdp):
        raise TypeError(
            f"{type(mdp).__name__} has a step or reset of its own, and a file holds no code; use pickle"
        )
    arrays: Arrays = {name: getattr(mdp.outcomes, name) for name in COLUMNS}
    arrays.update(start=mdp.start, terminal=mdp.terminal)
    if mdp.outcomes.reward_std is not None:
        arrays["reward_std"] = mdp.outcomes.reward_std
    if mdp._dead_ends is not None:
        arrays["dead_ends"] = mdp._dead_ends
    meta = {"states": encode(mdp.states, arrays), "actions": encode(mdp.actions, arrays)}
    return meta | {"max_steps": mdp.max_steps} | pack_sources(mdp._sources, arrays), arrays


def unpack(meta: dict[str, Any], arrays: Arrays) -> MDP:
    columns: list[Any] = [*(arrays[name] for name in COLUMNS), arrays.get("reward_std")]
    mdp = MDP(
        Outcomes(*columns),
        decode(meta["states"], arrays),
        decode(meta["actions"], arrays),
        start=arrays["start"],
        terminal=arrays["terminal"],
        max_steps=meta["max_steps"],
    )
    mdp._sources = unpack_sources(meta, arrays)
    if "dead_ends" in arrays:
        mdp._dead_ends = inputs.flags("dead_ends", arrays["dead_ends"], mdp.terminal.shape)
    return mdp
