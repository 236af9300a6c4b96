"""Which build of the vector lanes this process uses."""

import importlib
import os
import platform
import sys
from typing import Any

import numpy as np

from pyrltab._checks import choice, thread_count
from pyrltab._engine import supported_tiers
from pyrltab._version import __version__

VARIABLE = "PYRLTAB_TIER"
TIER = choice(
    f"or unsupported {VARIABLE}", os.environ.get(VARIABLE) or supported_tiers()[-1], supported_tiers()
)

# Below this many runs, a block of lanes is slower than taking them one by one.
FEWEST_IN_LANES = {"baseline": 16, "avx2": 10, "avx512": 7}[TIER]
# The same holds for Q-learning and SARSA above this many actions.
MOST_ACTIONS = {"baseline": 6, "avx2": 14, "avx512": 20}[TIER]


def lanes() -> Any:
    """The capsule of the chosen tier's kernel."""
    return importlib.import_module(f"pyrltab._lanes_{TIER}").LANES


def describe_tier() -> str:
    is_arm = platform.machine().lower() in ("aarch64", "arm64")
    return f"{TIER} (NEON)" if is_arm else TIER


def show_config() -> None:
    """Print the version, the vector instruction set in use, and the default number of threads.

    The environment variable PYRLTAB_TIER, read at import, forces "baseline", "avx2" or "avx512".
    """
    print(f"pyrltab {__version__}")
    print(f"Python {platform.python_version()}, NumPy {np.__version__}, {sys.platform} {platform.machine()}")
    print(f"tier: {describe_tier()}")
    print(f"available tiers: {', '.join(supported_tiers())}")
    print(f"threads: {thread_count(None)}")
