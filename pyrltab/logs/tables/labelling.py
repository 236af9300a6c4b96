"""From columns of cells to the states, actions or episode ids that they stand for."""

import itertools
from collections.abc import Collection, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from pyrltab._typing import Bools, Ints
from pyrltab.logs.tables.coded import Coded, code_tuples
from pyrltab.logs.tables.spelling import FILLERS, MISSING, Exact, is_empty, literal, look, unmark
from pyrltab.models.labels import Labels, in_order

EMPTY = -1
EXACT_FLOATS = 2**53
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
        rounded = next(filter(_is_rounded, itertools.chain(*held)), None)  # before it meets an equal integer
        if rounded is not None and not any(map(_is_rounded, declared or ())):
            raise CellError(rounded, f"{rounded!r} {ROUNDED}")
        if declared is None:
            spare = set() if self.optional is None else set(held[-1])
            spare.difference_update(*held[:-1], columns[-1].held(self.optional) if spare else ())
            if len(columns) == 1:  # a next state may be a label that no row leaves, but an action may not
                held = [[cell for cell in held[0] if cell not in spare]]
            is_blank = is_empty if self.is_text else (None, "").__contains__
            filled = [[cell for cell in cells if type(cell) is Exact or not is_blank(cell)] for cells in held]
            labels = self._found(filled, spare)
        else:
            cells = [cell for own in held for cell in own]
            labels = {cell: cell for cell in cells if not is_empty(cell)}  # for an error to show
            places = zip(cells, locate(cells, declared, self.is_text).tolist(), strict=True)
            labels |= {cell: declared[at] for cell, at in places if at != EMPTY}
        return [Coded(codes, list(map(labels.get, cells))) for codes, cells in columns]

    def _found(self, columns: list[list[Any]], spare: set[Any]) -> dict[Any, Any]:
        """The label of each cell but the placeholders, which can only be among the `spare` cells."""
        every = list(itertools.chain(*columns))
        with suppress(ValueError, TypeError, OverflowError):  # plain integers are common, and may be millions
            integers = list(map(int, every))
            if list(map(str, integers)) == every if self.is_text else set(map(type, every)) == {int}:
                return dict(zip(every, integers, strict=True))
        labels = {cell: unmark(cell) if self.is_text else cell for cell in every}
        texts = {cell: label for cell, label in labels.items() if type(label) is str}
        # A frame may hold one column as numbers and its twin as text, because of a word such as "end".
        is_parsed = self.is_text or any(isinstance(label, (int, float, tuple)) for label in labels.values())
        values = {
            cell: value for cell, text in texts.items() if is_parsed and (value := literal(text)) is not None
        }
        words = {cell: text for cell, text in texts.items() if cell not in values}
        is_odd = len(words) == 1 and any(isinstance(values.get(cell, cell), (int, float)) for cell in labels)
        for cell, text in list(words.items()):
            if cell in spare and (is_odd or text in FILLERS) and text not in self.named:
                del labels[cell], words[cell]
            elif text in MISSING and (is_odd or self.keyword) and text not in self.named:
                advice = f"; if it is a label, list all the labels in {self.keyword}=" if self.keyword else ""
                raise CellError(cell, f"{cell!r} looks like a missing value{advice}")

        numbers = {cell: value for cell, value in values.items() if type(value) in (int, float)}
        if numbers or words:  # true is not 1
            words |= {cell: texts[cell] for cell, value in values.items() if type(value) is bool}
        for cells in columns:
            # 2 and 2.0 are one number, but 1.1 and 1.10 may be two versions, or two codes.
            pointed = (cell for cell in cells if cell in numbers and not texts[cell].lstrip("-").isdigit())
            self._refuse_twins((cell, numbers[cell], texts[cell].lstrip("-")) for cell in pointed)
            self._refuse_twins((cell, words[cell], cell) for cell in cells if cell in words)
        spellings: dict[Any, str] = {}
        for cell, label in labels.items():
            labels[cell] = value = _whole(label if cell in words else values.get(cell, label))
            if _is_rounded(value):
                raise CellError(cell, f"{cell!r} {ROUNDED}")
            if words and numbers and type(value) in (int, float):  # among words, a number is text too
                labels[cell] = spellings.setdefault(value, texts.get(cell) or str(value))
        if words and self.keyword:
            self._refuse_lookalikes(labels, has_lost_zeros=is_parsed and not self.is_text)
        return {cell: str(label) if type(label) is Exact else label for cell, label in labels.items()}

    def _refuse_lookalikes(self, labels: dict[Any, Any], has_lost_zeros: bool) -> None:
        """`has_lost_zeros` says that a library may have read "02" as 2 in one of the columns."""
        # In a frame's text of one width, such as a game's board, every space means something.
        is_drawn = not self.is_text and len({len(str(label)) for label in labels.values()}) == 1
        self._refuse_twins(
            (cell, look(f"|{label}|" if is_drawn else label).lstrip("0" if has_lost_zeros else ""), label)
            for cell, label in labels.items()
            if type(label) is not Exact
        )

    def _refuse_twins(self, cells: Iterable[tuple[Any, Any, Any]]) -> None:
        """Given (cell, likeness, identity), refuse two that are alike but not the same."""
        seen: dict[Any, Any] = {}
        for cell, likeness, identity in cells:
            twin, twin_identity = seen.setdefault(likeness, (cell, identity))
            if twin_identity != identity:
                advice = f"list all the labels in {self.keyword}=" if self.keyword else "apart"
                raise CellError(
                    cell, f"{cell!a} and {twin!a} may or may not be one label; spell them alike, or {advice}"
                )


def _whole(value: Any) -> Any:
    """A whole number as an integer, since pandas turns integers into floats as soon as one cell is empty."""
    value = float(value) if type(value) is Decimal else value
    return int(value) if type(value) is float and value.is_integer() and abs(value) < EXACT_FLOATS else value


def _is_rounded(value: Any) -> bool:
    return type(value) is float and EXACT_FLOATS <= abs(value) < 2**128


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
        if cell is None or (is_text and not cell):
            return EMPTY
        text = unmark(cell) if is_text else cell
        value = _whole(literal(text) if type(text) is str else text)
        forms = [form for form in (text if type(text) is Exact else cell, text, value) if form is not None]
        for at in map(labels.find, forms):
            if at != EMPTY:
                return EMPTY if _is_rounded(value) and type(labels[at]) is int else at
        if not by_spelling:
            by_spelling.update((_spelled(label), at) for at, label in enumerate(labels))
        return by_spelling.get(_spelled(text), by_spelling.get(_spelled(forms[-1]), EMPTY))

    return np.fromiter(map(position, cells), np.int32, len(cells))


def _spelled(label: Any) -> Any:
    return tuple(map(str, label)) if isinstance(label, tuple) else str(label)
