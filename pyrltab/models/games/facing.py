"""The model that one player faces, once the others' policies are fixed."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyrltab._resources import require_memory
from pyrltab._typing import Bools, Floats, Ints
from pyrltab.models.mdp import MDP

if TYPE_CHECKING:
    from pyrltab.models.games.game import Game

OUTCOME_BYTES = 120  # while a model is being built


class Faced(NamedTuple):
    """From each state, a player has earned `waiting` by its next turn, and `arrival` says where that is."""

    mdp: MDP | None  # None if no state is its own
    arrival: Any = None  # (S, S), sparse; None if it moves in every state
    waiting: Floats | None = None
    has_turn: bool = True  # in some episode

    def values(self, v: Floats) -> Floats:
        """In every state of the game, from those in the model."""
        if self.arrival is None:
            return v
        return np.asarray(self.waiting + self.arrival @ v)


def expanded(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """For each entry of those rows of a ragged table: which of them it is in, and its place in the table."""
    first, counts = offsets[rows], offsets[rows + 1] - offsets[rows]
    origin = np.repeat(np.arange(len(rows)), counts)
    return origin, np.arange(len(origin)) + (first - np.cumsum(counts) + counts)[origin]


def faced(game: "Game", policies: list[Floats], player: int) -> Faced:
    return _at_once(game, policies, player) if game.turn is None else _in_turns(game, policies, player)


def _at_once(game: "Game", policies: list[Floats], player: int) -> Faced:
    from scipy import sparse

    tables = [game.legal[seat] * 1.0 if seat == player else policy for seat, policy in enumerate(policies)]
    count = int(
        np.prod([np.count_nonzero(table, axis=1) for table in tables], axis=0, dtype=np.float64).sum()
    )
    subject = f"listing the {count:,} joint actions that player {player} may meet"
    require_memory(subject, {"their outcomes": OUTCOME_BYTES * count}, "use policies that are less random")
    state = np.flatnonzero(~game.terminal)
    joint, own, chance = np.zeros_like(state), np.zeros_like(state), np.ones(len(state))
    for seat, table in enumerate(map(sparse.csr_array, tables)):
        origin, at = expanded(table.indptr, state)
        action = table.indices[at].astype(np.int64)
        state, joint = state[origin], joint[origin] * table.shape[1] + action
        own, chance = action if seat == player else own[origin], chance[origin] * table.data[at]
    moves = game._moves(state, joint)
    mdp = MDP.from_outcomes(
        state[moves.origin],
        own[moves.origin],
        chance[moves.origin] * moves.probability,
        moves.next_state,
        game._payoffs[moves.payoff, player],
        moves.terminated,
        states=game.states,
        actions=game.actions[player],
        start=game.start,
        terminal=game.terminal,
    )
    return Faced(mdp)


def _in_turns(game: "Game", policies: list[Floats], player: int) -> Faced:
    """Matrices come in pairs: chances, and chances times rewards. Column S + s is ending in state s."""
    from scipy import sparse

    assert game.turn is not None
    size, is_own = game.n_states, game.turn == player

    def one_move(row: Ints, state: Ints, action: Ints, chance: Any, height: int) -> tuple[Any, Any]:
        moves = game._moves(state, action)
        weight = np.broadcast_to(chance, state.shape)[moves.origin] * moves.probability
        places = row[moves.origin], moves.next_state + size * moves.terminated
        paid = weight * game._payoffs[moves.payoff, player]
        return sparse.csr_array((weight, places), (height, 2 * size)), sparse.csr_array(
            (paid, places), (height, 2 * size)
        )

    others = np.array(policies)[game.turn, np.arange(size)] * (~is_own & ~game.terminal)[:, None]
    state, action = np.nonzero(others)
    is_waiting = np.append(~is_own & ~game.terminal, np.zeros(size, np.bool_))
    P, R = one_move(state, state, action, others[state, action], 2 * size)
    is_out = ~_can_reach(P, ~is_waiting | (abs(R).sum(axis=1) > 0))  # never to move or be paid again
    P = sparse.diags(1.0 - is_out) @ P + sparse.diags(is_out[:size] * 1.0, size, P.shape)
    P, R = _settled(game, sparse.csr_array(P + sparse.diags(1.0 - is_waiting)), R, is_waiting)
    arrival, waiting = P[:size, :size], R[:size].sum(axis=1)
    if not is_own.any():
        return Faced(None, arrival, waiting, False)
    start = game.start @ arrival * is_own
    start = start if (has_turn := bool(start.any())) else is_own * 1.0

    state, action = np.nonzero(game.legal[player] & is_own[:, None])
    first, paid = one_move(np.arange(len(state)), state, action, 1.0, len(state))
    reached = sparse.coo_array(first @ P)
    earned = np.asarray((paid @ P + first @ R)[reached.row, reached.col]).ravel()
    mdp = MDP.from_outcomes(
        state[reached.row],
        action[reached.row],
        reached.data,
        reached.col % size,
        earned / reached.data,
        reached.col >= size,
        states=game.states,
        actions=game.actions[player],
        start=start / start.sum(),
        terminal=~is_own,
    )
    return Faced(mdp, arrival, waiting, has_turn)


def _can_reach(P: Any, is_target: Bools) -> Bools:
    from scipy.sparse.csgraph import dijkstra

    steps = dijkstra(P.T, indices=np.flatnonzero(is_target), unweighted=True, min_only=True)
    return np.asarray(np.isfinite(steps))


def _settled(game: "Game", P: Any, R: Any, is_waiting: Any) -> tuple[Any, Any]:
    """Double the number of the others' moves, until the turn has surely come round or the game ended."""
    from scipy import sparse

    for _ in range(40):
        if (left := P @ (is_waiting * 1.0)).max() < 1e-17:
            arrived = sparse.diags(1.0 - is_waiting)
            P = sparse.csr_array(P @ arrived)
            P.eliminate_zeros()
            return P, sparse.csr_array(R @ arrived)
        P, R = P @ P, R @ P + P @ R
    raise ValueError(
        f"from state {game.states[int(left.argmax())]!r} the other players keep the turn for ever, and this "
        "one goes on being paid. Only its own turns are discounted, so its return has no finite value"
    )
