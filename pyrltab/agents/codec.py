"""An agent in a file: its class's name, its keywords, and a snapshot of what it has learned."""

from typing import Any

import numpy as np

import pyrltab
from pyrltab._checks import flag, whole
from pyrltab.agents.base import Agent
from pyrltab.agents.fitting import Scope
from pyrltab.agents.snapshots import Snapshot, restore, snapshot
from pyrltab.models.codec import pack_sources, unpack_sources
from pyrltab.models.json_values import Arrays, decode, encode
from pyrltab.models.labels import as_labels

LEARNED = "learned/"

# The engine's counters that a file holds. The engine works the others out from its arrays.
PROGRESS = (
    *("acting", "world", "planning", "alpha", "explore", "steps", "episodes"),
    *("state", "in_world", "episode_steps", "episode_return", "held", "average_reward"),
    *("trace_decay", "trace_scale", "trace_total", "last_value"),
    *("oldest", "n_summed", "n_entries", "recent_sum", "recent_discount", "recent_ratio", "reweighted"),
    *("n_memories", "model_steps"),
)


def pack(agent: Agent) -> tuple[dict[str, Any], Arrays]:
    name = type(agent).__name__
    if _class_named(name) is not type(agent):
        raise TypeError(f"{name} is not one of pyrltab's agents, and a file holds no code; use pickle")
    saved = snapshot(agent)
    arrays = {LEARNED + name: array for name, array in saved.arrays.items()}
    meta = {
        "algorithm": name,
        "options": {keyword: encode(value, arrays) for keyword, value in agent._options.items()},
        "seed": saved.seed,
        "scope": saved.scope
        and {field: encode(part, arrays) for field, part in saved.scope._asdict().items()},
        "progress": {field: saved.progress[field] for field in PROGRESS},
        "fingerprint": saved.fingerprint,
        "time_limit": saved.time_limit,
    }
    return meta | pack_sources(agent._sources, arrays), arrays


def unpack(meta: dict[str, Any], arrays: Arrays) -> Agent:
    kind = _class_named(meta["algorithm"])
    if kind is None:
        raise ValueError(f"pyrltab {pyrltab.__version__} has no agent called {meta['algorithm']!r}")
    options = {keyword: decode(value, arrays) for keyword, value in meta["options"].items()}
    learned = {
        name.removeprefix(LEARNED): array for name, array in arrays.items() if name.startswith(LEARNED)
    }
    scope = None if meta["scope"] is None else _scope(meta["scope"], arrays)
    _check_sizes(options, scope, learned)
    agent = kind(**options)
    progress = agent._progress | {field: meta["progress"][field] for field in PROGRESS}
    seed, time_limit = whole("seed", meta["seed"], 0, 2**64 - 1), whole("time_limit", meta["time_limit"])
    restore(agent, Snapshot(seed, scope, progress, learned, meta["fingerprint"], time_limit))
    agent._sources = unpack_sources(meta, arrays)
    return agent


def _class_named(name: str) -> type[Agent] | None:
    kind = getattr(pyrltab, name, None)
    return kind if isinstance(kind, type) and issubclass(kind, Agent) and hasattr(kind, "_rule") else None


def _scope(fields: dict[str, Any], arrays: Arrays) -> Scope:
    return Scope(
        as_labels("states", decode(fields["states"], arrays)),
        as_labels("actions", decode(fields["actions"], arrays)),
        fields["source"],
        decode(fields["dead_ends"], arrays),
        decode(fields["dead_end_values"], arrays),
        flag("repeated", fields["repeated"]),
        decode(fields["unadvised"], arrays),
    )


def _check_sizes(options: dict[str, Any], scope: Scope | None, learned: Arrays) -> None:
    """The constructor allocates by the sizes that it is given, so the tables must bear them out."""
    shape = (0, 0) if scope is None else scope.shape
    declared = options["n_states"] or 0, options["n_actions"] or 0
    holds = declared[0] <= shape[0] and declared[1] <= shape[1]
    if scope is not None:
        tables = {"values": shape if options.get("action_values", True) else shape[:1]}
        for table, keyword in (("target", "policy"), ("behavior", "behavior")):
            if options.get(keyword) is not None:
                tables[table] = shape
        holds &= all(np.shape(learned.get(name, ())) == wanted for name, wanted in tables.items())
    if not holds:
        raise ValueError("the agent's tables do not have the sizes that its header states")
