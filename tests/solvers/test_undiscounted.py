import math

import numpy as np
import pytest
from solver_references import (
    all_policies,
    exact_error,
    exact_optimum,
    linear_program,
    random_model,
    table,
    total_rewards,
)

import pyrltab as rl
from pyrltab.solvers import METHODS

pytestmark = pytest.mark.parametrize("method", METHODS)


@pytest.mark.parametrize("rewards", [[0, 0, 0, -1.0], [0, 0, 0, 0.7], [0, 0, 0, -1.0, -math.e, 0.37], None])
def test_matches_the_best_of_all_policies(method, rewards):
    rng, solved = np.random.default_rng(7), 0
    for _ in range(40):
        mdp = random_model(rng, 5, 3, width=2, ending=0.25, rewards=rewards)
        best = np.max([total_rewards(mdp, policy) for policy in all_policies(mdp)], axis=0)
        if not np.isfinite(best).all():
            with pytest.raises(ValueError, match=r"state \d is unbounded") as error:
                rl.solve(mdp, 1, method=method)
            assert any(f"state {state}" in str(error.value) for state in np.flatnonzero(~np.isfinite(best)))
            continue
        solution = rl.solve(mdp, 1, method=method)
        assert solution.error_bound < 1e-8
        np.testing.assert_allclose(solution.v, best, atol=1e-6)
        np.testing.assert_allclose(total_rewards(mdp, solution.policy), best, atol=1e-6)
        solved += 1
    assert solved >= 10


def test_the_bound_is_true_on_shortest_paths(method):
    rng = np.random.default_rng(8)
    for _ in range(10):
        mdp = random_model(rng, 8, 3, width=6, ending=0.15, rewards=[-1.0, -0.1, -300.0])
        solution = rl.solve(mdp, 1, method=method)
        exact = exact_optimum(mdp, 1, solution.policy).max(axis=1)
        assert exact_error(solution.v, exact) <= solution.error_bound < 1e-8
        np.testing.assert_allclose(solution.v, linear_program(mdp, 1), atol=1e-6)


def test_goal_probabilities_on_a_random_lake(method):
    cells = np.random.default_rng(9).choice(list(".H"), (14, 14), p=[0.9, 0.1])
    cells[0, 0], cells[-1, -1] = "S", "G"
    lake = rl.envs.GridWorld(
        map("".join, cells), step_reward=0, rewards={"G": 1, "H": 0}, goals="GH", slip=2 / 3
    )
    solution = rl.solve(lake, 1, method=method)
    assert solution.error_bound < 1e-8
    np.testing.assert_allclose(solution.v, linear_program(lake, 1, lowest=0), atol=1e-6)
    np.testing.assert_allclose(rl.evaluate(lake, solution, 1).v, solution.v, atol=1e-10)


@pytest.mark.parametrize("leap", [2, 7])
def test_the_route_with_fewest_steps_may_take_aeons(method, leap):
    n, rows = 3000, []
    for state in range(n):
        rows += [
            (state, 0, 0.1, min(state + leap, n - 1), -1, state + leap >= n),
            (state, 0, 0.9, 0, -1, False),
            (state, 1, 1, min(state + 1, n - 1), -1, state + 1 == n),
        ]
    solution = rl.solve(table(*rows, start=0), 1, method=method)
    assert abs(solution.start_value + n) <= solution.error_bound < 1e-7


def test_a_costly_loop_is_left(method):
    solution = rl.solve(table((0, 0, 1, 0, -1, False), (0, 1, 1, 0, -1, True)), 1, method=method)
    assert (solution.v, solution.policy) == ([-1], [1])


def test_a_free_loop_beats_a_costly_exit(method):
    solution = rl.solve(table((0, 0, 1, 0, -1, True), (0, 1, 1, 0, 0, False)), 1, method=method)
    assert (solution.v, solution.policy) == ([0], [1])


@pytest.mark.parametrize("heads", [0, 0.4, 0.5])
def test_the_gambler_ends_the_game_though_staking_nothing_ties(method, heads):
    solution = rl.solve(rl.envs.Gambler(heads, allow_zero=True), 1, method=method)
    assert (solution.policy[1:100] > 0).all()
    assert solution.v[50] == pytest.approx(heads)
    assert solution.error_bound < 1e-8


def test_the_gamblers_values_and_stakes(method):
    solution = rl.solve(rl.envs.Gambler(), 1, method=method)
    assert solution.v[[1, 25, 50, 75]] == pytest.approx([0.00206562, 0.16, 0.4, 0.64], abs=1e-8)
    assert solution.best_actions(64) == [11, 14, 36]


def test_a_fair_bet_repeated_for_ever_is_worth_nothing(method):
    mdp = table((0, 0, 0.1, 0, 3 * 0.9, False), (0, 0, 0.9, 0, -0.3, False), (0, 1, 1, 0, -1, True))
    assert rl.solve(mdp, 1, method=method).v == [0]


def test_a_cycle_whose_rewards_cancel_is_solved_without_a_bound(method):
    mdp = table((0, 0, 1, 1, 1, False), (1, 0, 1, 0, -1, False), (1, 1, 1, 1, 5, True))
    solution = rl.solve(mdp, 1, method=method)
    assert solution.v.tolist() == [6, 5]
    assert solution.policy.tolist() == [0, 1]
    assert (solution.certified, solution.error_bound) == (False, math.inf)
    assert "no certified error bound" in repr(solution)


@pytest.mark.parametrize("reward", [1, -1])
def test_unbounded_values_name_the_state_by_label(method, reward):
    mdp = table(
        (0, 0, 1, 1, 0, False),
        (0, 1, 1, 0, 0, True),
        (1, 0, 1, 1, reward, False),
        states=["hall", "mill"],
        start=0,
    )
    with pytest.raises(ValueError, match="'mill' is unbounded"):
        rl.solve(mdp, 1, method=method)


def test_a_walled_off_cell_does_not_spoil_the_rest(method):
    grid = rl.envs.GridWorld(["S.G#."])
    solution = rl.solve(grid, 1, method=method)
    assert (solution.start_value, solution.value((0, 4))) == (-2, -math.inf)
    assert solution.certified
