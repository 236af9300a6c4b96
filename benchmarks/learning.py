"""The main job: Q-learning and SARSA beside hand-tuned Numba, mdplib and a Gymnasium + NumPy loop.

Everything is timed through the public API, with episode statistics, and must have learned a good policy.
PYRLTAB_TIER=avx2 times the sweeps on that instruction set.
"""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numba_baseline
import numpy as np
from tasks import Task, gym_tasks, random_task
from timing import GAMMA, GYM_TASKS, geometric_mean, print_table, race

import pyrltab as rl
from pyrltab._tiers import TIER

RULES = {"Q-learning": (rl.QLearning, numba_baseline.Q_LEARNING), "SARSA": (rl.Sarsa, numba_baseline.SARSA)}
RUNS = 256


def check_learned(who: str, task: Task, tables: Any) -> None:
    """The median greedy policy must close most of the gap between acting at random and acting optimally.

    On the random tasks, alpha 0.1 leaves more noise than there is between actions, so values are checked.
    """
    worst, best = rl.evaluate(task.mdp, None, GAMMA).start_value, rl.solve(task.mdp, GAMMA).start_value
    if task.name in GYM_TASKS:
        value = np.median([rl.evaluate(task.mdp, q.argmax(axis=1), GAMMA).start_value for q in tables])
        has_learned = value - worst > 0.5 * (best - worst)
    else:
        value = np.median([task.mdp.start @ q.max(axis=1) for q in tables])
        has_learned = 0.8 * worst < value < 1.2 * best
    assert has_learned, f"{who} reached {value} of {best} on {task.name}"


def one_run(kind: Any, task: Task, steps: int) -> Any:
    agent = kind(gamma=GAMMA, seed=0)
    agent.learn(task.env, steps=steps)
    return agent.q


def many_runs(kind: Any, task: Task, steps: int, threads: int) -> Any:
    options = {"runs": RUNS, "steps": steps, "threads": threads, "seed": 0, "keep_tables": True}
    return rl.sweep(kind(gamma=GAMMA), task.env, **options).tables


def restarting(mdp: rl.MDP) -> list[tuple[Any, ...]]:
    """mdplib has no episodes, so in its rows an outcome that ends one leads to the start distribution."""
    outcomes = mdp.outcomes
    pairs = np.repeat(np.arange(mdp.legal.size), np.diff(outcomes.offsets))
    return [
        (*divmod(pair, mdp.n_actions), state, probability * (mdp.start[state] if ended else 1), reward)
        for pair, probability, following, reward, ended in zip(pairs, *outcomes[1:5], strict=True)
        for state in (np.flatnonzero(mdp.start) if ended else [following])
    ]


def mdplib_model(mdp: rl.MDP) -> Any:
    from mdp import MDP

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "transitions.csv")
        np.savetxt(path, restarting(mdp), "%d,%d,%d,%.17g,%.17g", header="sn,a,sn1,prob,reward")
        return MDP(list(range(mdp.n_states)), list(range(mdp.n_actions)), None, None, False, str(path))


def check_mdplib_learned(task: Task, policy: list[int]) -> None:
    state, action, following, probability, reward = zip(*restarting(task.mdp), strict=True)
    sizes = {"states": task.mdp.n_states, "actions": task.mdp.n_actions, "start": task.mdp.start}
    mdp = rl.MDP.from_outcomes(state, action, probability, following, reward, [False] * len(state), **sizes)
    check_learned("mdplib", task._replace(mdp=mdp), [np.eye(mdp.n_actions)[policy]])


def mdplib_run(model: Any, name: str, task: Task, steps: int) -> Any:
    learn = model.QLearning if name == "Q-learning" else model.SARSA
    return learn(GAMMA, 0.1, 0.1, s0=int(task.mdp.start.argmax()), max_iter=steps, verbose=False).policy


def gymnasium_loop(env: Any, steps: int) -> None:
    """Q-learning as tutorials write it."""
    random, q = np.random.default_rng(0), np.zeros((env.observation_space.n, env.action_space.n))
    state, _ = env.reset(seed=0)
    for _ in range(steps):
        best = np.flatnonzero(q[state] == q[state].max())
        action = random.integers(q.shape[1]) if random.random() < 0.1 else best[random.integers(len(best))]
        following, reward, terminated, truncated, _ = env.step(int(action))
        q[state, action] += 0.1 * (reward + GAMMA * (not terminated) * q[following].max() - q[state, action])
        state = env.reset()[0] if terminated or truncated else following


