import copy
import ctypes
import inspect
import multiprocessing
import pickle
import types
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from catalogue import TASKS, assert_same_bits, random_task, rows_of, table
from user_rules import Everything, EverythingInPython, MyDifferential, MyQ, MySarsa, MyTD

import pyrltab as rl
from pyrltab.models.signatures import RULE, Learner, Transition
from pyrltab.schedules import Linear, Polynomial

CLIFF = rl.envs.CliffWalking(max_steps=60)
both_ways = pytest.mark.parametrize("compiled", [True, False], ids=["compiled", "python"])


def learned(agent, env, steps=1500):
    agent.learn(env, steps=steps)
    return table(agent)


@pytest.mark.parametrize("task", ["cliff", "masked-noisy", "one-action", "300-actions"])
@pytest.mark.parametrize(
    "options",
    [
        {"initial": 1.0},
        {"alpha": Polynomial(1, 0.7, by="visit"), "epsilon": Linear(1, 0.1, 900)},
        {"explore": rl.Softmax(0.5), "alpha": Linear(0.5, 0.1, 20, by="episode")},
        {"explore": rl.UCB(1.0), "alpha": None},
    ],
    ids=str,
)
def test_q_learning_by_hand_is_the_built_in_one(task, options):
    mine, theirs = (kind(gamma=0.9, seed=1, **options) for kind in (MyQ, rl.QLearning))
    assert_same_bits(learned(mine, TASKS[task]()), learned(theirs, TASKS[task]()))
    assert mine.last_td_error == theirs.last_td_error


def test_the_next_action_the_ratio_and_a_number_that_changes():
    env = random_task(4, masked=True, max_steps=None)
    assert_same_bits(*(learned(kind(gamma=0.9, seed=1), env) for kind in (MySarsa, rl.Sarsa)))
    mine, theirs = MyDifferential(gamma=1, seed=1), rl.DifferentialQLearning(seed=1)
    assert_same_bits(learned(mine, env), learned(theirs, env))
    assert mine.average == theirs.average_reward
    policies = {"policy": np.tile([0.2, 0.3, 0.5], (7, 1)), "behavior": np.full((7, 3), 1 / 3)}
    assert_same_bits(
        *(learned(kind(gamma=0.9, seed=1, **policies), random_task(0)) for kind in (MyTD, rl.TD))
    )


@pytest.mark.parametrize("kind", [MySarsa, MyTD, Everything, EverythingInPython])
def test_every_driver_and_every_copy_leaves_the_same_bits(kind, tmp_path):
    env, agent = TASKS["masked-noisy"](), kind(gamma=0.9, seed=5)
    log = agent.learn(env, steps=600, record=True).experience
    assert_same_bits(table(agent.fresh().replay(log)), table(agent))
    stepwise = agent.fresh(legal=env.legal)
    for row in rows_of(log):
        assert stepwise.act(row[0]) == row[1]
        stepwise.update(*row)
    assert_same_bits(table(stepwise), table(agent))

    result = rl.sweep(agent, env, grid={"alpha": [0.3, 0.1]}, runs=3, steps=600, keep_tables=True, threads=2)
    assert_same_bits(result.tables[1, 2], learned(agent.fresh(seed=int(result.seeds[2])), env, 600))

    agent.save(tmp_path / "file")
    copies = copy.deepcopy(agent), pickle.loads(pickle.dumps(agent)), rl.load(tmp_path / "file", rule=kind)
    expected = learned(agent, env, 200)
    for other in copies:
        assert_same_bits(learned(other, env, 200), expected)


@pytest.mark.parametrize("states", [None, "any"])
def test_python_gives_the_bits_of_compiled_code(states):
    env = random_task(3, 100, 9, masked=True)
    agents = [kind(gamma=0.9, alpha=0.05, seed=2, states=states) for kind in (Everything, EverythingInPython)]
    assert_same_bits(*(learned(agent, env, 500) for agent in agents))
    assert_same_bits(*(agent.errors for agent in agents))
    assert agents[0].errors.shape == (3, agents[0].n_states)


