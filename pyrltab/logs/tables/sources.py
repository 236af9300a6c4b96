"""What a table's reader needs of the place that the table comes from, and data frames as such a place."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from pyrltab._typing import Floats
from pyrltab.logs.tables.coded import Coded, code_array, code_cells


class Source(ABC):
    """`names` are the columns' headings. `is_text` says that cells have no types, as in a CSV file."""

    title: str
    names: list[Any]
    is_text = False

    @abstractmethod
    def read(self, coded: Sequence[int], numeric: Sequence[int]) -> tuple[list[Coded], list[Floats]]:
        """Fresh copies of some columns as labels and others as numbers, with NaN for any other cell."""

    @abstractmethod
    def dates(self, at: int) -> Floats:
        """A column of ISO 8601 dates as seconds, with NaN for any other cell. The default zone is UTC."""

    def explain_header(self) -> str:
        """A likely reason why a column is not among `names`."""
        return ""


class Frame(Source):
    """A pandas, Polars or Arrow table, a NumPy record array or a dict of columns."""

    title = "the table"

    def __init__(self, frame: Any) -> None:
        if isinstance(frame, Mapping):
            self.names, self._columns = list(frame), list(frame.values())
        elif isinstance(frame, np.ndarray) and frame.dtype.names:
            self.names = list(frame.dtype.names)
            self._columns = [frame[name] for name in self.names]
        elif hasattr(frame, "column_names") and hasattr(frame, "columns"):
            self.names, self._columns = list(frame.column_names), list(frame.columns)
        elif hasattr(frame, "get_columns"):
            self.names, self._columns = list(frame.columns), frame.get_columns()
        elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
            self.names, self._columns = list(frame.columns), [column for _, column in frame.items()]
        else:
            raise TypeError(
                "a table must be a path, a pandas, Polars or Arrow table, or a dict of columns, "
                f"not {type(frame).__name__}"
            )
        for name, column in zip(self.names, self._columns, strict=True):
            if isinstance(column, (str, bytes, Mapping, set)) or not hasattr(column, "__len__"):
                raise TypeError(f"column {name!r} must be a list or an array, not {type(column).__name__}")
            if len(column) != len(self._columns[0]):
                raise ValueError(
                    f"column {name!r} has {len(column):,} rows, "
                    f"but column {self.names[0]!r} has {len(self._columns[0]):,}"
                )

    def read(self, coded: Sequence[int], numeric: Sequence[int]) -> tuple[list[Coded], list[Floats]]:
        return [self._coded(at) for at in coded], [self._numbers(at) for at in numeric]

    def dates(self, at: int) -> Floats:
        coded = self._coded(at)
        return coded.spread(map(_seconds, coded.values), np.float64)

    def _coded(self, at: int) -> Coded:
        try:
            codes, values = _code(self._columns[at])
        except (TypeError, NotImplementedError) as error:
            raise TypeError(f"column {self.names[at]!r} must hold one label in each row: {error}") from None
        return Coded(np.array(codes, np.int32), [_plain(value) for value in values])

    def _numbers(self, at: int) -> Floats:
        column = self._columns[at]
        if not isinstance(column, (list, tuple)) and not np.ma.is_masked(column):
            is_zoned = getattr(getattr(column, "dtype", None), "tz", None)  # pandas would give objects
            array = np.asarray(column, "datetime64[us]" if is_zoned else None)
            if array.ndim == 1 and array.dtype.kind in "biuf":
                return array.astype(np.float64)
            if array.ndim == 1 and array.dtype.kind in "mM":
                return np.where(np.isnat(array), np.nan, array.astype(np.int64))
        coded = self._coded(at)
        return coded.spread(map(_number, coded.values), np.float64)


def _code(column: Any) -> tuple[Any, Sequence[Any]]:
    """Each library's own way to tell a column's distinct values."""
    if hasattr(column, "factorize"):  # pandas
        codes, values = column.factorize(use_na_sentinel=False)
        return codes, values.tolist()
    if hasattr(column, "dictionary_encode"):  # Arrow
        column = column.combine_chunks() if hasattr(column, "combine_chunks") else column
        column = column.dictionary_decode() if hasattr(column, "dictionary_decode") else column
        encoded = column.dictionary_encode(null_encoding="encode")
        return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    if hasattr(column, "replace_strict") and not column.dtype.is_nested():  # Polars
        values = column.unique()
        return column.replace_strict(values, range(len(values))).to_numpy(), values.to_list()
    if type(column) is np.ndarray and column.ndim == 1 and column.dtype.kind in "biuf":
        return code_array(column)
    if hasattr(column, "to_list"):  # Polars lists, which iterate as series
        column = column.to_list()
    cells = column.tolist() if hasattr(column, "tolist") else list(column)
    if cells and isinstance(cells[0], list):
        cells = [tuple(cell) if isinstance(cell, list) else cell for cell in cells]
    return code_cells(cells)


def _plain(value: Any) -> Any:
    """A label as a Python value, or None for each way of saying that a cell is empty."""
    value = value.item() if isinstance(value, np.generic) else value
    return None if type(value).__name__ == "NAType" or value != value or value == "" else value


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def _seconds(cell: Any) -> float:
    try:
        moment = datetime.fromisoformat(str(cell).strip())
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
