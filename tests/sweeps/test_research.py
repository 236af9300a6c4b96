"""Several environments, keys that only some take, early stops, own metrics and curves from elsewhere."""

import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from catalogue import assert_same_bits
from scipy import stats
from sweep_helpers import Corridor
from user_rules import MyQ, largest

import pyrltab as rl

CLIFF = rl.envs.CliffWalking(max_steps=50)
AGENTS = {
    "Q": rl.QLearning(gamma=0.9),
    "traces": rl.QLambda(gamma=0.9),
    "any": rl.Sarsa(gamma=0.9, states="any"),
}
ENVS = {"cliff": rl.envs.CliffWalking, "corridor": Corridor(), "bandit": rl.envs.Bandit}
GRID = {"lam": [0.2, 0.8], "slip": [0.0, 0.1, 0.2], "alpha": [0.1, 0.5]}
REQUEST = {"grid": GRID, "runs": 3, "episodes": 4, "max_steps": 20, "seed": 0}


@pytest.fixture(scope="module")
def result():
    return rl.sweep(AGENTS, ENVS, **REQUEST, metrics=["return", largest])


def test_each_cell_of_the_grid_is_a_single_agent_in_its_environment(result):
    assert list(result.axes) == ["agent", "env", "lam", "slip", "alpha"]
    seed = int(result.seeds[2])
    for index in np.ndindex(result.shape):
        setting = result.setting(index)
        agent, name = AGENTS[setting.pop("agent")], setting.pop("env")
        assert ("lam" in setting, "slip" in setting) == (index[0] == 1, name == "cliff")
        if name == "cliff":
            env = rl.envs.CliffWalking(slip=setting.pop("slip"))
        else:
            env = Corridor() if name == "corridor" else rl.envs.Bandit(seed=seed)
        single = agent.fresh(**setting, seed=seed)
        assert_same_bits(
            result.curves["return"][index][2], single.learn(env, episodes=4, max_steps=20).returns
        )
        assert result.curves["largest"][index][2, -1] == single.q.max()


def test_a_repeated_setting_counts_once(result, tmp_path):
    distinct = (1 + 2 + 1) * (3 + 1 + 1) * 2
    result.save(tmp_path / "file")
    for one in result, rl.load(tmp_path / "file"):
        columns = one.to_columns("run")
        assert len(columns["run"]) == distinct * 3 * 4
        assert np.isnan(columns["lam"][columns["agent"] == "Q"]).all()
        assert f"{distinct} settings" in repr(one)
    assert result.select(env="bandit").steps == 4 * 2 * 3 * result.run_steps[0, 2, 0, 0, 0, 0]
    narrow = result.select(env="cliff", slip=0.1, alpha=0.5)
    labels = [line.get_label() for line in narrow.plot().lines]
    assert labels == ["Q", "traces, lam=0.2", "traces, lam=0.8", "any"]
    flat = rl.plots.parameter_study(narrow, "lam").lines[0].get_ydata()
    assert flat.tolist() == [narrow.score().mean[0, 0]] * 2


def test_best_stays_within_one_environment(result):
    for narrow, axis in (result, "env"), (result.select(env="cliff"), "slip"):
        with pytest.raises(ValueError, match=f"select one {axis} first"):
            narrow.best()
    corridor = result.select(env="corridor")
    assert "slip" not in corridor.best()
    with pytest.raises(ValueError, match="maximize="):
        corridor.best("largest")
    means = corridor.score("largest").mean
    assert corridor.best("largest", maximize=False) == corridor.setting(
        np.unravel_index(means.argmin(), means.shape)
    )


def test_processes_checkpoints_and_running_statistics_agree(result, tmp_path):
    request = REQUEST | {
        "metrics": ["return", largest],
        "keep_curves": False,
        "checkpoint": tmp_path / "file",
    }
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        remote = rl.sweep(AGENTS, ENVS, **request, executor=pool)
    for other in remote, rl.sweep(AGENTS, ENVS, **request):
        assert_same_bits(other.mean("largest"), result.mean("largest"))
    with pytest.raises(ValueError, match="environment"):
        rl.sweep(AGENTS, ENVS | {"corridor": Corridor(prize=2)}, **request)
    with pytest.raises(ValueError, match="own rules or metrics"):
        rl.sweep(AGENTS, ENVS, **request | {"metrics": ["return", {"largest": lambda q: q.min()}]})