@pytest.mark.parametrize("kind", [Everything, EverythingInPython])
def test_a_grid_varies_parameters_and_shapes_in_other_processes(kind):
    grid = {"lam": [0, 0.9], "copies": [1, 2]}
    request = {"grid": grid, "runs": 2, "steps": 200, "seed": 0, "keep_tables": True}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = rl.sweep(kind(gamma=0.9), CLIFF, executor=pool, **request)
    for index in np.ndindex(2, 2):
        single = kind(gamma=0.9, seed=int(result.seeds[1]), **result.setting(index))
        assert_same_bits(result.tables[index][1], learned(single, CLIFF, 200))


@both_ways
def test_illegal_pairs_hold_minus_infinity_and_get_their_values_back(compiled):
    @rl.rule(tables={"seen": "actions"}, compile=compiled)
    def Overwrites(agent, step):
        agent.seen[:] = agent.q[step.next_state]
        agent.q[1] = step.reward

    agent = Overwrites(gamma=1, initial=7.0, n_states=2, n_actions=3)
    for reward, seen in (1.0, 7.0), (2.0, 1.0):
        agent.update(0, 0, reward, 1, False, next_legal=[1, 0, 1])
        assert agent.seen.tolist() == [seen, -np.inf, seen]
        assert {agent.act(1) for _ in range(100)} == {0, 2}
    agent.update(0, 0, 3.0, 0, False, next_legal=[0, 1, 1])
    agent.act(0, legal=[1, 1, 1])
    assert agent.q[0].tolist() == [7, 7, 7]


def test_a_step_that_makes_its_own_action_illegal_is_still_learned_from():
    agent = MyQ(gamma=0, alpha=0.5, n_states=1, n_actions=2)
    agent.update(0, 0, 4.0, 0, False, next_legal=[0, 1])
    assert agent.q.tolist() == [[-np.inf, 0]]
    assert (agent.act(0, [1, 1], greedy=True), agent.value(0)) == (0, 2)


def test_a_dead_end_of_a_log_has_its_value():
    log = rl.Experience.from_arrays([0, 0, 0], [0, 1, 1], [-1, -2, -3], [1, 0, 2], [False, False, True])
    assert_same_bits(MyQ(gamma=0.9).replay(log, 3).q, rl.QLearning(gamma=0.9).replay(log, 3).q)


@both_ways
def test_the_flags_of_an_episode(compiled):
    @rl.rule(tables={"flags": (8, 3), "count": ()}, compile=compiled)
    def Watcher(agent, step):
        row = agent.flags[int(agent.count)]
        row[0], row[1], row[2] = step.first, step.terminated, step.truncated
        agent.count += 1

    line = rl.MDP.from_outcomes(
        [0, 1, 2], [0] * 3, [1] * 3, [1, 2, 0], [0] * 3, [0, 0, 1], states=3, actions=1, start=0
    )
    agent = Watcher(gamma=1)
    for limit, steps in (2, 2), (3, 3), (None, 1):
        agent.learn(line, steps=steps, max_steps=limit)
    agent.update(2, 0, 0.0, 1, False)  # a gap
    assert agent.flags.T[:, :7].tolist() == [
        [1, 0, 1, 0, 0, 1, 1],
        [0, 0, 0, 0, 1, 0, 0],
        [0, 1, 0, 0, 0, 0, 0],
    ]


def test_a_rule_that_relies_on_truncated_is_never_left_untold():
    @rl.rule(tables={"cuts": ()}, compile=False)
    def Counter(agent, step):
        agent.cuts += step.truncated

    agent = Counter(gamma=1).replay(rl.Experience.from_arrays([0], [0], [1.0], [0], [False]), passes=3)
    assert agent.cuts == 2
    with pytest.raises(ValueError, match="Counter.*step.first"):
        agent.end_episode()


def raises(agent, step):
    if step.reward < -50:
        raise ValueError("fell")


def overruns(agent, step):
    agent.q[step.state, step.action + 4] = 1.0


def at(row, index):
    return row[index]


def overruns_in_a_helper(agent, step):
    agent.q[step.state, step.action] = at(agent.q[0], 10**9)


