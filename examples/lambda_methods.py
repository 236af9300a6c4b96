"""Lambda on the 19-state walk (Figures 12.3, 12.6, 12.8): accumulating traces fail at large steps."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

AGENTS = {
    "off-line lambda-return": rl.LambdaReturn(gamma=1),
    "TD(lambda)": rl.TDLambda(gamma=1),
    "true online TD(lambda)": rl.TDLambda(gamma=1, trace="dutch"),
}


def experiment(runs: int = 100) -> rl.SweepResult:
    grid = {"lam": [0, 0.4, 0.8, 0.9, 0.95, 0.975, 0.99, 1], "alpha": np.linspace(0.05, 1, 30) ** 2}
    env = rl.envs.RandomWalk(19)
    with warnings.catch_warnings(action="ignore", category=rl.DivergenceWarning):  # the figure's very point
        return rl.sweep(AGENTS, env, grid=grid, runs=runs, episodes=10, metrics="rms_error", seed=0)


def draw(result: rl.SweepResult) -> Figure:
    figure, axes = plt.subplots(1, 3, figsize=(12, 3.6), sharey=True, layout="constrained")
    for ax, name in zip(axes, AGENTS, strict=True):
        rl.plots.parameter_study(result.select(agent=name), "alpha", ax=ax, confidence=None, marker=None)
        ax.set(title=name, ylim=(0.24, 0.55))
        ax.label_outer()
        ax.get_legend().remove()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
