"""CSV and Parquet files, through DuckDB.

No user text becomes SQL: a path is passed as a value, and columns are selected by position.
"""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyrltab._checks import thread_count
from pyrltab._columns import drain
from pyrltab._optional import require
from pyrltab._progress import Progress
from pyrltab._typing import Floats
from pyrltab.logs.tables.coded import Coded
from pyrltab.logs.tables.sources import Source

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
MAX_REJECTS = 100_000
NOT_UTF8 = "is not encoded as UTF-8; save it as UTF-8"

# DuckDB finds the separator. Its other guesses could lose rows or change cells, so they are switched off.
# With `store_rejects` it lists malformed lines, where it would otherwise skip them as a preamble.
CSV_OPTIONS = {
    "all_varchar": True,
    "quotechar": '"',
    "escapechar": '"',
    "comment": "",
    "hive_partitioning": False,
    "store_rejects": True,
    "rejects_limit": MAX_REJECTS,
    "sample_size": 2048,
}


@contextmanager
def connect(path: Path) -> Iterator[Any]:
    """A private database that can reach this one file and nothing else: no network, extension or spill."""
    duckdb = require("duckdb", "tables")
    settings = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "enable_external_file_cache": False,
        "temp_directory": "",
        "threads": thread_count(None),
    }
    with duckdb.connect(config=settings) as connection:
        connection.execute("SET allowed_paths = ?", [[str(path), glob.escape(str(path))]])
        connection.execute(
            "SET enable_external_access = false; SET enable_progress_bar = false;"
            "SET streaming_buffer_size = '32MB'"
        )
        try:
            yield connection
        except duckdb.Error as error:
            raise _failure(path.name, str(error)) from error
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # how DuckDB reports Ctrl-C
                raise KeyboardInterrupt from None
            raise


def _failure(title: str, message: str) -> Exception:
    """DuckDB's error as a built-in one. In the middle of a stream, only its message gets through."""
    kinds = {"IO Error": OSError, "Out of Memory Error": MemoryError}
    return kinds.get(message.partition(":")[0], ValueError)(f"{title} {_reason(message)}")


def _reason(message: str) -> str:
    if "utf-8 encoded" in message:
        return NOT_UTF8
    if "sniff" in message.lower() or "state machine" in message:
        return (
            "is not a CSV table: look for a missing header, an unclosed quote or mixed line endings "
            "(save it again with all LF or all CRLF)"
        )
    return f"cannot be used: {message.splitlines()[0]}"


@contextmanager
def open_file(given: str | os.PathLike[str]) -> Iterator[Source]:
    path = Path(given).expanduser().absolute()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {os.fspath(given)!r}; a table's path names one local file")
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise ValueError(f"{path.name} is a workbook; save the sheet as CSV, or pass it as a data frame")
    if path.stat().st_size == 0:
        raise ValueError(f"{path.name} is empty")
    with connect(path) as connection:
        yield (ParquetFile if path.suffix.lower() in PARQUET_SUFFIXES else CsvFile)(connection, path)


def _as_double(at: int) -> str:
    # DuckDB 2 moves a bare TRY_CAST into the CSV scan, where a failure rejects the whole line.
    return f"CASE WHEN #{at + 1} IS NOT NULL THEN TRY_CAST(#{at + 1} AS DOUBLE) END"


class File(Source):
    _connection: Any
    _relation: Any

    def dates(self, at: int) -> Floats:
        self._connection.execute("SET TimeZone = 'UTC'")
        text = f"trim(#{at + 1}::VARCHAR)"
        # DuckDB would also take 01/02/24, as the 24th of February in the year 1.
        is_year_first = f"regexp_matches({text}, '^[0-9]{{4}}[-/]')"
        seconds = f"CASE WHEN {is_year_first} THEN epoch(TRY_CAST({text} AS TIMESTAMPTZ)) END"
        return self._select([], [seconds])[1][0]

    def _select(self, texts: Sequence[str], numbers: Sequence[str]) -> tuple[list[Coded], list[Floats]]:
        query = ", ".join(f"{term} AS c{at}" for at, term in enumerate([*texts, *numbers]))
        with Progress(None, None, "rows") as progress:
            stream = self._relation.project(query).__arrow_c_stream__()
            try:
                columns: list[Any] = drain(stream, progress)
            except ValueError as error:
                raise _failure(self.title, str(error)) from error
        return [Coded(*column) for column in columns[: len(texts)]], columns[len(texts) :]


