"""The ways of finding optimal values. Each rises from a lower bound v, and returns its last backup."""

from typing import NamedTuple

import numpy as np

from pyrltab._typing import Floats, Ints
from pyrltab.solvers.chains import ClosedClasses
from pyrltab.solvers.gauss_seidel import Reordered, outward_order
from pyrltab.solvers.model import Change, Model
from pyrltab.solvers.search import Backup, Search

MOST_POLICY_SWEEPS = 50
SLOW_MIXING = 0.92  # a sweep that leaves more than this share of the spread is too slow to go on with
SMALL = 50_000  # outcomes; below this, evaluating a policy exactly is no dearer than a few sweeps


class EndlessGain(Exception):
    """At gamma 1, some policy earns for ever from `state`."""

    def __init__(self, state: int) -> None:
        self.state = state


class Stable(NamedTuple):
    """A policy that cannot be improved, and a backup of its values."""

    policy: Ints
    backup: Backup


def value_iteration(search: Search, v: Floats) -> Backup:
    while True:
        search.count(v)
        backup = search.backup(v)
        if search.accepts(backup.change):
            return backup
        v = _lifted(search, backup.image, backup.change)


def _lifted(search: Search, v: Floats, change: Change) -> Floats:
    """Raise v to the lower bound just proved, if that is far off: needlessly large values round worse."""
    if not search.model.ends and search.reach * change.low > 0.1 * change.magnitude:
        v[:-1] += search.reach * change.low
    return v


def gauss_seidel(search: Search, v: Floats) -> Backup:
    system = reordered(search)
    inner, backwards = system.inward(v), False
    while True:
        search.count(v)
        change = system.improve(inner, backwards)
        backwards = not backwards
        is_settled = change.largest <= search.goal(change)
        if is_settled or search.iterations % 16 == 0 or search.iterations == search.max_iter:
            v = system.outward(inner)
            backup = search.backup(v)
            if search.accepts(backup.change) or change.largest <= search.slack(change) / 4:
                return backup


def reordered(search: Search) -> Reordered:
    model = search.model
    flat = model.zeros()
    flat[:-1] = min(model.best(model.reward).min(), 0) / max(1 - search.gamma, 1e-3)
    return Reordered(model, search.gamma, outward_order(model, search.backup(flat).image[:-1]))


def modified_policy_iteration(search: Search, v: Floats, only_if_quick: bool = False) -> Backup:
    """Between improvements, sweep the greedy policy alone, which costs a fraction of a full sweep."""
    policy, chain = None, search.model
    while True:
        search.count(v)
        backup = search.backup(v)
        if search.accepts(backup.change):
            return backup
        changed = search.model.n_states if policy is None else np.count_nonzero(policy != backup.greedy)
        if changed:
            policy, chain = backup.greedy, search.model.chain(backup.greedy)
        # The fewer states that change their action, the more it is worth knowing this policy's values well.
        reduction = min(0.1, changed / search.model.n_states)
        goal = max(reduction * search.spread(backup.change), 0.7 * search.goal(backup.change))
        v, spare, spreads = backup.image.copy(), search.model.zeros(), list[float]()
        for _ in range(MOST_POLICY_SWEEPS):
            change = chain.follow(search.gamma, v, spare)
            v, spare = spare, v
            spreads.append(search.spread(change))
            if spreads[-1] <= goal:
                break
            if only_if_quick and len(spreads) > 4 and spreads[-1] > SLOW_MIXING**4 * spreads[-5]:
                return backup
        v = _lifted(search, v, change)
        if only_if_quick and search.iterations >= 30:
            return backup


def policy_iteration(
    search: Search, v: Floats, policy: Ints, system: Reordered | None = None, enough: float = 0
) -> Stable:
    """Evaluate exactly and improve, until no state gains more than rounding, or `enough`.

    At gamma 1 the first policy must be sure to end, and so will every later one. With `system`, sweeps carry
    each improvement further, and may reach the tolerance by themselves.
    """
    model, caution = search.model, 1
    search.count(v)
    v = search.evaluate(policy, v)
    while True:
        backup = search.backup(v)
        threshold = max(caution * search.slack(backup.change), enough)
        gains = backup.image[:-1] - v[:-1] > threshold
        better = np.where(gains, backup.greedy, policy)
        if search.gamma == 1 and gains.any():
            better = ending(model, better, policy)
        if np.array_equal(better, policy):
            return Stable(policy, backup)
        search.count(v)
        guess = backup.image
        if system is not None and caution == 1:
            guess = relax(search, system, guess)
            if search.gamma < 1 and search.accepts((ahead := search.backup(guess)).change):
                return Stable(ahead.greedy, ahead)
            further = np.where(guess[:-1] - v[:-1] > threshold, system.policy(), policy)
            if search.gamma < 1 or ending(model, further, policy) is further:
                better = further
        policy, last = better, v
        v = search.evaluate(policy, guess)
        # Errors of evaluation can pass for gains, and tied actions would then swap for ever.
        if not np.sum(v - last) > 0:
            caution *= 2


def ending(model: Model, policy: Ints, fallback: Ints) -> Ints:
    """An improved policy, with `fallback` wherever it would never end without gaining by that."""
    is_stuck = model.steps_to([model.n_states], model.mask(policy))[:-1] < 0
    if not is_stuck.any():
        return policy
    classes = ClosedClasses(model.chain(policy))
    gaining = classes.members[(classes.endless_totals() > 0)[classes.label]]
    if len(gaining):
        raise EndlessGain(int(gaining[model.reward[policy[gaining]].argmax()]))
    return np.where(is_stuck, fallback, policy)


def relax(search: Search, system: Reordered, v: Floats) -> Floats:
    """Gauss-Seidel sweeps from v, for as long as they promise to be cheaper than exact evaluation."""
    inner = system.inward(v)
    if system.model.n_outcomes < SMALL:
        for backwards in (False, True, False):
            system.improve(inner, backwards)
        return system.outward(inner)
    history: list[float] = []
    while True:
        change = system.improve(inner, backwards=len(history) % 4 == 1)
        history.append(change.largest)
        is_slow = len(history) > 16 and not history[-1] < history[-17] / 10
        if change.largest <= max(search.goal(change) / 2, search.slack(change) / 4) or is_slow:
            return system.outward(inner)
        chain = system.model.chain(system.greedy)
        for _ in range(6):
            system.follow(chain, inner)


def automatic(search: Search, v: Floats) -> Backup:
    """Try the cheapest method first, and move on as soon as it shows itself slow.

    Modified policy iteration suits models that mix fast. Ordered sweeps suit those where value flows one way,
    as to the goal of a grid. Policy iteration suits the rest.
    """
    backup = modified_policy_iteration(search, v, only_if_quick=True)
    if search.accepts(backup.change):
        return backup
    search.count(backup.image)
    system = reordered(search)
    backup = search.backup(relax(search, system, backup.image))
    if search.accepts(backup.change):
        return backup
    return policy_iteration(search, backup.image, system.policy(), system).backup
