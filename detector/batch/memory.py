"""Keeping many cores from opening more huge images at once than memory holds."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

_BYTES_PER_PIXEL = 24  # about twice what an image takes while it is read, scanned and copied

_changed = threading.Condition()
_reserved = 0


@functools.cache
def pixel_budget() -> int:
    """How many pixels may be in work at once on this machine."""
    return psutil.virtual_memory().total // _BYTES_PER_PIXEL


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
