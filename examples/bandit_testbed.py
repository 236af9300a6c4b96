"""The ten-armed testbed (Figures 2.2 and 2.6): it pays to explore, and UCB explores best."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

STUDIES = {
    "epsilon-greedy (epsilon)": (rl.QLearning(gamma=0, alpha=None), {"epsilon": 2.0 ** np.arange(-7, -1)}),
    "UCB (c)": (rl.QLearning(gamma=0, alpha=None, explore=rl.UCB()), {"c": 2.0 ** np.arange(-4, 3)}),
    "gradient bandit (alpha)": (rl.GradientBandit(), {"alpha": 2.0 ** np.arange(-5, 3)}),
    "optimistic greedy (initial)": (
        rl.QLearning(gamma=0, alpha=0.1, epsilon=0),
        {"initial": 2.0 ** np.arange(-2, 3)},
    ),
}


def experiment(runs: int = 2000) -> dict[str, rl.SweepResult]:
    # Given the class, a sweep draws a bandit from each run's seed.
    common = {"env": rl.envs.Bandit, "runs": runs, "steps": 1000, "seed": 0}
    results = {
        name: rl.sweep(agent, grid=grid, metrics="reward", points=1, **common)
        for name, (agent, grid) in STUDIES.items()
    }
    results["curves"] = rl.sweep(
        rl.QLearning(gamma=0, alpha=None),
        grid={"epsilon": [0.1, 0.01, 0]},
        metrics=("reward", "optimal_action"),
        points=1000,
        **common,
    )
    return results


def draw(results: dict[str, rl.SweepResult]) -> Figure:
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
    results["curves"].plot("reward", left, linewidth=0.7)
    results["curves"].plot("optimal_action", middle, linewidth=0.7)
    for name in STUDIES:
        rl.plots.parameter_study(results[name], ax=right, label=name)
    right.set_xscale("log", base=2)
    right.set(xlabel="epsilon, c, alpha or initial value", ylim=(0.9, 1.55))
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
