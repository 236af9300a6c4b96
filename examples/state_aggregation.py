"""State aggregation on the 1000-state walk (Figures 9.1 and 9.2): TD settles further from the truth."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

ENV = rl.envs.RandomWalk(1000, jump=100)


def groups(count: int) -> rl.features.Aggregate:
    return rl.features.Aggregate([-1, *np.arange(1000) * count // 1000, -1])  # the two ends are worth 0


def experiment(episodes: int = 100_000, runs: int = 100) -> tuple[dict[str, np.ndarray], rl.SweepResult]:
    agents = {
        "Monte Carlo": rl.MonteCarlo(gamma=1, alpha=2e-5, first_visit=False, features=groups(10), seed=0),
        "TD": rl.TD(gamma=1, alpha=2e-4, features=groups(10), seed=0),
    }
    for agent in agents.values():
        agent.learn(ENV, episodes=episodes)
    grid = {"n": [1, 2, 4, 8, 16, 32, 64, 128], "alpha": np.linspace(0.05, 1, 30) ** 2}
    n_step = rl.NStepTD(gamma=1, features=groups(20))
    study = rl.sweep(n_step, ENV, grid=grid, runs=runs, episodes=10, metrics="rms_error", seed=0)
    return {name: agent.v for name, agent in agents.items()}, study


def draw(outcome: tuple[dict[str, np.ndarray], rl.SweepResult]) -> Figure:
    figure, axes = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
    (learned, study), states = outcome, np.arange(1, 1001)
    for ax, (name, values) in zip(axes, learned.items(), strict=False):
        ax.plot(states, rl.evaluate(ENV, None, 1).v[states], color="gray", label="true value")
        ax.plot(states, values[states], color=rl.plots.COLORS[0], label=name)
        ax.set(xlabel="state", title=name)
    share = axes[0].twinx()
    share.fill_between(states, rl.stationary(ENV, None)[states], color="gray", alpha=0.3, linewidth=0)
    share.set(ylabel="share of the time", ylim=(0, 0.014))
    rl.plots.parameter_study(study, "alpha", ax=axes[2], confidence=None, marker=None)
    axes[2].set(title="n-step TD, 20 groups", ylim=(0.25, 0.55))
    axes[2].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
