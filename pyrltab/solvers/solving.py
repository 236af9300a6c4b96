"""`solve`: check the request, run a method, and report what was proved."""

import math
from typing import Any

import numpy as np

from pyrltab._checks import choice, number, thread_count, whole
from pyrltab._progress import Progress
from pyrltab._typing import Floats, Ints
from pyrltab.errors import ConvergenceError
from pyrltab.models.adapt import as_mdp
from pyrltab.solvers import methods
from pyrltab.solvers.bracket import bracket
from pyrltab.solvers.chains import unknown_share
from pyrltab.solvers.gauss_seidel import outward_sweeper
from pyrltab.solvers.horizon import best_within, checked_horizon
from pyrltab.solvers.model import View
from pyrltab.solvers.results import Solution, without_guesses
from pyrltab.solvers.search import DEFAULT_TOL, Backup, OutOfIterations, Search
from pyrltab.solvers.threads import ThreadPool
from pyrltab.solvers.undiscounted import Reduction

_SWEEPS = {
    "value-iteration": methods.value_iteration,
    "gauss-seidel": methods.gauss_seidel,
    "modified-policy-iteration": methods.modified_policy_iteration,
}
METHODS = ("auto", *_SWEEPS, "policy-iteration")


def solve(
    mdp: Any,
    gamma: float,
    *,
    method: str = "auto",
    tol: float | None = None,
    horizon: int | None = None,
    max_iter: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Solution:
    """The optimal values of a model, a policy that earns them, and a proved bound on their error.

    Args:
        mdp: an `MDP`, or a Gymnasium environment or id with a table. Its time limit affects only the
            result's `value_within_limit`.
        gamma: the discount, from 0 to 1.
        method: "auto", "value-iteration", "gauss-seidel", "modified-policy-iteration" or "policy-iteration".
        tol: the error allowed in the values: by default 1e-8, or the rounding floor if that is larger.
        horizon: solve for this many steps, by backward induction, with a policy for each step.
        max_iter: the most improvement steps; by default ten million.
        threads: by default one for each core. The result does not depend on it.
        progress: show a bar; by default only for long work on a terminal.

    Raises:
        ValueError: at gamma 1, if a value is unbounded. The message names a state.
        ConvergenceError: if `max_iter` or rounding keeps the error above `tol`. Its `last` is a `Solution`.
    """
    mdp, gamma = as_mdp(mdp), number("gamma", gamma, 0, 1)
    method, horizon = choice("method", method, METHODS), checked_horizon(horizon)
    tol = None if tol is None else number("tol", tol, 0, above_low=True)
    max_iter = None if max_iter is None else whole("max_iter", max_iter, 1)
    with ThreadPool(thread_count(threads)) as pool, Progress(progress, horizon, "iterations") as bar:
        view = View(mdp, pool)
        if horizon is not None:
            q, policy, bound = best_within(view, gamma, horizon, bar)
            solution, finished = _report(view, gamma, q, policy, bound, horizon, horizon), True
        elif gamma < 1:
            search = Search(view.model, gamma, view.rounding, tol, max_iter, bar)
            solution, finished = _discounted(view, search, method)
        else:
            reduction = Reduction(view)
            search = Search(reduction.model, gamma, view.rounding, tol, max_iter, bar)
            solution, finished = _undiscounted(view, reduction, search, method)
    if not finished:
        raise ConvergenceError(f"not converged within max_iter={solution.iterations}: {solution}", solution)
    if tol is not None and tol < solution.error_bound < math.inf:
        raise ConvergenceError(
            f"tol={tol:g} is below what floating point can prove for this model, which is "
            f"{solution.error_bound:.2g}; raise tol or leave it out",
            solution,
        )
    return solution


def _discounted(view: View, search: Search, method: str) -> tuple[Solution, bool]:
    v = search.lower_bound()
    try:
        if method == "auto":
            backup = methods.automatic(search, v)
        elif method == "policy-iteration":
            backup = _improve_on(search, search.backup(v)).backup
        else:
            backup = _SWEEPS[method](search, v)
        bound = search.error_bound(backup.change)
        # Rounding held the bound up. The dearer bracket does better, above all where episodes are short.
        tolerable = 2 * DEFAULT_TOL if view.model.ends else DEFAULT_TOL * max(backup.change.magnitude, 2)
        if bound > (search.tol or tolerable):
            policy, exact = _improve_on(search, backup)
            tighter = bracket(search, exact.v, policy)
            if tighter < bound:
                q = view.model.choice_values(search.gamma, exact.v)
                return _report(view, search.gamma, q, view.actions(policy), tighter, search.iterations), True
    except OutOfIterations as stop:
        backup = search.backup(stop.v)
        return _report_backup(view, search, backup), search.accepts(backup.change)
    return _report_backup(view, search, backup), True


def _improve_on(search: Search, backup: Backup) -> methods.Stable:
    return methods.policy_iteration(search, search.evaluate(backup.greedy, backup.image), backup.greedy)


def _report_backup(view: View, search: Search, backup: Backup) -> Solution:
    q = view.model.choice_values(search.gamma, backup.v) if backup.q is None else backup.q
    q += search.shift(backup.change)
    bound = search.error_bound(backup.change)
    return _report(view, search.gamma, q, view.actions(backup.greedy), bound, search.iterations)


def _undiscounted(view: View, reduction: Reduction, search: Search, method: str) -> tuple[Solution, bool]:
    """Every method ends in policy iteration, which alone shows that the policy earns the values."""
    model = search.model
    system = outward_sweeper(model, 1) if method == "auto" else None
    try:
        v, policy = methods.undiscounted_start(search, reduction.first_policy, system)
        if method in _SWEEPS:
            backup = _SWEEPS[method](search, v)
            policy = methods.ending(model, backup.greedy, policy)
            v = search.evaluate(policy, backup.image)
        policy, exact = methods.policy_iteration(search, v, policy, system)
    except methods.EndlessGain as gain:
        raise ValueError(
            f"at gamma 1 the value of state {view.mdp.states[reduction.state(gain.state)]!r} is unbounded: "
            "from there a policy can gain for ever. Use gamma < 1, horizon= or solve_average"
        ) from None
    except OutOfIterations as stop:
        v, policy, bound, finished = stop.v, search.backup(stop.v).greedy, math.inf, False
    else:
        v, policy = exact.v, reduction.prefer_ending(exact.v, policy, search.slack(exact.change))
        bound, finished = bracket(search, v, policy, system), True
    q, actions = view.model.choice_values(1, reduction.values(v)), view.actions(reduction.policy(policy))
    return _report(view, 1.0, q, actions, bound, search.iterations), finished


def _report(
    view: View,
    gamma: float,
    q: Floats,
    policy: Ints,
    bound: float,
    iterations: int,
    horizon: int | None = None,
) -> Solution:
    mdp, v = view.mdp, q[view.model.best(q)]
    rows = policy[None] if horizon is None else policy[::-1]
    chains = (
        view.model.mixture(view.by_choice(1.0 * (row[:, None] == np.arange(mdp.n_actions)))) for row in rows
    )
    unknown, policy = unknown_share(view, gamma, chains, horizon is not None), without_guesses(mdp, policy)
    limited = mdp if mdp.max_steps and horizon is None else None
    values = v, view.by_pair(q, -np.inf), view.start_value(v), gamma, horizon, unknown, mdp.legal, limited
    advice = policy, bound, iterations, mdp.terminal | mdp._is_unknown, mdp._sources
    return Solution(mdp.states, mdp.actions, *values, *advice)
