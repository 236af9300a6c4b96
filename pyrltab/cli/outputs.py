"""The files that a command writes."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pyrltab._checks import choice
from pyrltab._optional import require
from pyrltab.io.atomic import descriptor_of, replacing


def check_outputs(source: str, outputs: Mapping[str, Path | None]) -> None:
    """Find out before the work that a path cannot be written, or would overwrite the input or another."""
    given = Path(source).expanduser()
    taken = {given.resolve(): "the input"} if given.is_file() else {}
    for option, path in outputs.items():
        if path is None:
            continue
        target = path.expanduser().resolve()
        if not target.parent.is_dir():
            raise FileNotFoundError(f"cannot write {str(path)!r}: there is no folder {str(path.parent)!r}")
        if target.is_dir():
            raise IsADirectoryError(f"cannot write {str(path)!r}: it is a folder")
        target = next(
            (other for other in taken if other.exists() and target.exists() and other.samefile(target)),
            target,
        )
        if taken.setdefault(target, option) != option:
            raise ValueError(f"{option} would overwrite {str(path)!r}, which is also {taken[target]}")


def report(summary: str, policy: Any, output: Path | None) -> None:
    """Print a summary and write a policy's table. If the table goes to stdout, it is all that does."""
    stream = sys.stderr if output is not None and descriptor_of(output.absolute()) == 1 else sys.stdout
    print(summary, file=stream)
    if output is not None:
        policy.to_table(output)
        print(f"\nWrote the policy to {output}", file=stream)


def blank_figure(path: Path) -> Any:
    figure = require("matplotlib.figure", "plot").Figure(figsize=(7, 4.2), layout="constrained")
    choice("picture format", _format(path), figure.canvas.get_supported_filetypes())
    return figure


def save_figure(figure: Any, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, format=_format(path), dpi=120)


def _format(path: Path) -> str:
    return path.suffix[1:].lower() or "png"
