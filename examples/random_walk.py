"""The random walk (Example 6.2, Figure 6.2): TD beats Monte Carlo, both online and in batch."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import pyrltab as rl

ENV = rl.envs.RandomWalk(5)


def experiment(runs: int = 100) -> dict[str, rl.SweepResult]:
    td = rl.TD(gamma=1, initial=0.5)
    monte_carlo = rl.MonteCarlo(gamma=1, initial=0.5, first_visit=False)
    common = {"runs": runs, "episodes": 100, "seed": 0}
    return {
        "TD": rl.sweep(td, ENV, grid={"alpha": [0.05, 0.1, 0.15]}, metrics="rms_error", **common),
        "MC": rl.sweep(
            monte_carlo, ENV, grid={"alpha": [0.01, 0.02, 0.03, 0.04]}, metrics="rms_error", **common
        ),
        "batch": rl.sweep_batch(ENV, gamma=1, initial=0.5, first_visit=False, **common),
    }


def draw(results: dict[str, rl.SweepResult]) -> Figure:
    figure, (online, batch) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    results["TD"].plot(ax=online, label="TD")
    results["MC"].plot(ax=online, label="MC", linestyle="--")
    results["batch"].plot(ax=batch)
    online.set(title="online", ylim=(0, 0.25))
    batch.set(title="batch", ylim=(0, 0.25))
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
