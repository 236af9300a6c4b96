"""The ways of finding optimal values. Each rises from a lower bound v, and returns its last backup."""

import contextlib
import math
from typing import NamedTuple

import numpy as np

from pyrltab import _solvers
from pyrltab._typing import Floats, Ints
from pyrltab.solvers.chains import ClosedClasses
from pyrltab.solvers.gauss_seidel import Sweeper, outward_sweeper
from pyrltab.solvers.model import Change, Model, MovingChain, Overflow, require_finite
from pyrltab.solvers.relaxation import relax
from pyrltab.solvers.search import Backup, Search
from pyrltab.solvers.undiscounted import Endless

MOST_POLICY_SWEEPS = 50
SWITCH_COST = 80  # full sweeps; about what it takes to reorder a model and solve it another way
MOST_STALLS = 3
LONGEST_CREEP = 4  # iterations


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
    system = outward_sweeper(search.model, search.gamma)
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


def modified_policy_iteration(search: Search, v: Floats, only_if_quick: bool = False) -> Backup:
    """Between improvements, sweep the greedy policy alone, which costs a fraction of a full sweep.

    No choice can gain more than the state that gained most, so an improvement skips those too far behind.
    """
    model, gamma = search.model, search.gamma
    live = slice(None if model.ends else -1)
    ceiling, rise, seen = model.reward.copy(), 0.0, model.zeros()
    greedy, last_spread, last_changed, stalls = model.myopic.copy(), math.inf, math.inf, 0
    moving = MovingChain(model, greedy)
    while True:
        search.count(v)
        image = model.zeros()
        rise += gamma * float((v - seen)[live].max())
        change = moving.chain.follow(gamma, v, image)
        # The first values are flat, so unless episodes end the myopic policy is already greedy.
        if search.iterations > 1 or model.ends:
            change = Change.over(model.run(_solvers.challenge, gamma, v, image, greedy, ceiling, rise))
        if search.accepts(change):
            _, image, greedy, change, _ = backup = search.backup(v, ceiling)
            if search.accepts(change):
                return backup
            rise = 0
        backup, spread, seen = Backup(v, image, greedy, change), search.spread(change), v
        require_finite(change.magnitude + spread)
        changed = moving.move_to(greedy) / model.n_states
        # Improvement that creeps along a few states at a time shrinks neither the spread nor their number.
        stalls += spread > last_spread / 2 and changed >= last_changed / 2 and search.iterations > 2
        last_spread, last_changed = spread, changed
        if only_if_quick and stalls == MOST_STALLS:
            return backup
        # The fewer states that change their action, the more it is worth knowing this policy's values well.
        reduction = min(0.3, 3 * changed) if search.iterations > 1 else 0.4
        v, is_quick = _sweep_policy(
            search, moving.chain, image, max(reduction * spread, 0.7 * search.goal(change)), only_if_quick
        )
        if not is_quick:
            return backup


def _sweep_policy(
    search: Search, chain: Model, v: Floats, goal: float, only_if_quick: bool
) -> tuple[Floats, bool]:
    v, spare, spreads = v.copy(), chain.zeros(), list[float]()
    final = None
    for _ in range(MOST_POLICY_SWEEPS):
        change = chain.follow(search.gamma, v, spare)
        v, spare = spare, v
        spreads.append(search.spread(change))
        if spreads[-1] <= goal:
            break
        final = search.goal(change) if final is None else final
        if only_if_quick and _mixes_slowly(search, chain, spreads, final):
            return v, False
    return _lifted(search, v, change), True


def _mixes_slowly(search: Search, chain: Model, spreads: list[float], goal: float) -> bool:
    """Whether sweeps that shrink the spread like these would cost more than changing method."""
    window = len(spreads) * 2 // 3
    if window < 4:
        return False
    rate = min(spreads[-1] / spreads[-1 - window], 1) ** (1 / window)
    # A few sticky states can hold the spread up for a while, so only no mixing at all is believed at once.
    is_clear = window >= 16 or rate > 0.995 * search.gamma
    affordable = SWITCH_COST * search.model.n_outcomes / (chain.n_outcomes + 1000)
    return bool(is_clear and spreads[-1] * rate**affordable > goal)


