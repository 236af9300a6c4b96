"""Chapter 8, with a model that counts outcomes."""

from collections import defaultdict


class Model:
    def __init__(self):
        self.rewards = defaultdict(lambda: defaultdict(list))  # by pair, and then by outcome

    def add(self, step):
        self.rewards[step.state, step.action][step.next_state, step.terminated].append(step.reward)

    def targets(self, pair, q, problem):
        """Each outcome's probability, and its mean reward plus the value that follows."""
        total = sum(map(len, self.rewards[pair].values()))
        for (after, terminated), rewards in self.rewards[pair].items():
            later = 0 if terminated else problem.gamma * problem.best(q, after)
            yield len(rewards) / total, sum(rewards) / len(rewards) + later

    def expected(self, pair, q, problem):
        return sum(chance * target for chance, target in self.targets(pair, q, problem))

    def leading_to(self, state):
        return [pair for pair, outcomes in self.rewards.items() if (state, False) in outcomes]


def prioritized_sweeping(episodes, q, problem, planning_steps, theta):
    model, queue = Model(), {}

    def consider(pair):
        priority = abs(model.expected(pair, q, problem) - q[pair])
        if priority > theta:
            queue[pair] = max(priority, queue.get(pair, 0))

    for episode in episodes:
        for _, step in problem.run(episode):
            model.add(step)
            consider((step.state, step.action))
            for _ in range(planning_steps):
                if not queue:
                    break
                pair = max(sorted(queue), key=queue.get)
                del queue[pair]
                before = problem.best(q, pair[0])
                q[pair] += problem.step_size(pair) * (model.expected(pair, q, problem) - q[pair])
                if problem.best(q, pair[0]) != before:
                    for predecessor in model.leading_to(pair[0]):
                        consider(predecessor)
