"""Read a Gymnasium environment's table, and decide whether the table is that environment.

Imported only for an object or id that comes from Gymnasium.
"""

import itertools
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.toy_text import BlackjackEnv, CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, RecordEpisodeStatistics, TimeLimit

from pyrltab._typing import Bools
from pyrltab.models.gym_export import TableEnv
from pyrltab.models.mdp import MDP, has_own_dynamics
from pyrltab.models.nested import model_from_nested
from pyrltab.models.outcomes import pair_of_each
from pyrltab.models.spaces import space_labels

_TABLE_CLASSES = (FrozenLakeEnv, CliffWalkingEnv, TaxiEnv, TableEnv)
_TRANSPARENT_WRAPPERS = (TimeLimit, OrderEnforcing, PassiveEnvChecker)
# These leave the table alone, but have work to do at each step.
_WATCHING_WRAPPERS = (
    RecordEpisodeStatistics,
    gymnasium.wrappers.RecordVideo,
    gymnasium.wrappers.RenderCollection,
    gymnasium.wrappers.HumanRendering,
)
_DYNAMICS = ("step", "reset", "action_mask", "encode", "decode")
_TAXI_HINT = (
    "; Taxi masks the actions that do nothing, and rl.MDP.from_gymnasium(env, action_mask=False) allows them"
)


def make(env: Any, /, **keywords: Any) -> Any:
    """The environment itself, or a new one from its id."""
    if isinstance(env, str):
        try:
            return gymnasium.make(env, **keywords)
        except gymnasium.error.Error as error:
            raise ValueError(f"cannot make the Gymnasium environment {env!r}: {error}") from error
    if not isinstance(env, gymnasium.Env):
        raise TypeError(f"expected a Gymnasium environment or id, not {type(env).__name__}")
    return env


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, then the environment."""
    yield env
    while isinstance(env, gymnasium.Wrapper):
        env = env.env
        yield env


def time_limit_of(env: Any) -> int | None:
    """The step at which the first of the environment's time limits strikes."""
    limits = [layer._max_episode_steps for layer in layers(env) if isinstance(layer, TimeLimit)]
    if isinstance(env.unwrapped, TableEnv) and env.unwrapped.mdp.max_steps is not None:
        limits.append(env.unwrapped.mdp.max_steps)
    return min(limits, default=None)


def mask_hint(env: Any) -> str:
    return _TAXI_HINT if isinstance(env.unwrapped, TaxiEnv) else ""


def _table_owner(env: Any) -> Any:
    """The outermost wrapper that has a `P` of its own, or else the environment inside them all."""
    *wrappers, core = layers(env)
    for wrapper in wrappers:
        if "P" in dir(wrapper) and not any(
            wrapper.P is getattr(inner, "P", None) for inner in layers(wrapper.env)
        ):
            return wrapper
    return core


def is_patched(layer: Any, methods: tuple[str, ...] = _DYNAMICS) -> bool:
    """Whether a method behind the dynamics was replaced, on the object or on its class."""
    if not vars(layer).keys().isdisjoint(methods):
        return True
    kind = type(layer)
    home = vars(sys.modules[kind.__module__])
    return any(
        getattr(vars(kind)[name], "__globals__", None) is not home for name in methods if name in vars(kind)
    )


def is_bare(env: Any) -> bool:
    """Whether no wrapper changes or watches the environment's steps, and nobody is shown them."""
    *wrappers, core = layers(env)
    are_plain = all(type(layer) in _TRANSPARENT_WRAPPERS and not is_patched(layer) for layer in wrappers)
    return are_plain and core.render_mode != "human"


def _known_difference(env: Any) -> str | None:
    """How the environment is known to differ from its table."""
    core = _table_owner(env)
    for wrapper in itertools.takewhile(lambda layer: layer is not core, layers(env)):
        if type(wrapper) not in _TRANSPARENT_WRAPPERS + _WATCHING_WRAPPERS or is_patched(wrapper):
            return f"its wrapper {type(wrapper).__name__} may change it; env.unwrapped leaves wrappers out"
    if (env.observation_space, env.action_space) != (core.observation_space, core.action_space):
        return "a wrapper has changed its spaces"
    if isinstance(core, TaxiEnv) and core.fickle_passenger:
        return "Taxi's fickle passenger is not in P"
    if isinstance(core, TableEnv):
        return "its MDP has a step or reset of its own" if has_own_dynamics(core.mdp) else None
    if isinstance(core, BlackjackEnv):
        return "it has no P table; rl.envs.Blackjack is the same game as a table"
    return None if hasattr(core, "P") else "it has no P table"


def _doubt(env: Any) -> str | None:
    """Why the table is not certain to be the environment."""
    core = _table_owner(env)
    if (difference := _known_difference(env)) is not None:
        return difference
    if type(core) not in _TABLE_CLASSES or is_patched(core):
        return "its step and reset are not known to follow P; if they do, use rl.MDP.from_gymnasium(env)"
    return None


def _refuse(env: Any, reason: str | None) -> None:
    if reason is not None:
        raise ValueError(f"{type(env.unwrapped).__name__} cannot be read as an exact table: {reason}")


