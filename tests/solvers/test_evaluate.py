import math
import pickle

import numpy as np
import pytest
from solver_references import (
    all_policies,
    dense,
    dense_chain,
    dense_values,
    line,
    random_model,
    sparse,
    table,
    total_rewards,
)

import pyrltab as rl
from pyrltab.solvers import start_values


def random_policy(rng, mdp):
    weights = rng.random(mdp.legal.shape) * mdp.legal
    return weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("gamma", [0, 0.5, 0.99, 0.9999, 1])
@pytest.mark.parametrize("n_states", [1, 8, 60, 700])
def test_values_and_occupancy_match_a_dense_solve(gamma, n_states):
    rng = np.random.default_rng(n_states)
    mdp = random_model(rng, n_states, 3, width=9, ending=1 / n_states**0.5 if gamma == 1 else 0)
    P, R = dense(mdp)
    for policy in (random_policy(rng, mdp), random_policy(rng, mdp).argmax(axis=1)):
        result, v = rl.evaluate(mdp, policy, gamma), dense_values(mdp, policy, gamma)
        visits = np.linalg.solve(np.eye(n_states) - gamma * dense_chain(mdp, policy)[0].T, mdp.start)
        np.testing.assert_allclose(result.v, v, rtol=1e-9, atol=1e-10)
        np.testing.assert_allclose(result.q, R + gamma * P @ v, rtol=1e-9, atol=1e-10)
        np.testing.assert_allclose(result.occupancy, visits, rtol=1e-9, atol=1e-10)
        assert result.start_value == pytest.approx(mdp.start @ v)


@pytest.mark.parametrize(("gamma", "termination"), [(0.9999, 0), (1, 0.001)])
def test_a_random_model_too_large_to_factorise(gamma, termination):
    mdp = rl.envs.RandomMDP(40_000, 2, 4, termination=termination)
    result, (P, R) = rl.evaluate(mdp, np.ones(mdp.n_states, int), gamma), sparse(mdp)
    assert np.abs(R[1::2] + gamma * (P[1::2] @ result.v) - result.v).max() < 1e-10
    assert result.occupancy @ R[1::2] == pytest.approx(result.start_value, rel=1e-8)


