"""Observations that are real numbers, from each source and through each driver."""

import ctypes
import itertools
import pickle

import gymnasium
import numpy as np
import pytest
from catalogue import ON_WEIGHTS, assert_same_bits, config

import pyrltab as rl
from pyrltab.envs.classic_control import stand_in
from pyrltab.features import Fourier, Tiles
from pyrltab.schedules import Linear

CAR = {"low": [-1.2, -0.07], "high": [0.6, 0.07]}
POLE = {"low": [-2.4, -3, -0.21, -3.5], "high": [2.4, 3, 0.21, 3.5]}
TASKS = ["MountainCar-v0", "CartPole-v1", "Acrobot-v1"]
AGENTS = {name: make for name, make in ON_WEIGHTS.items() if make().features and "ucb" not in name} | {
    "n-step-sarsa": config(rl.NStepSarsa, n=70, features=Tiles()),
    "mc-control": config(rl.MonteCarloControl, features=Fourier(1)),
}


def on_the_pole(make, **options):
    basis = make().features
    return make(features=type(basis)(**basis._keywords | POLE), seed=3, **options)


def rows_of(log):
    for row in range(len(log)):
        ends = log.terminated[row], log.truncated[row]
        yield (
            log.states[log.state[row]],
            log.action[row],
            log.reward[row],
            log.states[log.next_state[row]],
            *ends,
        )


@pytest.mark.parametrize("make", AGENTS.values(), ids=AGENTS)
def test_every_driver_leaves_the_same_bits(make, tmp_path):
    learner = on_the_pole(make)
    log = learner.learn("CartPole-v1", steps=1500, record=True).experience
    assert learner.weights.any()
    assert_same_bits(on_the_pole(make).replay(log).weights, learner.weights)

    stepwise = on_the_pole(make, n_actions=2)
    for at, row in enumerate(rows_of(log)):
        if at == 500:
            stepwise = pickle.loads(pickle.dumps(stepwise))
        if at == 1000:
            stepwise.save(tmp_path / "agent")
            stepwise = rl.load(tmp_path / "agent")
        assert stepwise.act(row[0]) == row[1]
        stepwise.value([0, 1, 0, 1])
        stepwise.update(*row)
    assert_same_bits(stepwise.weights, learner.weights)

    result = rl.sweep(learner, "CartPole-v1", runs=3, steps=700, seed=0, keep_tables=True)
    single = learner.fresh(seed=int(result.seeds[2]))
    single.learn("CartPole-v1", steps=700)
    assert_same_bits(result.tables[2], single.weights)


def test_continuous_and_listed_states_learn_alike():
    env, features = rl.envs.CliffWalking(max_steps=50), Tiles(8, 4, low=[0, 0], high=[3, 11])
    listed = rl.SarsaLambda(gamma=0.9, features=features, seed=0)
    continuous = listed.fresh(n_actions=4)
    for row in rows_of(listed.learn(env, steps=2000, record=True).experience):
        continuous.update(*row)
    assert_same_bits(continuous.weights, listed.weights)
    np.testing.assert_allclose(
        listed.action_values((1.5, 2.5)), (features.matrix([(1.5, 2.5)]) @ listed.weights)[0]
    )


@pytest.mark.parametrize("name", TASKS)
def test_single_steps_equal_gymnasiums(name):
    theirs, ours = gymnasium.make(name).unwrapped, stand_in(gymnasium.make(name), True)
    reach = {
        "M": [(-1.2, -0.07), (0.6, 0.07)],
        "C": list(POLE.values()),
        "A": np.outer([-1, 1], [3.14, 3.14, 6, 12]),
    }
    random, endings = np.random.default_rng(0), 0
    for _ in range(1500):
        theirs.reset(seed=0)
        ours.reset(seed=0)
        theirs.state = random.uniform(*reach[name[0]])
        ours._run.memory[: len(theirs.state)] = theirs.state
        action = int(random.integers(ours.n_actions))
        (shown, *rest, _), (expected, *also, _) = ours.step(action), theirs.step(action)
        np.testing.assert_allclose(shown, expected, rtol=2e-7, atol=1e-9)
        assert rest == also
        endings += rest[1]
    assert 10 < endings < 1000


