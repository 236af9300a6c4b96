"""`states="any"` learns what a table of fixed size does, with its rows in the order met."""

import copy
import pickle
from collections import namedtuple

import gymnasium as gym
import numpy as np
import pytest
from catalogue import AGENTS, TASKS, assert_same_bits, random_task, table
from user_rules import MyQ

import pyrltab as rl

GROWING = {name: make for name, make in AGENTS.items() if name != "mc-exploring-starts"}
GROWING["own-rule"] = lambda **options: MyQ(gamma=0.95, **options)
WIDE = random_task(7, 300, 3, masked=True, noisy=True)


class Indexed(rl.Env):
    n_states, n_actions, max_steps = 300, 3, 12

    def __init__(self):
        self.table = copy.copy(WIDE)

    def reset(self, *, seed=None):
        return self.show(*self.table.reset(seed=seed))

    def step(self, action):
        return self.show(*self.table.step(action))

    def show(self, *answer):
        return answer


class Unlisted(Indexed):
    n_states = None

    def show(self, state, *rest):
        return self.observation(state), *rest

    @staticmethod
    def observation(state):
        return {"digits": np.array([[state // 100], [state // 10 % 10]], np.uint8), "rest": [state % 10, "x"]}


def in_fixed_order(agent):
    states = [state for state in range(300) if Unlisted.observation(state) in agent.states]
    return states, [agent.states.index(Unlisted.observation(state)) for state in states]


# Prioritized sweeping breaks ties by row, so only a table in the same order can match it.
@pytest.mark.parametrize("name", [name for name in GROWING if name != "prioritized-sweeping"])
def test_it_learns_what_a_fixed_table_does_through_copies_and_files(name, tmp_path):
    fixed, growing = GROWING[name](seed=3), GROWING[name](seed=3, states="any")

    def reloaded(agent):
        agent.save(tmp_path / "file")
        return rl.load(tmp_path / "file", rule=MyQ if name == "own-rule" else None)

    for steps, duplicate in (0, reloaded), (50, reloaded), (700, copy.deepcopy), (400, reloaded):
        assert_same_bits(
            *(a.learn(env, steps=steps).returns for a, env in ((fixed, Indexed()), (growing, Unlisted())))
        )
        growing = duplicate(growing)
    states, rows = in_fixed_order(growing)
    assert len(states) == growing.n_states > 128
    assert_same_bits(table(growing)[rows], table(fixed)[states])


@pytest.mark.parametrize(
    "name", ["q-learning", "sarsa-lambda", "double-q", "monte-carlo", "prioritized-sweeping"]
)
def test_every_driver_leaves_the_same_bits(name):
    agent = GROWING[name](seed=1, states="any")
    log = agent.learn(Unlisted(), steps=900, record=True).experience
    assert list(log.states) == list(agent.states)
    for states in "any", None:
        assert_same_bits(table(agent.fresh(states=states).replay(log)), table(agent))

    stepwise, states = agent.fresh(n_actions=3), agent.states
    for state, action, reward, following, *ends in zip(
        log.state, log.action, log.reward, log.next_state, log.terminated, log.truncated, strict=True
    ):
        assert stepwise.act(states[state], agent.legal[state]) == action
        stepwise.update(
            states[state], action, reward, states[following], *ends, next_legal=agent.legal[following]
        )
    assert_same_bits(table(stepwise), table(agent))

    result = rl.sweep(agent, Unlisted(), runs=2, episodes=30, metrics=["return", {"rows": len}])
    single = agent.fresh(seed=int(result.seeds[1]))
    assert_same_bits(result.curves["return"][1], single.learn(Unlisted(), episodes=30).returns)
    assert result.curves["rows"][1, -1] == single.n_states


def test_states_count_by_their_contents_in_the_order_met():
    agent, buffer = rl.QLearning(gamma=1, states="any", n_actions=2), np.array([1, 2])
    point = namedtuple("point", "x y")
    for state in (
        buffer,
        [1, 2],
        (1.0, np.int8(2)),
        point(1, 2),
        np.array([1, 2], np.uint8),
        7,
        np.int64(7),
        "7",
    ):
        agent.act(state)
    buffer[0] = 5
    for state in (
        buffer,
        {"b": [1], "a": None},
        {"a": None, "b": np.ones(1)},
        {3, 4},
        np.array([[1, 2]]),
        ([1, 2],),
    ):
        agent.act(state)
    assert agent.states == [(1, 2), 7, "7", (5, 2), (("a", None), ("b", (1,))), frozenset((3, 4)), ((1, 2),)]
    assert pickle.loads(pickle.dumps(agent.states)) == agent.states


def test_looking_at_a_new_state_does_not_add_it():
    agent = rl.QLearning(gamma=1, initial=2.0, states="any", n_actions=2)
    for state in range(200):
        assert (agent.value("new"), agent.action("new"), agent.act("new", greedy=True)) == (2, None, 0)
        assert agent.action_values("new").tolist() == [2, 2]
        agent.update(state, 1, 5.0, state, True)
    assert agent.q.shape == (200, 2)


def test_logs_add_their_states_and_keep_their_dead_ends():
    first = rl.Experience.from_arrays([0], [0], [-1.0], [1], [False], states=["a", "b"], actions=2)
    second = rl.Experience.from_arrays([0], [1], [4.0], [1], [True], states=["c", "a"], actions=2)
    growing, fixed = (rl.QLearning(gamma=0.5, states=states).replay(first) for states in ("any", None))
    assert_same_bits(growing.replay(second).q, fixed.replay(second).q)
    growing.update("d", 1, 0.0, "b", False)
    assert (list(growing.states), growing.value("b")) == (list("abcd"), first.dead_end_value(0.5))
    assert growing.action_values("d").tolist() == [0, 0.1 * 0.5 * growing.value("b")]


def test_a_table_by_its_labels_and_a_policy_by_state():
    cliff = rl.envs.CliffWalking()
    agent = rl.QLearning(gamma=1, alpha=1, states="any", seed=0)
    agent.learn(cliff, episodes=200)
    assert agent.states[0] == cliff.states[int(cliff.start.argmax())]
    assert rl.evaluate(cliff, agent, 1).start_value == rl.rollout(cliff, agent).mean == -13
    judge = rl.TD(gamma=1, alpha=1, policy=agent, states="any")
    judge.learn(cliff, episodes=13)
    assert judge.value(agent.states[0]) == -13


def test_minigrid_as_it_comes(tmp_path):
    pytest.importorskip("minigrid")
    env = gym.make("MiniGrid-Empty-5x5-v0")
    with pytest.raises(ValueError, match='states="any"'):
        rl.QLearning(gamma=0.9).learn(env, steps=1)
    agent = rl.QLearning(gamma=0.9, alpha=1, initial=1.0, states="any", seed=0)
    agent.learn(env, episodes=100)
    agent.save(tmp_path / "file")
    assert rl.rollout(env, rl.load(tmp_path / "file")).mean == pytest.approx(1 - 0.9 * 5 / 100)


@pytest.mark.parametrize(
    "space",
    [
        gym.spaces.Box(0, 255, (100, 100), np.uint8),
        gym.spaces.Box(-(2**62), 2**62, (1,), np.int64),
        gym.spaces.Box(0.0, 1.0),
        gym.spaces.Discrete(2**40),
        gym.spaces.Text(5),
    ],
    ids=lambda space: type(space).__name__,
)
def test_a_space_that_cannot_be_listed_names_the_option(space):
    env = gym.make("CartPole-v1")
    env.observation_space = space
    with pytest.raises(ValueError, match='states="any"'):
        rl.QLearning(gamma=1).learn(env, steps=1)


def test_an_endless_stream_stops_at_the_limit_and_loses_nothing():
    agent = rl.Sarsa(gamma=1, states="any", max_states=100, seed=0)
    with pytest.raises(ValueError, match="more than max_states=100 .*Discretize"):
        agent.learn("CartPole-v1", steps=1000)
    assert agent.q.shape == (100, 2)
    assert agent.q.any()


def test_large_states_are_refused_before_they_fill_the_memory(monkeypatch):
    monkeypatch.setattr("pyrltab._resources.total_memory", lambda: 2**28)
    agent = rl.QLearning(gamma=1, states="any", n_actions=2)
    with pytest.raises(rl.TooLargeError, match="the states themselves"):
        [agent.act(bytes(10**5) + b"%d" % state) for state in range(10**4)]
    assert agent.n_states < 2**28 / 10**5


def test_a_refused_step_adds_no_state():
    agent, loop = rl.QLearning(gamma=1, states="any", n_actions=2), []
    loop.append(loop)
    for call, error, words in [
        (lambda: agent.update("a", 0, 0.0, [np.nan], False), ValueError, "NaN"),
        (
            lambda: agent.update("a", 0, 0.0, {"x": type("Box", (), {"__hash__": None})()}, False),
            TypeError,
            "Box",
        ),
        (lambda: agent.update("a", 2, 0.0, "b", False), ValueError, "action 2"),
        (lambda: agent.update("a", 0, np.inf, "b", False), ValueError, "reward in state 'a'"),
        (lambda: agent.act("a", [0, 0]), ValueError, "no legal action"),
        (lambda: agent.act(loop), RecursionError, "holds itself"),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert agent.states == []


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: rl.QLearning(gamma=1, states="all"), 'must be "any"'),
        (lambda: rl.QLearning(gamma=1, max_states=5), 'needs states="any"'),
        (lambda: rl.QLearning(gamma=1, states="any", n_states=5), "rules out n_states"),
        (lambda: rl.QLearning(gamma=1, states="any", initial=[[0]]), "rules out a table as initial"),
        (lambda: rl.TD(gamma=1, states="any", policy=[0]), "rules out an array as policy"),
        (lambda: rl.MonteCarloControl(gamma=1, states="any", exploring_starts=True), "exploring_starts"),
        (lambda: rl.QLearning(gamma=1, states="any").act("a"), "give it n_actions="),
        (lambda: rl.QLearning(gamma=1, states="any", n_actions=2).handle(), "by index"),
        (
            lambda: rl.sweep(MyQ(gamma=1, states="any"), Unlisted(), runs=1, steps=1, keep_tables=True),
            "its own",
        ),
        (
            lambda: rl.sweep(MyQ(gamma=1, states="any"), TASKS["cliff"](), runs=1, steps=1, metrics="regret"),
            'without states="any"',
        ),
    ],
)
def test_what_needs_the_states_in_advance_is_refused(call, words):
    with pytest.raises(ValueError, match=words):
        call()
