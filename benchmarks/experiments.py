"""Sweeps: the gallery, many short runs beside few long ones, and two Dask workers beside one.

python benchmarks/experiments.py [--quick] [gallery] [short-runs] [dask]
"""

import runpy
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import GAMMA, GYM_TASKS, print_table, race

import pyrltab as rl

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
AGENT = rl.QLearning(gamma=GAMMA)

Row = tuple[str, str, str]


def gallery(quick: bool) -> Iterator[Row]:
    seconds, outcomes = {}, {}
    for name, path in runpy.run_path(str(EXAMPLES / "gallery.py"))["SCRIPTS"].items():
        if not (quick and name == "cliff_step_sizes"):
            [(seconds[name], outcomes[name])] = race(runpy.run_path(str(path))["experiment"], rounds=1)
    assert outcomes["cliff_walking"].best(over="last") == {"agent": "SARSA"}
    assert quick or outcomes["cliff_step_sizes"]["interim"].best()["agent"] == "Expected SARSA"
    yield (
        f"The gallery's {len(seconds)} examples, drawing aside",
        f"{sum(seconds.values()):.1f} s",
        "60 s; aim for 15",
    )
    for name in sorted(seconds, key=seconds.__getitem__, reverse=True)[:3]:
        yield f"of which {name}", f"{seconds[name]:.1f} s", ""


def step_seconds(env: rl.MDP, **request: Any) -> float:
    """The best of three on one thread, checked against a single agent."""
    [(seconds, result)] = race(partial(rl.sweep, AGENT, env, seed=0, threads=1, metrics="reward", **request))
    budget = {name: request[name] for name in request.keys() & {"steps", "episodes"}}
    history = AGENT.fresh(seed=int(result.seeds[-1])).learn(env, **budget)
    assert history.steps == result.run_steps[-1]
    if "steps" in budget:
        assert np.isclose(history.mean_reward, result.curves["reward"][-1].mean())
    return seconds / int(result.steps)


def short_runs(quick: bool) -> Iterator[Row]:
    total = 4_000_000 if quick else 32_000_000
    for name, gym_id in GYM_TASKS.items():
        env = rl.MDP.from_gymnasium(gym_id)
        long = step_seconds(env, runs=32, steps=total // 32)
        for label, request in {
            "1,000 steps, 10 points": {"runs": total // 1000, "steps": 1000, "points": 10},
            "1,000 steps, 100 points": {"runs": total // 1000, "steps": 1000},
            "20 episodes, 20 points": {"runs": total // 2000, "episodes": 20},
        }.items():
            short = step_seconds(env, **request)
            yield (
                f"{name}: a step in runs of {label}, against 32 long runs",
                f"{short / long:.2f}x ({short * 1e9:.1f} ns, {long * 1e9:.1f} ns)",
                "at most 2x",
            )


def dask(quick: bool) -> Iterator[Row]:
    from distributed import Client, LocalCluster

    env, request = rl.envs.CliffWalking(), {"steps": 100_000, "seed": 0, "keep_curves": False}
    probe = rl.sweep(AGENT, env, runs=1024, threads=1, **request)
    runs, results = int(1024 * (2 if quick else 10) / probe.seconds), []
    for workers in (1, 2):
        loopback = {"host": "127.0.0.1", "dashboard_address": None}
        with (
            LocalCluster(n_workers=workers, threads_per_worker=1, **loopback) as cluster,
            Client(cluster) as client,
        ):
            rl.sweep(AGENT, env, runs=256, executor=client, **request)  # the workers import pyrltab
            results.append(rl.sweep(AGENT, env, runs=runs, executor=client, **request))
    one, two = results
    assert np.array_equal(one.mean(), two.mean())
    figure = f"{one.seconds / two.seconds:.2f}x ({two.seconds:.1f} s, {one.seconds:.1f} s)"
    yield "Two Dask workers, against one", figure, "at least 1.7x"


PARTS = {"gallery": gallery, "short-runs": short_runs, "dask": dask}


def main(quick: bool = False, parts: tuple[str, ...] = tuple(PARTS)) -> None:
    print_table(
        "Sweeps", ("Job", "Measured", "Target"), (row for part in parts for row in PARTS[part](quick))
    )


if __name__ == "__main__":
    main("--quick" in sys.argv, tuple(part for part in PARTS if part in sys.argv) or tuple(PARTS))
