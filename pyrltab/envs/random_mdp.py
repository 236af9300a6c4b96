"""Seeded random models of any size."""

import numpy as np

from pyrltab._checks import number, whole
from pyrltab.models.inputs import pair_count
from pyrltab.models.labels import MAX_LABELS, Labels
from pyrltab.models.mdp import MDP
from pyrltab.models.outcomes import Checked, Outcomes
from pyrltab.models.pairs import Pairs

# Drawing in blocks keeps temporaries in cache and lets Ctrl-C in. Changing it changes what a seed gives.
BLOCK = 2**16


class RandomMDP(MDP):
    """Each pair has `successors` next states drawn uniformly, with replacement, and a reward from [0, 1).

    Their probabilities are uniform over the simplex. Episodes start anywhere. Each step ends one with
    probability `termination`, so by default the task never ends.
    """

    def __init__(
        self,
        n_states: int = 100,
        n_actions: int = 4,
        successors: int = 3,
        *,
        seed: int | None = 0,
        termination: float = 0.0,
        max_steps: float | None = None,
    ) -> None:
        n_states, n_actions = whole("n_states", n_states, 1), whole("n_actions", n_actions, 1)
        n_pairs = pair_count(n_states, n_actions)
        termination = number("termination", termination, 0, 1)
        going_on = whole("successors", successors, 1, MAX_LABELS) * (termination < 1)
        width = going_on + (termination > 0)
        if n_pairs * width > MAX_LABELS:
            raise ValueError(
                f"{n_pairs * width:,} outcomes make the model too large; the limit is {MAX_LABELS:,}"
            )
        probability, reward = np.empty((n_pairs, width)), np.empty((n_pairs, width))
        next_state, terminated = np.empty((n_pairs, width), np.int32), np.zeros((n_pairs, width), np.bool_)

        random, rows = np.random.default_rng(seed), max(BLOCK // width, 1)
        for first in range(0, n_pairs, rows):
            block, size = slice(first, first + rows), min(rows, n_pairs - first)
            # The floor keeps every probability above 0.
            weights = random.standard_exponential((going_on, size)) + 1e-12
            probability[block, :going_on] = (weights / weights.sum(axis=0) * (1 - termination)).T
            probability[block, going_on:], terminated[block, going_on:] = termination, True
            next_state[block] = random.integers(n_states, size=(size, width), dtype=np.int32)
            reward[block] = random.random((size, 1))

        # Valid as built; checking would hold a second copy of a table that may fill the memory.
        offsets = np.arange(0, n_pairs * width + 1, width, dtype=np.int64)
        outcomes = Outcomes(
            offsets, probability.ravel(), next_state.ravel(), reward.ravel(), terminated.ravel()
        )
        start, terminal = np.full(n_states, 1 / n_states), np.zeros(n_states, np.bool_)
        labels = Labels.range(n_states), Labels.range(n_actions)
        self._adopt(Checked(outcomes, Pairs.every(n_states, n_actions), *labels, start, terminal), max_steps)