class CsvFile(File):
    is_text = True

    def __init__(self, connection: Any, path: Path) -> None:
        self.title, self._connection = path.name, connection
        pattern = glob.escape(str(path))
        self._relation = connection.read_csv(pattern, header=True, **CSV_OPTIONS)
        self.names = self._relation.columns
        if any(name.rpartition("_")[2].isdigit() for name in self.names):
            # DuckDB numbers repeated headings, which would hide that a name is ambiguous.
            first_row = connection.read_csv(pattern, header=False, **CSV_OPTIONS).limit(1).fetchall()
            if first_row and len(first_row[0]) == len(self.names):
                self.names = [(name or "").strip() for name in first_row[0]]

    def read(self, coded: Sequence[int], numeric: Sequence[int]) -> tuple[list[Coded], list[Floats]]:
        columns = self._select([f"#{at + 1}" for at in coded], [_as_double(at) for at in numeric])
        rejects = self._connection.sql(
            "SELECT line, error_type::VARCHAR, csv_line FROM reject_errors ORDER BY line"
        ).fetchall()
        self._connection.execute("DELETE FROM reject_errors")
        for line, fault, text in rejects:
            # Lines of spaces are harmless, unless there are so many that the list may hide others.
            if text.strip() or len(rejects) >= MAX_REJECTS:
                raise ValueError(f"{self.title}, line {line:,}, {_fault(fault)}: {text.strip()[:200]!r}")
        return columns

    def explain_header(self) -> str:
        if any("\0" in name for name in self.names):
            return f". The file {NOT_UTF8}"
        return ". The header must be the first line, with no title above it and no unclosed quote below"


def _fault(kind: str) -> str:
    return {
        "INVALID ENCODING": NOT_UTF8,
        "MISSING COLUMNS": "has fewer cells than the header",
        "TOO MANY COLUMNS": "has more cells than the header (a decimal comma, or a label that needs quotes?)",
        "UNQUOTED VALUE": "has a stray or unclosed quote",
    }.get(kind, f"is malformed ({kind.lower()})")


class ParquetFile(File):
    def __init__(self, connection: Any, path: Path) -> None:
        self.title, self._connection = path.name, connection
        self._relation = connection.read_parquet(glob.escape(str(path)), hive_partitioning=False)
        self.names = self._relation.columns
        self._types = [kind.id for kind in self._relation.types]

    def read(self, coded: Sequence[int], numeric: Sequence[int]) -> tuple[list[Coded], list[Floats]]:
        texts, numbers = self._select(
            [f"#{at + 1}::VARCHAR" for at in coded], [self._as_number(at) for at in numeric]
        )
        for at, column in zip(coded, texts, strict=True):
            parse = _parser(self._types[at])
            values: Any = column.values
            values[:] = [parse(text) if text else None for text in values]
        return texts, numbers

    def _as_number(self, at: int) -> str:
        is_moment = self._types[at].startswith(("timestamp", "date"))
        return f"epoch(#{at + 1})" if is_moment else _as_double(at)


def _parser(kind: str) -> Callable[[str], Any]:
    """What turns the text of a Parquet cell back into a value of its type."""
    if kind.endswith(("int", "integer")):
        return int
    if kind in ("float", "double", "decimal"):
        return lambda text: None if text.endswith("nan") else float(text)
    return "true".__eq__ if kind == "boolean" else str
