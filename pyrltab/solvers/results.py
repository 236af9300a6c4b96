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
from pyrltab.models.pairs import Pairs
from pyrltab.models.policy import pair_probabilities
from pyrltab.models.provenance import Provenance, marked
from pyrltab.solvers.limits import earned_within, optimum_within
from pyrltab.solvers.textbook import Trace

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
    _q: Floats  # for each legal pair
    start_value: float
    gamma: float
    horizon: int | None
    unknown_share: float
    _pairs: Pairs
    _limited: MDP | None  # the model, if it has a time limit and no horizon was given
    _minimize: bool

    @cached_property
    def q(self) -> Floats:
        """(S, A), the value of taking an action and then following the policy.

        An illegal pair has -inf, or inf where costs were minimised. It is built when first read.
        """
        return frozen(self._pairs.spread(self._q, np.inf if self._minimize else -np.inf))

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
        pairs = self._pairs.of_state(self.states.index(state))
        return dict(zip(map(self._label, self._pairs.actions(pairs)), self._q[pairs].tolist(), strict=True))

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
        if mdp.max_steps * len(mdp._rows.probability) > MOST_WORK_SHOWN:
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
        start_value: the mean of `v` over the start distribution.
        unknown_share: in the model of a log, the discounted chance of reaching a state that it never left.
        error_bound: no entry of `v` is further than this from the truth, rounding included. An entry of `q`
            may be further by its own rounding, about 1e-15 of its size. The bound is infinite only where
            the rewards of a loop cancel.
        trace: with `record=True`, the textbook's iterates; otherwise None.
        iterations: the improvement steps taken.
        states, actions: the model's labels.
    """

    _policy: Ints
    error_bound: float
    iterations: int
    _has_no_action: Bools
    _sources: tuple[Provenance, ...]
    trace: Trace | None = None
    _hasten: Callable[[], Ints] | None = None  # finds the quickest policy that is as good as `_policy`

    @cached_property
    def policy(self) -> Ints:
        """(S,) actions, or (horizon, S) with a row for each step. It earns `v`, to within the bound.

        At gamma 1, of the policies that do so it is one that ends soonest, which is found when first read.
        In the model of a log, it is -1 where the log shows no action.
        """
        policy = self._policy if self._hasten is None else np.where(self._policy < 0, -1, self._hasten())
        marked(frozen(policy), self._sources)
        return policy

    def __getstate__(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name not in ("q", "optimal_actions")}
        return fields | {"_policy": self.policy, "_hasten": None}

    @property
    def certified(self) -> bool:
        """Whether a bound on the error was proved."""
        return math.isfinite(self.error_bound)

    @cached_property
    def optimum_within_limit(self) -> float:
        """The best that any policy does before the model's `max_steps`. `horizon=` finds that policy."""
        mdp = self._limited
        if mdp is None or mdp.max_steps is None:
            return self.start_value
        return optimum_within(mdp, self.gamma, mdp.max_steps, self._minimize)[0]

    def _probabilities(self, mdp: MDP) -> Floats:
        return pair_probabilities(self.policy, mdp)

    @cached_property
    def optimal_actions(self) -> Bools:
        """(S, A), the actions that the bound cannot tell from the best."""
        return frozen(self._pairs.spread(self._is_optimal, False))

    @cached_property
    def _is_optimal(self) -> Bools:
        doubt = 2 * self.error_bound
        if not self.certified:
            doubt = 1e-9 * np.abs(self.v).max(where=np.isfinite(self.v), initial=0)
        states, sign = self._pairs.states(), -1 if self._minimize else 1
        has_advice: Bools = np.atleast_2d(self._policy)[0] >= 0
        return (sign * self._q >= (sign * self.v - doubt)[states]) & has_advice[states]

    def action(self, state: Any, step: int = 0) -> Any:
        """The label of the policy's action in a state, at a step of the horizon if there is one.

        It is None in a terminal state, and where the log behind the model shows no action.
        """
        at, policy = self.states.index(state), self.policy if self.horizon is None else self.policy[step]
        return self._label(-1 if self._has_no_action[at] else policy[at])

    def best_actions(self, state: Any) -> list[Any]:
        """The labels of all the optimal actions in a state; none where `action` is None."""
        at = self.states.index(state)
        pairs = self._pairs.of_state(at)
        best = pairs[self._is_optimal[pairs] & ~self._has_no_action[at]]
        return list(map(self._label, self._pairs.actions(best)))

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
