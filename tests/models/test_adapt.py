import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.utils.env_checker import check_env
from model_helpers import row

import pyrltab as rl
from pyrltab.models.adapt import Stepped, adapt, as_mdp


@pytest.mark.parametrize(
    ("name", "gamma", "horizon", "value"),
    [
        ("FrozenLake-v1", 0.99, None, 0.542026),
        ("FrozenLake-v1", 1, None, 14 / 17),
        ("FrozenLake-v1", 1, 100, 0.744190),
        ("FrozenLake8x8-v1", 0.99, None, 0.414640),
        ("FrozenLake8x8-v1", 1, 200, 0.913220),
        ("CliffWalking-v1", 0.99, None, -12.247898),
        ("CliffWalking-v1", 1, None, -13),
        ("Taxi-v4", 0.99, None, 6.327464),
        ("Taxi-v4", 1, None, 7.93),
    ],
)
def test_known_optimal_values(name, gamma, horizon, value):
    assert rl.solve(as_mdp(name), gamma, horizon=horizon).start_value == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("FrozenLake-v1", {"success_rate": 1.0, "reward_schedule": (5, -3, -1)}),
        ("FrozenLake-v1", {"desc": ["SFS", "FHG"], "render_mode": "ansi"}),
        ("CliffWalkingSlippery-v1", {}),
        ("Taxi-v4", {"is_rainy": True, "max_episode_steps": 30}),
    ],
)
def test_what_the_environment_does_is_in_its_table(name, options):
    env = gym.make(name, **options)
    mdp = adapt(env)
    assert mdp.max_steps == env.spec.max_episode_steps
    random = np.random.default_rng(0)
    for episode in range(30):
        state, info = env.reset(seed=episode)
        assert mdp.start[state] > 0
        for _ in range(30):
            assert (mdp.legal[state] == info.get("action_mask", 1)).all()
            action = random.choice(np.flatnonzero(mdp.legal[state]))
            next_state, reward, terminated, _, info = env.step(action)
            assert row(mdp, state, action)[next_state, reward, terminated] >= info["prob"] - 1e-12
            if terminated:
                break
            state = next_state


def test_taxis_mask_can_be_left_out():
    assert rl.MDP.from_gymnasium("Taxi-v4", action_mask=False).legal.all()


@pytest.mark.parametrize(("limit", "expected"), [(7, 7), (500, 100)])
def test_the_shortest_time_limit_wins(limit, expected):
    env = gym.make("FrozenLake-v1")
    assert adapt(wrappers.TimeLimit(env, limit)).max_steps == expected
    assert adapt(env.unwrapped).max_steps is None


def test_edits_are_noticed_and_nothing_else_recompiles():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    core = env.unwrapped
    assert adapt(env) is adapt(env)
    core.P[0][1][0] = (1.0, 4, 7, False)
    assert row(adapt(env), 0, 1) == {(4, 7, False): 1}
    core.P[0][1] = [[1.0, 4, 8, False]]
    adapt(env)
    core.P[0][1][0][2] = 9
    assert row(adapt(env), 0, 1) == {(4, 9, False): 1}
    core.initial_state_distrib[:2] = 0, 1
    assert adapt(env).start[1] == 1


@pytest.mark.parametrize("bad_row", [[(0.5, 1, 0, False)], [(1, 99, 0, False)], [(1, 1, 0)], None])
def test_a_broken_table_is_named(bad_row):
    env = gym.make("FrozenLake-v1")
    env.unwrapped.P[2][3] = bad_row
    with pytest.raises(ValueError, match=r"P\[2\]\[3\]|state 2, action 3"):
        adapt(env)


class Lake(FrozenLakeEnv):
    pass


def patched(name, layer, method):
    env = gym.make(name)
    setattr(layer(env), method, lambda *arguments, **keywords: None)
    return env


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (Lake, "from_gymnasium"),
        (lambda: patched("FrozenLake-v1", lambda env: env.unwrapped, "step"), "not known to follow P"),
        (lambda: patched("FrozenLake-v1", lambda env: env, "reset"), "wrapper TimeLimit"),
        (lambda: patched("Taxi-v4", lambda env: env.unwrapped, "action_mask"), "not known to follow P"),
        (lambda: wrappers.TransformReward(gym.make("FrozenLake-v1"), abs), "wrapper TransformReward"),
        (lambda: gym.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (lambda: gym.make("Blackjack-v1"), "rl.envs.Blackjack"),
    ],
)
def test_anything_in_doubt_is_stepped(make, reason):
    env = make()
    assert adapt(env).env is env
    with pytest.raises(ValueError, match=reason):
        as_mdp(env)


def test_a_patched_class_is_stepped(monkeypatch):
    monkeypatch.setattr(FrozenLakeEnv, "step", lambda self, action: None)
    assert isinstance(adapt("FrozenLake-v1"), Stepped)


