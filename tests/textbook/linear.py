"""Chapters 9 to 13. X has a row of features for each state."""

import numpy as np

from textbook.one_step import following, next_ratio
from textbook.problem import cell, evenly


class Values:
    """Looks like a table to the other chapters' loops. Changing an entry takes a semi-gradient step."""

    def __init__(self, X, weights, norm=None):
        self.X, self.weights, self.ndim = X, weights, weights.ndim
        self.norm = norm or (X * X).sum(axis=1).max()

    def gradient(self, at):
        if self.ndim == 1:
            return self.X[at]
        return np.outer(self.X[at[0]], np.arange(self.weights.shape[1]) == at[1])

    def __getitem__(self, at):
        return (self.X @ self.weights)[at]

    def __setitem__(self, at, value):
        self.weights += (value - self[at]) / self.norm * self.gradient(at)


def marked(traces, x, trace):
    return np.where(x != 0, 1, traces) if trace == "replacing" else traces + x


def td_lambda(episodes, values, problem, lam, trace):
    """Sections 12.2 and 12.7, with per-decision ratios."""
    if trace == "dutch":
        return true_online(episodes, values, problem, lam)
    for episode in episodes:
        z = np.zeros_like(values.weights)
        for t, step in problem.run(episode):
            at, ratio = cell(values, step), problem.ratio(values, step)
            if values.ndim == 1:
                later = problem.tail(values, step)
                z = ratio * marked(problem.gamma * lam * z, values.gradient(at), trace)
            else:
                later = following(values, problem, episode, t) * next_ratio(values, problem, episode, t)
                z = marked(ratio * problem.gamma * lam * z, values.gradient(at), trace)
            error = step.reward + problem.gamma * later - values[at]
            values.weights += problem.step_size(at) / values.norm * error * z


def true_online(episodes, values, problem, lam):
    """Sections 12.5 and 12.7."""
    decay = problem.gamma * lam
    for episode in episodes:
        z, old = np.zeros_like(values.weights), 0.0
        for t, step in problem.run(episode):
            at = cell(values, step)
            alpha, x, value = problem.step_size(at) / values.norm, values.gradient(at), values[at]
            later = problem.tail(values, step) if values.ndim == 1 else following(values, problem, episode, t)
            error = step.reward + problem.gamma * later - value
            z = decay * z + (1 - alpha * decay * (z * x).sum()) * x
            values.weights += alpha * (error + value - old) * z - alpha * (value - old) * x
            old = later


def watkins(episodes, q, problem, lam, trace):
    for episode in episodes:
        z = np.zeros_like(q.weights)
        for t, (s, a, reward, after, terminated, _) in problem.run(episode):
            stays_greedy = t + 1 < len(episode) and problem.greedy(q, after)[episode[t + 1].action] > 0
            error = reward + (0 if terminated else problem.gamma * problem.best(q, after)) - q[s, a]
            z = marked(z, q.gradient((s, a)), trace)
            q.weights += problem.step_size((s, a)) / q.norm * error * z
            z *= problem.gamma * lam * stays_greedy


def tdc(episodes, values, problem, beta):
    """Section 11.7."""
    v = np.zeros_like(values.weights)
    for episode in episodes:
        for _, step in problem.run(episode):
            x, after = values.X[step.state], values.X[step.next_state] * (not step.terminated)
            error = step.reward + (problem.gamma * after - x) @ values.weights
            rate = problem.ratio(values, step) / values.norm
            values.weights += problem.step_size(None) * rate * (error * x - problem.gamma * after * (x @ v))
            v += beta * rate * (error - x @ v) * x


def emphatic_td(episodes, values, problem, lam):
    """Section 12.11, with an interest of 1."""
    for episode in episodes:
        z, followon, ratio = np.zeros_like(values.weights), 0.0, 0.0
        for _, step in problem.run(episode):
            followon = ratio * problem.gamma * followon + 1
            ratio = problem.ratio(values, step)
            z = ratio * (problem.gamma * lam * z + (lam + (1 - lam) * followon) * values.X[step.state])
            error = step.reward + problem.gamma * problem.tail(values, step) - values[step.state]
            values.weights += problem.step_size(None) / values.norm * error * z


def log_gradient(preferences, problem, step):
    chances = evenly(np.exp(preferences[step.state]) * problem.legal[step.state])
    return np.outer(preferences.X[step.state], (np.arange(len(chances)) == step.action) - chances)


def reinforce(episodes, preferences, critic, problem, beta, baseline):
    """Sections 13.3 and 13.4."""
    gamma = problem.gamma
    for episode in episodes:
        tail = problem.tail(critic, episode[-1])
        for t, step in enumerate(episode):
            rewards = [later.reward for later in episode[t:]]
            error = np.polyval([tail, *reversed(rewards)], gamma) - critic[step.state]
            critic[step.state] += beta * error * baseline
            gradient = log_gradient(preferences, problem, step)
            preferences.weights += problem.alpha / critic.norm * gamma**t * error * gradient


def actor_critic(episodes, preferences, critic, problem, beta, lam):
    """Section 13.5."""
    gamma = problem.gamma
    for episode in episodes:
        of_actor, of_critic = np.zeros_like(preferences.weights), np.zeros_like(critic.weights)
        for t, step in enumerate(episode):
            error = step.reward + gamma * problem.tail(critic, step) - critic[step.state]
            of_critic = gamma * lam * of_critic + critic.X[step.state]
            of_actor = gamma * lam * of_actor + gamma**t * log_gradient(preferences, problem, step)
            critic.weights += beta / critic.norm * error * of_critic
            preferences.weights += problem.alpha / critic.norm * error * of_actor
