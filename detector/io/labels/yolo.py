"""Reading YOLO: a text file for each image, with rows of class, centre and size as fractions of the image."""

import math
from collections import defaultdict
from pathlib import Path

from detector.io.labels.draft import UNREADABLE, Draft, DraftBox, DraftImage, Edges, around_points
from detector.io.labels.locating import absolute, children, fold, is_folder, is_image
from detector.io.labels.values import content_lines, number, quote, split_numbers
from detector.io.labels.yolo_config import YoloConfig, nearest_config

FORMAT = "YOLO"


def has_yolo_rows(content: str) -> bool:
    rows = (split_numbers(line) for _, line in content_lines(content[:10_000]))
    return any(len(row) >= 5 and not any(math.isnan(number(value)) for value in row[:5]) for row in rows)


def counterpart(folder: Path, old: str, new: str) -> Path | None:
    """The folder with its last `images` changed to `labels`, or the other way round, if that exists."""
    parts = absolute(folder).parts
    places = [index for index, part in enumerate(parts) if fold(part) == old]
    if not places:
        return None
    twins = (path for path in children(Path(*parts[: places[-1]])) if fold(path.name) == new)
    return next(filter(is_folder, (twin.joinpath(*parts[places[-1] + 1 :]) for twin in twins)), None)


def read_yolo(texts: dict[Path, str], config: YoloConfig | None, problems: list[str]) -> list[Draft]:
    """Those text files that are YOLO labels. Without a `config`, each folder takes the nearest one."""
    folders: dict[Path, dict[Path, str]] = defaultdict(dict)
    for path, content in texts.items():
        folders[path.parent][path] = content
    drafts = []
    for folder, files in folders.items():
        if fold(folder.name) == "labels" or any(map(has_yolo_rows, files.values())):
            drafts += _read_folder(folder, files, config or nearest_config(folder, problems), problems)
    return drafts


def _read_folder(
    folder: Path, files: dict[Path, str], config: YoloConfig | None, problems: list[str]
) -> list[Draft]:
    images = _images_for(folder, {fold(path.stem) for path in files})
    drafts = []
    for path, content in files.items():
        sources = images.pop(fold(path.stem), [])
        if sources or has_yolo_rows(content):
            draft = Draft(path, FORMAT, per_image=True)
            boxes = _boxes(content, config, draft)
            draft.images = [
                DraftImage([path.stem], boxes, source=one, fractions=True) for one in sources or [None]
            ]
            drafts.append(draft)
    if drafts and config is None:
        problems.append(
            f"{folder}: no data.yaml or classes.txt was found, so classes are named by their numbers."
        )
    if unlabelled := [path for paths in images.values() for path in paths if path]:
        draft = Draft(folder / "*.txt", FORMAT, per_image=True)
        draft.images = [DraftImage([path.name], source=path) for path in unlabelled]
        draft.report(
            f"there is no label file for {len(unlabelled)} of the images, such as {unlabelled[0].name}; "
            "as in YOLO, they count as showing no object."
        )
        drafts.append(draft)
    return drafts


def _images_for(folder: Path, stems: set[str]) -> dict[str, list[Path | None]]:
    """The images, by stem, of the first folder that has any for these labels."""
    for holder in filter(None, (counterpart(folder, "labels", "images"), folder, absolute(folder).parent)):
        images: dict[str, list[Path | None]] = {}
        for path in filter(is_image, children(holder)):
            images.setdefault(fold(path.stem), []).append(path)
        if stems & set(images):
            return images
    return {}


def _boxes(content: str, config: YoloConfig | None, draft: Draft) -> list[DraftBox]:
    names = config.names if config else {}
    boxes: dict[tuple[str, Edges], DraftBox] = {}
    for place, line in content_lines(content):
        index, *values = split_numbers(line) or [""]
        written = f'"{quote(line)}" (line {place})'
        edges = _edges([number(value) for value in values], bool(config and config.has_keypoints))
        if number(index).is_integer():
            index = str(int(number(index)))
        elif not math.isnan(number(index)):
            edges = UNREADABLE  # the class is missing, and the other values have moved up
        if config and names and index not in names and index not in names.values() and edges != UNREADABLE:
            draft.report(f"the box {written} has a class that {config.file.name} does not name.")
        if (index, edges) in boxes and edges != UNREADABLE:
            draft.report(f"the box {written} is a duplicate; skipped.")
        else:
            boxes[index if edges != UNREADABLE else written, edges] = DraftBox(
                names.get(index, index), edges, written
            )
    return list(boxes.values())


def _edges(values: list[float], has_keypoints: bool) -> Edges:
    """A box, which a score or keypoints may follow, or a polygon."""
    if len(values) < 4:
        return UNREADABLE
    if len(values) >= 6 and len(values) % 2 == 0 and not has_keypoints:
        return around_points(values[::2], values[1::2])
    x, y, width, height = values[:4]
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
