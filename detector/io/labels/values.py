"""Taking values out of parsed label files, however they were typed. None of these functions raises."""

import math
import re
import unicodedata
from typing import Any

_LARGEST = 1e12  # far past any image, and safe to square
_QUOTED_LENGTH = 160
_GROUPED = re.compile(r"[-+]?\d{1,3}(?P<group>[., '’])\d{3}((?P=group)\d{3})*(?!(?P=group))[.,]\d+")
_SPACED = re.compile(r"[-+]?\d{1,3}([ '’]\d{3})+")


def number(value: object) -> float:
    """The number, with a decimal point or a decimal comma, or NaN."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return math.nan
    try:
        result = float(value)
    except ValueError:
        result = _typed_number(str(value))
    return result if abs(result) < _LARGEST else math.nan


def _typed_number(typed: str) -> float:
    typed = unicodedata.normalize("NFKC", typed).strip().lstrip("'").replace("−", "-")
    if grouped := _GROUPED.fullmatch(typed):
        typed = typed.replace(grouped["group"], "")
    elif _SPACED.fullmatch(typed):
        typed = re.sub("[ '’]", "", typed)
    try:
        return float(typed.replace(",", "."))
    except ValueError:
        return math.nan


def text(value: object) -> str:
    """A name without the space around it. Anything but a string gives the empty one."""
    return value.strip() if isinstance(value, str) else ""


def identifier(value: object) -> str:
    """An id in a form in which 7, 7.0 and "7" are equal."""
    return (str(value) if isinstance(value, int | float) else text(value)).removesuffix(".0")


def flag(value: object) -> bool:
    return value is True or text(value).lower() in ("true", "yes") or number(value) > 0


def fields(value: object) -> dict[str, Any]:
    """A JSON object with its keys in lower case. Anything else gives an empty one."""
    return {key.strip().lower(): item for key, item in value.items()} if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def records(value: object) -> list[dict[str, Any]]:
    return [fields(item) for item in items(value)]


def quote(value: object) -> str:
    """A value for a message: as it was written, on one line, and cut short."""
    if isinstance(value, dict):
        shown = " ".join(f"{key}={quote(item)}" for key, item in list(value.items())[:20])
    elif isinstance(value, list):
        shown = f"[{', '.join(map(quote, value[:40]))}]"
    else:
        shown = "null" if value is None else str(value)[: _QUOTED_LENGTH + 1]
    if not shown.isprintable():
        shown = "".join(letter if letter.isprintable() else " " for letter in shown)
    return shown if len(shown) <= _QUOTED_LENGTH else shown[:_QUOTED_LENGTH] + "…"


def content_lines(content: str) -> list[tuple[int, str]]:
    """The lines that are neither blank nor comments, with their numbers."""
    stripped = enumerate((line.strip() for line in content.split("\n")), 1)
    return [(place, line) for place, line in stripped if line and not line.startswith("#")]


def split_numbers(line: str) -> list[str]:
    """Values parted by spaces or semicolons, in which a comma is decimal, or else by commas."""
    values = [value.strip(",") for value in line.replace(";", " ").split() if value != ","]
    return values[0].split(",") if len(values) == 1 else values
