"""The obvious Numba loops for PSRL, UCBVI and the bandit agents. Each returns the reward that it earned."""
# ruff: noqa: NPY002  (inside Numba, these are its own generator)

import numpy as np
from numba import njit

from pyrltab._typing import Floats, Ints


@njit
def _episode(P: Floats, R: Floats, policy: Ints, counts: Floats, paid: Floats) -> float:
    state, total = 0, 0.0
    for step in range(len(policy)):
        action, left, following = policy[step, state], np.random.random(), 0
        while following < len(P) - 1 and left >= P[state, action, following]:
            left -= P[state, action, following]
            following += 1
        counts[state, action, following] += 1
        paid[state, action] += R[state, action]
        total += R[state, action]
        state = following
    return total


@njit
def _plan(chances: Floats, rewards: Floats, per_step: Floats, is_capped: bool, policy: Ints) -> None:
    horizon, (n_states, n_actions) = len(policy), rewards.shape
    later, now = np.zeros(n_states), np.zeros(n_states)
    for step in range(horizon - 1, -1, -1):
        for state in range(n_states):
            top, ties = -np.inf, 0
            for action in range(n_actions):
                q = rewards[state, action] + per_step[state, action] * (horizon - step)
                for following in range(n_states):
                    q += chances[state, action, following] * later[following]
                q = min(q, horizon - step) if is_capped else q
                ties = 1 if q > top else ties + (q == top)
                if q > top or (q == top and np.random.random() * ties < 1):
                    top, policy[step, state] = q, action
            now[state] = top
        later, now = now, later


@njit
def finite_horizon(P: Floats, R: Floats, horizon: int, episodes: int, samples: bool, seed: int) -> float:
    """PSRL if it `samples`, and otherwise UCBVI."""
    np.random.seed(seed)
    counts, chances, total = np.zeros(P.shape), np.zeros(P.shape), 0.0
    paid, rewards, per_step = np.zeros(R.shape), np.zeros(R.shape), np.zeros(R.shape)
    policy = np.zeros((horizon, len(P)), np.int64)
    for _ in range(episodes):
        for state in range(len(P)):
            for action in range(R.shape[1]):
                seen, row = counts[state, action], chances[state, action]
                n = seen.sum()
                for following in range(len(P)):
                    row[following] = (
                        np.random.gamma(seen[following] + 1 / len(P)) if samples else seen[following]
                    )
                row /= max(row.sum(), 1e-300)
                if samples:
                    rewards[state, action] = np.random.normal(paid[state, action] / (n + 1), (n + 1) ** -0.5)
                else:
                    rewards[state, action] = paid[state, action] / n + n**-0.5 if n else horizon
                    per_step[state, action] = 1 / max(n, 1)
        _plan(chances, rewards, per_step, not samples, policy)
        total += _episode(P, R, policy, counts, paid)
    return total


@njit
def thompson(means: Floats, steps: int) -> float:
    wins, losses = np.ones(len(means)), np.ones(len(means))
    for _ in range(steps):
        top, best = -1.0, 0
        for arm in range(len(means)):
            drawn = np.random.beta(wins[arm], losses[arm])
            if drawn > top:
                top, best = drawn, arm
        reward = 1.0 * (np.random.random() < means[best])
        wins[best] += reward
        losses[best] += 1 - reward
    return wins.sum() - len(means)


@njit
def gradient_bandit(means: Floats, steps: int) -> float:
    preferences, weights, average = np.zeros(len(means)), np.zeros(len(means)), 0.0
    for step in range(steps):
        top, total = preferences.max(), 0.0
        for arm in range(len(means)):
            weights[arm] = np.exp(preferences[arm] - top)
            total += weights[arm]
        left, chosen = np.random.random() * total, 0
        while chosen < len(means) - 1 and left >= weights[chosen]:
            left -= weights[chosen]
            chosen += 1
        reward = 1.0 * (np.random.random() < means[chosen])
        average += (reward - average) / (step + 1)
        for arm in range(len(means)):
            preferences[arm] += 0.1 * (reward - average) * ((arm == chosen) - weights[arm] / total)
    return average * steps
