"""Files that appear whole or not at all."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from detector.base.errors import DetectorError


class WriteError(DetectorError):
    """An output could not be written."""

    @classmethod
    def of(cls, path: object, error: OSError) -> "WriteError":
        if isinstance(error, FileExistsError | NotADirectoryError):
            return cls(f"Cannot write {path}: a file stands where its folder should be.")
        return cls(f"Cannot write {path}: {error.strerror or error}.")


def write_atomically(path: str | os.PathLike[str], data: bytes, durable: bool = True) -> None:
    """Replace the file's content in one step, making its folder if need be."""
    with replacing(path, durable) as draft:
        draft.write_bytes(data)


@contextmanager
def replacing(path: str | os.PathLike[str], durable: bool = True) -> Iterator[Path]:
    """A hidden file to write, with the same suffix, which takes the place of `path` if all goes well.

    Args:
        durable: wait for the disk first, so that even a power cut leaves the old file or the new.
    """
    path = Path(path)
    unique = f"{zlib.crc32(os.fsencode(path.name)):08x}{os.urandom(4).hex()}"
    draft = path.parent / f".partial-{unique}{path.suffix}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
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
