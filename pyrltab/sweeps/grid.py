"""From agents, environments and a grid to the settings that a sweep runs."""

import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyrltab._checks import whole
from pyrltab._optional import require_gymnasium
from pyrltab._typing import Bools
from pyrltab.agents.base import Agent
from pyrltab.agents.spec import AgentSpec, Observes
from pyrltab.agents.subclasses import refuse_overrides
from pyrltab.sweeps.spec import parameters_of

AGENT_AXIS, ENV_AXIS = "agent", "env"
MAX_SETTINGS = 100_000
NAMED = (
    inspect.Parameter.POSITIONAL_ONLY,
    inspect.Parameter.POSITIONAL_OR_KEYWORD,
    inspect.Parameter.KEYWORD_ONLY,
)

Axes = dict[str, tuple[Any, ...]]
Draw = Callable[[int], Any]


class Task(NamedTuple):
    """An environment, or a function that draws one from each run's seed, with the agents to run in it."""

    labels: dict[str, Any]
    env: Any
    draw: Draw | None
    observes: Observes
    agents: Iterator[tuple[dict[str, Any], AgentSpec]]


class Grid:
    """Every combination of agent, environment and values.

    Where an agent or an environment lacks a key, one setting stands for all the values of that axis.

    Attributes:
        axes: the labels. They differ from the values where those were given in a dict, by name.
        setting_at: (*shape), the number of each combination's setting, once `tasks` has been read.
    """

    def __init__(self, agent: Any, env: Any, grid: Any) -> None:
        if not isinstance(grid, Mapping | None):
            raise TypeError(f"grid must be a dict such as {{'alpha': [0.1, 0.5]}}, not {grid!r}")
        self.agents, envs = _named(AGENT_AXIS, agent), _named(ENV_AXIS, env)
        for template in self.agents.values():
            self._check(template)
        self.axes: Axes = {
            axis: tuple(given)
            for axis, given in ((AGENT_AXIS, agent), (ENV_AXIS, env))
            if isinstance(given, Mapping)
        }
        self._values: Axes = {}
        # Each agent and environment, with the grid's keys that it takes, and their keywords.
        self._agents = [(one, dict[str, str]()) for one in self.agents.values()]
        self._envs = [(one, dict[str, str]()) for one in envs.values()]
        for key, given in (grid or {}).items():
            self._assign(key)
            self._add_axis(key, given)
        self.shape = tuple(map(len, self.axes.values()))
        whole("the number of settings", math.prod(self.shape), 1, MAX_SETTINGS)
        self.setting_at = np.zeros(self.shape, np.intp)
        self.n_settings = math.prod(
            sum(math.prod(len(self._values[key]) for key in keys) for _, keys in owners)
            for owners in (self._agents, self._envs)
        )

    def _check(self, template: Any) -> None:
        if not isinstance(template, Agent):
            raise TypeError(
                f"expected an agent, such as rl.QLearning(gamma=0.9), or a dict of them, not {template!r}"
            )
        refuse_overrides(template, "a sweep", "act", "update", "end_episode", "learn")

    @property
    def templates(self) -> list[Agent]:
        return list(self.agents.values())

    def _takers(self, side: str, name: str) -> list[dict[str, str]]:
        """The keys of the agents to which a key goes."""
        takers = takers_of(name, self.templates if side in ("", AGENT_AXIS) else [])
        return [keys for one, keys in self._agents if one in takers]

    def _made(self, template: Any, keywords: dict[str, Any]) -> Any:
        return template.fresh(**keywords, seed=0)._core.spec

    def _assign(self, key: Any) -> None:
        side, _, name = str(key).rpartition(".")
        agents = self._takers(side, name)
        envs = [
            keys
            for one, keys in self._envs
            if side in ("", ENV_AXIS)
            and not (agents and _runs_without(one, name))
            and _takes(one, name, bool(side))
        ]
        if agents and envs:
            raise ValueError(
                f"both the agent and the environment take {name!r}; "
                f"write 'agent.{name}' or 'env.{name}' in the grid"
            )
        if side.isdigit() and not agents:
            raise ValueError(
                f"the grid has {key!r}, but no agent in seat {side} has the hyperparameter {name!r}"
            )
        if not (agents or envs):
            known = dict.fromkeys(each for one in self.templates for each in _hyperparameters(one))
            known |= {
                each: None
                for one, _ in self._envs
                for each in _env_parameters(one)
                if _takes(one, each, False)
            }
            kinds = " or ".join(dict.fromkeys(type(one).__name__ for one in self.templates))
            raise ValueError(
                f"{kinds} has no hyperparameter {key!r} to sweep; choose from {', '.join(known)}. To vary "
                f"the environment, pass its class or a function that makes it, and write 'env.{name}'"
            )
        name = str(key) if side.isdigit() else name  # a seat of a game
        for keys in agents or envs:
            if name in keys.values() or key in self.axes:
                raise ValueError(f"the sweep varies {name!r} twice")
            keys[key] = name

    def _add_axis(self, key: str, given: Any) -> None:
        if isinstance(given, str | Set) or not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0:
            raise TypeError(f"grid[{key!r}] must be a list of values, not {given!r}")
        self.axes[key] = tuple(item.item() if isinstance(item, np.generic) else item for item in given)
        self._values[key] = tuple(given.values()) if isinstance(given, Mapping) else self.axes[key]
        if not self._values[key]:
            raise ValueError(f"grid[{key!r}] is empty")

    @property
    def env_axes(self) -> tuple[str, ...]:
        """Those along which the environment changes."""
        keys = {key for _, keys in self._envs for key in keys}
        return tuple(axis for axis in self.axes if axis == ENV_AXIS or axis in keys)

    @property
    def unused(self) -> dict[str, Bools]:
        """For each axis that some agents or environments lack, (*shape) flags of where it changes nothing."""
        flags: dict[str, Bools] = {}
        for axis, owners in (AGENT_AXIS, self._agents), (ENV_AXIS, self._envs):
            for key in dict.fromkeys(key for _, keys in owners for key in keys):
                for number in (number for number, (_, keys) in enumerate(owners) if key not in keys):
                    flags.setdefault(key, np.zeros(self.shape, np.bool_))[self._index({axis: number})] = True
        return flags

    def tasks(self) -> Iterator[Task]:
        """Agents that observe an environment in another way have a task of their own."""
        numbers = itertools.count()
        for place, env, keywords in self._variants(ENV_AXIS, self._envs):
            with blaming(self._labels(place)):
                made, draw = _environment(env, keywords)
            for observes, alike in itertools.groupby(self._specs(place), lambda entry: entry[1].observes):
                yield Task(self._labels(place), made, draw, observes, self._numbered(alike, numbers))

    def _specs(self, env_place: dict[str, int]) -> Iterator[tuple[dict[str, int], AgentSpec]]:
        for place, template, keywords in self._variants(AGENT_AXIS, self._agents):
            with blaming(self._labels(place)):
                spec = self._made(template, keywords)
            yield place | env_place, spec

    def _numbered(
        self, specs: Iterable[tuple[dict[str, int], AgentSpec]], numbers: Iterator[int]
    ) -> Iterator[tuple[dict[str, Any], AgentSpec]]:
        for place, spec in specs:
            self.setting_at[self._index(place)] = next(numbers)
            yield self._labels(place), spec

    def _variants(
        self, axis: str, owners: list[tuple[Any, dict[str, str]]]
    ) -> Iterator[tuple[dict[str, int], Any, dict[str, Any]]]:
        """Each one with each combination of its keys: its place on those axes, and its keywords."""
        for number, (owner, keys) in enumerate(owners):
            for positions in np.ndindex(*(len(self._values[key]) for key in keys)):
                place = dict(zip(keys, positions, strict=True))
                yield (
                    {axis: number} | place,
                    owner,
                    {keys[key]: self._values[key][at] for key, at in place.items()},
                )

    def _index(self, place: dict[str, int]) -> tuple[Any, ...]:
        return tuple(place.get(axis, slice(None)) for axis in self.axes)

    def _labels(self, place: dict[str, int]) -> dict[str, Any]:
        return {axis: labels[place[axis]] for axis, labels in self.axes.items() if axis in place}


