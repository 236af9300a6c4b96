"""The simulators here are ctypes callbacks, so that each test can state its own without a compiler."""

import copy
import ctypes
import gc
import math
import pickle
import weakref

import numpy as np
import pytest
from catalogue import assert_same_bits

import pyrltab as rl
from pyrltab import CompiledEnv

RESET, STEP = CompiledEnv.RESET.prototype, CompiledEnv.STEP.prototype


def at_zero(memory, random, state):
    state[0] = 0
    return CompiledEnv.CONTINUE


def doing(status=CompiledEnv.CONTINUE, next_state=0, paying=lambda memory, random, action: 0.0):
    def step(memory, random, action, state, reward):
        state[0], reward[0] = next_state, paying(memory, random, action)
        return status

    return step


def simulator(step=None, reset=at_zero, **options):
    return CompiledEnv(RESET(reset), STEP(step or doing()), 2, 3, **options)


def counting(memory, random, action):
    memory[0] += 1
    return memory[0]


def rewards(env, steps, seed=0):
    return rl.TD(gamma=0.5, seed=seed).learn(env, steps=steps, record=True).experience.reward.tolist()


def test_each_run_has_its_own_memory_which_lasts_across_episodes():
    initial = np.array([10])
    env = simulator(doing(CompiledEnv.TERMINATED, paying=counting), memory=initial)
    initial[0] = -1
    assert rewards(env, 3) == rewards(env, 3) == [11, 12, 13]
    result = rl.sweep(rl.TD(gamma=1), env, runs=5, episodes=3, threads=2)
    assert result.curves["return"].tolist() == [[11, 12, 13]] * 5
    stepped = [(env.reset(seed=seed), env.step(0)[1])[1] for seed in (0, None, 0)]
    assert stepped == [11, 12, 11]
    assert rewards(simulator(doing(paying=counting), memory=1), 2) == [1, 2]


def test_a_structured_array_is_passed_as_it_is_laid_out():
    def third_integer(memory, random, action):
        return ctypes.cast(memory, ctypes.POINTER(ctypes.c_int32))[2]

    env = simulator(doing(paying=third_integer), memory=np.array((1, 2, 7), "i4,i4,i4"))
    env.reset()
    assert rewards(env, 1) == [env.step(0)[1]] == [7]


def test_random_numbers_are_uniform_and_follow_the_seed():
    env = simulator(doing(paying=lambda memory, random, action: random[2]), n_random=3)
    drawn = rewards(env, 2000)
    assert drawn == rewards(env, 2000) != rewards(env, 2000, seed=1)
    # The Kolmogorov-Smirnov bound at the level 0.001.
    assert np.abs(np.sort(drawn) - np.linspace(0, 1, 2000)).max() < 1.95 / math.sqrt(2000)


@pytest.mark.parametrize(
    ("status", "limit", "value"),
    [(CompiledEnv.TERMINATED, None, 1), (CompiledEnv.TRUNCATED, None, 5.5), (CompiledEnv.CONTINUE, 1, 5.5)],
)
def test_only_termination_stops_bootstrapping(status, limit, value):
    env = simulator(doing(status, 1, lambda *_: 1.0), max_steps=limit)
    agent = rl.TD(gamma=0.9, alpha=1, initial=5)
    assert agent.learn(env, episodes=1).lengths.tolist() == [1]
    assert agent.v[0] == value
    env.reset()
    assert env.step(0) == (1, 1.0, value == 1, value != 1, {})
    with pytest.raises(RuntimeError, match="call reset"):
        env.step(0)


def test_only_legal_actions_reach_the_simulator():
    env = simulator(doing(paying=lambda memory, random, action: action), legal=[[0, 1, 1], [1, 1, 1]])
    assert set(rewards(env, 100)) == {1, 2}
    assert env.reset()[1]["action_mask"].tolist() == [0, 1, 1]
    for action, message in (0, "illegal"), (3, "out of range"), (-1, "out of range"):
        with pytest.raises(ValueError, match=message):
            env.step(action)


