"""Where linear TD(lambda) comes to rest: the weights w with E[z (r + gamma x' w - x w)] = 0."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrltab._checks import number
from pyrltab._resources import require_memory
from pyrltab._typing import Floats, frozen
from pyrltab.features import Basis, Features
from pyrltab.features.matrices import as_features
from pyrltab.models.adapt import as_mdp
from pyrltab.models.labels import Labels
from pyrltab.models.mdp import MDP
from pyrltab.models.policy import pair_probabilities
from pyrltab.solvers.average import stationary
from pyrltab.solvers.evaluation import evaluate
from pyrltab.solvers.threads import ThreadPool
from pyrltab.solvers.view import View

MOST_FEATURES = 10_000  # that are in use; the time grows with their cube
BLOCK = 2**23  # entries of a dense block of traces


@dataclass(frozen=True, eq=False, repr=False)
class LinearValues:
    """The result of `td_fixed_point` and `lstd`.

    Attributes:
        weights: (d,). Where several would give the same values, the shortest: those that TD finds from zeros.
        v: (S,), `weights @ x(state)` for each of `states`.
        features: those that were given, with their range filled in.
    """

    weights: Floats
    v: Floats
    states: Labels
    features: Features

    def value(self, state: Any) -> float:
        """The value of a state's label, or with a basis of any point."""
        if isinstance(self.features, Basis):
            return float((self.features.matrix(np.reshape(state, (1, -1))) @ self.weights)[0])
        return float(self.v[self.states.index(state)])

    def __repr__(self) -> str:
        return f"LinearValues({len(self.weights):,} weights, {len(self.v):,} states)"


def td_fixed_point(
    mdp: Any, policy: Any, features: Any, gamma: float, *, lam: float = 0.0, behavior: Any = None
) -> LinearValues:
    """The weights to which TD(lambda) converges as its step size falls, with accumulating or dutch traces.

    At lam=1 they are the best fit to the true values, weighted by the time spent in each state. Every-visit
    Monte Carlo converges there too. A time limit changes that time and cuts the traces, as for an agent.

    Args:
        policy: in any form that `evaluate` takes.
        features: an (S, d) array, or one of `rl.features`.
        behavior: the policy that acts, if that is another one. `TDC` converges here, but TD may not.

    Raises:
        ValueError: if there is no such point, as at gamma 1 where episodes never end.
    """
    from scipy import sparse
    from scipy.sparse.linalg import splu

    mdp, gamma, lam = as_mdp(mdp)._listed(), number("gamma", gamma, 0, 1), number("lam", lam, 0, 1)
    features = as_features(features)._on(mdp.states)
    if gamma == 1:
        evaluate(mdp, policy, 1)  # which says why, if the values are not finite
    (P, reward), acting = _chain(mdp, policy), policy if behavior is None else behavior
    shares = time_shares(mdp, acting, mdp.max_steps)
    if behavior is not None:
        is_needed = (pair_probabilities(policy, mdp) > 0) & (shares > 0)[mdp._pairs.states()]
        if (is_missed := is_needed & (pair_probabilities(behavior, mdp) == 0)).any():
            state = mdp.states[int(mdp._pairs.states()[is_missed.argmax()])]
            raise ValueError(f"in state {state!r}, behavior never takes an action that the policy may take")
    decay = sparse.csr_array(gamma * lam * P.T)

    def within_limit(X: Floats) -> Floats:
        forwards, chances, trace, total = _chain(mdp, acting)[0].T, mdp.start, 0 * X, 0 * X
        steps = 0.0
        for _ in range(mdp.max_steps or 0):
            trace = decay @ trace + chances[:, None] * X
            total, steps, chances = total + trace, steps + chances.sum(), forwards @ chances
            if chances.sum() < 1e-17:
                break
        return np.asarray(total / steps)

    def without_limit(X: Floats) -> Floats:
        seen, traces = np.flatnonzero(shares), np.zeros_like(X)
        system = sparse.csc_matrix(sparse.identity(len(seen)) - decay[seen][:, seen])
        try:
            traces[seen] = splu(system).solve(shares[seen, None] * X[seen])
        except RuntimeError:
            raise _no_fixed_point() from None
        return traces

    X = features._rows(mdp.states)
    traces = None if gamma * lam == 0 else within_limit if mdp.max_steps else without_limit
    weights = resting_weights(X, shares, X - gamma * (P @ X), reward, traces)
    return LinearValues(frozen(weights), frozen(X @ weights), mdp.states, features)


