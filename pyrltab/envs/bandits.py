"""Tasks with one state."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pyrltab import _bandits
from pyrltab._checks import flag, number, whole
from pyrltab._typing import Floats, frozen
from pyrltab.models import inputs
from pyrltab.models.compiled_env import CompiledEnv
from pyrltab.models.labels import MAX_LABELS, Labels
from pyrltab.models.mdp import MDP
from pyrltab.models.outcomes import Checked, Outcomes
from pyrltab.models.pairs import Pairs


def _means(arms: int | None, given: Any, default: Callable[[int], Floats]) -> Floats:
    arms = None if arms is None else whole("arms", arms, 1, MAX_LABELS)
    if given is None:
        return default(arms or 10)
    means = inputs.floats("means", given, (arms or np.size(given),)).copy()
    if not (means.size and np.isfinite(means).all()):
        raise ValueError(f"means must be one or more finite numbers, not {means}")
    return means


def _one_state(outcomes: Outcomes, arms: int) -> Checked:
    """Valid as built, which matters to a testbed that makes one for each run."""
    labels = Labels.range(1), Labels.range(arms)
    return Checked(outcomes, Pairs.every(1, arms), *labels, np.ones(1), np.zeros(1, np.bool_))


class Bandit(MDP):
    """Section 2.3: one state, and arms that pay Gaussian rewards.

    Args:
        arms: how many, 10 by default.
        means: each arm's mean. By default they are drawn from N(0, 1) with `seed`.
        std: the noise in a reward.
        episodic: whether each pull is an episode. By default the task never ends; learn it with gamma 0.
    """

    def __init__(
        self,
        arms: int | None = None,
        *,
        means: Any = None,
        std: float = 1.0,
        seed: int | None = None,
        episodic: bool = False,
    ) -> None:
        means, std = (
            _means(arms, means, lambda size: np.random.default_rng(seed).standard_normal(size)),
            number("std", std, 0),
        )
        arms = len(means)
        outcomes = Outcomes(
            np.arange(arms + 1, dtype=np.int64),
            np.ones(arms),
            np.zeros(arms, np.int32),
            means,
            np.full(arms, flag("episodic", episodic)),
            np.full(arms, std) if std else None,
        )
        self._adopt(_one_state(outcomes, arms))

    @property
    def means(self) -> Floats:
        """(A,), the true value of each arm."""
        return self.outcomes.reward


class BernoulliBandit(MDP):
    """Arms that pay 1 or 0. The keywords are `Bandit`'s, and the means are by default drawn from 0 to 1."""

    def __init__(
        self, arms: int | None = None, *, means: Any = None, seed: int | None = None, episodic: bool = False
    ) -> None:
        means = _means(arms, means, lambda size: np.random.default_rng(seed).random(size))
        if means.min() < 0 or means.max() > 1:
            raise ValueError(f"means are the chances of a reward, so they must be from 0 to 1, not {means}")
        chances = np.column_stack([1 - means, means])
        arm, reward = np.nonzero(chances)
        outcomes = Outcomes(
            np.searchsorted(arm, np.arange(len(means) + 1)).astype(np.int64),
            chances[arm, reward],
            np.zeros(len(arm), np.int32),
            reward.astype(np.float64),
            np.full(len(arm), flag("episodic", episodic)),
            None,
        )
        self._adopt(_one_state(outcomes, len(means)))

    @property
    def means(self) -> Floats:
        """(A,), each arm's chance of paying."""
        return frozen(np.array(self.expected_reward[0]))


class DriftingBandit(CompiledEnv):
    """Exercise 2.5: Gaussian arms whose means all take a random step after each pull. It never ends.

    It is a simulator and not a table, yet a sweep can measure its "optimal_action" and "cumulative_regret".
    Each call of `learn` begins again from the first means.

    Args:
        arms: how many, 10 by default.
        means: where they start, by default at 0.
        drift: the standard deviation of a mean's step.
        std: the noise in a reward.
    """

    def __init__(
        self, arms: int | None = None, *, means: Any = None, drift: float = 0.01, std: float = 1.0
    ) -> None:
        means = _means(arms, means, np.zeros)
        head = [len(means), number("drift", drift, 0, 1e100), number("std", std, 0, 1e100)]
        memory = np.concatenate([head, np.zeros(2 * len(means)), means])
        super().__init__(*_bandits.drifting(), 1, len(means), memory=memory)
        self._keywords = {"means": means, "drift": drift, "std": std}

    def _marks_in(self, memory: Floats) -> tuple[Floats, Floats]:
        """Views of which arms were best at the latest pull, and of how far short of the best each was."""
        is_best, gaps = memory[3 : 3 + 2 * self.n_actions].reshape(2, 1, 1, -1)
        return is_best, gaps

    def __reduce__(self) -> Any:
        return partial(DriftingBandit, **self._keywords), ()
