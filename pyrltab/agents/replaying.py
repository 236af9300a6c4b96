"""The loop behind `replay`, and how a log is fitted to an agent."""

from typing import TYPE_CHECKING

import numpy as np

from pyrltab._pace import Pace
from pyrltab._progress import Progress
from pyrltab._typing import Array, Bools, Ints, frozen
from pyrltab.agents import faults
from pyrltab.agents.arrays import Arrays, set_policies
from pyrltab.agents.fitting import (
    Fit,
    Spaces,
    fit,
    has_open_actions,
    is_blank,
    never_taken,
    without_actions,
)
from pyrltab.agents.growing import first_states
from pyrltab.agents.learning import LogColumns
from pyrltab.agents.spec import AgentSpec
from pyrltab.features import Basis, Matrix
from pyrltab.features.bases import coordinates
from pyrltab.logs.batch import dead_end_values
from pyrltab.logs.experience import Experience
from pyrltab.logs.least_squares import box_of_log, rows_for
from pyrltab.models.adapt import UNLISTED
from pyrltab.models.labels import Labels, align

if TYPE_CHECKING:
    from pyrltab.agents.state import AgentState


def fitted_to(agent: "AgentState", log: Experience, passes: int = 1) -> tuple[LogColumns, Fit]:
    """The log's rows as the agent indexes them, and what it must adopt first."""
    spaces, state_at, action_at = _merged_spaces(agent, log)
    rows = LogColumns(
        _reindexed(log.state, state_at),
        _reindexed(log.action, action_at),
        log.reward,
        _reindexed(log.next_state, state_at),
        log.terminated,
        log.truncated,
        log.behavior_probability,
    )
    spaces = spaces._replace(repeated=spaces.repeated or passes > 1)
    if spaces.states is UNLISTED:
        rows = rows._replace(points=coordinates(log.states))
        return rows, _fit_continuous(agent, log, spaces)
    return rows, _fit(agent, log, rows, spaces, state_at, action_at)


def replay(agent: "AgentState", log: Experience, passes: int, progress: bool | None) -> None:
    if not isinstance(log, Experience):
        raise TypeError(
            f"replay takes an rl.Experience, not {type(log).__name__}; learn(record=True) gives one"
        )
    _check_usable(agent.spec, log, passes)
    rows, fitted = fitted_to(agent, log, passes)
    with Progress(progress, passes * len(log), "rows") as bar:
        agent.cut_episode(True)
        agent.adopt(fitted)
        agent.note_source(log)
        pace = Pace(agent.step_cost, unknown=agent.spec.user_rule is not None)
        # A user's rule must be told at that very step that a pass cuts its episode short.
        cut_rows = (
            rows._replace(truncated=np.append(rows.truncated[:-1], True)) if passes > 1 and len(log) else rows
        )
        try:
            for passes_left in range(passes, 0, -1):
                done = 0
                while done < len(log):
                    count = min(pace.steps, len(log) - done)
                    agent.replay_rows(cut_rows if passes_left > 1 else rows, done, done + count)
                    done += count
                    pace.lap()
                    bar.advance(count)
        except BaseException:
            agent.cut_episode(False)
            raise
    agent.check_table()


def _check_usable(spec: AgentSpec, log: Experience, passes: int) -> None:
    name = spec.name
    log.require_unweighted("replay")
    if not log.has_actions and (spec.has_action_values or spec.uses_ratios):
        raise ValueError(
            f"this log has no actions, so {name} can only estimate the logger's own state values"
        )
    if spec.rule.whole_episodes:
        log.require_episodes(name)
    needs_ratios = spec.params.get("needs_probability") or spec.is_stochastic or spec.uses_ratios
    if needs_ratios and log.behavior_probability is None and spec.behavior is None:
        takes_one = "behavior" in spec.options
        raise ValueError(
            f"{name} must know how likely each logged action was. Give the log a behavior_probability "
            "column" + ", or the agent behavior= (experience.behavior_policy() estimates it)" * takes_one
        )
    if spec.params.get("refuses_truncation") and len(log):
        cut = log.truncated & ~log.terminated
        cut[-1] |= passes > 1 and not log.terminated[-1]
        if cut.any():
            raise ValueError(f"an episode is cut short at row {cut.argmax()}. {faults.CANNOT_AVERAGE}")


