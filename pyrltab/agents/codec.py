"""An agent in a file: its class's name, its keywords, and a snapshot of what it has learned."""

from typing import Any

import numpy as np

from pyrltab._checks import flag, whole
from pyrltab.agents import bandits, exploring, multi_step, planning, prediction  # noqa: F401  (they define the classes)
from pyrltab.agents.base import BUILT_IN, Agent
from pyrltab.agents.fitting import Spaces
from pyrltab.agents.snapshots import Snapshot, restore, snapshot
from pyrltab.agents.spec import AgentSpec
from pyrltab.features import Basis
from pyrltab.models.codec import pack_sources, unpack_sources
from pyrltab.models.json_values import Arrays, decode, encode
from pyrltab.models.labels import as_labels

LEARNED = "learned/"


def pack(agent: Agent) -> tuple[dict[str, Any], Arrays]:
    spec, saved = agent._core.spec, snapshot(agent._core)
    if BUILT_IN.get(spec.name) is not type(agent) and "_user_rule" not in vars(type(agent)):
        raise TypeError(f"{spec.name} is not one of pyrltab's agents, and a file holds no code; use pickle")
    arrays = {LEARNED + key: array for key, array in saved.arrays.items()}
    meta = {
        "algorithm": spec.name,
        "options": {keyword: encode(value, arrays) for keyword, value in spec.options.items()},
        "seed": saved.seed,
        "scope": saved.spaces and _pack_spaces(saved.spaces, arrays),
        "progress": saved.counters,
        "fingerprint": saved.fingerprint,
        "time_limit": saved.time_limit,
    }
    if spec.user_rule is not None:
        meta["rule"] = _describe(spec)
    return meta | pack_sources(saved.sources, arrays), arrays


def unpack(meta: dict[str, Any], arrays: Arrays, rule: type[Agent] | None = None) -> Agent:
    kind = _class_of(meta, rule)
    options = {keyword: decode(value, arrays) for keyword, value in meta["options"].items()}
    learned = {
        name.removeprefix(LEARNED): array for name, array in arrays.items() if name.startswith(LEARNED)
    }
    spaces = None if meta["scope"] is None else _unpack_spaces(meta["scope"], arrays, options)
    _check_sizes(options, spaces, learned)
    agent = kind(**options)
    if rule is not None and _describe(agent._core.spec) != meta["rule"]:
        raise ValueError(
            f"it was saved by a rule with {meta['rule']}, and this has {_describe(agent._core.spec)}"
        )
    seed, time_limit = whole("seed", meta["seed"], 0, 2**64 - 1), whole("time_limit", meta["time_limit"])
    sources = unpack_sources(meta, arrays)
    saved = Snapshot(seed, spaces, meta["progress"], learned, meta["fingerprint"], time_limit, sources)
    agent._hold(restore(agent._core.spec, saved))
    return agent


def _class_of(meta: dict[str, Any], rule: Any) -> type[Agent]:
    name = meta["algorithm"]
    if "rule" not in meta:
        if name not in BUILT_IN:
            raise ValueError(f"this pyrltab has no agent called {name!r}")
        if rule is not None:
            raise ValueError(f"it holds a {name}, which needs no rule=")
        return BUILT_IN[name]
    if rule is None:
        raise ValueError(f"it holds an agent of your own rule, and a file holds no code; pass rule={name}")
    if not (isinstance(rule, type) and "_user_rule" in vars(rule) and rule.__name__ == name):
        raise ValueError(f"rule must be the class that rl.rule made of {name}, not {rule!r}")
    return rule


def _describe(spec: AgentSpec) -> dict[str, Any]:
    assert spec.user_rule is not None
    tables = {name: list(shape) for name, shape in spec.user_rule.tables.items()}
    return {"tables": tables, "prediction": not spec.is_control, "next_action": spec.user_rule.next_action}


def _pack_spaces(spaces: Spaces, arrays: Arrays) -> dict[str, Any]:
    return {
        "states": encode(spaces.states, arrays),
        "actions": encode(spaces.actions, arrays),
        "source": spaces.source,
        "repeated": spaces.repeated,
        "dead_ends": encode(spaces.dead_ends, arrays),
        "dead_end_values": encode(spaces.dead_end_values, arrays),
        "unadvised": encode(spaces.unadvised, arrays),
    } | ({"features": encode(spaces.features, arrays)} if isinstance(spaces.features, Basis) else {})


def _unpack_spaces(saved: dict[str, Any], arrays: Arrays, options: dict[str, Any]) -> Spaces:
    states, may_be_empty = decode(saved["states"], arrays), "states" in options or "features" in saved
    return Spaces(
        states=states if may_be_empty and states == [] else as_labels("states", states),
        actions=as_labels("actions", decode(saved["actions"], arrays)),
        source=saved["source"],
        repeated=flag("repeated", saved.get("repeated", False)),
        dead_ends=decode(saved.get("dead_ends"), arrays),
        dead_end_values=decode(saved.get("dead_end_values"), arrays),
        unadvised=decode(saved.get("unadvised"), arrays),
        features=decode(saved["features"], arrays) if "features" in saved else options.get("features"),
    )


def _check_sizes(options: dict[str, Any], spaces: Spaces | None, learned: Arrays) -> None:
    """The constructor allocates by the sizes that it is given, so the tables must bear them out."""
    shape = (0, 0) if spaces is None else spaces.shape
    holds = (options.get("n_states") or 0) <= shape[0] and (options.get("n_actions") or 0) <= shape[1]
    if spaces is not None:
        cells = np.shape(learned.get("values", ()))
        holds &= cells in (shape, shape[:1]) or (
            "observations" in learned and np.prod(cells) >= shape[1] * ("epsilon" in options)
        )
        for table, keyword in ("target", "policy"), ("behavior", "behavior"):
            holds &= options.get(keyword) is None or np.shape(learned.get(table, ())) == shape
    if not holds:
        raise ValueError("the agent's tables do not have the sizes that its header states")
