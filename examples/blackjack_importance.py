"""Blackjack (Figure 5.3): weighted importance sampling errs less than ordinary, from few episodes."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

GAME = rl.envs.Blackjack()
POLICY = GAME.policy_from(lambda total, dealer, usable_ace: total < 20)
ENV = GAME.replace(start={(13, 2, 1): 1})  # 13 with a usable ace, against a 2


def experiment(runs: int = 100) -> rl.SweepResult:
    return rl.sweep(
        rl.MonteCarlo(gamma=1, policy=POLICY, behavior=np.full((ENV.n_states, 2), 0.5)),
        ENV,
        grid={"importance": ["ordinary", "weighted"]},
        runs=runs,
        episodes=10_000,
        points=np.geomspace(1, 10_000, 100).round(),
        metrics="estimate",
        seed=0,
    )


def draw(result: rl.SweepResult) -> Figure:
    figure, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    errors = result.bias_variance(rl.evaluate(ENV, POLICY, gamma=1).start_value).mse
    for name, error, color in zip(result.axes["importance"], errors, rl.plots.COLORS, strict=False):
        ax.semilogx(result.x, error, label=name, color=color)
    ax.set(xlabel="episodes", ylabel="mean squared error")
    ax.legend(title="importance sampling", frameon=False)
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
