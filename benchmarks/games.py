"""Pricing games beside Numba, and tic-tac-toe."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numba_games
import numpy as np
from timing import print_table, race

import pyrltab as rl
from pyrltab.schedules import Exponential


def firms(game: rl.Game, decay: float, initial: Any) -> list[rl.Agent]:
    options = {"gamma": 0.95, "alpha": 0.15, "epsilon": Exponential(1, math.exp(-decay)), "initial": initial}
    return [rl.QLearning(**options) for _ in range(game.n_players)]


def row(name: str, numba: Any, one_run: Any, sweep: Any) -> list[str]:
    """Each job returns its periods."""
    jobs = race(numba, one_run, partial(sweep, threads=1), partial(sweep, threads=2))
    theirs, *ours = (each.result / each.seconds / 1e6 for each in jobs)
    return [name, f"{theirs:.1f}", *(f"{rate:.1f} ({rate / theirs:.2f}x)" for rate in ours)]


def duopoly_row(runs: int) -> list[str]:
    game = rl.games.Pricing()
    profits, request = (
        np.ascontiguousarray(game.payoffs[..., 0]),
        {"steps": 10**8, "stop_when_stable": 100_000},
    )
    players = partial(firms, game, 4e-6, np.tile(profits.mean(axis=1) / 0.05, (game.n_states, 1)))
    return row(
        "2 firms, 15 prices, until stable",
        lambda: sum(numba_games.duopoly(profits, seed)[0] for seed in range(8)),
        lambda: sum(rl.play(players(), game, seed=seed, **request).steps for seed in range(8)),
        lambda threads: rl.sweep(players(), game, runs=runs, seed=0, threads=threads, **request).steps,
    )


def market_row(n_firms: int, prices: int, memory: int, periods: int) -> list[str]:
    game = rl.games.Pricing(n_firms, prices, memory=memory)
    payoffs = game.payoffs.reshape(-1, n_firms).copy()
    players = partial(firms, game, 8 / periods, payoffs.mean() / 0.05)
    return row(
        f"{n_firms} firms, {prices} prices, memory {memory}",
        lambda: (numba_games.market(payoffs, prices, memory, periods), periods)[1],
        lambda: rl.play(players(), game, steps=periods, seed=0).steps,
        lambda threads: rl.sweep(players(), game, runs=16, steps=periods, seed=0, threads=threads).steps,
    )


def board_rows(episodes: int) -> Iterator[list[str]]:
    game = rl.games.TicTacToe()
    for kind in rl.QLearning, rl.Sarsa, rl.SarsaLambda, rl.MonteCarloControl:
        one, other = (kind(gamma=1, alpha=0.1, epsilon=0.3) for _ in range(2))
        lineups = (lambda: [one.fresh(), other.fresh()]), (lambda: [one.fresh()] * 2)  # noqa: B023
        jobs = race(*(lambda make=make: rl.play(make(), game, episodes=episodes) for make in lineups))
        yield [kind.__name__, *(f"{each.seconds:.2f} s" for each in jobs)]


def main(quick: bool) -> None:
    shapes = (2, 2, 1), (2, 100, 1), (3, 15, 1), (2, 15, 2)
    rows = [
        duopoly_row(2 if quick else 128),
        *(market_row(*shape, 10**4 if quick else 4 * 10**6) for shape in shapes),
    ]
    header = ["Game", "Numba", "`play`", "`sweep`, one thread", "Two threads"]
    print_table("Pricing, millions of periods a second", header, rows)
    header = ["Agent", "Two agents", "One in both seats"]
    print_table("A million games of tic-tac-toe", header, board_rows(1000 if quick else 10**6))
