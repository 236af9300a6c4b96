"""The obvious Numba loop for each control rule that numba_baseline.py lacks.

They share its constants, generator and tables. `run` takes whole episodes and returns the steps and Q.
"""

import heapq
from typing import Any

import numba
import numpy as np
from numba_baseline import ALPHA, EPSILON, GAMMA, LAMBDA, MAX_STEPS, TRACE_CUTOFF, _epsilon_greedy, _uniform

(
    EXPECTED_SARSA,
    DOUBLE_Q,
    DIFFERENTIAL_SARSA,
    DIFFERENTIAL_Q,
    N_STEP_SARSA,
    TREE_BACKUP,
    Q_LAMBDA,
    MONTE_CARLO,
    OFF_POLICY_MONTE_CARLO,
    SOFTMAX,
    UCB,
    DYNA_Q,
    PRIORITIZED_SWEEPING,
) = range(13)
N, BETA, PLANNING_STEPS, THETA, TEMPERATURE, UCB_C = 4, 0.01, 10, 1e-6, 1.0, 2.0

inline = numba.njit(inline="always", error_model="numpy")


@inline
def best(q: Any, s: int) -> tuple[int, float]:
    action = 0
    for a in range(1, q.shape[1]):
        if q[s, a] > q[s, action]:
            action = a
    return action, q[s, action]


@inline
def softmax(q: Any, s: int, u: float, weights: Any) -> int:
    top, total = best(q, s)[1], 0.0
    for a in range(q.shape[1]):
        total += np.exp((q[s, a] - top) / TEMPERATURE)
        weights[a] = total
    action = 0
    for a in range(q.shape[1] - 1):
        action += weights[a] <= u * total
    return action


@inline
def upper_bound(q: Any, s: int, tries: Any) -> int:
    visits = 0.0
    for a in range(q.shape[1]):
        visits += tries[s, a]
    action, top, log_visits = 0, -np.inf, np.log(max(visits, 1.0))
    for a in range(q.shape[1]):
        bound = q[s, a] + UCB_C * np.sqrt(log_visits / tries[s, a]) if tries[s, a] else np.inf
        if bound > top:
            action, top = a, bound
    tries[s, action] += 1
    return action


@inline
def back_up(
    rule: int, q: Any, states: Any, actions: Any, rewards: Any, first: int, stop: int, g: float
) -> None:
    for t in range(stop - 1, first - 1, -1):
        g = rewards[t] + GAMMA * g
        if rule == TREE_BACKUP and t > first and q[states[t], actions[t]] < best(q, states[t])[1]:
            g = best(q, states[t])[1]
    q[states[first], actions[first]] += ALPHA * (g - q[states[first], actions[first]])


@inline
def learn_episode(
    rule: int, q: Any, states: Any, actions: Any, rewards: Any, stop: int, g: float, seen: Any
) -> None:
    """`seen` holds first visits for on-policy control, and summed weights for off-policy control."""
    if rule == MONTE_CARLO:
        for t in range(stop - 1, -1, -1):
            seen[states[t], actions[t]] = t
    weight = 1.0
    for t in range(stop - 1, -1, -1):
        s, a, g = states[t], actions[t], rewards[t] + GAMMA * g
        if rule == MONTE_CARLO:
            if seen[s, a] == t:
                q[s, a] += ALPHA * (g - q[s, a])
        else:
            seen[s, a] += weight
            q[s, a] += weight / seen[s, a] * (g - q[s, a])
            if q[s, a] < best(q, s)[1]:
                break
            weight /= 1 - EPSILON + EPSILON / q.shape[1]


@inline
def model_target(q: Any, counts: Any, tables: Any, s: int, a: int) -> float:
    _, successor, reward, ends, _ = tables
    total = visits = 0.0
    for k in range(counts.shape[2]):
        if counts[s, a, k]:
            onward = 0.0 if ends[s, a, k] else best(q, successor[s, a, k])[1]
            total += counts[s, a, k] * (reward[s, a, k] + GAMMA * onward)
            visits += counts[s, a, k]
    return total / visits


