import gymnasium as gym
import numpy as np
import pytest

import pyrltab as rl


def test_states_are_the_bins_of_the_observations():
    env, bare = rl.Discretize("MountainCar-v0", bins=[18, 14]), gym.make("MountainCar-v0")
    env.reset(seed=0)
    bare.reset(seed=0)
    for _ in range(200):
        state, *rest = env.step(2)
        (position, speed), *expected = bare.step(2)
        assert env.states[state] == ((position + 1.2) // 0.1, (speed + 0.07) // 0.01)
        assert rest == expected


def test_values_beyond_the_range_fall_in_the_outer_bins():
    env = rl.Discretize(
        "CartPole-v1", bins=[1, 1, 6, 4], low=[None, None, None, -2], high=[None, None, None, 2]
    )
    assert env.states[env.encode([0, 1e9, -9, np.inf])] == (0, 0, 0, 3)
    rl.check_env(env, steps=200)
    with pytest.raises(ValueError, match="NaN"):
        env.encode([0, 0, np.nan, 0])


def test_edges_are_cut_points():
    env = rl.Discretize("MountainCar-v0", edges=[[], [-0.01, 0.01]])
    assert [env.encode([0, speed]) for speed in (-0.02, -0.01, 0, 0.01)] == [0, 1, 1, 2]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("CartPole-v1", {}, "dimension 1 of the observation is unbounded"),
        ("Pendulum-v1", {}, "action space .* is not discrete"),
        ("FrozenLake-v1", {}, "needs a Box"),
        ("MountainCar-v0", {"bins": 0}, "bins must be"),
        ("MountainCar-v0", {"bins": [2, 2, 2]}, "each of 2 dimensions"),
        ("MountainCar-v0", {"bins": 100_000}, "too many"),
        ("MountainCar-v0", {"low": 5}, "must be less than high"),
        ("MountainCar-v0", {"edges": [[0], [1, 0]]}, r"edges\[1\]"),
        ("MountainCar-v0", {"edges": [[0], [0]], "bins": 3}, "either"),
    ],
)
def test_bad_bins_are_named(name, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rl.Discretize(name, **options)
