"""A local file or folder as a source of columns."""

import itertools
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pyrltab._optional import require
from pyrltab.logs.tables import spelling
from pyrltab.logs.tables.coded import Coded
from pyrltab.logs.tables.csv_file import CsvFile
from pyrltab.logs.tables.formats import format_of, named_errors, text_lines
from pyrltab.logs.tables.frames import Source, as_coded, open_frame, range_index

JSON_BATCH = 4096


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
        return _open_json(path, options) if kind == "json" else _open_parts(path, kind)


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


def _open_parts(path: Path, kind: str) -> Source:
    """A Parquet or Feather file, or a folder of parts. A subfolder such as `day=3` gives a column."""
    arrow, datasets = require("pyarrow", "tables"), require("pyarrow.dataset", "tables")
    parts = datasets.dataset(str(path), format=kind, partitioning="hive" if path.is_dir() else None)
    if not parts.files:
        raise ValueError(f"the folder {path.name} holds no Parquet file")
    schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
    schema = arrow.unify_schemas(schemas, promote_options="permissive")
    layout, scan = parts.format, None
    if kind == "parquet":  # whose text is already coded, and is quickest to read that way
        texts = [field.name for field in schema if field.type in ("string", "large_string")]
        layout = datasets.ParquetFileFormat(dictionary_columns=texts)
        scan = datasets.ParquetFragmentScanOptions(page_checksum_verification=True)
        coded = arrow.dictionary("int32", "string")
        schema = arrow.schema([field.with_type(coded) if field.name in texts else field for field in schema])
    index = {} if path.is_dir() else range_index(schemas[0], parts.count_rows())
    in_order = sorted(parts.get_fragments(), key=lambda part: _padded(part.path))
    fragments = [layout.make_fragment(own.path, own.filesystem, own.partition_expression) for own in in_order]
    parts, names = datasets.FileSystemDataset(fragments, schema, layout), [*schema.names, *index]

    def read(places: Mapping[int, str]) -> list[Any]:
        with named_errors(path):
            stored = [names[at] for at in places if at < len(schema)]
            scanner = parts.scanner(stored, fragment_scan_options=scan)
            # Ctrl-C is heeded between batches.
            table = arrow.Table.from_batches(scanner.to_batches(), scanner.projected_schema)
            table.validate(full=kind == "feather")  # nothing else checks its offsets and codes
        return [
            _as_written(table[names[at]], schema[at]) if at < len(schema) else index[names[at]]
            for at in places
        ]

    return Source(path.name, names, read)


def _padded(name: str) -> str:
    """So that part 2 sorts before part 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _as_written(column: Any, field: Any) -> Any:
    """`to_table` notes how it stored a column of labels, so nothing about them is in doubt."""
    stored = (field.metadata or {}).get(b"pyrltab")
    if field.type == "binary":  # as some databases store text
        codes, cells = as_coded(column)
        return Coded(
            codes, [cell if cell is None else cell.decode(errors="backslashreplace") for cell in cells]
        )
    if stored is None:
        return column
    codes, cells = as_coded(column)
    restore = spelling.restore if stored == b"spelled" else spelling.Exact
    return Coded(codes, [None if cell is None else restore(cell) for cell in cells])
