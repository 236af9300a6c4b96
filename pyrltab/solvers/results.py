"""What the solvers return: arrays by index, rows by label, and columns for a data frame."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyrltab._display import html_head
from pyrltab._typing import Array, Bools, Floats, Ints, frozen
from pyrltab.models.labels import Labels
from pyrltab.models.mdp import MDP
from pyrltab.models.policy import policy_matrix
from pyrltab.models.provenance import Provenance, marked
from pyrltab.solvers.limits import earned_within, optimum_within

MOST_WORK_SHOWN = 10**9  # steps times outcomes; a repr must not keep anyone waiting


def without_guesses(mdp: MDP, policy: Ints) -> Ints:
    """In the model of a log, the action is -1 wherever the log shows none."""
    return (
        np.where(mdp.terminal | mdp._is_unknown, -1, policy).astype(policy.dtype) if mdp._sources else policy
    )


@dataclass(frozen=True, eq=False, repr=False)
class ByLabel:
    states: Labels
    actions: Labels

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                frozen(value)
        if "policy" in vars(self):
            marked(vars(self)["policy"], vars(self)["_sources"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def to_columns(self) -> dict[str, Array]:
        """A row for each state, by label, for `pandas.DataFrame`, `polars.DataFrame` or `pyarrow.table`."""
        from pyrltab.io.writing import plain_columns

        return plain_columns(self._coded())

    def _repr_html_(self) -> str | None:
        """None leaves a notebook with the repr, where making the columns would keep it waiting."""
        is_small = len(self.states) * (getattr(self, "horizon", None) or 1) <= 100_000
        return html_head(repr(self), self.to_columns()) if is_small else None

    def to_table(self, path: str | os.PathLike[str]) -> None:
        """Write `to_columns`, as Parquet or Feather if the suffix says so and otherwise as CSV."""
        from pyrltab.io.writing import write_table

        write_table(path, self._coded())

    def _coded(self) -> dict[str, Any]:
        from pyrltab.io.coded import Coded
        from pyrltab.io.writing import WithGaps

        columns: dict[str, Any] = self._columns()
        columns["state"] = Coded(columns["state"], self.states)
        if (action := columns.get("action")) is not None:
            has_gaps = (action < 0).any()
            columns["action"] = (
                WithGaps(action + 1, [None, *self.actions]) if has_gaps else Coded(action, self.actions)
            )
        return columns

    def _label(self, action: Any) -> Any:
        return None if action < 0 else self.actions[int(action)]

    def _columns(self) -> dict[str, Array]:
        return {"state": np.arange(len(self.states))}


@dataclass(frozen=True, eq=False, repr=False)
class _Values(ByLabel):
    v: Floats
    q: Floats
    start_value: float
    gamma: float
    horizon: int | None
    unknown_share: float
    _legal: Bools
    _limited: MDP | None  # the model, if it has a time limit and no horizon was given

    @cached_property
    def value_within_limit(self) -> float:
        """What the policy earns from the start before the model's `max_steps`.

        It is computed when first read. With no limit, or with a horizon in its place, it is `start_value`.
        """
        mdp = self._limited
        if mdp is None or mdp.max_steps is None:
            return self.start_value
        return earned_within(mdp, self._probabilities(mdp), self.gamma, mdp.max_steps)

    def _probabilities(self, mdp: MDP) -> Floats:
        raise NotImplementedError

    def value(self, state: Any) -> float:
        """The value of a state, by its label."""
        return float(self.v[self.states.index(state)])

    def action_values(self, state: Any) -> dict[Any, float]:
        """The value of each legal action in a state, by label."""
        row = self.states.index(state)
        return {self.actions[at]: float(self.q[row, at]) for at in np.flatnonzero(self._legal[row]).tolist()}

    def _setting(self) -> str:
        horizon = "" if self.horizon is None else f", horizon={self.horizon}"
        unknown = f", unknown_share={self.unknown_share:.2g}" if self.unknown_share else ""
        size = f"{len(self.states):,} states"
        return f"start_value={self.start_value:.9g}, {size}, gamma={self.gamma}{horizon}{unknown}"

    def _within_limit(self, *names: str) -> str:
        """Those values within the time limit that would not be printed as `start_value` is."""
        mdp = self._limited
        if mdp is None or mdp.max_steps is None:
            return ""
        if mdp.max_steps * len(mdp.outcomes.probability) > MOST_WORK_SHOWN:
            return f"; see {names[0]} for max_steps={mdp.max_steps}"
        values = {name: getattr(self, name) for name in names}
        if all(
            math.isclose(value, self.start_value, rel_tol=1e-6, abs_tol=1e-8) for value in values.values()
        ):
            return ""
        shown = ", ".join(f"{name}={value:.9g}" for name, value in values.items())
        return f"; with max_steps={mdp.max_steps}, {shown}"


@dataclass(frozen=True, eq=False, repr=False)
class Solution(_Values):
    """Optimal values and an optimal policy. With a horizon, all but `policy` describe the first step.

    Attributes:
        v: (S,), the optimal values.
        q: (S, A), the optimal action values; -inf for an illegal pair.
        policy: (S,) actions, or (horizon, S) with a row for each step. It earns `v`, to within the bound.
            In the model of a log, it is -1 where the log shows no action.
        start_value: the mean of `v` over the start distribution.
        unknown_share: in the model of a log, the discounted chance of reaching a state that it never left.
        error_bound: no entry of `v` or `q` is further than this from the truth, rounding included.
            It is infinite where no bound could be proved.
        iterations: the improvement steps taken.
        states, actions: the model's labels.
    """

    policy: Ints
    error_bound: float
    iterations: int
    _has_no_action: Bools
    _sources: tuple[Provenance, ...]

    @property
    def certified(self) -> bool:
        """Whether a bound on the error was proved."""
        return math.isfinite(self.error_bound)

    @cached_property
    def optimum_within_limit(self) -> float:
        """The most that any policy earns before the model's `max_steps`. `horizon=` finds that policy."""
        mdp = self._limited
        if mdp is None or mdp.max_steps is None:
            return self.start_value
        return optimum_within(mdp, self.gamma, mdp.max_steps)[0]

    def _probabilities(self, mdp: MDP) -> Floats:
        return policy_matrix(self.policy, mdp.states, mdp.actions, mdp.legal)

    @cached_property
    def optimal_actions(self) -> Bools:
        """(S, A), the actions that the bound cannot tell from the best."""
        doubt = 2 * self.error_bound
        if not self.certified:
            doubt = 1e-9 * np.abs(self.v).max(where=np.isfinite(self.v), initial=0)
        has_advice: Bools = np.atleast_2d(self.policy)[0] >= 0
        return frozen((self.q >= (self.v - doubt)[:, None]) & self._legal & has_advice[:, None])

    def action(self, state: Any, step: int = 0) -> Any:
        """The label of the policy's action in a state, at a step of the horizon if there is one.

        It is None in a terminal state, and where the log behind the model shows no action.
        """
        at, policy = self.states.index(state), self.policy if self.horizon is None else self.policy[step]
        return self._label(-1 if self._has_no_action[at] else policy[at])

    def best_actions(self, state: Any) -> list[Any]:
        """The labels of all the optimal actions in a state; none where `action` is None."""
        at = self.states.index(state)
        return list(map(self._label, np.flatnonzero(self.optimal_actions[at] & ~self._has_no_action[at])))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the solution to a file for `rl.load`."""
        from pyrltab.io import archive
        from pyrltab.solvers.codec import pack

        archive.write(path, "solution", *pack(self))

    def _columns(self) -> dict[str, Array]:
        policy = np.where(self._has_no_action, -1, self.policy)
        if self.horizon is None:
            return super()._columns() | {"action": policy, "value": self.v}
        step, state = np.divmod(np.arange(policy.size), len(self.states))
        return {"step": step, "state": state, "action": policy.ravel()}

    def __repr__(self) -> str:
        bound = f"error_bound={self.error_bound:.2g}" if self.certified else "no certified error bound"
        limited = self._within_limit("value_within_limit", "optimum_within_limit")
        return f"Solution({self._setting()}, {bound}, iterations={self.iterations}{limited})"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(_Values):
    """The values of a given policy. With a horizon, they are those of the first step.

    Attributes:
        v: (S,), the value of each state.
        q: (S, A), the value of taking an action and then following the policy; -inf for an illegal pair.
        start_value: the mean of `v` over the start distribution.
        unknown_share: as for a `Solution`.
        states, actions: the model's labels.
    """

    _policy: Any
    _count_visits: Callable[[Any], Floats]

    def _probabilities(self, mdp: MDP) -> Floats:
        return np.asarray(self._policy)

    @cached_property
    def occupancy(self) -> Floats:
        """(S,), the expected discounted number of times that the policy acts in each state, from the start.

        At gamma 1 its sum is the mean length of an episode. It is computed when first read.
        """
        return frozen(self._count_visits(self._policy))

    def _columns(self) -> dict[str, Array]:
        return super()._columns() | {"value": self.v, "occupancy": self.occupancy}

    def __repr__(self) -> str:
        return f"Evaluation({self._setting()}{self._within_limit('value_within_limit')})"


@dataclass(frozen=True, eq=False, repr=False)
class AverageSolution(ByLabel):
    """The best long-run reward per step, and a policy that earns it.

    Attributes:
        gain: the reward per step, the same from every state.
        bias: (S,), the total by which the policy's rewards from each state exceed the gain.
        policy: (S,) actions.
        error_bound: neither the optimal gain nor the policy's is further than this from `gain`.
        iterations: the improvement steps taken.
        states, actions: the model's labels.
    """

    gain: float
    bias: Floats
    policy: Ints
    error_bound: float
    iterations: int
    _has_no_action: Bools
    _sources: tuple[Provenance, ...]

    def action(self, state: Any) -> Any:
        """The label of the policy's action in a state; None where there is none to take."""
        at = self.states.index(state)
        return self._label(-1 if self._has_no_action[at] else self.policy[at])

    def _columns(self) -> dict[str, Array]:
        return super()._columns() | {
            "action": np.where(self._has_no_action, -1, self.policy),
            "bias": self.bias,
        }

    def __repr__(self) -> str:
        return (
            f"AverageSolution(gain={self.gain:.9g}, {len(self.states):,} states, "
            f"error_bound={self.error_bound:.2g}, iterations={self.iterations})"
        )
