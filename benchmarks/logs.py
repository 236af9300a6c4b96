"""Logged data: speed and memory beside pandas and Numba, and the estimators' error and coverage.

python benchmarks/logs.py [--quick] [file] [replay] [bootstrap] [estimators]
"""

import itertools
import multiprocessing
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import print_table, race

import pyrltab as rl

N_STATES, ACTIONS = 1000, ["discharge", "refer", "treat", "wait"]
METHODS = ["model-based", "doubly-robust", "weighted", "per-decision", "ordinary"]

Row = tuple[str, ...]


def random_walks(rows: int, episode_length: int = 100) -> rl.Experience:
    """Episodes on a ring of named states, logged by a uniform policy."""
    random = np.random.default_rng(0)
    path = np.cumsum(random.integers(5, size=rows + 1)) % N_STATES
    return rl.Experience.from_arrays(
        path[:-1],
        random.integers(len(ACTIONS), size=rows),
        random.normal(size=rows).round(2),
        path[1:],
        np.arange(1, rows + 1) % episode_length == 0,
        states=[f"state_{state:04}" for state in range(N_STATES)],
        actions=ACTIONS,
        behavior_probability=np.full(rows, 1 / len(ACTIONS)),
    )


def model_by_pyrltab(path: Path) -> tuple[int, float]:
    outcomes = rl.Experience.from_table(path).to_mdp().outcomes
    return len(outcomes.reward), float(outcomes.probability @ outcomes.reward)


def model_by_pandas(path: Path) -> tuple[int, float]:
    import pandas as pd

    rows = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    outcomes = rows.groupby(["state", "action", "next_state", "terminated"])["reward"].agg(["size", "mean"])
    probability = outcomes["size"] / outcomes.groupby(["state", "action"])["size"].transform("sum")
    return len(outcomes), float(probability @ outcomes["mean"])


def measure(job: Callable[[Path], Any], path: Path) -> tuple[float, Any, float]:
    """Seconds, result and peak megabytes, in a process that has done nothing else."""
    [(seconds, result)] = race(partial(job, path))
    status = Path("/proc/self/status")  # getrusage would report the parent's peak
    peak = float(status.read_text().split("VmHWM:")[1].split()[0]) / 1024 if status.exists() else np.nan
    return seconds, result, peak


