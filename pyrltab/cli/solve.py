"""`pyrltab solve`: the optimal policy of a known model."""

import argparse
import time
from pathlib import Path
from typing import Any

from pyrltab.cli.outputs import check_outputs, report
from pyrltab.cli.sources import ENVIRONMENT_HELP, add_table_options, load_environment
from pyrltab.models.adapt import as_mdp
from pyrltab.models.mdp import MDP
from pyrltab.solvers import METHODS, Solution, solve

STATES_SHOWN = 10


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "solve", help="solve a model exactly", description="Find a model's optimal values and policy."
    )
    parser.add_argument("environment", metavar="ENV_OR_FILE", help=ENVIRONMENT_HELP)
    parser.add_argument("--gamma", type=float, required=True, help="the discount, from 0 to 1")
    parser.add_argument("--horizon", type=int, help="solve for this many steps")
    parser.add_argument("--minimize", action="store_true", help="treat rewards as costs")
    parser.add_argument("--method", choices=METHODS, default="auto")
    parser.add_argument("--tol", type=float, help="the error allowed in the values (default: 1e-8)")
    parser.add_argument("--max-iter", type=int, help="the most improvement steps")
    parser.add_argument("--threads", type=int, help="default: one for each core")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write the policy as CSV or Parquet"
    )
    add_table_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    check_outputs(options.environment, {"--output": options.output})
    mdp = as_mdp(load_environment(options.environment, options))
    settings = {name: getattr(options, name) for name in ("method", "tol", "horizon", "max_iter", "threads")}
    began = time.perf_counter()
    solution = solve(mdp, options.gamma, minimize=options.minimize, **settings)
    report(_summary(mdp, solution, time.perf_counter() - began), solution, options.output)


def _within_limit(mdp: MDP, solution: Solution) -> list[str]:
    if not solution._within_limit("value_within_limit", "optimum_within_limit"):
        return []
    return [
        f"Time limit   in {mdp.max_steps:,} steps this policy {'costs' if solution._minimize else 'earns'} "
        f"{solution.value_within_limit:.9g}, and the best {solution.optimum_within_limit:.9g}; "
        f"--horizon {mdp.max_steps} finds that one"
    ]


def _summary(mdp: MDP, solution: Solution, seconds: float) -> str:
    bound = f"{solution.error_bound:.2g}" if solution.certified else "none could be certified"
    acting = (~mdp.terminal).nonzero()[0]
    rows = [("state", "action", "value")] + [
        (repr(mdp.states[at]), repr(solution.action(mdp.states[at])), f"{solution.v[at]:.6g}")
        for at in acting[:STATES_SHOWN].tolist()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        f"Model        {mdp!r}",
        f"Start value  {solution.start_value:.9g}",
        *_within_limit(mdp, solution),
        f"Error bound  {bound}",
        f"Iterations   {solution.iterations:,} in {seconds:.3f} s",
        "",
        *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows),
    ]
    if len(acting) > STATES_SHOWN:
        lines.append(f"... and {len(acting) - STATES_SHOWN:,} more states")
    return "\n".join(lines)
