"""Refuse at once what cannot fit in memory."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from pyrltab.errors import TooLargeError

ALWAYS_FITS = 2**27
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def total_memory() -> int:
    """The machine's bytes, or those of the container if it has fewer."""
    if sys.platform == "win32":
        import ctypes

        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its own length, then the physical total
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    limits = [Path(path).read_text().strip() for path in CONTAINER_LIMITS if os.access(path, os.R_OK)]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])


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
