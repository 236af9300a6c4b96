"""Agents in Gymnasium's environments and in a user's own."""

import pickle
import random

import gymnasium as gym
import numpy as np
import pytest
from catalogue import EVERY_AGENT, assert_same_bits, random_task, rows_of, table
from gymnasium import spaces

import pyrltab as rl


class Scripted(rl.Env):
    """Walks round three states. `faults` maps a step's number to what happens in its place."""

    n_states, n_actions = 3, 2

    def __init__(self, faults=None, masks=None):
        self.faults, self.masks, self.steps, self.seeds, self.taken = faults or {}, masks, 0, [], set()

    def reset(self, *, seed=None):
        self.seeds.append(seed)
        self.state = 0
        return 0, self.info()

    def info(self):
        return {} if self.masks is None else {"action_mask": self.masks[self.state]}

    def step(self, action):
        self.steps += 1
        self.taken.add((self.state, action))
        if self.steps in self.faults:
            return self.faults[self.steps]()
        self.state = (self.state + 1) % 3
        return self.state, 1.0, False, False, self.info()


class Replayed(rl.Env):
    """Plays back a recorded log, whatever the actions."""

    def __init__(self, log):
        self.n_states, self.n_actions, self.legal, self.rows = (
            log.n_states,
            log.n_actions,
            log.legal,
            rows_of(log),
        )

    def reset(self, *, seed=None):
        return self.rows[0][0], {"action_mask": self.legal[self.rows[0][0]]}

    def step(self, action):
        _, logged_action, reward, state, terminated, truncated = self.rows.pop(0)
        assert action == logged_action
        return state, reward, terminated, truncated, {"action_mask": self.legal[state]}


class Guessing(gym.Env):
    """Shows a random observation, and pays 1 for the action that goes with it."""

    def __init__(self, observation_space, action_space, answer):
        self.observation_space, self.action_space, self.answer = observation_space, action_space, answer

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        self.shown = self.observation_space.sample()
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.shown, float(np.array_equal(action, self.answer(self.shown))), True, False, {}


def stepped(name, **options):
    return gym.wrappers.TransformReward(gym.make(name, **options), lambda reward: reward)


@pytest.mark.parametrize("name", [name for name in EVERY_AGENT if name != "mc-exploring-starts"])
def test_a_stepped_environment_teaches_what_its_table_does(name):
    env, compiled, called_back = (
        random_task(1, masked=True),
        EVERY_AGENT[name](seed=0),
        EVERY_AGENT[name](seed=0),
    )
    expected = compiled.learn(env, steps=400, record=True)
    history = called_back.learn(Replayed(expected.experience), steps=400)
    assert (expected.compiled, history.compiled) == (True, False)
    assert_same_bits(table(called_back), table(compiled))
    assert_same_bits(history.returns, expected.returns)


@pytest.mark.parametrize(
    ("name", "steps", "optimum"),
    [
        ("CliffWalking-v1", 10**5, -12.247898),
        ("Taxi-v4", 2 * 10**6, 6.327464),
        ("FrozenLake-v1", 10**6, 0.542026),
    ],
)
def test_gymnasiums_tables_are_compiled_and_solved(name, steps, optimum):
    agent = rl.QLearning(gamma=0.99, alpha=rl.schedules.Linear(0.5, 0, steps), epsilon=0.5, seed=0)
    assert agent.learn(gym.make(name), steps=steps).compiled
    assert rl.evaluate(name, agent, 0.99).start_value == pytest.approx(optimum, abs=1e-6)


def test_taxis_mask_is_the_same_compiled_or_stepped():
    compiled, called_back = rl.QLearning(gamma=0.9, seed=0), rl.QLearning(gamma=0.9, seed=0)
    logs = []
    for agent, env in (compiled, gym.make("Taxi-v4")), (called_back, stepped("Taxi-v4")):
        history = agent.learn(env, steps=10_000, record=True)
        assert history.compiled == (agent is compiled)
        assert history.lengths.max() == 200
        logs.append(history.experience)
    seen = np.unique(logs[1].state)
    assert len(seen) > 300
    np.testing.assert_array_equal(called_back.legal[seen], compiled.legal[seen])
    assert all(log.reward.min() == -1 for log in logs)


def test_one_seed_gives_one_table_whatever_the_global_generators_hold():
    def learned(seed, disturbance):
        np.random.seed(disturbance)  # noqa: NPY002
        random.seed(disturbance)
        env, agent = stepped("FrozenLake-v1"), rl.Sarsa(gamma=0.9, initial=1, seed=seed)
        env.reset(seed=disturbance)
        agent.learn(env, steps=300)
        agent.learn(env, steps=300)
        return agent.q

    assert_same_bits(learned(0, 1), learned(0, 2))
    assert (learned(0, 1) != learned(1, 1)).any()


