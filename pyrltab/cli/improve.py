"""`pyrltab improve`: a safe policy from a log."""

import argparse
from pathlib import Path
from typing import Any

import pyrltab as rl
from pyrltab._display import text_table
from pyrltab.cli.outputs import blank_figure, check_outputs, report, save_figure
from pyrltab.cli.sources import LOG_KEYWORDS, add_table_options, read_table

STATES_SHOWN = 10


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "improve",
        help="find a better policy in a log",
        description="Depart from the logged decisions only where the log supports it, and estimate the gain.",
    )
    parser.add_argument("log", type=Path, metavar="LOG", help="a table of past decisions, or a saved .rl log")
    parser.add_argument("--gamma", type=float, required=True, help="the discount, from 0 to 1")
    parser.add_argument(
        "--return-range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="the returns that could occur"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the gain's interval (default: 0)")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write the advice as CSV or Parquet"
    )
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the whole result, for rl.load")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw what changed, as PNG, SVG or PDF")
    add_table_options(parser, LOG_KEYWORDS)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    check_outputs(
        str(options.log), {"--output": options.output, "--save": options.save, "--plot": options.plot}
    )
    figure = None if options.plot is None else blank_figure(options.plot)
    is_saved = options.log.suffix == ".rl"
    log = rl.load(options.log) if is_saved else read_table(rl.Experience.from_table, options.log, options)
    result = rl.improve(log, options.gamma, return_range=options.return_range, seed=options.seed)
    if options.save is not None:
        result.save(options.save)
    if figure is not None:
        result.plot(figure.subplots())
        save_figure(figure, options.plot)
    report(_summary(log, result), result, options.output)


def _summary(log: rl.Experience, result: rl.Improvement) -> str:
    gain, advised, numbers = result.gain, result._by_worth(), result._numbers()
    low, high = gain.interval
    verdict = (
        f"{gain.value:.4g}, 95% interval {low:.4g} to {high:.4g} ({gain.method}{' by step' * gain.by_step})"
    )
    if not gain.supported:
        verdict = f"the log cannot measure it: {gain.problem}"
    elif high < 0:
        verdict += "; the advice does harm, so do not follow it"
    elif low <= 0:
        verdict += "; the log does not show that it is above 0"
    lines = [
        f"Log     {log!r}",
        f"Advice  in {len(advised):,} of the {log._is_left.sum():,} states with rows; elsewhere do as before",
        f"Gain    {verdict}",
    ]
    if gain.supported and gain.unknown_share >= 0.001:
        lines.append(f"        {gain.unknown_share:.1%} of it rests on what the log does not show")
    rows = [
        (
            *(repr(result.states[at]), repr(result._label(result.advice[at])), result._instead_of(at)),
            *(
                f"{numbers['rows'][at]:,}",
                f"{numbers['old_share'][at]:.0%}",
                f"{numbers['new_share'][at]:.0%}",
            ),
        )
        for at in advised[:STATES_SHOWN].tolist()
    ]
    if rows:
        lines += ["", text_table(("state", "action", "instead of", "rows", "old share", "new share"), rows)]
    if len(advised) > STATES_SHOWN:
        lines.append(f"... and {len(advised) - STATES_SHOWN:,} more states")
    return "\n".join(lines)
