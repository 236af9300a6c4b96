"""Run the jobs of a game's sweep, and measure each player."""

import itertools
import time
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from pyrltab._engine import Match
from pyrltab._typing import Floats, Ints
from pyrltab.agents.games.play import seats_for
from pyrltab.agents.games.seats import Seats, TableSeats
from pyrltab.agents.state import AgentState
from pyrltab.errors import DivergenceError
from pyrltab.models.games.game import Game
from pyrltab.sweeps.games.grid import Lineup
from pyrltab.sweeps.games.measures import FLOWS, flows, require_measurable, scores, table_of
from pyrltab.sweeps.grid import Draw
from pyrltab.sweeps.runner import Chunk, ChunkResult, Layout, Outputs, Report, SweepRunner, spans
from pyrltab.sweeps.spec import SweepSpec, curve_key


class GameSource:
    """As `EnvSource`."""

    draws_tables = False

    def __init__(self, game: Any, draw: Draw | None, first_setting: int) -> None:
        self.env = self.given = game
        self.draw, self.settings = draw, range(first_setting, first_setting)


class GameSetting(NamedTuple):
    """As `Setting`. Runs copy the agents of `seats`, unless the game is stepped or drawn for each."""

    lineup: Lineup
    seats: Seats
    source: GameSource
    in_lanes: bool = False

    @property
    def templates(self) -> list[AgentState]:
        return [agent._core for agent in self.seats.agents]

    @property
    def template(self) -> AgentState:
        return self.templates[0]

    @property
    def functions(self) -> list[Any]:
        """The policies that are still code."""
        return list(filter(callable, self.lineup.players))

    @property
    def key(self) -> int:
        return id(self.seats)

    @property
    def limit(self) -> int:
        return self.seats.limit

    @property
    def needs_gil(self) -> bool:
        rules = (template.spec.user_rule for template in self.templates)
        return not isinstance(self.seats, TableSeats) or any(rule and rule.runs_in_python for rule in rules)

    @property
    def is_quick(self) -> bool:
        return not self.needs_gil


