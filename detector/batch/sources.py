"""From the arguments of a run to its files, each once, in a stable order."""

# Names are kept as strings: Path objects are several times larger, and there may be millions.
# ruff: noqa: PTH100, PTH111, PTH112, PTH118, PTH207

import glob
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple

from detector.base.errors import DetectorError
from detector.io.files import is_output_folder, suffix_of, walk
from detector.io.images import IMAGE_SUFFIXES
from detector.io.live import LiveVideo
from detector.io.video import VIDEO_SUFFIXES

SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES


class Source(NamedTuple):
    """An input file: its path as reached from the argument, and its place in a folder of outputs.

    Attributes:
        frame, first: for one of a video's numbered frames, its place from 0 and the first one's name.
    """

    name: str
    mirrored: str
    frame: int | None = None
    first: str | None = None

    @property
    def video(self) -> str:
        """The name that all that is tracked together shares."""
        return self.first or self.name


@dataclass
class _Group:
    """One argument's files, as paths below its root."""

    root: str
    names: list[str]
    is_searched: bool
    place: str = ""


class Sources:
    """The files that some paths, folders and globs stand for.

    Args:
        outputs: folders that are left out of searches, since the run writes to them.
        unsearched: a further such folder, which may be an input itself.

    Attributes:
        skipped: those of `outputs` that lie in a searched folder, as real paths.
    """

    def __init__(
        self, arguments: Sequence[str], outputs: Sequence[Path] = (), unsearched: Path | None = None
    ) -> None:
        self._unsearched = unsearched and os.path.realpath(unsearched)
        self._outputs = {os.path.realpath(folder) for folder in outputs}
        self.skipped: set[str] = set()
        self._sequences: dict[str, list[str]] = {}
        self._frames: dict[str, tuple[int, str]] = {}
        self._groups = [self._expand(argument) for argument in arguments]
        if not any(os.path.lexists(source.name) for source in self):
            raise DetectorError(_nothing_found(arguments))
        self._place_groups()
        self._roots = list({group.root: group for group in self._groups}.values())
        roots = {os.path.realpath(group.root) for group in self._groups if group.is_searched}
        self.skipped |= {folder for folder in self._outputs if roots & set(map(str, Path(folder).parents))}

    def __len__(self) -> int:
        return sum(len(group.names) for group in self._groups)

    def __iter__(self) -> Iterator[Source]:
        for group in self._groups:
            for name in group.names:
                if (path := group.root + name) in self._sequences:
                    yield from map(self.named, self._sequences[path])
                elif path not in self._frames:
                    yield Source(path, group.place + name)

    def named(self, name: str) -> Source:
        """The input of this name."""
        group = max(
            (each for each in self._roots if name.startswith(each.root)), key=lambda each: len(each.root)
        )
        return Source(
            name, group.place + name.removeprefix(group.root), *self._frames.get(name, (None, None))
        )

    def join(self, frames: list[str]) -> None:
        """From now on, these files are the frames of one video, in this order."""
        self._sequences[frames[0]] = frames
        self._frames |= {name: (number, frames[0]) for number, name in enumerate(frames)}

    def video_of(self, name: str) -> str:
        return self._frames[name][1] if name in self._frames else name

    def file_of(self, video: str, frame: int) -> str:
        frames = self._sequences.get(video, [])
        return frames[frame] if frame < len(frames) else video

    def video_count(self) -> int:
        """The number of inputs, with a video's numbered frames as one."""
        return len(self) - len(self._frames) + len(self._sequences)

    def _expand(self, argument: str) -> _Group:
        if os.path.isdir(argument):
            if os.path.realpath(argument) in self._outputs:
                raise DetectorError(f"The folder {argument} is an input, so choose another for the output.")
            return _Group(_prefix(argument), list(walk(argument, SUFFIXES, self._skips)), is_searched=True)
        if not os.path.lexists(argument):
            if _is_glob(argument):
                return self._match(argument)
            if suffix_of(argument) not in SUFFIXES:  # a missing image among others gets an error line
                raise DetectorError(_nothing_found([argument]))
        folder, name = os.path.split(argument)
        return _Group(_prefix(folder), [name], is_searched=False)

    def _match(self, pattern: str) -> _Group:
        """A glob, by way of `walk`: the standard library's `**` goes round and round a loop of links."""
        parts = PurePath(os.path.expanduser(pattern)).parts
        fixed = 0
        while fixed < len(parts) - 1 and os.path.isdir(os.path.join(*parts[: fixed + 1])):
            fixed += 1
        root = os.path.join("", *parts[:fixed])
        wild = parts[fixed:]
        shallow = list(itertools.takewhile(lambda part: part != "**", wild))
        names: list[str] = []
        for match in sorted(glob.glob(os.path.join(*shallow), root_dir=root or None)) if shallow else [""]:
            path, match = os.path.join(root or ".", match), match.replace(os.sep, "/")
            if any(self._skips(os.path.realpath(Path(root, up))) for up in PurePath(match, "x").parents[:-1]):
                continue
            if os.path.isdir(path):
                tail = "/".join(part for part in wild[len(shallow) :] if part != "**") or "*"
                inside = walk(path, SUFFIXES, self._skips)
                names += [_prefix(match) + name for name in inside if PurePath(name).match(tail)]
            elif len(shallow) == len(wild) and suffix_of(match) in SUFFIXES:
                names.append(match)
        if not names:
            raise DetectorError(f"No image or video matches {pattern}.")
        return _Group(_prefix(root), names, is_searched=True)

    def _skips(self, real_path: str) -> bool:
        if real_path in self._outputs:
            self.skipped.add(real_path)
        return real_path in self._outputs or real_path == self._unsearched or is_output_folder(real_path)

    def _place_groups(self) -> None:
        """Mirror from the deepest folder that holds every root, so that like names stay apart."""
        if len(self._groups) == 1:
            return
        roots = [PurePath(os.path.abspath(group.root)).parts for group in self._groups]
        shared = sum(
            1 for _ in itertools.takewhile(lambda parts: len(set(parts)) == 1, zip(*roots, strict=False))
        )
        seen: set[str] = set()
        for group, parts in zip(self._groups, roots, strict=True):
            below = [part.strip(":\\") if not shared else part for part in parts[shared:]]  # drives differ
            group.place = "".join(f"{part}/" for part in below)
            group.names = [name for name in group.names if group.place + name not in seen]
            seen.update(group.place + name for name in group.names)


class LiveSources(Sources):
    """A camera, a stream or standard input."""

    def __init__(self, video: LiveVideo) -> None:
        self.video = video
        self.skipped, self._sequences, self._frames = set(), {}, {}

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Source]:
        yield self.named(self.video.name)

    def named(self, name: str) -> Source:
        return Source(name, self.video.file_name)


def _is_glob(argument: str) -> bool:
    return any(mark in argument for mark in "*?[")


def _prefix(folder: str) -> str:
    """What stands before a name in this folder: `photos`, `photos/` and `./photos` all give `photos/`."""
    text = PurePath(folder).as_posix()
    return "" if text == "." else text.removesuffix("/") + "/"


def _nothing_found(arguments: Sequence[str]) -> str:
    missing = [argument for argument in arguments if not os.path.isdir(argument)]
    if missing:
        return f"There is no file or folder {missing[0]}."
    return f"There is no image or video in {', '.join(arguments)}."
