"""Simulated logs whose truth is known, for the calibration benchmark."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import pyrltab as rl


@dataclass(frozen=True)
class Task:
    """`logger` acts on the true states, and `target` on those that the log shows.

    Attributes:
        seen_as: what the log shows of each true state; by default all of it.
        cut: the step at which episodes are truncated.
        horizon: the step at which they really end, which no state shows.
    """

    env: rl.MDP
    gamma: float
    episodes: int
    logger: np.ndarray
    target: np.ndarray
    seen_as: np.ndarray | None = None
    cut: int | None = None
    horizon: int | None = None
    has_propensities: bool = True

    @cached_property
    def shown(self) -> np.ndarray:
        return np.arange(self.env.n_states) if self.seen_as is None else self.seen_as

    def log(self, seed: int) -> rl.Experience:
        limit = self.cut or self.horizon or np.inf
        rows = rl.rollout(
            self.env, self.logger, episodes=self.episodes, max_steps=limit, seed=seed, record=True
        ).experience
        legal = np.zeros(self.target.shape, bool)
        legal[self.shown] = self.env.legal
        return rl.Experience.from_arrays(
            *(self.shown[rows.state], rows.action, rows.reward, self.shown[rows.next_state]),
            *(rows.terminated | (rows.truncated & bool(self.horizon)), rows.truncated & bool(self.cut)),
            legal=legal,
            behavior_probability=rows.behavior_probability if self.has_propensities else None,
        )

    def value(self, policy: np.ndarray) -> float:
        """Of a policy for the true states."""
        return rl.evaluate(self.env, policy, self.gamma, horizon=self.horizon).start_value

    @cached_property
    def optimum(self) -> float:
        return rl.solve(self.env, self.gamma, horizon=self.horizon).start_value


def noisy_best(env: rl.MDP, gamma: float, noise: float) -> np.ndarray:
    """The optimal policy, with a share of uniformly random actions."""
    best = np.eye(env.n_actions)[rl.solve(env, gamma).policy]
    return (1 - noise) * best + noise * env.legal / env.legal.sum(axis=1, keepdims=True)


def near_best(env: rl.MDP, gamma: float, episodes: int, logger: float, target: float, **more: Any) -> Task:
    return Task(env, gamma, episodes, noisy_best(env, gamma, logger), noisy_best(env, gamma, target), **more)


def one_step(*arms: list[tuple[float, float]]) -> rl.MDP:
    """Each arm lists its chances and rewards."""
    return rl.MDP.from_function(
        lambda _, arm: [(chance, 1, reward, True) for chance, reward in arms[arm]],
        start=0,
        actions=range(len(arms)),
    )


def machine(wear: int, service: int) -> Iterator[tuple[float, int, float, bool]]:
    for chance, after in [(1.0, 0)] if service else [(0.6, wear), (0.4, wear + 1)]:
        reward = -4.0 if service else -40.0 if after == 3 else 10.0 - 3 * wear
        yield chance * 0.85, after, reward, after == 3
        yield chance * 0.15, 3, reward, True


def machines() -> Task:
    env = rl.MDP.from_function(machine, start=0, actions=[0, 1])
    return Task(env, 0.95, 200, np.tile([0.75, 0.25], (4, 1)), np.eye(2)[[0, 0, 1, 0]])


def rare_clicks() -> Task:
    env = one_step([(0.005, 1), (0.995, 0)], [(0.01, 1), (0.99, 0)])
    return Task(env, 1, 400, np.full((2, 2), 0.5), np.eye(2)[[0, 0]])


def merged_states() -> Task:
    env = rl.envs.RandomMDP(50, 3, seed=0)
    task = near_best(env, 0.7, 1000, 0.5, 0.2, cut=20, seen_as=np.arange(50) // 5)
    return replace(task, logger=task.logger[::5].repeat(5, axis=0), target=task.target[::5])


def hidden_type() -> Task:
    """Four visible states, for two types of case. The logger suits its action to the type."""

    def outcomes(state: int, action: int) -> list[tuple[float, int, float, bool]]:
        kind, place = divmod(state, 4)
        reward = 1.0 if action == kind else -1.0
        return [(0.3, 8, reward, True), (0.7, 4 * kind + (place + 1 + action) % 4, reward, False)]

    env = rl.MDP.from_function(outcomes, start={0: 0.5, 4: 0.5}, actions=[0, 1])
    logger = np.array([[0.8, 0.2]] * 4 + [[0.2, 0.8]] * 5)
    return Task(env, 0.97, 1000, logger, np.tile([0.7, 0.3], (5, 1)), seen_as=np.append(np.arange(8) % 4, 4))


def coin_flips() -> Task:
    env = rl.MDP.from_outcomes(
        *np.mgrid[:100, :10, :2][:2].reshape(2, -1),
        0.5,
        100,
        np.arange(2000) % 2,
        True,
        states=101,
        actions=10,
    )
    return Task(env, 1, 4000, np.full((101, 10), 0.1), np.full((101, 10), 0.1))


def sepsis() -> Task:
    """ICU-Sepsis (Choudhary, Gupta and Thomas, 2024), from the package icu-sepsis, with its clinicians."""
    with np.load(Path(find_spec("icu_sepsis").origin).parent / "envs/assets/dynamics.npz") as model:
        env = rl.MDP.from_arrays(
            model["tx_mat"], model["r_mat"], start=model["d_0"], terminal=[713, 714, 715]
        )
        clinicians = model["expert_policy"]
    clinicians[713:] = 1 / 25
    return Task(
        env,
        1,
        17_000,
        clinicians,
        0.9 * clinicians + 0.1 * np.eye(25)[clinicians.argmax(axis=1)],
        has_propensities=False,
    )


def registered(name: str) -> rl.MDP:
    return rl.MDP.from_gymnasium(name).replace(max_steps=None)


def random_model() -> rl.MDP:
    return rl.envs.RandomMDP(50, 4, seed=0, termination=0.05)


def rare_default() -> Task:
    """A loan earns 1, or now and then loses 60."""
    env = one_step([(1, 0)], [(0.99, 1), (0.01, -60)])
    return Task(env, 1, 1000, np.full((2, 2), 0.5), np.eye(2)[[1, 1]])


def triage() -> Task:
    """The logger treats those who look ill, which the log does not show. Treatment helps a little."""

    def outcomes(ill: int, treated: int) -> list[tuple[float, int, float, bool]]:
        recovery = (0.9, 0.4)[ill] + 0.1 * treated
        return [(recovery, 2, 1, True), (1 - recovery, 2, 0, True)]

    env = rl.MDP.from_function(outcomes, start={0: 0.5, 1: 0.5}, actions=[0, 1])
    logger = np.array([[0.85, 0.15], [0.2, 0.8], [0.5, 0.5]])
    return Task(env, 1, 5000, logger, np.eye(2)[[1, 1]], seen_as=np.array([0, 0, 1]))


def programme() -> Task:
    """Six weeks, in each of which a costly call may lift a member's engagement."""

    def outcomes(level: int, call: int) -> list[tuple[float, int, float, bool]]:
        up = 0.55 if call else 0.25
        return [
            (p, min(max(level + move, 0), 4), level - 0.8 * call, False)
            for p, move in ((up, 1), (1 - up, -1))
        ]

    env = rl.MDP.from_function(outcomes, start=1, actions=[0, 1])
    return Task(env, 1, 2000, np.full((5, 2), 0.5), np.tile([0.2, 0.8], (5, 1)), horizon=6)


