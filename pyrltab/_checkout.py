"""Python prefers the current folder, so an unbuilt checkout hides the package that was installed from it."""

import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path


def built_twin(checkout: str) -> str:
    """The folder of an installed package with the checkout's very code, or an ImportError that explains."""
    folders = (Path(entry, "pyrltab") for entry in sys.path)
    installed = next(filter(_is_built, folders), None)
    problem = f"the pyrltab in {checkout} has no extensions built for this Python"
    remedy = "Build them in place by running `pip install -e .` in the folder above it"
    if installed is None:
        raise ImportError(f"{problem}. {remedy}, or install it with `pip install .`")
    if _sources(installed) != _sources(Path(checkout)):
        raise ImportError(
            f"{problem}, and it hides the installed one in {installed}, whose code differs. {remedy}, "
            "run `pip install .` again, or start Python from another folder"
        )
    return str(installed)


def _is_built(package: Path) -> bool:
    return any((package / f"_engine{suffix}").is_file() for suffix in EXTENSION_SUFFIXES)


def _sources(package: Path) -> dict[Path, bytes]:
    return {file.relative_to(package): file.read_bytes() for file in package.rglob("*.py")}