def writes_nan(agent, step):
    agent.q[step.state, step.action] = np.nan


def writes_nan_elsewhere(agent, step):
    agent.q[47, 0] = np.nan


def writes_nan_to_its_own_table(agent, step):
    agent.mine[1] = np.nan


def returns(agent, step):
    return step.reward


def assigns_a_parameter(agent, step):
    agent.gamma = 0.5


@both_ways
@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (raises, ValueError, "fell"),
        (overruns, IndexError, "out of bounds"),
        (overruns_in_a_helper, IndexError, "out of bounds"),
        (writes_nan, rl.DivergenceError, "NaN.*state"),
        (writes_nan_elsewhere, rl.DivergenceError, "NaN.*state"),
        (writes_nan_to_its_own_table, rl.DivergenceError, "NaN.*table mine"),
        (returns, TypeError, "must not return"),
        (assigns_a_parameter, (TypeError, AttributeError), "gamma cannot be assigned"),
    ],
)
def test_a_fault_names_the_rule_and_the_cause(function, error, words, compiled):
    agent = rl.rule(function, tables={"mine": 2}, compile=compiled)(gamma=1, seed=0)
    log = rl.rollout(CLIFF, seed=0, record=True).experience
    with pytest.raises(error, match=f"(?s){function.__name__}.*{words}"):
        agent.learn(CLIFF, steps=500)
    with pytest.raises(error, match=words):
        agent.fresh().replay(log)
    with (
        pytest.warns(rl.DivergenceWarning)
        if error is rl.DivergenceError
        else pytest.raises(error, match=words)
    ):
        rl.sweep(agent, CLIFF, runs=4, steps=500, threads=2)


def test_what_numba_cannot_compile_is_refused_and_runs_in_python():
    pytest.importorskip("numba")
    seen = []

    def appends(agent, step):
        seen.append(step.reward)

    with pytest.raises(TypeError, match="cannot compile the rule appends.*compile=False"):
        rl.rule(appends)(gamma=1).learn(CLIFF, steps=3)
    rl.rule(appends, compile=False)(gamma=1).learn(CLIFF, steps=3)
    assert len(seen) == 3


def test_a_new_agent_sees_what_a_global_has_become():
    bonus = np.array([1.0])

    @rl.rule
    def Bonus(agent, step):
        agent.q[0, 0] = bonus[0]

    for bonus[0] in 1, 2:
        assert learned(Bonus(gamma=1), CLIFF, 1)[0, 0] == bonus[0]