@pytest.mark.parametrize(
    ("observations", "actions", "answer"),
    [
        (spaces.Discrete(3, start=5), spaces.Discrete(3, start=-1), lambda seen: seen - 6),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2, start=1)]), spaces.Discrete(4), sum),
        (spaces.MultiDiscrete([2, 3]), spaces.MultiDiscrete([3, 2]), lambda seen: seen[::-1]),
        (spaces.MultiBinary(2), spaces.MultiBinary(2), lambda seen: 1 - seen),
        (spaces.Dict(b=spaces.Discrete(3), a=spaces.Discrete(2)), spaces.Discrete(3), lambda seen: seen["b"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_discrete_space(observations, actions, answer):
    env, agent = Guessing(observations, actions, answer), rl.QLearning(gamma=1, epsilon=1, seed=0)
    agent.learn(env, episodes=400)
    assert rl.rollout(env, agent, episodes=30, seed=0).mean == 1


def test_cartpole_is_learned_once_it_is_binned():
    pole = rl.Discretize("CartPole-v1", bins=[1, 1, 6, 12], low=[-2.4, -3, -0.21, -2], high=[2.4, 3, 0.21, 2])
    agent = rl.ExpectedSarsa(gamma=0.99, epsilon=rl.schedules.Linear(1, 0.1, 20_000), seed=0)
    agent.learn(pole, steps=40_000)
    assert rl.rollout(pole, agent, episodes=5, seed=0).mean > 4 * rl.rollout(pole, episodes=20, seed=0).mean


def test_each_call_resets_a_stepped_environment_with_a_new_seed_and_closes_the_open_episode():
    env, agent = Scripted(), rl.NStepTD(gamma=1, alpha=1, n=9)
    agent.learn(env, steps=2)
    assert not agent.v.any()
    assert agent.learn(env, steps=0).episodes == 0
    assert agent.v.tolist() == [2, 1, 0]
    assert agent.learn(env, episodes=2, max_steps=4).lengths.tolist() == [4, 4]
    assert len({*env.seeds[:2], None}) == 3
    assert env.seeds[2:] == [None]


def test_masks_are_kept_from_call_to_call_until_an_environment_shows_none():
    masked, free = Scripted(masks=[[1, 0], [0, 1], [1, 1]]), Scripted()
    agent = rl.QLearning(gamma=0.5, epsilon=1, seed=0)
    agent.learn(masked, steps=100)
    assert masked.taken == {(0, 0), (1, 1), (2, 0), (2, 1)}
    agent.learn(Scripted(masks=masked.masks), episodes=0)
    assert agent.legal.tolist() == masked.masks
    agent = pickle.loads(pickle.dumps(agent))
    agent.learn(free, steps=100)
    assert len(free.taken) == 6


def test_a_rollout_of_an_agent_obeys_masks_that_the_agent_never_saw():
    masks = [[1, 1], [0, 1], [0, 1]]
    agent, env = rl.QLearning(gamma=0.5, initial=[[0, 9], [0, 0], [0, 0]]), Scripted(masks=masks)
    agent.learn(Scripted(masks=masks), steps=1)
    assert agent.policy.tolist() == [1, 1, 0]
    assert rl.rollout(env, agent, max_steps=30).mean == 30
    assert env.taken == {(0, 1), (1, 1), (2, 1)}
    with pytest.raises(ValueError, match="policy in state 2: the action 0 is illegal"):
        rl.rollout(env, agent.policy, max_steps=30)


def test_legal_narrows_what_an_environment_allows():
    env = Scripted(masks=[[1, 1], [0, 1], [1, 1]])
    rl.QLearning(gamma=0.5, epsilon=1, legal=[[0, 1], [1, 1], [1, 0]], seed=0).learn(env, steps=100)
    assert env.taken == {(0, 1), (1, 1), (2, 0)}
    with pytest.raises(ValueError, match=r"no legal action in state \(0, 0\)"):
        rl.QLearning(gamma=0.5, legal=np.zeros((48, 4), bool)).learn(rl.envs.CliffWalking(), steps=1)


def test_next_legal_limits_the_maximum():
    agent = rl.QLearning(gamma=1, alpha=1, initial=[[0, 0], [9, 2]], n_states=2, n_actions=2)
    agent.update(0, 0, 1, 1, False, next_legal=np.array([0, 1], np.int8))
    assert agent.q.tolist() == [[3, 0], [-np.inf, 2]]


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        (lambda: 1 / 0, ZeroDivisionError, "division"),
        (lambda: (3, 0, False, False, {}), ValueError, "returned state 3; states are 0 to 2"),
        (lambda: (-1, 0, True, False, {}), ValueError, "returned state -1"),
        (lambda: (2**70, 0, False, False, {}), ValueError, "out of range"),
        (lambda: (0.5, 0, False, False, {}), TypeError, "0.5, which is not an integer"),
        (lambda: (0, np.nan, False, False, {}), ValueError, "reward that is not finite in state 2"),
        (lambda: (0, None, False, False, {}), TypeError, "NoneType"),
        (lambda: (0, 0, False, {}), ValueError, "4"),
        (lambda: (0, 0, False, False, {"action_mask": [0, 0]}), ValueError, "no legal action in state 0"),
        (lambda: (0, 0, False, False, {"action_mask": [1]}), ValueError, "shape"),
    ],
)
@pytest.mark.parametrize("kind", [rl.Sarsa, rl.NStepSarsa, rl.QLambda, rl.MonteCarloControl, rl.DynaQ])
def test_an_environment_that_fails_midway_keeps_the_steps_before(kind, fault, error, cause):
    agent, twin = kind(gamma=0.9, seed=0), kind(gamma=0.9, seed=0)
    with pytest.raises(error, match=cause):
        agent.learn(Scripted({6: fault}), steps=10)
    twin.learn(Scripted(), steps=5)
    twin.end_episode()
    assert_same_bits(agent.q, twin.q)
    assert agent.learn(Scripted(), steps=10).steps == 10


def test_exploring_starts_need_a_table():
    with pytest.raises(ValueError, match="exploring_starts needs a table"):
        rl.MonteCarloControl(gamma=1, exploring_starts=True).learn(Scripted(), steps=1)