def time_shares(mdp: MDP, policy: Any, limit: int | None) -> Floats:
    """(S,), the share of a learner's steps that it takes in each state."""
    if limit is None:
        shares, P = stationary(mdp, policy), _chain(mdp._listed(), policy)[0]
        if (P.diagonal()[shares > 0] > 1 - 1e-12).all() and mdp.start[shares == 0].any():
            raise ValueError(
                f"in the long run no state counts but those that are never left, such as "
                f"{mdp.states[int(shares.argmax())]!r}; list them in terminal=, or set a time limit"
            )
        return shares
    visits = evaluate(mdp, policy, 1, horizon=limit).occupancy
    return np.asarray(visits / visits.sum())


def _chain(mdp: MDP, policy: Any) -> tuple[Any, Floats]:
    """(S, S) chances of going on, and (S,) rewards."""
    from scipy import sparse

    chain, size = View(mdp, ThreadPool()).chain(pair_probabilities(policy, mdp)), mdp.n_states
    parts: Any = chain.weight.copy(), chain.target.copy(), chain.first_outcome.copy()
    return sparse.csr_array(parts, (size, size + 1))[:, :size], chain.reward


def resting_weights(
    X: Any, shares: Floats, drop: Any, reward: Floats, traces: Callable[[Floats], Floats] | None
) -> Floats:
    """Solve Z' drop w = Z' reward, where row i of Z is the trace at row i of X, times that row's share.

    `drop` is x - gamma x' for each row. `traces` gives Z for some columns of X; None means lambda is 0.
    Features may be redundant, so the equations are solved in an orthonormal basis of those that are seen.
    """
    from scipy import sparse

    used = np.flatnonzero(abs(X).T @ shares)
    if len(used) > MOST_FEATURES:
        raise ValueError(
            f"{len(used):,} features are in use, and the limit is {MOST_FEATURES:,}; use an agent"
        )
    require_memory(f"solving for {len(used):,} weights", {"it": 48 * len(used) ** 2}, "use fewer features")
    weights = np.zeros(X.shape[1])
    if not len(used):
        return weights
    X, drop = X[:, used], drop[:, used]
    basis, nulls = _orthonormal(X, shares)
    # A change of basis before the products keeps the digits of nearly equal features.
    if not sparse.issparse(X):
        X, drop = X @ basis, drop @ basis
    if traces is None:
        Z = sparse.diags(shares) @ X
        A, b = _dense(Z.T @ drop), Z.T @ reward
    else:
        A, b, width = np.empty((X.shape[1],) * 2), np.empty(X.shape[1]), max(BLOCK // X.shape[0], 1)
        for first in range(0, X.shape[1], width):
            Z = traces(_dense(X[:, first : first + width]))
            A[first : first + width], b[first : first + width] = (drop.T @ Z).T, reward @ Z
    if sparse.issparse(X):
        A, b = basis.T @ A @ basis, basis.T @ b
    solved, _, _, singular = np.linalg.lstsq(A, b, rcond=None)
    if not singular[-1] > 1e-13 * max(singular[0], 1):
        raise _no_fixed_point()
    solved = basis @ solved
    weights[used] = solved - nulls @ (nulls.T @ solved)
    return weights


def _orthonormal(X: Any, shares: Floats) -> tuple[Floats, Floats]:
    """Weights whose values are orthonormal under the shares, and orthonormal weights whose values are 0."""
    from scipy import linalg, sparse

    # Scaling each feature first keeps one that is small, or seldom seen, from passing for rounding.
    scale = 1 / np.sqrt((X * X).T @ shares)
    weighted = sparse.diags(np.sqrt(shares)) @ X @ sparse.diags(scale)
    if not isinstance(weighted, np.ndarray):
        squares, vectors = linalg.eigh(_dense(weighted.T @ weighted))
        lengths, is_kept = np.sqrt(np.maximum(squares, 0)), squares > 1e-12 * squares[-1]
    else:
        _, lengths, rows = linalg.svd(np.linalg.qr(weighted, "r"))
        vectors, lengths = rows.T, np.pad(lengths, (0, len(rows) - len(lengths)))
        is_kept = lengths > 1e-11 * lengths[0]
    vectors = vectors * scale[:, None]
    return vectors[:, is_kept] / lengths[is_kept], np.linalg.qr(vectors[:, ~is_kept])[0]


def _dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def _no_fixed_point() -> ValueError:
    return ValueError(
        "the equations of TD have no single solution here. At gamma 1 that happens if episodes do not end; "
        "on a log, also if it has too few rows for the features"
    )
