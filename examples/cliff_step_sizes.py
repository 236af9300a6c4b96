"""The cliff over alpha (Figure 6.3): Expected SARSA is best at every step size, early and late."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

AGENTS = {
    "SARSA": rl.Sarsa(gamma=1),
    "Q-learning": rl.QLearning(gamma=1),
    "Expected SARSA": rl.ExpectedSarsa(gamma=1),
}


def experiment(runs: int = 50_000, late_episodes: int = 100_000) -> dict[str, rl.SweepResult]:
    common = {"grid": {"alpha": np.arange(1, 11) / 10}, "points": 1, "keep_curves": False, "seed": 0}
    return {
        "interim": rl.sweep(AGENTS, rl.envs.CliffWalking(), runs=runs, episodes=100, **common),
        "asymptotic": rl.sweep(AGENTS, rl.envs.CliffWalking(), runs=10, episodes=late_episodes, **common),
    }


def draw(results: dict[str, rl.SweepResult]) -> Figure:
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    for ax, (name, result) in zip(axes, results.items(), strict=True):
        rl.plots.parameter_study(result, ax=ax).set(title=f"{name}, {result.runs:,} runs", ylim=(-160, 0))
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
