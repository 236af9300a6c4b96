"""SciPy's sparse LU, for chains that are laid out like a surface and would make elimination fill in."""

import threading
import weakref
from typing import Any

import numpy as np

from pyrltab._typing import Floats
from pyrltab.solvers.model import Model

MOST_STATES = 1 << 21  # whose factors take about three gigabytes
WIDEST = 30  # the greatest square of a front's width, for each state; a square grid has about 1
MOST_STEPS = 6  # of refinement


class Factors:
    """The factors of I - gamma P, if the chain is narrow enough for them to stay sparse."""

    def __init__(self, chain: Model, gamma: float) -> None:
        self._chain, self._gamma, self._held = chain, gamma, list[Any]()
        if chain.n_states > MOST_STATES or chain.n_outcomes > 32 * MOST_STATES:
            return
        from scipy import sparse

        n, first = chain.n_states, chain.first_outcome
        origin = np.repeat(np.arange(n, dtype=np.int32), np.diff(first))
        moves = np.where(chain.target == origin, 0, gamma * chain.weight)
        # The diagonal is the sum of the ways out, because 1 minus the way back would lose digits.
        diagonal, ends = 1 - gamma + np.bincount(origin, moves, n), chain.target == n
        columns: Any = np.where(ends, 0, -moves), np.where(ends, origin, chain.target), first.astype(np.int32)
        matrix = sparse.csr_array(columns, (n, n)) + sparse.diags(diagonal)
        matrix.sum_duplicates()
        if _width(matrix) ** 2 <= WIDEST * n:
            self._factorise(matrix.T)

    def __bool__(self) -> bool:
        return bool(self._held) and self._drop.alive

    def _factorise(self, transpose: Any) -> None:
        """In a thread, so that Ctrl-C is seen. SciPy frees the factors only in the thread that made them."""
        from scipy.sparse.linalg import splu

        held, is_done, is_dropped = self._held, threading.Event(), threading.Event()
        transpose.indices, transpose.indptr = (
            transpose.indices.astype(np.intc),
            transpose.indptr.astype(np.intc),
        )

        def hold() -> None:
            try:
                held.append(
                    splu(transpose, "MMD_AT_PLUS_A", 0, panel_size=4, options={"SymmetricMode": True})
                )
            except (RuntimeError, MemoryError):  # singular or too large, so other methods must go on
                return
            finally:
                is_done.set()
            is_dropped.wait()
            held.clear()

        def drop() -> None:
            is_dropped.set()
            # If Python exits before the thread has freed them, SciPy makes it exit with an error.
            if held and thread is not threading.current_thread():
                thread.join()

        thread = threading.Thread(target=hold, daemon=True)
        self._drop = weakref.finalize(self, drop)
        thread.start()
        while not is_done.wait(0.1):
            pass

    def solve(self, right: Floats, transposed: bool) -> Floats | None:
        """Values, or if `transposed` visits, with 0 for the end.

        Subtraction loses as many digits as the episodes' length has, and refinement wins them back. If it
        cannot, the answer is None and the factors are dropped.
        """
        chain, x = self._chain.with_reward(right), self._chain.zeros()
        forwards, residual = self._chain.reversed().with_reward(right) if transposed else None, right
        for _ in range(MOST_STEPS):
            step = self._held[0].solve(residual, "N" if transposed else "T")
            x[:-1] += step
            if np.abs(step).max() <= 1e-8 * np.abs(x).max() < np.inf:
                return x
            residual = (
                chain.advantages(self._gamma, x)[0]
                if forwards is None
                else forwards.choice_values(self._gamma, x) - x[:-1]
            )
        self._drop()
        return None


def _width(matrix: Any) -> int:
    """Of the widest front of a breadth-first search, which is about that of the largest dense block."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    place = np.empty(matrix.shape[0], np.int32)
    place[reverse_cuthill_mckee(matrix)] = np.arange(len(place))
    return int(np.abs(place[matrix.indices] - np.repeat(place, np.diff(matrix.indptr))).max(initial=0))
