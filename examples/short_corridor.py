"""REINFORCE in the short corridor (Figures 13.1 and 13.2): the best policy is random; a baseline helps."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

ENV = rl.envs.ShortCorridor(max_steps=1000)
BEST = -6 - 4 * np.sqrt(2)


def experiment(runs: int = 1000) -> dict[str, rl.SweepResult]:
    # It begins by going right one time in twenty.
    plain = rl.Reinforce(gamma=1, baseline=False, features=ENV.features, initial=np.log([[0.95, 0.05]]))
    steps = {f"alpha = 2^{power}": plain.fresh(alpha=2.0**power) for power in (-12, -13, -14)}
    baseline = {"with a baseline": plain.fresh(baseline=True, alpha=2**-9, beta=2**-6)}
    baseline["without"] = plain.fresh(alpha=2**-13)
    options = {"runs": runs, "episodes": 1000, "points": 100, "seed": 0}
    return {"step sizes": rl.sweep(steps, ENV, **options), "baseline": rl.sweep(baseline, ENV, **options)}


def draw(results: dict[str, rl.SweepResult]) -> Figure:
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
    for ax, result in zip(axes, results.values(), strict=True):
        result.plot(ax=ax).axhline(BEST, color="gray", linestyle="--")
        ax.set(ylim=(-90, -5))
        ax.label_outer()
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
