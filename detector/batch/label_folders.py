"""Writing results in a format that has a file for each input."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from detector.base.errors import DetectorError
from detector.batch.sources import Sources
from detector.io.ownership import writing_own
from detector.io.results.formats import Destination, PerInput
from detector.io.results.result import Contents, Result, Sink


class LabelFolder:
    """The files mirror the inputs, with the format's suffix in the place of theirs."""

    def __init__(self, out: Destination, format: PerInput, sources: Sources, contents: Contents) -> None:
        self._out, self._format, self._sources, self._contents = out, format, sources, contents
        if not out.is_folder and sources.video_count() > 1:
            raise DetectorError(
                f"{out.path} can hold one video only. For several, write --out DIR --format mot."
            )
        if contents.has_frames and not format.is_tracks:
            raise DetectorError(
                "This --format labels image files, so it cannot hold a video's frames or a TIFF's pages."
            )

    def targets(self) -> list[str]:
        """Every file that is written. Two inputs that would share one are refused."""
        from detector.batch.yolo_folders import COMPANIONS

        owners: dict[str, str] = {}
        for source in self._sources:
            name = source.video if self._format.is_tracks else source.name
            path = self._path_of(name)
            for folder in {self._out.path, path.parent} if self._format.needs_images else ():
                owners |= {str(folder / each): "the list of classes" for each in COMPANIONS}
            if owners.setdefault(str(path), name) != name:
                raise DetectorError(
                    f"{path} would be for both {owners[str(path)]} and {source.name}; rename one."
                )
        return list(owners)

    @contextmanager
    def writing(self, overwrite: bool) -> Iterator[Sink]:
        """An input that failed gets no file, so that it does not pass for empty."""
        from detector.batch import yolo_folders  # its readers would slow the start of every other run

        image, file = None, None
        contents, is_yolo, is_pose = self._contents, self._format.needs_images, self._format.is_pose
        if is_yolo:
            classes = yolo_folders.class_order(self._out.path, set(self.targets()), contents.labels, is_pose)
            contents = replace(contents, labels=classes)
        prepared: set[Path] = set()

        def write(result: Result) -> None:
            nonlocal image, file
            if result.error is not None:
                return
            name = self._sources.video_of(result.image) if self._format.is_tracks else result.image
            path = self._path_of(name)
            if file is None or name != image:
                stack.close()
                if is_yolo:
                    for folder in {self._out.path, path.parent} - prepared:  # no kill leaves rows unnamed
                        prepared.add(folder)
                        yolo_folders.write_companions(folder, contents.labels, is_pose)
                    yolo_folders.bring_near(Path(result.image), path.parent, overwrite)
                draft = stack.enter_context(writing_own(path, durable=False))
                image, file = name, stack.enter_context(draft.open("wb"))
            file.write(self._format.encode(result, contents, path.parent))

        with ExitStack() as stack:
            yield write
        for folder in prepared:  # only now is it known where the images lie
            yolo_folders.write_companions(folder, contents.labels, is_pose)

    def _path_of(self, image: str) -> Path:
        if not self._out.is_folder:
            return self._out.path
        return self._out.path / PurePosixPath(self._sources.named(image).mirrored).with_suffix(
            self._format.suffix
        )
