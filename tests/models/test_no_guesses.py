"""Where input has two readings, it gets the right one or an error."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import pyrltab as rl

LAKE = rl.MDP.from_gymnasium("FrozenLake-v1")
BEST = rl.solve(LAKE, 0.99)
MOVES = ["left", "down", "right", "up"]


def lake_rows(state=int, action=int):
    table = gym.make("FrozenLake-v1").unwrapped.P
    rows = [
        (state(at), action(move), chance, state(after), reward, ends)
        for at, move in np.ndindex(16, 4)
        for chance, after, reward, ends in table[at][move]
    ]
    names = "state", "action", "probability", "next_state", "reward", "terminated"
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def test_names_that_the_reader_sorted_are_not_taken_for_numbers(tmp_path):
    rows = lake_rows(action=MOVES.__getitem__)
    rl.MDP.from_table(rows).save(tmp_path / "named")
    named, trained = rl.load(tmp_path / "named"), rl.QLearning(gamma=0.99, seed=0)
    trained.learn(LAKE, steps=100)
    for call in (
        lambda: rl.evaluate(LAKE, rl.solve(named, 0.99), 0.99),
        lambda: rl.evaluate(named, BEST, 0.99),
        lambda: rl.rollout(LAKE, rl.solve(named, 0.99)),
        lambda: trained.learn(named, steps=1),
    ):
        with pytest.raises(ValueError, match="nothing says which number each name stands for.*actions="):
            call()
    listed = rl.solve(rl.MDP.from_table(rows, actions=MOVES), 0.99)
    assert rl.evaluate(LAKE, listed, 0.99).start_value == pytest.approx(BEST.start_value)
    assert rl.QLearning(gamma=1, n_states=16, n_actions=4).learn(named, steps=5).steps == 5


def test_digits_as_text_go_by_value():
    text = sorted(map(str, range(16)))
    spelled = rl.MDP.from_table(lake_rows(state=str), states=text, start="0")
    assert rl.evaluate(LAKE, rl.solve(spelled, 0.99), 0.99).start_value == pytest.approx(BEST.start_value)
    assert rl.evaluate(spelled, BEST, 0.99).start_value == pytest.approx(BEST.start_value)


def test_a_model_from_rules_shares_its_indices_but_not_with_gymnasium():
    table = gym.make("FrozenLake-v1").unwrapped.P
    rules = rl.MDP.from_function(
        lambda at, move: table[at][MOVES.index(move)], start=0, actions=lambda _: MOVES
    )
    with pytest.raises(ValueError, match="nothing says which number"):
        rl.evaluate(LAKE, rl.solve(rules, 0.99), 0.99)
    own_loop = rl.QLearning(gamma=0.99, n_states=16, n_actions=4, initial=rl.solve(rules, 0.99).q)
    own_loop.update(5, 0, 0.0, 5, True)
    assert rl.evaluate(rules, own_loop, 0.99).start_value == pytest.approx(BEST.start_value)
    wrapped = rl.QLearning(gamma=0.99, seed=0)
    wrapped.learn(gym.Wrapper(rules.to_gymnasium()), steps=10)
    assert rl.evaluate(rules, wrapped, 0.99).v == pytest.approx(rl.evaluate(rules, wrapped.policy, 0.99).v)


def test_a_step_that_pays_nothing_is_still_a_step():
    def outcomes(state, action):
        return [(1, "b", 1, False) if action == "slow" else (1, state, 0.75 * (state == "a"), True)]

    actions = {"a": ["slow", "quick"], "b": ["wait"]}
    model = rl.MDP.from_function(outcomes, start="a", actions=actions.get)
    assert not model.terminal.any()
    assert rl.solve_average(model).gain == pytest.approx(0.75)
    assert rl.evaluate(model, {"a": "slow", "b": "wait"}, 1).occupancy.sum() == pytest.approx(2)


@pytest.mark.parametrize("start", [None, [0.5, 0.5]])
def test_so_is_a_first_step(start):
    model = rl.MDP.from_outcomes([0, 1], [0, 1], 1, [0, 1], [0, 2], True, states=2, actions=2, start=start)
    assert model.legal.tolist() == [[True, False], [False, True]]
    assert rl.solve(model, 1).start_value == pytest.approx(1)


def test_a_list_of_square_matrices_must_say_what_it_lists():
    matrices, rewards = [np.eye(2), np.array([[0.8, 0.2], [0.6, 0.4]])], np.array([[1, 5], [1, -3.0]])
    for P, R in ((matrices, rewards), (np.array(matrices), matrices)):
        with pytest.raises(ValueError, match="action_first=True or action_first=False"):
            rl.MDP.from_arrays(P, R)
    # Action 1 in both states: (I - 0.9 P) v = (5, -3).
    v = rl.solve(rl.MDP.from_arrays(matrices, rewards, action_first=True), 0.9).v
    assert v == pytest.approx(np.linalg.solve(np.eye(2) - 0.9 * matrices[1], [5, -3]))
    by_state = rl.MDP.from_arrays(matrices, rewards, action_first=False)
    assert by_state.fingerprint == rl.MDP.from_arrays(np.array(matrices), rewards).fingerprint


@pytest.mark.parametrize("edit", ["no walls", "paid to wait"])
def test_taxis_mask_hides_no_edit(edit):
    env = gym.make("Taxi-v4")
    taxi = env.unwrapped
    for state in range(500):
        row, column, *rest = taxi.decode(state)
        if edit == "no walls":
            taxi.P[state][2] = [(1.0, taxi.encode(row, min(column + 1, 4), *rest), -1, False)]
        elif row == 0:
            taxi.P[state][1] = [(1.0, state, 2, False)]
    unmasked = rl.solve(rl.MDP.from_gymnasium(env, action_mask=False), 0.95).start_value
    assert rl.solve(env, 0.95).start_value == pytest.approx(unmasked)
    assert unmasked > rl.solve("Taxi-v4", 0.95).start_value + 0.1
    stepped = rl.rollout(gym.Wrapper(env), rl.solve(env, 0.95), episodes=300, gamma=0.95, seed=0)
    assert stepped.mean == pytest.approx(unmasked, abs=4 * stepped.standard_error + 0.01)


@pytest.mark.parametrize("rainy", [False, True])
def test_an_unedited_taxi_keeps_its_own_mask(rainy):
    env = gym.make("Taxi-v4", is_rainy=rainy)
    masks = np.array([env.unwrapped.action_mask(state) for state in range(500)])
    assert np.array_equal(rl.MDP.from_gymnasium(env).legal, masks)


@pytest.mark.parametrize(
    "make",
    [lambda: "Taxi-v4", lambda: rl.MDP.from_gymnasium("Taxi-v4"), lambda: gym.Wrapper(gym.make("Taxi-v4"))],
)
def test_a_refusal_for_taxis_mask_names_the_way_out(make):
    uniform = np.full((500, 6), 1 / 6)
    with pytest.raises(ValueError, match="illegal.*action_mask=False"):
        rl.rollout(make(), uniform)
    with pytest.raises(ValueError, match="illegal.*action_mask=False"):
        rl.evaluate("Taxi-v4", uniform, 0.9)


class OneStep(gym.Env):
    def __init__(self, actions, mask=None, observations=None, reward=0.0):
        self.action_space, self.observation_space = actions, observations or spaces.Discrete(1)
        self.info, self.reward, self.taken = {} if mask is None else {"action_mask": mask}, reward, set()

    def reset(self, *, seed=None, options=None):
        return np.zeros(self.observation_space.shape, int)[()], self.info

    def step(self, action):
        self.taken.add(spaces.flatten(self.action_space, action).tobytes())
        return self.reset()[0], self.reward, True, False, self.info


def int8(*flags):
    return np.array(flags, np.int8)


@pytest.mark.parametrize("is_binned", [False, True])
@pytest.mark.parametrize(
    ("actions", "mask"),
    [
        (spaces.MultiDiscrete([2, 2]), (int8(1, 1), int8(1, 0))),
        (spaces.MultiDiscrete([3, 2], start=[-1, 5]), (int8(1, 0, 1), int8(0, 0))),
        (spaces.MultiDiscrete([[2, 2], [2, 3]]), ((int8(1, 1), int8(0, 1)), (int8(1, 0), int8(0, 1, 1)))),
        (spaces.MultiBinary(3), int8(0, 1, 2)),
        (spaces.MultiBinary([2, 2]), int8(2, 2, 1, 0).reshape(2, 2)),
        (spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2)]), (int8(0, 1, 1), None)),
        (spaces.Dict(b=spaces.MultiBinary(2), a=spaces.Discrete(2)), {"a": int8(0, 1), "b": int8(2, 0)}),
    ],
)
def test_masks_allow_what_gymnasium_would_sample(actions, mask, is_binned):
    actions.seed(0)
    sampled = {spaces.flatten(actions, actions.sample(mask)).tobytes() for _ in range(200)}
    env = OneStep(actions, mask, spaces.Box(0, 1) if is_binned else None)
    rl.QLearning(gamma=1, epsilon=1, seed=0).learn(rl.Discretize(env) if is_binned else env, steps=200)
    rl.check_env(rl.Discretize(env) if is_binned else env, steps=20)
    assert env.taken == sampled


@pytest.mark.parametrize(("low", "high"), [(0, np.inf), (-np.inf, 5), (0, 2**31 - 1)])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_an_unbounded_integer_box_needs_a_range(low, high, dtype):
    env = OneStep(spaces.Discrete(2), observations=spaces.Box(low, high, (1,), dtype))
    with pytest.raises(ValueError, match="unbounded"):
        rl.Discretize(env)
    assert rl.Discretize(env, bins=2, low=0, high=4).edges == ((2,),)


TWO_STATES = {1: {0: [(1.0, 1, 0.0, True)]}, 0: {1: [(1.0, 1, 5.0, True)], 0: [(1.0, 1, 3.0, True)]}}


def test_a_wrapper_with_its_own_table():
    env = gym.ObservationWrapper(gym.make("FrozenLake-v1"))
    env.observation_space, env.action_space = spaces.Discrete(2), spaces.Discrete(1)
    env.P = TWO_STATES
    assert rl.solve(
        rl.MDP.from_gymnasium(gym.wrappers.TimeLimit(env, 7), start=0), 1
    ).start_value == pytest.approx(3)
    for call, words in (
        (lambda: rl.MDP.from_gymnasium(env), "pass start="),
        (lambda: rl.solve(env, 1), "use rl.MDP.from_gymnasium"),
        (lambda: rl.MDP.from_gymnasium(gym.RewardWrapper(env), start=0), "RewardWrapper may change it"),
    ):
        with pytest.raises(ValueError, match=words):
            call()


def test_a_bare_table():
    assert rl.solve(rl.MDP.from_gymnasium(TWO_STATES), 1).start_value == pytest.approx(5)
    lake = rl.MDP.from_gymnasium(gym.make("FrozenLake-v1").unwrapped.P, start=0)
    assert lake.fingerprint == LAKE.fingerprint
    with pytest.raises(TypeError, match=r"from_gymnasium\(P\)"):
        rl.solve(TWO_STATES, 1)


def test_a_vector_reward_is_named():
    env = OneStep(spaces.Discrete(2), reward=np.array([1.0, 2.0]))
    table = {0: {0: [(1.0, 0, env.reward, True)]}}
    calls = lambda: rl.rollout(env), lambda: rl.check_env(env), lambda: rl.MDP.from_gymnasium(table)
    for call in calls:
        with pytest.raises((TypeError, ValueError), match="one number.*vector of objectives"):
            call()


def test_an_old_gymnasium_is_named(monkeypatch):
    env = gym.make("FrozenLake-v1")
    monkeypatch.setattr(gym, "__version__", "0.29.1")
    for call, given in itertools.product(
        (rl.rollout, rl.MDP.from_gymnasium, rl.Discretize), (env, "Taxi-v3")
    ):
        with pytest.raises(ImportError, match="1.4 or later, and 0.29.1 is installed"):
            call(given)


def test_results_show_the_value_within_the_time_limit():
    lake = rl.MDP.from_gymnasium("FrozenLake8x8-v1")
    solution = rl.solve(lake, 1)
    assert solution.start_value == pytest.approx(1)
    assert solution.optimum_within_limit == pytest.approx(0.9132201502)
    assert "max_steps=200" in repr(solution)
    assert "optimum_within_limit=0.91322" in repr(solution)
    for policy, gamma in ((solution, 1), (None, 1), (solution, 0.99)):
        evaluation = rl.evaluate(lake, policy, gamma)
        within = rl.evaluate(lake, policy, gamma, horizon=200).start_value
        assert evaluation.value_within_limit == pytest.approx(within, rel=1e-12)
        assert f"value_within_limit={within:.6g}"[:-1] in repr(evaluation)
    assert solution.value_within_limit == pytest.approx(
        rl.evaluate(lake, solution, 1, horizon=200).start_value
    )
    assert "limit" not in repr(rl.solve("Taxi-v4", 1)) + repr(rl.solve(lake, 1, horizon=5))
