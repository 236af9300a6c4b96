"""An MDP as the solvers' `Model`, and the way back to its states and actions."""

from typing import Any

import numpy as np

from pyrltab import _solvers
from pyrltab._typing import Array, Floats, Ints
from pyrltab.models.junction import with_junction_row
from pyrltab.models.mdp import MDP
from pyrltab.solvers.model import ROUNDOFF, Model, Rounding
from pyrltab.solvers.threads import ThreadPool


class View:
    """It shares what arrays it can. To `minimize`, rewards are negated, and `signed` turns values back.

    If the MDP has a junction, that is the model's last state. It takes no time, so a backup must be followed
    by `pass_junction`, and a model must be made `timeless` before its equations are solved.
    """

    def __init__(self, mdp: MDP, pool: ThreadPool, minimize: bool = False) -> None:
        self.mdp, self.sign, self._has_junction = mdp, -1 if minimize else 1, mdp._junction is not None
        table, first = with_junction_row(mdp._rows, mdp._pairs.first, mdp._junction)
        ends = bool(table.terminated.any())
        end = np.int32(len(first) - 1)
        target = np.where(table.terminated, end, table.next_state) if ends else table.next_state
        reward = np.empty(first[-1])
        self.model = Model(first, table.offsets, target, table.probability, reward, pool)
        self.model.ends = ends
        parts = self.model.run(_solvers.expected_rewards, table.reward, reward)
        widest, defect, cancelled = map(max, zip(*parts, strict=True))
        defect += ROUNDOFF * (2 if self._has_junction else 1 / 8)  # `timeless` rounds each weight
        self.rounding = Rounding(_solvers.summation_depth(widest + self._has_junction), defect, cancelled)
        if minimize:
            np.negative(reward, out=reward)

    def signed(self, values: Floats) -> Floats:
        return values if self.sign > 0 else 0 - values

    def start_value(self, v: Floats) -> float:
        return _mean(v, self.mdp.start)

    def actions(self, policy: Ints) -> Ints:
        return self.mdp._pairs.actions(policy[: self.mdp.n_states])

    def choices(self, actions: Ints) -> Ints:
        return self.extended(self.mdp._pairs.find(actions), self.mdp._pairs.size)

    def by_choice(self, table: Array) -> Array:
        """From the chance or the flag of each entry of an (S, A) table."""
        return self.extended(self.mdp._pairs.pick(table), 1)

    def by_pair(self, by_choice: Array, illegal: Any) -> Array:
        return self.mdp._pairs.spread(by_choice[: self.mdp._pairs.size], illegal)

    def chain(self, probabilities: Floats) -> Model:
        """From a probability for each legal pair."""
        return self.model.mixture(self.extended(probabilities, 1))

    def extended(self, entries: Array, of_junction: float) -> Array:
        return np.append(entries, entries.dtype.type(of_junction)) if self._has_junction else entries

    def pass_junction(self, v: Floats) -> None:
        """Give the junction the value of where it leads, undiscounted."""
        if self.mdp._junction is not None:
            v[-2] = _mean(v, self.mdp._junction)

    def leave_junction(self, chances: Floats) -> None:
        if self.mdp._junction is not None:
            chances[:-2] += chances[-2] * self.mdp._junction
            chances[-2] = 0

    def timeless(self, model: Model, gamma: float) -> tuple[Model, float]:
        """The same values with the discount as a chance of ending, which the junction does not have."""
        if not self._has_junction or gamma == 1:
            return model, gamma
        going_on = np.append(np.full(model.n_choices - 1, gamma), 1)
        return model.surviving(going_on), 1


def _mean(v: Floats, chances: Floats) -> float:
    """A state with no chance may be worth anything, infinity too."""
    states = np.flatnonzero(chances > 0)
    with np.errstate(invalid="ignore"):
        return float(np.sum(chances[states] * v[states]))
