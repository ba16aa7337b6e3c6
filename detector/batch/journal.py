"""A results file that grows line by line, and from which a broken run carries on."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from detector.base.errors import DetectorError
from detector.batch.sources import Source, Sources
from detector.io.atomic import WriteError, write_atomically
from detector.io.results.lines import LineFormat
from detector.io.results.result import Result

Pending = Iterator[tuple[Source, int]]
"""The files still to do, each with the frame from which to start."""


class Journal:
    """An open results file. The settings that made it are kept beside it, in a hidden file."""

    def __init__(self, path: Path, file: FileIO, format: LineFormat, settings: Mapping[str, object]) -> None:
        self._path, self._file, self._format = path, file, format
        self._settings = json.loads(json.dumps(settings))
        self._settings_path = path.with_name(f".{path.name}.settings")

    def restart(self, sources: Sources) -> Pending:
        """Empty the file."""
        # In this order, a kill never leaves old results beside new settings.
        self._file.truncate(0)
        write_atomically(self._settings_path, json.dumps(self._settings).encode())
        self._write(self._format.header)
        return ((source, 0) for source in sources)

    def resume(self, sources: Sources, whole_files: bool, replay: Callable[[Result], None]) -> Pending:
        """Cut off the last result, which may be incomplete, and say what is left to do.

        Args:
            whole_files: cut off all frames of the last file, because its copy must be written again.
            replay: is given each result that stays.
        """
        if os.fstat(self._file.fileno()).st_size <= len(self._format.header):
            return self.restart(sources)
        self._require_same_settings()
        is_done = dict.fromkeys((source.name for source in sources), False)
        last, cut, start, overlaps = None, len(self._format.header), 0, False
        for offset, result in self._read():
            if result.image in is_done:
                is_done[result.image] = overlaps = True
            elif os.path.lexists(result.image):  # a file that was deleted since is no sign of another job
                raise self._refusal(f"it holds {result.image}, which is not among these inputs")
            if result.image != last or not whole_files:
                last, cut, start = result.image, offset, 0 if whole_files else result.frame or 0
        if last is not None and not overlaps:
            raise self._refusal(f"it holds {last}, which is not among these inputs")
        self._file.truncate(cut)
        for _, result in self._read():
            replay(result)

        def pending() -> Pending:
            yield from ((source, start) for source in sources if source.name == last)
            yield from ((source, 0) for source in sources if not is_done[source.name])

        return pending()

    def append(self, result: Result) -> None:
        self._write(self._format.encode(result))

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise WriteError.of(self._path, error) from error

    def _read(self) -> Iterator[tuple[int, Result]]:
        # Through the same descriptor, since closing any other would release the lock.
        with open(self._file.fileno(), "rb", closefd=False) as file:
            file.seek(0)
            if file.read(len(self._format.header)) != self._format.header:
                raise self._refusal("its columns are not those of this run")
            try:
                yield from self._format.read(file)
            except ValueError as error:
                raise self._refusal("one of its lines is damaged") from error

    def _require_same_settings(self) -> None:
        try:
            earlier = dict(json.loads(self._settings_path.read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise self._refusal(f"{self._settings_path}, which says how it was made, is missing") from error
        for name, value in self._settings.items():
            if earlier.get(name) != value:
                raise self._refusal(f"it was made with another {name}")

    def _refusal(self, cause: str) -> DetectorError:
        return DetectorError(f"Cannot resume {self._path}: {cause}. Leave out --resume to start again.")


@contextmanager
def open_journal(path: Path, format: LineFormat, settings: Mapping[str, object]) -> Iterator[Journal]:
    """The file, as yet unchanged, and locked against a second run."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = FileIO(path, "a+")
    except OSError as error:
        raise WriteError.of(path, error) from error
    with file:
        _lock(path, file)
        yield Journal(path, file, format, settings)


def _lock(path: Path, file: FileIO) -> None:
    if sys.platform == "win32":
        return
    import fcntl

    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 0, 0, os.SEEK_SET)
    except (BlockingIOError, PermissionError):
        raise DetectorError(f"Another run is writing {path}.") from None
    except OSError:
        return  # some network file systems have no locks
