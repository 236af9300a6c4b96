"""Jack's car rental (Figure 4.2): policy iteration moves cars toward the busier site."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl


def experiment() -> tuple[rl.MDP, rl.Solution]:
    env = rl.envs.CarRental()
    return env, rl.solve(env, gamma=0.9, method="policy-iteration")


def draw(outcome: tuple[rl.MDP, rl.Solution]) -> Figure:
    env, solution = outcome
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    moved = np.array(env.actions)[solution.policy]
    rl.plots.value_map(env, moved, ax=left, label="cars moved to the second site")
    rl.plots.value_map(env, solution, ax=right)
    for ax in (left, right):
        ax.set(xlabel="cars at the second site", ylabel="cars at the first site", ylim=(-0.5, 20.5))
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
