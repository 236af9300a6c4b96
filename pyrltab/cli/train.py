"""`pyrltab train`: learn from many seeds, and score what was learned against the exact answer."""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import pyrltab as rl
from pyrltab._checks import whole
from pyrltab._tiers import describe_tier
from pyrltab.agents.binding import environment
from pyrltab.agents.control import ControlAgent, DifferentialAgent
from pyrltab.cli.outputs import blank_figure, check_outputs, save_figure
from pyrltab.cli.sources import ENVIRONMENT_HELP, add_table_options, load_environment
from pyrltab.features import Tiles
from pyrltab.models.spaces import Box
from pyrltab.solvers import start_values
from pyrltab.solvers.limits import optimum_within
from pyrltab.solvers.scoring import mixed_start_values
from pyrltab.sweeps.display import score_text
from pyrltab.sweeps.settings import scoring_horizon

AGENTS: dict[str, Any] = {
    "q-learning": rl.QLearning,
    "model-based": rl.ModelBased,
    "sarsa": rl.Sarsa,
    "expected-sarsa": rl.ExpectedSarsa,
    "double-q-learning": rl.DoubleQLearning,
    "n-step-sarsa": rl.NStepSarsa,
    "tree-backup": rl.TreeBackup,
    "sarsa-lambda": rl.SarsaLambda,
    "q-lambda": rl.QLambda,
    "monte-carlo-control": rl.MonteCarloControl,
    "off-policy-monte-carlo-control": rl.OffPolicyMonteCarloControl,
    "dyna-q": rl.DynaQ,
    "prioritized-sweeping": rl.PrioritizedSweeping,
    "differential-sarsa": rl.DifferentialSarsa,
    "differential-q-learning": rl.DifferentialQLearning,
    "reinforce": rl.Reinforce,
    "actor-critic": rl.ActorCritic,
    "gradient-bandit": rl.GradientBandit,
    "td": rl.TD,
    "n-step-td": rl.NStepTD,
    "td-lambda": rl.TDLambda,
    "lambda-return": rl.LambdaReturn,
    "monte-carlo": rl.MonteCarlo,
}
HYPERPARAMETERS = {
    "gamma": "the discount (default: 0.99)",
    "alpha": "a constant step size (default: 0.5 to 0.01 for one-step control or tiles, else the agent's)",
    "epsilon": "a constant chance of a random action (default: falling from 1, or with tiles from 0.1)",
    "lam": "lambda, for traces and the lambda-return",
    "n": "the steps of an n-step return",
    "planning_steps": "updates from the model for each real step",
}
TILE_OPTIONS = {
    "tilings": "how many grids (default: 8)",
    "tiles": "how many tiles span the range, in all dimensions or in each (default: 8)",
    "low": "where the range begins, in all dimensions or in each (default: the environment's bounds)",
    "high": "where it ends",
}
DEFAULT_GAMMA = 0.99
DEFAULT_STEPS = 1_000_000
ROUNDING = 1e-9  # relative; how far from the optimum an optimal policy's computed value may be


def add_parser(subparsers: Any) -> None:
    summary = "learn from many seeds, and score the result against the exact answer"
    parser = subparsers.add_parser("train", help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(run=run)
    parser.add_argument("env", metavar="ENV", help=ENVIRONMENT_HELP)
    names = f"{', '.join(AGENTS)} (default: q-learning, or sarsa-lambda for continuous observations)"
    parser.add_argument("--agent", choices=AGENTS, metavar="NAME", help=names)
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--steps", type=number, help=f"steps in each run (default: {DEFAULT_STEPS:,})")
    budget.add_argument("--episodes", type=number, help="episodes in each run")
    parser.add_argument("--runs", type=number, default=32, help="independent runs (default: %(default)s)")
    for name, meaning in HYPERPARAMETERS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=number, help=meaning)
    parser.add_argument("--max-steps", type=number, help="replace the time limit; inf lifts a table's")
    parser.add_argument("--seed", type=int, default=0, help="fixes every run (default: %(default)s)")
    parser.add_argument("--threads", type=int, help="(default: one for each core)")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw the learning curve, as PNG, SVG or PDF"
    )
    parser.add_argument("--save", type=Path, metavar="FILE", help="save the curves and tables, for rl.load")
    tiles = parser.add_argument_group("continuous observations", "These are tile-coded.")
    for name, meaning in TILE_OPTIONS.items():
        tiles.add_argument(f"--{name}", type=number, nargs=None if name == "tilings" else "+", help=meaning)
    add_table_options(parser)


