import numpy as np
import pytest
from solver_references import dense, dense_chain, random_model

import pyrltab as rl


@pytest.mark.parametrize("gamma", [0, 0.9, 1])
@pytest.mark.parametrize("horizon", [1, 3, 20])
def test_backward_induction_matches_a_dense_loop(gamma, horizon):
    mdp = random_model(np.random.default_rng(horizon), 12, 3, ending=0.1)
    (P, R), v, policy = dense(mdp), np.zeros(12), []
    for _ in range(horizon):
        q = R + gamma * P @ v
        v, policy = q.max(axis=1), [q.argmax(axis=1), *policy]
    solution = rl.solve(mdp, gamma, horizon=horizon)
    assert np.abs(solution.v - v).max() <= solution.error_bound < 1e-11
    np.testing.assert_allclose(solution.q, q)
    np.testing.assert_array_equal(solution.policy, policy)
    assert solution.action(4, step=horizon - 1) == policy[-1][4]
    assert solution.to_columns()["action"].tolist() == np.ravel(policy).tolist()

    now, visits = mdp.start, 0
    for row in policy:
        now, visits = gamma * now @ dense_chain(mdp, row)[0], visits + now
    for form in (solution, solution.policy):
        result = rl.evaluate(mdp, form, gamma, horizon=horizon)
        np.testing.assert_allclose(result.q, q)
        np.testing.assert_allclose(result.occupancy, visits)


def test_a_time_limit_gives_a_looping_policy_a_value():
    cliff = rl.envs.CliffWalking()
    result = rl.evaluate(cliff, np.full(48, cliff.actions.index("left")), 1, horizon=50)
    assert (result.start_value, result.occupancy.sum()) == (-50, 50)


def test_a_solution_is_evaluated_only_at_its_own_horizon():
    cliff = rl.envs.CliffWalking()
    with pytest.raises(ValueError, match="horizon=5"):
        rl.evaluate(cliff, rl.solve(cliff, 1, horizon=5), 1)
