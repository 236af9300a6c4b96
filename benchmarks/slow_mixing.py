"""The solvers on grids and corridors, where sweeps alone would take thousands of passes. One thread.

`--large` solves a grid of ten million states instead, and reports the peak memory.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import spsolve
from timing import GAMMA, print_table, race

import pyrltab as rl


def grid(height: int, width: int, **options: Any) -> rl.MDP:
    """From one corner to the other, with moves that slip 0.8/0.1/0.1."""
    cells = "S" + "." * (height * width - 2) + "G"
    return rl.envs.GridWorld(
        [cells[at : at + width] for at in range(0, len(cells), width)], slip=0.2, **options
    )


def equations(mdp: rl.MDP, policy: np.ndarray) -> tuple[Any, np.ndarray]:
    """(I - P) v = r for (S, A) probabilities, without the goal."""
    P, R = mdp.to_arrays()
    mixing = scipy.sparse.csr_array(
        (policy.ravel(), np.arange(policy.size), np.arange(0, policy.size + 1, 4))
    )
    moves = (mixing @ P)[:-1, :-1]
    return scipy.sparse.csc_array(scipy.sparse.eye(moves.shape[0]) - moves), (mixing @ R.ravel())[:-1]


def rows(quick: bool) -> Iterator[list[str]]:
    rounds, sides = (1, [30]) if quick else (3, [100, 316, 1000])
    for side in sides:
        mdp = grid(side, side)
        theirs = partial(spsolve, *equations(mdp, np.full((side**2, 4), 0.25)))
        ours, peer = race(
            partial(rl.evaluate, mdp, None, 1, threads=1), theirs, rounds=rounds if side < 1000 else 1
        )
        np.testing.assert_allclose(ours.result.v[:-1], peer.result, rtol=1e-8)
        job = f"`evaluate`, uniform policy, gamma 1, {side:,} x {side:,}"
        yield [job, f"{ours.seconds:.3f}", f"{peer.seconds / ours.seconds:.2f}x the speed of `spsolve`"]

    side = 30 if quick else 316
    mdp = grid(side, side, step_reward=0, rewards={"G": 1})
    theirs = partial(spsolve, *equations(mdp, np.eye(4)[rl.solve_average(mdp).policy]))
    ours, peer = race(partial(rl.solve_average, mdp, threads=1), theirs, rounds=rounds)
    job = f"`solve_average`, {side} x {side}"
    yield [job, f"{ours.seconds:.3f}", f"{ours.seconds / peer.seconds:.1f}x the time of one `spsolve`"]

    length = 1000 if quick else 100_000
    short, long = race(*(partial(rl.solve, grid(1, n), 0.9999, threads=1) for n in (length // 10, length)))
    job = f"`solve`, gamma 0.9999, a corridor of {length:,}"
    yield [job, f"{long.seconds:.3f}", f"{long.seconds / short.seconds:.0f}x the time for {length // 10:,}"]


def main(quick: bool = False) -> None:
    print_table("Models that mix slowly", ["Job", "Seconds", "Ratio"], rows(quick))


def large() -> None:
    import resource

    [(seconds, solution)] = race(partial(rl.solve, grid(3162, 3162), GAMMA), rounds=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts in KiB
    print(f"{solution} in {seconds:.0f} s, with a peak of {peak / 1e9:.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    large() if parser.parse_args().large else main()