def _named(axis: str, given: Any) -> dict[Any, Any]:
    if isinstance(given, Mapping) and not given:
        raise ValueError(f"the dict of {'agents' if axis == AGENT_AXIS else 'environments'} is empty")
    return dict(given) if isinstance(given, Mapping) else {None: given}


def takers_of(name: str, agents: list[Agent]) -> list[Agent]:
    """Any agent accepts epsilon, but that would replace the explorer that one is being compared for."""
    return [one for one in agents if name in one._tunable] or [
        one for one in agents if name in _hyperparameters(one)
    ]


def _hyperparameters(agent: Agent) -> list[str]:
    fixed = ("seed", "n_states", "n_actions", "states", "max_states")
    return [
        name
        for name in dict.fromkeys([*agent._core.spec.options, *agent._tunable, "features"])
        if name not in fixed
    ]


def _makes_environments(env: Any) -> bool:
    return callable(env) and (isinstance(env, type) or not hasattr(env, "step"))


def _from_id(env: str, /, **keywords: Any) -> Any:
    require_gymnasium()
    from pyrltab.models.gym_tables import make

    return make(env, **keywords)


def _env_parameters(env: Any) -> Mapping[str, inspect.Parameter]:
    if isinstance(env, str):
        return parameters_of(type(_from_id(env).unwrapped))
    return parameters_of(env) if _makes_environments(env) else {}


