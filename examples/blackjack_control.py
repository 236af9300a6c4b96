"""Blackjack (Figure 5.2): Monte Carlo with exploring starts finds the best play, near-ties aside."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import pyrltab as rl

ENV = rl.envs.Blackjack()


def experiment(episodes: int = 10_000_000) -> rl.MonteCarloControl:
    agent = rl.MonteCarloControl(gamma=1, alpha=None, exploring_starts=True, seed=0)
    agent.learn(ENV, episodes=episodes)
    return agent


def draw(agent: rl.MonteCarloControl) -> Figure:
    figure, axes = plt.subplot_mosaic(
        "ab;cd",
        figsize=(8, 6.4),
        width_ratios=(2, 3),
        per_subplot_kw={"bd": {"projection": "3d"}},
        layout="constrained",
    )
    for (flat, solid), usable_ace in (("ab", True), ("cd", False)):
        rl.plots.blackjack_policy(ENV, agent, usable_ace, ax=axes[flat])
        rl.plots.blackjack_surface(ENV, agent, usable_ace, ax=axes[solid])
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