def number(text: str) -> float:
    """Counts may be written 2e6."""
    value = float(text)
    return int(value) if value.is_integer() else value


def run(options: argparse.Namespace) -> int:
    if options.episodes is None and options.steps is None:
        options.steps = DEFAULT_STEPS
    env = environment(load_environment(options.env, options), None)
    features = _make_features(options, getattr(env, "box", None))
    options.agent = options.agent or ("q-learning" if features is None else "sarsa-lambda")
    agent = _make_agent(options, features)
    is_table = isinstance(env, rl.MDP)
    is_scored_by_error = is_table and not isinstance(agent, ControlAgent)
    # A missing folder, package or format is found out before the work, and not after it.
    check_outputs(options.env, {"--save": options.save, "--plot": options.plot})
    figure = None if options.plot is None else blank_figure(options.plot)

    passed_on = "runs", "steps", "episodes", "max_steps", "seed", "threads"
    with warnings.catch_warnings(action="ignore", category=rl.DivergenceWarning):  # the report says so
        result = rl.sweep(
            agent,
            env,
            metrics=("rms_error",) * is_scored_by_error + ("return", "reward"),
            keep_tables=is_table or options.save is not None,
            **{name: vars(options)[name] for name in passed_on},
        )
    if options.save is not None:
        result.save(options.save)
    metric = "rms_error" if is_scored_by_error else "reward" if _is_continuing(agent, result) else "return"
    seen = f"{len(env.states):,} states" if features is None else f"{features.dims} dimensions"
    print(f"environment  {options.env}: {seen}, {len(env.actions):,} actions")
    print(f"agent        {agent!r}")
    if isinstance(env, rl.MDP) and options.max_steps is not None:
        env = env.replace(max_steps=options.max_steps)
    for heading, text in _report(agent, env, result, metric):
        print(f"{heading:<12} {text}", flush=True)
    if figure is not None:
        ax = result.plot(metric, figure.subplots())
        ax.set_title(f"{options.agent} on {Path(options.env).name}, {result.runs:,} runs", parse_math=False)
        save_figure(figure, options.plot)
    for path in filter(None, (options.save, options.plot)):
        print(f"wrote        {path}")
    return int(result.diverged.any())


def _make_features(options: argparse.Namespace, box: Box | None) -> Tiles | None:
    given = {name: value for name in TILE_OPTIONS if (value := vars(options)[name]) is not None}
    if box is None:
        if given:
            raise ValueError(f"--{min(given)} is for continuous observations, and these are not")
        return None
    keywords = {name: value[0] if np.shape(value) == (1,) else value for name, value in given.items()}
    try:
        return Tiles(**keywords)._within(*box)
    except ValueError as error:
        raise ValueError(str(error).replace("low= and high=", "--low and --high")) from None


