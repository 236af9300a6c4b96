"""The settings of a game's sweep, able to run any share of the work on any thread."""

import time
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from pyrltab._typing import Ints
from pyrltab.agents.games.play import seats_for
from pyrltab.agents.games.seats import Seats, TableSeats
from pyrltab.agents.state import AgentState
from pyrltab.sweeps.games.grid import Lineup
from pyrltab.sweeps.games.jobs import Jobs, fits_lanes
from pyrltab.sweeps.games.measures import require_measurable, table_of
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
    in_lanes: bool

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
        self.spec, setting = (
            asked._replace(metrics=names),
            GameSetting(agent, seats, source, source.draw is None and fits_lanes(seats)),
        )
        settings: list[Any] = self.settings
        settings.append(setting)
        source.settings = range(source.settings.start, len(settings))

    @property
    def lineups(self) -> list[GameSetting]:
        settings: list[Any] = self.settings
        return settings

    def layout(self) -> Layout:
        kept: Layout = dict.fromkeys(("done", "diverged", "stopped", "in_lanes"), ((), np.bool_))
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
                own = {name: array[jobs] for name, array in rows.items()}
                curves = Jobs(self.lineups[at], self.asked, every[jobs], own).run(report)
            for key, curve in zip(self._curve_keys(), curves, strict=True):
                own[key][:] = curve
        moments = {} if self.spec.keep_curves else self._reduce(chunk, rows)
        return ChunkResult(rows, moments, time.perf_counter() - began)

    def _curve_keys(self) -> list[str]:
        return [curve_key(self.spec.metrics, name) for name in self.spec.metrics]
