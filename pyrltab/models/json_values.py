"""Labels, schedules, ways to explore, features and policies as JSON, and back.

None, booleans, numbers, text and lists stand for themselves. Anything else is an object with a "type".
Only the types named here are ever built, so a file cannot run code.
"""

import base64
import dataclasses
import datetime
import decimal
import enum
import fractions
import itertools
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pyrltab import features
from pyrltab._checks import whole
from pyrltab._typing import Array, frozen
from pyrltab.exploration import UCB, EpsilonGreedy, Softmax
from pyrltab.models.labels import MAX_LABELS, Labels
from pyrltab.models.policy import LabelledPolicy
from pyrltab.schedules import Exponential, Linear, Polynomial

Arrays = dict[str, Array]

MOST_SPELLED_LABELS = 256  # more are written by columns
PLAIN = frozenset((type(None), bool, int, float, str))
SETTINGS = {kind.__name__: kind for kind in (Linear, Exponential, Polynomial, EpsilonGreedy, Softmax, UCB)}
FEATURES = {name: getattr(features, name) for name in features.__all__ if name not in ("Features", "Basis")}
COLLECTIONS = {"tuple": tuple, "frozenset": frozenset}

# Each has its class, its spelling, and its reader. A datetime is also a date, so it comes first.
SPELLED: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "bytes": (bytes, lambda value: base64.b64encode(value).decode(), base64.b64decode),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "timedelta": (
        datetime.timedelta,
        lambda value: [value.days, value.seconds, value.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    "datetime64": (np.datetime64, str, np.datetime64),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "fraction": (
        fractions.Fraction,
        fractions.Fraction.as_integer_ratio,
        lambda parts: fractions.Fraction(*parts),
    ),
    "uuid": (uuid.UUID, str, uuid.UUID),
}


def encode(value: Any, arrays: Arrays | None = None) -> Any:
    """A value as JSON-able data. Its arrays are added to `arrays` if that is given, and else written out."""
    if type(value) in PLAIN:
        return value
    if isinstance(value, (np.bool_, np.number, np.str_)) and type(value.item()) in PLAIN:
        return value.item()
    if isinstance(value, enum.Enum) and value == value.value:
        return encode(value.value)
    if isinstance(value, np.ndarray):
        return _encode_array(value, arrays)
    if isinstance(value, Labels):
        return _encode_labels(value, arrays) | {"origin": value.origin}
    if isinstance(value, LabelledPolicy):
        return {"type": "policy"} | {name: encode(part, arrays) for name, part in value._asdict().items()}
    if type(value) in SETTINGS.values():
        fields = {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"type": type(value).__name__} | fields
    if type(value) in FEATURES.values():
        return {"type": "features", "kind": type(value).__name__, "keywords": encode(value._keywords, arrays)}
    if getattr(value, "format", None) == "csr":
        return {
            "type": "csr",
            "parts": encode([value.data, value.indices, value.indptr, value.shape], arrays),
        }
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, Mapping):
        return {"type": "dict", "items": [[encode(key), encode(item, arrays)] for key, item in value.items()]}
    for name, collection in COLLECTIONS.items():
        if isinstance(value, collection):
            return {"type": name, "items": [encode(item, arrays) for item in value]}
    for name, (kind, spell, read) in SPELLED.items():
        if isinstance(value, kind) and read(spell(value)) == value:
            return {"type": name, "value": spell(value)}
    raise TypeError(
        f"cannot save {value!r}: a file holds no code, so it cannot rebuild a {type(value).__name__}. "
        "Use numbers, text or tuples of them as labels, or use pickle"
    )


def decode(data: Any, arrays: Mapping[str, Array] | None = None) -> Any:
    """The value that `encode` was given. A named tuple or an `IntEnum` returns as the plain equal value."""
    if isinstance(data, list):
        return [decode(item, arrays) for item in data]
    if not isinstance(data, dict):
        return data
    kind = data["type"]
    if kind in COLLECTIONS:
        return COLLECTIONS[kind](decode(data["items"], arrays))
    if kind in SPELLED:
        return SPELLED[kind][2](data["value"])
    if kind == "dict":
        return dict(decode(data["items"], arrays))
    if kind == "array":
        return _decode_array(data, arrays)
    parts = {name: decode(part, arrays) for name, part in data.items() if name != "type"}
    if kind in SETTINGS:
        return SETTINGS[kind](**parts)
    if kind == "features":
        return FEATURES[parts["kind"]](**parts["keywords"])
    if kind == "csr":
        from scipy import sparse

        matrix = sparse.csr_array(tuple(part.copy() for part in parts["parts"][:3]), parts["parts"][3])
        matrix.check_format()
        return matrix
    if kind == "policy":
        return LabelledPolicy(**parts)
    if kind in ("range", "product", "labels"):
        return Labels(_decode_labels(kind, parts), origin=parts.get("origin"))
    raise ValueError(f"it holds a value of the unknown type {kind!r}")


