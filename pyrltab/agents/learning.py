"""The loop behind `learn`: slices of compiled work, with progress, callbacks and stopping between them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyrltab._checks import MAX_COUNT, flag, whole
from pyrltab._engine import Lesson
from pyrltab._pace import Pace
from pyrltab._progress import Progress
from pyrltab._typing import Array
from pyrltab.agents.fitting import settle
from pyrltab.agents.history import MAX_POINTS, History
from pyrltab.agents.worlds import Stage, environment, prepare
from pyrltab.logs.experience import Experience
from pyrltab.models.adapt import Stepped
from pyrltab.models.mdp import MDP

if TYPE_CHECKING:
    from pyrltab.agents.base import Agent

STABILITY_CHECKS = 16


class Columns(NamedTuple):
    state: Array
    action: Array
    reward: Array
    next_state: Array
    terminated: Array
    truncated: Array
    behavior_probability: Array | None


class Watch:
    """When a call of `learn` should pause for its callback or to look at the policy, and whether to stop."""

    def __init__(
        self,
        agent: "Agent",
        callback: Callable[[Any, History], bool | None] | None = None,
        every_steps: Any = None,
        every_episodes: Any = None,
        stable_steps: Any = None,
    ) -> None:
        if (callback is not None) != (every_steps is not None) + (every_episodes is not None):
            raise ValueError("a callback goes with exactly one of every_steps and every_episodes")
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function, not {callback!r}")
        if stable_steps is not None and "policy" in agent._options:
            raise ValueError("stop_when_stable watches a greedy policy, and a prediction agent has none")
        self.agent, self.callback = agent, callback
        self.every_steps = _count("every_steps", every_steps, 1)
        self.every_episodes = _count("every_episodes", every_episodes, 1)
        self.stable_steps = _count("stop_when_stable", stable_steps, 1)
        self.can_stop = callback is not None or stable_steps is not None
        self.check_every = (
            MAX_COUNT if stable_steps is None else max(self.stable_steps // STABILITY_CHECKS, 1)
        )
        self._called_at = self._changed_at = 0
        self._policy: Any = None

    def narrow(self, lesson: Lesson, steps: int, episodes: int) -> tuple[int, int]:
        """Shorten a slice so that it stops at the next pause."""
        for period in (self.every_steps, self.check_every):
            steps = min(steps, period - lesson.steps % period)
        return steps, min(episodes, self.every_episodes - lesson.episodes % self.every_episodes)

    def verdict(self, lesson: Lesson, compiled: bool) -> str | None:
        calls = max(lesson.steps // self.every_steps, lesson.episodes // self.every_episodes)
        if self.callback is not None and calls > self._called_at:
            self._called_at = calls
            answer = self.callback(self.agent, History(lesson, compiled, None))
            if isinstance(answer, (bool, np.bool_)) and answer:
                return "callback"
        if self.stable_steps < MAX_COUNT and lesson.steps % self.check_every == 0:
            # The engine counts changes of the greedy action, except with traces, where we compare policies.
            agent: Any = self.agent
            policy = agent._policy_changes if "greedy" in agent._needs else agent.policy.tobytes()
            if policy != self._policy:
                self._policy, self._changed_at = policy, lesson.steps
            elif lesson.steps - self._changed_at >= self.stable_steps:
                return "stable"
        return None


def _count(name: str, value: Any, low: int = 0) -> int:
    return MAX_COUNT if value is None else whole(name, value, low)


def learn(
    agent: "Agent",
    env: Any,
    episodes: Any,
    steps: Any,
    max_steps: Any,
    record: bool,
    progress: bool | None,
    watch: Watch,
) -> History:
    if episodes is None and steps is None and not watch.can_stop:
        raise ValueError("say how long to learn, with episodes= or steps=")
    max_episodes, max_total = _count("episodes", episodes), _count("steps", steps)
    recorded: list[Columns] | None = [] if flag("record", record) else None
    counts_episodes = steps is None and episodes is not None
    total = max_episodes if counts_episodes else None if steps is None else max_total
    with Progress(progress, total, "episodes" if counts_episodes else "steps") as bar:
        stage = enter(agent, env, max_steps, must_end=counts_episodes)
        lesson = Lesson(agent, stage.world(agent), max(min(max_episodes, max_total, MAX_POINTS), 1))
        compiled = not isinstance(stage.env, Stepped)
        pace = pace_for(agent, stage)
        stopped = watch.verdict(lesson, compiled) if watch.can_stop else None
        try:
            while stopped is None and lesson.steps < max_total and lesson.episodes < max_episodes:
                before = lesson.episodes if counts_episodes else lesson.steps
                room = min(pace.steps, max_total - lesson.steps), max_episodes - lesson.episodes
                if watch.can_stop:
                    room = watch.narrow(lesson, *room)
                _advance(lesson, *room, recorded)
                pace.lap()
                bar.advance((lesson.episodes if counts_episodes else lesson.steps) - before)
                stopped = watch.verdict(lesson, compiled) if watch.can_stop else None
        except BaseException:
            if not agent._in_world:  # this episode cannot be taken up again
                agent._cut_episode(False)
            raise
    experience = None if recorded is None else _experience(agent, recorded)
    if experience is not None:
        agent._note_source(experience)
    return History(lesson, compiled, stopped or "budget", experience)


def enter(agent: "Agent", env: Any, max_steps: Any, *, must_end: bool) -> Stage:
    """Put the agent in an environment, closing any open episode that cannot go on there."""
    stage, fitted = prepare(agent, environment(env), max_steps, must_end)
    if not (agent._in_world and stage.continues(agent._stage)):
        agent._cut_episode(True)
    if fitted is not None:
        settle(agent, fitted)
        if isinstance(stage.given, MDP):
            agent._note_source(stage.given)
    agent._stage, agent._masks_changed = stage, False
    if agent._whole_episodes and "greedy" in agent._needs:
        agent._expect_short_episodes(max_steps is None and stage.limit == MAX_COUNT)
    return stage


def pace_for(agent: "Agent", stage: Stage) -> Pace:
    return Pace(agent._step_cost, unknown=not isinstance(stage.env, MDP))


def _advance(lesson: Lesson, steps: int, episodes: int, recorded: list[Columns] | None) -> None:
    if recorded is None:
        lesson.advance(steps, episodes)
        return
    before = lesson.steps
    columns = _blank_columns(steps)
    lesson.advance(steps, episodes, Columns(*columns))
    taken = lesson.steps - before
    recorded.append(Columns(*(column if taken == steps else column[:taken].copy() for column in columns)))


def _blank_columns(rows: int) -> list[Array]:
    return [np.empty(rows, dtype) for dtype in ("i4", "i4", "f8", "i4", "?", "?", "f8")]


def _experience(agent: "Agent", recorded: list[Columns]) -> Experience:
    columns = Columns(*map(np.concatenate, zip(_blank_columns(0), *recorded, strict=True)))
    scope, legal = agent._sized(), agent.legal.copy()
    if scope.source == "stepped":  # a mask may have changed since its action was taken
        legal[columns.state, columns.action] = True
    labels = {"states": scope.states, "actions": scope.actions}
    return Experience._adopt(columns._asdict() | labels | {"has_actions": True, "_given_legal": legal})
