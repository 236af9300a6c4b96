"""The one reader behind `Experience.from_table` and `MDP.from_table`."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unicodedata import normalize

import numpy as np

from pyrltab._columns import recode
from pyrltab._typing import Array, Bools, Floats, Ints
from pyrltab.logs.tables import spelling
from pyrltab.logs.tables.coded import Coded, code_array, code_tuples
from pyrltab.logs.tables.files import open_file
from pyrltab.logs.tables.headings import find_columns
from pyrltab.logs.tables.sources import Frame, Source
from pyrltab.models.labels import Labels, as_labels, in_order

EMPTY = -1
FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), 0),
}
NUMERIC_ROLES = ("reward", "probability", "behavior_probability", "time")


@contextmanager
def open_source(source: Any) -> Iterator[Source]:
    if isinstance(source, (str, os.PathLike)):
        with open_file(source) as file:
            yield file
    else:
        yield Frame(source)


class Table:
    """The columns that play the given roles, read in one pass. Each role can be taken once.

    `wanted` maps a role to the user's column name or names, None for the usual names, or False for none.
    """

    def __init__(self, source: Source, wanted: dict[str, Any], required: Sequence[str]) -> None:
        self._source = source
        self._places = find_columns(source, wanted, required)
        labelled = [(role, at) for role, places in self._places.items() for at in places]
        numeric = [(role, at) for role, at in labelled if role in NUMERIC_ROLES]
        labelled = [(role, at) for role, at in labelled if role not in NUMERIC_ROLES]
        coded, numbers = source.read([at for _, at in labelled], [at for _, at in numeric])
        self._coded = dict(zip(labelled, coded, strict=True))
        self._numbers = {role: column for (role, _), column in zip(numeric, numbers, strict=True)}
        self._kept: Any = slice(None)
        self._size = self._source_size = len(coded[0].codes)
        self._skip_blank_rows()
        if not self._size:
            raise ValueError(f"{source.title} has no rows")

    def __len__(self) -> int:
        return self._size

    def __contains__(self, role: str) -> bool:
        return role in self._places

    def heading(self, role: str) -> str:
        return ", ".join(repr(self._source.names[at]) for at in self._places[role])

    def fault(self, row: Any, role: str, problem: str) -> ValueError:
        """An error that points at a cell. Rows count from 1, below the header."""
        number = int(np.arange(self._source_size)[self._kept][row]) + 1
        return ValueError(f"{self._source.title}, row {number}, column {self.heading(role)}: {problem}")

    def require(self, valid: Bools, role: str, problem: str = "the cell is empty") -> None:
        if not valid.all():
            raise self.fault(valid.argmin(), role, problem)

    def _is_empty(self, value: Any) -> bool:
        return not value.strip() if self._source.is_text else value is None

    def _skip_blank_rows(self) -> None:
        """Spreadsheets save an empty row as a line of separators."""
        if not all(any(map(self._is_empty, column.values)) for column in self._coded.values()):
            return
        is_blank = np.ones(self._size, np.bool_)
        for column in self._source.read(range(len(self._source.names)), [])[0]:
            is_blank &= column.spread(map(self._is_empty, column.values), np.bool_)
        self._kept = np.flatnonzero(~is_blank)
        self._size = len(self._kept)
        self._coded = {key: Coded(codes[self._kept], values) for key, (codes, values) in self._coded.items()}
        self._numbers = {role: column[self._kept] for role, column in self._numbers.items()}

    def _cells(self, role: str) -> Coded:
        """A numeric column again, as it was written."""
        codes, values = self._source.read(self._places[role], [])[0][0]
        return Coded(codes[self._kept], values)

    def numbers(self, role: str) -> Floats:
        """NaN where a cell holds no number; `require_numbers` checks the rows that matter."""
        return self._numbers[role]

    def require_numbers(self, role: str, unused: Bools | bool = False) -> None:
        valid = np.isfinite(self._numbers[role]) | unused
        if not valid.all():
            row, (codes, values) = valid.argmin(), self._cells(role)
            cell = values[codes[row]]
            problem = "the cell is empty" if self._is_empty(cell) else f"{cell!r} is not a finite number"
            if re.fullmatch(r"\s*[-+]?[\d.]*,\d+\s*", str(cell)):
                problem += "; write it with a decimal point, and no decimal comma or thousands separator"
            raise self.fault(row, role, problem)

    def times(self) -> Floats:
        """The time column as numbers in the same order."""
        if np.isfinite(self._numbers["time"]).all():
            return self._numbers["time"]
        seconds: Floats = self._source.dates(self._places["time"][0])[self._kept]
        if np.isnan(seconds).all() and np.isfinite(self._numbers["time"]).any():
            self.require_numbers("time")
        problem = "a time must be a number or an ISO 8601 date; time=False keeps the rows in their order"
        self.require(np.isfinite(seconds), "time", problem)
        return seconds

    def flags(self, role: str) -> Array:
        """1, 0 or EMPTY in each row; all 0 if there is no such column."""
        if role not in self:
            return np.zeros(self._size, np.int8)
        column = self._coded.pop((role, self._places[role][0]))
        flags = [
            EMPTY if self._is_empty(value) else FLAGS.get(str(value).strip().lower())
            for value in column.values
        ]
        if None in flags:
            code = flags.index(None)
            problem = f"{column.values[code]!r} is neither true nor false"
            raise self.fault(np.argmax(column.codes == code), role, problem)
        return column.spread(flags, np.int8)

    def empty_rows(self, role: str) -> Bools:
        parts = [self._coded[role, at] for at in self._places[role]]
        is_empty: Bools = np.logical_or.reduce(
            [part.spread(map(self._is_empty, part.values), np.bool_) for part in parts]
        )
        return is_empty

    def clear(self, role: str, rows: Bools) -> None:
        """Empty some cells, so that what they hold does not become a label."""
        empty = "" if self._source.is_text else None
        for at in self._places[role]:
            codes, values = self._coded[role, at]
            codes, used = code_array(np.where(rows, EMPTY, codes))
            self._coded[role, at] = Coded(codes, [empty if code == EMPTY else values[code] for code in used])

    def labels(self, roles: Sequence[str], declared: Any = None) -> tuple[Labels, list[Ints]]:
        """The labels that these roles share, as declared or else sorted, and each role's indices or EMPTY."""
        if len({len(self._places[role]) for role in roles}) > 1:
            raise ValueError(f"{' and '.join(roles)} must have the same number of columns")
        parts = [
            self._typed(list(zip(roles, places, strict=True)))
            for places in zip(*(self._places[role] for role in roles), strict=True)
        ]
        columns = parts[0] if len(parts) == 1 else [code_tuples(own) for own in zip(*parts, strict=True)]
        if declared is None:
            found = dict.fromkeys(value for column in columns for value in column.values)
            labels = Labels(in_order([value for value in found if value is not None]), origin="table")
        else:
            labels = as_labels(f"{roles[0]}s", declared)
        for role, (codes, values) in zip(roles, columns, strict=True):
            lookup = locate(values, labels)
            for code in np.flatnonzero(lookup == EMPTY).tolist():
                if values[code] is not None:
                    problem = f"{values[code]!r} is not one of {labels!r}"
                    raise self.fault(np.argmax(codes == code), role, problem)
            recode(codes, lookup)
        return labels, [column.codes for column in columns]

    def _typed(self, keys: list[tuple[str, int]]) -> list[Coded]:
        """Columns that share labels, with the values that their cells stand for."""
        columns = [self._coded.pop(key) for key in keys]
        values: Any = [column.values for column in columns]
        if self._source.is_text:
            values = spelling.typed(values) or self._unmarked(keys, columns)
        # pandas turns a column of integers into floats as soon as one cell is empty.
        every = [value for own in values for value in own if value is not None]
        if all(type(value) is int or (type(value) is float and value.is_integer()) for value in every):
            values = [[None if value is None else int(value) for value in own] for own in values]
        # It also reads states as numbers, but next states as text if one of them is a word such as "end".
        if _is_split_by_type(values):
            values = [list(map(_as_text, own)) for own in values]
        return [Coded(column.codes, own) for column, own in zip(columns, values, strict=True)]

    def _unmarked(self, keys: list[tuple[str, int]], columns: list[Coded]) -> list[list[str | None]]:
        """Refuse two cells that look alike, since merging them and keeping them apart are both guesses."""
        texts = [list(map(spelling.unmark, column.values)) for column in columns]
        seen: dict[str, tuple[str, str, str]] = {}
        for (role, _), column, own in zip(keys, columns, texts, strict=True):
            for code, (cell, text) in enumerate(zip(column.values, own, strict=True)):
                if text is None:
                    continue
                look = normalize("NFC", text)
                twin_role, twin, twin_text = seen.get(look, (role, cell, text))
                seen[look] = role, cell, text
                if twin_text != text or (twin_role == role and twin != cell):
                    problem = f"{cell!a} and {twin!a} may or may not be one label; spell them alike, or apart"
                    raise self.fault(np.argmax(column.codes == code), role, problem)
        return texts


def locate(values: Sequence[Any], labels: Labels) -> Ints:
    """Each value's position in `labels`, or EMPTY. Failing an equal label, one that is spelled alike does."""
    positions = np.fromiter(map(labels.find, values), np.int32, len(values))
    strays = [at for at in np.flatnonzero(positions < 0).tolist() if values[at] is not None]
    if strays:
        by_spelling = {spelled(label): at for at, label in enumerate(labels)}
        for at in strays:
            positions[at] = by_spelling.get(spelled(values[at]), EMPTY)
    return positions


def spelled(label: Any) -> Any:
    return tuple(map(str, label)) if isinstance(label, tuple) else str(label)


def _is_split_by_type(columns: list[list[Any]]) -> bool:
    """Whether one column has a label as a number, and another column, all of text, spells that number."""
    texts = [own for own in columns if all(value is None or isinstance(value, str) for value in own)]
    others = [own for own in columns if not any(isinstance(value, str) for value in own)]
    if not (texts and others):
        return False
    return not (set(texts[0]) - {None}).isdisjoint(map(_as_text, others[0]))


def _as_text(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, (int, float)) else value
