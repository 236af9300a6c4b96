"""A local file or folder as a source of columns."""

import itertools
import json
import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from pyrltab._optional import require
from pyrltab.io import spelling
from pyrltab.io.coded import Coded, code_cells
from pyrltab.io.csv_file import CsvFile
from pyrltab.io.formats import format_of, named_errors, text_lines
from pyrltab.io.frames import Source, as_array, as_coded, open_frame, range_index

JSON_BATCH = 4096
RESTORERS = {b"spelled": spelling.restore, b"text": spelling.Exact}
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
CALENDAR = ("year", "month", "week", "day", "hour")
ORDINAL = re.compile(r"\d{4}-\d\d-\d\d|\d+")


def open_file(given: str | os.PathLike[str], options: Mapping[str, Any]) -> Source:
    path = Path(given).expanduser().absolute()
    kind = "parquet" if path.is_dir() else format_of(path)[0]
    if not (path.is_file() or path.is_dir()):
        raise FileNotFoundError(
            f"there is no file {os.fspath(given)!r}; a path names one local file or folder"
        )
    if kind in ("workbook", "archive"):
        raise ValueError(f"{path.name} is a {path.suffix} {kind}; pass its table as CSV, or as a data frame")
    if kind != "csv" and set(options) - ({"encoding"} if kind == "json" else set()):
        raise ValueError(f"read_options={options!r} does not apply to {path.name}, which is not a CSV file")
    with named_errors(path):
        if kind == "csv":
            file = CsvFile(path, options)
            return Source(path.name, file.names, file.read, is_text=True)
        if kind == "json":
            return _open_json(path, options)
        return _open_folder(path) if path.is_dir() else _open_part(path, kind)[0]


def _open_json(path: Path, options: Mapping[str, Any]) -> Source:
    """Unlike pyarrow's parser, Python's keeps large integers, and takes text and numbers in one column."""
    columns: dict[str, list[Any]] = {}
    size, lines = 0, enumerate(text_lines(path, options), 1)
    while batch := list(itertools.islice(lines, JSON_BATCH)):
        rows = [_json_row(path, number, line) for number, line in batch if line.strip()]
        for name in dict.fromkeys(itertools.chain(columns, *rows)):
            if name not in columns:
                columns[name] = [None] * size
            columns[name] += [row.get(name) for row in rows]
        size += len(rows)
    if not size:
        raise ValueError(f"{path.name} is empty")
    return open_frame(columns, path.name)


def _json_row(path: Path, number: int, line: str) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise ValueError(f"{path.name}, line {number:,}, is not one JSON object, as JSON Lines requires")
    return row


def _open_part(path: Path, kind: str) -> tuple[Source, int]:
    """A Parquet or Feather file, and its number of rows."""
    arrow, datasets = require("pyarrow", "tables"), require("pyarrow.dataset", "tables")
    file, scan = datasets.dataset(str(path), format=kind), None
    schema, size = file.schema, file.count_rows()
    if kind == "parquet":  # whose text is already coded, and is quickest to read that way
        texts = [field.name for field in schema if field.type in ("string", "large_string")]
        file = datasets.dataset(str(path), format=datasets.ParquetFileFormat(dictionary_columns=texts))
        scan = datasets.ParquetFragmentScanOptions(page_checksum_verification=True)
    index = range_index(schema, size)
    names = [*schema.names, *index]

    def read(places: Mapping[int, str]) -> list[Any]:
        with named_errors(path):
            stored = [names[at] for at in places if at < len(schema)]
            scanner = file.scanner(stored, fragment_scan_options=scan)
            # Ctrl-C is heeded between batches.
            table = arrow.Table.from_batches(scanner.to_batches(), scanner.projected_schema)
            table.validate(full=kind == "feather")  # nothing else checks its offsets and codes
        return [
            _as_written(table[names[at]], schema[at]) if at < len(schema) else index[names[at]]
            for at in places
        ]

    return Source(path.name, names, read), size


def _open_folder(path: Path) -> Source:
    """Each Parquet part keeps its own types. A subfolder such as `day=3` gives a column."""
    found = require("pyarrow.dataset", "tables").dataset(str(path), format="parquet").files
    files = [Path(file).relative_to(path) for file in sorted(found, key=_padded)]
    if not files:
        raise ValueError(f"the folder {path.name} holds no Parquet file")
    parts, sizes = zip(*(_open_part(path / file, "parquet") for file in files), strict=True)
    keys = [dict(re.findall("([^/=]+)=([^/]*)/", file.as_posix())) for file in files]
    names = list(dict.fromkeys(itertools.chain(*(part.names for part in parts), *keys)))

    def column(name: str, role: str) -> Any:
        texts = list({own[name] for own in keys if name in own} - {NO_PARTITION})
        cells = dict(zip(texts, spelling.literals(list(map(unquote, texts))), strict=True))
        pieces = [
            part.read({part.names.index(name): role})[0]
            if name in part.names
            else Coded(np.zeros(size, np.int32), [cells.get(own.get(name))])
            for part, size, own in zip(parts, sizes, keys, strict=True)
        ]
        return _joined(pieces)

    runs = np.repeat(_runs(files, keys), sizes)
    return Source(
        path.name, names, lambda places: [column(names[at], places[at]) for at in places], runs=runs
    )


def _runs(files: list[Path], keys: list[dict[str, str]]) -> Any:
    """A number for each part. Those that share it differ only by the calendar, and in one number."""
    numbers = itertools.zip_longest(*(ORDINAL.findall(file.name) for file in files))
    is_numbered = sum(len(set(own)) > 1 for own in numbers) <= 1

    def rest(file: Path, own: dict[str, str]) -> tuple[Any, ...]:
        units = [unit for unit in CALENDAR if own.get(unit, "").isdigit()]
        dated = {f"{unit}={own[unit]}" for unit in units if units == [key for key in own if key in units]}
        name = ORDINAL.sub("", file.name) if is_numbered else file.name
        return *(folder for folder in file.parent.parts if folder not in dated), name

    return code_cells(list(map(rest, files, keys))).codes


def _joined(pieces: list[Any]) -> Any:
    arrays = [array for array in map(as_array, pieces) if array is not None]
    if len(arrays) == len(pieces) and len({array.dtype for array in arrays}) == 1:
        return np.concatenate(arrays)
    coded = list(map(as_coded, pieces))
    starts = itertools.accumulate((len(values) for _, values in coded), initial=0)
    codes = np.concatenate([own + start for (own, _), start in zip(coded, starts, strict=False)])
    return Coded(codes, [value for _, values in coded for value in values])


def _padded(name: str) -> str:
    """So that part 2 sorts before part 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _as_written(column: Any, field: Any) -> Any:
    """`to_table` notes how it stored a column of labels, so nothing about them is in doubt."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return column.combine_chunks().storage  # the periods' numbers, as without pandas
    restore: Any = RESTORERS.get((field.metadata or {}).get(b"pyrltab", b""))
    if field.type == "binary":  # as some databases store text
        restore = partial(bytes.decode, errors="backslashreplace")
    if restore is None:
        return column
    codes, cells = as_coded(column)
    return Coded(codes, [None if cell is None else restore(cell) for cell in cells])
