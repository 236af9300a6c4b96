"""Least-squares TD (Bradtke and Barto, 1996; Boyan, 2002)."""

from typing import Any

import numpy as np

from pyrltab._checks import number
from pyrltab._typing import Floats, frozen
from pyrltab.features import Matrix
from pyrltab.features.matrices import as_features
from pyrltab.logs.experience import Experience, require_experience
from pyrltab.models.labels import Labels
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
    if isinstance(features, Matrix) and states.is_default:  # the log may lack the last ones
        states = Labels.range(max(len(states), features.X.shape[0]))
    features = features._on(states)
    X, size = features._rows(states), len(states)
    weight = np.ones(len(log)) if log.weight is None else log.weight
    weight, going_on = weight / weight.sum(), gamma * ~log.terminated
    if gamma * lam == 0:
        # The rows of one state can be added up first.
        shares = np.bincount(log.state, weight, size).astype(np.float64)
        share = weight / np.maximum(shares, 1e-300)[log.state]
        onward = sparse.csr_array((share * going_on, (log.state, log.next_state)), (size, size))
        reward = np.bincount(log.state, share * log.reward, size).astype(np.float64)
        weights = resting_weights(X, shares, X - onward @ X, reward, None)
    else:
        log.require_episodes("lstd with lam above 0")
        bands = np.array([np.ones(len(log)), np.full(len(log), -gamma * lam)])
        bands[1, log._offsets[1:] - 1] = 0

        def traces(rows: Floats) -> Floats:
            return np.asarray(solve_banded((1, 0), bands, rows) / len(log))

        drop = X[log.state] - sparse.diags(going_on) @ X[log.next_state]
        weights = resting_weights(X[log.state], weight, drop, log.reward, traces)
    return LinearValues(frozen(weights), frozen(X @ weights), states, features)
