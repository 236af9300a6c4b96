"""From lists of players and a grid to the settings of a game's sweep."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pyrltab.agents.base import Agent
from pyrltab.sweeps.grid import AGENT_AXIS, Grid, takers_of


class Lineup(NamedTuple):
    """An agent or a fixed policy for each seat."""

    players: tuple[Any, ...]
    observes: str = "indices"

    def fresh(self, changes: Mapping[Agent, dict[str, Any]] | None = None) -> "Lineup":
        """With new agents that have no seeds. One that has several seats keeps them."""
        new = {one: one.fresh(**(changes or {}).get(one, {}), seed=None) for one in agents_in(self.players)}
        return Lineup(tuple(new[one] if isinstance(one, Agent) else one for one in self.players))


def has_lineups(given: Any) -> bool:
    return any(
        isinstance(each, list | tuple) for each in (given.values() if isinstance(given, Mapping) else [given])
    )


def agents_in(players: Any) -> list[Agent]:
    return list(dict.fromkeys(one for one in players if isinstance(one, Agent)))


class GameGrid(Grid):
    """A key such as "alpha" goes to every player that has it, and "1.alpha" to the one in seat 1."""

    def _check(self, template: Any) -> None:
        if not isinstance(template, list | tuple):
            raise TypeError(f"a game takes a list with an agent or a policy for each seat, not {template!r}")
        for agent in agents_in(template):
            super()._check(agent)

    @property
    def templates(self) -> list[Agent]:
        return agents_in(one for players in self.agents.values() for one in players)

    def _takers(self, side: str, name: str) -> list[dict[str, str]]:
        return [keys for players, keys in self._agents if _addressed(players, side, name)]

    def _made(self, template: Any, keywords: dict[str, Any]) -> Lineup:
        changes: dict[Agent, dict[str, Any]] = {}
        for key, value in keywords.items():
            side, _, name = key.rpartition(".")
            for agent in _addressed(template, side, name):
                if name in changes.setdefault(agent, {}):
                    raise ValueError(f"the sweep varies one agent's {name!r} twice")
                changes[agent][name] = value
        return Lineup(tuple(template)).fresh(changes)


def _addressed(players: Any, side: str, name: str) -> list[Agent]:
    seats = (
        players[int(side) : int(side) + 1] if side.isdigit() else players if side in ("", AGENT_AXIS) else []
    )
    return takers_of(name, agents_in(seats))