def _decode_labels(kind: str, parts: dict[str, Any]) -> Any:
    if kind == "range":
        return Labels.range(whole("the number of labels", parts["size"], 0, MAX_LABELS), parts["start"])
    if kind == "product":
        return Labels.product(*parts["factors"], keys=parts["keys"])
    if "columns" in parts:
        return _from_columns(parts["columns"])
    items = parts["items"]
    return map(tuple, items.tolist()) if isinstance(items, np.ndarray) and items.ndim == 2 else items


def _encode_array(array: Array, arrays: Arrays | None) -> dict[str, Any]:
    if array.dtype.kind not in "biuf":
        raise TypeError(f"cannot save an array of {array.dtype} as a setting")
    if arrays is None:
        items = array.ravel().tolist()
        return {"type": "array", "dtype": array.dtype.name, "shape": list(array.shape), "items": items}
    name = f"value{len(arrays)}"
    arrays[name] = array
    return {"type": "array", "name": name}


def _decode_array(data: dict[str, Any], arrays: Mapping[str, Array] | None) -> Array:
    if "name" in data:
        return frozen((arrays or {})[data["name"]])
    dtype = np.dtype(data["dtype"])
    if dtype.kind not in "biuf":
        raise ValueError(f"it holds a setting of {dtype}")
    return frozen(np.array(data["items"], dtype).reshape(data["shape"]))


def _encode_labels(labels: Labels, arrays: Arrays | None) -> dict[str, Any]:
    items: Any = labels._items
    if isinstance(items, range):
        return {"type": "range", "start": items.start, "size": len(items)}
    if labels.factors is not None:
        return {
            "type": "product",
            "factors": encode(list(labels.factors), arrays),
            "keys": encode(items.keys),
        }
    table = None if arrays is None else _integer_table(items)
    if table is None and arrays is not None and len(items) > MOST_SPELLED_LABELS:
        return {"type": "labels", "columns": encode(_columns(items), arrays)}
    return {"type": "labels", "items": encode(list(items) if table is None else table, arrays)}


def _integer_table(items: tuple[Any, ...]) -> Array | None:
    """Integers, or tuples of them of one length, as an array: these are the labels of large models."""
    is_rows = set(map(type, items)) == {tuple} and len(set(map(len, items))) == 1
    if set(map(type, itertools.chain.from_iterable(items) if is_rows else items)) != {int}:
        return None
    try:
        return np.array(items, np.int64)
    except OverflowError:
        return None


def _columns(items: Sequence[Any]) -> Any:
    """Numbers as an array; tuples of one length as a tuple of their columns; anything else as a list.

    Tuples that repeat, such as the rows of images, are kept once, as {"distinct": ..., "which": ...}.
    """
    kinds = set(map(type, items))
    if kinds == {float} or (kinds == {int} and max(map(abs, items)) < 2**63):
        return np.array(items, np.float64 if kinds == {float} else np.int64)
    if kinds != {tuple} or len(set(map(len, items))) > 1 or not items[0]:
        return list(items)
    distinct = {id(item): item for item in items}
    if 2 * len(distinct) > len(items):
        return tuple(map(_columns, zip(*items, strict=True)))
    places = dict(zip(distinct, itertools.count()))
    return {
        "distinct": _columns(list(distinct.values())),
        "which": np.array([places[id(item)] for item in items]),
    }


def _from_columns(columns: Any) -> list[Any]:
    if isinstance(columns, dict):
        distinct = _from_columns(columns["distinct"])
        return [distinct[place] for place in columns["which"].tolist()]
    if isinstance(columns, tuple):
        return list(zip(*map(_from_columns, columns), strict=True))
    return list(columns.tolist() if isinstance(columns, np.ndarray) else columns)
