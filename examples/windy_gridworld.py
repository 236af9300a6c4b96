"""The windy gridworld (Example 6.5): SARSA reaches the goal ever more quickly."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

ENV = rl.envs.WindyGridWorld()


def experiment(steps: int = 8000) -> tuple[rl.Sarsa, rl.History]:
    agent = rl.Sarsa(gamma=1, alpha=0.5, epsilon=0.1, seed=0)
    return agent, agent.learn(ENV, steps=steps)


def draw(outcome: tuple[rl.Sarsa, rl.History]) -> Figure:
    agent, history = outcome
    figure, (left, right) = plt.subplots(1, 2, figsize=(9.5, 3.6), width_ratios=(2, 3), layout="constrained")
    left.plot(history.lengths.cumsum(), np.arange(history.episodes) + 1, color=rl.plots.COLORS[0])
    left.set(xlabel="steps", ylabel="episodes")
    rl.plots.value_map(ENV, agent, agent, ax=right)
    right.set_xticks(range(10), ENV.wind)
    right.set_xlabel("wind")
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
