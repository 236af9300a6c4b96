"""Every agent, and small tasks that between them reach every path of the engine."""

import numpy as np

import pyrltab as rl
from pyrltab.features import Fourier, Tiles
from pyrltab.schedules import Exponential, Linear, Polynomial


def config(kind, **options):
    if not kind._without_gamma:
        options.setdefault("gamma", 0.95)
    return lambda **more: kind(**options | more)


# A new agent joins the contract suite with a line here, or in ON_WEIGHTS.
AGENTS = {
    "q-learning": config(rl.QLearning),
    "sarsa": config(rl.Sarsa),
    "expected-sarsa": config(rl.ExpectedSarsa),
    "double-q": config(rl.DoubleQLearning),
    "differential-sarsa": config(rl.DifferentialSarsa),
    "differential-q": config(rl.DifferentialQLearning),
    "td": config(rl.TD),
    "td-q": config(rl.TD, action_values=True),
    "n-step-td": config(rl.NStepTD, n=3),
    "n-step-td-q": config(rl.NStepTD, n=3, action_values=True),
    "td-lambda": config(rl.TDLambda),
    "td-lambda-q": config(rl.TDLambda, action_values=True),
    "td-lambda-dutch": config(rl.TDLambda, trace="dutch"),
    "lambda-return": config(rl.LambdaReturn),
    "monte-carlo": config(rl.MonteCarlo, alpha=0.1),
    "monte-carlo-q": config(rl.MonteCarlo, alpha=0.1, first_visit=False, action_values=True),
    "n-step-sarsa": config(rl.NStepSarsa),
    "tree-backup": config(rl.TreeBackup),
    "sarsa-lambda": config(rl.SarsaLambda),
    "sarsa-lambda-dutch": config(rl.SarsaLambda, trace="dutch"),
    "q-lambda": config(rl.QLambda),
    "mc-control": config(rl.MonteCarloControl),
    "mc-exploring-starts": config(rl.MonteCarloControl, exploring_starts=True),
    "off-policy-mc": config(rl.OffPolicyMonteCarloControl),
    "dyna-q": config(rl.DynaQ, planning_steps=3),
    "dyna-q-plus": config(rl.DynaQ, planning_steps=3, bonus=0.01),
    "prioritized-sweeping": config(rl.PrioritizedSweeping, planning_steps=3),
    "q-softmax": config(rl.QLearning, explore=rl.Softmax(Exponential(5, 0.999, 0.1))),
    "q-ucb": config(rl.QLearning, explore=rl.UCB(1.5), alpha=None),
    "q-visit-schedules": config(
        rl.QLearning, alpha=Polynomial(1, 0.7, by="visit"), epsilon=Polynomial(1, 0.5, by="visit")
    ),
    "sarsa-step-schedules": config(
        rl.Sarsa, alpha=Polynomial(0.5, 0.6, scale=50), epsilon=Linear(1, 0.1, 900)
    ),
    "sarsa-softmax": config(rl.Sarsa, explore=rl.Softmax(0.7)),
    "expected-softmax": config(rl.ExpectedSarsa, explore=rl.Softmax(Linear(2, 0.2, 30, by="visit"))),
    "expected-ucb": config(rl.ExpectedSarsa, explore=rl.UCB()),
    "expected-episode-schedules": config(
        rl.ExpectedSarsa, alpha=Linear(0.5, 0.1, 20, by="episode"), epsilon=Exponential(1, 0.9, by="episode")
    ),
    "double-q-mean": config(rl.DoubleQLearning, alpha=None, initial=2.0),
    "td-mean": config(rl.TD, alpha=None),
    "sarsa-lambda-mean": config(rl.SarsaLambda, alpha=None, explore=rl.Softmax(1.0)),
    "off-policy-mc-decay": config(rl.OffPolicyMonteCarloControl, epsilon=Linear(1, 0.2, 500)),
}

