"""n-step TD on the 19-state walk (Figure 7.2): a middling n learns fastest."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl


def experiment(runs: int = 100) -> rl.SweepResult:
    grid = {"n": 2 ** np.arange(10), "alpha": np.linspace(0.05, 1, 30) ** 2}
    env = rl.envs.RandomWalk(19)
    return rl.sweep(rl.NStepTD(gamma=1), env, grid=grid, runs=runs, episodes=10, metrics="rms_error", seed=0)


def draw(result: rl.SweepResult) -> Figure:
    figure, ax = plt.subplots(figsize=(6.5, 3.8), layout="constrained")
    rl.plots.parameter_study(result, "alpha", ax=ax, confidence=None, marker=None).set_ylim(0.25, 0.55)
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
