"""Names for states and actions. Arrays and kernels use positions; people use labels."""

import builtins
import itertools
import math
import numbers
import operator
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pyrltab._checks import choice, whole
from pyrltab._typing import Ints

MAX_LABELS = 2**31 - 1  # kernels hold an index in 32 bits
ORIGINS = ("given", "table", "rules", "size")


class Labels(Sequence[Any]):
    """An immutable sequence of distinct hashable labels, with `index(label)` in constant time.

    `origin` says what their order means. Someone chose it if they were "given". They were sorted if they
    were found in a "table", or by following a model's "rules". Labels made from a "size" are just indices.
    """

    def __init__(self, labels: Iterable[Hashable], *, origin: str | None = None) -> None:
        inherited = labels.origin if isinstance(labels, Labels) else "given"
        self.origin: str = inherited if origin is None else choice("origin", origin, ORIGINS)
        self._items: Sequence[Any]
        self._positions: dict[Any, int] = {}
        if isinstance(labels, Labels):
            self._items, self._positions = labels._items, labels._positions
            return
        if isinstance(labels, _Product) or (isinstance(labels, builtins.range) and labels.step == 1):
            self._items = labels
            return
        items: tuple[Any, ...] = tuple(labels.tolist() if isinstance(labels, np.ndarray) else labels)
        if _counts_up(items):
            self._items = builtins.range(items[0], items[0] + len(items))
            return
        self._items = items
        try:
            self._positions = dict(zip(items, itertools.count()))
        except TypeError as error:
            raise TypeError(f"labels must be hashable, such as numbers, text or tuples: {error}") from None
        if len(self._positions) < len(items):
            repeated = next(item for at, item in enumerate(items) if self._positions[item] != at)
            raise ValueError(f"the label {repeated!r} appears more than once")

    @staticmethod
    def range(n: int, start: int = 0) -> "Labels":
        """The n integers from `start`, in constant memory."""
        return Labels(builtins.range(start, start + n), origin="given" if start else "size")

    @staticmethod
    def product(*factors: Iterable[Hashable], keys: Sequence[str] | None = None) -> "Labels":
        """Every tuple with one label from each factor, the last varying fastest; none is stored.

        With `keys`, one for each factor, `index` also takes a dict.
        """
        return Labels(_Product(tuple(map(Labels, factors)), None if keys is None else tuple(keys)))

    @property
    def is_default(self) -> bool:
        """Whether these are plain 0..n-1."""
        return isinstance(self._items, builtins.range) and self._items.start == 0

    @property
    def factors(self) -> "tuple[Labels, ...] | None":
        """The factors, if this is a product."""
        return self._items.factors if isinstance(self._items, _Product) else None

    @cached_property
    def has_integers(self) -> bool:
        """Whether some label could be mistaken for a position."""
        if isinstance(self._items, tuple):
            return any(isinstance(item, numbers.Real) and item % 1 == 0 for item in self._items)
        return isinstance(self._items, builtins.range)

    def find(self, label: Any) -> int:
        """The position of a label, or -1 if it is not here."""
        items = self._items
        if isinstance(items, builtins.range):
            try:
                position = operator.index(label) - items.start
            except TypeError:
                is_whole = isinstance(label, numbers.Real) and float(label).is_integer()
                position = int(label) - items.start if is_whole else -1
            return position if 0 <= position < len(items) else -1
        if isinstance(items, _Product):
            return items.find(label)
        try:
            return self._positions.get(label, -1)
        except TypeError:
            return -1

    def index(self, label: Any) -> int:  # type: ignore[override]
        """The position of a label."""
        position = self.find(label)
        if position < 0:
            raise ValueError(f"{label!r} is not one of {self!r}")
        return position

    def __contains__(self, label: object) -> bool:
        return self.find(label) >= 0

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self._items[at] for at in builtins.range(len(self))[position]]
        return self._items[position]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Labels):
            if self._items is other._items:
                return True
            if self.factors is not None and other.factors is not None:
                return self.factors == other.factors
            if type(self._items) is type(other._items):
                return self._items == other._items
        elif not isinstance(other, (list, tuple, builtins.range)):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __hash__(self) -> int:
        return hash((len(self), *self[:2]))

    def __repr__(self) -> str:
        if len(self) <= 8:
            return f"Labels({list(self)!r})"
        return f"Labels([{self[0]!r}, {self[1]!r}, {self[2]!r}, ..., {self[-1]!r}], {len(self):,} in all)"


