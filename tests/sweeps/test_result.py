import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sweep_helpers import assert_same_result

import pyrltab as rl
from pyrltab.io import archive
from pyrltab.schedules import Linear

CLIFF = rl.envs.CliffWalking()
AGENTS = {"Q": rl.QLearning(gamma=1), "<b>SARSA</b>": rl.Sarsa(gamma=1)}
GRID = {"alpha": [0.01, 0.1 + 0.2], "epsilon": [0.5, Linear(0.2, 0, 100)]}


def study(**options):
    return rl.sweep(
        AGENTS, CLIFF, grid=GRID, runs=12, episodes=30, metrics=("return", "length"), seed=0, **options
    )


@pytest.fixture(scope="module")
def result():
    return study(keep_tables=True)


def test_bands_are_students_intervals(result):
    curves = result.curves["length"]
    for summary, sample in (
        (result.summary("length", confidence=0.9), np.moveaxis(curves, -2, -1)),
        (result.score("length", confidence=0.9), curves.mean(axis=-1)),
        (result.score("length", over="last", confidence=0.9), curves[..., -1]),
    ):
        expected = stats.t.interval(0.9, 11, sample.mean(axis=-1), stats.sem(sample, axis=-1))
        np.testing.assert_allclose((summary.low, summary.high), expected)


def test_bins_without_an_episode_are_left_out_and_one_run_has_no_band():
    result = rl.sweep(AGENTS["Q"], CLIFF, runs=1, steps=500, seed=0)
    summary = result.summary()
    np.testing.assert_array_equal(summary.mean, result.curves["return"][0])
    assert (summary.n == ~np.isnan(summary.mean)).all()
    assert np.isnan(summary.low).all()


def test_the_best_setting_has_the_highest_return_or_the_shortest_episodes(result):
    for metric, pick in (("return", np.argmax), ("length", np.argmin)):
        index = np.unravel_index(pick(result.curves[metric].mean(axis=(-1, -2))), result.shape)
        assert result.best(metric) == result.setting(index)
    assert result.best()["alpha"] == pytest.approx(0.3)


def test_select_drops_axes(result):
    for whole in (result, study(keep_curves=False)):
        part = whole.select(epsilon=Linear(0.2, 0, 100), alpha=0.3)
        assert list(part.axes) == ["agent"]
        np.testing.assert_array_equal(part.mean("length"), result.mean("length")[:, 1, 1])
    with pytest.raises(ValueError, match="no alpha=0.7"):
        result.select(alpha=0.7)
    with pytest.raises(ValueError, match="measured 'return', 'length'"):
        result.mean("regret")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_tidy_tables_suit_data_frames(result, frame):
    assert [len(frame(result.to_columns(by))) for by in ("setting", "point", "run")] == [16, 480, 2880]


def test_the_tidy_tables_agree_with_each_other(result):
    runs, keys = pd.DataFrame(result.to_columns("run")), ["agent", "alpha", "epsilon", "episodes"]
    points = pd.DataFrame(result.to_columns()).query("metric == 'length'").set_index(keys).sort_index()
    np.testing.assert_allclose(points[["mean", "std"]], runs.groupby(keys)["length"].agg(["mean", "std"]))
    one = runs.query("agent == 'Q' and alpha == 0.01 and epsilon == '0.5' and run == 5")
    assert one["return"].tolist() == result.curves["return"][0, 0, 0, 5].tolist()
    assert set(one["seed"]) == {result.seeds[5]}


def test_a_notebook_shows_names_as_text(result):
    html = result._repr_html_()
    assert html.count("<tr>") == 9
    assert "&lt;b&gt;SARSA" in html
    assert "<b>" not in html


def test_bias_and_variance_of_one_step_from_a_wrong_start():
    """After k steps of size 1/2 from 0, the bias is -mean / 2^k and the variance (1 - 4^-k) / 3."""
    env, k = rl.envs.Bandit(means=[2.0], episodic=True), np.arange(1, 4)
    result = rl.sweep(
        rl.TD(gamma=1, alpha=0.5), env, runs=40_000, episodes=3, metrics="estimate", keep_tables=True, seed=0
    )
    by_point, by_state = result.bias_variance(2.0), result.bias_variance([2.0])
    assert (abs(by_point.bias + 2 / 2**k) < 4 * by_point.bias_error).all()
    np.testing.assert_allclose(by_point.variance, (1 - 0.25**k) / 3, rtol=0.03)
    np.testing.assert_allclose(by_point.mse, ((result.curves["estimate"] - 2) ** 2).mean(axis=0))
    np.testing.assert_allclose(np.ravel(by_state), np.array(by_point)[:, -1])
    with pytest.raises(ValueError, match="shape"):
        result.bias_variance([1.0, 2.0])


