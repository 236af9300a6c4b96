"""Blackjack (Figure 5.1): Monte Carlo values of sticking only on 20 or 21."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

ENV = rl.envs.Blackjack()
POLICY = ENV.policy_from(lambda total, dealer, usable_ace: total < 20)


def experiment(episodes: int = 500_000) -> dict[int, np.ndarray]:
    agent = rl.MonteCarlo(gamma=1, policy=POLICY, seed=0)
    agent.learn(ENV, episodes=10_000)
    early = agent.v
    agent.learn(ENV, episodes=episodes - 10_000)
    return {10_000: early, episodes: agent.v}


def draw(values: dict[int, np.ndarray]) -> Figure:
    figure, axes = plt.subplots(2, 2, figsize=(8, 6.4), subplot_kw={"projection": "3d"}, layout="constrained")
    for column, (episodes, v) in zip(axes.T, values.items(), strict=True):
        for ax, usable_ace in zip(column, (True, False), strict=True):
            rl.plots.blackjack_surface(ENV, v, usable_ace, ax=ax)
            ax.set_title(f"{ax.get_title()}, {episodes:,} episodes")
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
