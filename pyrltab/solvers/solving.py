"""`solve`: check the request, run a method, and report what was proved."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyrltab._checks import choice, flag, number, thread_count, whole
from pyrltab._progress import Progress
from pyrltab._typing import Floats, Ints
from pyrltab.errors import ConvergenceError
from pyrltab.models import inputs
from pyrltab.models.adapt import as_mdp
from pyrltab.models.games.game import Game
from pyrltab.models.mdp import MDP
from pyrltab.solvers import textbook
from pyrltab.solvers.chains import unknown_share
from pyrltab.solvers.components import Unfinished, Values
from pyrltab.solvers.horizon import best_within, checked_horizon
from pyrltab.solvers.optimum import SWEEPS, optimum
from pyrltab.solvers.quickest import quickest
from pyrltab.solvers.results import Solution, without_guesses
from pyrltab.solvers.search import DEFAULT_TOL, USELESS, Search
from pyrltab.solvers.threads import ThreadPool
from pyrltab.solvers.undiscounted import Endless, has_cancelling_loop
from pyrltab.solvers.view import View

METHODS = ("auto", *SWEEPS, "policy-iteration")


def solve(
    mdp: Any,
    gamma: float,
    *,
    method: str = "auto",
    tol: float | None = None,
    horizon: int | None = None,
    minimize: bool = False,
    record: bool = False,
    initial: Any = None,
    max_iter: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Solution:
    """The optimal values of a model, a policy that earns them, and a proved bound on their error.

    For a zero-sum `Game` of two players who take turns, it is minimax. `v` and `q` are then for the player to
    move, `start_value` is the first player's, and `policy` serves either seat.

    Args:
        mdp: an `MDP`, or a Gymnasium environment or id with a table. Its time limit affects only the
            result's `value_within_limit`.
        gamma: the discount, from 0 to 1.
        method: "auto", "value-iteration", "gauss-seidel", "modified-policy-iteration" or "policy-iteration".
        tol: the error allowed in the values: by default 1e-8, or the rounding floor if that is larger.
        horizon: solve for this many steps, by backward induction, with a policy for each step.
        minimize: treat rewards as costs, and find the least.
        record: also run the method exactly as textbooks give it, and keep its iterates as `trace`. "auto" is
            then value iteration. Its sweeps stop once none changes a value by `tol`, by default 1e-10.
        initial: for `record`, the values to start from: one number, or one for each state. By default 0.
        max_iter: the most improvement steps; by default ten million, or 100,000 for `record`.
        threads: by default one for each core. The result does not depend on it.
        progress: show a bar; by default only for long work on a terminal.

    Raises:
        ValueError: at gamma 1, if a value is unbounded. The message names a state.
        ConvergenceError: if `max_iter` or rounding keeps the error above `tol`, or no bound can be proved.
            Its `last` is a `Solution`.
    """
    if isinstance(mdp, Game):
        from pyrltab.solvers.minimax import minimax

        if method != "auto" or minimize or record or any(each is not None for each in (horizon, initial)):
            raise ValueError("for a game, solve takes only gamma, tol, max_iter and threads")
        return minimax(mdp, gamma, tol, max_iter, threads)
    mdp, gamma = as_mdp(mdp), number("gamma", gamma, 0, 1)
    method, horizon = choice("method", method, METHODS), checked_horizon(horizon)
    tol = None if tol is None else number("tol", tol, 0, above_low=True)
    max_iter = None if max_iter is None else whole("max_iter", max_iter, 1)
    initial = _initial_values(mdp, initial, flag("record", record), horizon)
    with ThreadPool(thread_count(threads)) as pool, Progress(progress, horizon, "iterations") as bar:
        view = View(mdp._listed() if record else mdp, pool, flag("minimize", minimize))
        if horizon is not None:
            solution = _report(view, gamma, best_within(view, gamma, horizon, bar), horizon, horizon)
        elif record:
            solution = _recorded(view, gamma, method, initial, tol, max_iter, bar)
        else:
            solution = _solved(view, gamma, method, tol, max_iter, bar)
    if tol is not None and tol < solution.error_bound:
        raise ConvergenceError(
            f"tol={tol:g} is below what floating point can prove for this model, which is "
            f"{solution.error_bound:.2g}; raise tol or leave it out",
            solution,
        )
    return solution


def _initial_values(mdp: MDP, initial: Any, record: bool, horizon: int | None) -> Floats | None:
    if not record:
        if initial is not None:
            raise ValueError("initial= is where a record starts, so it needs record=True")
        return None
    if horizon is not None:
        raise ValueError("record=True is for the iterative methods, and a horizon needs none of them")
    given = inputs.by_label(0.0 if initial is None else initial, mdp.states)
    if isinstance(given, dict):
        by_label, given = given, np.zeros(mdp.n_states)
        given[[mdp.states.index(label) for label in by_label]] = inputs.floats(
            "initial", list(by_label.values())
        )
    values = inputs.floats(
        "initial", np.full(mdp.n_states, given) if np.isscalar(given) else given, (mdp.n_states,)
    )
    if not np.isfinite(values).all():
        raise ValueError("initial must be finite")
    return values


def _solved(
    view: View, gamma: float, method: str, tol: float | None, max_iter: int | None, bar: Progress | None
) -> Solution:
    search = Search(*view.timeless(view.model, gamma), view.rounding, tol, max_iter, bar)
    try:
        found = optimum(search, method, lambda: view.extended(view.mdp.reachable, False))
    except Endless as endless:
        cause = (
            "a policy can gain for ever" if endless.gains else "the episode never ends and rewards never stop"
        )
        state, junction = endless.state, view.mdp._junction
        if junction is not None and state == len(junction):  # name a state that it leads to
            state = int(junction.argmax())
        raise ValueError(
            f"at gamma 1 the value of state {view.mdp.states[state]!r} is unbounded: from there "
            f"{cause}. Use gamma < 1, horizon= or solve_average"
        ) from None
    except Unfinished as stop:
        raise _unfinished(_report(view, gamma, stop.values, search.max_iter)) from None
    solution = _report(view, gamma, found, search.iterations, is_optimal=True)
    magnitude = float(np.abs(solution.v).max(where=np.isfinite(solution.v), initial=0))
    is_useless = found.bound > max(USELESS * magnitude, search.tol or DEFAULT_TOL)
    if is_useless and not (gamma == 1 and has_cancelling_loop(view.model, found.v)):
        raise ConvergenceError(
            "no useful bound on the error could be proved: over so many steps, rounding could hide a better "
            f"policy. Use a lower gamma, or horizon=. The best found is {solution}",
            solution,
        )
    return solution


def _recorded(
    view: View,
    gamma: float,
    method: str,
    initial: Floats,
    tol: float | None,
    max_iter: int | None,
    bar: Progress,
) -> Solution:
    """The textbook's rule for stopping proves nothing, so the solution itself is found as usual."""
    exact = _solved(view, gamma, "auto", tol, None, None)
    method = "value-iteration" if method == "auto" else method
    trace, policy, is_done = textbook.iterate(view, gamma, method, initial, tol, max_iter, bar)
    if is_done:
        return replace(exact, iterations=len(trace.residual), trace=trace)
    v = trace.v[-1]
    bound = float(np.abs(v - exact.v).max()) + exact.error_bound
    last = _report(view, gamma, Values(np.append(view.sign * v, 0), policy, bound), len(trace.residual))
    raise _unfinished(replace(last, v=v, start_value=view.start_value(v), trace=trace))


