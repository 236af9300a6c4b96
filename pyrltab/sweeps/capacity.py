"""Refuse at once what cannot fit in memory."""

from collections.abc import Mapping

from pyrltab._resources import total_memory
from pyrltab.errors import TooLargeError

ALWAYS_FITS = 2**27


def require_memory(needs: Mapping[str, int], remedy: str) -> None:
    """`needs` gives the bytes of each part of a request."""
    needed = sum(needs.values())
    if needed > ALWAYS_FITS and needed > (limit := total_memory()):
        raise TooLargeError(
            f"this sweep needs {_spell(needed)} of memory, chiefly for {max(needs, key=needs.__getitem__)}, "
            f"and the machine has {_spell(limit)}; {remedy}"
        )


def _spell(size: int) -> str:
    return f"{size / 1e12:,.1f} TB" if size >= 1e12 else f"{size / 1e9:,.1f} GB"
