"""Turn whatever a user calls an environment into a table, or into something to step from Python."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyrltab._checks import time_limit, whole
from pyrltab._optional import require_gymnasium
from pyrltab.models.labels import MAX_LABELS, Labels, as_labels
from pyrltab.models.mdp import MDP, has_own_dynamics
from pyrltab.models.spaces import (
    ANY_STATES,
    Box,
    box_of,
    checked_box,
    decoder,
    encoder,
    mask_reader,
    observation_labels,
    space_labels,
)

UNLISTED = Labels(())


class Stepped(NamedTuple):
    """An environment whose own `reset` and `step` must be called."""

    env: Any
    states: Labels
    actions: Labels
    encode: Callable[[Any], Any] | None  # None where an observation is already its index
    decode: Callable[[int], Any] | None  # None where an index is already the action
    max_steps: int | None  # for the driver to apply
    read_mask: Callable[[Any], Any] | None = None  # None where a mask already has a flag for each action
    box: Box | None = None  # in place of states, for an agent that takes the observations as numbers

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def _mask_hint(self) -> str:
        if not is_gymnasium(self.env):
            return ""
        from pyrltab.models.gym_tables import mask_hint

        return mask_hint(self.env)


def adapt(env: Any, takes_box: bool | None = False) -> MDP | Stepped:
    """The environment as a table where that is certain to be the same thing, else ready to be stepped."""
    if isinstance(env, Stepped) or (isinstance(env, MDP) and not has_own_dynamics(env)):
        return env
    if not is_gymnasium(env):
        return stepped(env, takes_box=takes_box)
    from pyrltab.models import gym_tables

    env = gym_tables.make(env)
    return gym_tables.stand_in(env) or stepped(env, takes_box=takes_box)


def as_mdp(env: Any) -> MDP:
    """The environment's exact table, or an error that says why it has none."""
    if isinstance(env, Stepped):
        env = env.env
    if is_gymnasium(env):
        from pyrltab.models import gym_tables

        return gym_tables.proven_table(gym_tables.make(env))
    if not isinstance(env, MDP):
        raise TypeError(
            f"this needs an exact table (an rl.MDP or a Gymnasium one), not {type(env).__name__}; "
            f"rl.MDP.from_function builds one from the rules{_advice(env)}"
        )
    if has_own_dynamics(env):
        raise ValueError(
            f"{type(env).__name__} has a step or reset of its own, so its table may not describe it"
        )
    return env


def is_gymnasium(env: Any) -> bool:
    """Whether this is a Gymnasium id or environment. Only an id makes it import Gymnasium."""
    gymnasium = sys.modules.get("gymnasium")
    if not (isinstance(env, str) or (gymnasium is not None and isinstance(env, gymnasium.Env))):
        return False
    require_gymnasium()
    return True


def stepped(env: Any, *, by_value: bool = False, takes_box: bool | None = False) -> Stepped:
    """Any environment, ready to be stepped even if it has a table.

    `by_value` lists no states, and `encode` then gives an observation's label in place of its index.
    Nor are they listed if the agent `takes_box` and the observations are arrays of numbers. None takes
    a box unless it holds integers.
    """
    if is_gymnasium(env):
        from gymnasium import spaces

        from pyrltab.models.gym_export import TableEnv
        from pyrltab.models.gym_tables import make, taxi_mask_reader

        env = make(env)
        space = env.observation_space
        is_box = isinstance(space, spaces.Box) and (
            space.low.dtype.kind == "f" if takes_box is None else takes_box
        )
        states = UNLISTED if by_value or is_box else observation_labels(env.observation_space)
        actions = space_labels(env.action_space, "action")
        if isinstance(env.unwrapped, TableEnv):  # whose numbers are the indices of one of our own tables
            states, actions = Labels(states, origin="size"), Labels(actions, origin="size")
        decode, read_mask = decoder(env.action_space, actions), mask_reader(env.action_space, actions)
        return Stepped(
            env,
            states,
            actions,
            None if by_value or is_box else encoder(states),
            decode,
            None,
            read_mask or taxi_mask_reader(env),
            box_of(env.observation_space) if is_box else None,
        )

    if isinstance(env, type):
        raise TypeError(f"expected an environment, not the class {env.__name__}; call it to make one")
    is_box = (
        not (by_value or getattr(env, "n_states", False)) and hasattr(env, "low") and hasattr(env, "high")
    )
    needed = ("n_states", "n_actions", "reset", "step")[by_value or is_box :]
    missing = [name for name in needed if not hasattr(env, name)]
    if any(kind.__module__ == "gym.core" for kind in type(env).__mro__):
        raise TypeError(f"{type(env).__name__} is for the old gym package; port it to Gymnasium 1.4 or later")
    if missing:
        raise TypeError(
            f"expected an rl.Env or a single Gymnasium environment, but {type(env).__name__} "
            f"has no {', '.join(missing)}{_advice(env)}" + f"; {ANY_STATES}" * (missing == ["n_states"])
        )
    limit = time_limit(getattr(env, "max_steps", None))
    if is_box:
        box = checked_box(env.low, env.high)
        return Stepped(env, UNLISTED, _own_labels(env, "actions"), None, None, limit, box=box)
    if by_value:
        names = getattr(env, "states", None)
        names = None if names is None else as_labels("states", names)
        encode = None if names is None or names.is_default else partial(_label_at, names)
        return Stepped(env, UNLISTED, _own_labels(env, "actions"), encode, None, limit)
    return Stepped(env, _own_labels(env, "states"), _own_labels(env, "actions"), None, None, limit)


def _label_at(states: Labels, index: Any) -> Any:
    if not isinstance(index, int | np.integer) or not 0 <= index < len(states):
        raise ValueError(f"the environment returned state {index!r}; its states are 0 to {len(states) - 1}")
    return states[index]


def _advice(env: Any) -> str:
    if hasattr(env, "n_players") or hasattr(env, "possible_agents"):
        return "; a game takes a list of agents, in rl.play or rl.sweep"
    return "; for a table P[state][action], use rl.MDP.from_gymnasium(P)" if isinstance(env, dict) else ""


def _own_labels(env: Any, name: str) -> Labels:
    size = whole(f"n_{name}", getattr(env, f"n_{name}"), 1, MAX_LABELS if name == "actions" else 10**1000)
    if size > MAX_LABELS:
        raise ValueError(f"{type(env).__name__} has more than {MAX_LABELS:,} states; {ANY_STATES}")
    given = getattr(env, name, None)
    labels = as_labels(name, size if given is None else given)
    if len(labels) != size:
        raise ValueError(
            f"{type(env).__name__} has n_{name}={size}, but its {name} holds {len(labels)} labels"
        )
    return labels
