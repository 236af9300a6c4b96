"""With only gamma given, each agent gets near the optimum within the budgets of docs/algorithms.md."""

import pytest

import pyrltab as rl

# Each task's discount, and the start value that counts as near: on a maze, a route four steps too long.
TASKS = {
    "gridworld-4x4": (0.99, lambda best: best - 0.2),
    "dyna-maze": (0.95, lambda best: best * 0.95**4),
    "windy-gridworld": (0.99, lambda best: (best + 100) * 0.99**4 - 100),
    "cliff-walking": (0.99, lambda best: (best + 100) * 0.99**4 - 100),
    "blackjack": (1, lambda best: best - 0.05),
}
BUDGETS = {
    **dict.fromkeys([rl.QLearning, rl.Sarsa, rl.ExpectedSarsa, rl.DoubleQLearning], 100_000),
    **dict.fromkeys([rl.NStepSarsa, rl.TreeBackup, rl.SarsaLambda, rl.QLambda], 100_000),
    **dict.fromkeys([rl.ModelBased, rl.DynaQ, rl.PrioritizedSweeping], 30_000),
    **dict.fromkeys([rl.MonteCarloControl, rl.OffPolicyMonteCarloControl], 1_000_000),
    **dict.fromkeys([rl.Reinforce, rl.ActorCritic], 1_000_000),
}
TIME_LIMITS = dict.fromkeys([rl.MonteCarloControl, rl.OffPolicyMonteCarloControl, rl.Reinforce], 100)
UNSUITED = {
    "windy-gridworld": [rl.MonteCarloControl],
    "cliff-walking": [rl.MonteCarloControl, rl.NStepSarsa, rl.SarsaLambda, rl.Reinforce, rl.ActorCritic],
}


def near_optimal_runs(kind, task, seeds):
    env, (gamma, bar) = rl.envs.make(task), TASKS[task]
    near, runs = bar(rl.solve(env, gamma).start_value) - 1e-6, 0
    for seed in range(seeds):
        agent = kind(gamma=gamma, seed=seed)
        agent.learn(env, steps=BUDGETS[kind], max_steps=TIME_LIMITS.get(kind))
        runs += rl.evaluate(env, agent, gamma).start_value >= near
    return runs


@pytest.mark.parametrize(
    ("kind", "task"),
    [(kind, task) for kind in BUDGETS for task in TASKS if kind not in UNSUITED.get(task, ())],
)
def test_most_seeds_get_near_the_optimum(kind, task):
    assert near_optimal_runs(kind, task, 10) >= 8
