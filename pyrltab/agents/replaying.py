"""The loop behind `replay`, and how a log is fitted to an agent."""

from typing import TYPE_CHECKING

import numpy as np

from pyrltab._pace import Pace
from pyrltab._progress import Progress
from pyrltab._typing import Array, Bools, Ints, frozen
from pyrltab.agents import faults, memory
from pyrltab.agents.fitting import (
    Fit,
    Scope,
    fit,
    has_open_actions,
    is_blank,
    never_taken,
    settle,
    without_actions,
)
from pyrltab.agents.learning import Columns
from pyrltab.logs.batch import dead_end_values
from pyrltab.logs.experience import Experience
from pyrltab.models.labels import Labels, align

if TYPE_CHECKING:
    from pyrltab.agents.base import Agent


def replay(agent: "Agent", log: Experience, passes: int, progress: bool | None) -> None:
    if not isinstance(log, Experience):
        raise TypeError(
            f"replay takes an rl.Experience, not {type(log).__name__}; learn(record=True) gives one"
        )
    _check_usable(agent, log, passes)
    scope, state_at, action_at = _merged_scope(agent, log)
    rows = Columns(
        _reindexed(log.state, state_at),
        _reindexed(log.action, action_at),
        log.reward,
        _reindexed(log.next_state, state_at),
        log.terminated,
        log.truncated,
        log.behavior_probability,
    )
    fitted = _fit(
        agent, log, rows, scope._replace(repeated=scope.repeated or passes > 1), state_at, action_at
    )
    with Progress(progress, passes * len(log), "rows") as bar:
        agent._cut_episode(True)
        settle(agent, fitted)
        agent._note_source(log)
        pace = Pace(agent._step_cost)
        try:
            for _ in range(passes):
                agent._cut_episode(True)
                done = 0
                while done < len(log):
                    count = min(pace.steps, len(log) - done)
                    agent._replay(rows, done, done + count)
                    done += count
                    pace.lap()
                    bar.advance(count)
        except BaseException:
            agent._cut_episode(False)
            raise


def _check_usable(agent: "Agent", log: Experience, passes: int) -> None:
    name, settings = type(agent).__name__, agent._settings
    log.require_unweighted("replay")
    if not log.has_actions and (settings["action_values"] or settings["uses_ratios"]):
        raise ValueError(
            f"this log has no actions, so {name} can only estimate the logger's own state values"
        )
    if agent._whole_episodes:
        log.require_episodes(name)
    needs_ratios = agent._rule == "off-policy-control" or settings["uses_ratios"]
    if needs_ratios and log.behavior_probability is None and agent._options["behavior"] is None:
        raise ValueError(
            f"{name} must know how likely each logged action was. Give the log a behavior_probability "
            "column, or the agent behavior= (experience.behavior_policy() estimates it)"
        )
    if settings["refuses_truncation"] and len(log):
        cut = log.truncated & ~log.terminated
        cut[-1] |= passes > 1 and not log.terminated[-1]
        if cut.any():
            raise ValueError(f"an episode is cut short at row {cut.argmax()}. {faults.CANNOT_AVERAGE}")


def _merged_scope(agent: "Agent", log: Experience) -> tuple[Scope, Ints | None, Ints | None]:
    """The agent's scope with the log's new labels added, and where the log's indices fall in it."""
    old = agent._scope
    if old is None:
        return Scope(log.states, log.actions, "log"), None, None
    may_grow = old.source == "log" and agent._options["n_states"] is None and not agent._has_declared_legal
    states, state_at = _merged("states", old.states, log.states, may_grow, is_blank(agent))
    if has_open_actions(agent):
        actions, action_at = log.actions, None
    else:
        actions, action_at = _merged("actions", old.actions, log.actions, may_grow, is_blank(agent))
    source = "log" if is_blank(agent) else old.source
    return old._replace(states=states, actions=actions, source=source), state_at, action_at


def _merged(
    what: str, own: Labels, logged: Labels, may_grow: bool, may_rename: bool
) -> tuple[Labels, Ints | None]:
    if own.is_default and logged.is_default:
        if len(logged) > len(own) and not may_grow:
            raise ValueError(f"the agent has {len(own):,} {what}, but the log has {len(logged):,}")
        return max(own, logged, key=len), None
    if may_rename and len(own) == len(logged) and not logged.has_integers:
        return logged, None
    if may_grow and not (own.is_default and not logged.has_integers):
        new = [label for label in logged if label not in own]
        own = Labels([*own, *new], origin="table") if new else own
    positions = align(logged, own, f"log's {what}")
    if positions is None:
        return logged if own.is_default else own, None
    if positions.min() < 0:
        stranger = logged[int(positions.argmin())]
        raise ValueError(f"the log's {what} include {stranger!r}, which is not one of the agent's {own!r}")
    return own, positions


def _reindexed(column: Array, positions: Ints | None) -> Array:
    return column if positions is None else positions.astype(np.int32)[column]


