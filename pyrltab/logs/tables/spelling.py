"""How labels are spelled in a CSV file, which has no types and may be opened in a spreadsheet."""

import ast
import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from unicodedata import normalize

# A spreadsheet takes a cell with one of these in front for a formula, and one with an apostrophe for text.
FORMULA_MARKS = ("=", "+", "-", "@")
TEXT_MARK = "'"
BOOLEANS = {"true": True, "false": False}
# An exponent needs a sign or a decimal point, since hexadecimal ids often look like 12e34.
NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]{0,300}))(?:\.0+|(\.[0-9]+(?:[eE][-+]?[0-9]+)?|[eE][-+][0-9]+))?")
# How R, pandas, databases and spreadsheets write a missing value.
MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N"}
# These too stand for nothing, if they occur only where no label is needed.
FILLERS = MISSING | {"-", "--", "?", "."}


class Exact(str):
    """Text that is known to be a label, whatever it looks like."""


def is_empty(cell: Any) -> bool:
    return cell is None or (type(cell) is str and not cell.strip())


def is_missing(cell: Any) -> bool:
    return is_empty(cell) or (type(cell) is str and cell.strip() in MISSING)


def literal(text: str) -> Any:
    """The number, boolean or tuple that `text` spells, or else None. A code such as "01" is no number."""
    if match := NUMBER.fullmatch(text):
        value = float(text) if match[2] else int(match[1])
        return value if abs(value) < math.inf else None
    if text.startswith("(") and len(text) < 10_000:
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            value = ast.literal_eval(text)
            return value if isinstance(value, tuple) and repr(value) == text and value in {value} else None
    return BOOLEANS.get(text.lower())


def look(label: Any) -> str:
    """What labels share if they differ only in case, outer spaces, a ".0", or how a character is encoded."""
    text = normalize("NFC", str(label)).replace("\xa0", " ").strip().casefold()
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text) if text.endswith("0") else text


def _is_fragile(text: str) -> bool:
    """Whether the text, behind any apostrophes, would be run as a formula, trimmed, or read as a value."""
    bare = text.lstrip(TEXT_MARK)
    return not bare or bare.startswith(FORMULA_MARKS) or bare != bare.strip() or literal(bare) is not None


def unmark(cell: str) -> str:
    """A cell's text without padding. It is `Exact` if it had the apostrophes that `spell` adds."""
    text = cell.lstrip()
    if text.startswith(TEXT_MARK) and _is_fragile(text[1:]):
        return Exact(text[1:])
    text = text.rstrip()
    return Exact(text[1:-1]) if text.startswith(TEXT_MARK) and text.endswith(TEXT_MARK) else text


def restore(cell: str) -> Any:
    """The label that `spell` wrote as this cell."""
    text = unmark(cell)
    value = None if isinstance(text, Exact) else literal(text)
    return Exact(text) if value is None else value


def spell(cells: Sequence[Any], as_labels: bool = True) -> list[str]:
    """Text that a spreadsheet leaves alone. Labels are also marked if they could be read as anything else."""
    has_numbers = any(isinstance(cell, (int, float)) for cell in cells)
    looks = Counter(map(look, set(cells)))

    def spelled(cell: Any) -> str:
        text = "" if cell is None else str(cell)
        if cell is None or isinstance(cell, (int, float, tuple)):
            return text
        if _is_fragile(text):
            return TEXT_MARK + text
        is_doubtful = has_numbers or text in FILLERS or looks[look(text)] > 1 or unmark(text) != text
        return TEXT_MARK + text + TEXT_MARK if as_labels and is_doubtful else text

    return list(map(spelled, cells))
