"""How much memory a fit may take."""

import psutil

from detector.base.errors import InvalidValueError

_MEGABYTE = 1 << 20


def budget(megabytes: float | None) -> float:
    """The budget in bytes: half of this computer's memory, unless one is given."""
    return psutil.virtual_memory().total / 2 if megabytes is None else megabytes * _MEGABYTE


def require_memory(needed_bytes: float, megabytes: float | None, what: str, remedy: str) -> None:
    if needed_bytes > budget(megabytes):
        raise InvalidValueError(
            f"{what} needs {needed_bytes / _MEGABYTE:,.0f} MB of memory, and the budget is "
            f"{budget(megabytes) / _MEGABYTE:,.0f} MB. {remedy}, or raise `memory` (in MB)."
        )
