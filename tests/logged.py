"""Logs for tests, made without the package's own sampling."""

import numpy as np

import pyrltab as rl


def log_of(*rows, **options):
    """A log from rows (state, action, reward, next_state, terminated[, truncated])."""
    columns = zip(*((*row, False)[:6] for row in rows), strict=True)
    return rl.Experience.from_arrays(*columns, **options)


def rows_of(log):
    """The rows by label, as tuples."""
    return [
        (log.states[s], log.actions[a], r, log.states[n], done, cut)
        for s, a, r, n, done, cut in zip(
            log.state, log.action, log.reward, log.next_state, log.terminated, log.truncated, strict=True
        )
    ]


def random_log(seed, rows=60, n_states=5, n_actions=2, ending=0.1, cutting=0.1):
    """Arbitrary episodes: some terminated, some truncated, some both, and perhaps an unfinished tail."""
    random = np.random.default_rng(seed)
    terminated, truncated = random.random(rows) < ending, random.random(rows) < cutting
    state = random.integers(n_states, size=rows)
    next_state = np.where(terminated | truncated, random.integers(n_states, size=rows), np.roll(state, -1))
    action, reward = random.integers(n_actions, size=rows), random.normal(size=rows)
    return rl.Experience.from_arrays(
        state, action, reward, next_state, terminated, truncated, n_states=n_states, n_actions=n_actions
    )


class Task:
    """A small dense task that knows its values, with a logger and a different target policy."""

    def __init__(self, seed, n_states=6, n_actions=2, ending=0.25):
        random = np.random.default_rng(seed)
        self.moves = random.dirichlet(np.full(n_states, 0.5), (n_states, n_actions))
        self.rewards = random.normal(size=(n_states, n_actions))
        self.endings = ending * random.uniform(0.5, 1.5, (n_states, n_actions))
        self.behavior = random.dirichlet(np.full(n_actions, 8), n_states)
        self.target = 0.5 * self.behavior + 0.5 * np.eye(n_actions)[self.rewards.argmax(axis=1)]

    def value(self, policy, gamma):
        """From state 0."""
        chain = np.einsum("sa,sat->st", policy * (1 - self.endings), self.moves)
        return np.linalg.solve(np.eye(len(chain)) - gamma * chain, (policy * self.rewards).sum(axis=1))[0]

    def log(self, episodes, seed, limit=None):
        random = np.random.default_rng(seed)

        def draw(chances):
            return (chances.cumsum(axis=1)[:, :-1] < random.random((len(chances), 1))).sum(axis=1)

        steps, episode, state = [], np.arange(episodes), np.zeros(episodes, int)
        while len(episode):
            action = draw(self.behavior[state])
            reward = self.rewards[state, action] + random.normal(size=len(state))
            next_state = draw(self.moves[state, action])
            terminated = random.random(len(state)) < self.endings[state, action]
            truncated = ~terminated & (len(steps) + 1 == limit)
            steps.append((episode, state, action, reward, next_state, terminated, truncated))
            episode, state = episode[~terminated & ~truncated], next_state[~terminated & ~truncated]
        episode, *columns = map(np.concatenate, zip(*steps, strict=True))
        columns = [column[episode.argsort(kind="stable")] for column in columns]
        n_states, n_actions = self.rewards.shape
        chance = self.behavior[columns[0], columns[1]]
        return rl.Experience.from_arrays(
            *columns, n_states=n_states, n_actions=n_actions, behavior_probability=chance
        )
