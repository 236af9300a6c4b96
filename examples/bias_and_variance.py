"""From TD(0) to Monte Carlo: as lambda grows, bias falls and variance rises, so the error dips between."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

ENV = rl.envs.RandomWalk(19)


def experiment(runs: int = 1000) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    lams = np.append(np.linspace(0, 0.8, 9), np.linspace(0.82, 1, 10))
    agent = rl.LambdaReturn(gamma=1, alpha=0.1)
    result = rl.sweep(
        agent, ENV, grid={"lam": lams}, runs=runs, episodes=20, points=1, keep_tables=True, seed=0
    )
    by_state = result.bias_variance(rl.evaluate(ENV, None, gamma=1).v)
    parts = {
        "squared bias": by_state.bias**2,
        "variance": by_state.variance,
        "mean squared error": by_state.mse,
    }
    return lams, {name: part[:, ~ENV.terminal].mean(axis=1) for name, part in parts.items()}


def draw(outcome: tuple[np.ndarray, dict[str, np.ndarray]]) -> Figure:
    lams, parts = outcome
    figure, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    for (name, part), color in zip(parts.items(), rl.plots.COLORS, strict=False):
        ax.plot(lams, part, "o-", markersize=3, label=name, color=color)
    ax.set(xlabel="lambda, from TD(0) to Monte Carlo", ylabel="mean over states, after 20 episodes")
    ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