def _merged_spaces(agent: "AgentState", log: Experience) -> tuple[Spaces, Ints | None, Ints | None]:
    """The agent's spaces with the log's new labels added, and where the log's indices fall in it."""
    old, spec = agent.spaces, agent.spec
    is_continuous = _is_continuous(agent, log)
    if old is None:
        states, state_at = _added(first_states(spec), log.states) if spec.grows else (log.states, None)
        if is_continuous:
            states = UNLISTED
        elif isinstance(spec.features, Matrix):
            states, state_at = rows_for(spec.features, states)
        return Spaces(states, log.actions, "log"), state_at, None
    may_grow = old.source == "log" and agent.spec.n_states is None and agent.spec.legal is None
    if is_continuous or old.is_continuous:
        states, state_at = UNLISTED if is_continuous else log.states, None
    elif spec.grows:
        states, state_at = _added(old.states, log.states)
    else:
        states, state_at = _merged("states", old.states, log.states, may_grow, is_blank(agent))
    if has_open_actions(agent):
        actions, action_at = log.actions, None
    else:
        actions, action_at = _merged("actions", old.actions, log.actions, may_grow, is_blank(agent))
    source = "log" if is_blank(agent) else old.source
    return old._replace(states=states, actions=actions, source=source), state_at, action_at


def _is_continuous(agent: "AgentState", log: Experience) -> bool:
    """Whether the log's states are observations: if the agent takes those, or they are real numbers."""
    spec, states, spaces = agent.spec, log.states, agent.spaces
    if not isinstance(spec.features, Basis):
        return False
    if spaces is not None and not is_blank(agent):
        return spaces.is_continuous
    if states.origin != "table" or spec.uses_ratios or spec.legal is not None or spec.n_states is not None:
        return False
    return (
        spaces is not None or np.asarray(states[0]).dtype.kind == "f" or bool((coordinates(states) % 1).any())
    )


def _fit_continuous(agent: "AgentState", log: Experience, spaces: Spaces) -> Fit:
    spec = agent.spec
    if log.legal_given and not log.legal[log._is_left].all():
        raise ValueError("a mask is kept for each state, so a log of continuous observations cannot have one")
    if spec.has_action_values and not spec.is_control and not _is_uniform(log):
        raise ValueError(
            "action values need the logger's policy in every state, which a log of continuous observations "
            "does not show; estimate state values"
        )
    return fit(agent, spaces, None, None, box=box_of_log(log))


def _is_uniform(log: Experience) -> bool:
    return log.behavior_probability is not None and bool(
        (log.behavior_probability == 1 / log.n_actions).all()
    )


def _added(own: Labels, logged: Labels) -> tuple[Labels, Ints]:
    """A table that grows knows a state by its value alone."""
    new = [label for label in logged if label not in own]
    states = Labels([*own, *new], origin="table") if new else own
    return states, np.fromiter(map(states.find, logged), np.int64, len(logged))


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
    agent: "AgentState",
    log: Experience,
    rows: LogColumns,
    spaces: Spaces,
    state_at: Ints | None,
    action_at: Ints | None,
) -> Fit:
    old = agent.spaces
    tried = _spread(log.counts > 0, spaces.shape, state_at, action_at)
    known: Bools | None = agent.spec.legal
    if known is None and spaces.source != "log" and not has_open_actions(agent):
        known = _held_legal(agent, spaces)
    if known is not None:
        legal = known
        _require_none(tried & ~legal, spaces, "which is illegal for this agent")
        if log.legal_given:
            # Masks from earlier logs and environments hold where this log has none.
            both = (
                _held_legal(agent, spaces) & ~_spread(~log.legal, spaces.shape, state_at, action_at) | tried
            )
            legal = known = np.where(both.any(axis=1, keepdims=True), both, known)
    elif agent.spec.features is not None:
        # Features value the actions that a state's own rows never took, and the states that none left.
        unlawful = ~log.legal & log.legal.any(axis=1, keepdims=True) & log.legal_given
        legal = known = ~_spread(unlawful, spaces.shape, state_at, action_at)
        if old is not None and old.source == "log" and not old.is_continuous:
            legal = known = legal & _held_legal(agent, spaces) | tried
    else:
        legal = _spread(log.legal, spaces.shape, state_at, action_at)
        if old is not None and old.source == "log":
            legal |= _spread(agent.legal, spaces.shape, None, None)
        known = legal if log.legal_given else None

    spaces = _with_dead_ends(agent, log, rows, spaces, without_actions(legal), state_at)
    box = box_of_log(log) if isinstance(agent.spec.features, Basis) else None
    fitted = fit(agent, spaces, legal, ~without_actions(tried), known, box=box)
    logged = rows.behavior_probability
    if "behavior" in fitted.arrays and logged is None:
        _require_none(
            tried & (fitted.arrays["behavior"] == 0), spaces, "where behavior gives it probability 0"
        )
    elif "target" in fitted.arrays and "behavior" not in fitted.arrays:
        target = fitted.arrays["target"]
        _require_coverage(rows, spaces, tried, target)
        if agent.spec.params.get("on_policy_only") and (target[rows.state, rows.action] != logged).any():
            raise faults.off_policy(agent.spec)
    if not agent.spec.is_control and agent.spec.has_action_values and not agent.spec.uses_ratios:
        _follow_logger(rows, legal, fitted.arrays)
    return fitted


