"""Regret: random exploration keeps losing at a steady rate, and directed exploration stops."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import pyrltab as rl

GREEDY = rl.QLearning(gamma=0, alpha=None)
STUDIES = {
    "Bernoulli arms": (
        rl.envs.BernoulliBandit,
        {"epsilon-greedy": GREEDY, "UCB": GREEDY.fresh(explore=rl.UCB(0.7)), "Thompson": rl.Thompson()},
        {"steps": 10_000},
    ),
    "Drifting arms": (
        rl.envs.DriftingBandit(),
        {"running mean": GREEDY, "alpha 0.1": GREEDY.fresh(alpha=0.1)},
        {"steps": 10_000},
    ),
    "RiverSwim": (
        rl.envs.RiverSwim(),
        {
            "epsilon-greedy": rl.QLearning(gamma=0.95),
            "PSRL": rl.PSRL(horizon=20),
            "UCBVI": rl.UCBVI(horizon=20),
        },
        {"episodes": 2000},
    ),
}


def experiment(runs: int = 200) -> dict[str, rl.SweepResult]:
    return {
        name: rl.sweep(agents, env, runs=runs, points=200, metrics="cumulative_regret", seed=0, **budget)
        for name, (env, agents, budget) in STUDIES.items()
    }


def draw(results: dict[str, rl.SweepResult]) -> Figure:
    figure, axes = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
    for ax, (name, result) in zip(axes, results.items(), strict=True):
        result.plot(ax=ax).set(title=name)
    axes[2].set(ylim=(0, 400))
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