def _counts_up(items: tuple[Any, ...]) -> bool:
    if not items or type(items[0]) is not int:
        return False
    return all(type(item) is int and item == at for at, item in enumerate(items, items[0]))


class _Product(Sequence[Any]):
    def __init__(self, factors: tuple[Labels, ...], keys: tuple[str, ...] | None) -> None:
        self.factors, self.keys = factors, keys
        self.size = math.prod(map(len, factors))
        if self.size > MAX_LABELS:
            count = f"{self.size:,}" if self.size < 10**24 else f"about 10**{math.log10(self.size):.0f}"
            raise ValueError(f"{count} combinations are too many: a table holds {MAX_LABELS:,} at most")

    def find(self, label: Any) -> int:
        if isinstance(label, np.ndarray):
            label = label.ravel().tolist()
        elif self.keys is not None and isinstance(label, Mapping) and label.keys() == set(self.keys):
            label = [label[key] for key in self.keys]
        if not isinstance(label, (tuple, list)) or len(label) != len(self.factors):
            return -1
        position = 0
        for factor, part in zip(self.factors, label, strict=True):
            digit = factor.find(part)
            if digit < 0:
                return -1
            position = position * len(factor) + digit
        return position

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Any]:
        return itertools.product(*self.factors)

    def __getitem__(self, position: Any) -> Any:
        rest, parts = range(self.size)[position], []
        for factor in reversed(self.factors):
            rest, digit = divmod(rest, len(factor))
            parts.append(factor[digit])
        return tuple(reversed(parts))


def in_order(labels: Collection[Any]) -> list[Any]:
    """Sorted, and by type and spelling where the labels do not compare."""
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=lambda label: (type(label).__name__, str(label)))


def as_labels(name: str, given: Any) -> Labels:
    """Labels from an iterable of them, or 0..n-1 from a size."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return Labels.range(whole(name, given, 1, MAX_LABELS))
    if isinstance(given, (set, frozenset)):  # whose order differs from one process to the next
        given = Labels(in_order(given), origin="rules")
    labels = given if isinstance(given, Labels) else Labels(given)
    whole(f"the number of {name}", len(labels), 1, MAX_LABELS)
    return labels


def align(source: Labels, target: Labels, what: str) -> Ints | None:
    """For each source label its position in `target`, or -1; None where the positions already agree.

    Integers are matched by value, also with text that spells them. Plain 0..n-1 are matched with n names
    only if someone listed the names in that order.
    """
    if source == target:
        return None
    source, target = _as_numbers(source, target), _as_numbers(target, source)
    one_is_plain = len(source) == len(target) and (source.is_default or target.is_default)
    plain, named = (source, target) if source.is_default else (target, source)
    are_names = one_is_plain and not named.has_integers
    if are_names and (named.origin == "given" or (named.origin, plain.origin) == ("rules", "size")):
        return None
    positions = np.fromiter(map(target.find, source), np.int64, len(source))
    if positions.max() < 0 or (one_is_plain and positions.min() < 0):
        advice = (
            "; nothing says which number each name stands for. List the names in their order with states= "
            "and actions= when reading them, or pass an array, such as agent.policy, to go by index"
        )
        raise ValueError(
            f"the {what} {source!r} cannot be matched by label with {target!r}{advice * are_names}"
        )
    return None if one_is_plain and (positions == np.arange(len(target))).all() else positions


def _as_numbers(labels: Labels, other: Labels) -> Labels:
    """Text such as "7" as the integers that it spells, if the other labels are integers."""
    are_digits = all(type(label) is str and re.fullmatch("0|-?[1-9][0-9]*", label) for label in labels)
    is_wanted = are_digits and not any(isinstance(label, str) for label in other)
    return Labels(map(int, labels)) if is_wanted else labels
