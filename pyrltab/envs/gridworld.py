"""A grid world drawn as text."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pyrltab._checks import number
from pyrltab._typing import Array, Bools, Floats, Ints, frozen
from pyrltab.models import inputs
from pyrltab.models.junction import checked_with_junction, listed
from pyrltab.models.labels import Labels
from pyrltab.models.mdp import MDP
from pyrltab.models.outcomes import Outcomes, checked_model
from pyrltab.models.policy import policy_matrix

ARROWS = "^>v<"
MOST_FALLS = 10**7  # outcomes from falls to starts that are listed; more go through a junction


class GridWorld(MDP):
    """A grid from a text map: `.` is floor, `#` a wall, `S` a start and `G` a goal.

    States are all the cells, labelled `(row, column)` from the top left, so `v.reshape(env.shape)` is a
    picture. Actions are up, right, down and left; a move into a wall or off the edge goes nowhere. With no
    `S`, episodes start on any open cell. The arguments give other characters their meaning.

    Args:
        layout: lines of equal length, as one string or a list.
        walls, floor, starts: the characters of such cells, for a map that uses others. A space can be one.
        step_reward: paid for a move that earns nothing else.
        rewards: `{character: reward}`, paid instead for a move that ends on such a cell.
        goals: characters of the cells that end the episode.
        cliffs: characters of the cells that send the agent back to a start.
        jumps: `{character: (target character, reward)}`: every action there leads to the target.
        bump_reward: paid instead for a move into a wall or off the edge that leaves the agent in place.
        slip: the chance of moving at right angles to the action, half to each side.
        wind: for each column, how many cells a move from it is pushed up (down if negative).

    Attributes:
        shape: `(rows, columns)`.
        cells: the map's characters, in that shape. `walls` and `cliffs` are flags in that shape.
        positions: (S, 2), each state's row and column.
        moves: (A, 2), each action's change of row and column.
    """

    moves = frozen(np.array([(-1, 0), (0, 1), (1, 0), (0, -1)]))

    def __init__(
        self,
        layout: str | Iterable[str],
        *,
        walls: str = "#",
        floor: str = ".",
        starts: str = "S",
        step_reward: float = -1.0,
        rewards: Mapping[str, float] | None = None,
        goals: str = "G",
        cliffs: str = "",
        jumps: Mapping[str, tuple[str, float]] | None = None,
        bump_reward: float | None = None,
        slip: float = 0.0,
        wind: Sequence[int] | None = None,
        max_steps: float | None = None,
    ) -> None:
        rewards, jumps = rewards or {}, jumps or {}
        targets = [target for target, _ in jumps.values()]
        known = [*floor, *walls, *starts, *goals, *cliffs, *rewards, *jumps, *targets]
        advice = ", or give it a meaning in walls=, floor=, starts=, rewards=, goals=, cliffs= or jumps="
        self.cells = frozen(read_map(layout, known, walls, advice))
        kinds = {"walls": walls, "floor": floor, "starts": starts, "goals": goals}
        for one, other in itertools.combinations(kinds, 2):
            for character in kinds[one] if one != "starts" else ():
                if character in kinds[other] and character in self.cells:
                    raise ValueError(f"{character!r} is in both {one}= and {other}=; take it out of one")
        self.shape: tuple[int, int] = self.cells.shape
        self.walls = frozen(np.isin(self.cells, list(walls)))
        self.cliffs = frozen(np.isin(self.cells, list(cliffs)))
        self.wind = frozen(
            np.zeros(self.shape[1], int)
            if wind is None
            else inputs.integers("wind", wind, self.shape[1:]).astype(int)
        )
        cells = self.cells.ravel()
        terminal = self.walls.ravel() | np.isin(cells, list(goals))
        is_start = np.isin(cells, list(starts))
        if not is_start.any():
            is_start = ~terminal & ~self.cliffs.ravel()
        if not is_start.any():
            raise ValueError("the map has no cell to start on")

        # Each of these is (S, 4): where a move in each direction ends, and what it pays.
        landing, bumped = self._landings()
        on_arrival = np.full(cells.shape, number("step_reward", step_reward))
        for character, amount in rewards.items():
            on_arrival[cells == character] = number(f"rewards[{character!r}]", amount)
        reward = on_arrival[landing]
        if bump_reward is not None:
            reward[bumped] = number("bump_reward", bump_reward)
        for character, (target, amount) in jumps.items():
            found = np.flatnonzero((cells == target) & ~self.walls.ravel())
            if len(found) != 1:
                raise ValueError(
                    f"the jump from {character!r} needs one open cell {target!r}, not {len(found)}"
                )
            landing[cells == character] = found[0]
            reward[cells == character] = number(f"the reward of jumps[{character!r}]", amount)

        rows = self._outcomes(landing, reward, number("slip", slip, 0, 1))
        states, actions = Labels.product(*map(range, self.shape)), Labels(["up", "right", "down", "left"])
        start, falls = is_start / is_start.sum(), np.count_nonzero(rows.next_state == len(states))
        if falls * is_start.sum() > max(MOST_FALLS, len(rows.reward)) and not terminal[is_start].any():
            model = checked_with_junction(rows, states, actions, start, terminal, junction=start)
        else:
            rows = listed(rows, start) if falls else rows
            model = checked_model(rows, states, actions, start=start, terminal=terminal)
        self._adopt(model, max_steps)

    @property
    def positions(self) -> Ints:
        return np.indices(self.shape).reshape(2, -1).T

    def _landings(self) -> tuple[Ints, Bools]:
        """A move goes sideways first, then up or down a cell at a time, until something stops it."""
        is_open = np.pad(~self.walls, 1)
        rows, columns = self.positions.T[:, :, None]
        down, right = self.moves.T
        is_blocked = ~is_open[rows + down + 1, columns + right + 1]
        rise = self.wind[columns].clip(-self.shape[0] - 1, self.shape[0] + 1) - down
        row, column = rows, np.where(is_blocked, columns, columns + right)
        for pushed in range(np.abs(rise).max()):
            ahead = row - np.sign(rise)
            row = np.where((np.abs(rise) > pushed) & is_open[ahead + 1, column + 1], ahead, row)
        return (row * self.shape[1] + column).astype(np.int32), is_blocked & (row == rows)

    def _outcomes(self, landing: Ints, reward: Floats, slip: float) -> Outcomes:
        """A fall leads to the junction."""
        turns, chances = ([0, -1, 1], [1 - slip, slip / 2, slip / 2]) if slip else ([0], [1.0])
        directions = (np.arange(4)[:, None] + turns) % 4
        next_state, reward = landing[:, directions].ravel(), reward[:, directions].ravel()
        next_state[self.cliffs.ravel()[next_state]] = len(landing)
        offsets = np.arange(0, len(next_state) + 1, len(turns))
        return Outcomes(
            offsets, np.tile(chances, landing.size), next_state, reward, np.zeros(len(reward), bool)
        )

    def render(self, policy: Any = None) -> str:
        """The map as text; given a policy in any form, with its likeliest action in each open cell."""
        picture = self.cells.ravel()
        if policy is not None:
            matrix = policy_matrix(policy, self.states, self.actions, self.legal, needed=self.reachable)
            arrows = np.array(list(ARROWS))[matrix.argmax(axis=1)]
            picture = np.where(self.terminal | self.cliffs.ravel(), picture, arrows)
        return "\n".join(map("".join, picture.reshape(self.shape).tolist()))

    def __str__(self) -> str:
        return self.render()


def _rows(layout: str | Iterable[str], space_is_cell: bool, walls: str) -> list[str]:
    """The lines of a map, without the blank lines and the indentation around it."""
    lines = layout.splitlines() if isinstance(layout, str) else list(layout)
    if not all(isinstance(line, str) for line in lines):
        raise TypeError("the map must be a string, or a list with a string for each row")
    if not space_is_cell:
        return [line.strip() for line in (layout.strip().splitlines() if isinstance(layout, str) else lines)]
    if not isinstance(layout, str):
        return [line.rstrip("\r\n") for line in lines]
    width = max(map(len, lines), default=0)
    drawn = [at for at, line in enumerate(lines) if line.strip() or len(line) == width]
    lines = lines[min(drawn, default=0) : max(drawn, default=0) + 1]
    margin = min((len(line) - len(line.lstrip(" ")) for line in lines), default=0)
    if margin and not all(line[margin:].startswith(tuple(walls)) for line in lines):
        raise ValueError("the spaces that begin every row may be cells or indentation; pass a list of rows")
    return [line[margin:] for line in lines]


def read_map(layout: str | Iterable[str], known: list[str], walls: str, advice: str = "") -> Array:
    for character in known:
        if not isinstance(character, str) or len(character) != 1:
            raise ValueError(f"cells are named by one character, not {character!r}")
    lines = _rows(layout, " " in known, walls)
    if not any(lines):
        raise ValueError("the map is empty")
    for row, line in enumerate(lines):
        if unknown := set(line).difference(known):
            column = min(map(line.index, unknown))
            raise ValueError(
                f"the map has {line[column]!r} at row {row}, column {column}; use '.', '#', 'S' or 'G'"
                + advice
            )
        if len(line) != len(lines[0]):
            raise ValueError(
                f"the map is ragged: row {row} has {len(line)} cells, but row 0 has {len(lines[0])}"
            )
    return np.array(lines).view("U1").reshape(len(lines), -1)
