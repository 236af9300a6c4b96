"""Make the arrays that the registry declares for an agent."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from pyrltab._engine import early_values, zeros_on_line
from pyrltab._registry.common import CELLS
from pyrltab._registry.schema import Field, Record
from pyrltab._resources import require_memory
from pyrltab._typing import Array, Bools, Floats
from pyrltab.agents import weights
from pyrltab.agents.spec import MAX_PAIRS, AgentSpec
from pyrltab.features import Features

Arrays = dict[str, Array]
Shape = tuple[int, ...]

FIRST_LENGTH = 64  # of an array that grows with experience
TOO_MANY_STATES = 'if only some of the states are ever met, give the agent states="any"'


@cache
def dtype_of(kind: str | Record) -> "np.dtype[Any]":
    if isinstance(kind, str):
        return np.dtype(kind)
    return np.dtype([(field.key, field.type, field.shape) for field in kind.fields], align=True)


def named_sizes(
    spec: AgentSpec, n_states: int, n_actions: int, features: Features | None
) -> dict[str, Shape]:
    """What the words in a field's shape stand for."""
    actions = (n_actions,) if spec.has_action_values else ()
    sizes = {"states": (n_states,), "actions": (n_actions,), "cells": (n_states, *actions)}
    sizes["entries"] = sizes["cells"]
    if spec.is_linear:
        sizes |= weights.sizes(spec, n_states, n_actions, features)
        sizes["entries"] = (max(n_states, int(features is not None)), *actions)
    sizes["cells + 1"] = (math.prod(sizes["cells"]) + 1,)
    return sizes


def shape_of(field: Field, spec: AgentSpec, sizes: dict[str, Shape]) -> Shape:
    shape: Shape = (FIRST_LENGTH,) if field.length else ()
    for size in field.shape(spec) if callable(field.shape) else field.shape:
        shape += (
            (size,) if isinstance(size, int) else sizes.get(size) or ((spec.params | spec.user_params)[size],)
        )
    return shape


def own_fields(spec: AgentSpec) -> Iterator[Field]:
    """The arrays that each run has of its own."""
    for field in spec.fields.values():
        if field.role not in ("given", "constant") and (field.when is None or field.when(spec)):
            yield field


def new_array(field: Field, spec: AgentSpec, shape: Shape) -> Array:
    array = np.zeros(shape, dtype_of(field.type))
    if spec.is_linear and field.shape == CELLS:  # vectors that straddle cache lines take twice as long
        array = zeros_on_line(array)
    if callable(field.default):
        array[...] = field.default(spec, shape)
    elif field.default:
        array[...] = field.default
    elif isinstance(field.type, Record):
        for column in field.type.fields:
            if column.default:
                array[column.key] = column.default
    return array


def new_arrays(spec: AgentSpec, n_states: int, n_actions: int, features: Features | None = None) -> Arrays:
    """Everything that an agent which has seen nothing needs, apart from legal actions and fixed policies."""
    remedy = "use fewer states" if spec.grows else TOO_MANY_STATES
    remedy = remedy if features is None else weights.TOO_MANY_FEATURES
    if n_states * n_actions > MAX_PAIRS:
        raise ValueError(
            f"{n_states:,} states and {n_actions:,} actions are too many: the limit is {MAX_PAIRS:,} pairs; "
            + remedy
        )
    sizes = named_sizes(spec, n_states, n_actions, features)
    shapes = [(field, shape_of(field, spec, sizes)) for field in own_fields(spec)]
    if not (isinstance(spec.initial, float) or spec.is_linear) and spec.initial.shape != (
        cells := shapes[0][1]
    ):
        raise ValueError(f"initial has shape {spec.initial.shape}, but this agent's table has shape {cells}")
    if max(n_states * n_actions, *sizes["cells"]) > 2**16 or spec.user_rule is not None or spec.horizon:
        needs = {
            f"its {field.key}": math.prod(shape) * dtype_of(field.type).itemsize for field, shape in shapes
        }
        size = f"{n_states:,} states" if features is None else f"{features.size:,} features"
        require_memory(f"{spec.name} with {size}", needs, remedy)
    arrays = {field.key: new_array(field, spec, shape) for field, shape in shapes}
    if spec.is_linear:
        weights.set_initial(arrays["values"], spec, n_actions, features)
    for key, schedule in ("alpha_early", spec.alpha), ("explore_early", spec.explore):
        if schedule.shape == "polynomial":
            arrays[key] = early_values(schedule.start, schedule.end, schedule.power, schedule.span)
    return arrays | dict(spec.constants or {})


def carry_over(spec: AgentSpec, old: Arrays, arrays: Arrays) -> None:
    """Copy what was learned into arrays with room for new states and actions after the old ones.

    If the states are no longer listed, what was kept for each of them is dropped.
    """
    for field in own_fields(spec):
        if field.length:
            arrays[field.key] = old[field.key]
        elif field.role != "scratch" and old[field.key].size <= arrays[field.key].size:
            arrays[field.key][_corner(old[field.key].shape)] = old[field.key]


def with_spare_rows(spec: AgentSpec, old: Arrays, capacity: int, n_actions: int) -> Arrays:
    """The arrays of a table that grows. In the states still to come, every action is legal and as likely."""
    arrays, given = new_arrays(spec, capacity, n_actions), dict[str, Array]()
    carry_over(spec, old, arrays)
    for key in old.keys() & {"legal", "target", "behavior", "dead_end_values"}:
        given[key] = new_array(spec.fields[key], spec, (capacity, *old[key].shape[1:]))
        given[key][: len(old[key])] = old[key]
    set_legal(arrays, given.pop("legal", None))
    set_policies(arrays, given.pop("target", None), given.pop("behavior", None))
    return arrays | given


def without_spare_rows(spec: AgentSpec, arrays: Arrays, n_states: int, n_actions: int) -> Arrays:
    """Views of the states that have been met."""
    fields, sizes = spec.fields, named_sizes(spec, n_states, n_actions, None)
    return {
        key: array if fields[key].length else array[_corner(shape_of(fields[key], spec, sizes))]
        for key, array in arrays.items()
    }


def _corner(shape: Shape) -> tuple[Any, ...]:
    return *map(slice, shape), ...


def set_legal(arrays: Arrays, legal: Bools | None) -> None:
    """None says that every action is legal, and spares the kernels a look-up."""
    for name in ("legal", "choices", "n_legal"):
        arrays.pop(name, None)
    if legal is not None:
        arrays["legal"] = np.array(legal, np.bool_, order="C")
        arrays["choices"] = np.zeros(legal.shape, np.int32)
        arrays["n_legal"] = np.zeros(len(legal), np.int32)


def set_policies(arrays: Arrays, target: Floats | None, behavior: Floats | None) -> None:
    """None is the uniform policy as a target, and the target itself as a behaviour."""
    acting = target if behavior is None else behavior
    cumulative = None if acting is None else _cumulative(acting)
    for name, table in (("target", target), ("behavior", behavior), ("cumulative", cumulative)):
        arrays.pop(name, None)
        if table is not None:
            arrays[name] = table


def _cumulative(policy: Floats) -> Floats:
    cumulative = policy.cumsum(axis=1)
    # Rounding must not let a draw pass the last action that has any probability.
    cumulative[cumulative >= cumulative[:, -1:]] = np.inf
    return cumulative
