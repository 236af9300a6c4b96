"""Choose which copy of the package the tests import, and make property tests repeatable."""

import os
import sys
from pathlib import Path

from hypothesis import settings

ROOT = Path(__file__).resolve().parent.parent

# A checkout with no built extensions would shadow the installed package.
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != ROOT]
if any(path.suffix in (".so", ".pyd") for path in (ROOT / "pyrltab").glob("_*")):
    sys.path.insert(0, str(ROOT))
    os.environ["PYTHONPATH"] = str(ROOT)  # for the tests that start another Python

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")