def subscriptions() -> Task:
    """Members stay for about 50 months, and the log ends after 12."""

    def outcomes(mood: int, offer: int) -> list[tuple[float, int, float, bool]]:
        leaves, cheers, paid = (0.01, 0.02, 0.08)[mood], 0.1 + 0.3 * offer, 5.0 - 2 * offer
        moves = (cheers, max(mood - 1, 0)), (0.15, min(mood + 1, 2)), (0.85 - cheers, mood)
        return [(leaves, 3, 0, True), *(((1 - leaves) * p, after, paid, False) for p, after in moves)]

    env = rl.MDP.from_function(outcomes, start=0, actions=[0, 1])
    return Task(env, 0.99, 500, np.tile([0.8, 0.2], (4, 1)), np.eye(2)[[0, 1, 1, 0]], cut=12)


def corridor() -> Task:
    """Forty cells to a reward of 1. Hurrying goes twice as far, and now and then ends the episode."""

    def outcomes(cell: int, hurry: int) -> list[tuple[float, int, float, bool]]:
        after, falls = min(cell + 1 + hurry, 40), 0.06 if hurry else 0.002
        return [(falls, 40, 0, True), (0.3, cell, 0, False), (0.7 - falls, after, after == 40, after == 40)]

    env = rl.MDP.from_function(outcomes, start=0, actions=[0, 1])
    return Task(env, 1, 500, np.tile([0.7, 0.3], (41, 1)), np.tile([0.8, 0.2], (41, 1)))


