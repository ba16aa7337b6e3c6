"""A results file that grows line by line, and from which a broken run carries on."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, groupby
from pathlib import Path

from detector.base.errors import DetectorError
from detector.batch.sources import Source, Sources
from detector.io.atomic import appending, replacing, write_atomically
from detector.io.ownership import growing_own
from detector.io.results.lines import LineFormat
from detector.io.results.result import Result, Sink
from detector.io.stamps import Stamps, key_of, read_settings, settings_path, stamp_line, stamp_of

_SAME_MODEL = (
    ". To go on, give --model the file that it began with. The shipped weights may change with an upgrade, "
    "and those of an earlier release are in its folder models/"
)


class Journal:
    """The caller holds the file's lock. Nothing is changed before `writing`.

    Attributes:
        outdated: the inputs whose results are to be replaced where they stand, by `revise`.
    """

    def __init__(
        self, path: Path, format: LineFormat, settings: Mapping[str, object], sources: Sources
    ) -> None:
        self._path, self._format, self._sources = path, format, sources
        self._settings = json.loads(json.dumps(settings))
        self._settings_path = settings_path(path)
        self.outdated: list[Source] = []
        self._cut = 0
        self._cut_off: list[tuple[Source, int]] = []
        self._is_listed: dict[str, bool] = {}

    @property
    def is_resumed(self) -> bool:
        return bool(self._is_listed)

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
        self._plan(whole_files, is_complete)
        # Ids run on through a video's numbered frames, so they are done again together.
        if broken := {source.first for source, _ in self.to_do()} - {None}:
            self._plan(
                whole_files, lambda source, result: source.first not in broken and is_complete(source, result)
            )

    def _plan(self, whole_files: bool, is_complete: Callable[[Source, Result], bool]) -> None:
        self.outdated = []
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

    def to_do(self) -> Iterator[tuple[Source, int]]:
        """As `pending`, after those that are `outdated`."""
        return chain(((source, 0) for source in self.outdated), self.pending())

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Cut the file back to what is kept."""
        with growing_own(self._path):
            # In this order, a kill never leaves old results beside new settings.
            with appending(self._path) as write:
                if self._path.is_file():
                    os.truncate(self._path, self._cut)
                if not self.is_resumed:
                    write_atomically(self._settings_path, json.dumps(self._settings).encode())
                    write(self._format.header)
            yield

    def revise(self, results: Iterable[Result], tag: str) -> None:
        """Put the new results of the `outdated` inputs in the place of their old ones."""
        stamps = {source.name: stamp_line(source.name) for source in self.outdated}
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
        return (result for _, result in (self._read() if self.is_resumed else ()))

    def stamped_pending(self) -> Iterator[tuple[Source, int]]:
        """As `pending`. Each input is stamped just before it is read."""
        with appending(self._settings_path) as write:
            for source, start in self.pending():
                write(stamp_line(source.name))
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

    def _read_stamps(self) -> Stamps:
        """Refuses a file that was made with other settings."""
        first, stamps = read_settings(self._path)
        try:
            earlier = dict(json.loads(first))
        except (ValueError, TypeError) as error:
            raise self._refusal(f"{self._settings_path}, which says how it was made, is missing") from error
        for name, value in self._settings.items():
            if earlier.get(name) != value:
                raise self._refusal(f"it was made with another {name}{_SAME_MODEL * (name == 'model')}")
        return stamps

    def _refusal(self, cause: str) -> DetectorError:
        return DetectorError(f"Cannot resume {self._path}: {cause}. Leave out --resume to start again.")


def _has_changed(name: str, stamps: Stamps, written: int) -> bool:
    """Version 0.1 kept no stamps, so an input without one has changed if it is newer than the results."""
    now, then = stamp_of(name), stamps.get(key_of(name))
    return bool(now) and (now != then if then else int(now.split()[-1], 16) > written)
