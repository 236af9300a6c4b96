"""Monte Carlo beside TD: with features TD settles sooner, but in a worse place, or even diverges."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

WALK = rl.envs.RandomWalk(1000, jump=100)
GROUPS = rl.features.Aggregate([-1, *np.arange(1000) // 100, -1])


def resting_error(lam: float) -> float:
    """Of the point where TD(lam) comes to rest. At 1 that is Monte Carlo's, the best possible."""
    gaps = rl.td_fixed_point(WALK, None, GROUPS, 1, lam=lam).v - rl.evaluate(WALK, None, 1).v
    return float(np.sqrt(rl.stationary(WALK, None) @ gaps**2))


def experiment(
    runs: int = 100, episodes: int = 10_000, lambdas: int = 21
) -> tuple[rl.SweepResult, list[float], rl.SweepResult]:
    def falling(start: float) -> rl.schedules.Schedule:
        return rl.schedules.Polynomial(start, scale=30, by="episode")

    agents = {
        "Monte Carlo": rl.MonteCarlo(gamma=1, alpha=falling(0.005), first_visit=False, features=GROUPS),
        "TD": rl.TD(gamma=1, alpha=falling(0.2), features=GROUPS),
    }
    points = np.unique(np.geomspace(1, episodes, 40).round().astype(int))
    options = {"runs": runs, "metrics": "value_error", "seed": 0}
    on_policy = rl.sweep(agents, WALK, episodes=episodes, points=points, **options)

    star = rl.envs.Baird(max_steps=100)
    shared = {"gamma": 0.99, "alpha": 0.01, "features": star.features, "initial": star.initial}
    shared |= {"policy": star.target, "behavior": star.behavior}
    agents = {"TD": rl.TD(**shared), "TDC": rl.TDC(**shared)}
    off_policy = rl.sweep(agents, star, steps=5000, **options)
    return on_policy, [resting_error(lam) for lam in np.linspace(0, 1, lambdas)], off_policy


def draw(outcome: tuple[rl.SweepResult, list[float], rl.SweepResult]) -> Figure:
    figure, (learning, resting, star) = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
    on_policy, errors, off_policy = outcome
    on_policy.plot(ax=learning)
    for error, color in zip((errors[-1], errors[0]), rl.plots.COLORS, strict=False):
        learning.axhline(error, color=color, linestyle=":")
    learning.set(xscale="log", ylim=(0, 0.45), title="the walk in ten groups")
    resting.plot(np.linspace(0, 1, len(errors)), errors, color=rl.plots.COLORS[2])
    resting.set(xlabel="lambda (1 is Monte Carlo)", ylim=(0, 0.13), title="the error where TD(lambda) rests")
    off_policy.plot(ax=star).set(yscale="log", title="off-policy, on Baird's example")
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
