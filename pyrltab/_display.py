"""Small tables for a terminal and for a notebook."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyrltab._typing import Array

ROWS_SHOWN = 30


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in (header, *rows))


def html_table(caption: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    from html import escape

    def line(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<p>{escape(caption)}</p><table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"


def html_head(caption: str, columns: Mapping[str, Sequence[Any] | Array]) -> str:
    """The first rows of some columns."""
    rows = zip(*(column[: ROWS_SHOWN + 1] for column in columns.values()), strict=True)
    cells = [[f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    return html_table(
        caption, list(columns), cells[:ROWS_SHOWN] + [["..."] * len(columns)] * (len(cells) > ROWS_SHOWN)
    )
