import math
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from solver_references import (
    dense_values,
    exact_error,
    exact_optimum,
    line,
    linear_program,
    random_model,
    sparse,
    table,
)

import pyrltab as rl
from pyrltab.solvers import METHODS

every_method = pytest.mark.parametrize("method", METHODS)


def assert_bound_holds(mdp, solution):
    q = exact_optimum(mdp, solution.gamma, solution.policy)
    assert exact_error(solution.v, q.max(axis=1)) <= solution.error_bound
    assert exact_error(solution.q[mdp.legal], q[mdp.legal]) <= solution.error_bound
    assert solution.optimal_actions[q == q.max(axis=1, keepdims=True)].all()


@every_method
@pytest.mark.parametrize("gamma", [0, 0.3, 0.9, 0.99])
def test_agrees_with_the_linear_program_and_a_dense_solve(method, gamma):
    rng = np.random.default_rng(1)
    for n_states, ending in [(1, 0), (7, 0), (30, 0.1), (30, 0), (150, 0), (150, 0.01)]:
        mdp = random_model(rng, n_states, 3, ending=ending)
        solution = rl.solve(mdp, gamma, method=method)
        assert solution.error_bound <= 1e-8
        np.testing.assert_allclose(solution.v, linear_program(mdp, gamma), atol=1e-6)
        assert (
            np.abs(dense_values(mdp, solution.policy, gamma) - solution.v).max()
            <= solution.error_bound + 1e-11
        )
        assert solution.start_value == pytest.approx(solution.v.mean())


@every_method
@pytest.mark.parametrize("tol", [None, 1e-1, 1e-5, 1e-10])
def test_the_bound_is_true_in_exact_arithmetic(method, tol):
    rng = np.random.default_rng(2)
    for gamma in (0, 0.5, 0.9, 0.99):
        for ending, width in [(0, 1), (0, 4), (0.2, 3), (0, 150)]:
            mdp = random_model(rng, 5, 3, ending=ending, width=width)
            solution = rl.solve(mdp, gamma, method=method, tol=tol)
            assert solution.error_bound <= (tol or 1e-8)
            assert_bound_holds(mdp, solution)


@every_method
def test_the_bound_is_true_at_the_rounding_floor(method):
    rng = np.random.default_rng(3)
    for ending in (0, 0.2) if method != "gauss-seidel" else (0.2,):
        mdp = random_model(rng, 6, 2, ending=ending, width=8, rewards=[1e3, 2e3, -7e2])
        solution = rl.solve(mdp, 0.9999, method=method)
        assert solution.error_bound < 1e-10 * np.abs(solution.v).max()
        assert_bound_holds(mdp, solution)


def test_a_tolerance_below_the_floor_is_refused_with_the_floor():
    mdp = random_model(np.random.default_rng(4), 5, 2)
    with pytest.raises(
        rl.ConvergenceError, match="tol=1e-20 is below what floating point can prove"
    ) as error:
        rl.solve(mdp, 0.99, tol=1e-20)
    assert_bound_holds(mdp, error.value.last)


def test_short_episodes_keep_a_tight_bound_however_near_gamma_is_to_1():
    solution = rl.solve(rl.envs.CliffWalking(), 1 - 1e-12)
    assert solution.error_bound < 1e-10
    assert solution.start_value == pytest.approx(-13)


@every_method
def test_a_huge_penalty_on_a_bad_action_costs_no_accuracy(method):
    mdp = table((0, 0, 1, 0, -1e30, False), (0, 1, 1, 0, 1, False))
    assert rl.solve(mdp, 0.9, method=method, tol=1e-10).v == pytest.approx([10], abs=1e-10)


@every_method
def test_tiny_rewards_still_give_the_best_policy(method):
    mdp = table((0, 0, 1, 0, 1e-12, True), (0, 1, 1, 1, 0, False), (1, 0, 1, 1, 1e-12, False))
    assert rl.solve(mdp, 0.9, method=method).policy[0] == 1


