import copy
import math
import pickle

import numpy as np
import pytest
from model_helpers import row

import pyrltab as rl


def chain(**changes):
    """From a, "go" reaches b or stays; from b it ends. Only a allows "wait"."""
    arguments = {
        "state": [1, 0, 0, 0, 0],
        "action": [0, 0, 1, 0, 0],
        "probability": [1, 0.25, 1, 0.75, 0],
        "next_state": [2, 0, 0, 1, 2],
        "reward": [5, -1, 0, 1, 9],
        "terminated": [True, False, False, False, False],
        "states": ["a", "b", "end"],
        "actions": ["go", "wait"],
        "start": 0,
    }
    return rl.MDP.from_outcomes(**arguments | changes)


def test_rows_are_sorted_and_zeros_dropped():
    mdp = chain()
    assert row(mdp, "a", "go") == {("a", -1, False): 0.25, ("b", 1, False): 0.75}
    assert mdp.legal.tolist() == [[True, True], [True, False], [True, True]]
    assert mdp.terminal.tolist() == [False, False, True]
    assert mdp.reachable.tolist() == [True, True, False]
    assert mdp.expected_reward.tolist() == [[0.5, 0], [5, 0], [0, 0]]


def test_every_outcome_counts():
    mdp = rl.MDP.from_outcomes([0, 0], [0, 0], 0.5, 1, [0, 2], True, states=2, actions=1)
    assert rl.solve(mdp, 1).start_value == pytest.approx(1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"terminated": False}, "state 'end' has no legal action"),
        ({"next_state": [3, 0, 0, 1, 2]}, "state 'b', action 'go': the next state 3"),
        ({"next_state": [2**32 + 2, 0, 0, 1, 2]}, "the next state 4294967298"),
        ({"next_state": np.array([-1, 0, 0, 1, 2], np.int8)}, "the next state -1"),
        ({"state": [3, 0, 0, 0, 0]}, "state must be from 0 to 2"),
        ({"action": [0, 0, -1, 0, 0]}, "action must be from 0 to 1"),
        ({"reward": [1, 2]}, "reward must have shape"),
        ({"terminated": [2, 0, 0, 0, 0]}, "only True and False"),
        ({"reward_std": -1}, "reward_std must be"),
        ({"states": 10**6, "actions": 10**6}, "no legal action"),
        ({"states": []}, "number of states"),
    ],
)
def test_bad_columns_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        chain(**change)


def test_an_empty_table_is_refused():
    with pytest.raises(ValueError, match="no legal action"):
        rl.MDP.from_outcomes([], [], [], [], [], [], states=1, actions=1)


@pytest.mark.parametrize("name", rl.envs.REGISTRY)
def test_checking_a_table_again_changes_no_bit(name):
    mdp = rl.envs.make(name)
    again = rl.MDP(mdp.outcomes, mdp.n_states, mdp.n_actions, start=mdp.start)
    assert again.fingerprint == mdp.fingerprint
    assert (again.terminal == mdp.terminal).all()


@pytest.mark.parametrize("clone", [lambda x: x, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_model_cannot_be_changed(clone):
    mdp = clone(chain(reward_std=1))
    arrays = *mdp.outcomes, mdp.legal, mdp.start, mdp.terminal, mdp.reachable, mdp.expected_reward
    assert not any(array.flags.writeable for array in arrays)
    for name in ("max_steps", "n_states", "outcomes", "reachable"):
        with pytest.raises(AttributeError, match="replace"):
            setattr(mdp, name, 3)


def test_replace_changes_only_what_is_named():
    mdp = chain(max_steps=7)
    assert mdp.reachable[0]
    moved, lifted = mdp.replace(start="b"), mdp.replace(max_steps=math.inf)
    assert (moved.max_steps, moved.reachable.tolist()) == (7, [False, True, False])
    assert lifted.max_steps is None
    assert lifted.fingerprint == mdp.fingerprint != moved.fingerprint


def test_replace_reads_an_integer_as_a_label_where_labels_are_integers():
    mdp = chain(states=[2, 0, 7])
    assert mdp.replace(start=0).start.tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="start state 1"):
        mdp.replace(start=1)


def test_steps_follow_the_table():
    mdp = chain(reward_std=[0, 0, 0, 2, 0])
    mdp.reset(seed=0)
    draws = np.array([(mdp.reset(), mdp.step(0))[1][:2] for _ in range(8000)])
    moved = draws[:, 0] == 1
    assert moved.mean() == pytest.approx(0.75, abs=0.02)
    assert (draws[~moved, 1] == -1).all()
    assert (draws[moved, 1].mean(), draws[moved, 1].std()) == pytest.approx((1, 2), abs=0.1)


def test_the_time_limit_truncates():
    mdp = chain(max_steps=2)
    mdp.reset()
    assert [mdp.step(1)[2:4] for _ in range(2)] == [(False, False), (False, True)]


def test_a_pickled_model_goes_on_with_its_episode():
    mdp = rl.envs.RandomMDP(50)
    mdp.reset(seed=1)
    other = pickle.loads(pickle.dumps(mdp))
    assert [mdp.step(0) for _ in range(20)] == [other.step(0) for _ in range(20)]


def test_bad_steps_are_refused():
    mdp = chain(start=1)
    with pytest.raises(RuntimeError, match="reset"):
        mdp.step(0)
    assert mdp.reset()[1]["action_mask"].tolist() == [1, 0]
    for action, message in (1, "'wait' is illegal in state 'b'"), (2, "out of range"), (-1, "out of range"):
        with pytest.raises(ValueError, match=message):
            mdp.step(action)
