"""Install each optional package that has a wheel for this platform. The tests of the others skip."""

import subprocess
import sys

for package in "dask[distributed]", "duckdb>=2", "matplotlib", "numba", "pandas", "polars", "pyarrow":
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary", ":all:", package]
    if subprocess.run(command).returncode != 0:
        print(f"{package} could not be installed, so its tests will skip")
