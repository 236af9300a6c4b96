"""The built-in environments by name, for the command line."""

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any

from pyrltab._checks import choice
from pyrltab.envs import bandits, casino, exploration, grids, operations, racetrack, random_mdp, small
from pyrltab.models.mdp import MDP

REGISTRY: Mapping[str, Callable[..., MDP]] = MappingProxyType(
    {
        "access-control": operations.AccessControl,
        "baird": small.Baird,
        "bandit": partial(bandits.Bandit, seed=0),
        "bernoulli-bandit": partial(bandits.BernoulliBandit, seed=0),
        "blackjack": casino.Blackjack,
        "car-rental": operations.CarRental,
        "cliff-walking": grids.CliffWalking,
        "deep-sea": exploration.DeepSea,
        "dyna-maze": grids.DynaMaze,
        "gambler": casino.Gambler,
        "gridworld-4x4": grids.GridWorld4x4,
        "gridworld-5x5": grids.GridWorld5x5,
        "inventory": operations.Inventory,
        "maximization-bias": small.MaximizationBias,
        "racetrack": racetrack.Racetrack,
        "random-mdp": random_mdp.RandomMDP,
        "random-walk": small.RandomWalk,
        "random-walk-19": partial(small.RandomWalk, n=19),
        "random-walk-1000": partial(small.RandomWalk, n=1000, jump=100),
        "river-swim": exploration.RiverSwim,
        "short-corridor": small.ShortCorridor,
        "windy-gridworld": grids.WindyGridWorld,
    }
)


def make(name: str, **options: Any) -> MDP:
    """The environment that `REGISTRY` lists under a name, such as "cliff-walking"."""
    return REGISTRY[choice("environment", name, REGISTRY)](**options)