def vouched_table(env: Any, action_mask: bool, start: Any) -> MDP:
    """The table, taking the caller's word where nothing is known against it."""
    env = make(env)
    _refuse(env, _known_difference(env))
    core = _table_owner(env)
    if isinstance(core, TableEnv):
        mdp = core.mdp if start is None else core.mdp.replace(start=start)
    else:
        mdp = _read(core, action_mask, start)
    return mdp.replace(max_steps=time_limit_of(env))


def proven_table(env: Any) -> MDP:
    """The table, if it is certain to have the environment's values."""
    _refuse(env, _doubt(env))
    return _current(env)


def stand_in(env: Any) -> MDP | None:
    """The table, if running it in the environment's place would lose nothing."""
    is_watched = any(isinstance(layer, _WATCHING_WRAPPERS) for layer in layers(env))
    if is_watched or env.unwrapped.render_mode == "human" or _doubt(env) is not None:
        return None
    return _current(env)


class _Compiled(NamedTuple):
    P: Any
    settings: tuple[Any, ...]
    mdp: MDP


# Only saves time: an entry is used while it matches its environment, and goes when that does.
_compiled: "weakref.WeakKeyDictionary[Any, _Compiled]" = weakref.WeakKeyDictionary()


def _current(env: Any) -> MDP:
    core, limit = env.unwrapped, time_limit_of(env)
    if isinstance(core, TableEnv):
        return core.mdp.replace(max_steps=limit)
    settings: tuple[Any, ...] = (
        limit,
        repr((core.observation_space, core.action_space)),
        np.asarray(core.initial_state_distrib, np.float64).tobytes(),
        (np.asarray(core.desc).tobytes(), repr(core.locs)) if isinstance(core, TaxiEnv) else None,
    )
    entry = _compiled.get(core)
    if entry is None or entry.settings != settings or not _is_same(core.P, entry.P):
        mdp = _read(core, True, None).replace(max_steps=limit)
        entry = _Compiled(_snapshot(core.P), settings, mdp)
        _compiled[core] = entry
    return entry.mdp


def _snapshot(P: Any) -> Any:
    """A copy that shares only the tuples, so comparing it with an unedited P is a run of identity tests."""
    if not isinstance(P, dict) or not all(isinstance(rows, dict) for rows in P.values()):
        return None
    return {
        state: {action: list(map(tuple, row)) for action, row in rows.items()} for state, rows in P.items()
    }


def _is_same(P: Any, snapshot: Any) -> bool:
    try:
        return (snapshot == P) is True
    except ValueError:  # an edit put arrays in P, and they have no single truth value
        return False


def _read(owner: Any, action_mask: bool, start: Any) -> MDP:
    states = space_labels(owner.observation_space, "observation")
    actions = space_labels(owner.action_space, "action")
    start = _initial_distribution(owner) if start is None else start
    mdp = MDP._of(model_from_nested(owner.P, states, actions, start), None)
    if action_mask and _has_taxis_spaces(owner):
        legal = _taxi_masks(owner.unwrapped) | ~_is_pointless(mdp)
        mdp = MDP._of(model_from_nested(owner.P, states, actions, start, legal), None)
        mdp._mask_hint = _TAXI_HINT
    return mdp


def _has_taxis_spaces(env: Any) -> bool:
    core = env.unwrapped
    is_same = (env.observation_space, env.action_space) == (core.observation_space, core.action_space)
    return isinstance(core, TaxiEnv) and is_same


def _taxi_masks(taxi: Any) -> Bools:
    return np.array([taxi.action_mask(state) for state in range(taxi.observation_space.n)], np.bool_)


def taxi_mask_reader(env: Any) -> Callable[[Any], Any] | None:
    """For a stepped Taxi whose `P` was edited, what adds the actions that its mask would hide."""
    core = env.unwrapped
    if type(core) is not TaxiEnv or is_patched(core) or env.action_space != core.action_space:
        return None
    hidden = _current(core).legal & ~_taxi_masks(core)
    return (lambda mask: hidden[core.s] | np.asarray(mask, np.bool_)) if hidden.any() else None


def _initial_distribution(owner: Any) -> Any:
    """A wrapper's own, or that of what it wraps if it passes the first observation on unchanged."""
    for layer in layers(owner):
        if "initial_state_distrib" in dir(layer):
            return np.asarray(layer.initial_state_distrib)
        if type(layer) not in _TRANSPARENT_WRAPPERS and type(layer).reset is not gymnasium.Wrapper.reset:
            break
    raise ValueError(f"{type(owner).__name__} has no initial_state_distrib; pass start=")


def _is_pointless(mdp: MDP) -> Bools:
    """(S, A), pairs that stay put at a cost which every state can match. Masking them changes no optimum.

    Taxi's mask is worked out from its map, so it knows nothing of an edit to `P`.
    """
    table, pair = mdp.outcomes, pair_of_each(mdp.outcomes.offsets)
    has_effect = table.terminated | (table.next_state != pair // mdp.n_actions)
    stays = np.bincount(pair, has_effect, mdp.legal.size).reshape(mdp.legal.shape) == 0
    matched = np.where(stays, -np.inf, mdp.expected_reward).max(axis=1).min(initial=0)
    return np.asarray(stays & (mdp.expected_reward <= matched + 1e-12 * abs(matched)))