def _spread(table: Bools, shape: tuple[int, ...], *positions: Ints | None) -> Bools:
    """Flags indexed as the log indexes them, in a table indexed as the agent does."""
    spread = np.zeros(shape, np.bool_)
    if all(at is None for at in positions):
        spread[tuple(map(slice, table.shape))] = table
    else:
        axes = [
            np.arange(size) if at is None else at for size, at in zip(table.shape, positions, strict=True)
        ]
        spread[np.ix_(*axes)] = table
    return spread


def _fit(
    agent: "Agent",
    log: Experience,
    rows: Columns,
    scope: Scope,
    state_at: Ints | None,
    action_at: Ints | None,
) -> Fit:
    old = agent._scope
    tried = _spread(log.counts > 0, scope.shape, state_at, action_at)
    known: Bools | None = agent._options["legal"]
    if known is None and scope.source != "log" and not has_open_actions(agent):
        known = agent.legal
    if known is not None:
        legal = known
        _require_none(tried & ~legal, scope, "which is illegal for this agent")
        if log.legal_given:
            # Masks from earlier logs and environments hold where this log has none.
            both = agent.legal & ~_spread(~log.legal, scope.shape, state_at, action_at) | tried
            legal = known = np.where(both.any(axis=1, keepdims=True), both, known)
    else:
        legal = _spread(log.legal, scope.shape, state_at, action_at)
        if old is not None and old.source == "log":
            legal |= _spread(agent.legal, scope.shape, None, None)
        known = legal if log.legal_given else None

    scope = _with_dead_ends(agent, log, rows, scope, without_actions(legal), state_at)
    fitted = fit(agent, scope, legal, ~without_actions(tried), known)
    logged = rows.behavior_probability
    if "behavior" in fitted.arrays and logged is None:
        _require_none(
            tried & (fitted.arrays["behavior"] == 0), scope, "where behavior gives it probability 0"
        )
    elif "target" in fitted.arrays and "behavior" not in fitted.arrays:
        target = fitted.arrays["target"]
        _require_coverage(rows, scope, tried, target)
        if agent._options.get("trace") == "dutch" and (target[rows.state, rows.action] != logged).any():
            raise ValueError(faults.DUTCH_OFF_POLICY)
    if "policy" in agent._options and agent._settings["action_values"] and not agent._settings["uses_ratios"]:
        _follow_logger(rows, legal, fitted.arrays)
    return fitted


def _with_dead_ends(
    agent: "Agent", log: Experience, rows: Columns, scope: Scope, stuck: Bools, state_at: Ints | None
) -> Scope:
    """A dead end keeps the lowest value that any log has given it, until a log leaves it."""
    scope = scope._replace(unadvised=None)
    values = np.full(len(stuck), np.inf)
    if stuck.any() and stuck[rows.next_state[log._cuts]].any():
        own = np.flatnonzero(log._never_left)
        values[own if state_at is None else state_at[own]] = dead_end_values(log, agent.gamma)[own]
    if scope.dead_ends is not None and scope.dead_end_values is not None:
        earlier = np.flatnonzero(scope.dead_ends)
        values[earlier] = np.minimum(values[earlier], scope.dead_end_values[earlier])
    dead_ends = stuck & (values < np.inf)
    if not dead_ends.any():
        return scope._replace(dead_ends=None, dead_end_values=None)
    return scope._replace(dead_ends=frozen(dead_ends), dead_end_values=frozen(np.where(dead_ends, values, 0)))


def _require_none(pairs: Bools, scope: Scope, problem: str) -> None:
    if pairs.any():
        state, action = np.argwhere(pairs)[0]
        raise ValueError(
            f"the log takes action {scope.actions[action]!r} in state {scope.states[state]!r}, {problem}"
        )


def _require_coverage(rows: Columns, scope: Scope, tried: Bools, target: Array) -> None:
    """Where the logged probabilities of the tried actions add up to 1, the logger never takes another."""
    logged = np.zeros(scope.shape)
    logged[rows.state, rows.action] = rows.behavior_probability
    uncovered = (target > 0) & ~tried & (np.abs(logged.sum(axis=1, keepdims=True) - 1) < 1e-9)
    if uncovered.any():
        raise never_taken(scope, uncovered)


def _follow_logger(rows: Columns, legal: Bools, arrays: memory.Arrays) -> None:
    """With no `policy=`, action values are the logger's own, so its policy must weigh them."""
    uniform = legal / np.maximum(legal.sum(axis=1, keepdims=True), 1)
    logged = rows.behavior_probability
    if logged is None or not np.array_equal(logged, uniform[rows.state, rows.action]):
        pairs = np.ravel_multi_index((rows.state, rows.action), legal.shape)
        counts = np.bincount(pairs, minlength=legal.size).reshape(legal.shape)
        visits = counts.sum(axis=1, keepdims=True)
        memory.set_policies(arrays, np.where(visits > 0, counts / np.maximum(visits, 1), uniform), None)