@pytest.mark.parametrize(
    ("env", "grid", "expected"),
    [
        (rl.envs.RandomWalk, {"env.n": [3, 7]}, [3, 7]),
        (rl.envs.RandomWalk, {"env.n": [3], "agent.n": [1, 2]}, [3, 3]),
        (lambda size: rl.envs.RandomWalk(size), {"size": [3, 7]}, [3, 7]),
        (lambda seed, size: rl.envs.RandomWalk(size), {"size": [3, 7]}, [3, 7]),
        (lambda seed, n=5: rl.envs.RandomWalk(n), {"n": [3, 7]}, [5, 5]),
        (lambda **options: rl.envs.RandomWalk(**options), {"env.n": [3, 7]}, [3, 7]),
        ("FrozenLake-v1", {"map_name": ["4x4", "8x8"]}, [11, 53]),
    ],
)
def test_who_takes_a_key(env, grid, expected):
    metric = {"acting": lambda v, env: (~env.terminal).sum()}
    result = rl.sweep(rl.NStepTD(gamma=1), env, grid=grid, runs=1, steps=1, metrics=metric)
    assert result.mean().ravel().tolist() == expected


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"env": rl.envs.RandomWalk, "grid": {"n": [3]}}, "'agent.n' or 'env.n'"),
        ({"grid": {"slip": [0.1]}}, "no hyperparameter 'slip'.*pass its class"),
        ({"grid": {"n": [1], "agent.n": [2]}}, "twice"),
        ({"env": rl.envs.CliffWalking, "grid": {"slip": [0, 7]}}, "with slip=7"),
        ({"env": {}}, "environments is empty"),
        ({"env": {"a": CLIFF, "b": gym.make("Taxi-v4")}, "keep_tables": True}, "one size"),
        ({"metrics": lambda q: 0}, "a name of its own"),
        ({"metrics": {"return": largest}}, "a name of its own"),
        ({"metrics": {"row": lambda q: q[0]}}, "'row' must return one number"),
        ({"agent": rl.TD(gamma=1), "stop_when_stable": 5}, "prediction agent"),
    ],
)
def test_bad_requests(changes, words):
    with pytest.raises((TypeError, ValueError), match=words):
        rl.sweep(**{"agent": rl.NStepSarsa(gamma=1), "env": CLIFF, "runs": 2, "steps": 5} | changes)


def test_a_metric_sees_each_runs_table_in_lanes_and_its_error_stops_the_sweep():
    agent = rl.DoubleQLearning(gamma=0.9)
    result = rl.sweep(agent, CLIFF, runs=70, steps=300, points=3, metrics={"total": np.sum}, seed=0)
    single = agent.fresh(seed=int(result.seeds[40]))
    assert result.curves["total"][40].tolist() == [
        single.learn(CLIFF, steps=100) and single.q.sum() for _ in range(3)
    ]
    with pytest.raises(ZeroDivisionError, match="in the metric 'bad'"):
        rl.sweep(agent, CLIFF, runs=70, steps=10**9, points=[1], metrics={"bad": lambda q: 1 / 0})


@pytest.mark.parametrize("kind", [rl.QLearning, rl.QLambda, MyQ])
@pytest.mark.parametrize("budget", [{"steps": 3000}, {"episodes": 500}], ids=str)
def test_a_run_stops_where_learn_does(kind, budget):
    env, agent = rl.envs.GridWorld4x4(), kind(gamma=0.9, alpha=1)
    metrics = ("reward", "return", "regret", largest)
    result = rl.sweep(
        agent, env, runs=20, stop_when_stable=200, metrics=metrics, keep_tables=True, seed=0, **budget
    )
    histories = []
    for run, seed in enumerate(result.seeds.tolist()):
        single = agent.fresh(seed=seed)
        histories.append(history := single.learn(env, stop_when_stable=200, **budget))
        assert (result.stopped[run], result.run_steps[run]) == (history.stopped == "stable", history.steps)
        assert_same_bits(result.tables[run], single.q)
        assert result.curves["largest"][run, -1] == single.q.max()
    assert result.stopped.any()
    assert np.isnan(result.curves["reward"][result.run_steps.argmin(), -1])
    assert (result.summary("regret").n == 20).all()
    assert result.score("return").mean == pytest.approx(np.mean([each.returns.mean() for each in histories]))
    assert result.score("reward").mean == pytest.approx(np.mean([each.mean_reward for each in histories]))
    with pytest.raises(ValueError, match="stopped at different times"):
        result.best("return")