def _unfinished(last: Solution) -> ConvergenceError:
    return ConvergenceError(f"not converged within max_iter={last.iterations}: {last}", last)


def _report(
    view: View,
    gamma: float,
    found: Values,
    iterations: int,
    horizon: int | None = None,
    is_optimal: bool = False,
) -> Solution:
    """With a horizon, the policy is already in actions, with a row for each step."""
    mdp, (v, q) = view.mdp, found.values(view.model, gamma)
    view.pass_junction(v)
    policy = view.actions(found.policy) if horizon is None else found.policy
    hasten = None
    if gamma == 1 and is_optimal and view.model.n_choices > mdp.n_states:
        hasten = partial(_quickest_actions, mdp, view.sign < 0, v, policy, found.bound)
        if mdp._dead_ends is not None:  # the unknown share must be that of the policy reported
            policy, hasten = hasten(), None
    chains = (view.model.chain(view.choices(row)) for row in np.atleast_2d(policy)[::-1])
    unknown = unknown_share(view, gamma, chains, horizon is not None)
    v, limited = view.signed(v[: mdp.n_states]), mdp if mdp.max_steps and horizon is None else None
    values = (
        v,
        view.signed(q[: mdp._pairs.size]),
        view.start_value(v),
        gamma,
        horizon,
        unknown,
        mdp._pairs,
        limited,
        view.sign < 0,
    )
    advice = (
        without_guesses(mdp, policy),
        found.bound,
        iterations,
        mdp.terminal | mdp._is_unknown,
        mdp._sources,
    )
    return Solution(mdp.states, mdp.actions, *values, *advice, _hasten=hasten)


def _quickest_actions(mdp: MDP, minimize: bool, v: Floats, actions: Ints, bound: float) -> Ints:
    view = View(mdp, ThreadPool(), minimize)
    return view.actions(quickest(view, v, view.choices(actions), bound))
