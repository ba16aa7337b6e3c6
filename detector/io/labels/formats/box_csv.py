"""Reading CSV with a row for each box: TensorFlow's (corners from 1), makesense.ai's and `detect`'s own."""

import re
from pathlib import Path

from detector.base.errors import DetectorError
from detector.io.labels.draft import (
    Draft,
    DraftBox,
    DraftImage,
    from_corner_and_size,
    from_corners,
    recorded_size,
)
from detector.io.labels.tables import Row, find_table, headless_table
from detector.io.labels.values import flag, number
from detector.io.results.cells import from_text

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_CORNER_AND_SIZE = ("x", "y", "width", "height")
_COLUMNS = {
    "file": ("filename", "file", "filepath", "image", "imagename", "imagepath", "path", "imageid"),
    "class": ("class", "label", "classname", "labelname", "category", "name"),
    **{name: (name,) for name in (*_CORNERS, *_CORNER_AND_SIZE, "difficult", "score", "error")},
}
_MAKESENSE_COLUMNS = {
    "class": ("labelname",),
    **{name: (f"bbox{name}",) for name in _CORNER_AND_SIZE},
    "file": ("imagename",),
    "image width": ("imagewidth",),
    "image height": ("imageheight",),
}
_HEADLESS_MAKESENSE = re.compile(
    r"\s*[^,;\t\n]*([,;\t])(-?\d+\1){4}[^,;\t\n]+\.\w{3,4}\1\d+\1\d+$", re.MULTILINE
)
_GROUPED_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")


def read_tensorflow_csv(content: str, path: Path) -> Draft | None:
    draft = Draft(path, "TensorFlow CSV")
    rows = find_table(content, _COLUMNS, {"file", *_CORNERS}, draft)
    if rows is None:
        return None
    _ungroup_thousands(rows, [*_CORNERS, "width", "height"], draft)
    return _fill(draft, rows, _CORNERS)


def read_makesense_csv(content: str, path: Path) -> Draft | None:
    """Older versions write no header."""
    draft = Draft(path, "makesense.ai CSV")
    rows = find_table(content, _MAKESENSE_COLUMNS, {"file", *_CORNER_AND_SIZE}, draft)
    if rows is None and _HEADLESS_MAKESENSE.match(content[:1000]):
        rows = headless_table(content, list(_MAKESENSE_COLUMNS), draft)
    if rows is None:
        return None
    _ungroup_thousands(rows, list(_MAKESENSE_COLUMNS.keys() - {"class", "file"}), draft)
    return _fill(draft, rows, _CORNER_AND_SIZE)


def read_results_csv(content: str, path: Path) -> Draft | None:
    draft = Draft(path, "detections in CSV", predicted=True)
    rows = find_table(content, _COLUMNS, {"file", "class", "score", *_CORNER_AND_SIZE}, draft)
    if rows is None:
        return None
    for row in rows:
        row.cells.update({name: from_text(row.cells[name]) for name in ("file", "class")})
    return _fill(draft, [row for row in rows if not row.cells.get("error")], _CORNER_AND_SIZE)


def refuse_incomplete_table(content: str, path: Path) -> None:
    """Raise if it is a table of boxes but for one column."""
    for columns in ({"file", *_CORNERS}, {"file", "class", "score", *_CORNER_AND_SIZE}):
        for column in sorted(columns):
            if find_table(content, _COLUMNS, columns - {column}, Draft(path, "")) is not None:
                raise DetectorError(f"{path} is a table of boxes, but has no {_COLUMNS[column][0]} column.")


def _fill(draft: Draft, rows: list[Row], box_columns: tuple[str, ...]) -> Draft:
    images: dict[str, DraftImage] = {}
    for row in rows:
        cells, values = row.cells, [row.cells[name] for name in box_columns]
        if not cells["file"]:
            draft.report(f"the row {row.written} names no image; skipped.")
            continue
        image = images.setdefault(cells["file"], DraftImage([cells["file"]]))
        sides = ("width", "height") if box_columns == _CORNERS else ("image width", "image height")
        image.size = image.size or recorded_size(*map(cells.get, sides))
        if any(values):  # a row without a box lists an image without objects
            edges = (
                from_corners(values, origin=1) if box_columns == _CORNERS else from_corner_and_size(values)
            )
            image.boxes.append(
                DraftBox(cells.get("class", ""), edges, row.written, difficult=flag(cells.get("difficult")))
            )
    draft.images = list(images.values())
    return draft


def _ungroup_thousands(rows: list[Row], columns: list[str], draft: Draft) -> None:
    """Among whole numbers that never reach 1000, `1,024` or `1.024` is a spreadsheet's 1024."""
    places = [(row.cells, name) for row in rows for name in sorted(columns) if row.cells.get(name)]
    grouped = [(cells, name) for cells, name in places if _GROUPED_THOUSANDS.fullmatch(cells[name])]
    others = [cells[name] for cells, name in places if not _GROUPED_THOUSANDS.fullmatch(cells[name])]
    if grouped and all(value.lstrip("-").isdecimal() and number(value) < 1000 for value in others):
        example = grouped[0][0][grouped[0][1]]
        draft.report(f"numbers such as {example} were read as thousands, since all the others are whole.")
        for cells, name in grouped:
            cells[name] = re.sub("[.,]", "", cells[name])
