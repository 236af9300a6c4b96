"""Fit an agent to an environment or a log: sizes, labels, legal actions and fixed policies.

Nothing here changes the agent. It adopts a fit once every check has passed.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyrltab._checks import whole
from pyrltab._typing import Bools, Floats
from pyrltab.agents.arrays import Arrays, new_arrays, set_legal, set_policies
from pyrltab.agents.growing import first_states
from pyrltab.agents.spec import MAX_PAIRS, AgentSpec
from pyrltab.agents.weights import refuse_what_needs_states
from pyrltab.features import Basis, Features, Matrix
from pyrltab.models import inputs
from pyrltab.models.adapt import UNLISTED
from pyrltab.models.labels import Labels, align
from pyrltab.models.policy import policy_matrix
from pyrltab.models.spaces import USE_FEATURES, Box

if TYPE_CHECKING:
    from pyrltab.agents.state import AgentState


class Spaces(NamedTuple):
    """What an agent's table ranges over."""

    states: Labels
    actions: Labels
    source: str  # of the legal actions: "declared", "table", "stepped" or "log"
    dead_ends: Bools | None = None  # reached in a log, and never left
    dead_end_values: Floats | None = None  # 0 in other states
    repeated: bool = False  # some row was replayed more than once
    unadvised: Bools | None = None  # in the model of a log, the states where the log shows no action
    features: Features | None = None  # with their range

    @property
    def is_continuous(self) -> bool:
        return self.features is not None and len(self.states) == 0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.states), len(self.actions)

    def with_more_states(self, states: Labels) -> "Spaces":
        def extended(column: Any) -> Any:
            return None if column is None else np.pad(column, (0, len(states)))[: len(states)]

        return self._replace(
            states=states, dead_ends=extended(self.dead_ends), dead_end_values=extended(self.dead_end_values)
        )


class Fit(NamedTuple):
    spaces: Spaces
    arrays: Arrays


def declared_spaces(spec: AgentSpec) -> Spaces | None:
    """Those that an agent's own keywords give it, if they give any."""
    n_states, n_actions, legal = spec.n_states, spec.n_actions, spec.legal
    needs_actions = spec.has_action_values or spec.uses_ratios
    if spec.grows:
        if n_actions is None and needs_actions:
            return None
        return Spaces(first_states(spec), Labels.range(_count("n_actions", n_actions)), "declared")
    if n_states is None and legal is None and (features := spec.features) is not None:
        if n_actions is None and needs_actions:
            return None
        if isinstance(features, Matrix):
            n_states = features.X.shape[0]
        elif isinstance(features, Basis) and features._has_range and not spec.uses_ratios:
            return Spaces(
                UNLISTED, Labels.range(_count("n_actions", n_actions)), "declared", features=features
            )
        else:
            return None
    if legal is not None:
        if legal.ndim != 2:
            raise ValueError(f"legal must have shape (states, actions), not {legal.shape}")
        n_states = len(legal) if n_states is None else n_states
        n_actions = legal.shape[1] if n_actions is None else n_actions
    if n_states is None and n_actions is None:
        return None
    if n_states is None or (n_actions is None and needs_actions):
        raise ValueError("give both n_states and n_actions, or neither")
    n_states, n_actions = _count("n_states", n_states), _count("n_actions", n_actions)
    if legal is not None and legal.shape != (n_states, n_actions):
        raise ValueError(f"legal has shape {legal.shape}, but the table has shape {(n_states, n_actions)}")
    return Spaces(Labels.range(n_states), Labels.range(n_actions), "declared")


def _count(name: str, given: int | None) -> int:
    return whole(name, 1 if given is None else given, 1, MAX_PAIRS)


def has_open_actions(agent: "AgentState") -> bool:
    """Whether a state-value agent was not told its actions, so that any number of them will do."""
    spaces = agent.spaces
    told = agent.spec.n_actions is not None or agent.spec.legal is not None
    return spaces is not None and spaces.source == "declared" and not told


