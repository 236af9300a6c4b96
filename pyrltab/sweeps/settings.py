"""From agents and a grid to the list of settings that a sweep runs."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from typing import Any

import numpy as np

from pyrltab.agents.base import Agent
from pyrltab.agents.subclasses import refuse_overrides

AGENT_AXIS = "agent"

Axes = dict[str, tuple[Any, ...]]


def named_agents(agent: Any) -> dict[Any, Agent]:
    named = dict(agent) if isinstance(agent, Mapping) else {None: agent}
    if not named:
        raise ValueError("the dict of agents is empty")
    for template in named.values():
        if not isinstance(template, Agent):
            raise TypeError(
                f"expected an agent, such as rl.QLearning(gamma=0.9), or a dict of them, not {template!r}"
            )
        refuse_overrides(template, "a sweep", "act", "update", "end_episode", "learn")
    return named


def read_grid(agent: Any, grid: Any) -> tuple[Axes, Axes]:
    """Each axis's labels, and its values. They differ where the values were given in a dict, by name."""
    if not isinstance(grid, Mapping | None):
        raise TypeError(f"grid must be a dict such as {{'alpha': [0.1, 0.5]}}, not {grid!r}")
    labels: Axes = {AGENT_AXIS: tuple(agent)} if isinstance(agent, Mapping) else {}
    values: Axes = {}
    for name, given in (grid or {}).items():
        for template in named_agents(agent).values():
            if name not in (known := _hyperparameters(template)):
                raise ValueError(
                    f"{type(template).__name__} has no hyperparameter {name!r} to sweep; "
                    f"choose from {', '.join(known)}"
                )
        if isinstance(given, str | Set) or not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0:
            raise TypeError(f"grid[{name!r}] must be a list of values, not {given!r}")
        labels[name] = tuple(item.item() if isinstance(item, np.generic) else item for item in given)
        values[name] = tuple(given.values()) if isinstance(given, Mapping) else labels[name]
        if not values[name]:
            raise ValueError(f"grid[{name!r}] is empty")
    return labels, values


def each_setting(axes: Axes) -> Iterator[dict[str, Any]]:
    """Every combination, in the order of the result's flattened axes."""
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def make_agents(agent: Any, labels: Axes, values: Axes) -> Iterator[tuple[dict[str, Any], Agent]]:
    """Each setting, with a new agent that has it."""
    pairs = itertools.product(named_agents(agent).values(), each_setting(values))
    for setting, (template, changes) in zip(each_setting(labels), pairs, strict=True):
        with blaming(setting):
            made = template.fresh(**changes, seed=0)
        yield setting, made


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
        spell(value) if name == AGENT_AXIS else f"{name}={spell(value)}" for name, value in setting.items()
    )


def spell(value: Any) -> str:
    """A grid value on one short line."""
    if isinstance(value, float):
        return f"{value:.6g}"
    text = " ".join(str(value).split())
    return text if len(text) <= 100 else f"{text[:97]}..."


def _hyperparameters(agent: Agent) -> list[str]:
    fixed = ("seed", "n_states", "n_actions")
    return [name for name in dict.fromkeys([*agent._options, *agent._tunable]) if name not in fixed]
