"""All that an agent has learned and where it stands, for the drivers to work on."""

import itertools
import math
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from pyrltab._checks import fresh_seed
from pyrltab._engine import Core
from pyrltab._typing import Array, Bools, Floats, frozen
from pyrltab.agents import faults, fitting, growing, weights
from pyrltab.agents.arrays import (
    Arrays,
    carry_over,
    new_arrays,
    set_legal,
    with_spare_rows,
    without_spare_rows,
)
from pyrltab.agents.fitting import Fit, Spaces
from pyrltab.agents.spec import AgentSpec
from pyrltab.features import Basis
from pyrltab.models.adapt import UNLISTED
from pyrltab.models.provenance import Provenance, joined
from pyrltab.schedules import ScheduleSpec

if TYPE_CHECKING:
    from pyrltab.agents.binding import EnvBinding

MOST_SOURCES = 64  # joining them takes longer than replaying a short log


class AgentState(Core):
    """It has a table once its spec, an environment or a log has given it `spaces`."""

    spec: AgentSpec
    binding: "EnvBinding | None" = None  # where `learn` last ran
    sources: tuple[Provenance, ...] = ()  # the logged episodes that shaped its policy
    _spaces: Spaces | None = None

    def __init__(self, spec: AgentSpec, seed: int | None) -> None:
        self.seed = fresh_seed() if seed is None else seed
        self.configure(spec, self.seed)
        if spec.grows:
            self.index, self._shared_parts = {}, dict[Any, Any]()
        if (spaces := fitting.declared_spaces(spec)) is not None:
            self.adopt(fitting.fit(self, spaces, spec.legal, fitting.stated_rows(spec, spaces)))

    @property
    def spaces(self) -> Spaces | None:
        spaces = self._spaces
        if spaces is not None and self.index is not None and len(self.index) != len(spaces.states):
            spaces = self._spaces = spaces.with_more_states(growing.StatesMet(self.index))
        return spaces

    def sized(self) -> Spaces:
        if (spaces := self.spaces) is None:
            raise faults.unsized(self.spec)
        return spaces

    @property
    def table_shape(self) -> tuple[int, ...]:
        return self.shape if self.spec.has_action_values else self.shape[:1]

    def shown(self, learned: Floats) -> Floats:
        """What `read("learned")` gives along the last axis, shaped as users see it."""
        if (spaces := self.sized()).is_continuous:
            return weights.shown(learned, self.spec, spaces)
        return learned.reshape(*learned.shape[:-1], *self.table_shape)

    @property
    def learned_size(self) -> int:
        return self.arrays["values"].size if self.sized().is_continuous else math.prod(self.table_shape)

    @property
    def used_arrays(self) -> Arrays:
        """A new dict of the arrays, less any rows kept for states to come."""
        return (
            without_spare_rows(self.spec, self.arrays, *self.shape) if self.spec.grows else dict(self.arrays)
        )

    @property
    def legal(self) -> Bools:
        shape, legal = self.listed().shape, self.arrays.get("legal")
        return frozen(np.ones(shape, np.bool_) if legal is None else legal[: shape[0]].copy())

    @property
    def target_policy(self) -> Floats:
        """(S, A), the fixed policy being valued."""
        legal, target = self.legal, self.used_arrays.get("target")
        return frozen(
            legal / np.maximum(legal.sum(axis=1, keepdims=True), 1) if target is None else target.copy()
        )

    @property
    def step_cost(self) -> float:
        """Roughly how many values a step may touch."""
        updates = self.spec.rule.step_cost
        features = self._spaces and self._spaces.features
        count = (
            1
            if features is None
            else features.size
            if features._is_dense
            else min(features._longest, features.size)
        )
        return max(count, 1) * (1 + self.shape[1] / 8) * (1 if updates is None else updates(self))

    def listed(self) -> Spaces:
        """For what has an entry for each state."""
        if (spaces := self.sized()).is_continuous:
            raise AttributeError(
                f"this {self.spec.name} has continuous observations, so there is no entry for each state. "
                "Use agent.value(observation), agent.action(observation) or agent.weights"
            )
        return spaces

    def copy_out(self, what: str) -> Array:
        """See `Core.read`."""
        _ = self.sized() if what in ("weights", "traces") else self.listed()
        return frozen(self.exclusively(lambda: self.read(what), nested=True))

    def copy_of(self, what: str, state: Any) -> Array:
        """One state's part of that, by its label or observation."""
        spaces = self.sized()
        if isinstance(spaces.features, Basis) and not (spaces.is_continuous or state in spaces.states):
            return self._unlisted(spaces).copy_of(what, state)

        def read() -> Array:
            row = self.probe(state) if spaces.is_continuous else self.row(state)
            return self.read(what, row, row + 1)

        return frozen(self.exclusively(read, nested=True))

    def _unlisted(self, spaces: Spaces) -> "AgentState":
        """The same weights, for a point that is none of the listed states."""
        spec = self.spec._replace(legal=None, n_states=None, n_actions=None, features=None, initial=0.0)
        if spec.has_action_values:
            weights.refuse_what_needs_states(spec)
        twin, spaces = (
            AgentState(spec, 0),
            Spaces(UNLISTED, spaces.actions, "stepped", features=spaces.features),
        )
        arrays = new_arrays(spec, *spaces.shape, spaces.features)
        arrays["values"].flat[:] = self.copy_out("weights")
        twin.take(spaces, arrays, twin.counters | {"explore.value": self.counters["explore.value"]})
        return twin

    def row(self, state: Any) -> int:
        """Of a state's label."""
        states = self.sized().states
        return self.row_of(state) if self.spec.grows else states.index(state)

    def adopt(self, fitted: Fit) -> None:
        """Close any episode that cannot go on first, so that its last updates are carried over."""
        spaces, arrays = fitted
        if (
            (old := self.spaces) is not None
            and old.shape != spaces.shape
            and not (old.features and fitting.is_blank(self))
        ):
            carry_over(self.spec, self.used_arrays, arrays)
        if not (self.spec.has_action_values or self.spec.is_linear):
            fitting.value_dead_ends(self.spec, old, spaces, arrays["values"])
        self.binding = None
        self.take(spaces, arrays)

    def take(
        self, spaces: Spaces, arrays: Arrays, counters: dict[str, Any] | None = None, room: int = 0
    ) -> None:
        """Put arrays in the place of the old ones. A table that grows gets `room` for more states."""
        arrays.pop("dead_end_values", None)
        if spaces.dead_end_values is not None:
            arrays["dead_end_values"] = spaces.dead_end_values
        n_states, n_actions = spaces.shape
        index, capacity = self.index, n_states
        if index is not None:
            capacity = growing.capacity_for(self.spec, n_states + room)
            arrays = with_spare_rows(self.spec, arrays, capacity, n_actions)
            if getattr(spaces.states, "index_by_key", None) is not index:
                index = dict(zip(spaces.states, itertools.count()))
                spaces = spaces._replace(states=growing.StatesMet(index))
        if self.spec.is_linear:
            arrays |= weights.constants(self.spec, spaces)
        if (rule := self.spec.user_rule) is not None and n_actions != self.shape[1]:
            self.machine_code = rule.machine_code(self.spec, n_actions)  # it must outlive every call
            self.set_function(self.machine_code.address)
        self.install(arrays, n_states, capacity, n_actions, counters, index)
        self._spaces = spaces

    def hold_constant(self, is_alpha: bool, spec: AgentSpec) -> None:
        """Take a spec in which a constant has replaced alpha, or exploration's number or schedule."""
        old: ScheduleSpec = self.spec.alpha if is_alpha else self.spec.explore
        self.set_constant(is_alpha, spec.alpha if is_alpha else spec.explore)
        self.spec = spec
        if old.clock != "never" and (spaces := self.spaces) is not None:
            unneeded = ("alpha_early",) if is_alpha else ("explore_early", "explore_by_state")
            self.take(spaces, {key: array for key, array in self.used_arrays.items() if key not in unneeded})

    def note_source(self, source: Any) -> None:
        """A log, or a model of one. A prediction agent's policy is given, so none shapes it."""
        for new in source._sources if self.spec.is_control else ():
            if not any(new is known for known in self.sources):
                self.sources = (*self.sources, new)
        if len(self.sources) > MOST_SOURCES:
            self.sources = tuple(filter(None, [joined(self.sources)]))

    # The engine calls the rest.

    def index_of_label(self, label: Any, kind: str) -> int:
        labels = self.sized().states if kind == "state" else self.sized().actions
        if isinstance(label, (int, np.integer)):
            raise ValueError(f"{kind} {label} is out of range; {kind}s are 0 to {len(labels) - 1}")
        if labels.has_integers or label not in labels:
            advice = '; an agent with states="any" takes any state' * (kind == "state")
            raise TypeError(f"{kind} must be an integer index or one of {labels!r}, not {label!r}{advice}")
        return labels.index(label)

    def make_room(self, key: Any) -> None:
        spaces = self.sized()
        capacity = growing.capacity_for(self.spec, len(spaces.states) + 1)
        growing.require_room_for_keys(self.spec, capacity, key, self._shared_parts)
        self.take(spaces, self.used_arrays, room=1)

    def share_parts(self, key: Any) -> Any:
        return growing.with_shared_parts(key, self._shared_parts)

    def checked_mask(self, state: int, mask: Any, may_be_empty: bool) -> Bools | None:
        return fitting.checked_mask(self, state, mask, may_be_empty)

    def add_masks(self) -> None:
        self._set_masks(self.legal)

    def forget_masks(self) -> None:
        self._set_masks(fitting.within_declared(self.spec, self.sized(), None, None))

    def _set_masks(self, legal: Bools | None) -> None:
        arrays = self.used_arrays
        set_legal(arrays, legal)
        self.take(self.sized(), arrays)

    def refuse(self, reason: str, state: int, action: int, reward: float, next_state: int) -> NoReturn:
        raise faults.refusal(self, reason, state, action, reward, next_state)

    def report(self, fault: str, detail: int) -> NoReturn:
        raise faults.failure(self, fault, detail)
