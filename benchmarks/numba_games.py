"""What an expert would write in Numba for a pricing game. Make it faster if you can, never slower."""

import math
from typing import Any

import numba
import numpy as np
from numba_baseline import _uniform


@numba.njit(error_model="numpy")
def duopoly(profits: np.ndarray, seed: int) -> tuple[int, np.ndarray, int]:
    """Two Q-learners, until no policy changes for 100,000 periods. Returns periods, policies, state."""
    n, start = len(profits), profits.sum(1) / len(profits) / (1 - 0.95)
    q, greedy = np.zeros((2, n * n, n)) + start, np.full((2, n * n), np.argmax(start))
    x, epsilon, decay = np.uint64(seed + 1) * np.uint64(0x9E3779B97F4A7C15), 1.0, math.exp(-4e-6)
    state = stable = periods = 0
    while stable < 100_000:
        x, u = _uniform(x)
        a = int(u / epsilon * n) if u < epsilon else greedy[0, state]
        x, u = _uniform(x)
        b = int(u / epsilon * n) if u < epsilon else greedy[1, state]
        after, stable = a * n + b, stable + 1
        for firm in range(2):
            own, rival = (b, a) if firm else (a, b)
            old, best = q[firm, state, own], greedy[firm, state]
            target = profits[own, rival] + 0.95 * q[firm, after, greedy[firm, after]]
            q[firm, state, own] = new = old + 0.15 * (target - old)
            if own == best and new < old:
                for price in range(n):
                    if q[firm, state, price] > new:
                        best, new = price, q[firm, state, price]
            elif new > q[firm, state, best]:
                best = own
            if best != greedy[firm, state]:
                greedy[firm, state], stable = best, 0
        state, periods, epsilon = after, periods + 1, epsilon * decay
    return periods, greedy, state


@numba.njit(error_model="numpy")
def market(payoffs: np.ndarray, n: int, memory: int, periods: int) -> Any:
    """The same for any firms and memory, for so many periods. A row of payoffs is a joint action."""
    (n_joint, firms), n_states = payoffs.shape, len(payoffs) ** memory
    q, greedy = np.zeros((firms, n_states, n)) + payoffs.mean() / 0.05, np.zeros((firms, n_states), np.int64)
    x, epsilon, decay = np.uint64(88172645463325252), 1.0, math.exp(-8 / periods)
    state, chosen = 0, np.zeros(firms, np.int64)
    for _ in range(periods):
        joint = 0
        for firm in range(firms):
            x, u = _uniform(x)
            chosen[firm] = int(u / epsilon * n) if u < epsilon else greedy[firm, state]
            joint = joint * n + chosen[firm]
        after = joint if memory == 1 else (state * n_joint + joint) % n_states
        for firm in range(firms):
            own, best = chosen[firm], greedy[firm, state]
            old, target = (
                q[firm, state, own],
                payoffs[joint, firm] + 0.95 * q[firm, after, greedy[firm, after]],
            )
            q[firm, state, own] = new = old + 0.15 * (target - old)
            if own == best and new < old:
                for price in range(n):
                    if q[firm, state, price] > new:
                        best, new = price, q[firm, state, price]
            elif new > q[firm, state, best]:
                best = own
            greedy[firm, state] = best
        state, epsilon = after, epsilon * decay
    return greedy
