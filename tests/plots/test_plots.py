import io

import gymnasium
import numpy as np
import pytest
from matplotlib.figure import Figure

import pyrltab as rl

CLIFF = rl.envs.CliffWalking()
AGENTS = {"_costs $5 or $\\x": rl.QLearning(gamma=1), "SARSA": rl.Sarsa(gamma=1)}


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="svg")


@pytest.fixture(scope="module")
def result():
    return rl.sweep(AGENTS, CLIFF, grid={"alpha": [0.5, 0.1, 0.3]}, runs=5, episodes=8, seed=0)


def test_learning_curves_show_means_bands_and_names_as_text(result, ax):
    assert result.plot(ax=ax) is ax
    summary = result.summary()
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], summary.mean.reshape(6, 8))
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == (summary.low[0, 0].min(), summary.high[0, 0].max())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("episodes", "return per episode")
    assert len(ax.get_legend().get_texts()) == len({line.get_color() for line in ax.lines}) == 6


def test_a_parameter_study_has_a_sorted_line_for_each_other_setting(result, ax):
    rl.plots.parameter_study(result, ax=ax, confidence=None)
    assert ax.lines[1].get_xdata().tolist() == [0.1, 0.3, 0.5]
    np.testing.assert_allclose(
        ax.lines[1].get_ydata(), result.curves["return"][1, [1, 2, 0]].mean(axis=(1, 2))
    )
    assert not ax.collections


def test_a_parameter_study_takes_values_that_are_not_numbers(result, ax):
    rl.plots.parameter_study(result, "agent", ax=ax)
    assert len(ax.lines) == 3
    assert ax.get_xticklabels()[1].get_text() == "SARSA"


def test_divergence_shows(ax):
    with pytest.warns(rl.DivergenceWarning):
        result = rl.sweep(
            rl.TDLambda(gamma=1, lam=1),
            rl.envs.RandomWalk(19),
            grid={"alpha": [0.01, 1]},
            runs=40,
            episodes=10,
            seed=0,
        )
    (line,) = rl.plots.parameter_study(result, ax=ax).lines
    assert np.isnan(line.get_ydata()).tolist() == [False, True]
    assert line.get_label() == f"{len(result.failures)} runs diverged"


def test_a_long_history_is_binned(ax):
    history = rl.Sarsa(gamma=1, seed=0).learn(CLIFF, episodes=2500)
    x, y = history.plot(ax=ax).lines[0].get_data()
    assert (x[0], x[-1], y[-1]) == (3, 2500, history.returns[-1])
    assert y[0] == pytest.approx(history.returns[:3].mean())


def test_a_value_map_points_along_the_policy(ax):
    solution = rl.solve(CLIFF, 1)
    rl.plots.value_map(CLIFF, solution, solution, ax=ax)
    picture, arrows = ax.images[0].get_array(), ax.collections[0]
    assert picture[3, 0] == pytest.approx(-13)
    assert picture.mask[3, 1:].all()
    pointing = {
        (y, x): (np.sign(v), np.sign(u))
        for x, y, u, v in zip(arrows.X, arrows.Y, arrows.U, arrows.V, strict=True)
    }
    assert (pointing[3, 0], pointing[2, 0], pointing[2, 11]) == ((-1, 0), (0, 1), (1, 0))


def test_other_tables_need_a_shape_and_moves(ax):
    lake = rl.MDP.from_gymnasium("FrozenLake-v1")
    solution = rl.solve(lake, 0.9)
    with pytest.raises(ValueError, match="shape="):
        rl.plots.value_map(lake, solution, ax=ax)
    with pytest.raises(ValueError, match="moves="):
        rl.plots.value_map(lake, solution, solution, ax=ax, shape=(4, 4))
    rl.plots.value_map(
        lake, solution.v, solution, ax=ax, shape=(4, 4), moves=[(0, -1), (1, 0), (0, 1), (-1, 0)]
    )
    assert len(ax.collections[0].X) == 11


def test_blackjack_pictures(ax):
    env = rl.envs.Blackjack()
    rl.plots.blackjack_policy(env, env.policy_from(lambda total, *_: total < 20), False, ax=ax)
    assert ax.collections[0].get_array().reshape(10, 10)[:, 0].tolist() == [1] * 8 + [0] * 2
    with pytest.raises(TypeError, match="3d"):
        rl.plots.blackjack_surface(env, rl.solve(env, 1), True, ax=ax)
    solid = rl.plots.blackjack_surface(env, rl.solve(env, 1), True, ax=Figure().add_subplot(projection="3d"))
    assert (solid.get_title(), solid.get_zlabel()) == ("usable ace", "value")


def test_a_graph_has_each_state_and_outcome(ax):
    rl.plots.mdp_graph(rl.envs.RandomWalk(3), ax=ax)
    assert (len(ax.patches), len(ax.lines)) == (5, 6)
    assert {"p=0.5", "p=0.5 r=1", "p=0.5 r=-1"} < {text.get_text() for text in ax.texts}
    with pytest.raises(ValueError, match="limit is 30"):
        rl.plots.mdp_graph(CLIFF, ax=ax)


def test_short_style_keywords_replace_the_defaults(ax):
    agent = rl.QLearning(gamma=1, seed=0)
    result = rl.sweep(agent, CLIFF, grid={"alpha": [0.5]}, runs=2, episodes=3)
    history, style = agent.learn(CLIFF, episodes=3), {"c": "red", "lw": 4, "ms": 9}
    history.plot("length", ax, **style)
    result.plot(ax=ax, **style)
    rl.plots.parameter_study(result, ax=ax, **style)
    looks = [(line.get_color(), line.get_linewidth(), line.get_markersize()) for line in ax.lines]
    assert looks == [("red", 4, 9)] * 3
    assert np.array_equal(ax.lines[0].get_ydata(), history.lengths)


@pytest.mark.parametrize("name", ["FrozenLake8x8-v1", "CliffWalking-v1"])
def test_arrows_on_gymnasiums_grids_point_where_the_action_leads(ax, name):
    env = gymnasium.make(name, is_slippery=False)
    solution = rl.solve(env, 0.9)
    rl.plots.value_map(env, solution, solution, ax=ax)
    arrows, width = ax.collections[0], ax.images[0].get_array().shape[1]
    states = (arrows.Y * width + arrows.X).astype(int)
    reached = [env.unwrapped.P[state][solution.policy[state]][0][1] for state in states]
    pointed_at = states + np.sign(arrows.V) * width + np.sign(arrows.U)
    assert len(states) > 30
    assert pointed_at.tolist() == reached


def test_an_improvement_shows_each_change_and_its_rows(ax):
    rows = {
        "state": ["$x$"] * 100,
        "action": ["_a"] * 25 + ["b"] * 75,
        "reward": [1, 2, 3, 2, 2] * 5 + [0] * 75,
    }
    log = rl.Experience.from_table(rows, episode=False, ends="terminated")
    rl.improve(log, 1).plot(ax)
    assert [bar.get_width() for bar in ax.patches] == [0.25, 0.75]
    assert [text.get_text() for text in ax.texts] == ["25 of 100 rows"]
    assert ax.get_yticklabels()[0].get_text() == r"\$x\$: _a"
    ax.clear()
    assert "nothing better" in rl.improve(log.episodes[30:], 1).plot(ax).get_title()
