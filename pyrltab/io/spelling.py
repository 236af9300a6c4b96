"""How labels are spelled in a CSV file, which has no types and may be opened in a spreadsheet."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any
from unicodedata import normalize

# A spreadsheet takes a cell with one of these in front for a formula, and one with an apostrophe for text.
FORMULA_MARKS = ("=", "+", "-", "@")
TEXT_MARK = "'"
CONSTANTS = {"true": True, "false": False, "inf": float("inf"), "-inf": -float("inf")}
# An exponent needs a sign or a decimal point, since hexadecimal ids often look like 12e34.
PLAIN_NUMBER = re.compile(
    r"(-?(?:0|[1-9][0-9]{0,300}))(?:\.0+|(\.[0-9]+(?:[eE][-+]?[0-9]+)?|[eE][-+][0-9]+))?"
)
ANY_NUMBER = re.compile(r"[-+]?(?!0+e)(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
# How R, pandas, Stata, databases and spreadsheets write a missing value. "none" and "Nat" are plain words.
MISSING = re.compile(r"None|NaT|(?i:#?n/a|<na>|nan?|null|#(null|value|ref|num|div/0)!)|\\N|[.?]?")
EXACT_FLOATS = 2**53


class Exact(str):
    """Text that is known to be a label, whatever it looks like."""


def is_empty(cell: Any) -> bool:
    return cell is None or (type(cell) is str and not cell.strip())


def is_missing(cell: Any) -> bool:
    return cell is None or (type(cell) is str and bool(MISSING.fullmatch(cell.strip())))


def is_filler(text: str) -> bool:
    """Dashes too stand for nothing, where no label is needed or the labels are numbers."""
    return text in ("-", "--") or bool(MISSING.fullmatch(text))


def is_rounded(value: Any) -> bool:
    return type(value) is float and EXACT_FLOATS <= abs(value) < 2**128


def literal(text: str) -> Any:
    """The number, boolean or tuple that `text` spells, or else None. A code such as "01" is no number."""
    if match := PLAIN_NUMBER.fullmatch(text):
        value = float(text) if match[2] else int(match[1])
        return None if value in (CONSTANTS["inf"], CONSTANTS["-inf"]) else value
    if text.startswith("(") and len(text) < 10_000:
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            value = ast.literal_eval(re.sub(r"(?<=[-(, ])inf(?=[,)])", "1e999", text))
            is_plain = repr(value).replace(" ", "") == text.replace(" ", "")
            return value if isinstance(value, tuple) and is_plain and value in {value} else None
    return CONSTANTS.get(text.lower())


def literals(texts: Sequence[str]) -> Sequence[Any]:
    """What the texts spell, if each spells something different, and otherwise the texts."""
    values = list(map(literal, texts))
    return values if None not in values and len(set(values)) == len(set(texts)) else texts


def look(label: Any) -> Any:
    """What labels share if they differ only in case, outer spaces, encoding, or a number's spelling."""
    text = normalize("NFC", str(label)).replace("\xa0", " ").strip().casefold()
    number = re.sub(r",0+$", "", text)
    return Decimal(number) if ANY_NUMBER.fullmatch(number) else text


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
        text = "" if cell is None else str(int(cell) if as_labels and is_rounded(cell) else cell)
        if cell is None or isinstance(cell, (int, float, tuple)):
            return text
        if _is_fragile(text):
            return TEXT_MARK + text
        is_doubtful = has_numbers or is_filler(text) or looks[look(text)] > 1 or unmark(text) != text
        return TEXT_MARK + text + TEXT_MARK if as_labels and is_doubtful else text

    return list(map(spelled, cells))
