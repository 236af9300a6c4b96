"""The two sides of the C interface: environments that the engine calls, and agents that others call."""

import os


def get_include() -> str:
    """The folder that holds `pyrltab.h`, for the include path of a C or Cython extension."""
    return os.path.join(os.path.dirname(os.path.dirname(__file__)), "include")
