"""TD(0) beside hand-tuned Numba, and what each other prediction method costs in TD(0) steps."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numba_baseline
import numpy as np
from tasks import gym_tasks
from timing import GAMMA, geometric_mean, print_table, race

import pyrltab as rl

METHODS = {
    "Monte Carlo, first visit": partial(rl.MonteCarlo),
    "Monte Carlo, every visit": partial(rl.MonteCarlo, first_visit=False),
    "2-step TD": partial(rl.NStepTD, n=2),
    "512-step TD": partial(rl.NStepTD, n=512),
    **{f"Lambda-return({lam})": partial(rl.LambdaReturn, lam=lam) for lam in (0.5, 0.99)},
    **{
        f"TD({lam}), {trace}": partial(rl.TDLambda, lam=lam, trace=trace, alpha=0.01)
        for trace in ("accumulating", "dutch")
        for lam in (0.5, 0.99)
    },
}


def learned(make: Any, env: Any, steps: int) -> np.ndarray:
    agent = make(gamma=GAMMA, seed=0)
    agent.learn(env, steps=steps)
    return agent.v


def td_rows(steps: int) -> Iterator[list[str]]:
    ratios = []
    for task in gym_tasks():
        numba_baseline.run(numba_baseline.TD_ZERO, *task.tables, 10)
        run, sweep, peer = race(
            partial(learned, rl.TD, task.mdp, steps),
            partial(rl.sweep, rl.TD(gamma=GAMMA), task.mdp, runs=256, steps=steps // 64, threads=1),
            partial(numba_baseline.run, numba_baseline.TD_ZERO, *task.tables, steps),
        )
        exact = rl.evaluate(task.mdp, None, GAMMA).start_value
        assert abs(task.mdp.start @ run.result - exact) < 0.25 * max(abs(exact), 0.1), task.name
        ratios.append((peer.seconds / run.seconds, 4 * peer.seconds / sweep.seconds))
        yield [task.name, f"{steps / peer.seconds / 1e6:.0f}", *(f"{ratio:.2f}x" for ratio in ratios[-1])]
    yield [
        "**Geometric mean**",
        "",
        *(f"{geometric_mean(column):.2f}x" for column in zip(*ratios, strict=True)),
    ]


def cost_rows(envs: list[rl.MDP], steps: int) -> Iterator[list[str]]:
    for name, make in METHODS.items():
        times = [
            race(partial(learned, make, env, steps), partial(learned, rl.TD, env, steps)) for env in envs
        ]
        yield [name, *(f"{ours.seconds / td.seconds:.1f}" for ours, td in times)]


def main(quick: bool = False) -> None:
    steps = 1_000_000 if quick else 10_000_000
    header = ["Task", "Numba, millions of steps a second", "One run", "256 runs, one thread"]
    print_table("TD(0): speed over the Numba loop's", header, td_rows(steps))
    size = 10_000 if quick else 1_000_000
    envs = {
        "19-state walk": rl.envs.RandomWalk(19),
        "19 random states, episodes of 2,000": rl.envs.RandomMDP(19, 2, 2, termination=0.0005),
        f"{size:,} random states, episodes of 2,000": rl.envs.RandomMDP(size, 2, 2, termination=0.0005),
    }
    print_table("A step's cost in TD(0) steps", ["Method", *envs], cost_rows([*envs.values()], steps // 2))


if __name__ == "__main__":
    main()
