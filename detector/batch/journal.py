"""A results file that grows line by line, and from which a broken run carries on.

A hidden file beside it holds the run's settings on its first line, and then a stamp of each input's size
and time of change, by which a resumed run knows the inputs that have been replaced.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from detector.base.errors import DetectorError
from detector.batch.sources import LiveSources, Source, Sources
from detector.io.atomic import appending, replacing, write_atomically
from detector.io.ownership import growing_own
from detector.io.results.lines import LineFormat
from detector.io.results.result import Result, Sink


class Journal:
    """The caller holds the file's lock. Nothing is changed before `writing`.

    Attributes:
        outdated: the inputs whose results are to be replaced where they stand, by `revise`.
    """

    def __init__(
        self, path: Path, format: LineFormat, settings: Mapping[str, object], sources: Sources | LiveSources
    ) -> None:
        self._path, self._format, self._sources = path, format, sources
        self._settings = json.loads(json.dumps(settings))
        self._settings_path = path.with_name(f".{path.name}.settings")
        self.outdated: list[Source] = []
        self._cut = 0
        self._cut_off: list[tuple[Source, int]] = []
        self._is_listed: dict[str, bool] = {}

    def is_started(self) -> bool:
        """Whether the file holds more than a header."""
        if not self._path.is_file():
            return False
        with self._path.open("rb") as file:
            return not self._format.header.startswith(file.read(len(self._format.header) + 1))

    def plan_resuming(self, whole_files: bool, is_complete: Callable[[Source, Result], bool]) -> None:
        """Keep the results that still hold. The last one never does, since it may be incomplete.

        Args:
            whole_files: a file cannot be carried on from its middle.
            is_complete: says whether a result's copies and crops exist.
        """
        stamps, written = self._read_stamps(), self._path.stat().st_mtime_ns
        self._is_listed = dict.fromkeys((source.name for source in self._sources), False)
        self._cut = len(self._format.header)
        last, stale_at_end = None, []
        for last, entries in groupby(self._read(), lambda entry: entry[1].image):
            source = self._sources.named(last) if last in self._is_listed else None
            if source is None and os.path.lexists(last):  # a file that was deleted is no sign of another job
                raise self._refusal(f"it holds {last}, which is not among these inputs")
            offsets: list[int] = []  # of its first result and of its last
            is_stale = False
            for offset, result in entries:
                offsets[1:] = [offset]
                is_stale = (
                    is_stale
                    or result.error is not None
                    or not (source is None or is_complete(source, result))
                )
            if source is not None:
                self._is_listed[last] = True
            if (
                source is not None
                and os.path.lexists(last)
                and (is_stale or _has_changed(last, stamps, written))
            ):
                stale_at_end.append((source, offsets[0]))
                continue
            self.outdated += [source for source, _ in stale_at_end]
            stale_at_end = []
            self._cut = offsets[0 if whole_files else -1]
            self._cut_off = [(source, 0 if whole_files else result.frame or 0)] if source else []
        if last is not None and not any(self._is_listed.values()):
            raise self._refusal(f"it holds {last}, which is not among these inputs")
        if stale_at_end:  # such as all that came after a drive was unplugged
            self._cut, self._cut_off = stale_at_end[0][1], [(source, 0) for source, _ in stale_at_end]

    def pending(self) -> Iterator[tuple[Source, int]]:
        """The inputs whose results go at the end, each with the frame from which to start."""
        yield from self._cut_off
        yield from ((source, 0) for source in self._sources if not self._is_listed.get(source.name))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Cut the file back to what is kept."""
        with growing_own(self._path):
            # In this order, a kill never leaves old results beside new settings.
            with appending(self._path) as write:
                if self._path.is_file():
                    os.truncate(self._path, self._cut)
                if not self._is_listed:
                    write_atomically(self._settings_path, json.dumps(self._settings).encode())
                    write(self._format.header)
            yield

    def revise(self, results: Iterable[Result], tag: str) -> None:
        """Put the new results of the `outdated` inputs in the place of their old ones."""
        stamps = {source.name: _stamp_line(source.name) for source in self.outdated}
        new = groupby(results, lambda result: result.image)
        with (
            replacing(os.path.realpath(self._path), tag=tag) as draft,
            draft.open("wb") as revised,
            self._path.open("rb") as old,
        ):
            starts = [
                (next(entries)[0], image in stamps)
                for image, entries in groupby(self._read(), lambda e: e[1].image)
            ]
            revised.write(old.read(len(self._format.header)))
            for (start, is_outdated), (stop, _) in zip(
                starts, [*starts[1:], (self._cut, False)], strict=True
            ):
                kept = old.read(stop - start)
                revised.writelines(map(self._format.encode, next(new)[1]) if is_outdated else [kept])
        with appending(self._settings_path) as write:
            write(b"".join(stamps.values()))

    def kept(self) -> Iterator[Result]:
        return (result for _, result in (self._read() if self._is_listed else ()))

    def stamped_pending(self) -> Iterator[tuple[Source, int]]:
        """As `pending`. Each input is stamped just before it is read."""
        with appending(self._settings_path) as write:
            for source, start in self.pending():
                write(_stamp_line(source.name))
                yield source, start

    @contextmanager
    def adding(self) -> Iterator[Sink]:
        with appending(self._path) as write:
            yield lambda result: write(self._format.encode(result))

    def _read(self) -> Iterator[tuple[int, Result]]:
        with self._path.open("rb") as file:
            if file.read(len(self._format.header)) != self._format.header:
                raise self._refusal("its columns are not those of this run")
            try:
                yield from self._format.read(file)
            except ValueError as error:
                raise self._refusal("one of its lines is damaged") from error

    def _read_stamps(self) -> dict[bytes, bytes]:
        """Refuses a file that was made with other settings."""
        try:
            first, *lines = self._settings_path.read_bytes().split(b"\n")
            earlier = dict(json.loads(first))
        except (OSError, ValueError, TypeError) as error:
            raise self._refusal(f"{self._settings_path}, which says how it was made, is missing") from error
        for name, value in self._settings.items():
            if earlier.get(name) != value:
                raise self._refusal(f"it was made with another {name}")
        return {line.partition(b" ")[0]: line for line in lines}

    def _refusal(self, cause: str) -> DetectorError:
        return DetectorError(f"Cannot resume {self._path}: {cause}. Leave out --resume to start again.")


def _stamp_line(name: str) -> bytes:
    """The line break comes first, so that a line which a kill cut spoils no later one."""
    try:
        status = os.stat(name)  # noqa: PTH116 - a Path would intern each of a million names
    except (OSError, ValueError):
        return b""
    key = hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
    return f"\n{key} {status.st_size:x} {status.st_mtime_ns:x}".encode()


def _has_changed(name: str, stamps: dict[bytes, bytes], written: int) -> bool:
    """Version 0.1 kept no stamps, so an input without one has changed if it is newer than the results."""
    now = _stamp_line(name).strip()
    if not now:
        return False
    then = stamps.get(now.partition(b" ")[0])
    return now != then if then else int(now.split()[-1], 16) > written
