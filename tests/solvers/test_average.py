import numpy as np
import pytest
from solver_references import all_policies, line, long_run, random_model, sparse, table

import pyrltab as rl


@pytest.mark.parametrize("width", [1, 2, 4])
@pytest.mark.parametrize("rewards", [None, [0, 1.0]])
def test_matches_the_best_of_all_policies_or_refuses(width, rewards):
    rng, solved = np.random.default_rng(width), 0
    for _ in range(40):
        mdp = random_model(rng, 5, 3, width=width, rewards=rewards)
        best = np.max([long_run(mdp, policy)[0] for policy in all_policies(mdp)], axis=0)
        if np.ptp(best) > 1e-6:
            with pytest.raises(ValueError, match="the best gain depends on the state"):
                rl.solve_average(mdp)
            continue
        solution = rl.solve_average(mdp)
        gain, bias, _ = long_run(mdp, solution.policy)
        assert solution.error_bound < 1e-9
        np.testing.assert_allclose([best, gain], solution.gain, atol=1e-7)
        np.testing.assert_allclose(solution.bias, bias, atol=1e-6)
        solved += 1
    assert solved >= 10


def test_a_periodic_chain():
    solution = rl.solve_average(table((0, 0, 1, 1, 4, False), (1, 0, 1, 0, 0, False)))
    assert solution.gain == pytest.approx(2)
    assert solution.to_columns()["bias"] == pytest.approx([1, -1])


def test_a_slightly_better_gain_is_worth_any_toll():
    mdp = table((0, 0, 1, 0, 1, False), (0, 1, 1, 1, -1e6, False), (1, 0, 1, 1, 1.001, False))
    solution = rl.solve_average(mdp)
    assert (solution.gain, solution.action(0)) == (pytest.approx(1.001), 1)


def test_access_control():
    assert rl.solve_average(rl.envs.AccessControl()).gain == pytest.approx(2.74764, abs=1e-5)


def test_episodes_restart():
    assert rl.solve_average(rl.envs.DynaMaze()).gain == pytest.approx(1 / 14)


def test_a_long_queue_whose_far_end_is_almost_never_seen():
    n = 5000
    place = np.arange(n)
    moves = np.concatenate([np.maximum(place - 1, 0), np.minimum(place + 1, n - 1)])
    both = np.tile(place, 2)
    queue = rl.MDP.from_outcomes(
        both, 0 * both, np.repeat([0.6, 0.4], n), moves, -both, False, states=n, actions=1
    )
    # The length is geometric with ratio 2/3, so its mean is 2.
    solution = rl.solve_average(queue)
    assert abs(solution.gain + 2) <= solution.error_bound < 1e-5


def test_a_long_cycle():
    assert rl.solve_average(line(20_000)).gain == pytest.approx(-1)


def test_a_large_random_model_satisfies_the_optimality_equation():
    mdp = rl.envs.RandomMDP(20_000, 3, 4)
    solution, (P, R) = rl.solve_average(mdp), sparse(mdp)
    backed_up = (R + P @ solution.bias).reshape(-1, 3).max(axis=1)
    np.testing.assert_allclose(backed_up - solution.bias, solution.gain, atol=1e-9)


def test_the_iteration_cap_raises():
    mdp = table((0, 0, 1, 0, 1, False), (0, 1, 1, 1, -1e6, False), (1, 0, 1, 1, 1.001, False))
    with pytest.raises(rl.ConvergenceError, match="max_iter=1"):
        rl.solve_average(mdp, max_iter=1)
