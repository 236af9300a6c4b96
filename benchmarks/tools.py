"""Constructors, evaluation and the estimators, small and large, each beside the obvious other way."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gymnasium
import numba_baseline
import numpy as np
import pandas as pd
import scipy.sparse
import scipy.sparse.linalg
from calibration import METHODS
from timing import GAMMA, print_table, race

import pyrltab as rl
from logs import random_walks

Job = tuple[str, Callable[[], Any], str, Callable[[], Any]]


def ring(size: int, state: int, action: int) -> list[tuple[float, int, float, bool]]:
    return [(0.7, (state + action + 1) % size, 1.0, False), (0.3, state, 0.0, False)]


def frame_to_sparse(frame: pd.DataFrame) -> Any:
    pairs, _ = pd.factorize(pd.MultiIndex.from_frame(frame[["state", "action"]]))
    following, _ = pd.factorize(frame["next_state"])
    rewards = np.bincount(pairs, frame["probability"] * frame["reward"])
    return scipy.sparse.csr_array((frame["probability"], (pairs, following))), rewards


def constructors(size: int) -> Iterator[Job]:
    def list_outcomes() -> list[tuple[Any, ...]]:
        return [(s, a, *outcome) for s in range(size) for a in (0, 1) for outcome in ring(size, s, a)]

    build = partial(rl.MDP.from_function, partial(ring, size), start=0, actions=[0, 1])
    yield f"`from_function`, {size:,} states", build, "listing its outcomes", list_outcomes
    columns = ["state", "action", "probability", "next_state", "reward", "terminated"]
    frame = pd.DataFrame(list_outcomes(), columns=columns)
    peer = partial(frame_to_sparse, frame)
    yield f"`from_table`, {len(frame):,} rows", partial(rl.MDP.from_table, frame), "pandas and SciPy", peer


def by_scipy(solve: Any, arrays: Any, size: int, gamma: float) -> np.ndarray:
    """The uniform policy's values in the first `size` states; any others are absorbing."""
    P, R = arrays
    mean = scipy.sparse.kron(scipy.sparse.eye(len(R)), np.full((1, R.shape[1]), 1 / R.shape[1]), "csr")
    system = scipy.sparse.eye(size) - gamma * (mean @ P)[:size, :size]
    return solve(system.tocsc(), R.mean(axis=1)[:size])


def krylov(system: Any, rewards: np.ndarray) -> np.ndarray:
    return scipy.sparse.linalg.bicgstab(system, rewards, rtol=0, atol=1e-10)[0]


def evaluations(side: int) -> Iterator[Job]:
    grid = rl.envs.GridWorld(["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"])
    direct = scipy.sparse.linalg.spsolve
    cases = [(f"{side} x {side} grid", grid, side**2 - 1, gamma, direct) for gamma in (GAMMA, 1.0)]
    cases.append((f"{side**2:,} random states", rl.envs.RandomMDP(side**2), side**2, GAMMA, krylov))
    for name, mdp, size, gamma, solve in cases:
        ours = partial(rl.evaluate, mdp, None, gamma)
        peer = partial(by_scipy, solve, mdp.to_arrays(), size, gamma)
        assert np.allclose(ours().v[:size], peer(), rtol=1e-5)
        yield f"`evaluate`, {name}, gamma {gamma}", ours, "spsolve" if solve is direct else "bicgstab", peer


def compared(jobs: list[Job]) -> list[list[str]]:
    timed = [(job, *race(job[1], job[3], rounds=2)) for job in jobs]
    timed.sort(key=lambda row: row[2].seconds / row[1].seconds)
    return [
        [job[0], f"{1e3 * ours.seconds:.2f}", job[2], f"{peer.seconds / ours.seconds:.2f}x"]
        for job, ours, peer in timed
    ]


def without_peers(sizes: tuple[int, ...]) -> Iterator[list[str]]:
    logs = [random_walks(10 * size, 10) for size in sizes]
    models = [rl.envs.RandomMDP(size) for size in sizes]
    jobs = {
        f"`estimate`, {method}": [partial(rl.estimate, log, None, GAMMA, method=method) for log in logs]
        for method in METHODS[1:]
    }
    jobs |= {f"`{f.__name__}`": [partial(f, log, GAMMA) for log in logs] for f in (rl.batch_td, rl.batch_mc)}
    jobs["`solve_average`"] = [partial(rl.solve_average, mdp) for mdp in models]
    jobs["`solve`, 100 steps of horizon"] = [partial(rl.solve, mdp, 1.0, horizon=100) for mdp in models]
    for name, calls in jobs.items():
        yield [name, *(f"{1e3 * timed.seconds:.1f}" for timed in race(*calls, rounds=2))]


def main(quick: bool = False) -> None:
    taxi = gymnasium.make("Taxi-v4")
    peer = partial(numba_baseline.padded_tables, taxi)
    jobs = [("`from_gymnasium`, Taxi", partial(rl.MDP.from_gymnasium, taxi), "a NumPy loop over `P`", peer)]
    for side in (4, 30 if quick else 300):
        jobs += [*constructors(side**2), *evaluations(side)]
    print_table("Building and evaluating, worst first", ["Job", "ms", "Peer", "Ratio"], compared(jobs))
    sizes = (1000, 3000) if quick else (1000, 100_000)
    header = ["Job", *(f"{size:,} episodes or states, ms" for size in sizes)]
    print_table("Jobs with no peer", header, without_peers(sizes))


if __name__ == "__main__":
    main()
