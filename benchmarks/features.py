"""Linear features beside Numba, and how often the manual's settings reach Gymnasium's thresholds."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium
import numba
import numba_features
import numpy as np
from tasks import random_task
from timing import print_table, race

import pyrltab as rl
from pyrltab.features import Fourier, Tiles
from pyrltab.schedules import Linear

POLE = {"low": [-2.4, -3, -0.21, -3.5], "high": [2.4, 3, 0.21, 3.5]}


def drive(lam: float, features: rl.features.Features, steps: int) -> Any:
    kind = partial(rl.SarsaLambda, lam=lam) if lam else rl.Sarsa
    agent = kind(gamma=1, alpha=0.3, epsilon=0, features=features, seed=0)
    return agent.learn("MountainCar-v0", steps=steps, max_steps=math.inf)


def compared(steps: int, theirs: float, ours: float) -> list[str]:
    return [f"{steps / theirs / 1e6:.1f}", f"{steps / ours / 1e6:.1f} ({theirs / ours:.2f}x)"]


def tile_rows(steps: int) -> Iterator[list[str]]:
    for lam in 0.0, 0.1, 0.5, 0.9, 0.99:
        sizes = (partial(drive, lam, Tiles(8, tiles), steps) for tiles in (8, 32, 128))
        theirs, ours, *finer = race(partial(numba_features.mountain_car, lam, steps), *sizes, rounds=5)
        lengths = f"{theirs.result[0] / theirs.result[1]:.0f}, {ours.result.lengths.mean():.0f}"
        rates = (f"{steps / each.seconds / 1e6:.1f}" for each in finer)
        yield [f"{lam:g}", *compared(steps, theirs.seconds, ours.seconds), lengths, *rates]


def beside_both(loop: Any, arguments: tuple[Any, ...], job: Any, steps: int) -> list[str]:
    """With fastmath, Numba may reorder and fuse its sums, which vectorises them."""
    reordered = numba.njit(loop.py_func, fastmath=True, error_model="numpy")
    plain, tuned, ours = race(partial(loop, *arguments, steps), partial(reordered, *arguments, steps), job)
    return [*compared(steps, plain.seconds, ours.seconds), f"{tuned.seconds / ours.seconds:.2f}x"]


def dense_rows(work: int) -> Iterator[list[str]]:
    task = random_task(150, 1, 2)
    for size in 10, 60, 500:
        X, steps = np.random.default_rng(0).normal(size=(150, size)), work // (size + 32)
        for lam in 0.0, 0.9:
            agent = (partial(rl.TDLambda, lam=lam) if lam else rl.TD)(gamma=1, alpha=0.01, features=X, seed=0)
            job = partial(agent.learn, task.mdp, steps=steps, max_steps=math.inf)
            arguments = *task.tables, X, 0.01 / agent.features.norm, lam
            yield [
                f"TD({lam:g}), a matrix of {size}",
                *beside_both(numba_features.dense_td, arguments, job, steps),
            ]
    for order in 3, 7, 15:
        steps = work // (20 * order * order)
        job = partial(drive, 0, Fourier(order), steps)
        yield [
            f"SARSA, Fourier order {order}",
            *beside_both(numba_features.fourier_car, (order, 0.3), job, steps),
        ]


def threshold_rows(steps: int, seeds: int) -> Iterator[list[str]]:
    for task, tiles in {
        "MountainCar-v0": Tiles(),
        "CartPole-v1": Tiles(**POLE),
        "Acrobot-v1": Tiles(),
    }.items():
        schedules = {"alpha": Linear(0.5, 0.01, steps), "epsilon": Linear(0.1, 0, steps * 4 // 5)}
        returns, threshold = [], gymnasium.spec(task).reward_threshold
        for seed in range(seeds):
            agent = rl.SarsaLambda(gamma=0.99, features=tiles, seed=seed, **schedules)
            (learning,) = race(partial(agent.learn, task, steps=steps), rounds=1)
            returns.append(rl.rollout(task, agent, episodes=100, seed=seed).returns.mean())
        reached = f"{np.count_nonzero(np.array(returns) >= threshold)} of {seeds}"
        yield [task, f"{threshold:g}", f"{np.median(returns):.0f}", reached, f"{learning.seconds:.2f} s"]


def main(quick: bool) -> None:
    header = ["lambda", "Numba", "8 x 8 tiles", "Steps an episode", "32 x 32", "128 x 128"]
    print_table("Tile-coded SARSA(lambda)", header, tile_rows(10**4 if quick else 5 * 10**6))
    print_table(
        "Dense features",
        ["Job", "Numba", "pyrltab", "Beside Numba with `fastmath`"],
        dense_rows(10**5 if quick else 3 * 10**8),
    )
    header = ["Task", "Threshold", "Median return", "Seeds that reach it", "A run"]
    print_table("Classic control", header, threshold_rows(*(1000, 2) if quick else (10**6, 30)))
