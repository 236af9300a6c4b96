"""An agent's weights: what it can keep them for, where they start, and how the engine lays them out."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrltab._typing import Array, Floats
from pyrltab.agents.spec import AgentSpec
from pyrltab.features import Basis, Features, Tiles
from pyrltab.features.base import MOST_WEIGHTS, feature_map
from pyrltab.features.bases import coordinates

if TYPE_CHECKING:
    from pyrltab.agents.fitting import Spaces

TOO_MANY_FEATURES = "use fewer features"


def count_columns(spec: AgentSpec, n_actions: int) -> int:
    return (n_actions if spec.has_action_values else 1) + spec.rule.own_columns


def sizes(
    spec: AgentSpec, n_states: int, n_actions: int, features: Features | None
) -> dict[str, tuple[int, ...]]:
    """The shapes that the registry names for a rule on weights. Without features, each state has its own."""
    size, columns = n_states if features is None else features.size, count_columns(spec, n_actions)
    if size * columns > MOST_WEIGHTS:
        raise ValueError(
            f"{size * columns:,} weights are too many; the limit is {MOST_WEIGHTS:,}, so {TOO_MANY_FEATURES}"
        )
    is_dense = features is not None and features._is_dense
    return {
        "cells": (columns, size) if is_dense else (size, columns),
        "columns": (columns,),
        "dims": (features.dims if isinstance(features, Basis) else 0,),
        "tilings": (features._tilings if isinstance(features, Tiles) else 1,),
        "basis": (size if is_dense and isinstance(features, Basis) else 0,),
    }


def by_feature(flat: Floats, spec: AgentSpec, spaces: "Spaces") -> Floats:
    """(..., d, columns), from the engine's order along the last axis."""
    shape = sizes(spec, *spaces.shape, spaces.features)["cells"]
    table = flat.reshape(*flat.shape[:-1], *shape)
    return table.swapaxes(-1, -2) if spaces.features is not None and spaces.features._is_dense else table


def shown(flat: Floats, spec: AgentSpec, spaces: "Spaces") -> Floats:
    """As users see them: (..., d, A) or (..., d), without a rule's own columns."""
    table = by_feature(flat, spec, spaces)
    return np.ascontiguousarray(table[..., : spaces.shape[1]] if spec.has_action_values else table[..., 0])


def set_initial(weights: Floats, spec: AgentSpec, n_actions: int, features: Features | None) -> None:
    """An array holds the weights themselves, and a number the value of every state."""
    table = weights.T if features is not None and features._is_dense else weights
    table = table[:, :n_actions] if spec.has_action_values else table[:, 0]
    if not isinstance(spec.initial, float):
        if spec.initial.shape != table.shape:
            raise ValueError(
                f"initial has shape {spec.initial.shape}, but this agent's weights have shape {table.shape}"
            )
        table[...] = spec.initial
    elif spec.initial:
        if (ones := 1.0 if features is None else features._weights_of_one()) is None:
            raise ValueError(
                f"these features cannot give every state the value {spec.initial:g}; "
                "give initial= an array of weights"
            )
        table.T[...] = spec.initial * ones


def constants(spec: AgentSpec, spaces: "Spaces") -> dict[str, Array]:
    features, columns = spaces.features, count_columns(spec, spaces.shape[1])
    if features is None:
        arrays = feature_map("one-hot", columns, step_share=1, least_trace=1e-15)
    else:
        arrays = features._arrays(columns)
    if isinstance(features, Basis) and not spaces.is_continuous:
        arrays["coordinates"] = coordinates(spaces.states)
    length = 1 if isinstance(spec.initial, float) or features is None else features._longest
    arrays["feature_map"]["first_value"] = math.sqrt(length * float(np.square(spec.initial).sum()))
    return arrays


def refuse_what_needs_states(spec: AgentSpec) -> None:
    needs: dict[str, Any] = {
        "legal= has a row for each state": spec.legal is not None,
        "n_states= counts states": spec.n_states is not None,
        "UCB counts the visits to each state": spec.explorer_name == "ucb",
        "its exploration counts the visits to each state": spec.explore.clock == "visit",
        "policy= and behavior= have a row for each state. To evaluate an agent here, replay "
        "rl.rollout(env, agent, record=True).experience": spec.uses_ratios,
    }
    for reason, applies in needs.items():
        if applies:
            raise ValueError(f"{spec.name} cannot learn from continuous observations, because {reason}")