def _takes(env: Any, name: str, is_explicit: bool) -> bool:
    """Only "env.name" goes to a function that takes any keyword, so that a mistyped key is still caught."""
    parameters = _env_parameters(env)
    named = {
        key
        for key, each in parameters.items()
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }
    takes_any = isinstance(env, str) or any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return name != "seed" and (name in named or (is_explicit and takes_any))


def _runs_without(env: Any, name: str) -> bool:
    """An id, or a function of the seed, is complete as it is, so it leaves a shared key to the agent."""
    if isinstance(env, str) or not _makes_environments(env):
        return True
    required = [key for key, each in parameters_of(env).items() if each.default is each.empty]
    return name not in required and ("seed" in parameters_of(env) or len(required) == 1)


def _environment(env: Any, keywords: dict[str, Any]) -> tuple[Any, Draw | None]:
    """An environment, or else the function that gives each run its own."""
    if isinstance(env, str) and keywords:
        return _from_id(env, **keywords), None
    if not _makes_environments(env):
        return env, None
    left = {name: each for name, each in inspect.signature(env).parameters.items() if name not in keywords}
    make = partial(env, **keywords) if keywords else env
    if "seed" in left and left["seed"].kind is not inspect.Parameter.POSITIONAL_ONLY:
        return None, partial(_call_by_keyword, make)
    required = [name for name, each in left.items() if each.default is each.empty and each.kind in NAMED]
    if keywords or isinstance(getattr(env, "func", env), type):
        if required:
            raise TypeError(
                f"the environment also needs {required[0]!r}. Put that in the grid, give it a default, or "
                "call it 'seed' if it is for the run's seed"
            )
        return make(), None
    if not required and all(each.kind is not each.VAR_POSITIONAL for each in left.values()):
        raise TypeError(
            "a function that makes environments must take the run's seed, as in lambda seed: ..., or a key "
            "of the grid. To use one environment for all the runs, call the function"
        )
    return None, make


def _call_by_keyword(function: Callable[..., Any], seed: int) -> Any:
    return function(seed=seed)


@contextmanager
def blaming(setting: Mapping[str, Any]) -> Iterator[None]:
    """Say which setting a complaint is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if not setting or type(error) not in (TypeError, ValueError):
            raise
        raise type(error)(f"with {describe(setting)}: {error}") from error


def describe(setting: Mapping[str, Any]) -> str:
    return ", ".join(
        spell(value) if name in (AGENT_AXIS, ENV_AXIS) else f"{name}={spell(value)}"
        for name, value in setting.items()
    )


def spell(value: Any) -> str:
    """A grid value on one short line."""
    if isinstance(value, float):
        return f"{value:.6g}"
    text = " ".join(str(value).split())
    return text if len(text) <= 100 else f"{text[:97]}..."
