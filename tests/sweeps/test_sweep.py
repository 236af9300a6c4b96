import _thread
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from catalogue import assert_same_bits, random_task, table
from sweep_helpers import Corridor, LonelyCorridor, assert_same_result

import pyrltab as rl
from pyrltab import _resources
from pyrltab.schedules import Linear
from pyrltab.sweeps import runner

CLIFF = rl.envs.CliffWalking()
AGENT = rl.QLearning(gamma=0.9)


def test_every_cell_of_a_grid_is_the_single_agent_with_that_setting_and_seed():
    agents = {"n-step": rl.NStepSarsa(gamma=0.9), "tree": rl.TreeBackup(gamma=0.8)}
    grid = {"n": np.array([1, 3]), "alpha": [0.3, Linear(1, 0.1, 50), None]}
    result = rl.sweep(
        agents, CLIFF, grid=grid, runs=3, episodes=4, metrics=("return", "length"), keep_tables=True
    )
    assert result.curves["return"].shape == (2, 2, 3, 3, 4)
    for *index, run in np.ndindex(result.diverged.shape):
        setting = result.setting(index)
        single = agents[setting.pop("agent")].fresh(**setting, seed=int(result.seeds[run]))
        history = single.learn(CLIFF, episodes=4)
        assert_same_bits(result.tables[*index, run], single.q)
        assert result.curves["return"][*index, run].tolist() == history.returns.tolist()
        assert result.run_steps[*index, run] == history.steps
    assert agents["tree"].n_states is None


def test_settings_with_few_runs_share_lanes():
    assert rl.sweep(AGENT, CLIFF, grid={"alpha": np.linspace(0.1, 1, 32)}, runs=1, steps=50).in_lanes.all()


@pytest.mark.parametrize("keep_curves", [True, False])
@pytest.mark.parametrize("env", [CLIFF, random_task], ids=["fixed", "drawn"])
def test_results_do_not_depend_on_threads_or_on_keeping_curves(env, keep_curves):
    agents = {"lanes": rl.Sarsa(gamma=0.9), "alone": rl.SarsaLambda(gamma=0.9)}
    request = {"grid": {"alpha": [0.1, 0.5]}, "runs": 77, "steps": 900, "seed": 1, "points": 30}
    request["metrics"] = "return", "reward"
    expected = rl.sweep(agents, env, threads=1, **request)
    for threads in (2, 7):
        assert_same_result(
            rl.sweep(agents, env, threads=threads, keep_curves=keep_curves, **request), expected
        )


@pytest.mark.parametrize(
    "draw",
    [
        rl.envs.Bandit,
        lambda seed: random_task(seed, widest=1 + seed % 3, max_steps=5 + seed % 2),
        lambda seed: random_task(seed, masked=True),
        lambda seed: Corridor(prize=seed % 7),
    ],
    ids=["class", "layouts and limits", "masks", "stepped"],
)
def test_a_drawn_environment_comes_from_the_runs_seed_in_every_setting(draw):
    result = rl.sweep(AGENT, draw, grid={"epsilon": [0.1, 0.6]}, runs=40, steps=60, keep_tables=True, seed=2)
    for at, run in np.ndindex(2, 40):
        seed = int(result.seeds[run])
        single = AGENT.fresh(**result.setting([at]), seed=seed)
        single.learn(draw(seed=seed), steps=60)
        assert_same_bits(result.tables[at, run], single.q)


def test_each_drawn_environment_is_scored_against_its_own_truth():
    metrics = "rms_error", "policy_value", "regret"
    result = rl.sweep(
        AGENT, random_task, runs=20, steps=80, points=1, metrics=metrics, keep_tables=True, seed=3
    )
    for run, seed in enumerate(result.seeds.tolist()):
        env, q = random_task(seed), result.tables[run]
        best, value = rl.solve(env, 0.9), rl.evaluate(env, q.argmax(axis=1), 0.9).start_value
        error = np.sqrt(np.mean((q.max(axis=1) - best.v)[env.reachable] ** 2))
        measured = [result.curves[metric][run, 0] for metric in metrics]
        assert measured == pytest.approx([error, value, best.start_value - value], abs=1e-7)


def test_policy_values_are_those_of_the_policy_at_each_point():
    env = rl.MDP.from_gymnasium("FrozenLake-v1")
    result = rl.sweep(
        AGENT, env, grid={"gamma": [0.9, 1]}, runs=9, steps=6000, points=3, metrics="policy_value"
    )
    for at, run in np.ndindex(2, 9):
        single = AGENT.fresh(**result.setting([at]), seed=int(result.seeds[run]))
        for value in result.curves["policy_value"][at, run]:
            single.learn(env, steps=2000)
            exact = rl.evaluate(env, single, single.gamma, horizon=100 if single.gamma == 1 else None)
            assert value == pytest.approx(exact.start_value, abs=1e-9)


