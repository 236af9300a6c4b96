"""The cores and memory that this process may use, which a container or a job scheduler may limit."""

import math
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from pyrltab.errors import TooLargeError

ALWAYS_FITS = 2**27
MEMBERSHIPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_core_quotas()])


def total_memory() -> int:
    """In bytes."""
    if sys.platform == "win32":
        import ctypes

        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its own length, then the physical total
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    limits = (*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes"))
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *(limit for (limit,) in limits)])


@cache
def _core_quotas() -> list[int]:
    quotas = (*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return [math.ceil(quota / period) for quota, period in quotas]


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in some files of our cgroup and of each one above it. Version 2 has the controller ""."""
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller not in controllers.split(","):
            continue
        own = Path(path.lstrip("/"))
        # A container may see only the top of its path, and an unlimited cgroup says "max" or -1.
        for group in (own, *own.parents):
            with suppress(OSError):
                words = " ".join((CGROUPS / controller / group / name).read_text() for name in files).split()
                if words and all(map(str.isdigit, words)):
                    yield list(map(int, words))


def require_memory(subject: str, needs: Mapping[str, int], remedy: str) -> None:
    """`needs` gives the bytes of each part of a request."""
    needed = sum(needs.values())
    if needed > ALWAYS_FITS and needed > (limit := total_memory()):
        raise TooLargeError(
            f"{subject} needs {_spell(needed)} of memory, chiefly for {max(needs, key=needs.__getitem__)}, "
            f"and the machine has {_spell(limit)}; {remedy}"
        )


def _spell(size: int) -> str:
    return f"{size / 1e12:,.1f} TB" if size >= 1e12 else f"{size / 1e9:,.1f} GB"
