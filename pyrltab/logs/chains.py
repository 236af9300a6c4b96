"""The Markov chain that a log's rows make: its values, and where it can end."""

from typing import Any

import numpy as np

from pyrltab._logs import solve_backups
from pyrltab._typing import Bools, Floats, Ints
from pyrltab.models.labels import Labels
from pyrltab.models.mdp import MDP

MAX_DENSE_STATES = 1000

Backups = tuple[Ints, Floats, Floats, Ints, Floats | None]  # state, reward, carry, next_state, weight


def solve_chain(states: Labels, backups: Backups, gamma: float, values: Floats) -> Floats:
    """Solve V(s) = the weighted mean, over the backups of s, of reward + gamma * carry * V(next_state).

    A state with no backups keeps its entry of `values`.
    """
    if len(states) <= MAX_DENSE_STATES:
        solved = values.copy()
        if solve_backups(*backups, gamma, solved):
            return solved
    return _solve_sparse(states, backups, gamma, values)


def _solve_sparse(states: Labels, backups: Backups, gamma: float, values: Floats) -> Floats:
    """The same equations, as the values of a Markov chain that goes on with probability `carry`."""
    from scipy.sparse import csr_array

    from pyrltab.solvers import evaluate

    (state, reward, carry, next_state, weight), size = backups, len(states)
    visits, times = np.bincount(state, weight, size), 1 if weight is None else weight
    divisor = np.where(visits > 0, visits, 1)
    payoff = np.where(visits > 0, np.bincount(state, times * reward, size) / divisor, values)
    goes_on = carry > 0
    if gamma == 0 or not goes_on.any():
        return payoff
    edges = state[goes_on], next_state[goes_on]
    flow = csr_array(((times * carry)[goes_on], edges), shape=(size, size)).tocoo()
    ending = np.where(visits > 0, np.bincount(state, times * (1 - carry), size) / divisor, 1)
    origin = np.concatenate([flow.row, np.arange(size)])
    chain = MDP.from_outcomes(
        origin,
        np.zeros_like(origin),
        np.concatenate([flow.data / divisor[flow.row], ending]),
        np.concatenate([flow.col, np.arange(size)]),
        payoff[origin],
        np.arange(len(origin)) >= flow.nnz,
        states=states,
        actions=1,
    )
    return np.array(evaluate(chain, None, gamma).v)


def backward_graph(state: Ints, next_state: Ints, terminated: Bools, n_states: int) -> Any:
    """Sparse edges from each next state to its state. The end of the episode is node `n_states`."""
    from scipy.sparse import csr_array

    # SciPy 1.11's graph searches fail on 64-bit indices, without raising.
    edges = np.where(terminated, n_states, next_state).astype(np.int32), state.astype(np.int32)
    return csr_array((np.ones(len(state)), edges), shape=(n_states + 1,) * 2)


def reaching(graph: Any) -> Bools:
    """(S,), the states of a `backward_graph` from which some path terminates."""
    from scipy.sparse.csgraph import breadth_first_order

    end = graph.shape[0] - 1
    found = np.zeros(end + 1, np.bool_)
    found[breadth_first_order(graph, end, return_predecessors=False)] = True
    return found[:end]
