import copy
import pickle

import numpy as np
import pytest
from logged import log_of, random_log, rows_of

import pyrltab as rl

GOOD = {"state": [0, 1], "action": [0, 1], "reward": [1, 2], "next_state": [1, 2], "terminated": [0, 1]}


def test_columns_are_owned_and_read_only():
    state = np.array([0, 9, 1, 9], np.int32)
    log = rl.Experience.from_arrays(**GOOD | {"state": state[::2]})
    state[:] = 7
    for same in (log, pickle.loads(pickle.dumps(log)), copy.deepcopy(log)):
        assert rows_of(same) == [(0, 0, 1, 1, False, False), (1, 1, 2, 2, True, False)]
        with pytest.raises(ValueError, match="read-only"):
            same.state[0] = 5
    with pytest.raises(AttributeError):
        log.state = state


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"state": [0, -1]}, "state is -1 in row 1"),
        ({"state": [0, 2**40]}, "in row 1"),
        ({"state": [0.5, 1]}, "state is 0.5 in row 0"),
        ({"n_states": 2}, "next_state is 2 in row 1"),
        ({"reward": [1, np.nan]}, "reward is nan in row 1"),
        ({"reward": [1]}, "reward has 1 rows"),
        ({"reward": np.ma.array([1, 2], mask=[0, 1])}, "masked"),
        ({"terminated": [0, 2]}, "terminated is 2 in row 1"),
        ({"state": ["a", "b"]}, "from_table"),
        ({"behavior_probability": [0.5, 0]}, "behavior_probability is 0.0 in row 1"),
        ({"legal": [[1, 1], [1, 0], [1, 1]]}, "row 1 takes action 1 in state 1"),
        ({"legal": np.ones((3, 2)), "n_states": 4}, "legal has shape"),
        ({"states": ["a", "b", "c"], "n_states": 4}, "3 labels"),
        ({"n_states": 10**6, "n_actions": 10**6}, "limit"),
    ],
)
def test_bad_arrays(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rl.Experience.from_arrays(**GOOD | change)


def test_legal_pairs_behaviour_and_support():
    log = log_of((0, 1, 0, 0, 0), (0, 1, 0, 0, 0), (0, 0, 0, 1, 0), (1, 0, 0, 2, 0, 1), states=list("abcd"))
    assert log.counts.tolist() == [[1, 2], [1, 0], [0, 0], [0, 0]]
    assert log.legal.tolist() == [[1, 1], [1, 0], [0, 0], [0, 0]]
    assert log.dead_ends.tolist() == [0, 0, 1, 0]
    assert log.behavior_policy().tolist() == [[1 / 3, 2 / 3], [1, 0], [0, 0], [0, 0]]
    support = log.support(min_count=2)
    assert (support.thin, support.untried, support.never_left) == (["a", "b"], ["b"], ["c"])
    assert log.support(min_count=1).thin == []


def test_episodes_are_counted_sliced_and_picked():
    rows = [(0, 0, 1, 1, 0), (1, 0, 2, 2, 1), (0, 0, 3, 1, 0, 1), (2, 0, 4, 0, 0), (0, 0, 5, 1, 0)]
    episodes = log_of(*rows).episodes
    assert [episode.reward.tolist() for episode in episodes] == [[1, 2], [3], [4, 5]]
    assert episodes[:2].reward.tolist() == [1, 2, 3]
    assert episodes[1:].episodes.lengths.tolist() == [1, 2]
    assert episodes[-1].reward.tolist() == [4, 5]
    assert len(episodes[2:1]) == len(episodes[[]]) == len(episodes[:0].episodes) == 0
    assert episodes[::-1].reward.tolist() == [4, 5, 3, 1, 2]
    assert episodes[::-1].truncated.tolist() == [0, 1, 1, 0, 0]
    assert episodes[1].n_states == 3
    with pytest.raises(IndexError):
        episodes[3]


def test_a_slice_knows_only_its_own_pairs():
    log = log_of((0, 0, 0, 0, 1), (0, 1, 0, 0, 1))
    assert log.legal.all()
    assert log.episodes[:1].legal.tolist() == [[True, False]]


@pytest.mark.parametrize(
    "use",
    [
        lambda log: log.episodes,
        lambda log: log.returns(1),
        lambda log: log.n_step_returns(np.zeros(3), 1, 2),
        lambda log: rl.batch_mc(log, 1),
        lambda log: rl.estimate(log, None, 1),
    ],
)
def test_methods_on_whole_episodes_refuse_rows_that_do_not_chain(use):
    with pytest.raises(ValueError, match="row 0 leads to state 1 .* starts in 2"):
        use(log_of((0, 0, 0, 1, 0), (2, 0, 0, 0, 1)))


def test_split_divides_whole_episodes():
    log = random_log(0, rows=500)
    first, rest = log.split(0.7, seed=1)
    assert len(first.episodes) == round(0.7 * len(log.episodes))
    assert sorted(map(rows_of, [*first.episodes, *rest.episodes])) == sorted(map(rows_of, log.episodes))
    assert rows_of(first) == rows_of(log.split(0.7, seed=1)[0]) != rows_of(log.split(0.7, seed=2)[0])
    assert first.states == rest.states == log.states
    with pytest.raises(ValueError, match="empty"):
        log.split(1)


def test_adding_logs_keeps_the_old_indices():
    old = log_of((0, 0, 1, 1, 0), states=["m", "z"], actions=["stay"])
    new = log_of((1, 0, 2, 0, 1), states=["a", "z"], actions=["go"])
    both = old + new
    assert (both.states, both.actions) == (["m", "z", "a"], ["stay", "go"])
    assert rows_of(both) == [("m", "stay", 1, "z", False, True), ("z", "go", 2, "a", True, False)]
    assert not old.truncated.any()


def test_adding_logs_refuses_to_guess():
    plain = log_of((0, 0, 1, 1, 1))
    with pytest.raises(ValueError, match="numbers its states"):
        plain + log_of((0, 0, 1, 1, 1), states=["0", "end"])
    with pytest.raises(ValueError, match="behavior_probability"):
        plain + log_of((0, 0, 1, 1, 1), behavior_probability=[1])
