"""Keeping the workers, and the huge images that they open, within the memory that there is."""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from detector.base.cores import core_count

_BYTES_PER_PIXEL = 24  # about twice what an image takes while it is read, scanned and copied
_BYTES_PER_WORKER = 300 << 20
_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")

_changed = threading.Condition()
_reserved = 0


@functools.cache
def memory_limit() -> int:
    """The machine's memory in bytes, or less if a container or another control group says so."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for line in os.fsdecode(_OWN_GROUPS.read_bytes()).splitlines() if _OWN_GROUPS.exists() else ():
        group = Path(line.split(":", 2)[-1].lstrip("/"))
        for place in (group, *group.parents):
            for file in (place / "memory.max", "memory" / place / "memory.limit_in_bytes"):  # versions 2, 1
                with suppress(OSError, ValueError):  # the latter for "max"
                    limits.append(int((_GROUPS / file).read_bytes()))
    return min(limits)


def affordable_jobs() -> int:
    """One for each core, as far as memory goes."""
    return max(1, min(core_count(), memory_limit() // _BYTES_PER_WORKER))


def pixel_budget() -> int:
    """How many pixels may be in work at once on this machine."""
    return memory_limit() // _BYTES_PER_PIXEL


def has_room(reserved: int, pixels: int) -> bool:
    """An image that is over the whole budget runs alone."""
    return reserved == 0 or reserved + pixels <= pixel_budget()


@contextmanager
def reserving(pixels: int) -> Iterator[None]:
    """Wait until this process's other threads leave room for an image."""
    global _reserved
    with _changed:
        _changed.wait_for(lambda: has_room(_reserved, pixels))
        _reserved += pixels
    try:
        yield
    finally:
        with _changed:
            _reserved -= pixels
            _changed.notify_all()
