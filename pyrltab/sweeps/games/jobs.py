"""Run one setting of a game from many seeds, several at a time where lanes can take them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrltab import _tiers
from pyrltab._engine import MOST_LANE_SEATS, Match, advance_all
from pyrltab._typing import Floats, Ints
from pyrltab.agents.games.play import seats_for
from pyrltab.agents.games.seats import Seats, TableSeats
from pyrltab.errors import DivergenceError
from pyrltab.models.games.game import Game
from pyrltab.sweeps.games.measures import FLOWS, flows, scores, table_of
from pyrltab.sweeps.runner import CACHE_BYTES, Outputs, Report, table_bytes
from pyrltab.sweeps.spec import SweepSpec

if TYPE_CHECKING:
    from pyrltab.sweeps.games.runner import GameSetting

FEWEST_IN_LANES = 3
SHORTEST_IN_LANES = 200  # steps of an episode, since a run leaves its lane at each end


def fits_lanes(seats: Seats) -> bool:
    """Lanes do not watch for divergence, which bounded payoffs and starting values rule out."""
    if not isinstance(seats, TableSeats) or not seats.game.memory or seats.limit < SHORTEST_IN_LANES:
        return False
    specs = [agent._core.spec for _, agent in seats.distinct()]
    sizes = (np.abs(each).max() for each in (seats.game._payoffs, *(spec.initial for spec in specs)))
    kinds = {(spec.rule_name, spec.explorer_name, spec.legal is None) for spec in specs}
    is_plain = kinds == {("q-learning", "epsilon-greedy", True)} and len(specs) == len(seats.agents)
    is_plain &= (
        sum(table_bytes(agent._core) for agent in seats.agents) <= CACHE_BYTES
    )  # or one run is quicker
    return is_plain and len(specs) <= MOST_LANE_SEATS and max(sizes) < 1e100


class Jobs:
    """It fills `rows`, which have a row for each seed."""

    def __init__(self, setting: "GameSetting", spec: SweepSpec, seeds: Ints, rows: Outputs) -> None:
        self.setting, self.spec, self.seeds, self.rows = setting, spec, seeds.tolist(), rows
        self.of_tables = [name for name in spec.metrics if name not in FLOWS]
        shape, self.players = (len(seeds), len(spec.edges) - 1), len(setting.templates)
        self.counts = np.zeros((*shape, 3 + 2 * self.players))
        self.scored = np.zeros((*shape, len(self.of_tables), self.players))
        self.waiting = iter(range(len(seeds)))

    def run(self, report: Report) -> list[Floats]:
        """Returns (jobs, points) curves: for each metric, one for each player."""
        setting, edges = self.setting, self.spec.edges
        width = min(_tiers.VECTOR_WIDTH, len(self.seeds)) if setting.in_lanes else 1
        width = width if width >= FEWEST_IN_LANES else 1
        self.rows["in_lanes"][:] = width > 1
        pace = setting.seats.pace(self.spec.stable_steps)
        workers = {worker: next(worker, None) for worker in (self._work() for _ in range(width))}
        while going := {worker: match for worker, match in workers.items() if match is not None}:
            matches, lanes = (
                list(going.values()),
                _tiers.GAME_LANES if len(going) >= FEWEST_IN_LANES else None,
            )
            before = sum(edges[match.points] for match in matches), sum(match.steps for match in matches)
            pace.restart()
            advance_all(matches, pace.steps // (len(matches) if lanes else 1) + 1, lanes)
            if sum(match.steps for match in matches) - before[1] >= pace.steps:  # a whole slice
                pace.lap()
            report(int(sum(edges[match.points] for match in matches) - before[0]))
            workers = {worker: next(worker, None) for worker in going}
        curves = flows(self.counts, self.rows["totals"])
        curves |= dict(zip(self.of_tables, np.moveaxis(self.scored, 2, 0), strict=True))
        return [curves[name][..., seat] for name in self.spec.metrics for seat in range(self.players)]

    def _work(self) -> Iterator[Match]:
        """Take jobs while any wait, and yield the match whenever it must be advanced."""
        spec, setting, match = self.spec, self.setting, None
        seats, draw, game = setting.seats, setting.source.draw, setting.source.env
        for job in self.waiting:
            if draw is not None or not isinstance(seats, TableSeats):
                game = game if draw is None else draw(self.seeds[job])
                seats = seats_for(setting.lineup.fresh().players, game, spec.max_steps, spec.by_episodes)
                seats.seed(self.seeds[job])
                match = seats.match(spec.stable_steps)
            match = match or seats.match(spec.stable_steps, copies=True)
            match.restart(self.seeds[job])
            try:
                yield from self._play(job, seats, match, game)
            except DivergenceError:
                match.finish()
                self.rows["diverged"][job], self.rows["final_states"][job] = True, -1
                tables = (array for name, array in self.rows.items() if name.startswith("tables"))
                for array in self.counts, self.scored, *tables:
                    array[job] = np.nan

    def _play(self, job: int, seats: Seats, match: Match, game: Any) -> Iterator[Match]:
        spec, rows, points = self.spec, self.rows, self.counts.shape[1]
        for point in range(points) if self.of_tables else [points - 1]:
            match.aim_at(spec.edges[: point + 2], spec.by_episodes, self.counts[job])
            while match.points <= point:
                yield match
                if match.has_failed and (error := seats.failure(match)):
                    raise error
            if is_last := point == points - 1:
                seats.finish(match)
            if self.of_tables and (is_last or self.counts[job, point, 0] > 0):
                self.scored[job, point:] = scores(spec, seats, match, game)
        for core in match.cores:
            core.check_table()
        if spec.keep_tables and isinstance(game, Game) and game.states != self.setting.source.env.states:
            raise ValueError(
                f"keep_tables needs the same states in every run, but seed {self.seeds[job]} drew others"
            )
        for seat, core in enumerate(match.cores) if spec.keep_tables else ():
            rows[f"tables{seat}"][job] = table_of(seats, core, seat)
        rows["steps"][job], rows["stopped"][job] = match.steps, match.is_stable
        rows["final_states"][job] = match.state