def _make_agent(options: argparse.Namespace, features: Tiles | None) -> rl.Agent:
    kind = AGENTS[options.agent]
    by, budget = ("episode", options.episodes) if options.steps is None else ("step", options.steps)
    budget = whole(f"--{by}s", budget, 1)
    agent: rl.Agent = kind() if kind._without_gamma else kind(gamma=DEFAULT_GAMMA)
    # Constant rates leave some runs just short of the optimum, however long they go on.
    changes: dict[str, Any] = {} if features is None else {"features": features}
    is_one_step = kind in (rl.QLearning, rl.Sarsa, rl.ExpectedSarsa, rl.DoubleQLearning)
    explores = "epsilon" in agent._core.spec.options
    if is_one_step or (features is not None and not agent._core.spec.is_stochastic):
        changes["alpha"] = rl.schedules.Linear(0.5, 0.01, budget, by=by)
    if explores:  # a random walk finds little of a continuous space
        first, last = (1, 0.01) if features is None else (0.1, 0)
        changes["epsilon"] = rl.schedules.Linear(first, last, max(budget * 4 // 5, 1), by=by)
    for name in HYPERPARAMETERS:
        if (value := vars(options)[name]) is not None:
            if name not in agent._core.spec.options:
                raise ValueError(f"{options.agent} takes no --{name.replace('_', '-')}")
            changes[name] = value
    return agent.fresh(**changes)


def _is_continuing(agent: rl.Agent, result: rl.SweepResult) -> bool:
    return isinstance(agent, DifferentialAgent) or bool(np.isnan(result.mean("return")).all())


def _report(agent: rl.Agent, env: Any, result: rl.SweepResult, metric: str) -> Iterator[tuple[str, str]]:
    yield "runs", f"{result.runs:,} of {result.x[-1]:,} {result.unit}, from seed {result.seed}"
    millions = result.steps / result.seconds / 1e6
    rate = f"{millions:,.{0 if millions > 10 else 3}f} million steps a second"
    yield "speed", f"{rate} ({result.steps:,} in {result.seconds:.2f} s)"
    yield "path", _path(result, isinstance(env, rl.MDP))
    if result.diverged.any():
        yield (
            "diverged",
            f"{result.diverged.sum():,} runs, left out below; the first had {result.failures[0]}",
        )
    last, since = result.score(metric, over="last"), result.x[-2] if len(result.x) > 1 else 0
    lately = f"over the last {result.x[-1] - since:,} {result.unit}, while learning"
    when = "at the end" if metric == "rms_error" else lately
    yield metric.replace("_", " "), f"{score_text(metric, last, (), int((~result.diverged).sum()))} {when}"
    if not isinstance(env, rl.MDP):
        yield "exact value", "unknown, because this environment is not a table"
    elif isinstance(agent, ControlAgent) and not result.diverged.all():
        try:
            yield from _against_the_optimum(agent, env, result)
        except (ValueError, rl.ConvergenceError) as error:
            yield "optimum", f"unknown: {error}"


def _path(result: rl.SweepResult, is_table: bool) -> str:
    if not result.compiled:
        return "stepped in Python"
    laned = int(result.in_lanes.sum())
    if not laned:
        return f"compiled {'table' if is_table else 'simulator'}, one run at a time on each thread"
    return f"compiled table, {laned:,} of {result.runs:,} runs in vector lanes, tier {describe_tier()}"


def _against_the_optimum(agent: rl.Agent, mdp: rl.MDP, result: rl.SweepResult) -> Iterator[tuple[str, str]]:
    if isinstance(agent, DifferentialAgent):
        yield "optimum", f"{rl.solve_average(mdp).gain:.6f} reward per step"
        return
    assert result.tables is not None
    horizon = scoring_horizon(agent.gamma, mdp.max_steps)
    within = "" if horizon is None else f" within {horizon:,} steps"
    tables, is_stochastic = result.tables[~result.diverged], agent._core.spec.is_stochastic
    if is_stochastic:
        values = mixed_start_values(mdp, tables, agent.gamma, horizon)
    else:
        values = start_values(mdp, tables.argmax(axis=-1), agent.gamma, horizon)
    whose = "policies'" if is_stochastic else "greedy policies'"
    yield (
        "learned",
        f"{values.mean():.6f}, the {whose} exact start value{within} (worst {values.min():.6f})",
    )
    if horizon is None:
        solution = rl.solve(mdp, agent.gamma)
        best, error = solution.start_value, solution.error_bound if solution.certified else 0
    else:
        best, error = optimum_within(mdp, agent.gamma, horizon)[0], 0
    reached = np.count_nonzero(values >= best - ROUNDING * max(abs(best), 1) - error)
    yield "optimum", f"{best:.6f}{within}, reached by {reached:,} of {result.runs:,} runs"
