"""Baird's counterexample (Figures 11.2 and 11.5): off-policy TD diverges, and TDC does not."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

ENV = rl.envs.Baird()


def experiment(steps: int = 1000) -> dict[str, np.ndarray]:
    """The weights after each step."""
    options = {
        "gamma": 0.99,
        "policy": ENV.target,
        "behavior": ENV.behavior,
        "initial": ENV.initial,
        "seed": 0,
    }
    options["features"] = rl.features.Matrix(ENV.features, norm=1)
    weights = {"TD": [], "TDC": []}
    for agent in rl.TD(alpha=0.01, **options), rl.TDC(alpha=0.005, beta=0.05, **options):
        for _ in range(steps):
            agent.learn(ENV, steps=1)
            weights[type(agent).__name__].append(agent.weights)
    return {name: np.array(rows) for name, rows in weights.items()}


def errors(weights: np.ndarray) -> dict[str, np.ndarray]:
    """The true values are 0. These features can give any values, so projecting changes no error."""
    v = weights @ ENV.features.T
    gaps = {"value error": v, "projected Bellman error": 0.99 * v[:, 6:] - v}
    return {name: np.sqrt((gap**2).mean(axis=1)) for name, gap in gaps.items()}


def draw(results: dict[str, np.ndarray]) -> Figure:
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    for ax, (name, weights) in zip(axes, results.items(), strict=True):
        ax.plot(weights, color="gray", linewidth=1)
        ax.set(xlabel="steps", ylabel="the eight weights", title=name)
    for (name, error), color in zip(errors(results["TDC"]).items(), rl.plots.COLORS, strict=False):
        axes[1].plot(error, color=color, label=name)
    axes[1].legend(frameon=False, loc=(0.4, 0.52))
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
