"""Maximisation bias (Figure 6.5): noise lures Q-learning left, and Double Q-learning far less."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import pyrltab as rl

AGENTS = {"Q-learning": rl.QLearning(gamma=1), "Double Q-learning": rl.DoubleQLearning(gamma=1)}


def experiment(runs: int = 10_000) -> rl.SweepResult:
    env = rl.envs.MaximizationBias()
    return rl.sweep(AGENTS, env, runs=runs, episodes=300, metrics="length", keep_curves=False, seed=0)


def draw(result: rl.SweepResult) -> Figure:
    figure, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    result.plot(ax=ax)
    # An episode takes two steps if it goes left, and otherwise one.
    ax.axhline(1.05, color="0.4", linestyle="--", linewidth=1)
    ax.set_yticks([1.05, 1.25, 1.5, 1.75, 2], ["5%", "25%", "50%", "75%", "100%"])
    ax.set(ylabel="episodes that go left", ylim=(1, 2))
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
