"""What an expert would write in Numba for linear features. Make it faster if you can, never slower."""

import math
from typing import Any

import numba
import numpy as np
from numba_baseline import _uniform

TILINGS, SIDE = 8, 9


@numba.njit(inline="always")
def _tiles(position: float, velocity: float, out: np.ndarray) -> None:
    x, y = int((position + 1.2) * (8 * TILINGS / 1.8)), int((velocity + 0.07) * (8 * TILINGS / 0.14))
    for t in range(TILINGS):
        out[t] = (t * SIDE + ((x + t) >> 3)) * SIDE + ((y + (3 * t & 7)) >> 3)


@numba.njit(inline="always")
def _best(weights: np.ndarray, tiles: np.ndarray) -> tuple[int, float]:
    left = idle = right = 0.0
    for t in range(TILINGS):
        cell = 4 * tiles[t]
        left, idle, right = left + weights[cell], idle + weights[cell + 1], right + weights[cell + 2]
    action, top = (1, idle) if idle > left else (0, left)
    return (2, right) if right > top else (action, top)


@numba.njit(error_model="numpy")
def mountain_car(lam: float, steps: int) -> tuple[int, int]:
    """Greedy SARSA(lam) on 8 tilings of 8 x 8, gamma 1, alpha 0.3 / 8, replacing traces cut at 1e-4.

    Returns the steps and episodes taken.
    """
    weights = np.zeros(TILINGS * SIDE * SIDE * 4)
    trace, traced = np.zeros_like(weights), np.zeros(weights.size, np.int64)
    here, there = np.zeros(TILINGS, np.int64), np.zeros(TILINGS, np.int64)
    x, taken, episodes = np.uint64(88172645463325252), 0, 0
    while taken < steps:
        x, u = _uniform(x)
        position, velocity, active, ended = -0.6 + 0.2 * u, 0.0, 0, False
        _tiles(position, velocity, here)
        action = _best(weights, here)[0]
        while not ended:
            velocity = min(
                max(velocity + (action - 1) * 0.001 - 0.0025 * math.cos(3 * position), -0.07), 0.07
            )
            position = min(max(position + velocity, -1.2), 0.6)
            velocity = 0.0 if position == -1.2 and velocity < 0 else velocity
            taken, ended = taken + 1, position >= 0.5
            _tiles(position, velocity, there)
            following, ahead = _best(weights, there)
            value = 0.0
            for t in range(TILINGS):
                value += weights[4 * here[t] + action]
            change = 0.3 / TILINGS * (-1 + (0.0 if ended else ahead) - value)
            for t in range(TILINGS):
                cell, here[t] = 4 * here[t] + action, there[t]
                if lam == 0:
                    weights[cell] += change
                else:
                    traced[active] = cell
                    active += trace[cell] == 0
                    trace[cell] = 1.0
            kept = 0
            for i in range(active):
                cell = traced[i]
                weights[cell] += change * trace[cell]
                trace[cell] *= lam
                if trace[cell] < 1e-4 or ended:
                    trace[cell] = 0
                else:
                    traced[kept], kept = cell, kept + 1
            active, action = kept, following
        episodes += 1
    return taken, episodes


@numba.njit(error_model="numpy")
def dense_td(
    cumulative: Any,
    successor: Any,
    reward: Any,
    ends: Any,
    starts: Any,
    X: np.ndarray,
    alpha: float,
    lam: float,
    steps: int,
) -> np.ndarray:
    """TD(lam) at gamma 1 on a table with one action."""
    size, x = X.shape[1], np.uint64(88172645463325252)
    weights, trace, state = np.zeros(size), np.zeros(size), starts[0]
    for _ in range(steps):
        x, u = _uniform(x)
        k = 0
        for column in range(cumulative.shape[2] - 1):
            k += u >= cumulative[state, 0, column]
        following, ended, value, ahead = successor[state, 0, k], ends[state, 0, k], 0.0, 0.0
        for i in range(size):
            value += weights[i] * X[state, i]
            ahead += weights[i] * X[following, i]
        change = alpha * (reward[state, 0, k] + (0.0 if ended else ahead) - value)
        if lam == 0:
            for i in range(size):
                weights[i] += change * X[state, i]
        else:
            for i in range(size):
                trace[i] = lam * trace[i] + X[state, i]
                weights[i] += change * trace[i]
        if ended:
            x, u = _uniform(x)
            trace[:], following = 0, starts[int(u * len(starts))]
        state = following
    return weights


@numba.njit(error_model="numpy")
def fourier_car(order: int, alpha: float, steps: int) -> int:
    """Greedy SARSA on the mountain car, with a cosine for each feature. Returns the episodes."""
    size, x, episodes = (order + 1) ** 2, np.uint64(88172645463325252), 0
    weights, here, there = np.zeros((3, size)), np.zeros(size), np.zeros(size)
    position, velocity, action, ended = 0.0, 0.0, 0, True
    for _ in range(steps):
        if fresh := ended:
            x, u = _uniform(x)
            position, velocity, episodes = -0.6 + 0.2 * u, 0.0, episodes + 1
        else:
            velocity = min(
                max(velocity + (action - 1) * 0.001 - 0.0025 * math.cos(3 * position), -0.07), 0.07
            )
            position = min(max(position + velocity, -1.2), 0.6)
            velocity = 0.0 if position == -1.2 and velocity < 0 else velocity
        ended, left, idle, right, value = position >= 0.5, 0.0, 0.0, 0.0, 0.0
        a, b = math.pi * (position + 1.2) / 1.8, math.pi * (velocity + 0.07) / 0.14
        for i in range(order + 1):
            for j in range(order + 1):
                there[i * (order + 1) + j] = math.cos(i * a + j * b)
        for i in range(size):
            left, idle = left + weights[0, i] * there[i], idle + weights[1, i] * there[i]
            right, value = right + weights[2, i] * there[i], value + weights[action, i] * here[i]
        ahead = max(left, idle, right)
        change = 0.0 if fresh else alpha / size * (-1 + (0.0 if ended else ahead) - value)
        for i in range(size):
            weights[action, i] += change * here[i]
        action, here, there = 0 if left == ahead else 1 if idle == ahead else 2, there, here
    return episodes
