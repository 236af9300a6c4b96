"""`save` and `load`: which module turns each kind of object into a file's contents, and back."""

import importlib
import os
from typing import Any

# Each module has `unpack(meta, arrays)`. They are imported on use, to keep `import pyrltab` quick.
READERS = {
    "agent": "pyrltab.saving.agents",
    "mdp": "pyrltab.saving.models",
    "experience": "pyrltab.saving.logs",
    "sweep": "pyrltab.saving.sweeps",
}


def save(saved: Any, path: str | os.PathLike[str]) -> None:
    """Write an agent, an `MDP`, an `Experience` or a sweep's result. A failure leaves any old file whole."""
    from pyrltab.agents.base import Agent
    from pyrltab.logs.experience import Experience
    from pyrltab.models.mdp import MDP
    from pyrltab.saving import archive
    from pyrltab.sweeps.result import SweepResult

    for kind, base in (("agent", Agent), ("mdp", MDP), ("experience", Experience), ("sweep", SweepResult)):
        if isinstance(saved, base):
            archive.write(path, kind, *importlib.import_module(READERS[kind]).pack(saved))
            return
    raise TypeError(
        f"save takes an agent, an MDP, an Experience or a SweepResult, not {type(saved).__name__}"
    )


def load(path: str | os.PathLike[str]) -> Any:
    """Read back whatever a `save` method wrote. No code in the file is run.

    Raises ValueError if the file is damaged, is not pyrltab's, or comes from a newer format version.
    """
    from pyrltab.saving import archive, migrations

    kind, meta, arrays, version = archive.read(path)
    with archive.blaming(path):
        if kind not in READERS:
            raise ValueError(f"it holds a {kind!r}, and rl.load reads only {', '.join(map(repr, READERS))}")
        migrations.upgrade(version, kind, meta, arrays)
        return importlib.import_module(READERS[kind]).unpack(meta, arrays)
