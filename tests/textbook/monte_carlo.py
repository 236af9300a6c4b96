"""Chapter 5."""

from collections import Counter, defaultdict

from textbook.problem import Problem, cell


def weighted_returns(episode, table, problem):
    """Each step's return and importance ratio. An action value's ratio leaves out its own action."""
    result, total, weight = [], problem.tail(table, episode[-1]), 1.0
    for step in reversed(episode):
        total = step.reward + problem.gamma * total
        ratio = problem.ratio(table, step)
        result.append((total, weight * ratio if table.ndim == 1 else weight))
        weight *= ratio
    return result[::-1]


def monte_carlo(episodes, table, problem, first_visit, importance="weighted"):
    """Prediction and control. Off-policy, (5.5) or (5.6) in incremental form.

    With a step size, C is a mean of the weights that forgets at the same rate.
    """
    sums, means = Counter(), defaultdict(lambda: 1.0)
    for episode in episodes:
        for t, _ in problem.run(episode):
            if t + 1 < len(episode):
                continue
            seen = set()
            for step, (total, weight) in zip(episode, weighted_returns(episode, table, problem), strict=True):
                at = cell(table, step)
                if first_visit and at in seen:
                    continue
                seen.add(at)
                if importance == "ordinary":
                    table[at] += problem.step_size(at) * (weight * total - table[at])
                elif weight > 0 and problem.alpha is None:
                    sums[at] += weight
                    table[at] += weight / sums[at] * (total - table[at])
                elif weight > 0:
                    alpha = problem.step_size(at)
                    means[at] += alpha * (weight - means[at])
                    table[at] += alpha * weight / means[at] * (total - table[at])


def off_policy_control(episodes, q, problem):
    """Section 5.7: every-visit, weighted, and with the greedy policy as the target."""
    greedy = Problem(problem.legal, problem.gamma, problem.alpha, Problem.greedy, off_policy=True)
    monte_carlo(episodes, q, greedy, first_visit=False)
