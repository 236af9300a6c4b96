"""Chapters 6 and 10."""

from textbook.problem import among_best


def following(q, problem, episode, t):
    """Q(S', A'), or what stands in for it at the episode's end."""
    if t + 1 == len(episode):
        return problem.tail(q, episode[t])
    return q[episode[t + 1].state, episode[t + 1].action]


def next_ratio(q, problem, episode, t):
    return problem.ratio(q, episode[t + 1]) if t + 1 < len(episode) else 1.0


def td(episodes, v, problem):
    for episode in episodes:
        for _, step in problem.run(episode):
            error = step.reward + problem.gamma * problem.tail(v, step) - v[step.state]
            v[step.state] += problem.step_size(step.state) * problem.ratio(v, step) * error


def q_learning(episodes, q, problem):
    for episode in episodes:
        for _, (s, a, reward, after, terminated, _) in problem.run(episode):
            target = reward + (0 if terminated else problem.gamma * problem.best(q, after))
            q[s, a] += problem.step_size((s, a)) * (target - q[s, a])


def sarsa(episodes, q, problem):
    for episode in episodes:
        for t, (s, a, reward, *_) in problem.run(episode):
            ratio = next_ratio(q, problem, episode, t)
            target = reward + problem.gamma * following(q, problem, episode, t)
            q[s, a] += problem.step_size((s, a)) * ratio * (target - q[s, a])


def expected_sarsa(episodes, q, problem):
    for episode in episodes:
        for _, step in problem.run(episode):
            s, a = step.state, step.action
            target = step.reward + problem.gamma * problem.tail(q, step)
            q[s, a] += problem.step_size((s, a)) * (target - q[s, a])


def double_q_learning(episodes, q, problem, coins):
    halves = [q.copy(), q.copy()]
    for episode in episodes:
        for _, (s, a, reward, after, terminated, _) in problem.run(episode):
            coin = next(coins)
            own, other = halves[coin], halves[1 - coin]
            pick = among_best(own[after], problem.legal[after]).argmax()
            target = reward + (0 if terminated else problem.gamma * other[after, pick])
            own[s, a] += problem.step_size((coin, s, a)) * (target - own[s, a])
    q[:] = (halves[0] + halves[1]) / 2


def differential(episodes, q, problem, beta, greedy):
    """Differential SARSA, or with `greedy` Q-learning. Returns the average reward."""
    average = 0.0
    for episode in episodes:
        for t, (s, a, reward, after, terminated, _) in problem.run(episode):
            later = problem.best(q, after) if greedy and not terminated else following(q, problem, episode, t)
            error = reward - average + later - q[s, a]
            average += beta * error
            q[s, a] += problem.step_size((s, a)) * error
    return average
