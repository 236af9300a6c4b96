"""Put agents and fixed policies in the seats of a game, and set up the engine's `Match`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pyrltab._checks import MAX_COUNT, fresh_seed, time_limit, whole
from pyrltab._engine import Match, draw_seed, reseed, seat_seed
from pyrltab._pace import Pace
from pyrltab.agents import faults
from pyrltab.agents.base import Agent
from pyrltab.agents.fitting import environment_spaces, fit, within_declared
from pyrltab.agents.learning import require_a_policy
from pyrltab.agents.prediction import TD
from pyrltab.agents.subclasses import refuse_overrides
from pyrltab.models.games.game import Game
from pyrltab.solvers.reachability import endless_state


class Seats:
    """An agent for each seat. A fixed policy is held by one that never learns."""

    agents: list[Agent]
    learns: list[bool]
    limit: int  # of an episode's moves
    can_end = True

    def distinct(self) -> Iterator[tuple[int, Agent]]:
        """Each agent, with its first seat."""
        for seat, agent in enumerate(self.agents):
            if all(agent is not other for other in self.agents[:seat]):
                yield seat, agent

    def seed(self, seed: int | None) -> int:
        """The run's seed. It also seeds the agents that are new and were given none."""
        learners = [agent._core for agent, learns in zip(self.agents, self.learns, strict=True) if learns]
        seed = (draw_seed(learners[0]) if learners else fresh_seed()) if seed is None else seed
        seed, taken = whole("seed", seed, 0, 2**64 - 1), set()
        for seat, agent in self.distinct():
            core = agent._core
            if core.spec.options["seed"] is None and core.steps == 0:
                core.seed = seat_seed(seed, seat)
                reseed(core, core.seed)
                agent._hold(core)
            elif core.seed in taken:  # or they would explore in lockstep
                reseed(core, seat_seed(core.counters["acting.low"], seat))
            taken.add(core.seed)
        return seed

    def match(self, stable_steps: int, *, copies: bool = False) -> Match:
        """With `copies`, the agents are only templates."""
        cores = [agent._core for agent in self.agents]
        if stable_steps and not any(core.spec.is_control for core in cores):
            raise ValueError("stop_when_stable watches greedy policies, and no player here learns one")
        for core in cores:
            if stable_steps and core.spec.is_control:
                require_a_policy(core)
            if stable_steps and core.spec.solver is not None:
                raise ValueError(
                    f"stop_when_stable would have to solve {core.spec.name}'s model at each move"
                )
        return Match(cores, self.learns, stable_steps, copies)

    def step_cost(self, stable_steps: int) -> float:
        cores = [agent._core for agent in self.agents]
        watched = (core.learned_size for core in cores if stable_steps and not core.spec.keeps_summaries)
        return sum(core.step_cost for core in cores) + sum(watched)

    def pace(self, stable_steps: int) -> Pace:
        has_own_rule = any(agent._core.spec.user_rule for agent in self.agents)
        return Pace(self.step_cost(stable_steps), unknown=has_own_rule or not isinstance(self, TableSeats))

    def finish(self, match: Match) -> None:
        match.finish()

    def failure(self, match: Match) -> Exception | None:
        if (fault := match.take_fault()) is None:
            return None
        error = faults.failure(self.agents[fault[0]]._core, *fault[1:])
        error.add_note(f"in the seat of player {fault[0]}")
        return error


class TableSeats(Seats):
    """Those of a `Game`. Every check is made before any agent is changed."""

    def __init__(self, given: Any, game: Game, max_steps: float | None, must_end: bool) -> None:
        given, self.game = game._for_each_seat(given, "agents or policies"), game
        self.limit = time_limit(game.max_steps if max_steps is None else max_steps) or MAX_COUNT
        self.learns = [isinstance(each, Agent) for each in given]
        self.agents = [
            each if isinstance(each, Agent) else TD(gamma=0, policy=game._matrix(each, seat))
            for seat, each in enumerate(given)
        ]
        self.can_end = self.limit < MAX_COUNT or (
            game._joint is not None and endless_state(game._joint) is None
        )
        if must_end and not self.can_end:
            raise ValueError("this game need never end; set max_steps, or count steps= and not episodes=")
        fits = [(agent._core, self._fit(agent, seat)) for seat, agent in self.distinct()]
        for core, fitted in fits:
            core.cut_episode(False)
            core.adopt(fitted)
            if core.spec.rule.whole_episodes and core.spec.is_control:
                core.expect_short_episodes(max_steps is None and self.limit == MAX_COUNT)

    def _fit(self, agent: Agent, first: int) -> Any:
        game, core, spec = self.game, agent._core, agent._core.spec
        refuse_overrides(agent, "play", "act", "update", "end_episode")
        if spec.exploring_starts:
            raise ValueError("one player cannot choose where a game starts; leave out exploring_starts")
        if not self.can_end and (
            spec.rule.whole_episodes or (spec.params.get("from_start") and spec.gamma < 1)
        ):
            raise ValueError(f"{spec.name} needs episodes, and this game need never end; set max_steps")
        seats = [seat for seat, other in enumerate(self.agents) if other is agent]
        for seat in seats[1:]:
            if game.actions[seat] != game.actions[first] or (game.legal[seat] != game.legal[first]).any():
                raise ValueError(
                    f"players {first} and {seat} have different actions, so they cannot share an agent"
                )
        spaces = environment_spaces(core, game.states, game.actions[first], "table")
        if spec.grows:
            if len(spaces.states) and spaces.states != game.states:
                raise ValueError(
                    f"this {spec.name} has met other states than those of the game; use a fresh one"
                )
            spaces = spaces._replace(states=game.states, source="stepped")
        needed = np.logical_or.reduce([game._acts_in(seat) for seat in seats])
        return fit(core, spaces, within_declared(spec, spaces, game.legal[first], needed), needed)

    def match(self, stable_steps: int, *, copies: bool = False) -> Match:
        match, game, joint = super().match(stable_steps, copies=copies), self.game, self.game._joint
        table, n_joint = (None, len(game._payoffs)) if joint is None else (joint._table, joint.n_actions)
        match.use_table(table, game._payoffs, game.turn, game.n_states, n_joint, self.limit)
        return match