@pytest.mark.parametrize("options", [{"keep_tables": True}, {"keep_curves": False}])
def test_results_save_load_and_pickle(tmp_path, options):
    result = study(**options)
    result.save(tmp_path / "result")
    assert_same_result(rl.load(tmp_path / "result"), result)
    assert_same_result(pickle.loads(pickle.dumps(result)), result)


def test_a_grid_value_that_cannot_be_saved_is_described(tmp_path):
    rl.sweep(rl.TD(gamma=0.9), CLIFF, grid={"policy": [None, rl.solve(CLIFF, 0.9)]}, runs=1, steps=5).save(
        tmp_path / "r"
    )
    assert rl.load(tmp_path / "r").axes["policy"][1].startswith("Solution(")


def test_a_file_that_does_not_hold_together_is_refused(result, tmp_path):
    result.save(path := tmp_path / "result")
    kind, meta, arrays, _ = archive.read(path)
    archive.write(path, kind, meta, arrays | {"length": arrays["length"][..., 1:]})
    with pytest.raises(ValueError, match="length has the wrong shape"):
        rl.load(path)


def wait_or_leave():
    """Waiting costs 1 and never ends. Leaving pays 5 and ends."""
    outcomes = {"wait": [(1.0, 0, -1, False)], "leave": [(1.0, 0, 5, True)]}
    return rl.MDP.from_function(lambda state, action: outcomes[action], start=0, actions=list(outcomes))


def test_a_continuing_table_is_judged_by_reward_unless_told_otherwise():
    bandit, agent = rl.envs.Bandit(2, means=[0, 10]), rl.QLearning(gamma=0, initial=20)
    request = {"grid": {"epsilon": [1, 0]}, "runs": 4, "steps": 200, "seed": 0}
    result = rl.sweep(agent, bandit, **request)
    assert result.metrics == ("reward", "return")
    assert result.best() == {"epsilon": 0}
    assert "no episode ended" in repr(result)
    assert rl.sweep(agent, bandit, max_steps=10, **request).metrics == ("return",)
    for ask in result.best, result.plot:
        with pytest.raises(ValueError, match="no episode ended.*'reward'"):
            ask("return")


def test_a_setting_is_not_best_on_the_strength_of_its_lucky_runs():
    # In two steps, the first setting waits once and then leaves for a return of 4. The second acts at
    # random: a quarter of its runs never leave, and the rest average more than 4.
    steady = rl.QLearning(gamma=0, alpha=1, epsilon=0, initial=[[1, 0]])
    agents = {"steady": steady, "erratic": rl.QLearning(gamma=0, epsilon=1)}
    result = rl.sweep(agents, wait_or_leave(), runs=64, steps=2, seed=0)
    score = result.score()
    assert score.mean[0] == 4 < score.mean[1]
    assert result.best() == {"agent": "steady"}
    assert f"({score.n[1]} of the runs)" in repr(result)


@pytest.mark.parametrize("metric", ["regret", "policy_value", "rms_error"])
def test_gammas_are_not_ranked_by_what_gamma_scales(metric):
    grid = {"gamma": [0.5, 0.99], "alpha": [0.5]}
    result = rl.sweep(AGENTS["Q"], CLIFF, grid=grid, runs=2, episodes=2, metrics=metric, seed=0)
    with pytest.raises(ValueError, match="own scale"):
        result.best()
    assert result.select(gamma=0.5).best() == {"alpha": 0.5}


def test_a_tie_that_says_nothing_has_no_best():
    request = {"grid": {"alpha": [1e-4, 0.1]}, "runs": 4, "episodes": 20, "seed": 0}
    predicted = rl.sweep(rl.TD(gamma=1), rl.envs.RandomWalk(5), metrics=["return", "rms_error"], **request)
    with pytest.raises(ValueError, match="same in every setting"):
        predicted.best()
    assert predicted.best("rms_error") == {"alpha": 0.1}
    with pytest.raises(ValueError, match="never end"):
        rl.sweep(AGENTS["Q"], CLIFF, metrics="regret", **request).best()
