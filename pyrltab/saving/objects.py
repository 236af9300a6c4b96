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
    "solution": "pyrltab.saving.policies",
    "improvement": "pyrltab.saving.policies",
}


def save(saved: Any, path: str | os.PathLike[str]) -> None:
    """Write any object that has a `save` method. A failure leaves any old file whole."""
    import pyrltab as rl
    from pyrltab.saving import archive

    classes = "Agent", "MDP", "Experience", "SweepResult", "Solution", "Improvement"
    for (kind, reader), name in zip(READERS.items(), classes, strict=True):
        if isinstance(saved, getattr(rl, name)):
            archive.write(path, kind, *importlib.import_module(reader).pack(saved))
            return
    raise TypeError(f"save takes one of {', '.join(classes)}, not {type(saved).__name__}")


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