@pytest.mark.parametrize("name", TASKS)
def test_episodes_start_and_are_cut_as_in_gymnasium(name):
    theirs = gymnasium.make(name)
    ours = stand_in(theirs, True)
    found, expected = (np.array([env.reset(seed=seed)[0] for seed in range(300)]) for env in (ours, theirs))
    np.testing.assert_allclose(
        *(np.quantile(one, [0, 0.5, 1], axis=0) for one in (found, expected)), atol=0.025
    )
    assert ours.max_steps == theirs.spec.max_episode_steps


def test_bins_are_those_of_discretize():
    binned = rl.Discretize("CartPole-v1", bins=[1, 2, 7, 12], **POLE)
    exact, ours = stand_in(binned.env, True), stand_in(binned, False)
    for seed in range(50):
        assert ours.reset(seed=seed)[0] == binned.encode(exact.reset(seed=seed)[0])
        for step in range(8):
            action = seed >> step % 6 & 1
            assert ours.step(action)[0] == binned.encode(exact.step(action)[0])
    assert rl.sweep(rl.QLearning(gamma=1), binned, runs=2, steps=10).compiled


def edited(**changes):
    env = gymnasium.make("MountainCar-v0")
    vars(env.unwrapped).update(changes)
    return env


@pytest.mark.parametrize(
    "make",
    [
        lambda: edited(gravity=0.002),
        lambda: edited(step=edited().unwrapped.step),
        lambda: gymnasium.make("MountainCar-v0", goal_velocity=0.01),
        lambda: gymnasium.make("CartPole-v1", sutton_barto_reward=True),
        lambda: gymnasium.wrappers.TransformReward(edited(), lambda reward: 2 * reward),
        lambda: gymnasium.wrappers.RecordEpisodeStatistics(edited()),
        lambda: type("MountainCarEnv", (type(edited().unwrapped),), {})(),
    ],
)
def test_a_changed_task_is_stepped(make):
    assert stand_in(edited(), True) is not None
    assert stand_in(make(), True) is None


