"""`rl.load`. Each package's `codec` reads today's format, and a module here upgrades each older one."""

import importlib
import os
from typing import Any

from pyrltab.io import archive
from pyrltab.loading import version1

# They are imported on use, so that loading a model does not import the learners.
READERS = {
    "agent": ("agents", "unpack"),
    "mdp": ("models", "unpack"),
    "game": ("models.games", "unpack"),
    "experience": ("logs", "unpack"),
    "sweep": ("sweeps", "unpack"),
    "game sweep": ("sweeps.games", "unpack"),
    "solution": ("solvers", "unpack"),
    "improvement": ("logs", "unpack_improvement"),
}
UPGRADES = {1: version1.upgrade}  # each to the next version, in place


def load(path: str | os.PathLike[str], *, rule: Any = None) -> Any:
    """Read back whatever a `save` method wrote. No code in the file is run.

    An agent of your own rule needs that class as `rule`.

    Raises ValueError if the file is damaged, is not pyrltab's, or comes from a newer format version.
    """
    kind, meta, arrays, version = archive.read(path)
    with archive.blaming(path):
        if kind not in READERS:
            raise ValueError(f"it holds a {kind!r}, and rl.load reads only {', '.join(map(repr, READERS))}")
        for old in range(version, archive.VERSION):
            UPGRADES[old](kind, meta, arrays)
        if rule is not None and kind != "agent":
            raise ValueError(f"it holds a {kind}, which needs no rule=")
        package, name = READERS[kind]
        unpack = getattr(importlib.import_module(f"pyrltab.{package}.codec"), name)
        return unpack(meta, arrays) if rule is None else unpack(meta, arrays, rule)
