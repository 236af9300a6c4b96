"""Plain views of a table, for tests that compare it with a reference."""

from collections import defaultdict

import pytest


def row(mdp, state, action):
    """`{(next state, reward, terminated): probability}` for a pair of labels."""
    table, pair = mdp.outcomes, mdp.states.index(state) * mdp.n_actions + mdp.actions.index(action)
    found = defaultdict(float)
    for at in range(table.offsets[pair], table.offsets[pair + 1]):
        outcome = mdp.states[table.next_state[at]], float(table.reward[at]), bool(table.terminated[at])
        found[outcome] += table.probability[at]
    return dict(found)


def assert_same_table(first, second):
    assert (first.states, first.actions) == (second.states, second.actions)
    for state in first.states:
        for action in first.actions:
            assert row(first, state, action) == pytest.approx(row(second, state, action))
