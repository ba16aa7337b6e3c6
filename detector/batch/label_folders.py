"""Writing results in a format that has a file for each input."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from detector.base.errors import DetectorError
from detector.batch.sources import LiveSources, Sources
from detector.io.atomic import replacing
from detector.io.ownership import foreign, writing_own
from detector.io.results.formats import Destination, PerInput
from detector.io.results.result import Contents, Result, Sink


class LabelFolder:
    """The files mirror the inputs, with the format's suffix in the place of theirs."""

    def __init__(
        self, out: Destination, format: PerInput, sources: Sources | LiveSources, contents: Contents
    ) -> None:
        self._out, self._format, self._sources, self._contents = out, format, sources, contents
        if not out.is_folder and len(sources) > 1:
            raise DetectorError(
                f"{out.path} can hold one video only. For several, write --out DIR --format mot."
            )
        if contents.has_frames and not format.is_tracks:
            raise DetectorError(
                "This --format labels image files, so it cannot hold a video's frames or a TIFF's pages."
            )

    def targets(self) -> list[str]:
        """Every file that is written. Two inputs that would share one are refused."""
        owners: dict[str, str] = {}
        for source in self._sources:
            path = self._path_of(source.name)
            owners |= {str(path.with_name(name)): "the list of classes" for name in self._format.companions}
            if owners.setdefault(str(path), source.name) != source.name:
                raise DetectorError(
                    f"{path} would be for both {owners[str(path)]} and {source.name}; rename one."
                )
        return list(owners)

    @contextmanager
    def writing(self, overwrite: bool) -> Iterator[Sink]:
        """An input that failed gets no file, so that it does not pass for empty."""
        image, file = None, None
        prepared: set[Path] = set()

        def write(result: Result) -> None:
            nonlocal image, file
            if result.error is not None:
                return
            path = self._path_of(result.image)
            if file is None or result.image != image:
                stack.close()
                image, file = result.image, self._open(stack, path)
                if path.parent not in prepared:
                    prepared.add(path.parent)
                    self._write_companions(path.parent)
                if self._format.needs_images:
                    _bring_near(Path(result.image), path.parent, overwrite)
            file.write(self._format.encode(result, self._contents, path.parent))

        with ExitStack() as stack:
            yield write

    def _path_of(self, image: str) -> Path:
        if not self._out.is_folder:
            return self._out.path
        return self._out.path / PurePosixPath(self._sources.named(image).mirrored).with_suffix(
            self._format.suffix
        )

    def _open(self, stack: ExitStack, path: Path) -> IO[bytes]:
        return stack.enter_context(stack.enter_context(writing_own(path, durable=False)).open("wb"))

    def _write_companions(self, folder: Path) -> None:
        for name, encode in self._format.companions.items():
            with writing_own(folder / name) as draft:
                draft.write_bytes(encode(self._contents))


def _bring_near(image: Path, labels: Path, overwrite: bool) -> None:
    """YOLO's readers look beside the labels, or in `images` for `labels`. Failing both, make a link."""
    before, word, after = f"{labels.resolve().as_posix()}/".rpartition("/labels/")
    places = [labels / image.name, *([Path(f"{before}/images/{after}", image.name)] if word else [])]
    if any(place.is_file() and filecmp.cmp(place, image) for place in places):
        return
    if places[0].exists() and not overwrite:
        raise foreign(places[0])
    with replacing(places[0], durable=False) as draft:
        try:
            draft.symlink_to(os.path.relpath(image.resolve(), labels.resolve()))
        except (OSError, ValueError):  # Windows and memory cards have no links to spare
            shutil.copyfile(image, draft)
