"""Each control rule beside a Numba loop, and what schedules, masks and long traces cost."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numba_baseline
import numba_loops
import numpy as np
from tasks import Task, gym_tasks, random_task
from timing import GAMMA, geometric_mean, print_table, race

import pyrltab as rl
from pyrltab.schedules import Exponential, Linear, Polynomial


def discounted(kind: Any, **options: Any) -> Callable[[], Any]:
    return partial(kind, gamma=GAMMA, seed=0, **options)


RULES = {
    "Expected SARSA": (discounted(rl.ExpectedSarsa), numba_loops.EXPECTED_SARSA),
    "Double Q-learning": (discounted(rl.DoubleQLearning), numba_loops.DOUBLE_Q),
    "Differential SARSA": (partial(rl.DifferentialSarsa, seed=0), numba_loops.DIFFERENTIAL_SARSA),
    "Differential Q-learning": (partial(rl.DifferentialQLearning, seed=0), numba_loops.DIFFERENTIAL_Q),
    "4-step SARSA": (discounted(rl.NStepSarsa), numba_loops.N_STEP_SARSA),
    "4-step tree backup": (discounted(rl.TreeBackup), numba_loops.TREE_BACKUP),
    "SARSA(0.9)": (discounted(rl.SarsaLambda), None),
    "Q(0.9)": (discounted(rl.QLambda), numba_loops.Q_LAMBDA),
    "Monte Carlo control": (discounted(rl.MonteCarloControl), numba_loops.MONTE_CARLO),
    "Off-policy Monte Carlo": (discounted(rl.OffPolicyMonteCarloControl), numba_loops.OFF_POLICY_MONTE_CARLO),
    "Q-learning, softmax": (discounted(rl.QLearning, explore=rl.Softmax(1.0)), numba_loops.SOFTMAX),
    "Q-learning, UCB": (discounted(rl.QLearning, explore=rl.UCB(2.0)), numba_loops.UCB),
    "Dyna-Q": (discounted(rl.DynaQ), numba_loops.DYNA_Q),
    "Prioritized sweeping": (discounted(rl.PrioritizedSweeping), numba_loops.PRIORITIZED_SWEEPING),
}

# These barely move, so that the agent does the same work as with constants.
SCHEDULES = {
    "epsilon, linear by step": {"epsilon": Linear(0.101, 0.1, 1e7)},
    "epsilon, exponential by episode": {"epsilon": Exponential(0.1, 1 - 1e-8, by="episode")},
    "epsilon, polynomial by visit": {"epsilon": Polynomial(0.1, 0.001, by="visit")},
    "alpha, polynomial by step": {"alpha": Polynomial(0.1, 0.001)},
    "alpha, polynomial by visit": {"alpha": Polynomial(0.1, 0.001, by="visit")},
}


def learned(make: Callable[[], Any], env: Any, steps: int) -> np.ndarray:
    agent = make()
    agent.learn(env, steps=steps)
    return agent.q


def against_numba(tasks: list[Task], steps: int, only: str = "") -> Iterator[list[str]]:
    for name, (make, rule) in RULES.items():
        if only not in name:
            continue
        loop = numba_loops.compile_rule(rule) if rule is not None else sarsa_lambda_loop
        budget = steps // {numba_loops.DYNA_Q: 8, numba_loops.PRIORITIZED_SWEEPING: 20}.get(rule, 1)
        ratios, costs = [], []
        for task in tasks:
            loop(task.tables, 10)
            ours, peer, plain = race(
                partial(learned, make, task.mdp, budget),
                partial(loop, task.tables, budget),
                partial(learned, discounted(rl.Sarsa), task.mdp, budget),
            )
            assert np.ptp(ours.result) > 0, f"{name} learned nothing on {task.name}"
            ratios.append(peer.seconds / peer.result[0] * budget / ours.seconds)
            costs.append(ours.seconds / plain.seconds)
        cells = [f"{ratio:.2f}x" for ratio in ratios]
        yield [name, *cells, f"**{geometric_mean(ratios):.2f}x**", f"{geometric_mean(costs):.1f}"]


def sarsa_lambda_loop(tables: tuple[np.ndarray, ...], steps: int) -> Any:
    return numba_baseline.run(numba_baseline.SARSA_LAMBDA, *tables, steps)


def extra_cost(cases: list[tuple[Any, Any, Any, Any]], steps: int) -> list[str]:
    """Each case is an agent and an environment, and the pair to compare them with."""

    def swept(make: Any, env: Any) -> Any:
        return rl.sweep(make(), env, runs=32, steps=steps // 8, threads=1)

    cells = []
    for job in (partial(learned, steps=steps), swept):
        times = [race(partial(job, *case[:2]), partial(job, *case[2:]), rounds=5) for case in cases]
        cells.append(f"{geometric_mean(one.seconds / other.seconds for one, other in times) - 1:+.0%}")
    return cells


def options(tasks: list[Task], steps: int) -> Iterator[list[str]]:
    plain = discounted(rl.QLearning)
    for name, schedule in SCHEDULES.items():
        scheduled = discounted(rl.QLearning, **schedule)
        yield [name, *extra_cost([(scheduled, task.mdp, plain, task.mdp) for task in tasks], steps)]
    taxi = tasks[2]
    yield ["Taxi's mask", *extra_cost([(plain, rl.MDP.from_gymnasium(taxi.env), plain, taxi.mdp)], steps)]
    endless = rl.envs.RandomMDP(1000, 4, 3)
    long, short = (discounted(rl.SarsaLambda, lam=lam) for lam in (0.99, 0.5))
    yield [
        "SARSA(0.99) over SARSA(0.5), endless episode",
        *extra_cost([(long, endless, short, endless)], steps // 4),
    ]


def main(quick: bool = False) -> None:
    steps = 200_000 if quick else 4_000_000
    tasks = [*gym_tasks(), random_task(300, 8, 4)]
    header = ["Rule", *(task.name for task in tasks), "Geometric mean", "Cost in SARSA steps"]
    print_table("Control: one run's speed over a Numba loop's", header, against_numba(tasks, steps))
    print_table(
        "What an option adds to a step's cost", ["Option", "One run", "Sweep"], options(tasks[:3], steps)
    )


if __name__ == "__main__":
    main()
