"""The gradient bandit (Figure 2.5): when every arm pays about 4, it needs its baseline."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl


def generous_bandit(seed: int) -> rl.MDP:
    return rl.envs.Bandit(means=np.random.default_rng(seed).normal(4, 1, 10))


def experiment(runs: int = 2000) -> rl.SweepResult:
    grid = {"baseline": [True, False], "alpha": [0.1, 0.4]}
    return rl.sweep(
        rl.GradientBandit(),
        generous_bandit,
        grid=grid,
        runs=runs,
        steps=1000,
        metrics="optimal_action",
        seed=0,
    )


def draw(result: rl.SweepResult) -> Figure:
    figure, ax = plt.subplots(figsize=(6.5, 4), layout="constrained")
    result.plot(ax=ax).set(ylim=(0, 1))
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
