"""The one reader behind `Experience.from_table` and `MDP.from_table`."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pyrltab._typing import Array, Bools, Floats, Ints
from pyrltab.io.coded import Coded
from pyrltab.io.files import open_file
from pyrltab.io.frames import as_array, as_coded, open_frame
from pyrltab.io.headings import NUMERIC_ROLES, find_columns
from pyrltab.io.spelling import is_empty, is_missing
from pyrltab.models.labels import Labels, as_labels
from pyrltab.models.tables.labelling import EMPTY, CellError, Labeller

FLAGS = {**dict.fromkeys(("true", "t", "yes", "y"), 1), **dict.fromkeys(("false", "f", "no", "n"), 0)}


class Table:
    """The columns that play the given roles, read in one pass, without blank rows.

    `wanted` maps a role to the user's column name or names, None for the usual names, or False for none.
    `required` is as for `find_columns`, and `options` are the user's `read_options`.
    """

    def __init__(self, source: Any, wanted: dict[str, Any], required: dict[str, str], options: Any) -> None:
        is_path = isinstance(source, (str, os.PathLike))
        if options is not None and not (is_path and isinstance(options, Mapping)):
            raise TypeError("read_options= must be a dict, and applies only to a file")
        self.source = open_file(source, options or {}) if is_path else open_frame(source)
        self._places = find_columns(self.source, wanted, required)
        roles = {at: role for role, own in self._places.items() for at in own}
        # A column that is both a label and a number is read as a label, which loses nothing.
        roles |= {at: role for role, own in self._places.items() for at in own if role not in NUMERIC_ROLES}
        self._kept: Any = slice(None)
        given = zip(roles, self.source.read(roles), strict=True)
        self._columns = {at: self._converted(at, roles[at], column) for at, column in given}
        self._skip_blank_rows()
        first = next(iter(self._columns.values()))
        self._size = len(first.codes if isinstance(first, Coded) else first)
        if not self._size:
            raise ValueError(f"{self.source.title} has no rows")

    def _converted(self, at: int, role: str, column: Any) -> Array | Coded:
        """The kept rows, as an array if they hold numbers and the role asks for them."""
        if role in NUMERIC_ROLES and (array := as_array(column)) is not None:
            return np.asarray(array[self._kept])
        try:
            codes, cells = as_coded(column)
        except (TypeError, NotImplementedError) as error:
            name = self.source.names[at]
            raise TypeError(f"column {name!r} must hold one label in each row: {error}") from None
        return Coded(codes[self._kept], cells)

    def _skip_blank_rows(self) -> None:
        """Spreadsheets save an empty row as a line of separators."""
        if all(own.flagged(is_empty).any() for own in self._columns.values() if isinstance(own, Coded)):
            columns = [*self._columns.values(), *(column for _, column in self.other_columns("label"))]
            blanks = [own.flagged(is_empty) if isinstance(own, Coded) else np.isnan(own) for own in columns]
            self._kept = np.flatnonzero(~np.all(blanks, axis=0))
            self._columns = {at: self._converted(at, "time", own) for at, own in self._columns.items()}

    def other_columns(self, role: str) -> Iterator[tuple[Any, Array | Coded]]:
        """The name and cells of each column that has no role, read as for this one."""
        others = dict.fromkeys(self.other_places(), role)
        for at, column in zip(others, self.source.read(others) if others else (), strict=True):
            with suppress(TypeError):
                yield self.source.names[at], self._converted(at, role, column)

    def other_places(self) -> list[int]:
        return [at for at in range(len(self.source.names)) if at not in self._columns]

    def __len__(self) -> int:
        return self._size

    def __contains__(self, role: str) -> bool:
        return role in self._places

    def column(self, role: str) -> Array | Coded:
        return self._columns[self._places[role][0]]

    def runs(self) -> Array | None:
        return None if self.source.runs is None else self.source.runs[self._kept]

    def heading(self, role: str) -> str:
        return ", ".join(repr(self.source.names[at]) for at in self._places[role])

    def cells(self, role: str) -> Coded:
        """A numeric column again, as it was written."""
        [at] = self._places[role]
        return as_coded(self._converted(at, "label", *self.source.read({at: "label"})))

    def fault(self, row: Any, role: str, problem: str) -> ValueError:
        """An error that points at a cell. Rows count from 1, below the header."""
        number = int(row if isinstance(self._kept, slice) else self._kept[row]) + 1
        return ValueError(f"{self.source.title}, row {number}, column {self.heading(role)}: {problem}")

    def require(self, valid: Bools, role: str, problem: str = "the cell is empty") -> None:
        if not valid.all():
            raise self.fault(valid.argmin(), role, problem)

    def numbers(self, role: str) -> Floats:
        """A new array, with NaN where a cell holds no number; see `require_numbers`."""
        column = self.column(role)
        if isinstance(column, Coded):
            return column.spread(map(_number, column.values), np.float64)
        return column.astype(np.float64) if column.dtype.kind in "biuf" else np.full(len(column), np.nan)

    def require_numbers(self, role: str, valid: Bools) -> None:
        if not valid.all():
            row, (codes, values) = valid.argmin(), self.cells(role)
            cell = values[codes[row]]
            problem = "the cell is empty" if is_empty(cell) else f"{cell!r} is not a finite number"
            if re.fullmatch(r"\s*[-+]?[\d.]*,\d+\s*", str(cell)):
                problem += "; for a decimal comma in a file, pass read_options={'decimal_point': ','}"
            raise self.fault(row, role, problem)

    def flags(self, role: str) -> Array:
        """1, 0 or EMPTY in each row; all 0 if there is no such column."""
        if role not in self:
            return np.zeros(self._size, np.int8)
        column = as_coded(self.column(role))
        flags = {cell: FLAGS.get(str(cell).strip().lower(), _number(cell)) for cell in column.held()}
        for cell, flag in flags.items():
            if flag not in (0, 1) and not is_missing(cell):
                raise self.fault(column.first_row(cell), role, f"{cell!r} is neither true nor false")
        return column.spread(
            (flags[cell] if flags.get(cell) in (0, 1) else EMPTY for cell in column.values), np.int8
        )

    def _parts(self, role: str) -> list[Coded]:
        return [as_coded(self._columns[at]) for at in self._places[role]]

    def missing_rows(
        self, role: str, declared: Labels | None, test: Callable[[Any], bool] = is_missing
    ) -> Bools:
        """Where a cell is empty, or holds a marker such as NA that is not declared to be a label."""

        def is_absent(cell: Any) -> bool:
            return test(cell) and cell not in (declared or ())

        return np.asarray(np.any([part.flagged(is_absent) for part in self._parts(role)], axis=0))

    def labels(
        self,
        roles: Sequence[str],
        declared: Any = None,
        optional: Bools | None = None,
        named: Collection[str] = (),
    ) -> tuple[Labels, list[Ints]]:
        """The labels that these roles share, as declared or else sorted, and each role's indices.

        `optional` and `named` are as for `Labeller`. A placeholder has the index EMPTY.
        """
        columns, keyword = (
            list(map(self._parts, roles)),
            None if roles[0] in ("episode", "by") else f"{roles[0]}s",
        )
        if len(set(map(len, columns))) > 1:
            raise ValueError(f"{' and '.join(roles)} must have the same number of columns")
        declared = None if declared is None else as_labels(str(keyword), declared)
        try:
            labels, labelled = Labeller(self.source.is_text, keyword, optional, named).label(
                columns, declared
            )
        except CellError as error:
            cell, problem = error.args
            role, part = next(
                (role, part)
                for role in roles
                for part in self._parts(role)
                if repr(cell) in map(repr, part.held())
            )
            raise self.fault(part.first_row(cell), role, problem) from None
        indices = [column.spread(map(labels.find, column.values), np.int32) for column in labelled]
        for role, (codes, values), own in zip(roles, labelled, indices, strict=True):
            valid = (own != EMPTY) | optional if role == roles[-1] and optional is not None else own != EMPTY
            label = values[codes[valid.argmin()]]
            self.require(
                valid, role, "the cell is empty" if label is None else f"{label!r} is not one of {labels!r}"
            )
        return labels, indices


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return np.nan
