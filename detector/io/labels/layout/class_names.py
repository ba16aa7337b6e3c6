"""The names of classes, for the formats that keep them in a file of their own."""

from pathlib import Path

from detector.base.errors import DetectorError
from detector.io.labels.draft import Draft
from detector.io.labels.formats.open_images import CODE, read_descriptions
from detector.io.labels.formats.yolo_config import YAML_SUFFIXES, YoloConfig, is_config, read_config
from detector.io.labels.layout.locating import children, is_file
from detector.io.labels.parsing import read_text
from detector.io.labels.paths import absolute, fold

_LEVELS_UP = 3  # from labels/train/ or train/labels/ to the set's own folder


def nearest_config(folder: Path, problems: list[str]) -> YoloConfig | None:
    """The one in the labels' folder, or failing that, in a folder above.

    Raises:
        DetectorError: if the file that surely holds the names cannot be read.
    """
    for holder in [absolute(folder), *absolute(folder).parents][:_LEVELS_UP]:
        files, failure = [path for path in children(holder) if is_config(path) and is_file(path)], None
        for path in sorted(
            files, key=lambda path: (path.suffix.lower() not in YAML_SUFFIXES, path.stem != "data")
        ):
            try:
                if config := read_config(path):
                    return config
            except DetectorError as error:
                problems.append(str(error))
                failure = error if path.stem in ("data", "classes") else failure
        if failure:
            raise failure
    return None


def name_codes(draft: Draft) -> None:
    """Name Open Images' classes, from beside the boxes, the folder above, or FiftyOne's `metadata/`."""
    boxes = [box for image in draft.images for box in image.boxes if CODE.fullmatch(box.label)]
    above, names = absolute(draft.file.parent).parent, dict[str, str]()
    for holder in (draft.file.parent, above, above / "metadata") if boxes else ():
        for path in children(holder):
            if "class" in fold(path.stem) and path.suffix.lower() == ".csv" and is_file(path):
                names |= read_descriptions(read_text(path))
    if unnamed := {box.label for box in boxes} - set(names):
        draft.report(
            f"no class-descriptions.csv names {min(unnamed)} and its like, so they keep their codes."
        )
    for box in boxes:
        box.label = names.get(box.label, box.label)