def is_blank(agent: "AgentState") -> bool:
    """Whether the agent knows only its sizes, so that it can take any labels."""
    return agent.sized().source == "declared" and agent.steps == 0


def environment_spaces(agent: "AgentState", states: Labels, actions: Labels, source: str) -> Spaces:
    """Those of an environment, which must index its states and actions as the agent does."""
    spaces, features = agent.spaces, agent.spec.features
    if isinstance(features, Matrix):
        features._on(states)
    if spaces is not None and spaces.is_continuous != (len(states) == 0) and features is not None:
        spaces = spaces._replace(states=states)  # the weights of a basis serve either kind
    if agent.spec.grows:
        states = first_states(agent.spec) if spaces is None else spaces.states
    if spaces is None:
        return Spaces(states, actions, source)
    own_actions = actions if has_open_actions(agent) else spaces.actions
    return Spaces(
        _same_order("states", spaces.states, states, is_blank(agent)),
        _same_order("actions", own_actions, actions, is_blank(agent)),
        source,
    )


def _same_order(what: str, own: Labels, given: Labels, may_rename: bool) -> Labels:
    if len(own) != len(given):
        raise ValueError(f"the agent has {len(own):,} {what}, but the environment has {len(given):,}")
    if own is given or may_rename or (own.origin == "size" and given.origin != "table"):
        return given
    if align(given, own, f"environment's {what}") is not None:
        raise ValueError(
            f"the agent's {what} are {own!r}, but the environment's are {given!r}; index both alike, "
            f"for example with {what}= when reading a log"
        )
    return given if own.is_default else own


def fit(
    agent: "AgentState",
    spaces: Spaces,
    legal: Bools | None,
    needed: Bools | None,
    known: Any = ...,
    hint: str = "",
    box: Box | None = None,
) -> Fit:
    """The agent's arrays for those spaces.

    `legal` is None if every action is. Policies must be valid in the `needed` states, and keep to the `known`
    legal actions, which default to `legal`; `hint` ends the complaint if they do not. `box` is the
    range of continuous observations.
    """
    old = agent.spaces
    if agent.spec.features is not None:
        spaces = _with_features(agent, spaces, box)
    is_same_shape = old is not None and old.shape == spaces.shape and old.features is spaces.features
    arrays = agent.used_arrays if is_same_shape else new_arrays(agent.spec, *spaces.shape, spaces.features)
    set_legal(arrays, None if legal is None or legal.all() else legal)
    _fit_policies(agent.spec, spaces, arrays, legal if known is ... else known, needed, hint)
    return Fit(spaces, arrays)


def _with_features(agent: "AgentState", spaces: Spaces, box: Box | None) -> Spaces:
    """Once they have been learned with, features keep their range."""
    features = agent.spec.features if agent.spaces is None or is_blank(agent) else agent.sized().features
    assert features is not None
    if isinstance(features, Basis) and box is not None:
        features = features._within(*box)
    if len(spaces.states):
        return spaces._replace(features=features._on(spaces.states))
    if not isinstance(features, Basis):
        raise ValueError(
            f"a matrix of features has a row for each state; for continuous observations, {USE_FEATURES}"
        )
    refuse_what_needs_states(agent.spec)
    return spaces._replace(features=features)


def without_actions(legal: Bools) -> Bools:
    return np.asarray(~legal.any(axis=1))


def within_declared(
    spec: AgentSpec, spaces: Spaces, legal: Bools | None, needed: Bools | None
) -> Bools | None:
    """An environment's legal actions, less those that the agent's own `legal=` rules out."""
    declared = spec.legal
    if declared is None:
        return legal
    both = declared if legal is None else declared & legal
    stuck = without_actions(both)
    if needed is not None and (stuck & needed).any():
        state = spaces.states[int((stuck & needed).argmax())]
        raise ValueError(f"legal leaves no legal action in state {state!r}")
    # States that are never acted in keep the environment's actions, so every row has one.
    return both | (stuck[:, None] & (True if legal is None else legal))


