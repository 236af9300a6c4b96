"""The one writer of tables."""

import csv
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pyrltab._files import replacing
from pyrltab._optional import require
from pyrltab._progress import Progress
from pyrltab._typing import Array
from pyrltab.logs.tables import spelling
from pyrltab.logs.tables.coded import Coded, code_cells
from pyrltab.logs.tables.files import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, connect

CSV_CHUNK_ROWS = 2**16
PARQUET_CHUNK_ROWS = 2**20


def write_table(path: str | os.PathLike[str], columns: Mapping[str, Any]) -> None:
    """Write Parquet if the suffix says so, and otherwise CSV, which needs no optional package.

    A column is an array of numbers, a sequence of labels (None for an empty cell) or a `Coded`.
    """
    suffix = Path(path).suffix.lower()
    if suffix in (*WORKBOOK_SUFFIXES, ".gz", ".zst", ".zip"):
        raise ValueError(f"cannot write a {suffix} file; use .csv or .parquet")
    flat = _flattened(columns)
    with replacing(path) as draft:
        if suffix in PARQUET_SUFFIXES:
            _write_parquet(draft, flat)
        else:
            _write_csv(draft, flat, "\t" if suffix == ".tsv" else ",")


def plain_columns(columns: Mapping[str, Any]) -> dict[str, Array]:
    """The same columns as new arrays, which any data frame library takes."""
    return {name: _expanded(column) for name, column in _flattened(columns).items()}


def _flattened(columns: Mapping[str, Any]) -> dict[str, Array | Coded]:
    """Labels as plain Python values. Tuples of one length become the columns name[0], name[1], ..."""
    flat: dict[str, Array | Coded] = {}
    for name, column in columns.items():
        if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
            flat[name] = column
            continue
        codes, values = column if isinstance(column, Coded) else code_cells(column)
        widths = {len(value) if isinstance(value, tuple) else 0 for value in values if value is not None}
        if len(widths) == 1 and (width := widths.pop()) > 1:
            for part in range(width):
                parts = [None if value is None else _plain(value[part]) for value in values]
                flat[f"{name}[{part}]"] = Coded(codes, parts)
        else:
            flat[name] = Coded(codes, list(map(_plain, values)))
    return flat


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def _expanded(column: Array | Coded) -> Array:
    if not isinstance(column, Coded):
        return column.copy()
    kinds = set(map(type, column.values))
    fits = kinds in ({bool}, {float}) or (kinds == {int} and max(map(abs, column.values)) < 2**63)
    return column.spread(column.values, np.dtype(kinds.pop() if fits else object))


def _require_distinct(name: str, column: Coded) -> None:
    """A file's column has one type, so two labels such as 1 and "1" would come back as one."""
    first: dict[str, Any] = {}
    for label in column.values:
        if label is not None and first.setdefault(str(label), label) != label:
            raise ValueError(f"the {name} labels {first[str(label)]!r} and {label!r} would be written alike")


def _write_csv(path: Path, columns: dict[str, Array | Coded], separator: str) -> None:
    sources: list[tuple[Array, Array | None]] = []
    for name, column in columns.items():
        if isinstance(column, Coded):
            _require_distinct(name, column)
            sources.append((column.codes, np.array(spelling.spell(column.values), object)))
        else:
            sources.append((column, None))
    size = len(sources[0][0])
    with path.open("w", encoding="utf-8", newline="") as file, Progress(None, size, "rows") as progress:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(spelling.spell(list(columns)))
        for begin in range(0, size, CSV_CHUNK_ROWS):
            chunk = [part.tolist() for part in _chunk(sources, begin, CSV_CHUNK_ROWS)]
            writer.writerows(zip(*chunk, strict=True))
            progress.advance(len(chunk[0]))


def _write_parquet(path: Path, columns: dict[str, Array | Coded]) -> None:
    sources: dict[str, tuple[Array, Array | None]] = {}
    for name, column in columns.items():
        if isinstance(column, Coded):
            labels = _expanded(Coded(np.arange(len(column.values)), column.values))
            if labels.dtype == object:
                _require_distinct(name, column)
                labels = np.array([None if label is None else str(label) for label in labels], object)
            sources[name] = column.codes, labels
        else:
            sources[name] = column, None
    size = len(next(iter(sources.values()))[0])
    with connect(path) as connection:
        # DuckDB cannot be interrupted while it takes in Python strings, so they go in by chunks.
        for begin in range(0, max(size, 1), PARQUET_CHUNK_ROWS):
            chunk = dict(zip(sources, _chunk(sources.values(), begin, PARQUET_CHUNK_ROWS), strict=True))
            connection.register("chunk", chunk)
            if begin == 0:
                casts = (
                    f"#{at}::VARCHAR" if part.dtype == object else f"#{at}"
                    for at, part in enumerate(chunk.values(), 1)
                )
                connection.execute(f"CREATE TABLE written AS SELECT {', '.join(casts)} FROM chunk LIMIT 0")
            connection.execute("INSERT INTO written FROM chunk")
        column_at = require("duckdb", "tables").SQLExpression
        named = [column_at(f"#{at}").alias(name) for at, name in enumerate(sources, 1)]
        connection.table("written").select(*named).write_parquet(str(path), use_tmp_file=False)


def _chunk(sources: Iterable[tuple[Array, Array | None]], begin: int, size: int) -> list[Array]:
    """Some rows of each column, which is either numbers or codes with the cells that they stand for."""
    rows = slice(begin, begin + size)
    return [np.array(data[rows]) if cells is None else cells[data[rows]] for data, cells in sources]
