"""CSV files, through pyarrow."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pyrltab._optional import require
from pyrltab.io.coded import Coded
from pyrltab.io.formats import byte_stream, named_errors, text_lines
from pyrltab.io.frames import as_coded
from pyrltab.io.headings import NUMERIC_ROLES, TIME_ROLES, TITLE_ADVICE
from pyrltab.io.spelling import ANY_NUMBER

WRONG_WIDTH = (
    "has fewer cells than the header",
    "has more cells than the header (a decimal comma, a separator at its end, or a label that needs "
    f"quotes?). {TITLE_ADVICE}",
)
STRAY_POINT = "has a point, but read_options= gives a decimal comma. Remove any thousands separators"


class CsvFile:
    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        self.arrow, self.library = require("pyarrow", "tables"), require("pyarrow.csv", "tables")
        self.path, self.options = path, options
        self.text_type = self.arrow.dictionary("int32", "string")
        header = next(filter(str.strip, text_lines(path, options)), None)
        if header is None:
            raise ValueError(f"{path.name} is empty")
        if "\0" in header:
            raise UnicodeError("it holds zero bytes")
        self.separator = options.get("delimiter") or max(",;\t|", key=re.sub('".*?"', "", header).count)
        self.quote = options.get("quote_char", '"') or None
        self.has_quotes = self.quote is not None and self._holds(self.quote)
        padded = [f"{before} {self.quote}" for before in (self.separator, " ", "\n")]
        self.unpadded = self._unpadded() if self.has_quotes and self._holds(*padded) else None
        self.schema = self._parse(self.library.open_csv, {"use_threads": False}).schema
        self.names = [name.strip() for name in self.schema.names]

    def read(self, places: Mapping[int, str]) -> list[Any]:
        """Labels stay text, since 01 is not 1. Numbers and times have the types that pyarrow gives them."""
        fields = {self.schema[at]: role for at, role in places.items()}
        fixed = {own.name: self.text_type for own, role in fields.items() if role not in NUMERIC_ROLES}
        if "timestamp_parsers" in self.options:  # or else 30012024 is an integer
            times = [own for own, role in fields.items() if role == "time" and not hasattr(own.type, "tz")]
            fixed |= {field.name: self.arrow.timestamp("us") for field in times}
        # Types that are known at once halve the memory. If a later cell does not fit, pyarrow finds others.
        expected = {own.name: own.type if role in TIME_ROLES else "double" for own, role in fields.items()}
        attempts = [
            {"include_columns": [*expected], "column_types": own} for own in (expected | fixed, fixed)
        ]
        with named_errors(self.path):
            table = self._parse(self.library.read_csv, *attempts)
            # pyarrow lets an unclosed quote swallow the lines below it.
            if self.has_quotes and self._line_count() != table.num_rows + 1:
                self._check_lines(widths=False)
        columns = [self._cleaned(table[self.schema.names[at]], role) for at, role in places.items()]
        del table
        self.arrow.default_memory_pool().release_unused()  # for NumPy, which cannot draw on that pool
        return columns

    def _parse(self, function: Any, *attempts: dict[str, Any]) -> Any:
        groups = self.library.ReadOptions(), self.library.ParseOptions(), self.library.ConvertOptions()
        usual = {"delimiter": self.separator, "newlines_in_values": self.has_quotes}
        usual["invalid_row_handler"] = lambda row: "error" if row.text.strip() else "skip"
        given_types = self.library.ConvertOptions(column_types=self.options.get("column_types")).column_types
        for settings in attempts:
            merged = {"encoding": "utf8", "column_types": settings.get("column_types", {}) | given_types}
            for name, value in {**usual, **settings, **self.options, **merged}.items():
                owner = next((group for group in groups if hasattr(group, name)), None)
                if owner is None:
                    raise ValueError(f"read_options= has {name!r}, which pyarrow's CSV reader does not take")
                setattr(owner, name, value)
            try:
                return function(self.unpadded or byte_stream(self.path, self.options), *groups)
            except self.arrow.ArrowInvalid as error:
                failure = error
        self._check_lines(widths=True)
        raise failure

    def _check_lines(self, widths: bool) -> None:
        """Name the first malformed line, which a parallel reader cannot."""
        rows = csv.reader(
            text_lines(self.path, self.options),
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=self.options.get("escape_char") or None,
            skipinitialspace=self.unpadded is not None,
            strict=True,
        )
        above, line, width = self.options.get("skip_rows", 0), 1, 0
        usual_limit = csv.field_size_limit(2**31 - 1)
        try:
            for cells in rows:
                if widths and "".join(cells).strip() and len(cells) != (width := width or len(cells)):
                    raise ValueError(
                        f"{self.path.name}, line {above + line:,}, {WRONG_WIDTH[len(cells) > width]}"
                    )
                line = rows.line_num + 1
        except csv.Error:
            raise ValueError(
                f"{self.path.name}, line {above + line:,}, has a stray or unclosed quote"
            ) from None
        finally:
            csv.field_size_limit(usual_limit)

    def _cleaned(self, column: Any, role: str) -> Any:
        """Apply the options that pyarrow keeps for the columns that it converts itself."""
        if column.type not in ("string", self.text_type):
            return column
        codes, cells = as_coded(column)
        if role in ("terminated", "truncated"):
            flags = {
                word: flag for flag in ("true", "false") for word in self.options.get(f"{flag}_values", ())
            }
            cells = [cell and flags.get(cell.strip(), cell) for cell in cells]
        if self.options.get("decimal_point") == ",":
            for cell in cells if role in NUMERIC_ROLES and role != "counter" else ():
                if "." in (cell or "") and ANY_NUMBER.fullmatch(cell.strip()):
                    row = Coded(codes, cells).first_row(cell) + 1
                    raise ValueError(f"{self.path.name}, row {row}: the {role} {cell!r} {STRAY_POINT}")
            cells = [cell and re.sub(r"^(\s*-?\d+),(\d+\s*)$", r"\1.\2", cell) for cell in cells]
        return Coded(codes, cells)

    def _unpadded(self) -> Any:
        """The text without the spaces before opening quotes, which hide those quotes from pyarrow."""
        edge, quote = re.escape(self.separator), re.escape(self.quote or "")
        cell = rf"(?<![^{edge}\r\n]) *((?:{quote}[^{quote}]*{quote})+)"
        return self.arrow.py_buffer(re.sub(cell.encode(), rb"\1", b"".join(self._blocks())))

    def _blocks(self) -> Iterator[bytes]:
        """Whole lines, many at a time."""
        with io.BufferedReader(byte_stream(self.path, self.options)) as stream:
            yield from iter(lambda: stream.read(2**18) + stream.readline(), b"")

    def _holds(self, *texts: str) -> bool:
        return any(text.encode() in block for block in self._blocks() for text in texts)

    def _line_count(self) -> int:
        return sum(block.count(b"\n") + (not block.endswith(b"\n")) for block in self._blocks())