class GameRunner(SweepRunner):
    """`asked` has the user's metrics, and `spec` one of each for every player."""

    def __init__(self, spec: SweepSpec, is_checkpointed: bool, tasks: Any = ()) -> None:
        self.asked, self.players = spec, 0
        super().__init__(spec, is_checkpointed, tasks)

    def add_source(self, env: Any, draw: Draw | None, observes: Any) -> None:
        sources: list[Any] = self.sources
        sources.append(GameSource(env, draw, len(self.settings)))

    def measure_reward(self) -> None:
        self.asked = self.asked._replace(metrics=("reward",))

    def add(self, agent: Any) -> None:
        source: Any = self.sources[-1]
        asked = self.asked
        seats = seats_for(agent.fresh().players, source.env, asked.max_steps, asked.by_episodes)
        seats.match(asked.stable_steps)
        if self.players not in (0, len(seats.agents)):
            raise ValueError("the games of one sweep must have the same number of players")
        require_measurable(asked.metrics, seats)
        if isinstance(seats, TableSeats) and source.draw is None:
            # An array pickles, where a function may not.
            players = zip(agent.players, seats.agents, seats.learns, strict=True)
            agent = Lineup(
                tuple(given if learns else held._core.target_policy for given, held, learns in players)
            )
        self.players = len(seats.agents)
        names = tuple(f"{metric} {seat}" for metric in asked.metrics for seat in range(self.players))
        self.spec, setting = asked._replace(metrics=names), GameSetting(agent, seats, source)
        settings: list[Any] = self.settings
        settings.append(setting)
        source.settings = range(source.settings.start, len(settings))

    @property
    def lineups(self) -> list[GameSetting]:
        settings: list[Any] = self.settings
        return settings

    def layout(self) -> Layout:
        kept: Layout = dict.fromkeys(("done", "diverged", "stopped"), ((), np.bool_))
        kept |= {
            "steps": ((), np.int64),
            "final_states": ((), np.int64),
            "totals": ((self.players, 5), np.float64),
        }
        points = len(self.spec.edges) - 1
        for name in self.spec.metrics if self.spec.keep_curves else ():
            kept[curve_key(self.spec.metrics, name)] = (points,), np.float64
        for seat in range(self.players) if self.spec.keep_tables else ():
            shapes = {
                table_of(setting.seats, setting.templates[seat], seat).shape for setting in self.lineups
            }
            if len(shapes) > 1 or any(setting.templates[seat].spec.grows for setting in self.lineups):
                raise ValueError(f"keep_tables needs player {seat} to have tables of one shape in every run")
            kept[f"tables{seat}"] = shapes.pop(), np.float64
        return kept

    def __reduce__(self) -> tuple[Any, ...]:
        tasks = [
            (each.given, each.draw, None, [self.lineups[at].lineup for at in each.settings])
            for each in self.sources
        ]
        return GameRunner, (self.asked, self.is_checkpointed, tasks)

    def run(self, chunk: Chunk, seeds: list[Ints], report: Report) -> ChunkResult:
        began = time.perf_counter()
        every = np.concatenate(
            [np.tile(own, len(span.settings)) for span, own in zip(chunk, seeds, strict=True)]
        )
        shapes = self.layout() | dict.fromkeys(self._curve_keys(), ((len(self.spec.edges) - 1,), np.float64))
        rows: Outputs = {name: np.zeros((len(every), *shape), kind) for name, (shape, kind) in shapes.items()}
        for at, _, jobs in spans(chunk):
            is_alone = not isinstance(self.lineups[at].seats, TableSeats) or self.lineups[at].source.draw
            with self._user_code if is_alone else nullcontext():
                self._run_jobs(
                    self.lineups[at], every[jobs], {name: rows[name][jobs] for name in rows}, report
                )
        moments = {} if self.spec.keep_curves else self._reduce(chunk, rows)
        return ChunkResult(rows, moments, time.perf_counter() - began)

    def _curve_keys(self) -> list[str]:
        return [curve_key(self.spec.metrics, name) for name in self.spec.metrics]

    def _matches(self, setting: GameSetting, seeds: Ints) -> Iterator[tuple[Seats, Match, Any]]:
        """A match at its start for each seed, with its seats and its game."""
        spec, seats, draw, game = self.spec, setting.seats, setting.source.draw, setting.source.env
        is_copied = isinstance(seats, TableSeats) and draw is None
        match = seats.match(spec.stable_steps, copies=True) if is_copied else None
        for seed in seeds.tolist():
            if match is None or not is_copied:
                game = game if draw is None else draw(seed)
                seats = seats_for(setting.lineup.fresh().players, game, spec.max_steps, spec.by_episodes)
                seats.seed(seed)
                match = seats.match(spec.stable_steps)
            match.restart(seed)
            yield seats, match, game

    def _run_jobs(self, setting: GameSetting, seeds: Ints, rows: Outputs, report: Report) -> None:
        metrics, points = self.asked.metrics, len(self.spec.edges) - 1
        of_tables, pace = (
            [name for name in metrics if name not in FLOWS],
            setting.seats.pace(self.spec.stable_steps),
        )
        counts = np.zeros((len(seeds), points, 3 + 2 * self.players))
        scored = np.zeros((len(seeds), points, len(of_tables), self.players))
        for job, (seats, match, game) in enumerate(self._matches(setting, seeds)):
            try:
                for point in range(points) if of_tables else [points - 1]:
                    self._advance(seats, match, point + 1, counts[job], pace, report)
                    if is_last := point == points - 1:
                        seats.finish(match)
                    if of_tables and (is_last or counts[job, point, 0] > 0):
                        scored[job, point:] = scores(self.asked, seats, match, game)
                for core in match.cores:
                    core.check_table()
            except DivergenceError:
                match.finish()
                rows["diverged"][job], rows["final_states"][job] = True, -1
                counts[job] = scored[job] = np.nan
                continue
            rows["steps"][job], rows["stopped"][job] = match.steps, match.is_stable
            rows["final_states"][job] = match.state
            if self.spec.keep_tables and isinstance(game, Game) and game.states != setting.source.env.states:
                raise ValueError(
                    f"keep_tables needs the same states in every run, but seed {seeds[job]} drew others"
                )
            for seat in range(self.players) if self.spec.keep_tables else ():
                rows[f"tables{seat}"][job] = table_of(seats, match.cores[seat], seat)
        curves = flows(counts, rows["totals"]) | dict(zip(of_tables, np.moveaxis(scored, 2, 0), strict=True))
        for key, (name, seat) in zip(
            self._curve_keys(), itertools.product(metrics, range(self.players)), strict=True
        ):
            rows[key][:] = curves[name][..., seat]
        for seat in range(self.players) if self.spec.keep_tables else ():
            rows[f"tables{seat}"][rows["diverged"]] = np.nan

    def _advance(
        self, seats: Seats, match: Match, points: int, counts: Floats, pace: Any, report: Report
    ) -> None:
        edges = self.spec.edges
        while (done := match.points) < points:
            match.advance_points(edges[: points + 1], self.spec.by_episodes, counts, pace.steps)
            if error := seats.failure(match):
                raise error
            if match.points < points:  # a slice that a point cut short says nothing of the pace
                pace.lap()
            else:
                pace.restart()
            report(int(edges[match.points] - edges[done]))
