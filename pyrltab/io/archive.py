"""The container: an uncompressed ZIP of `header.json` and one `.npy` member for each array.

docs/saving.md describes it. Whatever changes what a file means must raise VERSION, and add a module to
pyrltab/loading.
"""

import io
import json
import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from pyrltab._typing import Array
from pyrltab._version import __version__
from pyrltab.io.atomic import replacing

FORMAT = "pyrltab"
VERSION = 2
HEADER = "header.json"

BLOCK_BYTES = 2**20  # stays in the cache between the checksum and the copy, and lets Ctrl-C in
MAX_HEADER_BYTES = 2**30

FilePath = str | os.PathLike[str]


class Archive(NamedTuple):
    kind: str
    meta: dict[str, Any]
    arrays: dict[str, Array]
    version: int


def write(path: FilePath, kind: str, meta: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """Write JSON-able `meta` and arrays of numbers or text. A failure leaves any old file whole."""
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__, "kind": kind}
    text = json.dumps(header | {"arrays": list(arrays), "meta": dict(meta)}).encode()
    if len(text) > MAX_HEADER_BYTES:
        raise ValueError(
            f"the labels and settings take {len(text):,} bytes; the limit is {MAX_HEADER_BYTES:,}"
        )
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as members:
        members.writestr(zipfile.ZipInfo(HEADER), text)
        for name, array in arrays.items():
            with members.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                _write_array(member, name, np.asarray(array))


def read(path: FilePath) -> Archive:
    """Read what `write` wrote. The arrays, which are new and writable, never outgrow the file."""
    with Path(path).expanduser().open("rb") as file, blaming(path):
        if not zipfile.is_zipfile(file):
            raise ValueError("it is not a pyrltab file, or its end is missing")
        with zipfile.ZipFile(file) as members:
            _check_members(members, os.fstat(file.fileno()).st_size)
            header = _read_header(members)
            arrays = {name: _read_array(members, name) for name in header["arrays"]}
        return Archive(header["kind"], header["meta"], arrays, header["version"])


@contextmanager
def blaming(path: FilePath) -> Iterator[None]:
    """Report whatever goes wrong in making sense of a file as a ValueError that names the file."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        cause = error if type(error) is ValueError else f"it is damaged ({type(error).__name__}: {error})"
        raise ValueError(f"cannot load {os.fspath(path)!r}: {cause}") from error


def _is_plain(dtype: "np.dtype[Any]") -> bool:
    """Whether a type is a number, text, or a record of numbers. Anything else could need pickle."""
    if dtype.names is None:
        return dtype.kind in "biufU" and dtype.itemsize > 0
    return bool(dtype.names) and all(dtype[name].kind in "iuf" for name in dtype.names)


def _blocks(array: Array) -> Iterator[memoryview]:
    data = array.reshape(-1).view(np.uint8).data
    return (data[first : first + BLOCK_BYTES] for first in range(0, len(data), BLOCK_BYTES))


def _write_array(member: IO[bytes], name: str, array: Array) -> None:
    if not _is_plain(array.dtype):
        raise TypeError(f"the array {name!r} holds {array.dtype}, which cannot be saved")
    array = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
    npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(array))
    for block in _blocks(array):
        member.write(block)


def _check_members(members: zipfile.ZipFile, file_size: int) -> None:
    if HEADER not in members.namelist():
        raise ValueError(f"it is not a pyrltab file: it has no {HEADER}")
    if any(member.compress_type != zipfile.ZIP_STORED for member in members.infolist()):
        raise ValueError("its members are compressed, and those of a pyrltab file never are")
    claimed = sum(member.file_size for member in members.infolist())
    if claimed > file_size:
        raise ValueError(f"it claims to hold {claimed:,} bytes, but has only {file_size:,}")
    if members.getinfo(HEADER).file_size > MAX_HEADER_BYTES:
        raise ValueError(f"its header is over the limit of {MAX_HEADER_BYTES:,} bytes")


def _read_header(members: zipfile.ZipFile) -> dict[str, Any]:
    header = json.loads(members.read(HEADER))
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise ValueError("it is not a pyrltab file")
    if header["version"] > VERSION:
        raise ValueError(
            f"it has format version {header['version']}, from pyrltab {header.get('written_by')}; this is "
            f"{__version__}, which reads up to version {VERSION}. Please upgrade"
        )
    listed = sorted([HEADER, *(f"{name}.npy" for name in header["arrays"])])
    if listed != sorted(members.namelist()):
        raise ValueError("it is damaged: its members are not those that its header lists")
    if header["version"] < 1 or not (isinstance(header["kind"], str) and isinstance(header["meta"], dict)):
        raise ValueError("it is damaged: its header is malformed")
    return header


def _read_array(members: zipfile.ZipFile, name: str) -> Array:
    info = members.getinfo(f"{name}.npy")
    with members.open(info) as member:
        assert isinstance(member, io.BufferedIOBase)
        npy.read_magic(member)
        shape, is_fortran, dtype = npy.read_array_header_1_0(member)
        if is_fortran or not _is_plain(dtype):
            raise ValueError(f"the array {name!r} does not hold plain numbers or text in row order")
        claimed, held = math.prod(shape) * dtype.itemsize, info.file_size - member.tell()
        if claimed != held:
            raise ValueError(f"the array {name!r} claims {claimed:,} bytes, but has {held:,}")
        array = np.empty(shape, dtype)
        # zipfile tests the checksum when it reaches a member's end.
        if sum(map(member.readinto, _blocks(array))) != held:
            raise ValueError(f"the array {name!r} is cut short")
    if dtype.kind == "b" and array.view(np.uint8).max(initial=0) > 1:
        raise ValueError(f"the array {name!r} holds a flag that is neither 0 nor 1")
    return array.astype(dtype.newbyteorder("="), copy=False)
