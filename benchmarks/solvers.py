"""rl.solve beside QuantEcon's DiscreteDP and mdpsolver, at gamma 0.99 and an error of 1e-6.

Only solving is timed, from each package's own model object. Every answer is checked with a SciPy backup.
mdpsolver needs over a minute for the grids. `--large` builds and solves ten million states instead,
and reports the peak memory.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import scipy.stats
from timing import GAMMA, print_table, race

import pyrltab as rl

TOL = 1e-6

Arrays = tuple[scipy.sparse.csr_array, np.ndarray]


def from_rows(successors: np.ndarray, probability: Any, reward: np.ndarray) -> Arrays:
    """P (S*A, S) and R (S, A), from an (S, A, k) array of next states."""
    n_states, _, width = successors.shape
    data = np.broadcast_to(probability, successors.shape).flatten()
    offsets = np.arange(0, successors.size + 1, width, dtype=np.int32)
    P = scipy.sparse.csr_array(
        (data, successors.astype(np.int32, copy=False).ravel(), offsets), (reward.size, n_states)
    )
    P.sum_duplicates()
    return P, reward


def random_model(n_states: int, n_actions: int, width: int) -> Arrays:
    rng, shape = np.random.default_rng(0), (n_states, n_actions, width)
    weights = rng.random(shape)
    weights /= weights.sum(axis=2, keepdims=True)
    return from_rows(rng.integers(n_states, size=shape, dtype=np.int32), weights, rng.random(shape[:2]))


def grid(side: int, scattered_rewards: bool = False) -> Arrays:
    """Moves slip 0.8/0.1/0.1. Each costs 1 until an absorbing corner, or each cell has its own reward."""
    row, column = np.divmod(np.arange(side**2), side)
    steps = [(-1, 0), (0, 1), (1, 0), (0, -1)]
    moves = np.stack(
        [np.clip(row + i, 0, side - 1) * side + np.clip(column + j, 0, side - 1) for i, j in steps], 1
    )
    successors = moves[:, (np.arange(4)[:, None] + [0, 1, 3]) % 4]
    reward = np.full((side**2, 4), -1.0)
    if scattered_rewards:
        reward[:] = np.random.default_rng(0).random((side**2, 1))
    else:
        successors[-1], reward[-1] = side**2 - 1, 0
    return from_rows(successors, [0.8, 0.1, 0.1], reward)


def queue(length: int) -> Arrays:
    """Choose one of three service rates, and pay for the rate and for each job waiting."""
    jobs, rate = np.arange(length)[:, None], np.array([0.2, 0.4, 0.6])
    successors = np.repeat(np.clip(jobs + np.array([-1, 0, 1]), 0, length - 1)[:, None], 3, axis=1)
    probability = np.column_stack([rate, 0.65 - rate, np.full(3, 0.35)])
    return from_rows(successors, probability, -np.sqrt(jobs) / 10 - rate**2)


def inventory(capacity: int, n_orders: int, n_demands: int) -> Arrays:
    """Order, then meet a binomial demand from stock. Sales pay; orders and stock cost."""
    stock, order, demand = np.ogrid[:capacity, :n_orders, :n_demands]
    probability = scipy.stats.binom.pmf(demand.ravel(), n_demands - 1, 0.5)
    held = np.minimum(stock + order, capacity - 1)
    profit = 3 * np.minimum(held, demand) - order - 10 * (order > 0) - 0.05 * held
    return from_rows(np.maximum(held - demand, 0), probability, profit @ probability)


def shuffled(arrays: Arrays) -> Arrays:
    P, R = arrays
    order = np.random.default_rng(0).permutation(len(R))
    return P[np.arange(R.size).reshape(R.shape)[order].ravel()][:, order].sorted_indices(), R[order]


def check(arrays: Arrays, v: np.ndarray, name: str) -> None:
    """Values within TOL of the optimum cannot have a larger Bellman residual than this."""
    P, R = arrays
    residual = np.abs((R + GAMMA * (P @ v).reshape(R.shape)).max(axis=1) - v).max()
    if not residual <= 2 * TOL:
        raise AssertionError(f"{name} left a residual of {residual:.2g}")


def time_quantecon(arrays: Arrays, repeats: int) -> tuple[float, np.ndarray]:
    from quantecon.markov import DiscreteDP

    P, R = arrays
    problem = DiscreteDP(R.ravel(), P, GAMMA, *np.divmod(np.arange(R.size), R.shape[1]))
    problem.solve("mpi", max_iter=1)  # compiles its Numba loops
    # Its values are within epsilon / 2 of the optimum.
    [(seconds, result)] = race(partial(problem.solve, "mpi", epsilon=2 * TOL, max_iter=10**6), rounds=repeats)
    return seconds, result.v


def time_mdpsolver(arrays: Arrays) -> tuple[float, np.ndarray]:
    import mdpsolver

    P, R = arrays

    def nested(column: np.ndarray) -> list[Any]:
        flat, offsets = column.tolist(), P.indptr.tolist()
        rows = [flat[offsets[pair] : offsets[pair + 1]] for pair in range(R.size)]
        return [rows[first : first + R.shape[1]] for first in range(0, R.size, R.shape[1])]

    model = mdpsolver.model()
    model.mdp(GAMMA, R.tolist(), tranMatProbs=nested(P.data), tranMatColumns=nested(P.indices))
    # A second call would start from the first one's answer.
    [(seconds, _)] = race(partial(model.solve, tolerance=TOL, parallel=False, makeFinalCheck=False), rounds=1)
    return seconds, np.array(model.getValueVector())


def compare(name: str, arrays: Arrays, repeats: int) -> list[str]:
    [(building, mdp)] = race(partial(rl.MDP.from_arrays, *arrays), rounds=repeats)
    solve = partial(rl.solve, mdp, GAMMA, tol=TOL)
    (one, solution), (two, _) = race(partial(solve, threads=1), partial(solve, threads=2), rounds=repeats)
    quantecon, their_v = time_quantecon(arrays, min(repeats, 2))
    mdpsolver, other_v = time_mdpsolver(arrays)
    for solver, v in [("pyrltab", solution.v), ("QuantEcon", their_v), ("mdpsolver", other_v)]:
        check(arrays, v, solver)
    np.testing.assert_allclose(solution.v, their_v, rtol=0, atol=2 * TOL)
    peer = min(quantecon, mdpsolver)
    times = (f"{1e3 * seconds:,.0f}" for seconds in (building, one, two, quantecon, mdpsolver))
    return [name, *times, f"{peer / one:.1f}x", f"{peer / two:.1f}x"]


def models(quick: bool) -> dict[str, Callable[[], Arrays]]:
    n, side = (10_000, 60) if quick else (100_000, 300)
    return {
        f"Random, {n:,} x 4 actions x 5 successors": partial(random_model, n, 4, 5),
        f"Grid, {side} x {side}": partial(grid, side),
        "The same grid, numbered at random": lambda: shuffled(grid(side)),
        "The same grid, a reward in each cell": partial(grid, side, scattered_rewards=True),
        f"Many actions, {n // 50:,} x 200 x 5": partial(random_model, n // 50, 200, 5),
        f"Wide rows, {n // 20:,} x 4 x 200": partial(random_model, n // 20, 4, 200),
        f"Queue of {n:,}, numbered at random": lambda: shuffled(queue(n)),
        "Inventory, 600 x 40 x 25": partial(inventory, 600, 40, 25),
    }


def main(quick: bool = False) -> None:
    times = (f"{job}, ms" for job in ("Build", "1 thread", "2 threads", "QuantEcon", "mdpsolver"))
    header = ["Model", *times, "Faster peer / 1 thread", "Faster peer / 2 threads"]
    rows = (compare(name, build(), 1 if quick else 5) for name, build in models(quick).items())
    print_table("Exact solvers", header, rows)


def large_models() -> Iterator[list[str]]:
    import resource

    for n_states in (10**5, 10**6, 10**7):
        arrays = random_model(n_states, 4, 3)
        [(building, mdp)] = race(partial(rl.MDP.from_arrays, *arrays), rounds=1)
        solve = partial(rl.solve, mdp, GAMMA)
        short, long = (race(partial(solve, horizon=steps), rounds=1)[0].seconds for steps in (1, 11))
        [(solving, solution)] = race(partial(solve, tol=TOL), rounds=1)
        check(arrays, solution.v, "pyrltab")
        sweep = (long - short) / 10 / arrays[0].nnz
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts in KiB
        yield [f"{n_states:,}", *(f"{value:.2f}" for value in (building, solving, 1e9 * sweep, peak / 1e9))]


def large() -> None:
    header = ["States x 4 x 3", "Build, s", "Solve, s", "A sweep, ns per outcome", "Peak, GB"]
    print_table("Large models", header, large_models())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--large", action="store_true")
    options = parser.parse_args()
    large() if options.large else main(options.quick)
