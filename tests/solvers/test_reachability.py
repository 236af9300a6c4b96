import numpy as np
import pytest

import pyrltab as rl
from pyrltab.solvers.reachability import endless_state


@pytest.mark.parametrize("seed", range(60))
def test_searches_match_the_transitive_closure(seed):
    random, n = np.random.default_rng(seed), 12
    state, action = np.indices((n, 2)).reshape(2, -1)
    next_state, ends = random.integers(n, size=2 * n), random.random(2 * n) < 0.15
    mdp = rl.MDP.from_outcomes(state, action, 1, next_state, 1, ends, states=n, actions=2, start=0)
    support = random.random((n, 2)) < 0.8

    leads, goes_on = np.eye(n, dtype=bool), support.ravel() & ~ends
    leads[state[goes_on], next_state[goes_on]] = True
    leads = np.linalg.matrix_power(leads, n)
    endless = leads[0] & ~leads[:, state[support.ravel() & ends]].any(axis=1)

    assert (mdp._reach(mdp._pairs.pick(support)).seen == leads[0]).all()
    found = endless_state(mdp, support)
    assert endless[found] if endless.any() else found is None


@pytest.mark.parametrize("has_trap", [False, True])
def test_a_long_shuffled_chain(has_trap):
    n = 100_000
    order = np.random.default_rng(0).permutation(n)
    next_state, ends = np.roll(order, -1), np.arange(n) == n - 1
    if has_trap:
        next_state[0] = order[0]
    mdp = rl.MDP.from_outcomes(order, np.zeros(n), 1, next_state, 1, ends, states=n, actions=1)
    assert endless_state(mdp) == (order[0] if has_trap else None)
    assert endless_state(mdp.replace(start=int(order[1]))) is None


def test_a_support_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="support must have shape"):
        endless_state(rl.envs.CliffWalking(), np.ones((48, 5), bool))
