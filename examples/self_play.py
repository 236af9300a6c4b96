"""Self-play at tic-tac-toe: two Q-learners come to policies that nobody can beat."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl


def experiment(runs: int = 32, points: int = 16) -> rl.GameSweepResult:
    players = [rl.QLearning(gamma=1, alpha=0.1, epsilon=0.3) for _ in "XO"]
    games = np.geomspace(1000, 1_000_000, points).round().astype(int)
    options = {"runs": runs, "episodes": 1_000_000, "points": games, "seed": 0}
    return rl.sweep(players, rl.games.TicTacToe(), metrics="exploitability", **options)


def draw(result: rl.GameSweepResult) -> Figure:
    figure, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    result.player(1).plot(ax=ax, label="against X's policy")
    result.player(0).plot(ax=ax, label="against O's policy").set(xscale="log", xlabel="games")
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
