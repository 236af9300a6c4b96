"""Tables in memory, and any library's column as NumPy numbers or as coded Python values."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from pyrltab._typing import Array
from pyrltab.io.coded import Coded, code_array, code_cells


class Source(NamedTuple):
    """`read` takes {position: role} and gives those columns. `is_text` says that labels have no types.

    In a folder, `runs` has a number for each row. The order is known only among rows with the same number.
    """

    title: str
    names: list[Any]
    read: Callable[[Mapping[int, str]], Sequence[Any]]
    is_text: bool = False
    runs: Array | None = None


def open_frame(frame: Any, title: str = "the table") -> Source:
    columns = _columns(frame)
    names, cells = list(columns), list(columns.values())
    for name, column in columns.items():
        if isinstance(column, (str, bytes, Mapping, set)) or not hasattr(column, "__len__"):
            raise TypeError(f"column {name!r} must be a list or an array, not {type(column).__name__}")
        if len(column) != len(cells[0]):
            raise ValueError(
                f"column {name!r} has {len(column):,} rows, but {names[0]!r} has {len(cells[0]):,}"
            )
    return Source(title, names, lambda places: [cells[at] for at in places])


def _columns(given: Any) -> Mapping[Any, Any]:
    if isinstance(given, Mapping):
        return given
    if isinstance(given, np.ndarray) and given.dtype.names:
        return {name: given[name] for name in given.dtype.names}
    frame = nw.from_native(given, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    elif frame is given and hasattr(given, "__arrow_c_stream__"):
        frame = nw.from_arrow(given, backend="pyarrow")
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(
            f"a table must be a path, a data frame or a dict of columns, not {type(given).__name__}"
        )
    columns = {column.name: column.to_native() for column in frame.iter_columns()}
    if frame.implementation.is_pyarrow():
        return range_index(frame.to_native().schema, len(frame)) | columns
    index: Any = nw.maybe_get_index(frame)
    levels = [] if index is None else [name for name in index.names if name is not None]
    return {name: index.get_level_values(name).to_series() for name in levels} | columns


def range_index(schema: Any, size: int) -> dict[Any, Array]:
    """A named pandas index that is evenly spaced, which Arrow keeps only as a note in its schema."""
    notes = [
        note for note in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(note, dict)
    ]
    ranges = {note["name"]: np.arange(note["start"], note["stop"], note["step"]) for note in notes}
    return {
        name: own for name, own in ranges.items() if name not in (None, *schema.names) and len(own) == size
    }


def as_array(column: Any) -> Array | None:
    """A column of numbers or moments, perhaps not copied. None if NumPy cannot hold it exactly."""
    series = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        dtype = series.dtype
        is_whole = dtype.is_integer() and not isinstance(dtype, (nw.Int128, nw.UInt128))
        is_exact = is_whole or isinstance(dtype, (nw.Boolean, nw.Datetime, nw.Date, nw.Duration))
        if dtype.is_float() or (is_exact and not series.null_count()):
            column = series.to_numpy()
    is_plain = isinstance(column, np.ndarray) and column.ndim == 1 and not hasattr(column, "mask")
    return np.asarray(column) if is_plain and column.dtype.kind in "biufmM" else None


def as_coded(column: Any) -> Coded:
    """A column's cells as plain values, by each library's own way to find the distinct ones."""
    if isinstance(column, Coded):
        return column
    if (array := as_array(column)) is not None and array.dtype.kind in "biuf":
        codes, values = code_array(array)
        return Coded(codes, list(map(_plain, values)) if array.dtype.kind == "f" else values)
    series = nw.from_native(column, series_only=True, pass_through=True)
    is_flat = isinstance(series, nw.Series) and not series.dtype.is_nested() and series.dtype != nw.Object
    if is_flat and series.dtype == nw.Unknown and series.null_count() == len(series):
        codes, values = np.zeros(len(series), np.int32), [None]
    elif is_flat and series.implementation.is_pyarrow():
        is_coded = series.dtype == nw.Categorical
        encoded = (column if is_coded else column.dictionary_encode()).combine_chunks()
        values, indices = [*encoded.dictionary.to_pylist(), None], encoded.indices.cast("int32")
        codes = (indices.fill_null(len(values) - 1) if indices.null_count else indices).to_numpy()
    elif is_flat and series.implementation.is_pandas_like():
        codes, distinct = column.factorize()
        codes, values = codes + 1, [None, *distinct.tolist()]  # pandas gives a missing cell -1
    elif is_flat:
        distinct = series.unique()
        values = distinct.to_list()
        codes = column.replace_strict(distinct.to_native(), range(len(values))).to_numpy()
    else:
        cells = series.to_list() if isinstance(series, nw.Series) else column
        cells = list(cells) if array is not None or not hasattr(cells, "tolist") else cells.tolist()
        is_nested = not {list, np.ndarray}.isdisjoint(map(type, cells))
        codes, values = code_cells(list(map(_plain, cells)) if is_nested else cells)
    codes = np.ascontiguousarray(codes, np.int32)
    if len(codes) and codes.view(np.uint32).max() >= len(values):  # the kernels trust these
        raise ValueError("a column is damaged: it refers to categories that it does not have")
    return Coded(codes, list(map(_plain, values)))


def _plain(value: Any) -> Any:
    """A cell as a Python value, or None for each library's way of saying that it is missing."""
    if type(value) in (str, int):
        return value
    if isinstance(value, (list, np.ndarray)):
        return tuple(map(_plain, value))
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = float(str(value)) if value.dtype.kind == "f" else value.item()
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return int(value)
    return None if type(value).__name__ == "NAType" or value != value else value
