"""Models made of many strong components, gains that rounding hides, and ties at gamma 1."""

from fractions import Fraction

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from scipy import sparse as sp
from scipy.sparse.linalg import spsolve
from solver_references import (
    all_policies,
    dense_chain,
    dense_values,
    exact_error,
    exact_optimum,
    line,
    linear_program,
    random_model,
    sparse,
    table,
    total_rewards,
)

import pyrltab as rl
from pyrltab.solvers import components


def layered(rng, n_states, rewards, span=3):
    """States lead only to their own layer or a later one, and each has an action that moves on."""
    rows = []
    for state in range(n_states):
        low = state // span * span
        for action in range(rng.integers(1, 4)):
            reward = rng.choice(rewards)
            for at, chance in enumerate(rng.dirichlet(np.ones(rng.integers(1, 4)))):
                target = low + (span + rng.integers(4) if action == at == 0 else rng.integers(span + 1))
                is_last = target >= n_states
                rows.append(
                    (
                        state,
                        action,
                        chance,
                        min(target, n_states - 1),
                        reward + is_last * rng.integers(3),
                        is_last,
                    )
                )
    return table(*rows, start=np.full(n_states, 1 / n_states))


@pytest.mark.parametrize("gamma", [0.5, 0.999])
def test_bounds_add_up_truly_along_the_order(gamma):
    rng = np.random.default_rng(0)
    for _ in range(15):
        mdp = layered(rng, 12, [0, -1.0, 0.3, 1e3])
        solution = rl.solve(mdp, gamma)
        exact = exact_optimum(mdp, gamma, solution.policy).max(axis=1)
        assert exact_error(solution.v, exact) <= solution.error_bound < 1e-5


@pytest.mark.parametrize("block", [4, 256])
@pytest.mark.parametrize("rewards", [[0], [0, 0, -0.01], [-1.0, -2.0]], ids=str)
def test_free_loops_among_the_components_match_the_whole_model(rewards, block, monkeypatch):
    monkeypatch.setattr(components, "SMALLEST_BLOCK", block)
    rng = np.random.default_rng(1)
    for _ in range(8):
        mdp = layered(rng, 90, rewards)
        ours, whole = rl.solve(mdp, 1), rl.solve(mdp, 1, method="policy-iteration")
        assert np.abs(ours.v - whole.v).max() <= ours.error_bound + whole.error_bound < 1e-8
        np.testing.assert_allclose(total_rewards(mdp, ours.policy), ours.v, atol=1e-6)
        if 0 not in rewards:
            np.testing.assert_allclose(ours.v, linear_program(mdp, 1), atol=1e-6)
        np.testing.assert_allclose(
            rl.evaluate(mdp, None, 0.97).v,
            dense_values(mdp, mdp.legal / mdp.legal.sum(1, keepdims=True), 0.97),
        )


def streak(length):
    """Cash 0.5 now, or flip for free until so many heads in a row pay 1."""
    flips = [(k, 1, 0.5, 0, 0, False) for k in range(length)]
    heads = [(k, 1, 0.5, (k + 1) % length, k == length - 1, k == length - 1) for k in range(length)]
    return table((0, 0, 1, 0, 0.5, True), *flips, *heads, start=0)


@pytest.mark.parametrize("length", [20, 45, 50, 60, 200, 2000])
def test_a_gain_below_rounding_is_found(length):
    solution = rl.solve(streak(length), 1, tol=1e-6)
    assert abs(solution.start_value - 1) <= solution.error_bound
    assert solution.action(0) == 1


@pytest.mark.parametrize("seed", [0, 3, 4, 5])
def test_ordinary_lakes_are_certified(seed):
    lake = rl.MDP.from_gymnasium(gym.make("FrozenLake-v1", desc=generate_random_map(32, 0.9, seed)))
    solution, (P, R) = rl.solve(lake, 1), sparse(lake)
    assert solution.error_bound < 1e-8
    v = np.zeros(lake.n_states)  # which value iteration raises towards the optimum
    for _ in range(20_000):
        v = (R + P @ v).reshape(-1, 4).max(axis=1)
    assert (v <= solution.v + solution.error_bound).all()
    assert np.abs(rl.evaluate(lake, solution, 1).v - solution.v).max() <= 2 * solution.error_bound


