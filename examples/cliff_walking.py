"""The cliff (Example 6.6): Q-learning finds the shortest path, and SARSA earns more on a safer one."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import pyrltab as rl

ENV = rl.envs.CliffWalking()
AGENTS = {"SARSA": rl.Sarsa(gamma=1, alpha=0.5), "Q-learning": rl.QLearning(gamma=1, alpha=0.5)}


def experiment(runs: int = 1000) -> rl.SweepResult:
    return rl.sweep(AGENTS, ENV, runs=runs, episodes=500, keep_tables=True, seed=0)


def draw(result: rl.SweepResult) -> Figure:
    figure, axes = plt.subplot_mosaic("ab;ac", figsize=(10, 4), width_ratios=(4, 5), layout="constrained")
    result.plot(ax=axes["a"], linewidth=1).set_ylim(-100, 0)
    for name, q, panel in zip(AGENTS, result.tables.mean(axis=1), "bc", strict=True):
        rl.plots.value_map(ENV, q.max(axis=1), q.argmax(axis=1), ax=axes[panel]).set_title(
            f"{name}, mean table"
        )
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