def test_points_bin_the_episodes():
    whole = rl.sweep(AGENT, CLIFF, runs=2, episodes=10, seed=0).curves["return"]
    for points, x in ((3, [3, 6, 10]), ([0, 1, 1, 4.0], [1, 4, 10]), (99, list(range(1, 11)))):
        binned = rl.sweep(AGENT, CLIFF, runs=2, episodes=10, seed=0, points=points)
        assert binned.x.tolist() == x
        means = np.add.reduceat(whole, [0, *x[:-1]], axis=1) / np.diff([0, *x])
        np.testing.assert_allclose(binned.curves["return"], means)
        assert binned.score().mean == pytest.approx(whole.mean())


def test_the_seed_is_the_sweeps_then_the_agents_then_fresh():
    def seeds(agent, runs=3, **options):
        return rl.sweep(agent, CLIFF, runs=runs, steps=1, **options).seeds.tolist()

    assert seeds(AGENT.fresh(seed=5)) == seeds(AGENT, seed=5) == seeds(AGENT.fresh(seed=6), 9, seed=5)[:3]
    assert seeds(AGENT) != seeds(AGENT)


def test_a_grid_reaches_inside_exploration_and_takes_named_values():
    agent, tables = (
        rl.QLearning(gamma=0, explore=rl.UCB()),
        {"low": np.zeros((1, 10)), "high": np.ones((1, 10))},
    )
    env = rl.envs.Bandit(seed=0)
    result = rl.sweep(agent, env, grid={"c": [0.5, 3], "initial": tables}, runs=1, steps=50, keep_tables=True)
    assert result.axes == {"c": (0.5, 3), "initial": ("low", "high")}
    single = rl.QLearning(gamma=0, explore=rl.UCB(3), initial=1, seed=int(result.seeds[0]))
    single.learn(env, steps=50)
    assert_same_bits(result.select(c=3, initial="high").tables[0], table(single))


def test_a_python_environment_is_never_stepped_by_two_threads():
    shared, request = LonelyCorridor(), {"runs": 8, "steps": 100, "seed": 0}
    expected = rl.sweep(AGENT, Corridor(), **request)
    assert not expected.compiled
    assert_same_result(rl.sweep(AGENT, lambda seed: shared, threads=4, **request), expected)
    with ThreadPoolExecutor(4) as executor:
        assert_same_result(rl.sweep(AGENT, shared, executor=executor, **request), expected)


def test_gymnasium_environments_sweep_compiled_or_stepped():
    assert rl.sweep(AGENT, "FrozenLake-v1", runs=2, steps=10).compiled
    wrapped = gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda reward: 3.0)
    assert (rl.sweep(AGENT, wrapped, runs=2, steps=10, metrics="reward").mean() == 3).all()


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"grid": {"alhpa": [0.1]}}, ValueError, "no hyperparameter 'alhpa'"),
        ({"grid": {"seed": [1]}}, ValueError, "no hyperparameter 'seed'"),
        ({"grid": {"alpha": [0.1, 7]}}, ValueError, "with alpha=7"),
        ({"grid": {"initial": [0, np.ones(3)]}}, ValueError, "initial has shape"),
        ({"grid": {"alpha": 0.1}}, TypeError, "list of values"),
        ({"grid": {"alpha": []}}, ValueError, "empty"),
        ({"grid": [0.1]}, TypeError, "must be a dict"),
        ({"agent": rl.QLearning}, TypeError, "expected an agent"),
        ({"agent": {}}, ValueError, "empty"),
        ({"agent": {"q": AGENT, "td": rl.TD(gamma=1)}, "keep_tables": True}, ValueError, "cannot mix"),
        ({"env": rl.envs.GridWorld}, TypeError, "also needs 'layout'"),
        ({"runs": 0}, ValueError, "runs"),
        ({"episodes": 5}, ValueError, "either episodes= or steps="),
        ({"metrics": ["retrun"]}, ValueError, "unknown metric"),
        ({"metrics": []}, ValueError, "empty"),
        ({"points": [5, 2]}, ValueError, "must not decrease"),
        ({"points": [11]}, ValueError, "points"),
        ({"seed": -1}, ValueError, "seed"),
        ({"executor": 4}, TypeError, "executor"),
        (
            {"runs": 10**9, "steps": 10**6, "points": 1000},
            rl.TooLargeError,
            "needs 8.1 TB.*keep_curves=False",
        ),
        ({"runs": 10**15, "keep_curves": False}, MemoryError, "seed and counts"),
    ],
)
def test_bad_requests_fail_before_any_run(changes, error, words, monkeypatch):
    monkeypatch.setattr(runner, "run_jobs", lambda *_: pytest.fail("a run started"))
    with pytest.raises(error, match=words):
        rl.sweep(**{"agent": AGENT, "env": CLIFF, "runs": 2, "steps": 10} | changes)