def test_a_choice_that_lingers_for_aeons_does_not_spoil_the_bound():
    rare, rarer = 2.0**-20, 2.0**-40
    P = np.array([[[0, rare, 1 - rare], [0, 1 - rare, rare]], [[rarer, 1 - rarer, 0], [0, 1 - rare, rare]]])
    mdp = rl.MDP.from_arrays(P[[0, 1, 0]], [[-1, 0], [0, 1], [0, 0]], terminal=[2])
    solution = rl.solve(mdp, 1)
    assert np.abs(solution.v - [2**20 - 1, 2**20, 0]).max() <= solution.error_bound < 1e-3


def test_a_tolerance_is_not_ignored_when_no_bound_holds():
    cancels = table((0, 0, 1, 1, 1, False), (1, 0, 1, 0, -1, False), (0, 1, 1, 0, 0, True), start=0)
    assert not rl.solve(cancels, 1).certified
    with pytest.raises(rl.ConvergenceError, match="tol=0.001"):
        rl.solve(cancels, 1, tol=1e-3)


def test_of_equally_good_policies_one_that_ends_soonest_is_chosen():
    solution = rl.solve("FrozenLake8x8-v1", 1)
    assert solution.value_within_limit == pytest.approx(0.8857, abs=1e-4)
    rng, compared = np.random.default_rng(2), 0
    for _ in range(40):
        mdp = random_model(rng, 5, 3, width=2, ending=0.3, rewards=[0])
        lengths = [
            np.linalg.solve(np.eye(5) - P, np.ones(5))
            for P, _ in (dense_chain(mdp, policy) for policy in all_policies(mdp))
            if np.abs(np.linalg.eigvals(P)).max() < 1 - 1e-9
        ]
        if lengths:
            P, _ = dense_chain(mdp, rl.solve(mdp, 1).policy)
            np.testing.assert_allclose(np.linalg.solve(np.eye(5) - P, np.ones(5)), np.min(lengths, axis=0))
            compared += 1
    assert compared > 20


def test_a_huge_entry_of_q_is_off_only_by_its_own_rounding():
    mdp = table((0, 0, 1, 0, 0.1, False), (0, 1, 1, 0, -1e12, False))
    solution = rl.solve(mdp, 0.9)
    exact = Fraction(-1e12) + Fraction(0.9) * Fraction(0.1) / (1 - Fraction(0.9))
    assert solution.error_bound < 1e-12
    assert abs(Fraction(solution.q[0, 1]) - exact) <= solution.error_bound + 1e-15 * 1e12


@pytest.mark.parametrize("forward", [0.6, 0.8])
def test_a_long_slippery_corridor_takes_few_iterations(forward):
    mdp = line(50_000, forward=forward)
    solution, (P, R) = rl.solve(mdp, 0.9999), sparse(mdp)
    v = spsolve(sp.csc_array(sp.eye(50_000) - 0.9999 * P[1::2]), R[1::2])
    assert solution.iterations < 20
    np.testing.assert_allclose(solution.v, v, rtol=1e-10)


def test_a_random_walk_on_a_grid_takes_its_commute_time():
    """Between opposite corners it is half the sum of the degrees times the electrical resistance."""
    side = 120
    grid = rl.envs.GridWorld(["S" + "." * (side - 1)] + ["." * side] * (side - 2) + ["." * (side - 1) + "G"])
    k = np.arange(side)
    amplitude, rate = (
        np.cos(np.pi * k / (2 * side)) ** 2 * (2 - (k == 0)) / side,
        2 - 2 * np.cos(np.pi * k / side),
    )
    is_odd = (k[:, None] + k) % 2 == 1
    resistance = 4 * (np.outer(amplitude, amplitude)[is_odd] / (rate[:, None] + rate)[is_odd]).sum()
    walk = rl.evaluate(grid, None, 1)
    assert -walk.start_value == pytest.approx(2 * side**2 * resistance, rel=1e-11)
    assert walk.occupancy.sum() == pytest.approx(-walk.start_value, rel=1e-9)
