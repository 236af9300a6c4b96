"""The `pyrltab` command."""

import argparse
import sys
from collections.abc import Sequence

from pyrltab._version import __version__
from pyrltab.cli import improve, solve, train
from pyrltab.errors import ConvergenceError

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="pyrltab", description="Tabular reinforcement learning.")
    parser.add_argument("--version", action="version", version=f"pyrltab {__version__}")
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    train.add_parser(subparsers)
    solve.add_parser(subparsers)
    improve.add_parser(subparsers)
    options = parser.parse_args(arguments)
    try:
        return int(options.run(options) or 0)
    except (ValueError, TypeError, OSError, ImportError, MemoryError, ConvergenceError) as error:
        print(f"pyrltab: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("pyrltab: interrupted", file=sys.stderr)
        return INTERRUPTED
