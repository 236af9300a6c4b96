"""The blocking and shortcut mazes (Figures 8.4 and 8.5): a bonus for untried actions finds a change."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

# The wall before and after the change, the steps with each, the planning steps and the bonus.
MAZES = {
    "Blocking maze": (("########.", ".########"), (1000, 2000), 10, 1e-4),
    "Shortcut maze": ((".########", ".#######."), (3000, 3000), 50, 1e-3),
}


def maze(wall: str) -> rl.MDP:
    rows = ["........G", ".........", ".........", wall, ".........", "...S....."]
    return rl.envs.GridWorld(rows, step_reward=0, rewards={"G": 1})


def goals(agent: rl.DynaQ, mazes: list[rl.MDP], steps: tuple[int, int]) -> np.ndarray:
    """The goals reached so far, at each step."""
    logs = [agent.learn(env, steps=n, record=True).experience for env, n in zip(mazes, steps, strict=True)]
    return np.concatenate([log.reward for log in logs]).cumsum()


def experiment(runs: int = 50) -> dict[str, dict[str, np.ndarray]]:
    curves = {}
    for title, (walls, steps, planning_steps, kappa) in MAZES.items():
        mazes = [maze(wall) for wall in walls]
        agent = rl.DynaQ(gamma=0.95, alpha=1, planning_steps=planning_steps, model="last")
        curves[title] = {
            name: np.mean(
                [goals(agent.fresh(bonus=bonus, seed=seed), mazes, steps) for seed in range(runs)], 0
            )
            for name, bonus in {"Dyna-Q+": kappa, "Dyna-Q": 0}.items()
        }
    return curves


def draw(curves: dict[str, dict[str, np.ndarray]]) -> Figure:
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    for ax, (title, lines) in zip(axes, curves.items(), strict=True):
        for name, line in lines.items():
            ax.plot(line, label=name)
        ax.axvline(MAZES[title][1][0], color="grey", linestyle="--", label="the wall changes")
        ax.set(title=title, xlabel="steps", ylabel="goals reached")
        ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