def test_what_is_too_large_with_curves_fits_without(monkeypatch):
    monkeypatch.setattr(_resources, "total_memory", lambda: 10**6)
    monkeypatch.setattr(_resources, "ALWAYS_FITS", 0)
    with pytest.raises(rl.TooLargeError, match="curves"):
        rl.sweep(AGENT, CLIFF, runs=2000, steps=100, threads=1)
    result = rl.sweep(AGENT, CLIFF, runs=2000, steps=100, threads=1, keep_curves=False, metrics="reward")
    assert (result.summary().n == 2000).all()


@pytest.mark.parametrize("keep_curves", [True, False])
def test_diverged_runs_are_reported_and_the_rest_are_kept(keep_curves):
    agent, env = rl.TDLambda(gamma=1, lam=1), rl.envs.RandomWalk(19)
    request = {"grid": {"alpha": [0.01, 1]}, "runs": 40, "episodes": 10, "metrics": "rms_error", "seed": 0}
    with pytest.warns(rl.DivergenceWarning, match=r"alpha=1, seed \d+"):
        result = rl.sweep(agent, env, keep_curves=keep_curves, **request)
    failed = {failure.seed for failure in result.failures}
    assert 0 < len(failed) < 40
    assert result.score().n.tolist() == [40, 40 - len(failed)]
    assert np.isfinite(result.mean()).all()
    assert "diverged" in repr(result)
    for seed in failed:
        with pytest.raises(rl.DivergenceError):
            agent.fresh(alpha=1, seed=seed).learn(env, episodes=10)
    with pytest.raises(ValueError, match="diverged"):
        result.select(alpha=1).best()


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_an_endless_sweep_and_leaves_no_thread(threads):
    before, timer = set(threading.enumerate()), threading.Timer(0.2, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        rl.sweep(AGENT, CLIFF, runs=64, steps=10**15, points=1, threads=threads)
    timer.join()
    assert set(threading.enumerate()) == before


def test_an_error_in_one_thread_stops_the_others():
    with pytest.raises(ValueError, match="truncated"):
        rl.sweep(
            {"endless": rl.TD(gamma=1), "fails": rl.MonteCarlo(gamma=1)},
            CLIFF,
            runs=1,
            steps=10**15,
            max_steps=5,
            threads=2,
        )


def test_it_is_silent_unless_asked(capsys):
    rl.sweep(AGENT, CLIFF, runs=2, steps=10)
    assert capsys.readouterr() == ("", "")
    rl.sweep(AGENT, CLIFF, runs=2, steps=10, progress=True)
    assert "steps" in capsys.readouterr().err


def test_batch_sweeps_apply_the_batch_methods_to_each_runs_first_episodes():
    env = rl.envs.RandomWalk(5)
    result = rl.sweep_batch(env, gamma=1, runs=3, episodes=8, points=[2], initial=0.5, seed=4)
    assert result.seeds.tolist() == rl.sweep(rl.TD(gamma=1), env, runs=3, episodes=1, seed=4).seeds.tolist()
    for run, point in np.ndindex(3, 2):
        log = rl.TD(gamma=1, seed=int(result.seeds[run])).learn(env, episodes=result.x[point], record=True)
        for at, method in enumerate((rl.batch_td, rl.batch_mc)):
            values = method(log.experience, 1, initial=0.5)
            error = np.sqrt(np.mean((values[1:6] - np.arange(1, 6) / 6) ** 2))
            assert result.curves["rms_error"][at, run, point] == pytest.approx(error)
            assert result.curves["estimate"][at, run, point] == pytest.approx(values[3])


def test_a_function_that_takes_no_seed_is_told_to():
    with pytest.raises(TypeError, match="must take the run's seed"):
        rl.sweep(rl.QLearning(gamma=1), lambda: rl.envs.CliffWalking(), runs=1, episodes=1)
