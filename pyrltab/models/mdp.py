"""A finite Markov decision process, stored as a sparse table of outcomes."""

import math
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from pyrltab._checks import flag, is_built_in, time_limit, unknown_attribute
from pyrltab._models import AliasTable, Reach, expected_rewards
from pyrltab._optional import require_gymnasium
from pyrltab._typing import Bools, Floats, frozen
from pyrltab.models.arrays import Arrays, arrays_from_mdp, model_from_arrays, model_from_pairs
from pyrltab.models.env import Env
from pyrltab.models.function import MAX_STATES, model_from_function
from pyrltab.models.inputs import start_distribution
from pyrltab.models.junction import listed, with_junction_row
from pyrltab.models.labels import Labels, as_labels
from pyrltab.models.nested import model_from_bare_table
from pyrltab.models.outcomes import Checked, checked_model, freeze, model_from_rows, with_every_pair
from pyrltab.models.outcomes import Outcomes as Outcomes
from pyrltab.models.pairs import Pairs
from pyrltab.models.provenance import Provenance

_PARTS = ("_rows", "_pairs", "states", "actions", "start", "terminal", "_junction")  # the fields of `Checked`
_BY_START = ("_table", "reachable", "fingerprint")
_CACHED = (*_BY_START, "outcomes", "legal", "expected_reward")
_FIXED = frozenset((*_PARTS, *_CACHED, "n_states", "n_actions", "max_steps"))
_HASH_BLOCK = 2**22  # Ctrl-C gets in between blocks
_UNCHANGED: Any = object()


@dataclass(slots=True)
class _Episode:
    random: "np.random.Generator"
    state: int
    steps: int = 0


