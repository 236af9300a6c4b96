"""What each player of a game earns, and what it could gain by changing its policy alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrltab._checks import number
from pyrltab._typing import Floats, frozen
from pyrltab.models.games.facing import Faced, faced
from pyrltab.models.games.game import Game
from pyrltab.models.labels import Labels
from pyrltab.solvers.evaluation import evaluate
from pyrltab.solvers.solving import solve


@dataclass(frozen=True, eq=False, repr=False)
class GameValues:
    """The result of `evaluate` on a game.

    Attributes:
        start_value: (players,), each one's expected return from the start.
        v: (players, S), the same from each state.
    """

    states: Labels
    v: Floats
    start_value: Floats
    gamma: float

    def value(self, state: Any) -> Floats:
        """(players,), for a state's label."""
        return self.v[:, self.states.index(state)]

    def __repr__(self) -> str:
        return f"GameValues(start_value={self.start_value.round(9).tolist()}, gamma={self.gamma})"


def evaluate_game(game: Game, policies: Any, gamma: float, threads: int | None) -> GameValues:
    gamma, matrices = number("gamma", gamma, 0, 1), game._matrices(policies)
    views = (faced(game, matrices, player) for player in range(game.n_players))
    v = np.array(
        [_values(game, view, own, gamma, threads) for view, own in zip(views, matrices, strict=True)]
    )
    return GameValues(game.states, frozen(v), frozen(_from_start(game, v)), gamma)


def exploitability(
    game: Game, policies: Sequence[Any], gamma: float, *, threads: int | None = None
) -> Floats:
    """(players,), what each would gain from the start by its best response to the others' policies.

    It is 0 for all of them exactly at a Nash equilibrium. `policies` are as for `Game.against`.
    """
    if not isinstance(game, Game):
        raise TypeError(f"exploitability needs an rl.Game, whose rules are listed, not {type(game).__name__}")
    gamma, matrices = number("gamma", gamma, 0, 1), game._matrices(policies)
    return frozen(np.array([gain_of(game, matrices, seat, gamma, threads) for seat in range(game.n_players)]))


def value_of(game: Game, policies: list[Floats], player: int, gamma: float, threads: int | None) -> float:
    return float(
        _from_start(game, _values(game, faced(game, policies, player), policies[player], gamma, threads))
    )


def gain_of(game: Game, policies: list[Floats], player: int, gamma: float, threads: int | None) -> float:
    view = faced(game, policies, player)
    if view.mdp is None:
        return 0.0
    best, own = solve(view.mdp, gamma, threads=threads), _values(game, view, policies[player], gamma, threads)
    gain = float(_from_start(game, view.values(best.v)) - _from_start(game, own))
    return gain if gain > (best.error_bound if best.certified else 0) else 0.0


def _values(game: Game, view: Faced, policy: Floats, gamma: float, threads: int | None) -> Floats:
    v = np.zeros(game.n_states) if view.mdp is None else evaluate(view.mdp, policy, gamma, threads=threads).v
    return view.values(v)


def _from_start(game: Game, v: Floats) -> Floats:
    starts = np.flatnonzero(game.start)
    return np.asarray(v[..., starts] @ game.start[starts])
