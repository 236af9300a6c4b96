"""The one writer of tables."""

import bz2
import csv
import gzip
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pyrltab._optional import require
from pyrltab._progress import Progress
from pyrltab._typing import Array
from pyrltab.io import spelling
from pyrltab.io.atomic import replacing
from pyrltab.io.coded import Coded, code_cells
from pyrltab.io.formats import format_of

CSV_CHUNK_ROWS = 2**16
ARROW_CHUNK_ROWS = 2**20
OPENERS: dict[str | None, Any] = {None: open, "gzip": gzip.open, "bz2": bz2.open}


class WithGaps(Coded):
    """Labels whose first value is None, for the rows that have none."""


def write_table(path: str | os.PathLike[str], columns: Mapping[str, Any]) -> None:
    """Write Parquet or Feather if the suffix says so, and otherwise CSV, which needs no optional package.

    A column is an array of numbers, a sequence of values (None for an empty cell) or a `Coded`. A `Coded`
    holds labels, and is written so that the reader finds the same ones.
    """
    name = Path(path)
    kind, compression = format_of(name)
    if not (compression in OPENERS if kind == "csv" else kind in ("parquet", "feather") and not compression):
        raise ValueError(
            f"cannot write a {name.suffix} file; use .csv, .csv.gz, .csv.bz2, .parquet or .feather"
        )
    for heading, column in columns.items():
        labels = column.values[1:] if isinstance(column, WithGaps) else getattr(column, "values", ())
        if isinstance(column, Coded) and None in labels:
            raise ValueError(f"the {heading} label None would be written as an empty cell; rename it")
    flat = _flattened(columns)
    labelled = {heading for heading in flat if isinstance(columns.get(heading.partition("[")[0]), Coded)}
    with replacing(path) as draft:
        if kind == "csv":
            with OPENERS[compression](draft, "wt", encoding="utf-8", newline="") as file:
                _write_csv(
                    file, flat, labelled, "\t" if ".tsv" in map(str.lower, name.suffixes[-2:]) else ","
                )
        else:
            _write_arrow(draft, flat, labelled, kind)


def plain_columns(columns: Mapping[str, Any]) -> dict[str, Array]:
    """The same columns as new arrays, which any data frame library takes."""
    return {name: _expanded(column) for name, column in _flattened(columns).items()}


def _flattened(columns: Mapping[str, Any]) -> dict[str, Array | Coded]:
    """Labels as plain Python values. Tuples of one length become the columns name[0], name[1], ...

    Those that hold None stay whole, since an empty part would read as a missing value. So do those with
    parts such as 1 and "1", which one column cannot tell apart.
    """
    flat: dict[str, Array | Coded] = {}
    for name, column in columns.items():
        if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
            flat[name] = column
            continue
        codes, values = column if isinstance(column, Coded) else code_cells(column)
        widths = {_width(value) for value in values if value is not None}
        if len(widths) == 1 and (width := widths.pop()) > 1 and _has_distinct_parts(values):
            for part in range(width):
                parts = [None if value is None else _plain(value[part]) for value in values]
                flat[f"{name}[{part}]"] = Coded(codes, parts)
        else:
            flat[name] = Coded(codes, list(map(_plain, values)))
    return flat


def _has_distinct_parts(labels: Sequence[Any]) -> bool:
    parts = map(set, zip(*filter(None, labels), strict=True))
    return all(len(set(map(str, own))) == len(own) for own in parts)


def _width(label: Any) -> int:
    return len(label) if isinstance(label, tuple) and None not in label else 0


def _plain(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(_plain, label))
    return label.item() if isinstance(label, np.generic) else label


def _expanded(column: Array | Coded) -> Array:
    if not isinstance(column, Coded):
        return column.copy()
    return column.spread(column.values, np.dtype(_number_type(column.values) or object))


def _number_type(values: Sequence[Any]) -> type | None:
    """The type of all the values, if an array of numbers can hold them."""
    kinds = set(map(type, values))
    fits = kinds in ({bool}, {float}) or (kinds == {int} and max(map(abs, values)) < 2**63)
    return kinds.pop() if fits else None


def _require_distinct(name: str, column: Coded) -> None:
    """A file's column has one type, so two labels such as 1 and "1" would come back as one."""
    first: dict[str, Any] = {}
    for label in column.values:
        if label is not None and first.setdefault(str(label), label) != label:
            raise ValueError(f"the {name} labels {first[str(label)]!r} and {label!r} would be written alike")


def _size(columns: dict[str, Array | Coded]) -> int:
    first = next(iter(columns.values()))
    return len(first.codes if isinstance(first, Coded) else first)


def _write_csv(file: Any, columns: dict[str, Array | Coded], labelled: set[str], separator: str) -> None:
    sources: list[tuple[Array, Array | None]] = []
    for name, column in columns.items():
        if isinstance(column, Coded):
            _require_distinct(name, column)
            sources.append((column.codes, np.array(spelling.spell(column.values, name in labelled), object)))
        else:
            sources.append((column, None))
    writer, size = csv.writer(file, delimiter=separator), _size(columns)
    writer.writerow(spelling.spell(list(columns), as_labels=False))
    with Progress(None, size, "rows") as progress:
        for begin in range(0, size, CSV_CHUNK_ROWS):
            rows = slice(begin, begin + CSV_CHUNK_ROWS)
            chunk = [(data[rows] if cells is None else cells[data[rows]]).tolist() for data, cells in sources]
            writer.writerows(zip(*chunk, strict=True))
            progress.advance(len(chunk[0]))


def _write_arrow(path: Path, columns: dict[str, Array | Coded], labelled: set[str], kind: str) -> None:
    arrow = require("pyarrow", "tables")
    fields, sources = [], []
    for name, column in columns.items():
        if isinstance(column, Coded):
            values, stored = _storable(name, column, name in labelled)
            cells = arrow.array(values)
            fields.append(arrow.field(name, cells.type, metadata=stored and {"pyrltab": stored}))
            sources.append((column.codes, cells))
        else:
            fields.append(arrow.field(name, arrow.from_numpy_dtype(column.dtype)))
            sources.append((column, None))
    schema, size = arrow.schema(fields), _size(columns)
    with arrow.OSFile(str(path), "wb") as file, Progress(None, size, "rows") as progress:
        if kind == "parquet":
            writer = require("pyarrow.parquet", "tables").ParquetWriter(
                file, schema, write_page_checksum=True
            )
        else:
            writer = arrow.ipc.new_file(file, schema)
        with writer:
            for begin in range(0, size, ARROW_CHUNK_ROWS):
                rows = slice(begin, begin + ARROW_CHUNK_ROWS)
                chunk = [data[rows] if cells is None else cells.take(data[rows]) for data, cells in sources]
                writer.write_table(arrow.table(chunk, schema=schema))
                progress.advance(len(chunk[0]))


def _storable(name: str, column: Coded, are_labels: bool) -> tuple[list[Any], str | None]:
    """Values of one type, and a note for the reader: labels are "text", or "spelled" as in a CSV file."""
    values = list(column.values)
    held = [value for value in values if value is not None]
    kinds = set(map(type, held))
    if _number_type(held) and not (are_labels and any(map(spelling.is_rounded, held))):
        return values, None
    _require_distinct(name, column)
    is_spelled = are_labels and not kinds.isdisjoint((bool, int, float, tuple))
    cells = spelling.spell(values) if is_spelled else map(str, values)
    texts = [None if value is None else cell for value, cell in zip(values, cells, strict=True)]
    return texts, "spelled" if is_spelled else "text" if are_labels else None
