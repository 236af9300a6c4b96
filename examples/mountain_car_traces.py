"""SARSA(lambda) on the mountain car (Figure 12.10): traces shorten the first fifty episodes."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl


def experiment(runs: int = 100, alphas: int = 12) -> rl.SweepResult:
    agent = rl.SarsaLambda(gamma=1, epsilon=0, features=rl.features.Tiles(8, 8, norm=1))
    grid = {"lam": [0, 0.68, 0.84, 0.92, 0.96, 0.98, 0.99], "alpha": np.linspace(0.2, 1.7, alphas) / 8}
    options = {"runs": runs, "episodes": 50, "max_steps": 5000, "metrics": "length", "seed": 0}
    with warnings.catch_warnings(action="ignore", category=rl.DivergenceWarning):  # at the largest steps
        return rl.sweep(agent, "MountainCar-v0", grid=grid, **options)


def draw(result: rl.SweepResult) -> Figure:
    figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
    rl.plots.parameter_study(result, "alpha", ax=ax, confidence=None).set(ylim=(150, 320))
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
