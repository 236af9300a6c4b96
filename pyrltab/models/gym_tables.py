"""Read a Gymnasium environment's table, and decide whether the table is that environment.

Imported only for an object or id that comes from Gymnasium.
"""

import sys
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.toy_text import BlackjackEnv, CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, RecordEpisodeStatistics, TimeLimit

from pyrltab.models.gym_export import TableEnv
from pyrltab.models.mdp import MDP, has_own_dynamics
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


def make(env: Any) -> Any:
    """The environment itself, or a new one from its id."""
    if isinstance(env, str):
        try:
            return gymnasium.make(env)
        except gymnasium.error.Error as error:
            raise ValueError(f"cannot make the Gymnasium environment {env!r}: {error}") from error
    if not isinstance(env, gymnasium.Env):
        raise TypeError(f"expected a Gymnasium environment or id, not {type(env).__name__}")
    return env


def _layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, then the environment."""
    yield env
    while isinstance(env, gymnasium.Wrapper):
        env = env.env
        yield env


def time_limit_of(env: Any) -> int | None:
    """The step at which the first of the environment's time limits strikes."""
    limits = [layer._max_episode_steps for layer in _layers(env) if isinstance(layer, TimeLimit)]
    if isinstance(env.unwrapped, TableEnv) and env.unwrapped.mdp.max_steps is not None:
        limits.append(env.unwrapped.mdp.max_steps)
    return min(limits, default=None)


def _is_patched(layer: Any) -> bool:
    """Whether a method behind the dynamics was replaced, on the object or on its class."""
    if not vars(layer).keys().isdisjoint(_DYNAMICS):
        return True
    kind = type(layer)
    home = vars(sys.modules[kind.__module__])
    return any(
        getattr(vars(kind)[name], "__globals__", None) is not home for name in _DYNAMICS if name in vars(kind)
    )


def _known_difference(env: Any) -> str | None:
    """How the environment is known to differ from its table."""
    *wrappers, core = _layers(env)
    for wrapper in wrappers:
        if type(wrapper) not in _TRANSPARENT_WRAPPERS + _WATCHING_WRAPPERS or _is_patched(wrapper):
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
    core = env.unwrapped
    if (difference := _known_difference(env)) is not None:
        return difference
    if type(core) not in _TABLE_CLASSES or _is_patched(core):
        return "its step and reset are not known to follow P; if they do, use rl.MDP.from_gymnasium(env)"
    return None


def _refuse(env: Any, reason: str | None) -> None:
    if reason is not None:
        raise ValueError(f"{type(env.unwrapped).__name__} cannot be read as an exact table: {reason}")


def vouched_table(env: Any, action_mask: bool, start: Any) -> MDP:
    """The table, taking the caller's word where nothing is known against it."""
    env = make(env)
    _refuse(env, _known_difference(env))
    core = env.unwrapped
    if isinstance(core, TableEnv):
        mdp = core.mdp if start is None else core.mdp.replace(start=start)
    else:
        mdp = _read(core, action_mask, start)[0]
    return mdp.replace(max_steps=time_limit_of(env))


def proven_table(env: Any) -> MDP:
    """The table, if it is certain to have the environment's values."""
    _refuse(env, _doubt(env))
    return _current(env)[0]


def stand_in(env: Any) -> MDP | None:
    """The table, if running it in the environment's place would lose nothing."""
    is_watched = any(isinstance(layer, _WATCHING_WRAPPERS) for layer in _layers(env))
    if is_watched or env.unwrapped.render_mode == "human" or _doubt(env) is not None:
        return None
    mdp, same_endings = _current(env)
    return mdp if same_endings else None


class _Compiled(NamedTuple):
    P: Any
    settings: tuple[Any, ...]
    mdp: MDP
    same_endings: bool


# Only saves time: an entry is used while it matches its environment, and goes when that does.
_compiled: "weakref.WeakKeyDictionary[Any, _Compiled]" = weakref.WeakKeyDictionary()


def _current(env: Any) -> tuple[MDP, bool]:
    core, limit = env.unwrapped, time_limit_of(env)
    if isinstance(core, TableEnv):
        return core.mdp.replace(max_steps=limit), True
    settings: tuple[Any, ...] = (
        limit,
        repr((core.observation_space, core.action_space)),
        np.asarray(core.initial_state_distrib, np.float64).tobytes(),
        (np.asarray(core.desc).tobytes(), repr(core.locs)) if isinstance(core, TaxiEnv) else None,
    )
    entry = _compiled.get(core)
    if entry is None or entry.settings != settings or not _is_same(core.P, entry.P):
        mdp, same_endings = _read(core, True, None)
        entry = _Compiled(_snapshot(core.P), settings, mdp.replace(max_steps=limit), same_endings)
        _compiled[core] = entry
    return entry.mdp, entry.same_endings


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


def _read(core: Any, action_mask: bool, start: Any) -> tuple[MDP, bool]:
    """The table, and whether its episodes end on the same step as the environment's."""
    states, actions = (
        space_labels(core.observation_space, "observation"),
        space_labels(core.action_space, "action"),
    )
    if start is None:
        start = getattr(core, "initial_state_distrib", None)
        if start is None:
            raise ValueError(f"{type(core).__name__} has no initial_state_distrib; pass start=")
        start = np.asarray(start)
    elif start in states:
        start = {start: 1}
    is_masked = action_mask and isinstance(core, TaxiEnv)

    offsets, rows, P = [0], [], core.P
    for state in states:
        mask = core.action_mask(state).tolist() if is_masked else [True] * len(actions)
        for action, is_legal in zip(actions, mask, strict=True):
            try:
                for probability, next_state, reward, terminated in P[state][action] if is_legal else ():
                    rows.append(
                        (float(probability), states.index(next_state), float(reward), bool(terminated))
                    )
            except (LookupError, TypeError, ValueError) as error:
                raise ValueError(
                    f"P[{state!r}][{action!r}] must list (probability, next_state, reward, terminated): "
                    f"{error!r}"
                ) from error
            offsets.append(len(rows))
    table = np.array(
        rows, [("probability", "f8"), ("next_state", "i4"), ("reward", "f8"), ("terminated", "?")]
    )
    columns: Any = offsets, table["probability"], table["next_state"], table["reward"], table["terminated"]
    mdp = MDP(columns, states, actions, start=start)
    # A table ends an episode on entering a terminal state; P may take one more step.
    goes_on = (table["probability"] > 0) & ~table["terminated"]
    return mdp, not mdp.terminal[table["next_state"][goes_on]].any()
