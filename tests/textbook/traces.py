"""Chapter 12."""

import numpy as np

from textbook.one_step import following, next_ratio
from textbook.problem import cell


def mark(traces, at, trace):
    traces[at] = 1 if trace == "replacing" else traces[at] + 1


def take_step_size(rates, at, problem):
    """Step sizes that count visits belong to their cells; any other is shared by all."""
    counts_visits = problem.alpha is None or getattr(problem.alpha, "by", None) == "visit"
    rates[at if counts_visits else ...] = problem.step_size(at)


def td_lambda(episodes, table, problem, lam, trace):
    """TD(lambda) on state values and SARSA(lambda) on action values, with per-decision ratios."""
    if trace == "dutch":
        return true_online(episodes, table, problem, lam)
    rates = np.zeros_like(table)
    for episode in episodes:
        traces = np.zeros_like(table)
        for t, step in problem.run(episode):
            at = cell(table, step)
            traces *= problem.gamma * lam
            if table.ndim == 1:
                later = problem.tail(table, step)
                mark(traces, at, trace)
                traces *= problem.ratio(table, step)
            else:
                later = following(table, problem, episode, t) * next_ratio(table, problem, episode, t)
                traces *= problem.ratio(table, step)
                mark(traces, at, trace)
            take_step_size(rates, at, problem)
            table += rates * (step.reward + problem.gamma * later - table[at]) * traces


def true_online(episodes, table, problem, lam):
    """True online TD(lambda) and SARSA(lambda), with one feature for each cell."""
    decay = problem.gamma * lam
    for episode in episodes:
        traces, old = np.zeros_like(table), 0.0
        for t, step in problem.run(episode):
            at = cell(table, step)
            alpha, value = problem.step_size(at), table[at]
            later = problem.tail(table, step) if table.ndim == 1 else following(table, problem, episode, t)
            error = step.reward + problem.gamma * later - value
            gain = 1 - alpha * decay * traces[at]
            traces *= decay
            traces[at] += gain
            table += alpha * (error + value - old) * traces
            table[at] -= alpha * (value - old)
            old = later


def watkins(episodes, q, problem, lam, trace):
    rates = np.zeros_like(q)
    for episode in episodes:
        traces = np.zeros_like(q)
        for t, (s, a, reward, after, terminated, _) in problem.run(episode):
            best = problem.best(q, after)
            stays_greedy = t + 1 < len(episode) and problem.greedy(q, after)[episode[t + 1].action] > 0
            mark(traces, (s, a), trace)
            take_step_size(rates, (s, a), problem)
            q += rates * (reward + (0 if terminated else problem.gamma * best) - q[s, a]) * traces
            traces *= problem.gamma * lam * stays_greedy


def lambda_returns(episode, table, problem, lam):
    """The recursive forms (12.18) and (12.19), with per-decision ratios; state values follow (12.22)."""
    targets, later = [], problem.tail(table, episode[-1])
    for step in reversed(episode):
        value, ratio = table[cell(table, step)], problem.ratio(table, step)
        target = step.reward + problem.gamma * later
        if table.ndim == 1:
            target, ratio = ratio * target + (1 - ratio) * value, 1
        targets.append(target)
        later = ratio * ((1 - lam) * value + lam * target)
    return targets[::-1]


def offline_lambda_return(episodes, table, problem, lam):
    for episode in episodes:
        for t, _ in problem.run(episode):
            if t + 1 == len(episode):
                for step, target in zip(episode, lambda_returns(episode, table, problem, lam), strict=True):
                    at = cell(table, step)
                    table[at] += problem.step_size(at) * (target - table[at])


def online_lambda_return(episodes, v, problem, lam):
    """Section 12.4, from the definition: at each horizon, redo the episode with truncated lambda-returns."""
    gamma = problem.gamma
    for episode in episodes:
        first, bootstraps, alphas = v.copy(), [], []

        def n_step_return(t, n, episode=episode, bootstraps=bootstraps):
            rewards = sum(gamma**k * step.reward for k, step in enumerate(episode[t : t + n]))
            return rewards + gamma**n * bootstraps[t + n - 1]

        for now, newest in problem.run(episode):
            horizon = now + 1
            alphas.append(problem.step_size(newest.state))
            bootstraps.append(problem.tail(v, newest))
            v[:] = first
            for t, step in enumerate(episode[:horizon]):
                target = sum((1 - lam) * lam ** (n - 1) * n_step_return(t, n) for n in range(1, horizon - t))
                target += lam ** (horizon - t - 1) * n_step_return(t, horizon - t)
                v[step.state] += alphas[t] * (target - v[step.state])
