"""An agent's whole state as plain numbers and arrays, and the checks that it passes on the way back in."""

import math
from typing import Any, NamedTuple

import numpy as np

from pyrltab._registry.schema import Field, Record
from pyrltab._typing import Array
from pyrltab.agents.arrays import (
    Arrays,
    dtype_of,
    named_sizes,
    new_array,
    new_arrays,
    set_legal,
    set_policies,
    shape_of,
)
from pyrltab.agents.binding import EnvBinding
from pyrltab.agents.fitting import Spaces
from pyrltab.agents.spec import AgentSpec
from pyrltab.agents.state import AgentState
from pyrltab.agents.weights import refuse_what_needs_states
from pyrltab.features import Basis
from pyrltab.models.provenance import Provenance


class Snapshot(NamedTuple):
    """With the agent's spec, this is all there is to it. Counters and arrays go by their keys."""

    seed: int
    spaces: Spaces | None
    counters: dict[str, Any]
    arrays: Arrays
    fingerprint: str | None  # of the table in which the open episode can go on
    time_limit: int
    sources: tuple[Provenance, ...]


def snapshot(agent: AgentState) -> Snapshot:
    def take() -> Snapshot:
        counters, fields, binding = agent.counters, agent.spec.fields, agent.binding
        arrays = {
            key: (array[: counters[fields[key].length]] if fields[key].length else array).copy()
            for key, array in agent.used_arrays.items()
            if fields[key].role in ("learned", "given")
        }
        goes_on = binding is not None and counters["in_world"] and counters["state"] >= 0
        place = (binding.fingerprint, binding.limit) if binding is not None and goes_on else (None, 0)
        saved = {key: counters[key] for key in agent.spec.counters}
        return Snapshot(agent.seed, agent.spaces, saved, arrays, *place, agent.sources)

    return agent.exclusively(take, nested=True)


def restore(spec: AgentSpec, saved: Snapshot) -> AgentState:
    """What the snapshot lacks takes its default. Raises ValueError if the rest does not hold together."""
    agent = AgentState(spec, saved.seed)
    if saved.spaces is None:
        return agent
    try:
        counters = agent.counters | {
            key: saved.counters[key] for key in saved.counters.keys() & spec.counters
        }
        limits = counters | {
            "last_state": 2**30 if saved.spaces.is_continuous else saved.spaces.shape[0] - 1,
            "last_action": saved.spaces.shape[1] - 1,
        }
        _check_spaces(saved.spaces)
        _check_features(spec, saved.spaces)
        _check_counters(spec, counters, limits)
        agent.take(saved.spaces, _checked_arrays(spec, saved, limits), counters)
    except (KeyError, TypeError, OverflowError) as error:
        raise ValueError(f"the agent's state is malformed: {error!r}") from error
    agent.binding = EnvBinding(None, None, saved.time_limit, saved_fingerprint=saved.fingerprint)
    agent.sources = saved.sources
    return agent


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"the agent's state is inconsistent: {what}")


def _check_spaces(spaces: Spaces) -> None:
    _require(
        spaces.source in ("declared", "table", "stepped", "log"), "its legal actions have no known source"
    )
    for name, kind in ("dead_ends", np.bool_), ("unadvised", np.bool_), ("dead_end_values", np.float64):
        if (column := getattr(spaces, name)) is not None:
            is_sound = column.shape == spaces.shape[:1] and column.dtype == kind and np.isfinite(column).all()
            _require(is_sound, f"{name} is malformed")


def _check_features(spec: AgentSpec, spaces: Spaces) -> None:
    features = spaces.features
    _require(type(features) is type(spec.features), "its features are not those that it was given")
    if features is not None and spaces.is_continuous:
        _require(isinstance(features, Basis), "it has no states")
        refuse_what_needs_states(spec)
    elif features is not None:
        _require(features._on(spaces.states) is features, "its features have no range")


def _check_counters(spec: AgentSpec, counters: dict[str, Any], limits: dict[str, Any]) -> None:
    for key, field in spec.counters.items():
        _require(isinstance(counters[key], int | float if field.type == "f8" else int), f"{key} is no number")
        _check_range(key, field, counters[key], counters[key], limits)
    for stream in "acting", "world", "planning":
        _require(counters[f"{stream}.low"] or counters[f"{stream}.high"], "a random stream is empty")
    may_wait = spec.has_action_values or spec.user_rule is not None
    _require(counters["held.state"] < 0 or may_wait, "this rule holds no step")


def _check_range(name: str, field: Field, least: Any, most: Any, limits: dict[str, Any]) -> None:
    """NaN fails every comparison."""
    if not field.may_overflow:
        high = limits[field.high] if isinstance(field.high, str) else field.high
        _require(-math.inf < least and most < math.inf, f"{name} that is not finite")
        is_above = least > field.low if field.above_low else least >= field.low
        _require(is_above and most <= high, f"{name} out of range")


def _checked_arrays(spec: AgentSpec, saved: Snapshot, limits: dict[str, Any]) -> Arrays:
    assert saved.spaces is not None
    fields, sizes, given = spec.fields, saved.spaces.shape, dict[str, Array]()
    named = named_sizes(spec, *sizes, saved.spaces.features)
    shapes = {key: shape_of(fields[key], spec, named) for key in saved.arrays.keys() & fields}
    _require(saved.arrays["values"].shape == shapes["values"], "its table has the wrong shape")
    arrays = new_arrays(spec, *sizes, saved.spaces.features)
    for key, field in fields.items():
        if field.length:
            shapes[key] = (limits[field.length], *arrays[key].shape[1:])
            _require(len(saved.arrays.get(key, ())) == shapes[key][0], f"{key} has the wrong length")
    for key, array in saved.arrays.items():
        is_expected = key in fields and fields[key].role == ("learned" if key in arrays else "given")
        _require(is_expected, f"{spec.name} has no array called {key!r}")
        _require(array.shape == shapes[key], f"{key} has the wrong type or shape")
        array = _in_layout(spec, fields[key], array, limits)
        if fields[key].length:
            array = np.concatenate([array, arrays[key]], dtype=array.dtype)
        (arrays if key in arrays else given)[key] = array
    for key in given.keys() & {"target", "behavior"}:
        totals = given[key].sum(axis=1)
        _require(
            ((totals == 0) | (np.abs(totals - 1) < 1e-9)).all(), f"{key} has a row that does not sum to 1"
        )
    set_legal(arrays, given["legal"].view(np.uint8) != 0 if "legal" in given else None)
    set_policies(arrays, given.get("target"), given.get("behavior"))
    return arrays


def _in_layout(spec: AgentSpec, field: Field, saved: Array, limits: dict[str, Any]) -> Array:
    """A checked copy. A record's columns are found by name, so their order in the engine is free."""
    array = new_array(field, spec, saved.shape)
    columns = {each.key: each for each in field.type.fields} if isinstance(field.type, Record) else {}
    for name in saved.dtype.names or [None]:
        column, declared = (saved, field) if name is None else (saved[name], columns[name])
        _require(column.dtype == dtype_of(declared.type), f"{field.key} has the wrong type or shape")
        if column.size and not (field.key == "values" and spec.rule.storage == "OPEN_TABLE"):
            subject = f"{field.key} has {'an entry' if name is None else f'a {name}'}"
            _check_range(subject, declared, column.min(), column.max(), limits)
        array[name or ...] = column
    return array
