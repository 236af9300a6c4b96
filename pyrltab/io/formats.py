"""What a file's name says about its contents, and the bytes and lines inside it."""

import io
import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyrltab._optional import require

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), "feather"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods", ".numbers"), "workbook"),
    **dict.fromkeys((".zip", ".xz", ".7z", ".tar", ".tgz"), "archive"),
}


def format_of(path: Path) -> tuple[str, str | None]:
    """The format, which is CSV unless the name says otherwise, and the compression around it."""
    compression = COMPRESSIONS.get(path.suffix.lower())
    return FORMATS.get(Path(path.stem if compression else path).suffix.lower(), "csv"), compression


@contextmanager
def named_errors(path: Path) -> Iterator[None]:
    arrow = require("pyarrow", "tables")
    try:
        yield
    except UnicodeError as error:
        advice = "name its encoding, as in read_options={'encoding': 'cp1252'} or 'utf-16'"
        raise ValueError(f"{path.name} cannot be read as text ({error}); {advice}") from None
    except LookupError as error:
        raise ValueError(f"read_options= does not fit {path.name}: {error}") from error
    except (arrow.ArrowInvalid, arrow.ArrowTypeError, OSError) as error:
        kind = OSError if isinstance(error, OSError) else ValueError
        raise kind(f"{path.name} cannot be read: {error}") from error


def byte_stream(path: Path, options: Mapping[str, Any]) -> Any:
    """The text as UTF-8. Decompression fails on an archive that is cut short, or whose checksum is wrong."""
    arrow = require("pyarrow", "tables")
    stream = arrow.input_stream(str(path), format_of(path)[1])
    return arrow.transcoding_input_stream(stream, options.get("encoding", "utf-8"), "utf-8")


def text_lines(path: Path, options: Mapping[str, Any]) -> Iterator[str]:
    with io.TextIOWrapper(byte_stream(path, options), "utf-8-sig", newline="") as file:
        yield from itertools.islice(file, options.get("skip_rows", 0), None)
