"""Datasets that Minari itself wrote."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from logged import rows_of

import pyrltab as rl

minari = pytest.importorskip("minari")
pytestmark = pytest.mark.filterwarnings("ignore:.*(is set to None|env_spec):UserWarning")


@pytest.fixture(params=["hdf5", "arrow"])
def write(request, tmp_path, monkeypatch):
    pytest.importorskip("PIL")
    pytest.importorskip({"hdf5": "h5py", "arrow": "pyarrow"}[request.param])
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def create(episodes, **about):
        buffers = [minari.data_collector.EpisodeBuffer(**episode) for episode in episodes]
        return minari.create_dataset_from_buffers("test-v0", buffers, data_format=request.param, **about)

    return create


def test_blackjack_has_the_labels_of_its_environment(write):
    env, episodes, rows = gym.make("Blackjack-v1"), [], []
    for seed in range(20):
        seen, steps, done = [env.reset(seed=seed)[0]], [], False
        while not done:
            action = int(seen[-1][0] < 17)
            following, reward, done, cut, _ = env.step(action)
            rows.append((seen[-1], action, reward, following, done, cut))
            seen.append(following)
            steps.append((action, reward, done, cut))
        names = "actions", "rewards", "terminations", "truncations"
        columns = dict(zip(names, map(list, zip(*steps, strict=True)), strict=True))
        episodes.append(columns | {"observations": tuple(map(list, zip(*seen, strict=True)))})
    for dataset in (write(episodes, env=env), "test-v0"):
        log = rl.Experience.from_minari(dataset)
        assert (rows_of(log), len(log.episodes), log.n_states) == (rows, 20, 32 * 11 * 2)


STOPPED = {"actions": [-1], "rewards": [2.0], "terminations": [False], "truncations": [False]}


def test_compound_spaces_and_an_episode_that_just_stops(write):
    space = spaces.Dict([("at", spaces.Box(0, 2, (2,), np.int64)), ("key", spaces.Discrete(2, start=5))])
    episode = STOPPED | {"observations": {"key": [5, 6], "at": np.array([[0, 2], [1, 0]])}}
    dataset = write([episode], observation_space=space, action_space=spaces.Discrete(3, start=-1))
    assert rows_of(rl.Experience.from_minari(dataset)) == [(((0, 2), 5), -1, 2, ((1, 0), 6), False, True)]


@pytest.mark.parametrize(
    ("space", "seen", "message"),
    [
        (spaces.Box(0, 1, (1,)), np.zeros((2, 1), "f"), "not discrete"),
        (spaces.Discrete(2), [0, 2], "outside"),
    ],
)
def test_what_is_not_discrete_or_not_in_the_space_is_refused(write, space, seen, message):
    actions = spaces.Discrete(3, start=-1)
    dataset = write([STOPPED | {"observations": seen}], observation_space=space, action_space=actions)
    with pytest.raises(ValueError, match=message):
        rl.Experience.from_minari(dataset)
