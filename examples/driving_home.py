"""Driving home (Example 6.1): Monte Carlo corrects toward the outcome, and TD toward the next guess."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

TRIP = rl.envs.driving_home()
MINUTES_TO_GO = np.array([30, 35, 15, 10, 3, 0])


def experiment() -> dict[str, np.ndarray]:
    """The change that each method makes to each prediction, with a step size of 1."""
    agents = {
        "Monte Carlo": rl.MonteCarlo(gamma=1, alpha=1, initial=MINUTES_TO_GO),
        "TD": rl.TD(gamma=1, alpha=1, initial=MINUTES_TO_GO),
    }
    return {name: agent.replay(TRIP).v - MINUTES_TO_GO for name, agent in agents.items()}


def draw(changes: dict[str, np.ndarray]) -> Figure:
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
    places, totals = np.arange(6), np.append(0, TRIP.reward.cumsum()) + MINUTES_TO_GO
    for ax, (name, change) in zip(axes, changes.items(), strict=True):
        ax.plot(places, totals, "o-", color=rl.plots.COLORS[0])
        ax.quiver(
            places,
            totals,
            0 * change,
            change,
            angles="xy",
            scale_units="xy",
            scale=1,
            minlength=0,
            color=rl.plots.COLORS[1],
        )
        ax.set_xticks(places, TRIP.states, rotation=25, ha="right")
        ax.set(title=f"changes made by {name}", xlabel="situation")
    axes[0].set_ylabel("predicted total minutes")
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
