"""Each example, run small, reaches the conclusion that the book draws from its figure."""

import io
import runpy
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest

import pyrltab as rl

EXAMPLES = Path(__file__).parents[2] / "examples"
matplotlib.use("agg")


def run(name, **small):
    example = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    outcome = example["experiment"](**small)
    figure = example["draw"](outcome)
    figure.set_layout_engine("none")
    figure.savefig(io.BytesIO(), dpi=20)
    plt.close(figure)
    return outcome


def test_every_example_is_tested_and_shown():
    page = (EXAMPLES.parent / "docs" / "gallery.md").read_text()
    for name in {path.stem for path in EXAMPLES.glob("*.py")} - {"gallery"}:
        assert f"test_{name}" in globals()
        assert f"images/gallery/{name}.png" in page


def test_bandit_testbed():
    results = run("bandit_testbed", runs=400)
    late = results.pop("curves").mean("optimal_action")[:, -100:].mean(axis=1)
    assert late[0] > 0.72 > late[1] > 0.45 > late[2]
    epsilon, ucb, gradient, optimistic = (result.score().mean for result in results.values())
    assert ucb.max() > gradient.max() > max(gradient[0], gradient[-1]) + 0.1
    assert ucb.max() > optimistic.max() > epsilon.max() > max(epsilon[0], epsilon[-1])


def test_blackjack_prediction():
    env = rl.envs.Blackjack()
    exact = rl.evaluate(env, env.policy_from(lambda total, *_: total < 20), 1).v
    early, late = (
        [env.surface(abs(values - exact), ace).mean() for ace in (True, False)]
        for values in run("blackjack_prediction").values()
    )
    assert early[0] > early[1]  # a usable ace is rare
    assert max(late) < 0.04


def test_blackjack_control():
    agent, env = run("blackjack_control", episodes=2_000_000), rl.envs.Blackjack()
    best = rl.solve(env, 1)
    assert (best.v - best.q[np.arange(env.n_states), agent.policy]).max() < 0.03


def test_blackjack_importance():
    ordinary, weighted = run("blackjack_importance").bias_variance(-0.27720419).mse
    assert weighted[:5].mean() < ordinary[:5].mean() / 2
    assert max(weighted[-1], ordinary[-1]) < 0.003


def test_random_walk():
    results = run("random_walk", runs=30)
    assert results["TD"].score().mean.max() < results["MC"].score().mean.min()
    td, monte_carlo = results["batch"].mean()
    assert (td < monte_carlo)[10:].all()


def test_driving_home():
    changes = run("driving_home")
    assert changes["Monte Carlo"].tolist() == [43 - 30, 38 - 35, 23 - 15, 13 - 10, 0, 0]
    assert changes["TD"].tolist() == [10, -5, 5, 3, 0, 0]


def test_windy_gridworld():
    _, history = run("windy_gridworld")
    assert history.episodes > 120
    assert 15 <= np.median(history.lengths[-30:]) < 25 < history.lengths[:10].mean()


def test_cliff_walking():
    result = run("cliff_walking", runs=64)
    sarsa, q_learning = result.mean()[:, -200:].mean(axis=1)
    assert sarsa > q_learning + 15
    greedy = [
        rl.evaluate(rl.envs.CliffWalking(), q.argmax(axis=1), 1).start_value
        for q in result.tables.mean(axis=1)
    ]
    assert greedy[0] < -14
    assert greedy[1] == pytest.approx(-13)


def test_cliff_step_sizes():
    results = run("cliff_step_sizes", runs=200, late_episodes=3000)
    for result in results.values():
        sarsa, q_learning, expected = result.score().mean
        assert (expected > np.maximum(sarsa, q_learning)).all()
    assert sarsa[-1] < q_learning[-1] < sarsa[2]


def test_maximization_bias():
    single, double = run("maximization_bias", runs=1000).mean() - 1
    assert single.max() > 0.85 > 0.6 > double.max()
    assert 0.05 < double[-50:].mean() < 0.1 < single[-50:].mean()


def test_n_step_td():
    assert run("n_step_td", runs=30).best()["n"] in (2, 4, 8)


def test_lambda_methods():
    result = run("lambda_methods", runs=20)
    assert all(0 < result.select(agent=name).best()["lam"] < 0.95 for name in result.axes["agent"])
    forward, accumulating, true_online = result.select(lam=0.95, alpha=1.0).score().mean
    assert accumulating > 10
    assert max(forward, true_online) < 0.8


def test_dyna_maze():
    none, few, many = run("dyna_maze").mean()[:, 1:10].mean(axis=1)
    assert none > 5 * few > 5 * many


