"""PettingZoo's environments, stepped in Python through the agents' `act` and `update`."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from pyrltab._checks import MAX_COUNT, time_limit
from pyrltab._engine import EPISODIC_ARRAYS, Core, Match, second_seat, swap_seats
from pyrltab._models import as_key
from pyrltab._optional import require_gymnasium
from pyrltab.agents.arrays import new_array
from pyrltab.agents.base import Agent
from pyrltab.agents.games.seats import Seats
from pyrltab.agents.learning import enter
from pyrltab.agents.prediction import TD
from pyrltab.models.adapt import Stepped
from pyrltab.models.games.function import is_an_action_method

MASK = "action_mask"


def is_pettingzoo(env: Any) -> bool:
    zoo = sys.modules.get("pettingzoo")
    return zoo is not None and isinstance(env, zoo.AECEnv | zoo.ParallelEnv)


def _unmasked(observation: Any) -> Any:
    """Of an observation, or of its space."""
    if not (isinstance(observation, Mapping) and MASK in observation.keys()):  # noqa: SIM118
        return observation
    rest = {key: part for key, part in observation.items() if key != MASK}
    kind: Any = type(observation)
    return next(iter(rest.values())) if len(rest) == 1 else kind(rest)


class _Player:
    """One seat. A policy that is None or a function needs no states, so its agent has only one."""

    def __init__(self, given: Any, env: Any, name: Any, max_steps: float | None) -> None:
        gymnasium = require_gymnasium()
        self.learns, self.function = isinstance(given, Agent), given if callable(given) else None
        self.is_blind = given is None or self.function is not None
        self.agent: Agent = given if self.learns else TD(gamma=0, policy=None if self.is_blind else given)
        view = gymnasium.Env()
        view.observation_space, view.action_space = (
            _unmasked(env.observation_space(name)),
            env.action_space(name),
        )
        if self.is_blind:
            view.observation_space = gymnasium.spaces.Discrete(1)
        driven = enter(self.agent._core, view, max_steps, must_end=False).env
        assert isinstance(driven, Stepped)
        self.driven = driven
        self.parked: Core | None = None
        self.move: tuple[Any, int] | None = None  # the state and action that wait for their outcome

    def observe(self, observation: Any, info: Any, reward: float, terminated: bool, truncated: bool) -> None:
        """The environment may write over its arrays, so nothing of them is kept but for a function."""
        driven, self.observation = self.driven, observation
        mask = observation.get(MASK) if isinstance(observation, Mapping) else None
        mask = (info or {}).get(MASK) if mask is None else mask
        self.mask = (
            None if mask is None else np.array(mask if driven.read_mask is None else driven.read_mask(mask))
        )
        if self.is_blind or (terminated and self.move is not None):
            self.state = 0 if self.move is None else self.move[0]
        elif not terminated:
            seen = _unmasked(observation)
            self.state = np.array(seen) if driven.box else (driven.encode or as_key)(seen)
        if self.move is not None and self.learns:
            self._in_own_episode(
                self.agent.update, *self.move, reward, self.state, terminated, truncated, next_legal=self.mask
            )
        self.move = None

    def act(self) -> Any:
        if self.function is not None and not is_an_action_method(self.function):
            return self.function(self.observation)
        mask = np.ones(self.driven.n_actions, np.bool_) if self.mask is None and self.is_blind else self.mask
        if self.function is not None:  # where a frozen agent has no legal advice, it moves at random
            advised = self.function(_unmasked(self.observation))
            if advised is not None and (mask is None or mask[self.driven.actions.index(advised)]):
                return advised
        action = self._in_own_episode(self.agent.act, self.state, mask)
        self.move = self.state, action
        return action if self.driven.decode is None else self.driven.decode(action)

    def cut_episode(self, strictly: bool) -> None:
        self.move = None
        self._in_own_episode(self.agent._core.cut_episode, strictly)

    def _in_own_episode(self, function: Any, *arguments: Any, **keywords: Any) -> Any:
        parked = self.parked
        if parked is None:
            return function(*arguments, **keywords)
        self._swap(parked)
        try:
            return function(*arguments, **keywords)
        finally:
            self._swap(parked)

    def _swap(self, parked: Core) -> None:
        """The table may have grown since these arrays were last in use."""
        core = self.agent._core
        for key in EPISODIC_ARRAYS.intersection(core.arrays):
            field, old, shape = core.spec.fields[key], parked.arrays[key], core.arrays[key].shape
            if not field.length and old.shape != shape:
                new = parked.arrays[key] = new_array(field, core.spec, shape)
                new[: len(old)] = old[: len(new)]
        swap_seats(core, parked)


class SteppedSeats(Seats):
    """In the order of the environment's `possible_agents`."""

    def __init__(self, given: Any, env: Any, max_steps: float | None) -> None:
        names = list(env.possible_agents)
        if not isinstance(given, list | tuple) or len(given) != len(names):
            found = len(given) if isinstance(given, list | tuple) else f"one {type(given).__name__}"
            raise ValueError(f"give a list with an agent or a policy for each of {names}, not {found}")
        self.env, self.limit, self.names = env, time_limit(max_steps) or MAX_COUNT, names
        self.players = {
            name: _Player(each, env, name, max_steps) for name, each in zip(names, given, strict=True)
        }
        self.agents = [player.agent for player in self.players.values()]
        self.learns = [player.learns for player in self.players.values()]
        firsts = dict(self.distinct())
        for seat, player in enumerate(self.players.values()):
            player.parked = None if seat in firsts else second_seat(player.agent._core)
        self._moves = 0
        self._seed: int | None = None

    def seed(self, seed: int | None) -> int:
        seed = super().seed(seed)
        self._seed = seed % 2**32
        return seed

    def match(self, stable_steps: int, *, copies: bool = False) -> Match:
        match = super().match(stable_steps)
        match.use_function(self._move)
        return match

    def finish(self, match: Match) -> None:
        """The environment is reset by the next call, so no episode can go on."""
        for player in self.players.values():
            player.cut_episode(False)

    def _move(self) -> tuple[list[float], bool]:
        env, rewards = self.env, dict.fromkeys(self.names, 0.0)
        in_turns = hasattr(env, "agent_iter")
        if self._moves == 0:
            shown, self._seed = env.reset(seed=self._seed), None
            if in_turns:
                self._pass_turn(rewards, False)
            for name, observation in () if in_turns else shown[0].items():
                if name in self.players:
                    self.players[name].observe(observation, shown[1].get(name), 0.0, False, False)
        self._moves += 1
        is_cut = self._moves >= self.limit
        if in_turns:
            self._step(self.players[env.agent_selection].act(), rewards)
            self._pass_turn(rewards, is_cut)
        else:
            seen, paid, ended, cut, infos = env.step({name: self.players[name].act() for name in env.agents})
            for name in (name for name in self.names if name in seen):
                rewards[name] = float(paid.get(name, 0))
                flags = bool(ended.get(name)), bool(cut.get(name)) or is_cut
                self.players[name].observe(seen[name], infos.get(name), rewards[name], *flags)
        if is_over := is_cut or not env.agents:
            self._moves = 0
            for player in self.players.values():
                player.cut_episode(True)
        return list(rewards.values()), is_over

    def _pass_turn(self, rewards: dict[Any, float], is_cut: bool) -> None:
        """Show its outcome to each player that is out, and then to the one that moves next."""
        env = self.env
        while env.agents:
            name, (observation, reward, terminated, truncated, info) = env.agent_selection, env.last()
            self.players[name].observe(observation, info, reward, bool(terminated), bool(truncated) or is_cut)
            if not (terminated or truncated):
                return
            self._step(None, rewards)

    def _step(self, action: Any, rewards: dict[Any, float]) -> None:
        self.env.step(action)
        for name, reward in self.env.rewards.items():
            rewards[name] += float(reward)