@every_method
class TestKnownMistakes:
    def test_ties_that_differ_by_rounding_stop(self, method):
        mdp = table((0, 0, 1, 0, 0.3, True), (0, 1, 1, 0, 0.1 + 0.2, True))
        solution = rl.solve(mdp, 0.9, method=method, max_iter=5)
        assert solution.v == pytest.approx([0.3])
        assert solution.optimal_actions.all()

    def test_values_are_not_off_by_a_constant(self, method):
        assert rl.solve(table((0, 0, 1, 0, 1, False)), 0.99, method=method).v == pytest.approx(
            [100], abs=1e-8
        )

    @pytest.mark.parametrize("gamma", [0, 0.9, 1])
    def test_all_rewards_zero(self, method, gamma):
        mdp = random_model(np.random.default_rng(0), 9, 2, rewards=[0.0], ending=0.05)
        solution = rl.solve(mdp, gamma, method=method)
        assert not solution.v.any()
        assert solution.error_bound == 0

    def test_the_iteration_cap_raises_with_the_last_iterate(self, method):
        mdp = rl.envs.GridWorld(["S" + "." * 39] + ["." * 40] * 38 + ["." * 39 + "G"], slip=0.4)
        with pytest.raises(rl.ConvergenceError, match="max_iter=3") as error:
            rl.solve(mdp, 0.99, method=method, max_iter=3)
        last = error.value.last
        assert last.iterations == 3
        assert 0 < np.abs(last.v - rl.solve(mdp, 0.99).v).max() <= last.error_bound

    def test_a_large_sparse_ring(self, method):
        n = 200_000
        P = scipy.sparse.csr_array((np.ones(n), (np.arange(n) + 1) % n, np.arange(n + 1)))
        assert np.abs(rl.solve(rl.MDP.from_arrays(P, np.ones(n)), 0.5, method=method).v - 2).max() < 1e-8

    def test_a_zero_row_is_illegal(self, method):
        P = np.array([[[0, 1], [0, 0]], [[0, 1], [0, 1]]])
        solution = rl.solve(rl.MDP.from_arrays(P, [[-1, 0], [0, 0]], terminal=[1]), 0.9, method=method)
        assert solution.q[0].tolist() == [-1, -math.inf]

    def test_every_outcome_counts(self, method):
        assert rl.solve(table((0, 0, 0.5, 0, 0, True), (0, 0, 0.5, 0, 2, True)), 1, method=method).v == [1]


@every_method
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
def test_gymnasium_optima(method, name, gamma, horizon, value):
    solution = rl.solve(name, gamma, method=method, horizon=horizon)
    assert solution.start_value == pytest.approx(value, abs=1e-6)
    assert rl.evaluate(name, solution, gamma, horizon=horizon).start_value == pytest.approx(value, abs=1e-6)


def test_textbook_optima():
    grid = rl.solve(rl.envs.GridWorld5x5(), 0.9)
    assert grid.v[:5] == pytest.approx([21.9775, 24.4194, 21.9775, 19.4194, 17.4775], abs=1e-4)
    assert rl.solve(rl.envs.WindyGridWorld(), 1).start_value == -15
    assert rl.solve(rl.envs.DynaMaze(), 0.95).start_value == pytest.approx(0.513342, abs=1e-6)
    rental = rl.solve(rl.envs.CarRental(), 0.9)
    assert [rental.value((0, 0)), rental.value((20, 20))] == pytest.approx([421.414, 636.990], abs=1e-3)


@pytest.mark.parametrize("gamma", [0.99, 0.9999, 1])
def test_auto_crosses_a_long_shuffled_chain_in_a_few_iterations(gamma):
    order = np.random.default_rng(5).permutation(50_000)
    solution = rl.solve(line(len(order), order=order), gamma, max_iter=10)
    expected = -np.cumsum(gamma ** np.arange(len(order)))[::-1]
    np.testing.assert_allclose(solution.v[order], expected, atol=solution.error_bound + 1e-9, rtol=1e-11)