def policy_iteration(
    search: Search, v: Floats, policy: Ints, system: Sweeper | None = None, enough: float = 0
) -> Stable:
    """Evaluate exactly and improve, until no state gains more than rounding, or `enough`.

    `v` holds the values of `policy`. At gamma 1 that must be sure to end, and so will every later one. With
    `system`, sweeps carry each improvement further, and may reach the tolerance by themselves.
    """
    model, caution, next_leap = search.model, 1, search.iterations + LONGEST_CREEP
    search.count(v)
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
        bolder, guess, last = better, backup.image, v
        if system is not None and caution == 1:
            guess = relax(search, system, guess)
            if search.gamma < 1 and not enough and search.accepts((ahead := search.backup(guess)).change):
                return Stable(ahead.greedy, ahead)
            further = np.where(guess[:-1] - v[:-1] > threshold, system.policy(), policy)
            if search.gamma < 1 or ending(model, further, policy) is further:
                bolder = further
        policy, v = bolder, search.evaluate(bolder, guess, system)
        if bolder is not better and not np.sum(v - last) > 0:  # unlike a backup, sweeps can mislead
            policy, v = better, search.evaluate(better, backup.image, system)
        if system is not None and system.is_thin and search.iterations >= next_leap:
            before, (policy, v) = policy, _leap(search, system, policy, v, int((v - last).argmax()))
            next_leap = search.iterations * (2 if policy is before else 1)
        # Errors of evaluation can pass for gains, and tied actions would then swap for ever.
        if not np.sum(v - last) > 0:
            caution *= 2


def _leap(search: Search, system: Sweeper, policy: Ints, v: Floats, front: int) -> tuple[Ints, Floats]:
    """Try sending every state that is worth less to the one that gained most, and keep what is better.

    Along a corridor, a state shows a gain only once its neighbour has turned round, so plain improvement
    would take time that grows with the square of the length.
    """
    model, steps = search.model, system.model.steps_to([system.rank[front]])
    towards = system.policy(_solvers.approaching_choices(system.model.rows, steps))
    trial = np.where((v[:-1] <= v[front]) & (steps[system.rank[:-1]] > 0), towards, policy)
    trial = ending(model, trial, policy) if search.gamma == 1 else trial
    with contextlib.suppress(Overflow):
        slack = search.rounding.slack(float(np.abs(v).max()))
        gains = (search.evaluate(trial, v, system) - v)[:-1]
        if (gains > slack).any():
            # Far from the front the two are alike to within rounding, and heading for it is the better guess.
            trial = np.where(gains >= -slack, trial, policy)
            trial = ending(model, trial, policy) if search.gamma == 1 else trial
            return trial, search.evaluate(trial, v, system)
    return policy, v


def ending(model: Model, policy: Ints, fallback: Ints) -> Ints:
    """An improved policy, with `fallback` wherever it would never end without gaining by that."""
    is_stuck = model.steps_to([model.n_states], model.mask(policy))[:-1] < 0
    if not is_stuck.any():
        return policy
    classes = ClosedClasses(model.chain(policy))
    gaining = classes.members[(classes.endless_totals() > 0)[classes.label]]
    if len(gaining):
        raise Endless(int(gaining[model.reward[policy[gaining]].argmax()]), gains=True)
    return np.where(is_stuck, fallback, policy)


def ordered(search: Search, v: Floats) -> Backup:
    """For a model that mixes slowly: ordered sweeps, and policy iteration if those are slow too.

    The sweeps suit a model where value flows one way, as to the goal of a grid.
    """
    search.count(v)
    system = outward_sweeper(search.model, search.gamma)
    backup = search.backup(relax(search, system, v))
    if search.accepts(backup.change):
        return backup
    policy = system.policy()
    return policy_iteration(search, search.evaluate(policy, backup.image, system), policy, system).backup