def speeds(name: str, task: Task, steps: int, with_packages: bool) -> dict[str, float]:
    """Millions of steps a second."""
    kind, rule = RULES[name]
    each = steps // 20
    numba_baseline.run(rule, *task.tables, 10)
    jobs = {
        "run": (partial(one_run, kind, task, steps), steps),
        "numba": (partial(numba_baseline.run, rule, *task.tables, steps), steps),
        "sweep": (partial(many_runs, kind, task, each, 1), RUNS * each),
        "threads": (partial(many_runs, kind, task, each, 2), RUNS * each),
    }
    if with_packages:
        jobs["mdplib"] = partial(mdplib_run, mdplib_model(task.mdp), name, task, steps), steps
        jobs["gymnasium"] = partial(gymnasium_loop, task.env, 20_000), 20_000
    times = dict(zip(jobs, race(*(job for job, _ in jobs.values())), strict=True))
    if steps >= 10_000_000:
        check_learned("one run", task, [times["run"].result])
        check_learned("Numba", task, [times["numba"].result[1]])
        check_learned("the sweep", task, times["sweep"].result[:9])
        if with_packages:
            check_mdplib_learned(task, times["mdplib"].result)
        assert np.array_equal(times["sweep"].result, times["threads"].result)
    return {who: jobs[who][1] / timed.seconds / 1e6 for who, timed in times.items()}


def speed_rows(tasks: list[Task], steps: int, with_packages: bool) -> Iterator[list[str]]:
    def row(label: str, speed: dict[str, float]) -> list[str]:
        cells = [label, f"{speed['numba']:.0f}", f"{speed['run']:.0f} ({speed['run'] / speed['numba']:.2f}x)"]
        cells.append(f"{speed['sweep']:.0f} ({speed['sweep'] / speed['numba']:.1f}x)")
        cells.append(f"{speed['threads']:.0f} ({speed['threads'] / speed['sweep']:.2f}x one thread)")
        if with_packages:
            cells.append(f"{speed['mdplib']:.0f} (one run is {speed['run'] / speed['mdplib']:.1f}x)")
            cells.append(f"{speed['gymnasium']:.2f}")
        return cells

    measured = []
    for name in RULES:
        for task in tasks:
            measured.append(speeds(name, task, steps, with_packages))
            yield row(f"{name}, {task.name}", measured[-1])
    yield row(
        "**Geometric mean**", {who: geometric_mean(speed[who] for speed in measured) for who in measured[0]}
    )


def act_and_update(kind: Any, calls: int) -> float:
    """Nanoseconds for the pair, the Python loop included."""
    agent = kind(gamma=GAMMA, n_states=64, n_actions=4, seed=0)
    random = np.random.default_rng(0)
    path = random.integers(64, size=calls + 1).tolist()
    rows = list(zip(path, random.random(calls).tolist(), path[1:], strict=False))
    began = time.perf_counter()
    for state, reward, following in rows:
        agent.update(state, agent.act(state), reward, following, False)
    return (time.perf_counter() - began) / calls * 1e9


def stepped_overhead(env: Any, steps: int) -> float:
    """The time of `learn` over that of a bare loop that takes the same steps."""
    log = rl.QLearning(gamma=GAMMA, seed=0).learn(env, steps=steps, record=True).experience
    actions = log.action.tolist()

    def bare() -> None:
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    ours, peer = race(lambda: rl.QLearning(gamma=GAMMA, seed=0).learn(env, steps=steps), bare, rounds=7)
    assert not ours.result.compiled
    return ours.seconds / peer.seconds


def python_rows(calls: int) -> Iterator[list[str]]:
    for name, (kind, _) in RULES.items():
        yield [f"`act` + `update`, {name}", f"{min(act_and_update(kind, calls) for _ in range(5)):.0f} ns"]
    envs = {
        "FrozenLake behind a wrapper": gymnasium.Wrapper(gymnasium.make("FrozenLake8x8-v1")),
        "Taxi with a fickle passenger": gymnasium.make("Taxi-v4", fickle_passenger=True),
        "Blackjack": gymnasium.make("Blackjack-v1"),
    }
    for name, env in envs.items():
        yield [f"`learn` over a bare `step` loop, {name}", f"{stepped_overhead(env, calls // 50) - 1:+.1%}"]


def main(quick: bool = False) -> None:
    steps = 200_000 if quick else 20_000_000
    header = ["Task", "Numba", "One run", f"{RUNS} runs, one thread", "Two threads"]
    title = f"millions of steps a second ({TIER})"
    print_table(
        f"Gymnasium's tasks, {title}",
        [*header, "mdplib", "Gymnasium + NumPy"],
        speed_rows(gym_tasks(), steps, True),
    )
    others = [random_task(*shape) for shape in ((30, 2, 2), (300, 3, 6), (150, 8, 4), (40, 20, 3))]
    print_table(
        f"Random tasks (states x actions x outcomes), {title}", header, speed_rows(others, steps, False)
    )
    print_table("From Python", ["Job", "Cost"], python_rows(20_000 if quick else 500_000))


if __name__ == "__main__":
    main()
