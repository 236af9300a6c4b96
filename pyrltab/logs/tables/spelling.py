"""How labels are spelled in a CSV file, which has no types and may be opened in a spreadsheet."""

import math
from collections.abc import Sequence
from typing import Any

# A spreadsheet takes a cell with one of these in front for a formula, and one with an apostrophe for text.
FORMULA_MARKS = ("=", "+", "-", "@")
TEXT_MARK = "'"
BOOLEANS = {"true": True, "false": False}


def literal(text: str) -> bool | int | float | None:
    """The value that `text` spells in its one plain way, if any: "1" and "0.5", but not "01" or "1e3"."""
    if text.lower() in BOOLEANS:
        return BOOLEANS[text.lower()]
    try:
        value = float(text) if "." in text or "e" in text else int(text)
    except ValueError:
        return None
    return value if repr(value) == text and abs(value) < math.inf else None


def _is_fragile(text: str) -> bool:
    """Whether the text, behind any apostrophes, would be run as a formula or lose its outer spaces."""
    bare = text.lstrip(TEXT_MARK)
    return not bare or bare.startswith(FORMULA_MARKS) or bare != bare.strip()


def spell(labels: Sequence[Any]) -> list[str]:
    """Cells that `unmark` and `typed` read back as the same labels."""
    texts = ["" if label is None else str(label) for label in labels]
    looks_typed = all(literal(text) is not None for text in texts if text)
    cells = []
    for label, text in zip(labels, texts, strict=True):
        is_text = label is not None and not isinstance(label, (int, float))
        passes_for_literal = (looks_typed or text.startswith(TEXT_MARK)) and _hides_literal(text)
        cells.append(TEXT_MARK + text if is_text and (_is_fragile(text) or passes_for_literal) else text)
    return cells


def _hides_literal(text: str) -> bool:
    return literal(text.lstrip(TEXT_MARK)) is not None


def unmark(cell: str) -> str | None:
    """A cell's text without padding or the apostrophe that `spell` adds; None if it is empty."""
    text = cell.lstrip()
    if text.startswith(TEXT_MARK) and (_is_fragile(text[1:]) or _hides_literal(text)):
        return text[1:]
    return text.rstrip() or None


def typed(columns: Sequence[Sequence[str]]) -> list[list[Any]] | None:
    """The distinct cells of columns that share labels, as numbers or as booleans, if that merges none."""
    result = []
    for cells in columns:
        values: list[Any] = []
        for cell in map(str.strip, cells):
            values.append(literal(cell))
            if cell and values[-1] is None:
                return None
        if len(set(values)) < len(set(map(str.strip, cells))):
            return None
        result.append(values)
    kinds = {type(value) is bool for values in result for value in values if value is not None}
    return result if len(kinds) < 2 else None
