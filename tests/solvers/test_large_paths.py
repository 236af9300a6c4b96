"""The code that serves large models, made to run on ones small enough to check densely."""

import numpy as np
import pytest
from solver_references import dense, dense_values, random_model

import pyrltab as rl
from pyrltab.solvers import gauss_seidel, linear, methods, model, optimum, relaxation


@pytest.fixture(autouse=True)
def nothing_is_small(monkeypatch):
    for module, name, value in [
        (linear, "SMALL", 0),
        (relaxation, "SMALL", 0),
        (optimum, "FEW_STATES", 0),
        (methods, "SWITCH_COST", 1),
        (gauss_seidel, "THIN", 2),
        (gauss_seidel, "SMALLEST_BLOCK", 60),
        (model, "SMALLEST_SHARE", 200),
        (model, "LARGEST_SHARE", 300),
    ]:
        monkeypatch.setattr(module, name, value)


@pytest.mark.parametrize(
    ("gamma", "ending", "method"),
    [
        (0.95, 0, "auto"),
        (0.999, 0.02, "auto"),
        (0.9999, 0, "auto"),
        (1, 0.3, "auto"),
        (0.8, 0, "gauss-seidel"),
    ],
)
def test_blocks_extrapolation_and_krylov_steps_agree_with_dense_algebra(gamma, ending, method):
    rng = np.random.default_rng(13)
    for width in (2, 3, 5):
        mdp = random_model(rng, 120, 3, width=width, ending=ending, rewards=[-0.5, -1.0, -2.0])
        one, three = (rl.solve(mdp, gamma, method=method, threads=threads) for threads in (1, 3))
        assert np.array_equal(one.q, three.q)
        (P, R), v = dense(mdp), dense_values(mdp, one.policy, gamma)
        assert one.error_bound < 1e-6
        assert np.abs(one.v - v).max() <= one.error_bound + 1e-12 * np.abs(v).max()
        np.testing.assert_allclose((R + gamma * P @ v).max(axis=1), v, rtol=1e-9)
        np.testing.assert_allclose(rl.evaluate(mdp, one, gamma).v, v, rtol=1e-10)