def test_a_c_function_can_stand_in():
    @RULE.prototype
    def in_c(learner, transition):
        agent, step = Learner.from_address(learner), Transition.from_address(transition)
        agent.values[step.state * agent.n_actions + step.action] += agent.params[0] * step.reward
        agent.tables[0][step.state] += 1
        return 1 if step.reward < 9 else -5

    agent = rl.rule(in_c, name="InC", params={"k": 2.0}, tables={"n": "states"})(
        gamma=1, n_states=2, n_actions=2
    )
    agent.update(1, 1, 3.0, 0, False)
    assert (agent.q.tolist(), agent.n.tolist()) == ([[0, 0], [0, 6]], [0, 1])
    with pytest.raises(RuntimeError, match="InC.*error code"):
        agent.update(0, 0, 10.0, 0, False)
    with pytest.raises(TypeError, match="signature"):
        rl.rule(ctypes.CFUNCTYPE(None)(print), name="Wrong")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: rl.rule(raises, params={"alpha": 1.0}), "already has 'alpha'"),
        (lambda: rl.rule(raises, tables={"z": ("state", "actions")}), "dimension of z"),
        (lambda: rl.rule(raises, params={"k": 1}, tables={"k": 2}), "both a parameter and a table"),
        (lambda: rl.rule(raises, params={"k": "one"}), "k must be a number"),
        (lambda: rl.rule(lambda agent: None), "two arguments"),
        (lambda: rl.rule(lambda agent, step: step.next_action), "next_action=True"),
        (lambda: rl.rule(raises, params={"c": 1})(gamma=1, explore=rl.UCB()), "both have a c"),
        (lambda: rl.rule(raises, prediction=True)(gamma=1, behavior=[0]), "never reads step.ratio"),
        (lambda: Everything(gamma=1, copies=2.5), "copies must be a whole number"),
        (lambda: Everything(gamma=1, lamb=0), "unexpected keyword argument 'lamb'"),
        (lambda: Everything(gamma=1).replay(rl.envs.ab_batch()), "no actions"),
        (
            lambda: Everything(gamma=1).replay(rl.Experience.from_arrays([0], [0], [1], [0], [1])),
            "how likely",
        ),
    ],
)
def test_bad_declarations_and_uses(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


def test_a_file_needs_its_own_rule(tmp_path):
    Everything(gamma=1).save(path := tmp_path / "file")
    changed = rl.rule(raises, name="Everything", params={"lam": 0.5, "copies": 3})
    for rule, words in (
        (None, "pass rule=Everything"),
        (MyQ, "made of Everything"),
        (changed, "saved by a rule"),
    ):
        with pytest.raises(ValueError, match=words):
            rl.load(path, rule=rule)


def test_a_checkpoint_knows_the_rules_code(tmp_path):
    request = {"env": CLIFF, "runs": 2, "steps": 20, "seed": 0, "checkpoint": tmp_path / "file"}
    for _ in range(2):
        rl.sweep(MyQ(gamma=1), **request)
    with pytest.raises(ValueError, match="own rules"):
        rl.sweep(rl.rule(writes_nan, name="MyQ")(gamma=1), **request)


def test_the_class_shows_its_keywords():
    defaults = {name: each.default for name, each in inspect.signature(Everything).parameters.items()}
    assert defaults.items() >= {"alpha": 0.1, "lam": 0.5, "copies": 3, "epsilon": None}.items()
    assert (
        repr(Everything(gamma=1, lam=0)) == "Everything(gamma=1.0, alpha=0.1, lam=0.0, copies=3, epsilon=0.1)"
    )


def shifted(agent, step):
    agent.q[step.state, step.action] += step.reward
    agent.q -= agent.q[0]


def symmetric(agent, step):
    agent.m[0, 1] += 1
    agent.m += agent.m.T


def transposed(agent, step):
    agent.m[0, 1] += 1
    agent.m = agent.m.T


def filled(agent, step):
    agent.m = 2.0
    agent.m[0, 1] = 3
    agent.m = agent.m[:1]


def inverted(agent, step):
    agent.q[0, 0] = 1 + 5 * ~step.terminated + ~(step.reward > 0) + 0 * (step.random - 0.5).sum()


@both_ways
@pytest.mark.parametrize("size", [{"n_states": 2}, {"states": "any"}], ids=str)
@pytest.mark.parametrize(
    ("function", "name", "expected"),
    [
        (shifted, "q", [[0, 0], [-1, 0]]),
        (symmetric, "m", [[0, 1], [1, 0]]),
        (transposed, "m", [[0, 0], [1, 0]]),
        (filled, "m", [[2, 3], [2, 3]]),
        (inverted, "q", [[1, 0], [0, 0]]),
    ],
)
def test_numpy_idioms_keep_their_meaning(function, name, expected, size, compiled):
    agent = rl.rule(function, tables={"m": ("states", "states")}, compile=compiled)(
        gamma=1, n_actions=2, **size
    )
    agent.update(0, 0, 1.0, 1, not ("states" in size and function is not inverted))
    assert getattr(agent, name).tolist() == expected[: agent.n_states]


def test_a_helper_in_another_module_is_compiled_with_checks():
    module = types.ModuleType("helpers")
    module.inner = types.ModuleType("helpers.inner")
    exec("def bump(q, s):\n    q[s, 0] += 1", vars(module.inner))
    kind = rl.rule(lambda agent, step: module.inner.bump(agent.q, step.state * 10**9), name="Far")
    agent = kind(gamma=1, n_states=2, n_actions=2)
    agent.update(0, 0, 0.0, 1, True)
    assert agent.q[0, 0] == 1
    with pytest.raises(IndexError, match="the rule Far"):
        agent.update(1, 0, 0.0, 1, True)
