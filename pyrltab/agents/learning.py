"""The loop behind `learn`: slices of compiled work, with progress, callbacks and stopping between them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyrltab._checks import MAX_COUNT, flag, whole
from pyrltab._engine import LearnCall
from pyrltab._pace import Pace
from pyrltab._progress import Progress
from pyrltab._typing import Array
from pyrltab.agents.binding import EnvBinding, environment, prepare
from pyrltab.agents.history import MAX_POINTS, History
from pyrltab.agents.spec import AgentSpec
from pyrltab.logs.experience import Experience
from pyrltab.models.adapt import Stepped
from pyrltab.models.labels import Labels
from pyrltab.models.mdp import MDP

if TYPE_CHECKING:
    from pyrltab.agents.state import AgentState


class LogColumns(NamedTuple):
    state: Array
    action: Array
    reward: Array
    next_state: Array
    terminated: Array
    truncated: Array
    behavior_probability: Array | None
    points: Array | None = None  # see `LogColumns` in the engine


class Monitor:
    """When a call of `learn` should pause for its callback, and whether to stop."""

    def __init__(
        self,
        callback: Callable[[History], bool | None] | None = None,
        every_steps: Any = None,
        every_episodes: Any = None,
        stable_steps: int = 0,
    ) -> None:
        if (callback is not None) != (every_steps is not None) + (every_episodes is not None):
            raise ValueError("a callback goes with exactly one of every_steps and every_episodes")
        self.callback, self.stable_steps = callback, stable_steps
        self.every_steps = _count("every_steps", every_steps, 1)
        self.every_episodes = _count("every_episodes", every_episodes, 1)
        self.can_stop = callback is not None or stable_steps > 0
        self._called_at = 0

    def narrow(self, call: LearnCall, steps: int, episodes: int) -> tuple[int, int]:
        """Shorten a slice so that it stops at the next pause."""
        return (
            min(steps, self.every_steps - call.steps % self.every_steps),
            min(episodes, self.every_episodes - call.episodes % self.every_episodes),
        )

    def verdict(self, call: LearnCall, compiled: bool) -> str | None:
        calls = max(call.steps // self.every_steps, call.episodes // self.every_episodes)
        if self.callback is not None and calls > self._called_at:
            self._called_at = calls
            answer = self.callback(History(call, compiled, None))
            if isinstance(answer, (bool, np.bool_)) and answer:
                return "callback"
        return "stable" if call.is_stable() else None


def stable_span(spec: AgentSpec, stop_when_stable: Any) -> int:
    """0 if nobody asks."""
    if stop_when_stable is None:
        return 0
    if not spec.is_control:
        raise ValueError("stop_when_stable watches a greedy policy, and a prediction agent has none")
    return whole("stop_when_stable", stop_when_stable, 1)


def require_a_policy(agent: "AgentState") -> None:
    if agent.sized().is_continuous or agent.spec.is_stochastic or agent.spec.horizon:
        raise ValueError(
            "stop_when_stable watches the best action of each state, and this agent has no such table"
        )


def _count(name: str, value: Any, low: int = 0) -> int:
    return MAX_COUNT if value is None else whole(name, value, low)


def learn(
    agent: "AgentState",
    env: Any,
    episodes: Any,
    steps: Any,
    max_steps: Any,
    record: bool,
    progress: bool | None,
    monitor: Monitor,
) -> History:
    if episodes is None and steps is None and not monitor.can_stop:
        raise ValueError("say how long to learn, with episodes= or steps=")
    max_episodes, max_total = _count("episodes", episodes), _count("steps", steps)
    recorded: list[LogColumns] | None = [] if flag("record", record) else None
    counts_episodes = steps is None and episodes is not None
    total = max_episodes if counts_episodes else None if steps is None else max_total
    with Progress(progress, total, "episodes" if counts_episodes else "steps") as bar:
        binding = enter(agent, env, max_steps, must_end=counts_episodes)
        if monitor.stable_steps:
            require_a_policy(agent)
        points = max(min(max_episodes, max_total, MAX_POINTS), 1)
        call = LearnCall(agent, binding.world(agent), points, monitor.stable_steps)
        compiled = not isinstance(binding.env, Stepped)
        pace = pace_for(agent, binding)
        stopped = None
        try:
            while stopped is None and call.steps < max_total and call.episodes < max_episodes:
                before = call.episodes if counts_episodes else call.steps
                room = min(pace.steps, max_total - call.steps), max_episodes - call.episodes
                if monitor.can_stop:
                    room = monitor.narrow(call, *room)
                _advance(call, *room, recorded, agent)
                pace.lap()
                bar.advance((call.episodes if counts_episodes else call.steps) - before)
                stopped = monitor.verdict(call, compiled) if monitor.can_stop else None
        except BaseException:
            if not agent.in_world:  # this episode cannot be taken up again
                agent.cut_episode(False)
            raise
    agent.check_table()
    experience = None if recorded is None else recorded_experience(agent, recorded)
    if experience is not None:
        agent.note_source(experience)
    return History(call, compiled, stopped or "budget", experience)


def enter(agent: "AgentState", env: Any, max_steps: Any, *, must_end: bool) -> EnvBinding:
    """Put the agent in an environment, closing any open episode that cannot go on there."""
    binding, fitted = prepare(agent, environment(env, agent.spec.observes), max_steps, must_end)
    if not (agent.in_world and binding.continues(agent.binding)):
        agent.cut_episode(True)
    if fitted is not None:
        agent.adopt(fitted)
        if isinstance(binding.given, MDP):
            agent.note_source(binding.given)
    agent.binding, agent.masks_changed = binding, False
    if agent.spec.rule.whole_episodes and agent.spec.is_control:
        agent.expect_short_episodes(max_steps is None and binding.limit == MAX_COUNT)
    return binding


def pace_for(agent: "AgentState", binding: EnvBinding) -> Pace:
    return Pace(agent.step_cost, unknown=not isinstance(binding.env, MDP) or agent.spec.user_rule is not None)


def _advance(
    call: LearnCall, steps: int, episodes: int, recorded: list[LogColumns] | None, agent: "AgentState"
) -> None:
    if recorded is None:
        call.advance(steps, episodes)
        return
    before = call.steps
    columns = blank_columns(steps, agent)
    call.advance(steps, episodes, LogColumns(*columns))
    taken = call.steps - before
    recorded.append(LogColumns(*(column if taken == steps else column[:taken].copy() for column in columns)))


def blank_columns(rows: int, agent: "AgentState") -> list[Array]:
    dims = agent.arrays["observations"].shape[1] if agent.sized().is_continuous else 0
    return [
        *(np.empty(rows, dtype) for dtype in ("i4", "i4", "f8", "i4", "?", "?", "f8")),
        np.empty((rows, 2, dims)),
    ]


def recorded_experience(agent: "AgentState", recorded: list[LogColumns]) -> Experience:
    *parts, points = map(np.concatenate, zip(blank_columns(0, agent), *recorded, strict=True))
    columns, spaces = LogColumns(*parts), agent.sized()
    if spaces.is_continuous:
        # Each distinct observation becomes a label.
        index: dict[tuple[float, ...], int] = {}
        shown = map(tuple, points.reshape(-1, points.shape[2]).tolist())
        codes = np.array([index.setdefault(point, len(index)) for point in shown], np.int32)
        columns = columns._replace(state=codes[::2].copy(), next_state=codes[1::2].copy())
        spaces = spaces._replace(states=Labels(index, origin="table"))
    legal = agent.legal.copy() if agent.shape[0] else np.ones(spaces.shape, np.bool_)
    if spaces.source == "stepped":  # a mask may have changed since its action was taken
        legal[columns.state, columns.action] = True
    labels = {
        "states": Labels(spaces.states) if agent.spec.grows else spaces.states,
        "actions": spaces.actions,
    }
    if not agent.spec.explorer.has_probabilities:
        columns = columns._replace(behavior_probability=None)
    fields = dict(zip(LogColumns._fields[:-1], columns, strict=False))
    return Experience._adopt(fields | labels | {"has_actions": True, "_given_legal": legal})
