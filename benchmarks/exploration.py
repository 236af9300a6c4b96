"""How much each agent learns from few steps, how fast the explorers run, and how fast a fit is."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium
import numba_exploration
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from timing import print_table, race

import pyrltab as rl
from pyrltab import envs

CONTROL = {
    rl.ModelBased: 100_000,
    **dict.fromkeys([rl.QLearning, rl.Sarsa, rl.ExpectedSarsa, rl.DoubleQLearning], 100_000),
    **dict.fromkeys([rl.NStepSarsa, rl.TreeBackup, rl.SarsaLambda, rl.QLambda], 100_000),
    **dict.fromkeys([rl.DynaQ, rl.PrioritizedSweeping], 30_000),
    **dict.fromkeys(
        [rl.MonteCarloControl, rl.OffPolicyMonteCarloControl, rl.Reinforce, rl.ActorCritic], 10**6
    ),
}


def table(name: str, **options: Any) -> rl.MDP:
    return rl.MDP.from_gymnasium(gymnasium.make(name, **options))


def lake(size: int, seed: int) -> rl.MDP:
    return table("FrozenLake-v1", desc=generate_random_map(size, 0.9, seed), max_episode_steps=1000)


def shares(kind: Any, env: rl.MDP, gamma: float, steps: int, runs: int, limit: int | None = None) -> Any:
    """Of the gap between the uniform policy and the optimum."""
    low, high = rl.evaluate(env, None, gamma).start_value, rl.solve(env, gamma).start_value
    request: dict[str, Any] = {"runs": runs, "steps": steps, "max_steps": limit, "points": 1, "seed": 0}
    values = rl.sweep(kind(gamma=gamma), env, metrics="policy_value", **request).curves["policy_value"]
    return (values - low) / (high - low)


def default_rows(runs: int, shrink: int) -> Iterator[list[str]]:
    tasks = table("FrozenLake-v1"), table("FrozenLake8x8-v1"), envs.CliffWalking(slip=0.1)
    for kind, steps in CONTROL.items():
        limit = 100 if kind in (rl.MonteCarloControl, rl.OffPolicyMonteCarloControl, rl.Reinforce) else None
        found = (shares(kind, env, 0.99, steps // shrink, runs, limit) for env in tasks)
        cells = (f"{np.median(each):.0%} / {each.min():.0%}".replace("-0%", "0%") for each in found)
        yield [f"`{kind.__name__}`", f"{steps:,}", *cells]


def model_based_rows(runs: int, shrink: int) -> Iterator[list[str]]:
    tasks = {
        "FrozenLake 8x8": (table("FrozenLake8x8-v1"), 0.99, 1),
        "Cliff, slip 0.1": (envs.CliffWalking(slip=0.1), 0.99, 1),
        "Inventory": (envs.Inventory(), 0.95, 1),
        "DeepSea 20": (envs.DeepSea(20), 1, 1),
        "RiverSwim 20": (envs.RiverSwim(20, max_steps=None), 0.99, 3),
        "Taxi in the rain": (table("Taxi-v4", is_rainy=True), 0.99, 3),
        "Blackjack": (envs.Blackjack(), 1, 3),
        "Car rental": (envs.CarRental(), 0.9, 3),
        "Gambler": (envs.Gambler(), 1, 3),
        "† Lake 12x12": (lake(12, 7), 0.99, 3),
        "† Lake 22x22": (lake(22, 8), 0.99, 3),
        "† Random 500 x 6 x 8, with endings": (envs.RandomMDP(500, 6, 8, seed=5, termination=0.02), 0.99, 3),
        "† Inventory of 40": (envs.Inventory(40, demand=9), 0.98, 3),
        "† Cliff, slip 0.4": (envs.CliffWalking(slip=0.4), 0.95, 3),
        "† Dyna maze": (envs.DynaMaze(), 0.95, 3),
    }
    for name, (env, gamma, length) in tasks.items():
        steps = length * 100_000 // shrink
        found = shares(rl.ModelBased, env, gamma, steps, runs)
        [job] = race(lambda: (agent := rl.ModelBased(gamma=gamma)).learn(env, steps=steps) and agent.policy)  # noqa: B023
        yield [
            name,
            f"{steps:,}",
            f"{np.median(found):.1%}",
            f"{found.min():.1%}",
            f"{steps / job.seconds / 1e6:.1f}",
        ]


def speed_rows(shrink: int) -> Iterator[list[str]]:
    def row(name: str, count: int, theirs: Any, ours: Any) -> list[str]:
        numba, own = (each.seconds / count * 1e6 for each in race(theirs, ours))
        return [name, f"{numba:.3g}", f"{own:.3g}", f"{numba / own:.1f}x"]

    for n, horizon, episodes in (6, 20, 20_000 // shrink), (40, 100, 1000 // shrink):
        env = envs.RiverSwim(n, max_steps=horizon)
        rows, P = env.outcomes, np.zeros((2 * n, n))
        np.add.at(P, (np.repeat(np.arange(2 * n), np.diff(rows.offsets)), rows.next_state), rows.probability)
        for kind in rl.PSRL, rl.UCBVI:
            task = P.reshape(n, 2, n), np.array(env.expected_reward), horizon, episodes
            theirs = partial(numba_exploration.finite_horizon, *task, kind is rl.PSRL, 0)
            ours = lambda: kind(horizon=horizon).learn(env, episodes=episodes)  # noqa: B023, E731
            yield row(f"`{kind.__name__}`, an episode of RiverSwim {n}", episodes, theirs, ours)
    bandit, steps = envs.BernoulliBandit(seed=0), 300_000 // shrink
    for agent, loop in (
        (rl.Thompson(), numba_exploration.thompson),
        (rl.GradientBandit(), numba_exploration.gradient_bandit),
    ):
        jobs = partial(loop, np.array(bandit.means), steps), lambda: agent.fresh().learn(bandit, steps=steps)  # noqa: B023
        yield row(f"`{type(agent).__name__}`, a pull of ten arms", steps, *jobs)


def fit_rows(subjects: int) -> Iterator[list[str]]:
    bandit, model = (
        envs.BernoulliBandit(means=[0.3, 0.7]),
        rl.QLearning(gamma=0, alpha=0.3, explore=rl.Softmax(0.3)),
    )
    logs = {
        seed: model.fresh(seed=seed).learn(bandit, steps=200, record=True).experience
        for seed in range(subjects)
    }
    usual: dict[str, Any] = dict.fromkeys(["alpha", "temperature"])
    for params in usual, usual | {"initial": (-1, 1)}:
        with warnings.catch_warnings(action="ignore", category=rl.FitWarning):
            yield [", ".join(params), f"{race(partial(rl.fit, model, logs, params))[0].seconds:.2f}"]


def main(quick: bool) -> None:
    runs, shrink = (2, 100) if quick else (50, 1)
    header = ["Agent", "Steps", "FrozenLake 4x4", "FrozenLake 8x8", "Cliff, slip 0.1"]
    print_table("Defaults: share of the gap closed, median / worst", header, default_rows(runs, shrink))
    header = ["Task", "Steps", "Median", "Worst", "Million steps a second"]
    print_table("ModelBased", header, model_based_rows(runs, shrink))
    print_table("Microseconds", ["Job", "Numba", "pyrltab", "Ratio"], speed_rows(shrink))
    print_table("A hundred subjects of 200 trials", ["Parameters", "Seconds"], fit_rows(100 // shrink))
