"""Turn a model at gamma 1 into one where some best policy is sure to end.

A set of states that can be roamed for ever at no reward is merged into one state, which gets an extra
choice: to stay there, worth 0, which counts as an end. Without this, the Bellman equation has many
solutions, and a greedy policy may roam for ever and never collect the value that it claims.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyrltab import _solvers
from pyrltab._typing import Bools, Floats, Ints
from pyrltab.solvers.model import Model


class Endless(Exception):
    """At gamma 1, from `state` some policy `gains` for ever, or else every policy may lose for ever."""

    def __init__(self, state: int, gains: bool) -> None:
        self.state, self.gains = state, gains


def free_loops(model: Model) -> tuple[Bools, Ints]:
    """The zero-reward choices that can be repeated for ever, and one label for each set that they join."""
    alone = np.arange(model.n_states + 1, dtype=np.int32)
    is_free = model.reward == 0
    if not is_free.any():
        return is_free, alone
    # Standing still keeps a state alive but joins it to no other, so it is left out of the pruning.
    stands = is_free & _solvers.stays_within(model.rows, alone)
    moves = is_free & ~stands & _solvers.stays_within(model.rows, (alone == model.n_states).astype(np.int32))
    while True:
        model.predecessors.prune(moves)
        choices = np.flatnonzero(moves)
        if not len(choices):
            return stands, alone
        group = model.only(choices).components()
        moves &= _solvers.stays_within(model.rows, group)
        if np.count_nonzero(moves) == len(choices):
            return moves | stands, group


def has_cancelling_loop(model: Model, v: Floats) -> bool:
    """Whether a policy as good as any can go round for ever, with gains and losses that cancel."""
    net, gross = model.advantages(1, v)
    is_tied = np.abs(net) <= 1e-9 * gross
    return bool(model.reward[free_loops(model.with_reward((~is_tied).astype(np.float64)))[0]].any())


def sure_to_end(model: Model, havens: Any, allowed: Bools) -> tuple[Bools, Ints]:
    """The allowed choices after which a haven can be reached for certain, and the steps to one by them."""
    usable, steps = allowed.copy(), model.steps_to(havens, allowed)
    while (usable & (is_lost := steps[model.owner] < 0)).any():
        usable &= ~is_lost
        model.predecessors.prune(usable)
        steps = model.steps_to(havens, usable)
    return usable, steps


class Reduction:
    """The merged model, and the way back.

    Attributes:
        model: the merged model, without states from which every policy may lose for ever.
        first_policy: one of its policies that is sure to end.
    """

    def __init__(self, original: Model, reachable: Callable[[], Bools] | None = None) -> None:
        """Only states that are known not to be `reachable` may be unable to end."""
        self._original = original
        self._loops, group = free_loops(original)
        self._group = group
        self._choices: Ints | None = None
        looping = np.flatnonzero(self._loops)
        stays = looping[np.unique(group[original.owner[looping]], return_index=True)[1]]
        usable, steps = self._usable(np.append(original.owner[looping], [original.n_states]), reachable)
        self._is_lost = steps < 0
        if not len(looping) and usable.all():
            self.model = original
        else:
            self._merge(usable & ~self._loops | original.mask(stays))
            steps = self.model.steps_to([self.model.n_states])
        self.first_policy = _solvers.approaching_choices(self.model.rows, steps)

    def _usable(self, havens: Ints, reachable: Callable[[], Bools] | None) -> tuple[Bools, Ints]:
        model, havens = self._original, np.unique(havens)
        usable, steps = np.ones(model.n_choices, np.bool_), model.steps_to(havens)
        is_trap = steps[:-1] < 0
        if not is_trap.any():
            return usable, steps
        matters = is_trap if reachable is None else is_trap & reachable()
        if matters.any() or (model.reward[is_trap[model.owner]] > 0).any():
            raise Endless(int(np.argmax(matters if matters.any() else is_trap)), gains=False)
        return sure_to_end(model, havens, usable)

    def _merge(self, kept: Bools) -> None:
        original, group = self._original, self._group
        is_head = (group == np.arange(len(group))) & ~self._is_lost
        self._merged = (np.cumsum(is_head, dtype=np.int32) - 1)[group]
        self.model, self._choices = original.merged(self._merged, kept)
        # One loop was kept from each set, to become its choice to stay.
        self.model.target[np.repeat(self._loops[self._choices], np.diff(self.model.first_outcome))] = (
            self.model.n_states
        )

    def state(self, merged: int) -> int:
        """One of the original states behind a merged one."""
        return merged if self._choices is None else int(np.argmax((self._merged == merged) & ~self._is_lost))

    def values(self, v: Floats) -> Floats:
        return v if self._choices is None else np.where(self._is_lost, -np.inf, v[self._merged])

    def policy(self, merged: Ints) -> Ints:
        """The original model's policy: within a merged set, head for the state with the chosen way out."""
        if self._choices is None:
            return merged
        model, chosen = self._original, self._choices[merged]
        steps = model.steps_to(model.owner[chosen], self._loops)
        policy = _solvers.approaching_choices(model.rows, steps, self._loops)
        policy[model.owner[chosen]] = chosen
        return np.where(policy >= 0, policy, model.first_choice[:-1])
