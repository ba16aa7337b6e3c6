"""Saying why an input file cannot be read."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import UnidentifiedImageError

from detector.base.errors import DetectorError


class UnreadableError(DetectorError):
    """One input cannot be read. Others may be fine."""

    def __init__(self, path: object, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"Cannot read {self.path}: {self.cause}."


def require_readable(path: str | os.PathLike[str]) -> None:
    """Refuse all but a regular file with something in it. Opening a named pipe would wait for ever."""
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path would intern each of a million names
    except (OSError, ValueError) as error:
        if os.path.lexists(path) and Path(path).is_symlink():
            raise UnreadableError(path, "it is a link that leads nowhere") from error
        missing = isinstance(error, FileNotFoundError | NotADirectoryError | ValueError)
        raise UnreadableError(path, "there is no such file" if missing else _reason(error)) from error
    if not os.access(path, os.R_OK):
        raise UnreadableError(path, "permission denied")
    if not stat.S_ISREG(status.st_mode):
        raise UnreadableError(path, "it is a folder" if stat.S_ISDIR(status.st_mode) else "it is not a file")
    if status.st_size == 0:
        raise UnreadableError(path, "the file is empty")


@contextmanager
def explained(path: object) -> Iterator[None]:
    """Decoders raise almost anything on a damaged file."""
    try:
        yield
    except DetectorError:
        raise
    except UnidentifiedImageError as error:
        raise UnreadableError(
            path, "it is not an image in a known format, or its header is damaged"
        ) from error
    except MemoryError as error:
        raise UnreadableError(path, "there is not enough memory to decode it") from error
    except Exception as error:
        from_system = isinstance(error, OSError) and error.errno is not None
        cause = _reason(error) if from_system else f"the image is damaged ({_reason(error)})"
        raise UnreadableError(path, cause) from error


def _reason(error: BaseException) -> str:
    """An exception's message as a clause."""
    text = " ".join((getattr(error, "strerror", None) or str(error) or type(error).__name__).split())
    return (text[0].lower() + text[1:] if text[1:2].islower() else text).rstrip(".")
