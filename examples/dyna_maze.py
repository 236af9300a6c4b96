"""The Dyna maze (Figure 8.2): planning finds the way in a few episodes."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import pyrltab as rl

ENV = rl.envs.DynaMaze()


def experiment(runs: int = 30) -> rl.SweepResult:
    agent, grid = rl.DynaQ(gamma=0.95, alpha=0.1, epsilon=0.1), {"planning_steps": [0, 5, 50]}
    return rl.sweep(agent, ENV, grid=grid, runs=runs, episodes=50, metrics="length", keep_tables=True, seed=0)


def draw(result: rl.SweepResult) -> Figure:
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    result.plot(ax=left).set(xlim=(2, 50), ylim=(0, 900))
    q = result.select(planning_steps=50).tables.mean(axis=0)
    rl.plots.value_map(ENV, q.max(axis=1), q.argmax(axis=1), ax=right).set_title(
        "50 planning steps, mean table"
    )
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