def test_curves_from_elsewhere_get_students_interval(tmp_path):
    random = np.random.default_rng(0)
    curves = {"few": random.normal(5, 1, (4, 6)), "many": random.normal(0, 1, (30, 6)).tolist()}
    rl.SweepResult.from_curves(curves, metric="loss $", x=range(10, 70, 10), unit="steps").save(
        tmp_path / "file"
    )
    result = rl.load(tmp_path / "file")
    for at, rows in enumerate(curves.values()):
        low, _ = stats.ttest_1samp(rows, 0).confidence_interval()
        np.testing.assert_allclose(result.summary().low[at], low)
    assert result.best(maximize=True) == {"agent": "few"}
    assert len(result.to_columns("run")["run"]) == 34 * 6
    assert result.plot().lines[0].get_xdata().tolist() == [10, 20, 30, 40, 50, 60]
    assert rl.SweepResult.from_curves(curves["few"]).score().mean == pytest.approx(curves["few"].mean())
    for bad in [1, 2], {"a": [[1]], "b": [[1, 2]]}, {}:
        with pytest.raises(ValueError, match="runs, points"):
            rl.SweepResult.from_curves(bad)


def test_a_grid_over_epsilon_keeps_another_agents_explorer():
    greedy = rl.QLearning(gamma=0.9)
    agents, cliff = {"e": greedy, "ucb": greedy.fresh(explore=rl.UCB(2))}, rl.envs.CliffWalking()
    options = {"runs": 3, "episodes": 10, "seed": 1}
    both = rl.sweep(agents, cliff, grid={"epsilon": [0.1, 0.3], "c": [1, 2]}, **options)
    alone = rl.sweep(agents["ucb"], cliff, **options)
    assert both.select(agent="ucb", epsilon=0.3, c=2).score().mean == alone.score().mean


def test_an_axis_named_like_a_statistic_keeps_its_column():
    result = rl.sweep(
        rl.QLearning(gamma=0), rl.envs.Bandit, grid={"std": [0.5, 2]}, runs=3, steps=9, metrics="reward"
    )
    assert result.to_columns("setting")["grid.std"].tolist() == [0.5, 2]


def test_the_seed_goes_only_where_it_is_asked_for():
    run = functools.partial(rl.sweep, rl.QLearning(gamma=0.9), runs=2, episodes=3, seed=0)
    with pytest.raises(TypeError, match="must take the run's seed"):
        run(lambda left=-1.0: rl.envs.RandomWalk(5, left_reward=left))
    with pytest.raises(TypeError, match="also needs 'size'"):
        run(lambda size, slip: rl.envs.CliffWalking(slip=slip), grid={"slip": [0]})
    made = run(rl.envs.CliffWalking(slip=0.1)).score().mean
    assert run(functools.partial(rl.envs.CliffWalking, slip=0.1)).score().mean == made
    envs = {"cliff": rl.envs.CliffWalking, "maze": rl.envs.DynaMaze}
    assert run(envs, grid={"slip": [0.1]}).select(env="cliff", slip=0.1).score().mean == made


def test_a_metric_finds_the_rows_of_a_table_that_grows():
    agents = {"fixed": rl.QLearning(gamma=0.9), "grows": rl.QLearning(gamma=0.9, states="any")}
    run = functools.partial(rl.sweep, agents, rl.envs.CliffWalking(), runs=2, episodes=20, seed=0)
    with pytest.raises(TypeError, match="a parameter called states"):
        run(metrics={"start": lambda q, env: q[env.start.argmax()].max()})
    fixed, grows = run(metrics={"start": lambda q, states: q[states.index((3, 0))].max()}).score().mean
    assert fixed == grows < -1


def test_curves_from_elsewhere_may_start_at_0_and_must_share_their_points():
    result = rl.SweepResult.from_curves({"a": [[9, 1, 3]], "b": [[9, np.nan, 5]]}, x=[0, 10, 20])
    assert result.score().mean[0] == 2
    with pytest.raises(ValueError, match="measured at different points"):
        result.best()