def test_a_hole_that_is_entered_without_ending_takes_one_more_step():
    env = gym.make("FrozenLake-v1")
    env.unwrapped.P[1][1] = [(1.0, 5, 0, False)]
    table = adapt(env).replace(start=1)
    table.reset()
    assert [table.step(1)[:3] for _ in range(2)] == [(5, 0, False), (5, 0, True)]


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make("FrozenLake-v1", render_mode="human"),
        lambda: wrappers.RecordEpisodeStatistics(gym.make("FrozenLake-v1")),
    ],
)
def test_an_environment_with_more_to_its_steps_is_stepped_but_can_be_solved(make):
    assert isinstance(adapt(make()), Stepped)
    assert as_mdp(make()).n_states == 16


def test_from_gymnasium_takes_the_callers_word_but_not_against_the_evidence():
    assert rl.MDP.from_gymnasium(Lake()).fingerprint == as_mdp("FrozenLake-v1").fingerprint
    assert rl.MDP.from_gymnasium(Lake(), start=3).start[3] == 1
    with pytest.raises(ValueError, match="fickle"):
        rl.MDP.from_gymnasium(gym.make("Taxi-v4", fickle_passenger=True))


def with_spaces(observations, actions):
    env = gym.Env()
    env.observation_space, env.action_space = observations, actions
    return env


@pytest.mark.parametrize(
    ("space", "size"),
    [
        (spaces.Discrete(3, start=-1), 3),
        (spaces.Tuple([spaces.Discrete(2), spaces.MultiDiscrete([2, 3])]), 12),
        (spaces.MultiDiscrete([[2, 3], [1, 2]], start=[[5, -1], [0, 0]]), 12),
        (spaces.MultiBinary([2, 2]), 16),
        (spaces.Box(-1, 1, (2,), np.int8), 9),
        (spaces.Dict(b=spaces.Discrete(2, start=4), a=spaces.Dict(c=spaces.MultiBinary(2))), 8),
    ],
)
def test_discrete_spaces_map_one_to_one_onto_indices(space, size):
    driven = pickle.loads(pickle.dumps(adapt(with_spaces(space, space))))
    members = [driven.decode(index) for index in range(size)]
    assert driven.n_states == driven.n_actions == size
    assert all(map(space.contains, members))
    assert [driven.encode(member) for member in members * 2] == [*range(size)] * 2
    for outsider in (99, "x", (9, 9), np.array([9, 9]), {"b": 4}):
        with pytest.raises(ValueError, match="outside the observation space"):
            driven.encode(outsider)


@pytest.mark.parametrize(
    ("env", "error", "message"),
    [
        ("MountainCar-v0", ValueError, "rl.Discretize"),
        ("Nowhere-v0", ValueError, "Nowhere"),
        (rl.envs.CliffWalking, TypeError, "call it"),
        (rl.Env(), TypeError, "no n_states, n_actions"),
        (None, TypeError, "NoneType"),
    ],
)
def test_what_is_no_tabular_environment_is_refused(env, error, message):
    with pytest.raises(error, match=message):
        adapt(env)


def test_a_table_with_its_own_step_is_stepped():
    class Doubled(rl.MDP):
        def step(self, action):
            state, reward, *rest = super().step(action)
            return state, 2 * reward, *rest

    env = Doubled.from_arrays([[[1]]], [1])
    assert adapt(env).env is env
    assert isinstance(adapt(env.to_gymnasium()), Stepped)
    with pytest.raises(ValueError, match="step or reset of its own"):
        as_mdp(env)


@pytest.mark.parametrize("name", ["cliff-walking", "gambler", "bandit", "maximization-bias"])
def test_an_exported_table_passes_gymnasiums_checker_and_compiles_back(name):
    mdp = rl.envs.make(name).replace(max_steps=9)
    env = mdp.to_gymnasium()
    check_env(env, skip_render_check=True)
    assert (adapt(env).fingerprint, adapt(env).max_steps) == (mdp.fingerprint, 9)


def test_an_exported_table_takes_an_illegal_action_as_the_first_legal_one():
    env = rl.envs.Gambler(heads=1, goal=10).replace(start=2).to_gymnasium()
    env.reset()
    assert env.step(5)[0] == 3
    assert env.P[2][5] == env.P[2][1] == [(1, 3, 0, False)]


def test_plain_models_import_neither_gymnasium_nor_scipy():
    code = (
        "import sys, pyrltab as rl; from pyrltab.models import adapt;"
        "from pyrltab.solvers import reachability;"
        "reachability.endless_state(adapt.adapt(rl.envs.CliffWalking()));"
        "rl.MDP.from_arrays([[[1]]], [1]).reachable;"
        "assert not {'gymnasium', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(rl.__file__).parents[1])
