"""Telling the files that a command wrote from the user's own, which it must not overwrite.

Copies carry no metadata, so the record is kept beside them. Each folder has a hidden ledger with a line
for each file written there: a hash of its name and a hash of its content. A file that the user has
since corrected or replaced no longer matches its line, and so counts as the user's.
"""

import functools
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from detector.base.errors import DetectorError
from detector.io.atomic import WriteError, replacing

LEDGER = ".detector-written"

_UNFINISHED = "unfinished"
_OPENING_BYTES = 1 << 16

Ledger = dict[str, list[str]]


@contextmanager
def writing_own(path: Path, tag: str = "", durable: bool = True) -> Iterator[Path]:
    """As `replacing`. The file is entered in the ledger first, so that no kill leaves it unknown."""
    with replacing(path, durable, tag) as draft:
        yield draft
        _enter(path, _content_hash(draft))


@contextmanager
def growing_own(path: Path) -> Iterator[None]:
    """For a file that is written in place. If it is not finished, only its opening shows whose it is."""
    _enter(path, _UNFINISHED)
    yield
    record_own(path)


def record_own(path: Path, writer: str = "") -> None:
    """Enter a finished file. Only the same `writer` may overwrite it."""
    if path.is_file():
        _enter(path, _content_hash(path), writer)


def refuse_foreign(paths: Iterable[str], opening: bytes | None = None, writer: str = "") -> None:
    """Raise if any of these files exists and is the user's.

    Args:
        opening: a pattern for the first bytes of a file of the product's that the ledger may lack, such as
            the results of an earlier version or a redirected standard output.
    """
    ledger_of = functools.lru_cache(64)(_read_ledger)
    for path in map(Path, filter(os.path.isfile, paths)):
        hashes = ledger_of(path.parent).get(_name_hash(path, writer), [])
        if not path.stat().st_size or (hashes and _content_hash(path) in hashes):
            continue
        if hashes and hashes[-1] != _UNFINISHED:
            raise foreign(path, "has been changed since this command wrote it")
        with path.open("rb") as file:
            if opening is None or not re.match(opening, file.read(_OPENING_BYTES)):
                raise foreign(path)


def own_file_test() -> Callable[[str], bool]:
    """A function that says whether an existing file is just as a command wrote it."""
    ledger_of = functools.lru_cache(64)(_read_ledger)

    def is_own(name: str) -> bool:
        hashes = ledger_of(Path(name).parent).get(_name_hash(Path(name), ""), [])
        return bool(hashes) and _content_hash(Path(name)) in hashes

    return is_own


def foreign(path: Path, cause: str = "exists, and this command did not write it") -> DetectorError:
    return DetectorError(f"{path} {cause}. Choose another place, or add --overwrite to replace it.")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep a second run from writing the same file."""
    from filelock import FileLock, Timeout

    real = Path(os.path.realpath(path))
    with ExitStack() as stack:
        try:
            real.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(real.with_name(f".{real.name}.lock"), blocking=False))
        except Timeout:
            raise DetectorError(f"Another run is writing {path}.") from None
        except OSError as error:
            raise WriteError.of(path, error) from error
        yield


def _enter(path: Path, content_hash: str, writer: str = "") -> None:
    try:
        with (path.parent / LEDGER).open("ab") as ledger:
            # The line break comes first, so that a line which a full disk cut spoils no later one.
            ledger.write(f"\n{_name_hash(path, writer)} {content_hash}".encode())
    except OSError as error:
        raise WriteError.of(path, error) from error


def _read_ledger(folder: Path) -> Ledger:
    ledger: Ledger = {}
    if (folder / LEDGER).is_file():
        for line in (folder / LEDGER).read_text("ascii", "replace").splitlines():
            name, _, content = line.partition(" ")
            ledger.setdefault(name, []).append(content)
    return ledger


def _name_hash(path: Path, writer: str) -> str:
    return hashlib.sha256(os.fsencode(f"{writer}/{path.name}")).hexdigest()[:12]


def _content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]
