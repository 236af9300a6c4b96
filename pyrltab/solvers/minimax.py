"""Zero-sum games of two players who take turns.

Sweeps of the minimax backup propose a policy for each side. The exact best response to each then bounds the
game's value from above and from below.
"""

from typing import Any

import numpy as np

from pyrltab._checks import number, whole
from pyrltab._typing import Bools, Floats, Ints
from pyrltab.errors import ConvergenceError
from pyrltab.models.games.game import Game
from pyrltab.models.mdp import MDP
from pyrltab.solvers.games import value_of
from pyrltab.solvers.results import Solution
from pyrltab.solvers.solving import solve

MOST_SWEEPS = 2**20


class _Table:
    """The first player's rewards. Its turns are the clock, so a move is discounted if it leads to one."""

    def __init__(self, game: Game, gamma: float) -> None:
        from scipy import sparse

        assert game._joint is not None
        assert game.turn is not None
        self.game, self.pairs, rows = game, game._joint._pairs, game._joint._rows
        self.state, self.sign = self.pairs.states(), np.where(game.turn == 1, -1.0, 1.0)
        paid = rows.probability * game._payoffs[rows.reward.astype(np.int64), 0]
        self.reward = np.add.reduceat(paid, rows.offsets[:-1])
        going_on = rows.probability * ~rows.terminated * np.where(game.turn == 0, gamma, 1.0)[rows.next_state]
        parts: Any = going_on, rows.next_state.copy(), rows.offsets.copy()
        self.onward = sparse.csr_array(parts, (self.pairs.size, game.n_states))

    def q(self, v: Floats) -> Floats:
        """For the player to move."""
        return np.asarray((self.reward + self.onward @ v) * self.sign[self.state])

    def sweep(self, v: Floats, policy: Ints) -> Floats:
        """An action changes only for a better one, so of those that end up equal it keeps one that wins."""
        q = self.q(v)
        top = np.maximum.reduceat(q, self.pairs.first[:-1])
        is_beaten = q[policy] < top - 1e-13 * np.abs(top)
        best = np.flatnonzero((q == top[self.state]) & is_beaten[self.state])[::-1]
        policy[self.state[best]] = best
        return np.asarray(top * self.sign)

    def response(self, policy: Ints, is_free: Bools, minimize: bool, threads: int | None) -> Solution:
        """The best that one side can do in the free states, with the discount as a chance of ending."""
        kept = np.flatnonzero(is_free[self.state] | (policy[self.state] == np.arange(len(self.state))))
        moves, ending = self.onward[kept].tocoo(), np.maximum(1 - self.onward.sum(axis=1)[kept], 0)
        ending[ending < 1e-15] = 0
        pair = kept[np.append(moves.row, np.arange(len(kept)))]
        mdp = MDP.from_outcomes(
            self.state[pair],
            self.pairs.actions(pair),
            np.append(moves.data, ending),
            np.append(moves.col, self.state[kept]),
            self.reward[pair],
            np.arange(len(pair)) >= moves.nnz,
            states=self.game.states,
            actions=self.pairs.n_actions,
            start=~self.game.terminal / np.count_nonzero(~self.game.terminal),
            terminal=self.game.terminal,
        )
        return solve(mdp, 1, minimize=minimize, threads=threads)


def minimax(
    game: Game, gamma: float, tol: float | None, max_iter: int | None, threads: int | None
) -> Solution:
    _require_minimax(game)
    table = _Table(game, gamma := number("gamma", gamma, 0, 1))
    tol = None if tol is None else number("tol", tol, 0, above_low=True)
    most = MOST_SWEEPS if max_iter is None else whole("max_iter", max_iter, 1)
    v, policy, sweeps = np.zeros(game.n_states), table.pairs.first[:-1].copy(), 0
    while True:
        for _ in range(min(max(sweeps, 64), most - sweeps)):
            earlier, v, sweeps = v, table.sweep(v, policy), sweeps + 1
            if is_still := np.array_equal(earlier, v):
                break
        solution, cause = _bounded(table, policy, gamma, sweeps, threads)
        if solution is not None and solution.error_bound <= (tol or 1e-8 * max(np.abs(solution.v).max(), 1)):
            return solution
        if is_still or sweeps == most or (solution is None and sweeps >= 4 * game.n_states + 1024):
            raise ConvergenceError(
                f"after {sweeps:,} sweeps, no pair of policies could be proved optimal: {cause}. "
                "Where play can go round in circles, use a gamma below 1",
                solution,
            )


def _bounded(
    table: _Table, policy: Ints, gamma: float, sweeps: int, threads: int | None
) -> tuple[Solution | None, str]:
    game = table.game
    try:
        upper, lower = (table.response(policy, game._acts_in(seat), bool(seat), threads) for seat in (0, 1))
    except ValueError as error:
        return None, str(error)
    bound = float(np.max(upper.v - lower.v) + upper.error_bound + lower.error_bound)
    v, starts = lower.v, np.flatnonzero(game.start)
    start_value = float(game.start[starts] @ v[starts])
    if (
        gamma < 1 and (table.sign[starts] < 0).any()
    ):  # nothing is discounted before the first player's first turn
        start_value = value_of(game, game._matrices([table.pairs.actions(policy)] * 2), 0, gamma, threads)
    values = v * table.sign + 0.0, table.q(v) + 0.0, start_value, gamma, None, 0.0, table.pairs, None, False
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
