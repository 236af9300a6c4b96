"""The optimal values of a model: by components where that can be done, and otherwise as a whole."""

import contextlib
import itertools
import math
from collections.abc import Callable

import numpy as np

from pyrltab._typing import Bools, Floats, Ints
from pyrltab.solvers import methods, plateaus
from pyrltab.solvers.bracket import bracket
from pyrltab.solvers.components import Components, Unfinished, Values
from pyrltab.solvers.gauss_seidel import Sweeper, outward_sweeper
from pyrltab.solvers.model import Model, Overflow, Rounding
from pyrltab.solvers.search import DEFAULT_TOL, Backup, OutOfIterations, Search
from pyrltab.solvers.undiscounted import Endless, Reduction

SWEEPS = {
    "value-iteration": methods.value_iteration,
    "gauss-seidel": methods.gauss_seidel,
    "modified-policy-iteration": methods.modified_policy_iteration,
}
FEW_STATES = 100  # up to here an exact evaluation costs no more than a few sweeps
TOO_SLOW = 1e8  # steps in an episode


def optimum(search: Search, method: str = "auto", reachable: Callable[[], Bools] | None = None) -> Values:
    """At gamma 1, only a state that is not `reachable` may lose for ever; any other raises `Endless`."""
    v = None
    if method == "auto":
        # Where a model mixes fast, it is solved in less time than finding its components would take.
        if search.gamma < 1 and search.model.n_states > FEW_STATES:
            with contextlib.suppress(OutOfIterations):
                backup = methods.modified_policy_iteration(search, search.lower_bound(), only_if_quick=True)
                if search.accepts(backup.change):
                    return _tightened(search, backup)
                v = backup.image
                del backup
        # The whole model shows best what is wrong with a part of it.
        with contextlib.suppress(Endless, Unfinished):
            found = _by_components(search)
            if found is not None and (found.bound <= search.tolerable(found.v) or not search.proves):
                return found
    return _as_a_whole(search, method, v, reachable)


def _by_components(search: Search) -> Values | None:
    if search.iterations == search.max_iter:
        return None
    components = Components(search.model, search.gamma, search.rounding, search.max_iter - search.iterations)
    numbers, iterations = itertools.count(1), [0]

    def general(block: Model, _: Ints) -> Values:
        inner = search.of_part(block, 1 / (2 * next(numbers) ** 2))  # the shares sum to less than 1
        found = _as_a_whole(inner, "auto")
        iterations.append(inner.iterations)
        return found._replace(v=found.values(block, search.gamma)[0])

    found = components.solve(general)
    if found is None:
        return None
    search.iterations += max(components.kernel.iterations, *iterations)
    return found._replace(bound=found.bound + search.rounding.slack(float(np.abs(found.v).max())))


def _as_a_whole(
    search: Search, method: str, v: Floats | None = None, reachable: Callable[[], Bools] | None = None
) -> Values:
    if search.gamma == 1:
        return _undiscounted(search, method, reachable)
    v = search.lower_bound() if v is None else v
    try:
        if method == "auto":
            backup = methods.ordered(search, v)
        elif method == "policy-iteration":
            backup = _improve_on(search, search.backup(v)).backup
        else:
            backup = SWEEPS[method](search, v)
    except OutOfIterations as stop:
        backup = search.backup(stop.v)
        if not search.accepts(backup.change):
            raise Unfinished(_shifted(search, backup)) from None
    return _tightened(search, backup)


def _shifted(search: Search, backup: Backup) -> Values:
    q = search.model.choice_values(search.gamma, backup.v) if backup.q is None else backup.q
    q += search.shift(backup.change)
    return Values(backup.v, backup.greedy, search.error_bound(backup.change), q)


def _tightened(search: Search, backup: Backup) -> Values:
    """If rounding held the bound up, the dearer bracket does better, above all where episodes are short."""
    bound = search.error_bound(backup.change)
    tolerable = 2 * DEFAULT_TOL if search.model.ends else DEFAULT_TOL * max(backup.change.magnitude, 2)
    if search.proves and bound > (search.tol or tolerable):
        with contextlib.suppress(OutOfIterations):
            policy, exact = _improve_on(search, backup, outward_sweeper(search.model, search.gamma))
            if (tighter := bracket(search, exact.v, policy)) < bound:
                return Values(exact.v, policy, tighter)
    return _shifted(search, backup)


def _improve_on(search: Search, backup: Backup, system: Sweeper | None = None) -> methods.Stable:
    v = search.evaluate(backup.greedy, backup.image, system)
    return methods.policy_iteration(search, v, backup.greedy, system)


def _undiscounted(search: Search, method: str, reachable: Callable[[], Bools] | None) -> Values:
    reduction = Reduction(search.model, reachable)
    inner = search.of_part(reduction.model)
    try:
        found = _ending(inner, method, reduction.first_policy)
    except Endless as endless:
        raise Endless(reduction.state(endless.state), endless.gains) from None
    except OutOfIterations as stop:
        policy = reduction.policy(inner.backup(stop.v).greedy)
        raise Unfinished(Values(reduction.values(stop.v), policy, math.inf)) from None
    finally:
        search.iterations += inner.iterations
    return Values(reduction.values(found.v), reduction.policy(found.policy), found.bound)


def _ending(search: Search, method: str, policy: Ints) -> Values:
    """Every method ends in policy iteration, which alone shows that the policy earns the values."""
    model = search.model
    system = outward_sweeper(model, 1) if method == "auto" else None
    try:
        v = search.evaluate(policy, model.zeros(), system)
        is_slow = float(np.abs(v).max()) > TOO_SLOW * float(np.abs(model.reward[policy]).max())
    except Overflow:
        is_slow = True
    if is_slow:  # gains would be lost in the rounding of its values
        policy = methods.ending(model, far_sighted(model, search.rounding, TOO_SLOW), policy)
        v = search.evaluate(policy, model.zeros(), system)
    if method in SWEEPS:
        backup = SWEEPS[method](search, v)
        policy = methods.ending(model, backup.greedy, policy)
        v = search.evaluate(policy, backup.image)
    policy, exact = methods.policy_iteration(search, v, policy, system)
    if not search.proves:
        return Values(exact.v, policy, math.inf)
    found = Values(exact.v, policy, bracket(search, exact.v, policy, system))
    return found if found.bound <= search.tolerable(found.v) else plateaus.refined(search, found, optimum)


def far_sighted(model: Model, rounding: Rounding, steps: float) -> Ints:
    """The best policy under a discount that looks about this many steps ahead."""
    return optimum(Search(model, 1 - 1 / steps, rounding, proves=False)).policy
