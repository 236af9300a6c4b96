"""Driving around a bend. Sutton and Barto, Exercise 5.12."""

import itertools
from collections.abc import Iterable

import numpy as np

from pyrltab._checks import number
from pyrltab._typing import Array, Ints, frozen
from pyrltab.envs.gridworld import read_map
from pyrltab.models.labels import Labels
from pyrltab.models.mdp import MDP
from pyrltab.models.outcomes import model_from_rows

SPEEDS = 5
CRASHED, FINISHED = -1, -2

# Each part of the track as its rows, its first column and its width.
BEND = (1, 3, 14), (2, 2, 15), (1, 1, 16), (2, 0, 17), (1, 0, 10), (7, 0, 9), (8, 1, 8), (7, 2, 7), (3, 3, 6)


class Racetrack(MDP):
    """A car that pays 1 for each step until it crosses the finish. If it leaves the track, it starts again.

    A state is `(row, column, speed up, speed right)`, and each speed runs from 0 to 4. An action adds -1, 0
    or 1 to each; it is illegal if that would stop the car or pass a limit. The car then moves in a straight
    line, through the cell nearest to that line in each row or column.

    Args:
        layout: a map in which `.` is track, `#` is not, `S` is the start and `G` the finish.
        noise: the chance that an action leaves the speeds as they were.

    Attributes:
        cells: the map's characters.
    """

    def __init__(
        self, layout: str | Iterable[str] | None = None, *, noise: float = 0.1, max_steps: float | None = None
    ) -> None:
        noise = number("noise", noise, 0, 1)
        cells = self.cells = frozen(_bend() if layout is None else read_map(layout, list(".#SG"), "#"))
        if "S" not in cells or "G" not in cells:
            raise ValueError("a racetrack needs a start, S, and a finish, G")
        speeds = np.array(list(itertools.product(range(SPEEDS), repeat=2)))
        changes = np.array(list(itertools.product((-1, 0, 1), repeat=2)))
        is_state = np.isin(cells, list(".S"))[..., None] & (speeds.any(axis=1) | (cells == "S")[..., None])
        row, column, speed = np.nonzero(is_state)
        index = np.cumsum(is_state).reshape(is_state.shape) - 1
        starts = np.flatnonzero(speed == 0)

        wanted = speeds[speed, None] + changes
        state, action = np.nonzero(((wanted >= 0) & (wanted < SPEEDS)).all(axis=2) & wanted.any(axis=2))
        parts = []
        for chance, velocity in (1 - noise, wanted[state, action]), (noise, speeds[speed[state]]):
            landing = _landings(cells, index, row[state], column[state], velocity)
            counts = np.where(landing == CRASHED, len(starts), 1)
            at = np.repeat(np.arange(len(state)), counts)
            following = np.where(landing == FINISHED, state, landing)[at]
            following[landing[at] == CRASHED] = np.tile(starts, np.count_nonzero(landing == CRASHED))
            parts.append((state[at], action[at], chance / counts[at], following, landing[at] == FINISHED))
        state, action, probability, following, finished = map(np.concatenate, zip(*parts, strict=True))
        labels = zip(row.tolist(), column.tolist(), *speeds[speed].T.tolist(), strict=True)
        model = model_from_rows(
            state,
            action,
            probability,
            following,
            reward=-1,
            terminated=finished,
            states=Labels(labels),
            actions=Labels.product((-1, 0, 1), (-1, 0, 1)),
            start=(speed == 0) / len(starts),
        )
        self._adopt(model, max_steps)


def _bend() -> Array:
    lines = [("#" * first + "." * width).ljust(17, "#") for rows, first, width in BEND for _ in range(rows)]
    cells = np.array([list(line) for line in lines])
    cells[-1, cells[-1] == "."], cells[cells[:, -1] == ".", -1] = "S", "G"
    return cells


def _landings(cells: Array, index: Ints, row: Ints, column: Ints, velocity: Ints) -> Ints:
    """The state in which each move ends, unless it meets the edge or the finish first."""
    bordered, steps = np.pad(cells, SPEEDS, constant_values="#"), np.maximum(velocity.max(axis=1), 1)[:, None]
    ending = np.zeros(len(row), np.int64)
    for step in range(1, SPEEDS):
        up, right = ((2 * velocity * np.minimum(step, steps) + steps) // (2 * steps)).T
        met = bordered[SPEEDS + row - up, SPEEDS + column + right]
        ending = np.select([ending < 0, met == "#", met == "G"], [ending, CRASHED, FINISHED], 0)
    up, right = (velocity * (ending == 0)[:, None]).T
    return np.where(ending < 0, ending, index[row - up, column + right, up * SPEEDS + right])
