"""Least-squares TD (Bradtke and Barto, 1996; Boyan, 2002)."""

from typing import Any

import numpy as np

from pyrltab._checks import number
from pyrltab._typing import Floats, Ints, frozen
from pyrltab.features import Basis, Matrix
from pyrltab.features.bases import coordinates
from pyrltab.features.matrices import as_features
from pyrltab.logs.experience import Experience, require_experience
from pyrltab.models.labels import Labels
from pyrltab.models.spaces import Box
from pyrltab.solvers.fixed_points import LinearValues, resting_weights


def lstd(experience: Experience, features: Any, gamma: float, *, lam: float = 0.0) -> LinearValues:
    """The logger's state values: the weights at which TD(lambda)'s updates over the log add up to 0.

    It estimates `td_fixed_point` with no step size, in one pass.

    Args:
        features: an array with a row for each of the log's states, or one of `rl.features`.
        lam: above 0, the rows must be whole episodes in order.
    """
    from scipy import sparse
    from scipy.linalg import solve_banded

    log, gamma, lam = require_experience(experience), number("gamma", gamma, 0, 1), number("lam", lam, 0, 1)
    features, states = as_features(features), log.states
    if not len(log):
        raise ValueError("the log has no rows")
    if gamma == 1 and not log.terminated.any():
        raise ValueError(
            "no episode of this log terminates, so at gamma 1 it shows no values; use a lower gamma"
        )
    state, next_state = log.state, log.next_state
    if isinstance(features, Matrix):
        states, at = rows_for(features, states)
        state, next_state = (state, next_state) if at is None else (at[state], at[next_state])
    features = features._within(*box_of_log(log)) if isinstance(features, Basis) else features
    X, size = features._rows(states), len(states)
    weight = np.ones(len(log)) if log.weight is None else log.weight
    weight, going_on = weight / weight.sum(), gamma * ~log.terminated
    if gamma * lam == 0:
        # The rows of one state can be added up first.
        shares = np.bincount(state, weight, size).astype(np.float64)
        share = weight / np.maximum(shares, 1e-300)[state]
        onward = sparse.csr_array((share * going_on, (state, next_state)), (size, size))
        reward = np.bincount(state, share * log.reward, size).astype(np.float64)
        weights = resting_weights(X, shares, X - onward @ X, reward, None)
    else:
        log.require_episodes("lstd with lam above 0")
        bands = np.array([np.ones(len(log)), np.full(len(log), -gamma * lam)])
        bands[1, log._offsets[1:] - 1] = 0

        def traces(rows: Floats) -> Floats:
            return np.asarray(solve_banded((1, 0), bands, rows) / len(log))

        drop = X[state] - sparse.diags(going_on) @ X[next_state]
        weights = resting_weights(X[state], weight, drop, log.reward, traces)
    return LinearValues(frozen(weights), frozen(X @ weights), states, features)


def box_of_log(log: Experience) -> Box:
    """The range of its states. A table may hold any filler as the next state of a terminated row."""
    points = coordinates(log.states)
    if log.states.origin == "table" and len(log):
        points = points[np.concatenate([log.state, log.next_state[~log.terminated]])]
    return Box(points.min(axis=0), points.max(axis=0))


def rows_for(features: Matrix, states: Labels) -> tuple[Labels, Ints | None]:
    """The states that the rows stand for, and where a log's fall among them if it lacks some indices."""
    rows = Labels.range(features.X.shape[0])
    if len(states) < len(rows) and all(type(state) is int and state in rows for state in states):
        return rows, np.array(list(states), np.int64)
    return states, None
