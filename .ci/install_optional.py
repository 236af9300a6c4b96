"""Install each optional package that has a wheel for this platform. The tests of the others skip."""

import subprocess
import sys

PACKAGES = (
    "dask[distributed]",
    "matplotlib",
    "minari[hdf5]",
    "numba",
    "pandas",
    "pettingzoo",
    "polars",
    "pyarrow",
)

for package in PACKAGES:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary", ":all:", package]
    if subprocess.run(command).returncode != 0:
        print(f"{package} could not be installed, so its tests will skip")
