"""The one path that sure policies take through a game."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrltab._checks import whole
from pyrltab._typing import Floats, Ints, frozen
from pyrltab.models.labels import Labels
from pyrltab.models.policy import position_of

if TYPE_CHECKING:
    from pyrltab.models.games.game import Game

MOST_STEPS = 10**7


@dataclass(frozen=True, eq=False)
class Path:
    """The result of `Game.path`, by index.

    Attributes:
        states: (moves + 1,), from the first to where the last move led.
        actions: (moves, players), with -1 for a player whose turn it was not.
        rewards: (moves, players).
        cycle_start: the move at which play enters its cycle; None if the game ends.
        cycle_length: the moves in that cycle; 0 if the game ends.
        cycle_rewards: (players,), the mean reward for a move of the cycle; NaN if the game ends.
    """

    states: Ints
    actions: Ints
    rewards: Floats
    cycle_start: int | None
    cycle_length: int
    cycle_rewards: Floats


def follow(
    game: "Game", policies: list[Floats], first: Any, force: Mapping[int, Any], steps: int | None
) -> Path:
    if first is None and np.count_nonzero(game.start) > 1:
        raise ValueError("this game has several starts; give a state, such as game.states[history.state]")
    state = int(game.start.argmax()) if first is None else _index(game.states, first)
    seats = {
        whole("a player in force", seat, 0, game.n_players - 1): action for seat, action in force.items()
    }
    forced = {seat: _index(game.actions[seat], action) for seat, action in seats.items()}
    states, actions, payoffs, is_over = [state], list[list[int]](), list[int](), bool(game.terminal[state])
    met: dict[tuple[int, int], int] = {}  # a forced move makes all that came before it a different history
    while not is_over and met.setdefault((state, len(forced)), len(actions)) == len(actions):
        movers = range(game.n_players) if game.turn is None else [int(game.turn[state])]
        chosen = {seat: _action(game, policies[seat], seat, state, forced.pop(seat, None)) for seat in movers}
        joint = np.ravel_multi_index(tuple(chosen.values()), [game.n_actions[seat] for seat in movers])
        moves = game._moves(np.array([state]), np.array([joint]))
        if len(set(zip(*moves[2:], strict=True))) > 1:
            raise ValueError(
                f"chance decides what follows state {game.states[state]!r}; use rl.play or rl.evaluate"
            )
        state, is_over = int(moves.next_state[0]), bool(moves.terminated[0])
        states.append(state)
        actions.append([chosen.get(seat, -1) for seat in range(game.n_players)])
        payoffs.append(int(moves.payoff[0]))

    count, rewards = len(actions), game._payoffs[payoffs]
    entry = count if is_over else met[state, len(forced)]
    wanted = count if steps is None else whole("steps", steps, 0, MOST_STEPS)
    order = np.fromiter(
        itertools.islice(itertools.chain(range(entry), itertools.cycle(range(entry, count))), wanted), int
    )
    return Path(
        frozen(np.array(states)[np.append(0, order + 1)]),
        frozen(np.array(actions, int).reshape(count, game.n_players)[order]),
        frozen(rewards[order]),
        None if is_over else entry,
        count - entry,
        frozen(np.full(game.n_players, np.nan) if is_over else rewards[entry:].mean(axis=0)),
    )


def _index(labels: Labels, key: Any) -> int:
    return position if (position := position_of(labels, key)) >= 0 else labels.index(key)


def _action(game: "Game", policy: Floats, seat: int, state: int, forced: int | None) -> int:
    action = int(policy[state].argmax()) if forced is None else forced
    if not game.legal[seat][state, action]:
        raise ValueError(
            f"the action {game.actions[seat][action]!r} is illegal in state {game.states[state]!r}"
        )
    if forced is None and policy[state, action] < 1:
        raise ValueError(
            f"player {seat} acts at random in state {game.states[state]!r}; use rl.play or rl.evaluate"
        )
    return action
