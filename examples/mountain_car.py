"""Mountain car with tile coding (Figures 10.1 and 10.2): optimism alone drives the search."""

import math

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

TASK = "MountainCar-v0"
POSITION, VELOCITY = np.meshgrid(np.linspace(-1.2, 0.5, 40), np.linspace(-0.07, 0.07, 40))


def experiment(runs: int = 100) -> tuple[dict[int, np.ndarray], rl.SweepResult]:
    agent = rl.Sarsa(gamma=1, alpha=0.3, epsilon=0, features=rl.features.Tiles(8, 8), seed=0)
    costs = {}
    for episodes in 1, 12, 104, 1000, 9000:
        agent.learn(TASK, episodes=episodes - agent.episodes, max_steps=math.inf)
        costs[episodes] = -np.vectorize(lambda *point: agent.value(point))(POSITION, VELOCITY)
    grid = {"alpha": [0.1, 0.2, 0.5]}
    curves = rl.sweep(agent, TASK, grid=grid, runs=runs, episodes=500, max_steps=math.inf, metrics="length")
    return costs, curves


def draw(outcome: tuple[dict[int, np.ndarray], rl.SweepResult]) -> Figure:
    figure, (costs, curves) = plt.figure(figsize=(12, 7), layout="constrained"), outcome
    for place, (episodes, cost) in enumerate(costs.items(), 1):
        ax = figure.add_subplot(2, 3, place, projection="3d")
        ax.plot_surface(POSITION, VELOCITY, cost, cmap="viridis")
        ax.set(xlabel="position", ylabel="velocity", title=f"steps to go, after episode {episodes:,}")
        ax.set(xticks=[-1.2, 0.5], yticks=[-0.07, 0.07])
    curves.plot(ax=figure.add_subplot(2, 3, 6), confidence=None).set(yscale="log", ylim=(100, 1000))
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
