"""Games with chance, illegal actions and uneven turns."""

import numpy as np

import pyrltab as rl


class Rules:
    """A random game, as plain functions."""

    def __init__(self, seed, players=2, in_turns=True, zero_sum=False, n_states=7):
        self.seed, self.players, self.zero_sum, self.n_states = seed, players, zero_sum, n_states
        self.turns = np.random.default_rng(seed).permutation(n_states) % players if in_turns else None

    def actions(self, state, player):
        return [0, 1, 2][(state + player) % 2 :]

    def outcomes(self, state, action):
        random = np.random.default_rng([self.seed, state, *np.atleast_1d(action)])
        for chance, ends in zip(0.8 * random.dirichlet([1, 1]), [False, False], strict=True):
            yield chance, int(random.integers(self.n_states)), self.rewards(random), ends
        yield 0.2, state, self.rewards(random), True

    def rewards(self, random):
        paid = random.normal(size=self.players)
        return paid[0] * np.array([1, -1]) if self.zero_sum else paid

    def game(self, **options):
        turn = None if self.turns is None else self.turns.__getitem__
        start = dict.fromkeys(range(self.n_states), 1 / self.n_states)
        return rl.Game.from_function(
            self.outcomes, players=self.players, start=start, actions=self.actions, turn=turn, **options
        )


def random_policies(game, seed=0):
    shares = [
        legal * np.random.default_rng([seed, seat]).random(legal.shape)
        for seat, legal in enumerate(game.legal)
    ]
    return [each / each.sum(axis=1, keepdims=True) for each in shares]


def spread(q):
    return np.ptp(q[np.isfinite(q)])