def _fit_policies(
    spec: AgentSpec, spaces: Spaces, arrays: Arrays, legal: Bools | None, needed: Bools | None, hint: str
) -> None:
    def matrix(name: str, policy: Any) -> Floats | None:
        if policy is None:
            return None
        allowed = np.ones(spaces.shape, np.bool_) if legal is None else legal
        return policy_matrix(
            policy, spaces.states, spaces.actions, allowed, needed=needed, name=name, hint=hint
        )

    target, behavior = matrix("policy", spec.policy), matrix("behavior", spec.behavior)
    if behavior is not None:
        wanted = arrays.get("legal", np.True_) if target is None else target > 0
        uncovered = wanted & (behavior == 0) & (True if needed is None else needed[:, None])
        if uncovered.any():
            raise never_taken(spaces, uncovered)
    set_policies(arrays, target, behavior)


def never_taken(spaces: Spaces, pairs: Bools) -> ValueError:
    state, action = np.argwhere(pairs)[0]
    return ValueError(
        f"the target policy may take action {spaces.actions[action]!r} in state {spaces.states[state]!r}, "
        "but the behavior policy never does, so its value cannot be estimated"
    )


def value_dead_ends(spec: AgentSpec, old: Spaces | None, spaces: Spaces, values: Floats) -> None:
    """State values hold the value of a dead end themselves, until a way out of it is known."""
    if old is not None and old.dead_ends is not None:
        revived = np.flatnonzero(old.dead_ends)
        values[revived] = np.broadcast_to(spec.initial, values.shape)[revived]
    if spaces.dead_ends is not None and spaces.dead_end_values is not None:
        values[spaces.dead_ends] = spaces.dead_end_values[spaces.dead_ends]


def mask_hint(agent: "AgentState") -> str:
    """How to lift the mask of the environment that the agent was last in, if that can be done."""
    return "" if agent.binding is None else getattr(agent.binding.given, "_mask_hint", "")


def checked_mask(agent: "AgentState", state: int, given: Any, may_be_empty: bool) -> Bools | None:
    """One state's legal actions as the engine wants them; None for an empty mask that can be ignored."""
    spaces = agent.sized()
    if spaces.is_continuous:
        if not inputs.flags("the mask of legal actions", given, spaces.shape[1:]).all():
            raise ValueError("a mask is kept for each state, so continuous observations cannot have one")
        return None
    # Naming the state would list all those of a table that grows.
    place = "the state just shown" if agent.spec.grows else f"state {spaces.states[state]!r}"
    mask = inputs.flags(f"the mask of legal actions in {place}", given, spaces.shape[1:])
    if agent.spec.legal is not None:
        mask = mask & agent.spec.legal[state]
    if not mask.any():
        if may_be_empty:
            return None
        raise ValueError(f"there is no legal action in {place}")
    for name, table in (("policy", "target"), ("behavior", "behavior")):
        if table in agent.arrays and (stray := (agent.arrays[table][state] > 0) & ~mask).any():
            action = spaces.actions[stray.argmax()]
            raise ValueError(f"{name} in {place}: the action {action!r} is illegal there{mask_hint(agent)}")
    return mask


def stated_rows(spec: AgentSpec, spaces: Spaces) -> Bools:
    """The states where a policy must be valid, when nothing says which are terminal: those it speaks of."""
    stated = np.ones(len(spaces.states), np.bool_)
    for policy in spec.policy, spec.behavior:
        if isinstance(policy, dict) or (spec.grows and policy is not None):
            named = np.zeros_like(stated)
            named[[at for at in map(spaces.states.find, getattr(policy, "states", policy)) if at >= 0]] = True
            stated &= named
        elif isinstance(policy, np.ndarray) and policy.shape == spaces.shape:
            stated &= (policy != 0).any(axis=1)
    return stated
