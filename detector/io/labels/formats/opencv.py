"""Reading the lists of OpenCV's cascade trainer: `info.dat` with boxes, and `bg.txt` with backgrounds."""

import re
from pathlib import Path

from detector.io.images import IMAGE_SUFFIXES
from detector.io.labels.draft import Draft, DraftBox, DraftImage, from_corner_and_size
from detector.io.labels.values import content_lines, number, quote, split_numbers

FORMAT = "OpenCV lists"
_SUFFIX = "|".join(map(re.escape, sorted(IMAGE_SUFFIXES)))
_LINE = re.compile(rf"(?P<image>.*?(?:{_SUFFIX}))\"?(?P<numbers>[\s;,].*)?", re.IGNORECASE)
_BACKGROUND_NAME = re.compile(r"(?<![a-z])(bg|neg|background)", re.IGNORECASE)


def read_opencv(content: str, path: Path) -> Draft | None:
    """Any list of `image count x y width height …`. A list of images alone needs a name like `bg.txt`."""
    lines = [(place, line, _LINE.fullmatch(line)) for place, line in content_lines(content)]
    rows = [split_numbers(found["numbers"] or "") for _, _, found in lines if found]
    has_boxes = any(len(row) >= 5 and len(row) == 1 + 4 * number(row[0]) for row in rows)
    if not has_boxes and not (rows and _BACKGROUND_NAME.search(path.stem)):
        return None
    draft = Draft(path, FORMAT)
    for place, line, found in lines:
        values = split_numbers(found["numbers"] or "") if found else []
        if not found or (has_boxes and not values):
            draft.report(f'line {place}, "{quote(line)}", is not an image\'s path with its boxes; skipped.')
            continue
        rows = [values[start : start + 4] for start in range(1, len(values), 4)]
        if values and number(values[0]) != len(rows):
            draft.report(
                f'line {place}, "{quote(line)}", counts {quote(values[0])} boxes but has {len(rows)}.'
            )
        boxes = [
            DraftBox("", from_corner_and_size(row), f'"{quote(" ".join(row))}" (line {place})')
            for row in rows
        ]
        draft.images.append(DraftImage([found["image"].lstrip('"')], boxes, background=not has_boxes))
    return draft
