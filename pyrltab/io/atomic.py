"""Write a file so that a failure leaves the old one whole."""

import os
import re
import shutil
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DRAFT_NAME = re.compile(r"\.pyrltab-(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-[0-9a-f]{16}\.part")
ABANDONED_SECONDS = 24 * 3600
TIDYING_SHARE = 0.05  # of the time, so that many saves to a crowded folder stay linear

_next_tidying: dict[Path, float] = {}


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` once the block has succeeded."""
    target = Path(path).expanduser().absolute()
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {os.fspath(path)!r}: it is a folder")
    descriptor = descriptor_of(target)
    if descriptor is not None or (target.exists() and not target.is_file()):
        # A stream is added to, and never replaced. Opening its path again would empty a file behind it.
        with tempfile.TemporaryDirectory() as folder:
            yield (draft := Path(folder, "draft"))
            if descriptor is not None:
                sys.stdout.flush()
            _copy_into(target if descriptor is None else os.dup(descriptor), draft)
        return
    target = target.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"cannot write {os.fspath(path)!r}: there is no folder {str(target.parent)!r}"
        )
    _remove_abandoned_drafts(target.parent)
    draft = target.with_name(f".pyrltab-{_machine()}-{os.getpid()}-{os.urandom(8).hex()}.part")
    try:
        draft.touch(exist_ok=False)
        can_replace = not target.exists() or _copy_ownership(target, draft)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if can_replace:
            draft.replace(target)
        else:
            _copy_into(target, draft)
    finally:
        draft.unlink(missing_ok=True)


def descriptor_of(path: Path) -> int | None:
    """The open file of this process that a path such as /dev/stdout names, if it names one."""
    while path.exists():
        if path.name.isdigit() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _copy_into(target: Path | int, draft: Path) -> None:
    with draft.open("rb") as source, open(target, "wb") as sink:
        shutil.copyfileobj(source, sink)


def _copy_ownership(target: Path, draft: Path) -> bool:
    """Give the draft the target's permissions and owner. Only root may give a file to another user."""
    old, new = target.stat(), draft.stat()
    shutil.copystat(target, draft)
    os.utime(draft)
    try:
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            shutil.chown(draft, old.st_uid, old.st_gid)
    except OSError:
        return False
    return True


def _machine() -> str:
    """Names the machine, and the container, within which a process id means something."""
    import socket

    namespace = Path("/proc/self/ns/pid")
    name = f"{socket.gethostname()} {namespace.exists() and namespace.stat().st_ino}"
    return f"{zlib.crc32(name.encode()):08x}"


def _remove_abandoned_drafts(folder: Path) -> None:
    began = time.monotonic()
    if began < _next_tidying.get(folder, began):
        return
    with suppress(OSError):
        for name in filter(None, map(DRAFT_NAME.fullmatch, os.listdir(folder))):
            with suppress(OSError):  # someone else may own it, or have just removed it
                draft = folder / name.string
                is_old = time.time() - draft.stat().st_mtime > ABANDONED_SECONDS
                if is_old or (name["machine"] == _machine() and _has_ended(int(name["process"]))):
                    draft.unlink()
    _next_tidying.clear()
    _next_tidying[folder] = began + (time.monotonic() - began) / TIDYING_SHARE


def _has_ended(process: int) -> bool:
    try:
        if sys.platform != "win32":  # there, signal 0 is Ctrl-C
            os.kill(process, 0)
    except ProcessLookupError:
        return True
    return False
