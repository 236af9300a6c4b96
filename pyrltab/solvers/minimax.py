"""Zero-sum games of two players who take turns.

Sweeps of the minimax backup propose a policy for each side, and the exact best response to each bounds what
either could still gain. Each player discounts on its own turns, as in play, so each has its own values.
"""

from typing import Any

import numpy as np

from pyrltab._checks import number, whole
from pyrltab._typing import Floats, Ints
from pyrltab.errors import ConvergenceError
from pyrltab.models.games.game import Game
from pyrltab.models.mdp import MDP
from pyrltab.solvers.games import value_of
from pyrltab.solvers.results import Solution
from pyrltab.solvers.solving import solve

MOST_SWEEPS = 2**20
IN_CIRCLES = "Where play can go round in circles, use a gamma below 1"
TWO_CLOCKS = (
    "Each player discounts on its own turns, so there may be no such pair. Use gamma 1, and give every move "
    "a chance of ending the game"
)


class _Table:
    """Values are (2, S). For each player, a move is discounted if it leads to that player's turn."""

    def __init__(self, game: Game, gamma: float) -> None:
        from scipy import sparse

        assert game._joint is not None
        assert game.turn is not None
        self.game, self.pairs, rows = game, game._joint._pairs, game._joint._rows
        self.state, self.mover = self.pairs.states(), (game.turn == 1).astype(np.intp)
        paid = rows.probability * game._payoffs[rows.reward.astype(np.int64), 0]
        self.reward = np.outer([1, -1], np.add.reduceat(paid, rows.offsets[:-1]))
        self.onward = []
        for seat in 0, 1:
            discount = np.where(game.turn == seat, gamma, 1.0)[rows.next_state]
            parts: Any = (
                rows.probability * ~rows.terminated * discount,
                rows.next_state.copy(),
                rows.offsets.copy(),
            )
            self.onward.append(sparse.csr_array(parts, (self.pairs.size, game.n_states)))

    def q(self, v: Floats) -> tuple[Floats, Floats]:
        """For each player, and for the one to move."""
        q = self.reward + [onward @ own for onward, own in zip(self.onward, v, strict=True)]
        return q, np.where(self.mover[self.state], q[1], q[0])

    def sweep(self, v: Floats, policy: Ints) -> Floats:
        """An action changes only for a better one, so of those that end up equal it keeps one that wins."""
        both, q = self.q(v)
        top = np.maximum.reduceat(q, self.pairs.first[:-1])
        is_beaten = q[policy] < top - 1e-13 * np.abs(top)
        best = np.flatnonzero((q == top[self.state]) & is_beaten[self.state])[::-1]
        policy[self.state[best]] = best
        return both[:, policy]

    def response(self, policy: Ints, seat: int, is_free: bool, threads: int | None) -> Solution:
        """What one side earns, free to leave the policy or not. The discount is a chance of ending."""
        is_open, onward = self.game._acts_in(seat) & is_free, self.onward[seat]
        kept = np.flatnonzero(is_open[self.state] | (policy[self.state] == np.arange(len(self.state))))
        moves, ending = onward[kept].tocoo(), np.maximum(1 - onward.sum(axis=1)[kept], 0)
        ending[ending < 1e-15] = 0
        pair = kept[np.append(moves.row, np.arange(len(kept)))]
        mdp = MDP.from_outcomes(
            self.state[pair],
            self.pairs.actions(pair),
            np.append(moves.data, ending),
            np.append(moves.col, self.state[kept]),
            self.reward[seat, pair],
            np.arange(len(pair)) >= moves.nnz,
            states=self.game.states,
            actions=self.pairs.n_actions,
            start=~self.game.terminal / np.count_nonzero(~self.game.terminal),
            terminal=self.game.terminal,
        )
        return solve(mdp, 1, threads=threads)


def minimax(
    game: Game, gamma: float, tol: float | None, max_iter: int | None, threads: int | None
) -> Solution:
    _require_minimax(game)
    table = _Table(game, gamma := number("gamma", gamma, 0, 1))
    tol = None if tol is None else number("tol", tol, 0, above_low=True)
    most = MOST_SWEEPS if max_iter is None else whole("max_iter", max_iter, 1)
    v, policy, sweeps = np.zeros((2, game.n_states)), table.pairs.first[:-1].copy(), 0
    while True:
        for _ in range(min(max(sweeps, 64), most - sweeps)):
            earlier, v, sweeps = v, table.sweep(v, policy), sweeps + 1
            if is_still := np.array_equal(earlier, v):
                break
        solution, cause = _bounded(table, policy, gamma, sweeps, threads)
        if solution is not None and solution.error_bound <= (tol or 1e-8 * max(np.abs(solution.v).max(), 1)):
            return solution
        patience = 4 * game.n_states + 1024 + (100 / (1 - gamma) if gamma < 1 else 0)
        if is_still or sweeps == most or (sweeps >= patience and (solution is None or gamma < 1)):
            remedy = IN_CIRCLES if gamma == 1 else TWO_CLOCKS
            raise ConvergenceError(
                f"after {sweeps:,} sweeps, no pair of policies could be proved optimal: {cause}. {remedy}",
                solution,
            )


def _bounded(
    table: _Table, policy: Ints, gamma: float, sweeps: int, threads: int | None
) -> tuple[Solution | None, str]:
    game = table.game
    try:
        best = [table.response(policy, seat, True, threads) for seat in (0, 1)]
        # Without a discount, what one side can be held to is the most that the other can get.
        kept = best[::-1] if gamma == 1 else [table.response(policy, seat, False, threads) for seat in (0, 1)]
    except ValueError as error:
        return None, str(error)
    v, starts = np.array([each.v for each in kept]) * (-1 if gamma == 1 else 1), np.flatnonzero(game.start)
    bound = max(
        float(np.max(most.v - own) + most.error_bound + each.error_bound)
        for most, own, each in zip(best, v, kept, strict=True)
    )
    start_value = float(game.start[starts] @ v[0, starts]) + 0.0
    if gamma < 1 and table.mover[starts].any():  # nothing is discounted before the first player's first turn
        start_value = value_of(game, game._matrices([table.pairs.actions(policy)] * 2), 0, gamma, threads)
    own = np.where(table.mover, v[1], v[0]) + 0.0
    values = own, table.q(v)[1] + 0.0, start_value, gamma, None, 0.0, table.pairs, None, False
    advice = table.pairs.actions(policy), bound, sweeps, game.terminal, ()
    return Solution(game.states, game.actions[0], *values, *advice), f"they leave a gap of {bound:.2g}"


def _require_minimax(game: Game) -> None:
    other_way = "rl.exploitability and game.against work for any game"
    if game.n_players != 2:
        raise ValueError(f"minimax needs two players, and this game has {game.n_players}; {other_way}")
    if game.turn is None:
        raise ValueError(f"minimax needs players who take turns, and these move at once; {other_way}")
    payoffs = game._payoffs
    if (is_off := np.abs(payoffs.sum(axis=1)) > 1e-12 * np.abs(payoffs).max(axis=1)).any():
        raise ValueError(
            f"minimax needs a zero-sum game, and this one can pay {payoffs[is_off][0].tolist()}; {other_way}"
        )