# These take a state's index for a number, so they fit any task.
TILES, COSINES = Tiles(8, 3), Fourier(3)
ON_WEIGHTS = {
    "tdc": config(rl.TDC),
    "tdc-cosines": config(rl.TDC, features=COSINES),
    "emphatic-td": config(rl.EmphaticTD, lam=0.5),
    "emphatic-td-tiles": config(rl.EmphaticTD, features=TILES),
    "reinforce": config(rl.Reinforce, alpha=0.01),
    "reinforce-cosines": config(rl.Reinforce, features=COSINES, baseline=False),
    "actor-critic": config(rl.ActorCritic),
    "actor-critic-tiles": config(rl.ActorCritic, features=TILES, alpha=0.01),
    "q-learning-tiles": config(rl.QLearning, features=TILES),
    "q-ucb-cosines": config(rl.QLearning, features=COSINES, explore=rl.UCB()),
    "sarsa-hashed": config(rl.Sarsa, features=Tiles(3, 50, max_features=12), explore=rl.Softmax(0.7)),
    "differential-sarsa-tiles": config(rl.DifferentialSarsa, features=TILES),
    "td-lambda-dutch-cosines": config(rl.TDLambda, features=COSINES, trace="dutch"),
    "sarsa-lambda-tiles": config(rl.SarsaLambda, features=TILES),
    "tree-backup-powers": config(rl.TreeBackup, features=rl.features.Polynomial(2)),
    "monte-carlo-tiles": config(rl.MonteCarlo, features=TILES, alpha=0.1),
}
SELF_EXPLORING = {
    "model-based": config(rl.ModelBased),
    "thompson": config(rl.Thompson, rewards="gaussian"),
    "gradient-bandit": config(rl.GradientBandit),
}
EVERY_AGENT = AGENTS | ON_WEIGHTS | SELF_EXPLORING


def random_task(seed, n_states=7, n_actions=3, *, widest=3, masked=False, noisy=False, max_steps=12):
    """Uneven probabilities, rows of different widths, endings by flag, and several starts."""
    random = np.random.default_rng(seed)
    rows = []
    for state in range(n_states):
        kept = random.integers(n_actions)
        for action in range(n_actions):
            if masked and action != kept and random.random() < 0.4:
                continue
            for chance in random.dirichlet(np.ones(random.integers(1, widest + 1))):
                following, reward = random.integers(n_states), random.normal()
                rows.append((state, action, chance, following, reward, random.random() < 0.12))
    return rl.MDP.from_outcomes(
        *zip(*rows, strict=True),
        states=n_states,
        actions=n_actions,
        start=random.dirichlet(np.ones(n_states)),
        reward_std=random.random(len(rows)) if noisy else None,
        max_steps=max_steps,
    )


def ragged_task():
    """One very wide row, so that rows are not padded to a common width."""
    n = 200
    rows = [(0, 0, 1 / n, following, following % 5, following % 7 == 0) for following in range(n)]
    rows += [(state, 0, 1.0, (state * 3 + 1) % n, -1, False) for state in range(1, n)]
    rows += [(state, 1, 0.5, target, 0.5, False) for state in range(n) for target in (0, state)]
    return rl.MDP.from_outcomes(*zip(*rows, strict=True), states=n, actions=2, start=0, max_steps=40)


TASKS = {
    "cliff": lambda: rl.envs.CliffWalking(max_steps=60),
    "random": lambda: random_task(0),
    "masked-noisy": lambda: random_task(1, 9, 7, masked=True, noisy=True),
    "ragged": ragged_task,
    "one-action": lambda: random_task(2, 5, 1),
    "300-actions": lambda: random_task(3, 3, 300, masked=True),
}


def table(agent):
    return next(getattr(agent, name) for name in ("q", "probabilities", "v") if hasattr(agent, name))


def rows_of(log):
    columns = log.state, log.action, log.reward, log.next_state, log.terminated, log.truncated
    return list(zip(*(column.tolist() for column in columns), strict=True))


def assert_same_bits(one, other):
    np.testing.assert_array_equal(np.asarray(one).view(np.uint64), np.asarray(other).view(np.uint64))
