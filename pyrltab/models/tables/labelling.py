"""From columns of cells to the states, actions or episode ids that they stand for."""

import itertools
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from pyrltab._typing import Bools, Ints
from pyrltab.io import spelling
from pyrltab.io.coded import Coded, code_tuples
from pyrltab.io.spelling import Exact, is_empty, is_rounded, literal, unmark
from pyrltab.models.labels import Labels, in_order

EMPTY = -1
ROUNDED = "may be an id that lost digits as a float; keep ids as integers or text"


class CellError(ValueError):
    """Its arguments are a cell, and what is wrong with it."""


class Labeller(NamedTuple):
    """Labels columns that share their labels, as `state` and `next_state` do.

    Attributes:
        keyword: what declares the labels. Episode ids have none, and are often random text.
        optional: the rows in which the last column needs no label, and may hold a placeholder.
        named: text that the user has named as a label, whatever it looks like.
    """

    is_text: bool
    keyword: str | None
    optional: Bools | None
    named: Collection[str]

    def label(self, columns: list[list[Coded]], declared: Labels | None) -> tuple[Labels, list[Coded]]:
        """The labels, and the columns with labels for cells. Each column is a list of a tuple's parts."""
        if len(columns[0]) == 1:
            labelled = self._part([column for (column,) in columns], declared)
        else:
            by_part = enumerate(zip(*columns, strict=True))
            parts = [self._part(list(own), declared and _factor(declared, at)) for at, own in by_part]
            labelled = [code_tuples(own) for own in zip(*parts, strict=True)]
        found = dict.fromkeys(value for column in labelled for value in column.values if value is not None)
        return declared or Labels(in_order(found), origin="table"), labelled

    def _part(self, columns: list[Coded], declared: Labels | None) -> list[Coded]:
        held = [column.held() for column in columns]
        rounded = next(filter(is_rounded, itertools.chain(*held)), None)  # before it meets an equal integer
        if rounded is not None and not any(map(is_rounded, declared or ())):
            raise CellError(rounded, f"{rounded!r} {ROUNDED}")
        if declared is None:
            spare = set() if self.optional is None else set(held[-1])
            spare.difference_update(*held[:-1], columns[-1].held(self.optional) if spare else ())
            if len(columns) == 1:  # a next state may be a label that no row leaves, but an action may not
                held = [[cell for cell in held[0] if cell not in spare]]
            labels = self._found([list(filter(self._is_filled, cells)) for cells in held], spare)
        else:
            cells = [cell for own in held for cell in own]
            labels = {cell: cell for cell in cells if not is_empty(cell)}  # for an error to show
            places = zip(cells, locate(cells, declared, self.is_text).tolist(), strict=True)
            labels |= {cell: declared[at] for cell, at in places if at != EMPTY}
        return [Coded(codes, list(map(labels.get, cells))) for codes, cells in columns]

    def _is_filled(self, cell: Any) -> bool:
        return not is_empty(cell) if self.is_text else cell is not None

    def _found(self, columns: list[list[Any]], spare: set[Any]) -> dict[Any, Any]:
        """The label of each cell but the placeholders, which can only be among the `spare` cells."""
        every = list(itertools.chain(*columns))
        with suppress(ValueError, TypeError, OverflowError):  # plain integers are common, and may be millions
            integers = list(map(int, every))
            if set(map(type, every)) == {int} or (self.is_text and list(map(str, integers)) == every):
                return dict(zip(every, integers, strict=True))
        labels = {cell: unmark(cell) if self.is_text and type(cell) is str else cell for cell in every}
        texts = {cell: label for cell, label in labels.items() if type(label) is str}
        # A frame may hold one column as numbers and its twin as text, because of a word such as "end".
        is_parsed = self.is_text or any(isinstance(label, (int, float, tuple)) for label in labels.values())
        values = {
            cell: value for cell, text in texts.items() if is_parsed and (value := literal(text)) is not None
        }
        for cell in self._placeholders(labels | values, spare):
            del labels[cell], texts[cell]

        kinds = set(map(type, values.values()))
        has_numbers = not kinds.isdisjoint((int, float))
        has_words = len(values) < len(texts) or (has_numbers and bool in kinds)  # true is not 1
        spellings: dict[Any, str] = {}
        for cell, label in labels.items():
            labels[cell] = value = _whole(values.get(cell, label))
            if is_rounded(value):
                raise CellError(cell, f"{cell!r} {ROUNDED}")
            if type(value) is bool and has_words:
                labels[cell] = label
            elif type(value) in (int, float) and has_words and has_numbers:  # among words, it is text too
                labels[cell] = spellings.setdefault(value, str(label if cell in texts else value))
        self._refuse_twins(labels, columns, has_words)
        with np.errstate(over="ignore"):  # 0.1 may also be here as it comes back from 32 bits
            short = (
                own for own in labels.values() if type(own) is float and str(np.float32(own)) == str(own)
            )
            widened = {float(np.float32(own)): own for own in short}
        labels = {cell: widened.get(own, own) if type(own) is float else own for cell, own in labels.items()}
        return {cell: str(label) if type(label) is Exact else label for cell, label in labels.items()}

    def _placeholders(self, values: dict[Any, Any], spare: set[Any]) -> list[str]:
        """The words that stand for nothing. It is an error if a row needs one of them as a label."""
        words = {cell: text for cell, text in values.items() if type(text) is str and text not in self.named}
        fillers = {cell for cell, text in words.items() if spelling.is_filler(text)}
        kinds = {type(values[cell]) for cell in values.keys() - spare - fillers}
        are_numbers = bool(kinds) and kinds <= {bool, int, float, Decimal}
        for cell in filter((fillers - spare).__contains__, words):
            if are_numbers or spelling.is_missing(words[cell]):
                advice = (
                    f"; list the real labels in {self.keyword}=" if self.keyword else "; fill in or rename it"
                )
                raise CellError(cell, f"{cell!r} looks like a missing value{advice}")
        return [cell for cell in words if cell in spare and (are_numbers or cell in fillers)]

    def _refuse_twins(self, labels: dict[Any, Any], columns: list[list[Any]], has_words: bool) -> None:
        """Refuse two cells that look alike, unless it is clear whether they are one label."""
        first: dict[Any, Any] = {}
        texts = [{cell for cell in own if type(cell) is str} for own in columns]
        trimmed = [set(map(str.strip, own)) for own in texts]
        for cell, label in labels.items():
            twin = first.setdefault(spelling.look(label) if has_words and self.keyword else label, cell)
            if twin is cell or Exact in (type(label), type(labels[twin])):
                continue
            one, other = str(cell).strip(), str(twin).strip()
            if label == labels[twin]:  # 2 and 2.0 are one number, but 1.1 and 1.10 may be two versions
                is_exact = isinstance(_whole(literal(one)), (int, tuple))
                is_clear = is_exact or not any({cell, twin} <= own for own in texts)
            elif one == other:  # every space in a game's board means something
                is_clear = not self.is_text and len(str(cell)) == len(str(twin))
            else:  # 01 and 1 in one column are two codes
                is_clear = (one + other).isdigit() and any({one, other} <= own for own in trimmed)
            if not is_clear:
                advice = f"list all the labels in {self.keyword}=" if self.keyword else "apart"
                raise CellError(
                    cell, f"{cell!a} and {twin!a} may or may not be one label; spell them alike, or {advice}"
                )


