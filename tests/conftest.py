"""Choose which copy of the package the tests import, and make property tests repeatable."""

import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parent.parent

# A checkout with no built extensions would shadow the installed package.
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != ROOT]
if any(path.suffix in (".so", ".pyd") for path in (ROOT / "pyrltab").glob("_*")):
    sys.path.insert(0, str(ROOT))
    os.environ["PYTHONPATH"] = str(ROOT)  # for the tests that start another Python

# A job started in the background inherits an ignored SIGINT, and the Ctrl-C tests would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")

# Some platforms have no wheel of these. A test that needs a missing one is skipped, and says so.
OPTIONAL = {
    "dask",
    "distributed",
    "matplotlib",
    "minari",
    "numba",
    "pandas",
    "pettingzoo",
    "polars",
    "pyarrow",
    "pygame",
}


def missing_package(error):
    while error is not None:
        if isinstance(error, ModuleNotFoundError) and error.name in OPTIONAL:
            return error.name
        error = error.__cause__
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return skipped_if_missing((yield), call.excinfo and call.excinfo.value, item)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    return skipped_if_missing(report, report.failed and report.call.excinfo.value, collector)


def skipped_if_missing(report, error, node):
    if report.failed and (package := missing_package(error)):
        report.outcome, report.longrepr = "skipped", (str(node.path), 0, f"needs {package}")
    return report
