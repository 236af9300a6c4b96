"""Import an optional package on first use."""

import importlib
import re
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ImportError(f'this needs {package}; install it with: pip install "pyrltab[{extra}]"') from error


def require_gymnasium() -> Any:
    """Gymnasium, if it is recent enough for its environments to be what we take them for."""
    gymnasium = require("gymnasium", "gym")
    if [int(number) for number in re.findall(r"\d+", gymnasium.__version__)[:2]] < [1, 4]:
        raise ImportError(
            f"this needs Gymnasium 1.4 or later, and {gymnasium.__version__} is installed; upgrade it with: "
            'pip install --upgrade "gymnasium>=1.4"'
        )
    return gymnasium