@pytest.mark.parametrize("name", TASKS)
def test_the_manuals_settings_reach_the_threshold_in_gymnasium_itself(name):
    steps, tiles = 1_000_000, Tiles(**POLE if name == "CartPole-v1" else {})
    schedules = {"alpha": Linear(0.5, 0.01, steps), "epsilon": Linear(0.1, 0, steps * 4 // 5)}
    agent = rl.SarsaLambda(gamma=0.99, features=tiles, seed=0, **schedules)
    agent.learn(name, steps=steps)
    stepped = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make(name))
    assert rl.rollout(stepped, agent, episodes=20, seed=0).returns.mean() > stepped.spec.reward_threshold
    assert len(stepped.return_queue) == 20


class Drift(rl.Env):
    low, high, n_actions, max_steps = (0,), (1,), 2, 50

    def __init__(self, last=1.0):
        self.last = last

    def reset(self, *, seed=None):
        self.x = 0.0
        return [self.x], {}

    def step(self, action):
        self.x += 0.125 * action
        return [self.x if self.x < 1 else self.last], -1.0, self.x >= 1, False, {}


def compiled_drift(last=1.0):
    @rl.CompiledEnv.BOX_RESET.prototype
    def reset(memory, random, observation):
        observation[0] = 0
        return rl.CompiledEnv.CONTINUE

    @rl.CompiledEnv.BOX_STEP.prototype
    def step(memory, random, action, observation, reward):
        x, reward[0] = observation[0] + 0.125 * action, -1
        observation[0] = x if x < 1 else last
        return rl.CompiledEnv.CONTINUE if x < 1 else rl.CompiledEnv.TERMINATED

    return rl.CompiledEnv(reset, step, None, 2, low=[0], high=[1], max_steps=50)


@pytest.mark.parametrize("make", [Drift, compiled_drift])
def test_environments_of_your_own(make):
    rl.check_env(make())
    agent = rl.QLearning(gamma=1, alpha=0.5, features=Tiles(), seed=0)
    agent.learn(make(), steps=4000)
    assert [agent.value([x]) for x in (0, 0.5)] == pytest.approx([-8, -4], abs=0.01)
    assert rl.rollout(make(), agent, episodes=1).returns == [-8]
    for call in lambda env: agent.learn(env, steps=100), rl.check_env:
        with pytest.raises(ValueError, match="not finite"):
            call(make(np.nan))
    assert np.isfinite(agent.weights).all()


def test_a_handle_takes_observations():
    agent = rl.Sarsa(gamma=1, features=Tiles(**CAR), n_actions=3, seed=0)
    twin, handle = agent.fresh(), agent.handle()
    points = np.random.default_rng(0).uniform(*CAR.values(), (50, 2))
    for here, there in itertools.pairwise(points):
        action = handle.box_act(handle.pointer, here.ctypes.data)
        assert handle.box_update(handle.pointer, here.ctypes.data, action, -1, there.ctypes.data, 0, 0) == 0
        twin.update(here, twin.act(here), -1, there, False)
    assert_same_bits(agent.weights, twin.weights)
    assert handle.box_act(handle.pointer, ctypes.addressof((ctypes.c_double * 2)(0, np.inf))) == -2
    assert handle.act(handle.pointer, 0) == -2


def test_a_table_with_numeric_columns():
    x = np.random.default_rng(0).random(500)
    columns = {"x": x, "y": 1 - x * x, "reward": 3 * x - 1, "terminated": x < 2, "action": 0 * x}
    log = rl.Experience.from_table(columns, state=["x", "y"], next_state=["x", "y"])
    line = rl.features.Polynomial(1)
    assert rl.lstd(log, line, 1).value((0.5, 0.75)) == pytest.approx(0.5)
    assert rl.TD(gamma=1, alpha=0.5, features=line).replay(log, 100).value((0.5, 0.75)) == pytest.approx(
        0.5, abs=0.01
    )


def test_a_bad_observation_changes_nothing():
    agent = rl.SarsaLambda(gamma=1, features=Tiles(**CAR), n_actions=3, seed=0)
    twin = agent.fresh()
    for one in agent, twin:
        one.update([0, 0], 1, -1, [0.1, 0], False)
    for bad, words in ([0, np.nan], "not finite"), ([0, 0, 0], "2 numbers"), ("ab", "2 numbers"):
        for call in agent.act, agent.value, lambda bad: agent.update([0.1, 0], 0, -1, bad, False):
            with pytest.raises((ValueError, TypeError), match=words):
                call(bad)
    with pytest.raises(AttributeError, match=r"agent.value\(observation\)"):
        _ = agent.v
    for one in agent, twin:
        one.update([0.1, 0], 1, -1, [0.2, 0], True)
    assert_same_bits(agent.weights, twin.weights)


def whole_numbers():
    x = np.arange(-5, 6)
    return rl.Experience.from_table(
        {"state": x, "action": 0 * x, "reward": 0 * x, "next_state": x, "terminated": x < 9}
    )


def test_a_log_of_whole_numbers_leaves_observations_as_they_were():
    agent = rl.TD(gamma=1, alpha=1, features=Tiles(low=[-5], high=[5])).replay(whole_numbers())
    agent.update(3, 0, 10, None, True)
    assert (agent.value(3), agent.value(-2)) == (10, 0)


def test_what_a_log_taught_goes_on_in_a_continuous_environment():
    rows = {
        "state": [0, 1],
        "action": [0, 1],
        "reward": [3, 5],
        "next_state": [0, 1],
        "terminated": [True] * 2,
    }
    agent = rl.MonteCarloControl(gamma=1, alpha=1, features=Tiles()).replay(rl.Experience.from_table(rows))
    assert agent.v.tolist() == [3, 5]
    agent.learn(Drift(), steps=1)
    assert [agent.value([0]), agent.value([1])] == [3, 5]


def test_filler_after_the_end_does_not_stretch_the_range():
    x = 100 + np.random.default_rng(0).random(2000)
    columns = {
        "state": x,
        "action": 0 * x,
        "reward": 10 * (x - 100),
        "next_state": 0 * x,
        "terminated": x > 0,
    }
    log = rl.Experience.from_table(columns)
    for learned in rl.lstd(log, Tiles(), 1), rl.TD(gamma=1, features=Tiles()).replay(log, 5):
        assert [learned.value(100.1), learned.value(100.9)] == pytest.approx([1, 9], abs=0.1)