def test_changing_maze():
    blocking, shortcut = run("changing_maze", runs=20).values()
    assert blocking["Dyna-Q+"][-1] > 1.3 * blocking["Dyna-Q"][-1]
    plus, plain = (line[-1] - line[-1001] for line in shortcut.values())
    assert plus > 1000 / 16 > plain  # the long way round takes 16 steps


def test_gambler():
    final = run("gambler")[None]
    assert final.v[[25, 50, 75]] == pytest.approx([0.16, 0.4, 0.64])
    assert final.best_actions(64) == [11, 14, 36]


def test_car_rental():
    _, solution = run("car_rental")
    assert solution.value((20, 20)) == pytest.approx(636.990, abs=1e-3)
    assert (solution.action((20, 0)), solution.action((0, 20))) == (5, -4)


def test_bias_and_variance():
    _, parts = run("bias_and_variance", runs=200)
    bias, variance, error = parts.values()
    assert bias[0] > 10 * bias[-1]
    assert (np.diff(variance) > 0).all()
    assert error.min() < min(error[0], error[-1]) / 3


def test_state_aggregation():
    learned, study = run("state_aggregation", episodes=40_000, runs=10)
    assert learned["Monte Carlo"][800] > learned["TD"][800] + 0.1 > 0.3
    assert study.best()["n"] in (2, 4, 8)


def test_bases():
    powers, cosines, tiles = (result.mean()[:, -5:].mean(axis=1) for result in run("bases", runs=2).values())
    assert cosines.max() < 0.1 < powers.min()
    assert tiles[1] < 0.1 < tiles[0]


def test_monte_carlo_beside_td():
    on_policy, errors, off_policy = run("monte_carlo_beside_td", runs=6, episodes=4000, lambdas=3)
    (monte_carlo, td), early = on_policy.mean(), on_policy.x < 100
    assert (td < monte_carlo)[early].all()
    assert errors[-1] < monte_carlo[-1] < 0.8 * td[-1]
    assert td[-1] == pytest.approx(errors[0], abs=0.02)
    assert off_policy.mean()[0, -1] > 100 * off_policy.mean()[1, -1]


def test_mountain_car():
    costs, curves = run("mountain_car", runs=10)
    assert 100 < costs[9000].max() < 135
    early, late = curves.mean()[:, :50].mean(axis=1), curves.mean()[:, -50:].mean(axis=1)
    assert early[0] > early[1] > early[2] > 150 > late.max()


def test_mountain_car_traces():
    best = np.nanmin(run("mountain_car_traces", runs=6, alphas=4).score().mean, axis=1)
    assert best[3:5].max() < 0.85 * best[0]


def test_baird():
    td, tdc = run("baird").values()
    assert td[-1].max() > 200 > 10 * np.abs(tdc).max()


def test_short_corridor():
    helped, plain = run("short_corridor", runs=30)["baseline"].curves["return"]
    assert np.median(helped[:, 10:20]) > -13 > -25 > np.median(plain[:, 5:10])
    assert np.median(plain[:, -10:]) > -13


def test_self_play():
    gains = run("self_play", runs=2, points=2).curves["exploitability"]
    assert gains[..., 0].sum() > 0
    assert not gains[..., -1].any()


def test_pricing():
    """Calvano et al. report a gain of 0.849 with a deviation of 0.112, and 64% of cycles of one period."""
    found = run("pricing", runs=48)
    assert found["gains"].mean() == pytest.approx(0.849, abs=3 * 0.112 / 48**0.5)
    assert (found["lengths"] == 1).mean() == pytest.approx(0.64, abs=0.2)
    rival = found["prices"][:, 1]
    assert rival[2] < rival[0] - 0.15 < rival[-1] - 0.1


def test_gradient_bandit():
    with_baseline, without = run("gradient_bandit", runs=200).mean()[..., -1]
    assert with_baseline[0] > with_baseline[1] > without[0] > without[1]


def test_regret():
    arms, drifting, river = (result.score().mean for result in run("regret", runs=20).values())
    assert arms[0] > arms[1] > arms[2]
    assert drifting[0] > 1.3 * drifting[1]
    assert river[0] > 30 * river[1:].max()


def test_parameter_recovery():
    truth, fit = run("parameter_recovery", subjects=40)
    for name, values in truth.items():
        assert np.mean(abs(fit.params[name] - values) < 2 * fit.standard_errors[name]) > 0.8
        assert np.median(abs(fit.params[name] - values)) < 0.1