def _whole(value: Any) -> Any:
    """A whole number as an integer, since pandas turns integers into floats as soon as one cell is empty."""
    value = float(value) if type(value) is Decimal else value
    return (
        int(value)
        if type(value) is float and value.is_integer() and abs(value) < spelling.EXACT_FLOATS
        else value
    )


def _factor(labels: Labels, part: int) -> Labels:
    """The values that one part of these tuples takes."""
    if labels.factors and part < len(labels.factors):
        return labels.factors[part]
    return Labels(
        {label[part] for label in labels if isinstance(label, tuple) and part < len(label)} or labels
    )


def locate(cells: Collection[Any], labels: Labels, is_text: bool = False) -> Ints:
    """Each cell's position in `labels`, or EMPTY. Failing an equal label, one that is spelled alike does."""
    by_spelling: dict[Any, int] = {}

    def position(cell: Any) -> int:
        if cell is None or (is_text and cell == ""):
            return EMPTY
        text = unmark(cell) if is_text and type(cell) is str else cell
        value = _whole(literal(text) if type(text) is str else text)
        forms = [form for form in (text if type(text) is Exact else cell, text, value) if form is not None]
        for at in map(labels.find, forms):
            if at != EMPTY:
                return EMPTY if is_rounded(value) and type(labels[at]) is int else at
        if not by_spelling:
            by_spelling.update((_spelled(label), at) for at, label in enumerate(labels))
        return by_spelling.get(_spelled(text), by_spelling.get(_spelled(forms[-1]), EMPTY))

    return np.fromiter(map(position, cells), np.int32, len(cells))


def _spelled(label: Any) -> Any:
    return tuple(map(str, label)) if isinstance(label, tuple) else str(label)
