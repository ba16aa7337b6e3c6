"""CSV rows in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@])")
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


def as_text(value: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{value}" if _FORMULA.match(value) else value


def from_text(cell: str) -> str:
    """Undo `as_text`, and the escapes of `encode_rows`."""
    value = cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
    return _ESCAPED_BYTE.sub(lambda match: chr(int(match[1], 16)), value)


def encode_rows(rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8, in which a byte of a file name that is not UTF-8 is spelled as in JSON."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode("utf-8", "backslashreplace")
