"""Run benchmarks, and print Markdown tables: python benchmarks/run.py [--quick] [name ...]"""

import argparse
import importlib

import pyrltab as rl

NAMES = (
    "learning",
    "prediction",
    "control",
    "own_rules",
    "features",
    "games",
    "exploration",
    "solvers",
    "undiscounted",
    "slow_mixing",
    "logs",
    "calibration",
    "experiments",
    "embedding",
    "wide",
    "tools",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--quick", action="store_true", help="small sizes: a check that the benchmarks run")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"unknown benchmark {unknown.pop()!r}")
    rl.show_config()
    for name in arguments.names or NAMES:
        print(f"\n## {name}")
        importlib.import_module(name).main(quick=arguments.quick)
