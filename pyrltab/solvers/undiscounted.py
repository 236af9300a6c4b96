"""Turn a model at gamma 1 into one where some best policy is sure to end.

A set of states that can be roamed for ever at no reward is merged into one state, which gets an extra
choice: to stay there, worth 0, which counts as an end. Without this, the Bellman equation has many
solutions, and a greedy policy may roam for ever and never collect the value that it claims.
"""

import numpy as np

from pyrltab import _solvers
from pyrltab._typing import Bools, Floats, Ints
from pyrltab.solvers.model import Model, View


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
        group = _solvers.strong_components(
            model.take(choices, np.searchsorted(choices, model.first_choice)).rows
        )
        moves &= _solvers.stays_within(model.rows, group)
        if np.count_nonzero(moves) == len(choices):
            return moves | stands, group


class Reduction:
    """The merged model, and the way back.

    Attributes:
        model: the merged model, without states from which every policy may lose for ever.
        first_policy: one of its policies that is sure to end.
    """

    def __init__(self, view: View) -> None:
        self._original = original = view.model
        self._loops, group = free_loops(original)
        self._group = group
        self._choices: Ints | None = None
        looping = np.flatnonzero(self._loops)
        stays = looping[np.unique(group[original.owner[looping]], return_index=True)[1]]
        usable, steps = self._sure_to_end(view, np.append(original.owner[looping], [original.n_states]))
        self._is_lost = steps < 0
        if not len(looping) and usable.all():
            self.model = original
        else:
            self._merge(usable & ~self._loops | original.mask(stays))
            steps = self.model.steps_to([self.model.n_states])
        self.first_policy = _solvers.approaching_choices(self.model.rows, steps)

    def _sure_to_end(self, view: View, havens: Ints) -> tuple[Bools, Ints]:
        """The choices after which a haven can be reached for certain, and the steps to one through them."""
        model, havens = view.model, np.unique(havens)
        usable = np.ones(model.n_choices, np.bool_)
        steps = model.steps_to(havens)
        is_trap = steps[:-1] < 0
        if not is_trap.any():
            return usable, steps
        if (is_trap & view.mdp.reachable).any() or (model.reward[is_trap[model.owner]] > 0).any():
            state = int(np.argmax(is_trap * (1 + view.mdp.reachable)))
            raise ValueError(
                f"at gamma 1 the value of state {view.mdp.states[state]!r} is unbounded: from there the "
                "episode never ends and rewards never stop. Use gamma < 1, horizon= or solve_average"
            )
        while (usable & (is_lost := steps[model.owner] < 0)).any():
            usable &= ~is_lost
            model.predecessors.prune(usable)
            steps = model.steps_to(havens, usable)
        return usable, steps

    def _merge(self, kept: Bools) -> None:
        original, group = self._original, self._group
        is_head = (group == np.arange(len(group))) & ~self._is_lost
        self._merged = (np.cumsum(is_head, dtype=np.int32) - 1)[group]
        n_states = int(self._merged[-1])
        choices = np.flatnonzero(kept)
        owners = self._merged[original.owner[choices]]
        self._choices = choices[np.argsort(owners, kind="stable")]
        first_choice = np.append(0, np.cumsum(np.bincount(owners, minlength=n_states))).astype(np.int64)
        self.model = original.take(self._choices, first_choice, self._merged)
        # One loop was kept from each set, to become its choice to stay.
        self._is_stay = self._loops[self._choices]
        self.model.target[np.repeat(self._is_stay, np.diff(self.model.first_outcome))] = n_states

    def prefer_ending(self, v: Floats, policy: Ints, slack: float) -> Ints:
        """Where the policy stays for ever and ending is worth as much, end."""
        if self._choices is None or not self._is_stay[policy].any():
            return policy
        model, end = self.model, [self.model.n_states]
        allowed = model.mask(policy) & ~self._is_stay
        is_stuck = model.steps_to(end, allowed) < 0
        is_tied = model.choice_values(1, v) >= v[model.owner] - slack
        allowed |= is_tied & ~self._is_stay & is_stuck[model.owner]
        onward = _solvers.approaching_choices(model.rows, model.steps_to(end, allowed), allowed)
        return np.where(onward >= 0, onward, policy)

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
