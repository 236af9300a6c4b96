"""Linear features beside Numba, and how often the manual's settings reach Gymnasium's thresholds."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium
import numba_features
import numpy as np
from timing import print_table, race

import pyrltab as rl
from pyrltab.features import Fourier, Tiles
from pyrltab.schedules import Linear

POLE = {"low": [-2.4, -3, -0.21, -3.5], "high": [2.4, 3, 0.21, 3.5]}


def drive(lam: float, features: rl.features.Features, steps: int) -> Any:
    kind = partial(rl.SarsaLambda, lam=lam) if lam else rl.Sarsa
    agent = kind(gamma=1, alpha=0.3, epsilon=0, features=features, seed=0)
    return agent.learn("MountainCar-v0", steps=steps, max_steps=math.inf)


def compared(steps: int, numba: float, ours: float) -> list[str]:
    return [f"{steps / numba / 1e6:.1f}", f"{steps / ours / 1e6:.1f} ({numba / ours:.2f}x)"]


def tile_rows(steps: int) -> Iterator[list[str]]:
    for lam in 0.0, 0.1, 0.5, 0.9, 0.99:
        sizes = (partial(drive, lam, Tiles(8, tiles), steps) for tiles in (8, 32, 128))
        numba, ours, *finer = race(partial(numba_features.mountain_car, lam, steps), *sizes)
        lengths = f"{numba.result[0] / numba.result[1]:.0f}, {ours.result.lengths.mean():.0f}"
        rates = (f"{steps / each.seconds / 1e6:.1f}" for each in finer)
        yield [f"{lam:g}", *compared(steps, numba.seconds, ours.seconds), lengths, *rates]


def dense_rows(work: int) -> Iterator[list[str]]:
    walk = rl.envs.RandomWalk(200, jump=20)
    for size in 8, 64, 512:
        X, steps = np.random.default_rng(0).normal(size=(202, size)), work // (size + 32)
        for lam in 0.0, 0.9:
            agent = (partial(rl.TDLambda, lam=lam) if lam else rl.TD)(gamma=1, alpha=0.01, features=X, seed=0)
            numba, ours = race(
                partial(numba_features.dense_walk, X, 20, 0.01 / agent.features.norm, lam, steps),
                partial(agent.learn, walk, steps=steps),
            )
            yield [f"TD({lam:g}), a matrix of {size}", *compared(steps, numba.seconds, ours.seconds)]
    for order in 3, 7, 15:
        steps = work // (20 * order * order)
        numba, ours = race(
            partial(numba_features.fourier_car, order, 0.3, steps), partial(drive, 0, Fourier(order), steps)
        )
        yield [f"SARSA, Fourier order {order}", *compared(steps, numba.seconds, ours.seconds)]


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
    print_table("Dense features", ["Job", "Numba", "pyrltab"], dense_rows(10**5 if quick else 3 * 10**8))
    header = ["Task", "Threshold", "Median return", "Seeds that reach it", "A run"]
    print_table("Classic control", header, threshold_rows(*(1000, 2) if quick else (10**6, 30)))
