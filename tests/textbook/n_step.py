"""Chapter 7."""

import math

from textbook.problem import cell


def online(episodes, problem, n, ahead, update):
    """Call update(episode, start, end) as soon as steps start to end - 1, and `ahead` more, are known."""
    for episode in episodes:
        for t, _ in problem.run(episode):
            if t + 1 - n - ahead >= 0:
                update(episode, t + 1 - n - ahead, t + 1 - ahead)
            if t + 1 == len(episode):
                for start in range(max(t + 2 - n - ahead, 0), len(episode)):
                    update(episode, start, min(start + n, len(episode)))


def n_step(episodes, table, problem, n):
    """n-step TD (7.2, 7.9) on state values, and n-step SARSA (7.5, 7.11) on action values."""
    ahead = table.ndim - 1

    def update(episode, start, end):
        gamma = problem.gamma
        last = table[cell(table, episode[end])] if ahead and end < len(episode) else None
        last = problem.tail(table, episode[end - 1]) if last is None else last
        target = sum(gamma**k * step.reward for k, step in enumerate(episode[start:end]))
        target += gamma ** (end - start) * last
        ratio = math.prod(problem.ratio(table, step) for step in episode[start + ahead : end + ahead])
        at = cell(table, episode[start])
        table[at] += problem.step_size(at) * ratio * (target - table[at])

    online(episodes, problem, n, ahead, update)


def tree_backup(episodes, q, problem, n):
    """(7.16), for a greedy target policy."""

    def update(episode, start, end):
        last = episode[end - 1]
        target = last.reward + (0 if last.terminated else problem.gamma * problem.best(q, last.next_state))
        for k in reversed(range(start + 1, end)):
            s, a = episode[k].state, episode[k].action
            leaves = q[s].copy()
            leaves[a] = target
            target = episode[k - 1].reward + problem.gamma * problem.greedy(q, s) @ leaves
        at = cell(q, episode[start])
        q[at] += problem.step_size(at) * (target - q[at])

    online(episodes, problem, n, 0, update)