def test_a_chain_that_takes_aeons_to_end_keeps_its_digits():
    # Stepping on from place k takes 9 times as long as from k - 1, plus 10 steps.
    steps = sum((9 ** (place + 1) - 1) * 10 // 8 for place in range(40))
    assert rl.evaluate(line(40, forward=0.1), np.ones(40, int), 1).start_value == pytest.approx(
        -steps, rel=1e-12
    )


def test_an_escape_too_rare_for_floating_point_is_refused():
    rows = [
        (
            state,
            0,
            0.9 if (step > 0) == (state < 500) else 0.1,
            min(max(state + step, 0), 999),
            state + step == 1000,
            state + step in (-1, 1000),
        )
        for state in range(1000)
        for step in (-1, 1)
    ]
    with pytest.raises(rl.ConvergenceError, match="episodes are too long"):
        rl.evaluate(table(*rows), None, 1)


def test_a_wide_grid_that_takes_aeons_to_end_keeps_its_digits():
    grid = rl.envs.GridWorld(["G" * 1000] + ["." * 1000] * 19 + ["S" * 1000])
    down, up = (grid.actions.index(name) for name in ("down", "up"))
    policy = np.full(grid.legal.shape, 0.25)
    policy[:, down], policy[:, up] = 0.45, 0.05
    steps = sum((9 ** (place + 1) - 1) * 20 // 8 for place in range(20))
    assert rl.evaluate(grid, policy, 1).start_value == pytest.approx(-steps, rel=1e-10)


def test_textbook_values():
    assert rl.evaluate(rl.envs.RandomWalk(5), None, 1).v[1:-1] == pytest.approx(np.arange(1, 6) / 6)
    assert rl.evaluate(rl.envs.RandomWalk(19), None, 1).v[1:-1] == pytest.approx((np.arange(1, 20) - 10) / 10)
    assert rl.evaluate(rl.envs.GridWorld4x4(), None, 1).v[:8] == pytest.approx(
        [0, -14, -20, -22, -14, -18, -20, -20]
    )
    assert rl.evaluate(rl.envs.GridWorld5x5(), None, 0.9).v[:5] == pytest.approx(
        [3.3, 8.8, 4.4, 5.3, 1.5], abs=0.05
    )
    game = rl.envs.Blackjack()
    policy = {state: "stick" if state[0] >= 20 else "hit" for state in game.states}
    assert rl.evaluate(game, policy, 1).value((13, 2, 1)) == pytest.approx(-0.27720419, abs=1e-8)


def test_a_loop_names_the_state_that_never_ends():
    rows = (0, 0, 1, 0, -1, False), (1, 0, 1, 2, -1, False), (2, 0, 1, 2, -1, False), (2, 1, 1, 2, -1, True)
    mdp = table(*rows, states=["attic", "door", "maze"], actions=["loop", "exit"], start=1)
    with pytest.raises(ValueError, match="never ends from state 'maze'"):
        rl.evaluate(mdp, {"door": "loop", "maze": "loop"}, 1)


def test_loops_that_the_policy_never_visits_are_no_error():
    cliff = rl.envs.CliffWalking()
    policy = rl.solve(cliff, 1).policy.copy()
    policy[:12] = cliff.actions.index("up")
    result = rl.evaluate(cliff, policy, 1)
    assert (result.start_value, result.v[0], result.occupancy.sum()) == (-13, -math.inf, 13)


def test_a_free_loop_is_worth_nothing_and_is_visited_for_ever():
    rows = (0, 0, 0.5, 1, 4, False), (0, 0, 0.5, 0, 0, True), (1, 0, 1, 1, 0, False), (2, 0, 1, 2, 0, False)
    result = pickle.loads(
        pickle.dumps(
            rl.evaluate(table(*rows, (1, 1, 1, 1, 1, True), (2, 1, 1, 1, 1, True), start=0), [0, 0, 0], 1)
        )
    )
    assert result.v.tolist() == [2, 0, 0]
    assert result.to_columns()["occupancy"].tolist() == [1, math.inf, 0]


@pytest.mark.parametrize(
    ("rewards", "value"), [((2, -1), math.inf), ((1, -2), -math.inf), ((1, -1), math.nan)]
)
def test_an_endless_cycle_takes_the_sign_of_its_mean(rewards, value):
    rows = (0, 0, 1, 1, rewards[0], False), (1, 0, 1, 0, rewards[1], False), (2, 0, 1, 2, 1, True)
    np.testing.assert_equal(rl.evaluate(table(*rows, start=2), None, 1).v, [value, value, 1])
    np.testing.assert_equal(start_values(table(*rows, start=0), [[0, 0, 0]], 1), [value])


class TestStartValues:
    @pytest.mark.parametrize("gamma", [0, 0.9, 0.9999])
    def test_every_policy_of_small_models(self, gamma):
        rng = np.random.default_rng(10)
        for start in range(6):
            mdp = random_model(rng, 6, 3, ending=0.1).replace(start=start)
            policies = all_policies(mdp)
            expected = [dense_values(mdp, policy, gamma)[start] for policy in policies]
            np.testing.assert_allclose(start_values(mdp, policies, gamma), expected, rtol=1e-9)

    @pytest.mark.parametrize("rewards", [[0, -1.0], [0, 0, 1.0]])
    def test_policies_that_never_end(self, rewards):
        rng, seen = np.random.default_rng(11), []
        for _ in range(20):
            mdp = random_model(rng, 5, 2, width=2, ending=0.1, rewards=rewards).replace(start=0)
            policies = all_policies(mdp)
            seen.extend(expected := [total_rewards(mdp, policy)[0] for policy in policies])
            np.testing.assert_allclose(start_values(mdp, policies, 1), expected, atol=1e-6)
        assert 0 < np.isinf(seen).mean() < 1

    def test_a_model_too_large_to_factorise(self):
        mdp = rl.envs.RandomMDP(1500, 2, 5)
        policies = np.repeat(np.random.default_rng(12).integers(2, size=(2, 1500)), 2, axis=0)
        expected = [mdp.start @ dense_values(mdp, policy, 0.9) for policy in policies[::2]]
        np.testing.assert_allclose(start_values(mdp, policies, 0.9), np.repeat(expected, 2), rtol=1e-10)

    @pytest.mark.parametrize("action", [-1, 1, 2, 2**32])
    def test_an_action_that_is_not_legal_is_refused(self, action):
        with pytest.raises(ValueError, match="policy 1 takes action .* in state 0"):
            start_values(table((0, 0, 1, 0, 1, True), actions=2), [[0], [action]], 0.9)

    def test_no_policies(self):
        assert start_values(rl.envs.CliffWalking(), np.empty((0, 48), np.int32), 1).shape == (0,)