def other_model(seed: int, states: int = 30, actions: int = 3, termination: float = 0.1) -> rl.MDP:
    return rl.envs.RandomMDP(states, actions, seed=seed, termination=termination)


def stubborn_logger() -> Task:
    """It takes action 0 on 98% of steps."""
    env = other_model(7, 10, 2, 0.2)
    return Task(env, 0.95, 3000, np.tile([0.98, 0.02], (10, 1)), noisy_best(env, 0.95, 0))


# The methods were tuned on these.
TUNED_ON: dict[str, Callable[[], Task]] = {
    "FrozenLake, 50": lambda: near_best(registered("FrozenLake-v1"), 0.99, 50, 0.3, 0.1),
    "FrozenLake, 300": lambda: near_best(registered("FrozenLake-v1"), 0.99, 300, 0.3, 0),
    "FrozenLake from random play, 300": lambda: near_best(registered("FrozenLake-v1"), 0.99, 300, 1, 0),
    "Slippery cliff, 100": lambda: near_best(rl.envs.CliffWalking(slip=0.1), 0.99, 100, 0.2, 0),
    "Random 50 x 4, 20": lambda: near_best(random_model(), 0.95, 20, 0.3, 0.1),
    "Random 50 x 4, 200": lambda: near_best(random_model(), 0.95, 200, 0.3, 0),
    "Rare clicks, 400": rare_clicks,
    "Machines, 200": machines,
    "Queue cut at 10 steps, 1,000": lambda: near_best(rl.envs.AccessControl(), 0.99, 1000, 1, 1, cut=10),
    "Merged states, 1,000": merged_states,
    "Hidden type, 1,000": hidden_type,
    "Coin flips, 4,000": coin_flips,
}
if find_spec("icu_sepsis"):
    TUNED_ON["Sepsis 716 x 25, 17,000"] = sepsis

# These were made up once the methods were written.
HELD_OUT: dict[str, Callable[[], Task]] = {
    "Rare defaults, 1,000": rare_default,
    "Hidden illness, 5,000": triage,
    "Six-week programme, 2,000": programme,
    "Subscriptions cut at 12 steps, 500": subscriptions,
    "Corridor of 40 cells, 500": corridor,
    "Logger fixed on one action, 3,000": stubborn_logger,
    "Near-optimal logger, 500": lambda: near_best(other_model(3), 0.9, 500, 0.02, 0),
    "Gambler, 30": lambda: near_best(rl.envs.Gambler(goal=8), 1, 30, 0.5, 0.3),
    "Inventory cut at 30 steps, 100": lambda: near_best(rl.envs.Inventory(), 0.9, 100, 0.4, 0.2, cut=30),
    "FrozenLake 8x8, 2,000": lambda: near_best(registered("FrozenLake8x8-v1"), 0.99, 2000, 0.2, 0.1),
    "4x4 grid from random play, 100": lambda: near_best(rl.envs.GridWorld4x4(), 1, 100, 1, 0.5),
    "Taxi, 3,000": lambda: near_best(registered("Taxi-v4"), 0.99, 3000, 0.3, 0.1),
    "Blackjack, 100,000": lambda: near_best(rl.envs.Blackjack(), 1, 100_000, 0.6, 0),
}