def _held_legal(agent: "AgentState", spaces: Spaces) -> Bools:
    """What the agent holds to be legal, with every action in the states that the log adds."""
    return ~_spread(~agent.legal, spaces.shape, None, None)


def _with_dead_ends(
    agent: "AgentState",
    log: Experience,
    rows: LogColumns,
    spaces: Spaces,
    stuck: Bools,
    state_at: Ints | None,
) -> Spaces:
    """A dead end keeps the lowest value that any log has given it, until a log leaves it."""
    spaces = spaces._replace(unadvised=None)
    values = np.full(len(stuck), np.inf)
    if stuck.any() and stuck[rows.next_state[log._cuts]].any():
        own = np.flatnonzero(log._never_left)
        values[own if state_at is None else state_at[own]] = dead_end_values(log, agent.spec.gamma)[own]
    if spaces.dead_ends is not None and spaces.dead_end_values is not None:
        earlier = np.flatnonzero(spaces.dead_ends)
        values[earlier] = np.minimum(values[earlier], spaces.dead_end_values[earlier])
    dead_ends = stuck & (values < np.inf)
    if not dead_ends.any():
        return spaces._replace(dead_ends=None, dead_end_values=None)
    return spaces._replace(
        dead_ends=frozen(dead_ends), dead_end_values=frozen(np.where(dead_ends, values, 0))
    )


def _require_none(pairs: Bools, spaces: Spaces, problem: str) -> None:
    if pairs.any():
        state, action = np.argwhere(pairs)[0]
        raise ValueError(
            f"the log takes action {spaces.actions[action]!r} in state {spaces.states[state]!r}, {problem}"
        )


def _require_coverage(rows: LogColumns, spaces: Spaces, tried: Bools, target: Array) -> None:
    """Where the logged probabilities of the tried actions add up to 1, the logger never takes another."""
    logged = np.zeros(spaces.shape)
    logged[rows.state, rows.action] = rows.behavior_probability
    uncovered = (target > 0) & ~tried & (np.abs(logged.sum(axis=1, keepdims=True) - 1) < 1e-9)
    if uncovered.any():
        raise never_taken(spaces, uncovered)


def _follow_logger(rows: LogColumns, legal: Bools, arrays: Arrays) -> None:
    """With no `policy=`, action values are the logger's own, so its policy must weigh them."""
    uniform = legal / np.maximum(legal.sum(axis=1, keepdims=True), 1)
    logged = rows.behavior_probability
    if logged is None or not np.array_equal(logged, uniform[rows.state, rows.action]):
        pairs = np.ravel_multi_index((rows.state, rows.action), legal.shape)
        counts = np.bincount(pairs, minlength=legal.size).reshape(legal.shape)
        visits = counts.sum(axis=1, keepdims=True)
        set_policies(arrays, np.where(visits > 0, counts / np.maximum(visits, 1), uniform), None)