class MDP(Env):
    """An environment that knows its own table, so it can be solved exactly and learned in compiled code.

    Build one with `from_arrays`, `from_pairs`, `from_function`, `from_table`, `from_outcomes` or
    `from_gymnasium`. The table cannot be changed; `replace` gives a copy with another start or time limit.
    Only legal pairs take memory, until an array with an entry for every pair is read.

    Attributes:
        states, actions: labels, with `.index(label)`.
        start: (S,), the distribution of an episode's first state.
        terminal: (S,), the states where episodes end. Each action there ends again, for no reward.
        max_steps: the step at which an episode is truncated, or None.
    """

    _rows: Outcomes
    _pairs: Pairs
    states: Labels
    actions: Labels
    start: Floats
    terminal: Bools
    _junction: Floats | None = None
    _episode: _Episode | None = None
    _sources: tuple[Provenance, ...] = ()  # the logged episodes that it was estimated from
    _dead_ends: Bools | None = None  # the states that those never left, whose outcomes are stand-ins
    _mask_hint = ""  # how to make its illegal pairs legal, if that can be done

    def __init__(
        self,
        outcomes: Outcomes,
        n_states: int | Iterable[Any],
        n_actions: int | Iterable[Any],
        *,
        start: Any = None,
        terminal: Any = None,
        max_steps: float | None = None,
    ) -> None:
        """Check and copy a table already sorted by pair. Labels may stand in place of either size."""
        states, actions = as_labels("states", n_states), as_labels("actions", n_actions)
        self._adopt(checked_model(outcomes, states, actions, start=start, terminal=terminal), max_steps)

    def _adopt(self, model: Checked, max_steps: float | None = None) -> None:
        freeze(model)
        vars(self).update(
            zip(_PARTS, model, strict=True),
            n_states=len(model.states),
            n_actions=len(model.actions),
            max_steps=time_limit(max_steps),
        )

    @property
    def _model(self) -> Checked:
        return Checked(*(getattr(self, name) for name in _PARTS))

    @classmethod
    def _of(cls, model: Checked, max_steps: float | None) -> Self:
        if cls.__init__ is not MDP.__init__:
            raise TypeError(f"{cls.__name__} has its own constructor; call this method on rl.MDP")
        mdp = cls.__new__(cls)
        mdp._adopt(model, max_steps)
        return mdp

    @classmethod
    def from_outcomes(
        cls,
        state: Any,
        action: Any,
        probability: Any,
        next_state: Any,
        reward: Any,
        terminated: Any,
        *,
        states: int | Iterable[Any],
        actions: int | Iterable[Any],
        start: Any = None,
        terminal: Any = None,
        reward_std: Any = None,
        max_steps: float | None = None,
    ) -> Self:
        """Build from columns with one row for each outcome, in any order.

        `state`, `action`, `next_state` and `terminal` hold indices into `states` and `actions`, which are
        labels or sizes. `reward_std` adds Gaussian noise. A state with no rows is terminal if only
        terminated outcomes enter it. `start` is as in `from_arrays`.
        """
        columns = state, action, probability, next_state, reward, terminated
        model = model_from_rows(
            *columns, states=states, actions=actions, start=start, terminal=terminal, reward_std=reward_std
        )
        return cls._of(model, max_steps)

    @classmethod
    def from_arrays(
        cls,
        P: Any,
        R: Any,
        *,
        start: Any = None,
        terminal: Any = None,
        legal: Any = None,
        max_steps: float | None = None,
        action_first: bool | None = None,
        states: Iterable[Any] | None = None,
        actions: Iterable[Any] | None = None,
    ) -> Self:
        """Build from transition and reward matrices. Sparse input is never made dense.

        Args:
            P: (S, A, S), or (S*A, S) sparse or dense; with `action_first`, (A, S, S) or a list of A
                matrices. A row of zeros is an illegal pair. Rows within 1e-5 of 1 are renormalised.
            R: (S,) paid on leaving a state, (S, A) or (S*A,) whatever the layout of P, or shaped as P.
                A pair whose reward is -inf is illegal.
            start: a state's index, an (S,) distribution or `{label: probability}`. By default uniform
                over the states that are not terminal.
            terminal: indices of the states where episodes end. Their rows of P and R are not read.
            legal: (S, A) flags; the rows of other pairs are not read.
            action_first: must be given for a list of S matrices that are S x S, which could be either.
            states, actions: labels.
        """
        model = model_from_arrays(
            P,
            R,
            start=start,
            terminal=terminal,
            legal=legal,
            action_first=None if action_first is None else flag("action_first", action_first),
            states=states,
            actions=actions,
        )
        return cls._of(model, max_steps)

    @classmethod
    def from_pairs(
        cls,
        state: Any,
        action: Any,
        P: Any,
        R: Any,
        *,
        start: Any = None,
        terminal: Any = None,
        max_steps: float | None = None,
        states: int | Iterable[Any] | None = None,
        actions: int | Iterable[Any] | None = None,
    ) -> Self:
        """Build from one row for each legal pair, in any order, as QuantEcon's `DiscreteDP` takes them.

        Args:
            state, action: (L,), the indices of each pair.
            P: (L, S), sparse or dense: where each pair leads.
            R: (L,), what each pair pays, or (L, S) by next state. A pair whose reward is -inf is illegal.
            start, terminal: as in `from_arrays`.
            states, actions: labels. By default the actions are 0 to the largest that is used.
        """
        return cls._of(model_from_pairs(state, action, P, R, start, terminal, states, actions), max_steps)

    @classmethod
    def from_function(
        cls,
        outcomes: Callable[[Any, Any], Iterable[tuple[float, Any, float, bool]]],
        *,
        start: Any,
        actions: Iterable[Any] | Callable[[Any], Iterable[Any]],
        max_steps: float | None = None,
        max_states: int = MAX_STATES,
        progress: bool | None = None,
    ) -> Self:
        """Build from a function, finding the states that can be reached from the start.

        Args:
            outcomes: `outcomes(state, action)` yields `(probability, next_state, reward, terminated)`.
                Labels are anything hashable. States are indexed in sorted order if they have one.
            start: a label, or `{label: probability}`.
            actions: a list, or a function that gives a state's legal actions.
            max_states: finding more states than this is an error, so an infinite model fails quickly.
        """
        return cls._of(model_from_function(outcomes, start, actions, max_states, progress), max_steps)

    @staticmethod
    def from_table(source: Any, **options: Any) -> "MDP":
        """Build from a file, a data frame or a dict of columns, with a row for each outcome.

        Sources, labels and `read_options` are as in `Experience.from_table`. The keywords `state`, `action`,
        `next_state`, `probability`, `reward` and `terminated` name the columns; without an action column the
        model is a Markov chain. `normalize=True` rescales counts or percentages to sum to 1. `states` and
        `actions` list the labels, and `start`, `terminal` and `max_steps` complete the model.
        """
        from pyrltab.models.tables.model_table import mdp_from_table

        return mdp_from_table(source, **options)

    @classmethod
    def from_gymnasium(cls, env: Any, *, action_mask: bool = True, start: Any = None) -> Self:
        """Build from the `P` table of a Gymnasium environment or id, with its start and time limit.

        Calling this vouches that `P` describes the environment. What is known to differ from its table,
        such as a reward wrapper with no `P` of its own, is refused. Taxi's action mask becomes `legal` unless
        `action_mask=False`. `start` stands in for the environment's `initial_state_distrib`.

        `env` may also be `P` itself. Episodes then start by default in any state that is not terminal.
        """
        if isinstance(env, Mapping | list):
            return cls._of(model_from_bare_table(env, start), None)
        require_gymnasium()
        from pyrltab.models.gym_tables import vouched_table

        table = vouched_table(env, flag("action_mask", action_mask), start)
        mdp = cls._of(table._model, table.max_steps)
        mdp._mask_hint = table._mask_hint
        return mdp

    def to_gymnasium(self) -> Any:
        """This model as a `gymnasium.Env` with `Discrete` spaces, a `P` table and the same time limit."""
        require_gymnasium()
        from pyrltab.models.gym_export import TableEnv

        return TableEnv(self)

    def to_arrays(self) -> Arrays:
        """The model as sparse `P` (S*A, S) and expected rewards `R` (S, A), with the same values.

        If episodes can end outside the terminal states, one absorbing state is added at index S.
        """
        return arrays_from_mdp(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table, labels, start and time limit to a file. `rl.load` gives a plain `MDP`."""
        from pyrltab.io import archive
        from pyrltab.models.codec import pack

        archive.write(path, "mdp", *pack(self))

    def replace(self, *, start: Any = _UNCHANGED, max_steps: float | None = _UNCHANGED) -> Self:
        """A copy that shares the table. `start` is a label, `{label: probability}` or a distribution."""
        other = type(self).__new__(type(self))
        fields = vars(other)
        fields.update(vars(self), _episode=None)
        if max_steps is not _UNCHANGED:
            fields["max_steps"] = time_limit(max_steps)
        if start is not _UNCHANGED:
            if isinstance(start, (int, np.integer)) and (start in self.states or self.states.has_integers):
                start = {start: 1}
            fields["start"] = frozen(start_distribution(start, self.states, self.terminal))
            for name in _BY_START:
                fields.pop(name, None)
        return other

    @cached_property
    def outcomes(self) -> Outcomes:
        """The probability, next state, reward and terminated flag of all that can follow each pair."""
        return with_every_pair(self._listed()._rows, self._pairs)

    def _listed(self) -> "MDP":
        """This model with no junction."""
        if self._junction is None:
            return self
        model = self._model._replace(rows=listed(self._rows, self._junction), junction=None)
        return MDP._of(model, self.max_steps)

    def _reach(self, allowed: Bools | None = None) -> Reach:
        """A search from the start, through the pairs that are flagged. It counts the junction as a state."""
        rows, first = with_junction_row(self._rows, self._pairs.first, self._junction)
        extra = (0, len(first) - 1 - self.n_states)
        allowed = None if allowed is None else np.pad(allowed, extra, constant_values=True)
        return Reach(rows, first, allowed, np.pad(self.start > 0, extra))

    @cached_property
    def legal(self) -> Bools:
        """(S, A), the pairs that have outcomes."""
        return frozen(self._pairs.legal())

    @cached_property
    def reachable(self) -> Bools:
        """(S,), the states in which an agent can be asked to act."""
        seen = self.start > 0
        return frozen(seen if (seen | self.terminal).all() else self._reach().seen[: self.n_states])

    @cached_property
    def expected_reward(self) -> Floats:
        """(S, A), the mean reward of each pair; 0 for an illegal one."""
        return frozen(self._pairs.spread(expected_rewards(self._rows), 0))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the table and the start distribution. Labels and the time limit are left out."""
        import hashlib

        digest = hashlib.sha256(repr(self._pairs.shape).encode())
        for column in (*with_every_pair(self._rows, self._pairs), self.start, self._junction):
            if column is not None:
                for first in range(0, len(column), _HASH_BLOCK):
                    digest.update(column[first : first + _HASH_BLOCK].data)
        return digest.hexdigest()

    @cached_property
    def _table(self) -> AliasTable:
        return AliasTable(
            with_every_pair(self._rows, self._pairs), self.start, self.n_actions, self._junction
        )

    @property
    def _is_unknown(self) -> Bools:
        return np.zeros(self.n_states, np.bool_) if self._dead_ends is None else self._dead_ends

    @property
    def _is_masked(self) -> bool:
        return self._pairs.action is not None

    def _info(self, state: int) -> dict[str, Any]:
        return {"action_mask": self.legal[state].astype(np.int8)} if self._is_masked else {}

    def reset(self, *, seed: int | None = None) -> tuple[int, dict[str, Any]]:
        """Begin an episode. If some pairs are illegal, `info["action_mask"]` marks the legal actions."""
        last = self._episode
        random = np.random.default_rng(seed) if seed is not None or last is None else last.random
        state = self._table.draw_start(random.random())
        self._episode = _Episode(random, state)
        return state, self._info(state)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Draw an outcome of an action, given by its index, in constant time."""
        episode = self._episode
        if episode is None:
            raise RuntimeError("call reset() before step()")
        action = operator.index(action)
        if not 0 <= action < self.n_actions:
            raise ValueError(f"action {action} is out of range; actions are 0 to {self.n_actions - 1}")
        if self._is_masked and not self.legal[episode.state, action]:
            raise ValueError(
                f"action {self.actions[action]!r} is illegal in state {self.states[episode.state]!r}"
            )
        pair = episode.state * self.n_actions + action
        state, reward, terminated, reward_std = self._table.draw(pair, episode.random.random())
        if reward_std:
            reward += reward_std * episode.random.standard_normal()
        episode.state = state
        episode.steps += 1
        return (
            state,
            reward,
            bool(terminated),
            episode.steps >= (self.max_steps or math.inf),
            self._info(state),
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED:
            raise AttributeError(
                f"an MDP's {name} is fixed; use replace(start=, max_steps=) or build another"
            )
        is_setting = not name.startswith("_") and name not in ("step", "reset")
        if is_setting and is_built_in(type(self)) and "_rows" in vars(self):
            raise unknown_attribute(self, name, ())
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _CACHED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        freeze(self._model)

    def __repr__(self) -> str:
        limit = "" if self.max_steps is None else f", max_steps={self.max_steps}"
        counts = {"state": self.n_states, "action": self.n_actions, "outcome": len(self._rows.probability)}
        sizes = ", ".join(f"{count:,} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items())
        return f"{type(self).__name__}({sizes}{limit})"


def has_own_dynamics(mdp: MDP) -> bool:
    """Whether `step` or `reset` was overridden, so that the table may no longer be the environment."""
    kind = type(mdp)
    return (
        kind.step is not MDP.step
        or kind.reset is not MDP.reset
        or "step" in vars(mdp)
        or "reset" in vars(mdp)
    )
