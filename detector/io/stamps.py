"""The hidden file beside a file of results, which says how they were made and from which files.

Its first line holds the run's settings. Each further line stamps one input: a hash of its name, its size,
and its time of change.
"""

import hashlib
import os
from pathlib import Path

Stamps = dict[bytes, bytes]


def settings_path(results: Path) -> Path:
    return results.with_name(f".{results.name}.settings")


def read_settings(results: Path) -> tuple[bytes, Stamps]:
    """The first line, and the stamps by `key_of` their names. Both are empty if there is no such file."""
    path = settings_path(results)
    first, *lines = (path.read_bytes() if path.is_file() else b"").split(b"\n")
    return first, {key: stamp for key, _, stamp in (line.partition(b" ") for line in lines)}


def key_of(name: str) -> bytes:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16].encode()


def stamp_of(name: str) -> bytes:
    """Empty if there is no such file."""
    try:
        status = os.stat(name)  # noqa: PTH116 - a Path would intern each of a million names
    except (OSError, ValueError):
        return b""
    return f"{status.st_size:x} {status.st_mtime_ns:x}".encode()


def stamp_line(name: str) -> bytes:
    """The line break comes first, so that a line which a kill cut spoils no later one."""
    return b"\n%b %b" % (key_of(name), stamp) if (stamp := stamp_of(name)) else b""
