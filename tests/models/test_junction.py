"""A grid whose falls go through a junction must behave as the same grid with every outcome listed."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyrltab as rl
from pyrltab.envs import gridworld

MAP = ["......", ".#.C..", "....C.", "CCCC.G"]


@pytest.fixture(params=[0, 0.3])
def both(request, monkeypatch):
    def make():
        # A fall pays well, so that best policies use it.
        options = {"rewards": {"C": -0.5}, "slip": request.param, "max_steps": 7}
        return rl.envs.GridWorld(MAP, cliffs="C", **options)

    listed = make()
    monkeypatch.setattr(gridworld, "MOST_FALLS", 0)
    shared = make()
    assert listed._junction is None
    assert shared._junction is not None
    return listed, shared


def assert_alike(results, *names):
    for name in names:
        assert_allclose(*(getattr(result, name) for result in results), rtol=0, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("horizon", [None, 5])
@pytest.mark.parametrize("gamma", [0, 0.9, 1])
def test_solutions_and_evaluations(both, gamma, horizon):
    both = [mdp.replace(start=(0, 0)) for mdp in both]  # falls still lead to every open cell
    solutions = [rl.solve(mdp, gamma, horizon=horizon) for mdp in both]
    assert_alike(solutions, "v", "q", "start_value", "optimum_within_limit")
    assert_allclose(rl.evaluate(both[0], solutions[1], gamma, horizon=horizon).v, solutions[0].v, atol=1e-8)
    evaluations = [rl.evaluate(mdp, None, gamma, horizon=horizon) for mdp in both]
    assert_alike(evaluations, "v", "q", "occupancy", "value_within_limit")
    assert_alike(both, "reachable", "expected_reward")


def test_the_long_run_and_the_record(both):
    assert_alike([rl.solve_average(mdp) for mdp in both], "gain", "bias")
    assert_allclose(*(rl.stationary(mdp) for mdp in both), atol=1e-12)
    assert_alike([rl.solve(mdp, 0.9, record=True).trace for mdp in both], "v")
    assert_allclose(*(mdp.to_arrays().P.toarray() for mdp in both), atol=1e-15)


def test_falls_are_sampled_in_proportion(both):
    listed, shared = both
    pair, draws = shared.states.index((2, 0)) * 4 + 2, 100_000
    landed = [shared._table.draw(pair, u)[0] for u in np.random.default_rng(0).random(draws)]
    expected = listed.to_arrays().P.toarray()[pair, : listed.n_states]
    assert_allclose(np.bincount(landed, minlength=listed.n_states) / draws, expected, atol=0.004)


@pytest.mark.parametrize("gamma", [0.9, 1])
def test_a_sweep_is_scored_exactly(both, gamma):
    listed, shared = both
    options = {"runs": 1, "steps": 3000, "keep_tables": True, "metrics": ["policy_value"], "seed": 0}
    result = rl.sweep(rl.QLearning(gamma=gamma), shared, **options)
    policy, horizon = result.tables.reshape(-1, 4).argmax(1), 7 if gamma == 1 else None
    exact = rl.evaluate(listed, policy, gamma, horizon=horizon).start_value
    assert result.mean("policy_value").ravel()[-1] == pytest.approx(exact)


def test_it_is_saved_and_pickled_small(both, tmp_path):
    both[1].save(tmp_path / "grid.rl")
    for copy in rl.load(tmp_path / "grid.rl"), pickle.loads(pickle.dumps(both[1])):
        assert copy.fingerprint == both[1].fingerprint
        assert_alike([rl.solve(mdp, 0.9) for mdp in (copy, both[0])], "q")


def test_a_large_map_takes_memory_in_proportion_to_its_cells():
    grid = rl.envs.GridWorld(["." * 300] * 299 + ["C" * 299 + "G"], cliffs="C")
    assert len(grid._rows.reward) == 4 * 300 * 300
    assert rl.QLearning(gamma=1, seed=0).learn(grid, steps=10_000).steps == 10_000
