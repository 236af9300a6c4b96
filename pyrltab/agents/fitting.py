"""Fit an agent to an environment or a log: sizes, labels, legal actions and fixed policies.

Only `settle` changes the agent, once every check has passed.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyrltab._checks import whole
from pyrltab._typing import Bools, Floats
from pyrltab.agents import memory
from pyrltab.models import inputs
from pyrltab.models.labels import Labels, align
from pyrltab.models.policy import policy_matrix

if TYPE_CHECKING:
    from pyrltab.agents.base import Agent


class Scope(NamedTuple):
    """What an agent's table ranges over."""

    states: Labels
    actions: Labels
    source: str  # of the legal actions: "declared", "table", "stepped" or "log"
    dead_ends: Bools | None = None  # reached in a log, and never left
    dead_end_values: Floats | None = None  # 0 in other states
    repeated: bool = False  # some row was replayed more than once
    unadvised: Bools | None = None  # in the model of a log, the states where the log shows no action

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.states), len(self.actions)


class Fit(NamedTuple):
    scope: Scope
    arrays: memory.Arrays


def declared_scope(n_states: Any, n_actions: Any, legal: Bools | None, needs_actions: bool) -> Scope | None:
    """The scope that an agent's own keywords give it, if they give one."""
    if legal is not None:
        if legal.ndim != 2:
            raise ValueError(f"legal must have shape (states, actions), not {legal.shape}")
        n_states = len(legal) if n_states is None else n_states
        n_actions = legal.shape[1] if n_actions is None else n_actions
    if n_states is None and n_actions is None:
        return None
    if n_states is None or (n_actions is None and needs_actions):
        raise ValueError("give both n_states and n_actions, or neither")
    n_states = whole("n_states", n_states, 1, memory.MAX_PAIRS)
    n_actions = whole("n_actions", 1 if n_actions is None else n_actions, 1, memory.MAX_PAIRS)
    if legal is not None and legal.shape != (n_states, n_actions):
        raise ValueError(f"legal has shape {legal.shape}, but the table has shape {(n_states, n_actions)}")
    return Scope(Labels.range(n_states), Labels.range(n_actions), "declared")


def has_open_actions(agent: "Agent") -> bool:
    """Whether a state-value agent was told only `n_states`, so that any number of actions will do."""
    scope = agent._scope
    told = agent._options["n_actions"] is not None or agent._has_declared_legal
    return scope is not None and scope.source == "declared" and not told


def is_blank(agent: "Agent") -> bool:
    """Whether the agent knows only its sizes, so that it can take any labels."""
    return agent._sized().source == "declared" and agent.steps == 0


def environment_scope(agent: "Agent", states: Labels, actions: Labels, source: str) -> Scope:
    """The scope of an environment, which must index its states and actions as the agent does."""
    scope = agent._scope
    if scope is None:
        return Scope(states, actions, source)
    own_actions = actions if has_open_actions(agent) else scope.actions
    return Scope(
        _same_order("states", scope.states, states, is_blank(agent)),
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
    agent: "Agent", scope: Scope, legal: Bools | None, needed: Bools | None, known: Any = ..., hint: str = ""
) -> Fit:
    """The agent's arrays for a scope.

    `legal` is None if every action is. Policies must be valid in the `needed` states, and keep to the `known`
    legal actions, which default to `legal`; `hint` ends the complaint if they do not.
    """
    is_same_shape = agent._scope is not None and agent._scope.shape == scope.shape
    arrays = dict(agent._arrays) if is_same_shape else memory.new_arrays(agent, *scope.shape)
    memory.set_legal(arrays, None if legal is None or legal.all() else legal)
    _fit_policies(agent, scope, arrays, legal if known is ... else known, needed, hint)
    return Fit(scope, arrays)


def settle(agent: "Agent", fitted: Fit) -> None:
    """Adopt a fit. Close any episode that cannot go on first, so that its last updates are carried over."""
    scope, arrays = fitted
    if agent._scope is not None and agent._scope.shape != scope.shape:
        memory.carry_over(agent._arrays, arrays)
    if not agent._settings["action_values"]:
        _value_dead_ends(agent, scope, arrays["values"])
    agent._adopt(fitted)


