"""Logged data: speed and memory beside pandas and Numba.

python benchmarks/logs.py [--quick] [file] [replay] [bootstrap] [conclusions]
"""

import itertools
import multiprocessing
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import print_table, race

import pyrltab as rl

N_STATES, ACTIONS = 1000, ["discharge", "refer", "treat", "wait"]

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


def conclusions(rows: int) -> Iterator[Row]:
    """On 1,000 states and 25 actions, in episodes of 20 steps on average. There is no peer."""
    env = rl.envs.RandomMDP(N_STATES, 25, seed=0, termination=0.05)
    policy = 0.9 / 25 + 0.1 * np.eye(25)[rl.solve(env, 0.99).policy]
    for size in (rows // 10, rows):
        log = rl.rollout(env, None, episodes=size // 20, seed=0, record=True).experience
        for name, job in (("improve", rl.improve), ("estimate", partial(rl.estimate, policy=policy))):
            [(seconds, _)] = race(partial(job, log, gamma=0.99), rounds=1)
            yield f"rl.{name}, {size:,} rows", f"{seconds:.2f} s", "", ""


def main(quick: bool = False, parts: list[str] | None = None) -> None:
    jobs = {"file": file_to_model, "replay": replay, "bootstrap": bootstrap, "conclusions": conclusions}
    timed = [jobs[part](10**6 if quick else 10**7) for part in parts or jobs]
    print_table("Logged data", ["Job", "pyrltab", "Peer", "Ratio"], itertools.chain(*timed))


if __name__ == "__main__":
    main("--quick" in sys.argv, [part for part in sys.argv[1:] if part != "--quick"])
