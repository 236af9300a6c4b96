"""The gambler (Figure 4.3): value iteration, and every optimal stake, ties included."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl


def experiment() -> dict[int | None, rl.Solution]:
    """The values after k sweeps of value iteration are those with k bets left."""
    env = rl.envs.Gambler(heads=0.4)
    return {sweeps: rl.solve(env, gamma=1, horizon=sweeps) for sweeps in (1, 2, 3, None)}


def draw(solutions: dict[int | None, rl.Solution]) -> Figure:
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    for (sweeps, solution), color in zip(solutions.items(), rl.plots.COLORS, strict=False):
        left.plot(
            range(1, 100), solution.v[1:100], color=color, label=f"sweep {sweeps}" if sweeps else "final"
        )
    left.set(xlabel="capital", ylabel="chance of reaching 100")
    left.legend(frameon=False)
    capital, stake = np.nonzero(solutions[None].optimal_actions[1:100])
    right.plot(capital + 1, stake, ".", color=rl.plots.COLORS[0], markersize=4)
    right.set(xlabel="capital", ylabel="optimal stakes")
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
