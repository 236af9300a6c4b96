"""Parameter recovery: simulate subjects whose parameters are known, and fit each one's choices."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

MODEL = rl.QLearning(gamma=0, explore=rl.Softmax())
TASK = rl.envs.DriftingBandit(3, drift=0.1, std=0.3)


def experiment(subjects: int = 100) -> tuple[dict[str, np.ndarray], rl.Fit]:
    random = np.random.default_rng(0)
    truth = {"alpha": random.uniform(0.1, 0.8, subjects), "temperature": random.uniform(0.2, 0.8, subjects)}
    logs = {
        seed: MODEL.fresh(alpha=alpha, temperature=temperature, seed=seed)
        .learn(TASK, steps=200, record=True)
        .experience
        for seed, (alpha, temperature) in enumerate(zip(*truth.values(), strict=True))
    }
    with warnings.catch_warnings(action="ignore", category=rl.FitWarning):  # a few end on a bound
        return truth, rl.fit(MODEL, logs, list(truth))


def draw(outcome: tuple[dict[str, np.ndarray], rl.Fit]) -> Figure:
    (truth, fit), (figure, axes) = outcome, plt.subplots(1, 2, figsize=(8.5, 4), layout="constrained")
    for ax, name in zip(axes, truth, strict=True):
        ax.errorbar(truth[name], fit.params[name], fit.standard_errors[name], fmt=".", elinewidth=0.5)
        ax.axline((0, 0), slope=1, color="gray", linestyle=":")
        ax.set(xlabel=f"true {name}", ylabel="estimate, with its standard error", xlim=(0, 1), ylim=(0, 1.2))
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
