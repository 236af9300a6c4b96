import itertools

import gymnasium as gym
import numpy as np
import pytest

import pyrltab as rl


class Coin(rl.Env):
    n_states = n_actions = 2

    def reset(self, *, seed=None):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        return 0, {}

    def step(self, action):
        return int(self.random.integers(2)), 1.0, False, False, {}


def coin(**changes):
    return type("Changed", (Coin,), changes)()


def stepping(*result):
    return coin(step=lambda self, action: result)


def reseeds_on_every_reset(self, *, seed=None):
    self.random = np.random.default_rng(seed)
    return 0, {}


def wavering_mask():
    masks = itertools.cycle([[1, 1], [1, 0]])
    return coin(step=lambda self, action: (0, 0, False, False, {"action_mask": next(masks)}))


@pytest.mark.parametrize(
    "make",
    [Coin, rl.envs.Gambler, lambda: "Blackjack-v1", lambda: gym.make("Taxi-v4", fickle_passenger=True)],
)
def test_sound_environments_pass(make):
    assert rl.check_env(make(), steps=300) is None


@pytest.mark.parametrize(
    ("env", "promise"),
    [
        (coin(n_states=0), "spaces"),
        (coin(actions=["only one"]), "spaces"),
        ("Pendulum-v1", "spaces"),
        (coin(reset=lambda self, seed=None: 0), "reset"),
        (coin(reset=lambda self: (0, {})), "reset"),
        (stepping(0, 0, False, {}), "step"),
        (coin(step=lambda self, action: [(0, 0, False, False, {})][action]), "step"),
        (stepping(2, 0, False, False, {}), "state"),
        (stepping(1.0, 0, False, False, {}), "state"),
        (stepping(0, np.nan, False, False, {}), "reward"),
        (stepping(0, None, False, False, {}), "reward"),
        (stepping(0, 0, None, False, {}), "flags"),
        (stepping(0, 0, False, False, None), "info"),
        (stepping(0, 0, False, False, {"action_mask": [1]}), "action_mask"),
        (stepping(0, 0, False, False, {"action_mask": [0, 0]}), "action_mask"),
        (wavering_mask(), "action_mask"),
        (coin(reset=reseeds_on_every_reset), "seed"),
    ],
)
def test_the_broken_promise_is_named(env, promise):
    with pytest.raises(ValueError, match=f'breaks the promise "{promise}"'):
        rl.check_env(env, steps=300)