def without_actions(legal: Bools) -> Bools:
    return np.asarray(~legal.any(axis=1))


def within_declared(agent: "Agent", scope: Scope, legal: Bools | None, needed: Bools | None) -> Bools | None:
    """An environment's legal actions, less those that the agent's own `legal=` rules out."""
    declared: Bools | None = agent._options["legal"]
    if declared is None:
        return legal
    both = declared if legal is None else declared & legal
    stuck = without_actions(both)
    if needed is not None and (stuck & needed).any():
        state = scope.states[int((stuck & needed).argmax())]
        raise ValueError(f"legal leaves no legal action in state {state!r}")
    # States that are never acted in keep the environment's actions, so every row has one.
    return both | (stuck[:, None] & (True if legal is None else legal))


def _fit_policies(
    agent: "Agent", scope: Scope, arrays: memory.Arrays, legal: Bools | None, needed: Bools | None, hint: str
) -> None:
    def matrix(name: str) -> Floats | None:
        policy = agent._options.get(name)
        if policy is None:
            return None
        allowed = np.ones(scope.shape, np.bool_) if legal is None else legal
        return policy_matrix(
            policy, scope.states, scope.actions, allowed, needed=needed, name=name, hint=hint
        )

    target, behavior = matrix("policy"), matrix("behavior")
    if behavior is not None:
        wanted = arrays.get("legal", np.True_) if target is None else target > 0
        uncovered = wanted & (behavior == 0) & (True if needed is None else needed[:, None])
        if uncovered.any():
            raise never_taken(scope, uncovered)
    memory.set_policies(arrays, target, behavior)


def never_taken(scope: Scope, pairs: Bools) -> ValueError:
    state, action = np.argwhere(pairs)[0]
    return ValueError(
        f"the target policy may take action {scope.actions[action]!r} in state {scope.states[state]!r}, but "
        "the behavior policy never does, so its value cannot be estimated"
    )


def _value_dead_ends(agent: "Agent", scope: Scope, values: Floats) -> None:
    """State values hold the value of a dead end themselves, until a way out of it is known."""
    was_dead = None if agent._scope is None else agent._scope.dead_ends
    if was_dead is not None:
        revived = np.flatnonzero(was_dead)
        values[revived] = memory.initial_values(agent._options["initial"], values.shape)[revived]
    if scope.dead_ends is not None and scope.dead_end_values is not None:
        values[scope.dead_ends] = scope.dead_end_values[scope.dead_ends]


def mask_hint(agent: "Agent") -> str:
    """How to lift the mask of the environment that the agent was last in, if that can be done."""
    return "" if agent._stage is None else getattr(agent._stage.given, "_mask_hint", "")


def checked_mask(agent: "Agent", state: int, given: Any, may_be_empty: bool) -> Bools | None:
    """One state's legal actions as the engine wants them; None for an empty mask that can be ignored."""
    scope = agent._sized()
    place = f"state {scope.states[state]!r}"
    mask = inputs.flags(f"the mask of legal actions in {place}", given, scope.shape[1:])
    if agent._has_declared_legal:
        mask = mask & agent._options["legal"][state]
    if not mask.any():
        if may_be_empty:
            return None
        raise ValueError(f"there is no legal action in {place}")
    for name, table in (("policy", "target"), ("behavior", "behavior")):
        if table in agent._arrays and (stray := (agent._arrays[table][state] > 0) & ~mask).any():
            action = scope.actions[stray.argmax()]
            raise ValueError(f"{name} in {place}: the action {action!r} is illegal there{mask_hint(agent)}")
    return mask


def stated_rows(agent: "Agent", scope: Scope) -> Bools:
    """The states where a policy must be valid, when nothing says which are terminal: those it speaks of."""
    stated = np.ones(len(scope.states), np.bool_)
    for policy in (agent._options.get("policy"), agent._options.get("behavior")):
        if isinstance(policy, dict):
            named = np.zeros_like(stated)
            named[[at for at in map(scope.states.find, policy) if at >= 0]] = True
            stated &= named
        elif isinstance(policy, np.ndarray) and policy.shape == scope.shape:
            stated &= (policy != 0).any(axis=1)
    return stated
