"""Models given by their legal pairs, costs, and long-run distributions."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from solver_references import all_policies, dense_chain, dense_values, long_run, random_model, table

import pyrltab as rl


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.coo_matrix])
def test_putermans_two_states(form):
    """Example 3.1 of Markov Decision Processes, with the pairs out of order and one barred by -inf."""
    P = form([[0.0, 1], [0.5, 0.5], [1, 0], [0, 1]])
    mdp = rl.MDP.from_pairs([1, 0, 1, 0], [0, 0, 1, 1], P, [-1, 5, -np.inf, 10])
    assert mdp.legal.tolist() == [[True, True], [True, False]]
    np.testing.assert_allclose(rl.solve(mdp, 0.95).v, [(5 - 5.5 * 0.95) / (1 - 0.5 * 0.95) / 0.05, -20])


def test_minus_infinity_bars_a_pair_in_any_layout():
    P = np.array([[[1, 0], [0.5, 0.5]], [[0, 1], [0, 1.0]]])
    by_next_state = np.array([[[1, -np.inf], [0, -np.inf]], [[0, 0], [0, 0]]])
    for R in by_next_state, [[1, -np.inf], [0, 0]]:
        assert rl.MDP.from_arrays(P, R).legal.tolist() == [[True, False], [True, True]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (([0, 0], [1, 1], [[1], [1]], [0, 0]), "state 0, action 1 is listed 2 times"),
        (([0], [0], [[1, 0]], [0]), "state 1 has no legal action"),
        (([0, 1], [0, 0], [[1, 0]], [0]), "a row for each of the 2 pairs"),
        (([0], [0], [[1]], [0, 0]), "R has shape"),
        (([0], [-1], [[1]], [0]), "action must be from 0"),
        (([0], [7], [[0.5]], [0]), "state 0, action 7: the probabilities sum to 0.5"),
    ],
)
def test_bad_pairs_are_named(columns, message):
    with pytest.raises(ValueError, match=message):
        rl.MDP.from_pairs(*columns)


def test_memory_follows_the_legal_pairs(tmp_path):
    """Each state may jump to five others, and the action is the destination. Only state 0 pays."""
    n = 60_000
    state = np.repeat(np.arange(n), 5)
    action = np.maximum(state - np.tile([0, 1, 2, 3, 4], n), state - 4) % n
    P = sparse.csr_array((np.ones(5 * n), action, np.arange(5 * n + 1)), (5 * n, n))
    tracemalloc.start()
    mdp = rl.MDP.from_pairs(state, action, P, 1.0 * (state == 0))
    mdp.save(tmp_path / "model.rl")
    mdp = pickle.loads(pickle.dumps(rl.load(tmp_path / "model.rl")))
    rl.solve(mdp, 0.9).save(tmp_path / "solution.rl")
    solution = rl.load(tmp_path / "solution.rl")
    assert solution.value(8) == pytest.approx(8.1)
    assert solution.best_actions(8) == [solution.action(8)] == [4]
    assert solution.action_values(8)[8] == pytest.approx(7.29)
    assert rl.evaluate(mdp, solution, 0.9).value(8) == pytest.approx(8.1)
    assert rl.evaluate(mdp, dict(enumerate(solution.policy.tolist())), 0.9).value(8) == pytest.approx(8.1)
    solution.to_table(tmp_path / "policy.csv")
    assert rl.evaluate(mdp, tmp_path / "policy.csv", 0.9).value(8) == pytest.approx(8.1)
    assert rl.solve_average(mdp).gain == pytest.approx(1)
    np.testing.assert_allclose(rl.stationary(mdp), 1 / n)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * 5 * n


def test_costs_are_minimised():
    rng = np.random.default_rng(0)
    for _ in range(10):
        mdp = random_model(rng, 4, 3, ending=0.1).replace(max_steps=5)
        least = np.min([dense_values(mdp, policy, 0.9) for policy in all_policies(mdp)], axis=0)
        solution = rl.solve(mdp, 0.9, minimize=True)
        np.testing.assert_allclose(solution.v, least)
        np.testing.assert_allclose(dense_values(mdp, solution.policy, 0.9), least)
        assert np.array_equal(solution.q.min(axis=1), solution.v)
        assert solution.optimal_actions[range(4), solution.policy].all()
        assert not solution.optimal_actions[solution.q > solution.v[:, None] + 1e-6].any()
        within = rl.solve(mdp, 0.9, minimize=True, horizon=5).start_value
        assert solution.optimum_within_limit == pytest.approx(within)
        assert within <= solution.value_within_limit + 1e-12
    loop = table((0, 0, 1, 0, 3, False), (0, 1, 1, 0, 2, False))
    assert rl.solve_average(loop, minimize=True).gain == pytest.approx(2)


def test_the_long_run_distribution_is_the_cesaro_limit():
    rng = np.random.default_rng(1)
    for _ in range(40):
        mdp = random_model(rng, 7, 2, width=2)
        policy = mdp.legal.argmax(axis=1)
        limit = (dense_chain(mdp, policy)[0] + np.eye(7)) / 2
        for _ in range(20):
            limit = limit @ limit
        shares = rl.stationary(mdp, policy)
        np.testing.assert_allclose(shares, mdp.start @ limit, atol=1e-8)
        gain = shares @ mdp.expected_reward[range(7), policy]
        assert gain == pytest.approx(mdp.start @ long_run(mdp, policy)[0], abs=1e-7)


def two_wells(n):
    up = [0.1 if state < n / 2 else 0.9 for state in range(n)]
    rows = [
        (s, 0, p, t, s / (n - 1), False)
        for s in range(n)
        for p, t in ((up[s], min(s + 1, n - 1)), (1 - up[s], max(s - 1, 0)))
    ]
    return table(*rows, start=0)


def test_two_deep_wells_are_right_or_refused():
    np.testing.assert_allclose(rl.stationary(two_wells(200))[[0, -1]], 4 / 9)
    for call, n in (rl.stationary, 700), (rl.solve_average, 40):
        with pytest.raises(rl.ConvergenceError):
            call(two_wells(n))


def test_a_penalty_paid_once_hides_no_difference_in_gain():
    rows = (0, 0, 1, 0, 1, False), (1, 0, 1, 1, 2, False), (2, 0, 1, 0, -1e12, False)
    with pytest.raises(ValueError, match="depends on the state"):
        rl.solve_average(table(*rows))
    assert rl.solve_average(table(*rows, (0, 1, 1, 1, -1e12, False))).gain == pytest.approx(2, abs=0.01)


def test_episodes_restart_in_the_long_run():
    np.testing.assert_allclose(rl.stationary(rl.envs.RandomWalk(5)), np.array([0, 1, 2, 3, 2, 1, 0]) / 9)


@pytest.mark.parametrize("chance", [1e-6, 1e-11, 1e-12])
def test_an_unlikely_way_to_a_better_gain_is_not_called_impossible(chance):
    rows = (0, 0, 1, 0, 0.5, False), (0, 1, 1 - chance, 0, 0, False), (0, 1, chance, 1, 0, False)
    solution = rl.solve_average(table(*rows, (1, 0, 1, 1, 1, False)))
    assert solution.policy[0] == 1
    assert abs(solution.gain - 1) <= solution.error_bound


def test_python_exits_cleanly_while_factors_are_held():
    script = (
        "import pyrltab as rl; from pyrltab.solvers import direct, threads, view;"
        "model = view.View(rl.envs.GridWorld(['.' * 50] * 50), threads.ThreadPool()).model;"
        "factors = direct.Factors(model.chain(model.myopic), 0.9); assert factors"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False, timeout=120).returncode == 0


def test_a_gain_that_takes_two_unlikely_steps_is_not_called_impossible():
    e = 1e-6
    P = [
        [[1, 0, 0, 0], [0, 0, 1, 0]],
        [[0, 1, 0, 0]] * 2,
        [[1 - e, 0, 0, e], [1, 0, 0, 0]],
        [[1 - e, e, 0, 0], [1, 0, 0, 0]],
    ]
    with pytest.raises(rl.ConvergenceError, match="aeons"):
        rl.solve_average(rl.MDP.from_arrays(P, [[0, -1], [2, 2], [0, 0], [0, 0]], action_first=False))


def test_a_gain_of_zero_after_a_long_wait():
    solution = rl.solve_average(rl.MDP.from_arrays([[[1 - 1e-7, 1e-7]], [[0, 1]]], [[1], [0]]))
    assert abs(solution.gain) <= solution.error_bound < 1e-6


def test_what_max_iter_leaves_is_about_the_whole_model():
    options = {"rewards": {"C": 0, "G": 1}, "slip": 0.2, "bump_reward": 0, "jumps": {"A": ("a", 1)}}
    with pytest.raises(rl.ConvergenceError) as raised:
        rl.solve(rl.envs.GridWorld(["G.a", "A.C", "CC."], cliffs="C", **options), 1, max_iter=2)
    assert raised.value.last.policy.shape == (9,)