def compile_rule(rule: int) -> Any:
    """`rule` is a constant inside, so each loop holds only its own rule."""

    @numba.njit(error_model="numpy")
    def run(tables: Any, steps: int) -> tuple[int, Any]:
        cumulative, successor, reward, ends, starts = tables
        n_states, n_actions, width = cumulative.shape
        q, extra = np.zeros((n_states, n_actions)), np.zeros((n_states, n_actions))
        halves = np.zeros((2, n_states if rule == DOUBLE_Q else 1, n_actions))
        states, actions = np.zeros(MAX_STEPS + 1, np.int64), np.zeros(MAX_STEPS + 1, np.int64)
        numbers = np.zeros(max(MAX_STEPS + 1, n_actions))  # rewards, traces or weights
        planned = n_states if rule >= DYNA_Q else 0
        counts, known, n_known = (
            np.zeros((planned, n_actions, width)),
            np.zeros((planned * n_actions, 2), np.int64),
            0,
        )
        before = [[(0, 0)][:0] for _ in range(planned if rule == PRIORITIZED_SWEEPING else 0)]
        queue = [(0.0, 0, 0)][:0]
        x, taken, average = np.uint64(88172645463325252), 0, 0.0
        while taken < steps:
            x, u = _uniform(x)
            s2 = starts[int(u * len(starts))]
            s = a = active = 0
            r, ended = 0.0, False
            for t in range(MAX_STEPS + 1):
                x, u = _uniform(x)
                if rule == SOFTMAX:
                    a2 = softmax(q, s2, u, numbers)
                elif rule == UCB:
                    a2 = upper_bound(q, s2, extra)
                else:
                    a2 = _epsilon_greedy(q, s2, u)

                # Rules that needed this action to finish the last step.
                if rule == DIFFERENTIAL_SARSA and t > 0:
                    error = r - average + (0.0 if ended else q[s2, a2]) - q[s, a]
                    average += BETA * error
                    q[s, a] += ALPHA * error
                elif rule == Q_LAMBDA and t > 0:
                    top = best(q, s2)[1]
                    change, kept = ALPHA * (r + (0.0 if ended else GAMMA * top) - q[s, a]), 0
                    greedy = q[s2, a2] == top
                    for i in range(active):
                        trace = numbers[i] * (GAMMA * LAMBDA)
                        if (states[i] != s or actions[i] != a) and trace > TRACE_CUTOFF:
                            q[states[i], actions[i]] += change * trace
                            states[kept], actions[kept], numbers[kept] = states[i], actions[i], trace
                            kept += 1
                    q[s, a] += change
                    states[kept], actions[kept], numbers[kept] = s, a, 1.0
                    active = kept + 1 if greedy else 0
                elif N_STEP_SARSA <= rule <= OFF_POLICY_MONTE_CARLO and rule != Q_LAMBDA:
                    last = ended or t == MAX_STEPS
                    onward = 0.0 if ended else best(q, s2)[1] if rule == TREE_BACKUP else q[s2, a2]
                    if rule >= MONTE_CARLO:
                        if last:
                            learn_episode(rule, q, states, actions, numbers, t, onward, extra)
                    elif last or t >= N:
                        for first in range(max(t - N, 0), t if last else t - N + 1):
                            back_up(rule, q, states, actions, numbers, first, t, onward)
                if ended or t == MAX_STEPS:
                    break

                s, a, k = s2, a2, 0
                if width > 1:
                    x, u = _uniform(x)
                    for i in range(width - 1):
                        k += u >= cumulative[s, a, i]
                s2, r, ended = successor[s, a, k], reward[s, a, k], ends[s, a, k]
                discount = 0.0 if ended else GAMMA
                taken += 1

                if rule == EXPECTED_SARSA:
                    total = 0.0
                    for b in range(n_actions):
                        total += q[s2, b]
                    onward = (1 - EPSILON) * best(q, s2)[1] + EPSILON / n_actions * total
                    q[s, a] += ALPHA * (r + discount * onward - q[s, a])
                elif rule == DOUBLE_Q:
                    x, u = _uniform(x)
                    own, pick = int(u < 0.5), 0
                    for b in range(1, n_actions):
                        if halves[own, s2, b] > halves[own, s2, pick]:
                            pick = b
                    halves[own, s, a] += ALPHA * (
                        r + discount * halves[1 - own, s2, pick] - halves[own, s, a]
                    )
                    q[s, a] = 0.5 * (halves[0, s, a] + halves[1, s, a])
                elif rule == DIFFERENTIAL_Q:
                    error = r - average + (0.0 if ended else best(q, s2)[1]) - q[s, a]
                    average += BETA * error
                    q[s, a] += ALPHA * error
                elif SOFTMAX <= rule <= DYNA_Q:
                    q[s, a] += ALPHA * (r + discount * best(q, s2)[1] - q[s, a])
                elif N_STEP_SARSA <= rule <= OFF_POLICY_MONTE_CARLO and rule != Q_LAMBDA:
                    states[t], actions[t], numbers[t] = s, a, r

                if rule == DYNA_Q:
                    if extra[s, a] == 0:
                        known[n_known, 0], known[n_known, 1] = s, a
                        n_known += 1
                    extra[s, a] += 1
                    counts[s, a, k] += 1
                    for _ in range(PLANNING_STEPS):
                        x, u = _uniform(x)
                        ps, pa, j = known[int(u * n_known), 0], known[int(u * n_known), 1], 0
                        if width > 1:
                            x, u = _uniform(x)
                            u *= extra[ps, pa]
                            while j < width - 1 and u >= counts[ps, pa, j]:
                                u -= counts[ps, pa, j]
                                j += 1
                        onward = 0.0 if ends[ps, pa, j] else best(q, successor[ps, pa, j])[1]
                        q[ps, pa] += ALPHA * (reward[ps, pa, j] + GAMMA * onward - q[ps, pa])
                elif rule == PRIORITIZED_SWEEPING:
                    if counts[s, a, k] == 0 and not ended:
                        before[s2].append((s, a))
                    counts[s, a, k] += 1
                    priority = abs(model_target(q, counts, tables, s, a) - q[s, a])
                    if priority > max(THETA, extra[s, a]):
                        extra[s, a] = priority
                        heapq.heappush(queue, (-priority, np.int64(s), np.int64(a)))
                    done = 0
                    while queue and done < PLANNING_STEPS:
                        key, ps, pa = heapq.heappop(queue)
                        if -key != extra[ps, pa]:
                            continue
                        extra[ps, pa], top, done = 0.0, best(q, ps)[1], done + 1
                        q[ps, pa] = model_target(q, counts, tables, ps, pa)
                        if best(q, ps)[1] != top:
                            for bs, ba in before[ps]:
                                priority = abs(model_target(q, counts, tables, bs, ba) - q[bs, ba])
                                if priority > max(THETA, extra[bs, ba]):
                                    extra[bs, ba] = priority
                                    heapq.heappush(queue, (-priority, bs, ba))
        return taken, q

    return run
