"""Bases on the 1000-state walk (Figures 9.5 and 9.10): cosines beat powers, and many tilings beat one."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import pyrltab as rl
from pyrltab.features import Fourier, Polynomial, Tiles

ENV = rl.envs.RandomWalk(1000, jump=100)


def experiment(runs: int = 30, episodes: int = 5000) -> dict[str, rl.SweepResult]:
    def sweep(alpha: float, features: dict[str, rl.features.Features]) -> rl.SweepResult:
        agent, grid = rl.MonteCarlo(gamma=1, alpha=alpha, first_visit=False), {"features": features}
        options = {"runs": runs, "episodes": episodes, "points": 50, "seed": 0}
        return rl.sweep(agent, ENV, grid=grid, metrics="value_error", **options)

    return {
        "polynomial": sweep(1e-4, {f"order {order}": Polynomial(order, norm=1) for order in (5, 10, 20)}),
        "Fourier": sweep(5e-5, {f"order {order}": Fourier(order, norm=1) for order in (5, 10, 20)}),
        "tiles": sweep(1e-4, {"one tiling": Tiles(1, 5), "50 tilings": Tiles(50, 5)}),
    }


def draw(results: dict[str, rl.SweepResult]) -> Figure:
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
    results["polynomial"].plot(ax=left, label="polynomial", linestyle="--")
    results["Fourier"].plot(ax=left, label="Fourier")
    results["tiles"].plot(ax=right)
    right.set(ylim=(0, 0.45), ylabel="")
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
