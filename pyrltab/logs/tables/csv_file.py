"""CSV files, through pyarrow."""

import csv
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pyrltab._optional import require
from pyrltab.logs.tables.coded import Coded
from pyrltab.logs.tables.formats import byte_stream, named_errors, text_lines
from pyrltab.logs.tables.frames import as_coded
from pyrltab.logs.tables.headings import NUMERIC_ROLES, TITLE_ADVICE

WRONG_WIDTH = (
    "has fewer cells than the header",
    f"has more cells than the header (a decimal comma, or a label that needs quotes?). {TITLE_ADVICE}",
)


class CsvFile:
    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        self.arrow, self.library = require("pyarrow", "tables"), require("pyarrow.csv", "tables")
        self.path, self.options = path, options
        header = next(filter(str.strip, text_lines(path, options)), None)
        if header is None:
            raise ValueError(f"{path.name} is empty")
        if "\0" in header:
            raise UnicodeError("it holds zero bytes")
        self.separator = options.get("delimiter") or max(",;\t|", key=re.sub('".*?"', "", header).count)
        quote = options.get("quote_char", '"')
        self.has_quotes = bool(quote) and any(quote.encode() in block for block in _blocks(path))
        self.schema = self._parse(self.library.open_csv, {"use_threads": False}).schema
        self.names = [_unquoted(name).strip() for name in self.schema.names]

    def read(self, places: Mapping[int, str]) -> list[Any]:
        """Labels stay text, since 01 is not 1. Numbers and times have the types that pyarrow gives them."""
        fields = {self.schema[at]: role for at, role in places.items()}
        text = self.arrow.dictionary("int32", "string")
        labels = {field.name: text for field, role in fields.items() if role not in NUMERIC_ROLES}
        # Types that are known at once halve the memory. If a later cell does not fit, pyarrow finds others.
        expected = {field.name: field.type if role == "time" else "double" for field, role in fields.items()}
        attempts = [
            {"include_columns": [*expected], "column_types": own} for own in (expected | labels, labels)
        ]
        with named_errors(self.path):
            table = self._parse(self.library.read_csv, *attempts)
            # pyarrow lets an unclosed quote swallow the lines below it.
            if self.has_quotes and _line_count(self.path) != table.num_rows + 1:
                self._check_lines(widths=False)
        columns = [table[self.schema.names[at]] for at in places]
        columns = [self._cleaned(own) if own.type in (text, "string") else own for own in columns]
        del table
        self.arrow.default_memory_pool().release_unused()  # for NumPy, which cannot draw on that pool
        return columns

    def _parse(self, function: Any, *attempts: dict[str, Any]) -> Any:
        groups = self.library.ReadOptions(), self.library.ParseOptions(), self.library.ConvertOptions()
        usual = {"delimiter": self.separator, "newlines_in_values": self.has_quotes}
        usual["invalid_row_handler"] = lambda row: "error" if row.text.strip() else "skip"
        for settings in attempts:
            for name, value in {**usual, **settings, **self.options}.items():
                owner = next((group for group in groups if hasattr(group, name)), None)
                if owner is None:
                    raise ValueError(f"read_options= has {name!r}, which pyarrow's CSV reader does not take")
                setattr(owner, name, value)
            try:
                return function(byte_stream(self.path), *groups)
            except self.arrow.ArrowInvalid as error:
                failure = error
        self._check_lines(widths=True)
        raise failure

    def _check_lines(self, widths: bool) -> None:
        """Name the first malformed line, which a parallel reader cannot."""
        quote, escape = self.options.get("quote_char", '"') or None, self.options.get("escape_char") or None
        lines = text_lines(self.path, self.options)
        rows = csv.reader(lines, delimiter=self.separator, quotechar=quote, escapechar=escape, strict=True)
        above, line, width = self.options.get("skip_rows", 0), 1, 0
        try:
            for cells in rows:
                if widths and "".join(cells).strip() and len(cells) != (width := width or len(cells)):
                    raise ValueError(
                        f"{self.path.name}, line {above + line:,}, {WRONG_WIDTH[len(cells) > width]}"
                    )
                line = rows.line_num + 1
        except csv.Error as error:
            problem = f"has a stray or unclosed quote, or a very long cell ({error})"
            raise ValueError(f"{self.path.name}, line {above + line:,}, {problem}") from None

    def _cleaned(self, column: Any) -> Coded:
        codes, cells = as_coded(column)
        if self.has_quotes:
            cells = [cell and _unquoted(cell) for cell in cells]
        if self.options.get("decimal_point") == ",":  # which pyarrow applies only to columns of numbers
            cells = [cell and re.sub(r"^(\s*-?\d+),(\d+\s*)$", r"\1.\2", cell) for cell in cells]
        return Coded(codes, cells)


def _unquoted(cell: str) -> str:
    """pyarrow keeps the quotes of a cell that has a space before them."""
    return cell.strip()[1:-1] if cell.startswith(' "') and cell.rstrip().endswith('"') else cell


def _blocks(path: Path) -> Iterator[bytes]:
    with byte_stream(path) as stream:
        yield from iter(lambda: stream.read(2**18), b"")


def _line_count(path: Path) -> int:
    count, block = 0, b""
    for block in _blocks(path):
        count += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    return count + (not block.endswith(b"\n"))