def test_auto_solves_a_long_random_walk_in_a_few_iterations():
    n = 20_000
    order, place = np.random.default_rng(6).permutation(n), np.arange(n)
    solution = rl.solve(line(n, forward=0.5, order=order), 1, max_iter=10)
    error = np.abs(solution.v[order] - (place * (place + 1.0) - n * (n + 1))).max()
    assert error <= min(solution.error_bound, 1e-11 * n**2)


@pytest.mark.parametrize("successors", [3, 5])
def test_auto_keeps_to_modified_policy_iteration_on_a_model_that_mixes_fast(successors):
    mdp = rl.envs.RandomMDP(50_000, 4, successors)
    auto, modified = (rl.solve(mdp, 0.99, method=method) for method in ("auto", "modified-policy-iteration"))
    assert np.array_equal(auto.v, modified.v)


LARGE = {
    "random": lambda: rl.envs.RandomMDP(12_000, 4, 5),
    "rarely ending": lambda: rl.envs.RandomMDP(12_000, 4, 5, termination=0.002),
    "grid": lambda: rl.envs.GridWorld(["S" + "." * 109] + ["." * 110] * 108 + ["." * 109 + "G"], slip=0.2),
}


@pytest.mark.parametrize(
    ("name", "gamma", "method"),
    [(name, 0.9, method) for name in ("random", "grid") for method in METHODS]
    + [(name, 0.9999, "auto") for name in LARGE]
    + [("grid", 1, "auto"), ("rarely ending", 1, "auto")],
)
def test_large_models_satisfy_the_bellman_equation_whatever_the_threads(name, gamma, method):
    mdp, before = LARGE[name](), threading.active_count()
    one, three = (rl.solve(mdp, gamma, method=method, threads=threads) for threads in (1, 3))
    assert np.array_equal(one.q, three.q)
    assert np.array_equal(one.policy, three.policy)
    assert one.error_bound == three.error_bound < 1e-6
    assert threading.active_count() == before
    P, R = sparse(mdp)
    assert np.abs((R + gamma * (P @ one.v)).reshape(mdp.legal.shape).max(axis=1) - one.v).max() < 1e-8


def test_results_read_by_label_and_as_columns():
    def outcomes(state, action):
        yield 1, "there", {"walk": -3, "ride": -1, "fly": -1}[action], True

    solution = rl.solve(rl.MDP.from_function(outcomes, start="here", actions=["walk", "ride", "fly"]), 0.9)
    solution = pickle.loads(pickle.dumps(solution))
    assert (solution.value("here"), solution.action("here")) == (-1, "ride")
    assert solution.best_actions("here") == ["ride", "fly"]
    assert solution.action_values("here") == {"walk": -3, "ride": -1, "fly": -1}
    assert pd.DataFrame(solution.to_columns()).iloc[0].to_dict() == {
        "state": "here",
        "action": "ride",
        "value": -1,
    }
    assert repr(solution).startswith("Solution(start_value=-1, 2 states, gamma=0.9, error_bound=")
    with pytest.raises(ValueError, match="'elsewhere' is not one of"):
        solution.value("elsewhere")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": 1.1}, "gamma"),
        ({"gamma": math.nan}, "gamma"),
        ({"method": "newton"}, "unknown method 'newton'"),
        ({"tol": 0}, "tol"),
        ({"max_iter": 0}, "max_iter"),
        ({"threads": 0}, "threads"),
        ({"horizon": -1}, "horizon"),
        ({"horizon": 10**12}, "too large"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        rl.solve(rl.envs.CliffWalking(), **{"gamma": 0.9} | options)


@every_method
@pytest.mark.parametrize("reward", [1e308, -1e308])
def test_values_that_overflow_are_refused(method, reward):
    with pytest.raises(ValueError, match="too large for floating point"):
        rl.solve(table((0, 0, 1, 1, reward, False), (1, 0, 1, 0, reward, False)), 0.9, method=method)
