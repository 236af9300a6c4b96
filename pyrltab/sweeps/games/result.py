"""What the sweep of a game returns."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyrltab._checks import whole
from pyrltab._typing import Array, Bools, Floats, Ints, frozen
from pyrltab.sweeps.grid import Axes
from pyrltab.sweeps.result import SweepResult
from pyrltab.sweeps.statistics import Summary

PLAYER_AXIS = "player"


@dataclass(frozen=True, eq=False, repr=False)
class GameSweepResult:
    """The result of `rl.sweep` on a game. Metrics have a leading axis for the player, and then the grid's.

    `axes`, `metrics`, `x`, `unit`, `seed`, `seeds`, `runs`, `run_steps`, `stopped`, `diverged` and `seconds`
    are as in a `SweepResult`, and so are the methods.

    Attributes:
        curves: `{metric: (players, *grid, runs, points)}`.
        tables: for each player, (*grid, runs, S, A), if kept. Those of a fixed policy are its probabilities.
        final_states: (*grid, runs), the index of the state that each run's last move led to. It is -1 for a
            run that diverged, and for PettingZoo.
    """

    _all: SweepResult  # its first axis is the player
    tables: tuple[Floats, ...] | None
    final_states: Ints

    def __post_init__(self) -> None:
        for array in (self.final_states, *(self.tables or ())):
            frozen(array)

    def __getattr__(self, name: str) -> Any:
        if name in ("metrics", "x", "unit", "seed", "seeds", "runs", "seconds", "compiled"):
            return getattr(self._all, name)
        raise AttributeError(f"a game's sweep has no {name!r}; result.player(0) is an ordinary SweepResult")

    @property
    def axes(self) -> Axes:
        return {name: values for name, values in self._all.axes.items() if name != PLAYER_AXIS}

    @property
    def curves(self) -> Mapping[str, Floats]:
        return self._all.curves

    @property
    def run_steps(self) -> Ints:
        return np.asarray(self._all.run_steps[0])

    @property
    def diverged(self) -> Bools:
        return np.asarray(self._all.diverged[0])

    @property
    def in_lanes(self) -> Bools:
        return np.asarray(self._all.in_lanes[0])

    @property
    def stopped(self) -> Bools | None:
        return None if self._all.stopped is None else np.asarray(self._all.stopped[0])

    @property
    def steps(self) -> int:
        return self.player(0).steps

    @property
    def failures(self) -> list[Any]:
        return self.player(0).failures

    def player(self, seat: int) -> SweepResult:
        """The result for one player alone, with its tables. It can say which setting is `best` for it."""
        seat = whole("seat", seat, 0, self._all.shape[0] - 1)
        return replace(self._all.select(player=seat), tables=self.tables[seat] if self.tables else None)

    def mean(self, metric: str | None = None) -> Floats:
        return self._all.mean(metric)

    def summary(self, metric: str | None = None, *, confidence: float = 0.95) -> Summary:
        return self._all.summary(metric, confidence=confidence)

    def score(self, metric: str | None = None, *, over: str = "all", confidence: float = 0.95) -> Summary:
        return self._all.score(metric, over=over, confidence=confidence)

    def select(self, **setting: Any) -> "GameSweepResult":
        if PLAYER_AXIS in setting:
            raise ValueError("to select a player, use result.player(seat)")
        index = (*self._all._index(setting)[1:], ...)
        tables = self.tables and tuple(table[index] for table in self.tables)
        return GameSweepResult(self._all.select(**setting), tables, self.final_states[index])

    def to_columns(self, by: str = "point", *, confidence: float = 0.95) -> dict[str, Array]:
        return self._all.to_columns(by, confidence=confidence)

    def plot(self, metric: str | None = None, ax: Any = None, **options: Any) -> Any:
        return self._all.plot(metric, ax, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        from pyrltab.io import archive
        from pyrltab.sweeps.games.codec import pack

        archive.write(path, "game sweep", *pack(self))

    def __repr__(self) -> str:
        return repr(self._all)

    def _repr_html_(self) -> str:
        return self._all._repr_html_()


def by_player(
    kept: dict[str, Array], shared: dict[str, Any], metrics: tuple[str, ...], keys: list[str]
) -> GameSweepResult:
    """`kept` has the grid's axes. `keys` name the curves of each metric for each player in turn."""
    players, depth = len(keys) // len(metrics), len(shared["axes"])

    def for_each(array: Array) -> Array:
        return np.repeat(array[None], players, axis=0)

    curves = {
        metric: np.stack([kept[key] for key in keys[at * players : (at + 1) * players]])
        for at, metric in enumerate(metrics)
        if "moments" not in kept
    }
    if (moments := kept.get("moments")) is not None:
        moments = np.moveaxis(
            moments.reshape(*moments.shape[:depth], -1, players, *moments.shape[-2:]), depth + 1, 0
        )
    shared |= {
        "axes": {PLAYER_AXIS: tuple(range(players))} | shared["axes"],
        "unused": {name: for_each(flags) for name, flags in shared["unused"].items()},
    }
    result = SweepResult(
        **shared,
        metrics=metrics,
        curves=curves,
        moments=moments,
        tables=None,
        totals=np.moveaxis(kept["totals"], -2, 0),
        groups=np.moveaxis(kept["groups"], -2, 0),
        run_steps=for_each(kept["steps"]),
        diverged=for_each(kept["diverged"]),
        in_lanes=for_each(kept["in_lanes"]),
        stopped=for_each(kept["stopped"]) if "stopped" in kept else None,
    )
    tables = tuple(kept[f"tables{seat}"] for seat in range(players) if "tables0" in kept)
    return GameSweepResult(result, tables or None, kept["final_states"])
