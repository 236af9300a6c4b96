"""The arrays that an agent needs. Each record type mirrors a struct in src/engine/agent.pxd."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pyrltab._engine import MODELS, early_values
from pyrltab._typing import Array, Bools, Floats
from pyrltab.schedules import Plan

if TYPE_CHECKING:
    from pyrltab.agents.base import Agent

Arrays = dict[str, Array]

MAX_PAIRS = 2**31 - 1
MAX_MAGNITUDE = 1e150  # a value beyond this has diverged
FIRST_CAPACITY = 64


def _record(**fields: str) -> "np.dtype[Any]":
    return np.dtype(list(fields.items()))


DIAL = _record(ticks="f8", value="f8")
GREEDY = _record(top="f8", rival="f8", first="i4", second="i4", ties="i8")
TRACE = _record(scaled="f8", mark="f8")
ENTRY = _record(state="i4", action="i4", reward="f8", ratio="f8", discount="f8")
RETURNS = _record(visits="f8", weight="f8", spread="f8", last_episode="i8")
MEMORY = _record(
    state="i4",
    action="i4",
    next_state="i4",
    terminated="i4",
    count="f8",
    reward="f8",
    same_pair="i4",
    same_next_state="i4",
)
PAIR_MODEL = _record(count="f8", last_tried="f8", priority="f8", first="i4", heap_index="i4")

# The engine works these out from the others, so they are neither saved nor copied.
DERIVED = frozenset(
    (
        *("greedy", "weights", "choices", "n_legal", "traced", "modelled", "predecessors", "queue"),
        *("cumulative", "alpha_early", "explore_early", "dead_end_values"),
    )
)
GROWING = ("episode", "memories")
# These are told, not learned, and may be absent.
GIVEN = {"legal": np.bool_, "target": np.float64, "behavior": np.float64}


def new_arrays(agent: "Agent", n_states: int, n_actions: int) -> Arrays:
    """Everything that an agent which has seen nothing needs, apart from legal actions and fixed policies."""
    if n_states * n_actions > MAX_PAIRS:
        raise ValueError(
            f"{n_states:,} states and {n_actions:,} actions are too many: the limit is {MAX_PAIRS:,} pairs"
        )
    pairs, needs = (n_states, n_actions), agent._needs
    cells = pairs if agent._settings["action_values"] else pairs[:1]
    values = initial_values(agent._options["initial"], cells)
    arrays: Arrays = {"values": values, "weights": np.zeros(n_actions)}
    if "greedy" in needs:
        arrays["greedy"] = np.zeros(n_states, GREEDY)
    if "halves" in needs:
        arrays["halves"] = np.stack([values, values])
    if agent._acting == "ucb":
        arrays["tries"] = np.zeros(pairs)
    _add_dials(arrays, "alpha", "alpha_by_cell", agent._alpha, arrays.get("halves", values).shape)
    _add_dials(arrays, "explore", "explore_by_state", agent._explore, (n_states,))
    if "traces" in needs:
        arrays["traces"] = np.zeros(cells, TRACE)
        arrays["traced"] = np.zeros(values.size + 1, np.int64)
        if "alpha_by_cell" in arrays:
            arrays["trace_rates"] = np.ones(cells)
    if "episode" in needs:
        arrays["episode"] = np.zeros(FIRST_CAPACITY, ENTRY)
    if "returns" in needs:
        arrays["returns"] = np.zeros(cells, RETURNS)
        arrays["returns"]["weight"] = 1
    if "model" in needs:
        arrays["memories"] = np.zeros(FIRST_CAPACITY, MEMORY)
        arrays["model"] = np.zeros(pairs, PAIR_MODEL)
        arrays["modelled"] = np.zeros(values.size, np.int32)
        if agent._settings["model"] == MODELS["recent"]:
            arrays["surprises"] = np.zeros(pairs, np.uint8)
    if "queue" in needs:
        arrays["predecessors"] = np.zeros(n_states, np.int32)
        arrays["queue"] = np.zeros(values.size, np.int64)
    return arrays


def initial_values(initial: float | Floats, shape: tuple[int, ...]) -> Floats:
    if np.shape(initial) not in ((), shape):
        raise ValueError(f"initial has shape {np.shape(initial)}, but this agent's table has shape {shape}")
    return np.full(shape, initial, np.float64)


def _add_dials(arrays: Arrays, dial: str, name: str, plan: Plan, shape: tuple[int, ...]) -> None:
    if plan.shape == "polynomial":
        arrays[f"{dial}_early"] = early_values(plan.start, plan.end, plan.power, plan.span)
    if plan.clock == "visit":
        arrays[name] = np.zeros(shape, DIAL)
        arrays[name]["value"] = plan.start


def carry_over(old: Arrays, arrays: Arrays) -> None:
    """Copy what was learned into arrays with room for new states and actions after the old ones."""
    for name in arrays.keys() - DERIVED - GIVEN.keys():
        if name in GROWING:
            arrays[name] = old[name]
        else:
            arrays[name][tuple(map(slice, old[name].shape))] = old[name]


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
