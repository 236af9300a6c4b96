"""The textbook's methods with no shortcut, and a record of every iterate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrltab import _solvers
from pyrltab._progress import Progress
from pyrltab._typing import Floats, Ints, frozen
from pyrltab.errors import TooLargeError
from pyrltab.solvers.chains import chain_values
from pyrltab.solvers.model import require_finite
from pyrltab.solvers.view import View

DEFAULT_THRESHOLD = 1e-10
DEFAULT_MAX_ITER = 100_000
POLICY_SWEEPS = 10  # of modified policy iteration, in each iteration
MOST_ENTRIES = 10**8


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """The iterates of a method, from `rl.solve(..., record=True)`.

    Attributes:
        method: its name.
        v: (iterations + 1, S), the values before the first iteration and after each.
        residual: (iterations,), the largest change that each iteration made to a value.
        policy_changes: (iterations,), the states whose greedy action each iteration changed.
    """

    method: str
    v: Floats
    residual: Floats
    policy_changes: Ints

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the residuals, and return the axes. See `rl.plots.convergence`."""
        from pyrltab.plots import convergence

        return convergence(self, ax=ax, **options)

    def __repr__(self) -> str:
        return f"Trace({self.method!r}, {len(self.residual):,} iterations, residual={self.residual[-1]:.2g})"


def iterate(
    view: View,
    gamma: float,
    method: str,
    initial: Floats,
    tol: float | None,
    max_iter: int | None,
    bar: Progress,
) -> tuple[Trace, Ints, bool]:
    """The trace, the last greedy policy, and whether the method's own rule stopped it."""
    model, v = view.model, np.append(view.sign * initial, 0)
    values, residuals, changes, is_done = [v], list[float](), list[int](), False
    image, policy = _greedy(view, gamma, v, None)
    while not is_done and len(residuals) < (max_iter or DEFAULT_MAX_ITER):
        if len(values) * len(v) > MOST_ENTRIES:
            raise TooLargeError(
                f"a record of over {len(residuals):,} iterations of {model.n_states:,} states is too "
                f"large; the limit is {MOST_ENTRIES:,} values. Raise tol, or lower max_iter"
            )
        last, v = v, _step(view, gamma, method, v, image, policy)
        image, greedy = _greedy(view, gamma, v, policy)
        values.append(v)
        residuals.append(float(np.abs(v - last).max()))
        changes.append(int(np.count_nonzero(greedy != policy)))
        policy, is_rounding = greedy, residuals[-1] <= view.rounding.slack(float(np.abs(v).max())) / 4
        is_small = is_rounding or residuals[-1] < (tol or DEFAULT_THRESHOLD)
        is_done = changes[-1] == 0 if method == "policy-iteration" else is_small
        bar.advance(1)
    columns = view.signed(np.array(values)[:, :-1]), np.array(residuals), np.array(changes)
    return Trace(method, *map(frozen, columns)), policy, is_done


def _greedy(view: View, gamma: float, v: Floats, policy: Ints | None) -> tuple[Floats, Ints]:
    """Tv and a policy that attains it. A state keeps its action unless another is better."""
    model = view.model
    image, greedy, q = model.zeros(), np.empty(model.n_states, np.int64), np.empty(model.n_choices)
    magnitude = model.improve(gamma, v, image, greedy, q).magnitude
    require_finite(magnitude)
    if policy is not None:
        greedy = np.where(q[policy] < image[:-1] - 4 * view.rounding.slack(magnitude), greedy, policy)
    return image, greedy


def _step(view: View, gamma: float, method: str, v: Floats, image: Floats, policy: Ints) -> Floats:
    model = view.model
    if method == "value-iteration":
        return image
    if method == "gauss-seidel":
        v = v.copy()
        for states in model.serial_shares:
            _solvers.improve(model.rows, gamma, v, v, policy.copy(), None, *states)
        return v
    chain = model.chain(policy)
    if method == "modified-policy-iteration":
        for _ in range(POLICY_SWEEPS - 1):
            image, last = model.zeros(), image
            chain.follow(gamma, last, image)
        return image
    v = chain_values(chain, gamma)
    if not np.isfinite(v).all():
        raise ValueError(
            f"policy iteration came to a policy that never ends from state "
            f"{view.mdp.states[int(np.isfinite(v).argmin())]!r}, so at gamma 1 it has no values. Start from "
            "those of one that ends, such as initial=rl.evaluate(mdp, None, gamma=1).v"
        )
    return v
