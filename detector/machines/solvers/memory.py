"""How much memory a fit may take."""

import contextlib
import functools
import os
from pathlib import Path

from detector.base.errors import InvalidValueError

_MEGABYTE = 1 << 20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def budget(megabytes: float | None) -> float:
    """The budget in bytes: half of this computer's memory, unless one is given."""
    return _installed_bytes() / 2 if megabytes is None else megabytes * _MEGABYTE


def require_memory(needed_bytes: float, megabytes: float | None, what: str, remedy: str) -> None:
    if needed_bytes > budget(megabytes):
        raise InvalidValueError(
            f"{what} needs {needed_bytes / _MEGABYTE:,.0f} MB of memory, and the budget is "
            f"{budget(megabytes) / _MEGABYTE:,.0f} MB. {remedy}, or raise `memory` (in MB)."
        )


@functools.cache
def _installed_bytes() -> int:
    try:
        limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    except (AttributeError, ValueError, OSError):  # Windows has no sysconf
        limits = [8192 * _MEGABYTE]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)
