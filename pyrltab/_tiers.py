"""Which build of the vector lanes this process uses."""

import importlib
import os
import platform
import sys

import numpy as np

from pyrltab._checks import choice, thread_count
from pyrltab._engine import supported_tiers
from pyrltab._version import __version__

VARIABLE = "PYRLTAB_TIER"
TIER = choice(
    f"or unsupported {VARIABLE}", os.environ.get(VARIABLE) or supported_tiers()[-1], supported_tiers()
)

_MODULE = importlib.import_module(f"pyrltab._lanes_{TIER}")
LANES, GAME_LANES, DENSE, VECTOR_WIDTH = (
    _MODULE.LANES,
    _MODULE.GAME_LANES,
    _MODULE.DENSE,
    _MODULE.VECTOR_WIDTH,
)

# By lanes to a vector: with fewer runs than the first number, single runs are quicker than lanes, and so are
# those of Q-learning and SARSA with more actions than the second. One lane to a vector never pays.
FEWEST_IN_LANES, MOST_ACTIONS = {1: (64, 4), 2: (12, 6), 4: (5, 10), 8: (6, 16)}[VECTOR_WIDTH]


def describe_tier() -> str:
    is_arm = platform.machine().lower() in ("aarch64", "arm64")
    return f"{TIER} (NEON)" if is_arm and VECTOR_WIDTH > 1 else TIER


def show_config() -> None:
    """Print the version, the vector instruction set in use, and the default number of threads.

    The environment variable PYRLTAB_TIER, read at import, forces "baseline", "avx2" or "avx512".
    """
    print(f"pyrltab {__version__}")
    print(f"Python {platform.python_version()}, NumPy {np.__version__}, {sys.platform} {platform.machine()}")
    print(f"tier: {describe_tier()}")
    print(f"available tiers: {', '.join(supported_tiers())}")
    print(f"threads: {thread_count(None)}")
