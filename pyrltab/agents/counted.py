"""Solve the model that an agent has counted."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pyrltab._typing import Array, Floats, Ints
from pyrltab.errors import ConvergenceError

if TYPE_CHECKING:
    from pyrltab.solvers import Solution

NEARLY_ONE = 1 - 1e-6


class Counted(NamedTuple):
    """The solution ranges over `states`, those in which the agent has taken an action that is still legal."""

    states: Ints
    solution: "Solution | None"


def solve_counts(arrays: dict[str, Array], n_outcomes: int, gamma: float, horizon: int) -> Counted:
    """A state that was reached but never left is worth as little as any other, unless a log has valued it."""
    from pyrltab.models.mdp import MDP

    seen = arrays["memories"][:n_outcomes]
    if "legal" in arrays:
        seen = seen[arrays["legal"][seen["state"], seen["action"]]]
    states, state = np.unique(seen["state"], return_inverse=True)
    if not len(states):
        return Counted(states, None)
    following = np.searchsorted(states, seen["next_state"]).clip(max=len(states) - 1)
    is_dead_end = (states[following] != seen["next_state"]) & (seen["terminated"] == 0)
    chance = seen["count"] / arrays["model"]["count"][seen["state"], seen["action"]]

    def solved(dead_end_values: Array | float) -> "Solution":
        mdp = MDP.from_outcomes(
            state,
            seen["action"],
            chance,
            following,
            seen["reward"] + gamma * is_dead_end * dead_end_values,
            is_dead_end | (seen["terminated"] != 0),
            states=len(states),
            actions=arrays["values"].shape[1],
            start=np.full(len(states), 1 / len(states)),
        )
        return _solution(mdp, gamma, horizon)

    if "dead_end_values" in arrays:
        return Counted(states, solved(arrays["dead_end_values"][seen["next_state"]]))
    solution = solved(0.0)
    return Counted(states, solved(solution.v.min()) if is_dead_end.any() and not horizon else solution)


def _solution(mdp: object, gamma: float, horizon: int) -> "Solution":
    """Until enough has been seen, the model may have no way to end, and so no values without a discount."""
    from pyrltab.solvers import solve

    try:
        return solve(mdp, gamma, horizon=horizon or None, threads=1)
    except (ValueError, ConvergenceError):
        if gamma <= NEARLY_ONE or horizon:
            raise
    return solve(mdp, NEARLY_ONE, threads=1)


def counted_values(
    arrays: dict[str, Array], n_outcomes: int, n_states: int, gamma: float, horizon: int
) -> Floats:
    """(S, A). An action that was never tried gets the lowest value in its state."""
    table = np.zeros((n_states, arrays["values"].shape[1]))
    states, solution = solve_counts(arrays, n_outcomes, gamma, horizon)
    if solution is not None:
        is_tried, best = np.isfinite(solution.q), np.atleast_2d(solution.policy)[0]
        q = np.where(is_tried, solution.q, solution.q.min(axis=1, where=is_tried, initial=np.inf)[:, None])
        # Of equal actions the solver knows which ends soonest, so its choice is raised by the last bit.
        tied = np.flatnonzero(q.argmax(axis=1) != best)
        q[tied, best[tied]] = np.nextafter(q[tied].max(axis=1), np.inf)
        table[states] = q
    return table