def file_to_model(rows: int) -> Iterator[Row]:
    import polars as pl

    for size, kind in ((rows // 10, "CSV"), (rows, "CSV"), (rows, "Parquet")):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"log.{kind.lower()}")
            frame = pl.DataFrame(random_walks(size).to_columns()).drop("truncated", "behavior_probability")
            (frame.write_csv if kind == "CSV" else frame.write_parquet)(path)
            runs = []
            for job in (model_by_pyrltab, model_by_pandas):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    runs.append(pool.submit(measure, job, path).result())
        (ours, our_model, our_peak), (theirs, their_model, their_peak) = runs
        np.testing.assert_allclose(our_model, their_model)
        yield (
            f"{kind} to model, {size:,} rows",
            f"{ours:.2f} s",
            f"pandas {theirs:.2f} s",
            f"{theirs / ours:.1f}x",
        )
        peaks = f"{our_peak:.0f} MB", f"pandas {their_peak:.0f} MB"
        yield "Its peak memory", *peaks, f"{their_peak / our_peak:.1f}x"


def replay(rows: int) -> Iterator[Row]:
    import numba

    @numba.njit
    def q_learning(state: Any, action: Any, reward: Any, next_state: Any, terminated: Any) -> Any:
        q = np.zeros((N_STATES, 4))
        for row in range(len(state)):
            following = q[next_state[row]]
            best = max(following[0], following[1], following[2], following[3])
            target = reward[row] + (0.0 if terminated[row] else 0.99 * best)
            q[state[row], action[row]] += 0.1 * (target - q[state[row], action[row]])
        return q

    def by_pyrltab(log: rl.Experience) -> Any:
        agent = rl.QLearning(gamma=0.99, alpha=0.1)
        agent.replay(log)
        return agent.q

    for size in (rows // 10, rows):
        log = random_walks(size)
        columns = log.state, log.action, log.reward, log.next_state, log.terminated
        (theirs, expected), (ours, q) = race(partial(q_learning, *columns), partial(by_pyrltab, log))
        np.testing.assert_allclose(q, expected, atol=1e-9)
        speeds = f"{size / ours / 1e6:.0f}M rows/s", f"Numba {size / theirs / 1e6:.0f}M rows/s"
        yield f"Q-learning replay, {size:,} rows", *speeds, f"{theirs / ours:.1f}x"


def bootstrap(rows: int) -> Iterator[Row]:
    policy = np.tile([0.26, 0.24, 0.26, 0.24], (N_STATES, 1))

    def by_numpy(log: rl.Experience) -> tuple[float, Any]:
        weights = (policy[log.state, log.action] / log.behavior_probability).reshape(-1, 100).prod(axis=1)
        returns = log.reward.reshape(-1, 100) @ 0.99 ** np.arange(100)
        random = np.random.default_rng(0)
        picks = (random.integers(len(weights), size=len(weights)) for _ in range(1000))
        values = [np.average(returns[pick], weights=weights[pick]) for pick in picks]
        return np.average(returns, weights=weights), np.quantile(values, [0.025, 0.975])

    for size in (rows // 10, rows):
        log = random_walks(size)
        [(ours, result)] = race(partial(rl.estimate, log, policy, 0.99, method="weighted"))
        [(theirs, (value, interval))] = race(partial(by_numpy, log), rounds=1)
        np.testing.assert_allclose(result.value, value, atol=1e-9)
        np.testing.assert_allclose(result.interval, interval, atol=0.15 * np.ptp(interval))
        job = f"Weighted estimate, 1,000 resamples of {size // 100:,} episodes"
        yield job, f"{ours:.2f} s", f"NumPy {theirs:.2f} s", f"{theirs / ours:.1f}x"


def estimators(n_logs: int) -> Iterator[Row]:
    """Each log holds 1,000 episodes of a policy that explores more than the one being estimated."""
    tasks = {
        "Blackjack": (rl.envs.Blackjack(), 1, 1),
        "4x4 grid": (rl.envs.GridWorld4x4(), 1, 1),
        "Gambler": (rl.envs.Gambler(goal=10), 1, 1),
        "Inventory, cut at 10 steps": (rl.envs.Inventory().replace(max_steps=10), 0.8, 1),
        "Random, cut at 20 steps": (rl.envs.RandomMDP(50, 3, seed=0).replace(max_steps=20), 0.9, 1),
        "The same, with states merged in fives": (
            rl.envs.RandomMDP(50, 3, seed=0).replace(max_steps=20),
            0.7,
            5,
        ),
    }
    for name, (env, gamma, merged) in tasks.items():
        greedy = np.eye(env.n_actions)[rl.solve(env, gamma).policy[::merged].repeat(merged)]
        uniform = env.legal / env.legal.sum(axis=1, keepdims=True)
        behavior, target = 0.5 * greedy + 0.5 * uniform, 0.8 * greedy + 0.2 * uniform
        truth, results = rl.evaluate(env, target, gamma).start_value, {method: [] for method in METHODS}
        for seed in range(n_logs):
            agent = rl.TD(gamma=gamma, policy=behavior, seed=seed)
            full = agent.learn(env, episodes=1000, record=True).experience
            log = rl.Experience.from_arrays(
                *(full.state // merged, full.action, full.reward, full.next_state // merged),
                *(full.terminated, full.truncated),
                legal=env.legal[::merged],
                behavior_probability=full.behavior_probability,
            )
            with warnings.catch_warnings(action="ignore", category=rl.SupportWarning):
                for method, found in results.items():
                    found.append(rl.estimate(log, target[::merged], gamma, method=method, resamples=400))
        yield name, *(score(found, truth) for found in results.values())


def score(results: list[rl.Estimate], truth: float) -> str:
    error = np.sqrt(np.mean([(result.value - truth) ** 2 for result in results]))
    covered = [result.interval[0] <= truth <= result.interval[1] for result in results if result.supported]
    return f"{error:.3g}, {sum(covered)} of {len(covered)}"


def main(quick: bool = False, parts: list[str] | None = None) -> None:
    jobs = {"file": file_to_model, "replay": replay, "bootstrap": bootstrap}
    parts = parts or [*jobs, "estimators"]
    if timed := [jobs[part](10**6 if quick else 10**7) for part in parts if part in jobs]:
        print_table("Logged data", ["Job", "pyrltab", "Peer", "Ratio"], itertools.chain(*timed))
    if "estimators" in parts:
        title = "RMS error, and how often the 95% interval covered (of the logs that supported one)"
        print_table(title, ["Task", *METHODS], estimators(10 if quick else 400))


if __name__ == "__main__":
    main("--quick" in sys.argv, [part for part in sys.argv[1:] if part != "--quick"])
