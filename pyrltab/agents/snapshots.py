"""An agent's whole state as plain numbers and arrays, and the checks that it passes on the way back in."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyrltab._checks import MAX_COUNT
from pyrltab._typing import Array
from pyrltab.agents import memory
from pyrltab.agents.fitting import Fit, Scope
from pyrltab.agents.worlds import Stage

if TYPE_CHECKING:
    from pyrltab.agents.base import Agent

# Huge rewards or importance ratios can make these infinite in a sound agent. They reach its table only
# through the check for divergence.
MAY_OVERFLOW = (
    *("reward", "ratio", "weight", "spread", "priority", "step_size"),
    *("episode_return", "recent_sum", "recent_ratio", "trace_decay"),
)


class Snapshot(NamedTuple):
    """With the agent's class and keywords, this is all there is to it."""

    seed: int
    scope: Scope | None
    progress: dict[str, Any]
    arrays: memory.Arrays
    fingerprint: str | None  # of the table in which the open episode can go on
    time_limit: int


def snapshot(agent: "Agent") -> Snapshot:
    def take() -> Snapshot:
        progress, stage = agent._progress, agent._stage
        used = {"episode": progress["n_entries"], "memories": progress["n_memories"]}
        arrays = {
            name: array[: used.get(name)].copy()
            for name, array in agent._arrays.items()
            if name not in memory.DERIVED
        }
        if stage is None or not progress["in_world"] or progress["state"] < 0:
            return Snapshot(agent.seed, agent._scope, progress, arrays, None, 0)
        return Snapshot(agent.seed, agent._scope, progress, arrays, stage.fingerprint, stage.limit)

    return agent._exclusively(take, nested=True)


def restore(agent: "Agent", saved: Snapshot) -> None:
    """Put a snapshot into an agent with the same keywords. Raises ValueError if it does not hold together."""
    vars(agent)["seed"] = saved.seed
    agent._restart(saved.seed, agent._alpha, agent._explore)
    if saved.scope is None:
        return
    try:
        arrays = _checked_arrays(agent, saved.scope, saved.arrays)
        _check_progress(agent, saved.scope, saved.progress, saved.arrays)
        agent._adopt(Fit(saved.scope, arrays), saved.progress)
    except (KeyError, TypeError, OverflowError) as error:
        raise ValueError(f"the agent's state is malformed: {error!r}") from error
    agent._stage = Stage(None, None, saved.time_limit, saved_fingerprint=saved.fingerprint)


def reduce(agent: "Agent") -> tuple[Any, ...]:
    attributes = {name: value for name, value in vars(agent).items() if name not in ("_scope", "_stage")}
    return _unpickle, (type(agent), attributes, snapshot(agent))


def _unpickle(kind: "type[Agent]", attributes: dict[str, Any], saved: Snapshot) -> "Agent":
    agent = kind.__new__(kind)
    vars(agent).update(attributes, _options=dict(attributes["_options"]))
    agent._has_declared_legal = agent._options["legal"] is not None
    restore(agent, saved)
    return agent


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"the agent's state is inconsistent: {what}")


def _checked_arrays(agent: "Agent", scope: Scope, saved: memory.Arrays) -> memory.Arrays:
    cells = scope.shape if agent._settings["action_values"] else scope.shape[:1]
    _require(saved["values"].shape == cells, "its table has the wrong shape")
    for name in ("dead_ends", "unadvised"):
        if (flags := getattr(scope, name)) is not None:
            _require(flags.shape == cells[:1] and flags.dtype == np.bool_, f"{name} is malformed")
    _require(
        scope.source in ("declared", "table", "stepped", "log"), "its legal actions have no known source"
    )
    if (values := scope.dead_end_values) is not None:
        is_sound = values.shape == cells[:1] and values.dtype == np.float64 and np.isfinite(values).all()
        _require(is_sound, "dead_end_values is malformed")
    arrays = memory.new_arrays(agent, *scope.shape)
    _require(saved.keys() - memory.GIVEN.keys() == arrays.keys() - memory.DERIVED, "it has the wrong arrays")
    for name, array in saved.items():
        model = np.empty(scope.shape, memory.GIVEN[name]) if name in memory.GIVEN else arrays[name]
        shape = (array.size,) if name in memory.GROWING else model.shape
        _require(array.dtype == model.dtype and array.shape == shape, f"{name} has the wrong type or shape")
        _check_contents(name, array, scope)
        if name in memory.GROWING:
            arrays[name] = np.concatenate([array, arrays[name]])
        elif name not in memory.GIVEN:
            arrays[name][...] = array
    memory.set_legal(arrays, saved["legal"].view(np.uint8) != 0 if "legal" in saved else None)
    memory.set_policies(
        arrays, *(saved[name].copy() if name in saved else None for name in ("target", "behavior"))
    )
    return arrays


def _check_contents(name: str, array: Array, scope: Scope) -> None:
    if name in ("target", "behavior"):
        _require(((array >= 0) & (array <= 1 + 1e-9)).all(), f"{name} has an entry that is no probability")
        totals = array.sum(axis=1)
        _require(
            ((totals == 0) | (np.abs(totals - 1) < 1e-9)).all(), f"{name} has a row that does not sum to 1"
        )
    sizes = {"state": scope.shape[0], "next_state": scope.shape[0], "action": scope.shape[1]}
    for field in array.dtype.names or ("",):
        column = array[field] if field else array
        if field in sizes:
            _require(((column >= 0) & (column < sizes[field])).all(), f"{name} has a {field} out of range")
        elif field in ("ticks", "count", "scaled", "tries") or name == "tries":
            _require(((column >= 0) & (column < np.inf)).all(), f"{name} has a negative or infinite entry")
        elif column.dtype.kind == "f" and field not in MAY_OVERFLOW:
            _require(np.isfinite(column).all(), f"{name} has an entry that is not finite")


def _check_progress(agent: "Agent", scope: Scope, progress: dict[str, Any], arrays: memory.Arrays) -> None:
    n_states, n_actions = scope.shape
    held, n_entries = progress["held"], len(arrays.get("episode", ()))
    _require(-1 <= progress["state"] < n_states and -1 <= held["state"] < n_states, "a state is out of range")
    _require(0 <= held["action"] < n_actions and held["half"] in (0, 1), "the held step is out of range")
    _require(held["state"] < 0 or agent._settings["action_values"], "this rule holds no step")
    _require(0 <= progress["oldest"] <= progress["n_entries"] == n_entries, "the open episode is misplaced")
    _require(0 <= progress["n_summed"] <= n_entries, "the open episode is misplaced")
    _require(progress["n_memories"] == len(arrays.get("memories", ())), "the model has the wrong size")
    for count in ("steps", "episodes", "episode_steps"):
        _require(0 <= progress[count] <= MAX_COUNT, f"{count} is out of range")
    _require(progress["trace_scale"] > 0, "the traces have no scale")
    for dial in (progress["alpha"], progress["explore"]):
        _require(dial["ticks"] >= 0 and 0 <= dial["value"] < math.inf, "a schedule is out of range")
    for stream in ("acting", "world", "planning"):
        _require(any(progress[stream].values()), "a random stream is empty")
    numbers = [
        value
        for name, value in (progress | held).items()
        if isinstance(value, float) and name not in MAY_OVERFLOW
    ]
    _require(all(map(math.isfinite, numbers)), "a number is not finite")