@pytest.mark.parametrize(
    ("functions", "error", "message"),
    [
        ({"step": doing(next_state=2)}, ValueError, "returned state 2; states are 0 to 1"),
        ({"step": doing(next_state=-(2**40))}, ValueError, "returned state -1099511627776"),
        ({"step": doing(paying=lambda *_: math.nan)}, ValueError, "not finite in state 0"),
        ({"step": doing(status=-7)}, RuntimeError, "error code -7"),
        ({"reset": lambda *_: CompiledEnv.CONTINUE}, ValueError, "returned state -1"),
        ({"reset": lambda *_: CompiledEnv.TERMINATED}, RuntimeError, "error code 2"),
    ],
)
def test_a_broken_promise_is_an_exception_in_every_driver(functions, error, message):
    env, agent = simulator(**functions), rl.QLearning(gamma=0.9, initial=1)
    with pytest.raises(error, match=message):
        agent.learn(env, steps=10)
    assert_same_bits(agent.q, np.ones((2, 3)))
    with pytest.raises(error, match=message):
        rl.sweep(agent, env, runs=4, steps=10)
    with pytest.raises(ValueError, match=f'promise "{next(iter(functions))}".*{message}'):
        rl.check_env(env)


def test_check_env_finds_stray_writes_unpaid_random_numbers_and_hidden_state():
    hidden = [0]
    with pytest.raises(ValueError, match="wrote past the 0 numbers of memory"):
        rl.check_env(simulator(doing(paying=lambda memory, *_: memory.__setitem__(0, 1.0) or 0.0)))
    with pytest.raises(ValueError, match="not finite"):
        rl.check_env(simulator(doing(paying=lambda memory, random, action: random[1])))
    with pytest.raises(ValueError, match='promise "seed"'):
        rl.check_env(simulator(doing(paying=lambda memory, *rest: counting(hidden, *rest))), steps=5)


def test_signatures_are_checked():
    reset, step = RESET(at_zero), STEP(doing())
    narrow = ctypes.CFUNCTYPE(ctypes.c_int32, *RESET._argtypes_[:2], ctypes.POINTER(ctypes.c_int32))(at_zero)
    capsule = rl.TD(gamma=1, n_states=1).handle().capsule
    for wrong, message in [
        (step, r"reset must have the signature .* not 'int32_t \(double \*, double \*, int64_t, "),
        (narrow, r"not 'int32_t \(double \*, double \*, int32_t \*\)'"),
        (capsule, "not 'pyrltab.agent'"),
        (ctypes.pythonapi["Py_IsInitialized"], "no argtypes"),
        (at_zero, "subclass rl.Env"),
        (12345, "not 12345"),
        (np.zeros(1), "must be a Numba cfunc"),
    ]:
        with pytest.raises(TypeError, match=message):
            CompiledEnv(wrong, step, 2, 3)
    with pytest.raises(ValueError, match="step is a null pointer"):
        CompiledEnv(reset, STEP(), 2, 3)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_numba_signatures_are_checked_and_its_exceptions_stop_the_run():
    numba = pytest.importorskip("numba")

    def raising(memory, random, state):
        raise ValueError("no")

    with pytest.raises(TypeError, match=r"not 'int64_t \("):
        CompiledEnv(numba.cfunc(CompiledEnv.RESET.numba.replace("int32", "int64"))(raising), None, 2, 3)
    env = CompiledEnv(numba.cfunc(CompiledEnv.RESET.numba)(raising), STEP(doing()), 2, 3)
    with pytest.raises(RuntimeError, match="a Numba cfunc returns 0 when it raises"):
        rl.TD(gamma=1).learn(env, steps=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"legal": [[1, 1, 1], [0, 0, 0]]}, "state 1 has no legal action"),
        ({"legal": [[1, 1], [1, 1]]}, "legal must have shape"),
        ({"n_random": -1}, "n_random"),
        ({"memory": -1}, "memory"),
        ({"memory": 0.5}, "count or an array"),
        ({"memory": np.zeros(1, [("field", object)])}, "Python objects"),
        ({"max_steps": 0}, "max_steps"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        simulator(**options)


def test_it_keeps_its_functions_alive_and_cannot_be_changed():
    step = STEP(doing(paying=lambda *_: 4.0))
    env, alive = copy.deepcopy(CompiledEnv(RESET(at_zero), step, 2, 3)), weakref.ref(step)
    del step
    gc.collect()
    assert alive() is not None
    assert rewards(env, 1) == [4]
    with pytest.raises(AttributeError, match="n_random is fixed"):
        env.n_random = 9
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(env)
    with pytest.raises(TypeError, match="would never call"):
        type("Shaped", (CompiledEnv,), {"step": lambda self, action: None})


def test_an_agent_that_learned_in_one_can_be_pickled():
    agent = rl.Sarsa(gamma=0.9, seed=0)
    agent.learn(simulator(doing(paying=lambda *_: 1.0)), steps=20)
    assert_same_bits(pickle.loads(pickle.dumps(agent)).q, agent.q)
