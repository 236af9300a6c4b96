import pickle

import numpy as np
import pytest
from solver_references import dense, dense_values, random_model

import pyrltab as rl

MODEL = random_model(np.random.default_rng(0), 12, 3, ending=0.1)


@pytest.mark.parametrize(("gamma", "sweeps"), [(0.9, 158), (0.99, 662), (1, 1425)])
def test_value_iteration_takes_the_known_number_of_sweeps(gamma, sweeps):
    solution = rl.solve("FrozenLake8x8-v1", gamma, method="value-iteration", record=True)
    assert solution.iterations == len(solution.trace.residual) == sweeps
    assert solution.trace.v.shape == (sweeps + 1, 64)
    assert solution.trace.v[1, 62] == pytest.approx(1 / 3)


def test_running_out_of_sweeps_leaves_the_last_iterate():
    with pytest.raises(rl.ConvergenceError, match="max_iter=1") as stop:
        rl.solve("Taxi-v4", 0.99, record=True, max_iter=1)
    last = stop.value.last
    assert last.start_value == pytest.approx(-1)
    assert np.abs(last.v - rl.solve("Taxi-v4", 0.99).v).max() <= last.error_bound


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("method", rl.solvers.METHODS[1:])
def test_each_iterate_is_the_textbooks(method, minimize):
    (P, R), initial, sign = dense(MODEL), np.linspace(-3, 3, 12), -1 if minimize else 1
    R = np.where(MODEL.legal, sign * R, -np.inf)
    trace = rl.solve(MODEL, 0.9, method=method, record=True, initial=initial, minimize=minimize).trace
    v = sign * initial
    for k, residual in enumerate(trace.residual):
        last, policy = v.copy(), (R + 0.9 * P @ v).argmax(axis=1)
        if method == "gauss-seidel":
            for state in range(12):
                v[state] = (R[state] + 0.9 * P[state] @ v).max()
        elif method == "policy-iteration":
            v = sign * dense_values(MODEL, policy, 0.9)
        else:
            for _ in range(1 if method == "value-iteration" else 10):
                v = (R + 0.9 * P @ v)[range(12), policy]
        np.testing.assert_allclose(trace.v[k + 1], sign * v, atol=1e-12)
        assert residual == pytest.approx(np.abs(v - last).max(), abs=1e-12)
        assert trace.policy_changes[k] == np.count_nonzero((R + 0.9 * P @ v).argmax(axis=1) != policy)
    assert trace.policy_changes[-1] == 0


def test_a_trace_is_saved_and_drawn(tmp_path):
    solutions = [rl.solve(MODEL, 0.9, method=method, record=True) for method in rl.solvers.METHODS[1:]]
    solutions[0].save(tmp_path / "solution.rl")
    for copy in rl.load(tmp_path / "solution.rl"), pickle.loads(pickle.dumps(solutions[0])):
        assert np.array_equal(copy.trace.v, solutions[0].trace.v)
    figure = pytest.importorskip("matplotlib.figure").Figure()
    lines = rl.plots.convergence(solutions, ax=figure.subplots()).lines
    assert [line.get_label() for line in lines] == list(rl.solvers.METHODS[1:])
    assert np.array_equal(lines[2].get_ydata(), solutions[2].trace.residual)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"initial": 0}, "needs record=True"),
        ({"record": True, "initial": [1, 2]}, "shape"),
        ({"record": True, "initial": np.nan}, "finite"),
        ({"record": True, "horizon": 3}, "horizon"),
        ({"record": True, "method": "policy-iteration"}, "never ends from state"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        rl.solve(rl.envs.CliffWalking(), 1, **options)
