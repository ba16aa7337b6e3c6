"""Files that appear whole or not at all."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from detector.base.errors import DetectorError


class WriteError(DetectorError):
    """An output could not be written."""

    @classmethod
    def of(cls, path: object, error: OSError) -> "WriteError":
        if isinstance(error, FileExistsError | NotADirectoryError):
            return cls(f"Cannot write {path}: a file stands where its folder should be.")
        return cls(f"Cannot write {path}: {error.strerror or error}.")


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace the file's content in one step, making its folder if need be."""
    with replacing(path) as draft:
        draft.write_bytes(data)


@contextmanager
def appending(path: Path, mode: str = "a") -> Iterator[Callable[[bytes], None]]:
    """A function that adds to a file at once, for a file that others read while it grows."""

    def write(data: bytes) -> None:
        try:
            while data:
                data = data[file.write(data) :]
        except OSError as error:
            raise WriteError.of(path, error) from error

    try:
        file = FileIO(path, mode)
    except OSError as error:
        raise WriteError.of(path, error) from error
    with file:
        yield write


@contextmanager
def replacing(path: str | os.PathLike[str], durable: bool = True, tag: str = "") -> Iterator[Path]:
    """A hidden file to write, with the same suffix, which takes the place of `path` if all goes well.

    Args:
        durable: wait for the disk first, so that even a power cut leaves the old file or the new.
        tag: keeps simultaneous writers apart, and is random by default. A run that holds a lock can give
            a fixed one, so that the next run takes over the temporary file that a kill left.
    """
    path = Path(path)
    digest = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]
    draft = path.parent / f".partial-{digest}{tag or os.urandom(4).hex()}{path.suffix[:16]}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)
        yield draft
        if durable:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise WriteError.of(path, error) from error
    finally:
        with suppress(OSError):
            draft.unlink()
