"""Reading Open Images' CSV, whose corners are fractions of the image and whose classes are codes."""

import re
from pathlib import Path

from detector.io.labels.draft import Draft, DraftBox, DraftImage, from_corners
from detector.io.labels.tables import find_table
from detector.io.labels.values import flag

FORMAT = "Open Images CSV"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_COLUMNS = {
    "own": ("source", "isgroupof"),
    **{name: (name,) for name in ("imageid", "labelname", "isgroupof", *_CORNERS)},
}
CODE = re.compile(r"/[mg]/\w+")
_DESCRIPTION = re.compile(rf'^"?({CODE.pattern})"?[,;\t]"?([^"\n]*)', re.MULTILINE)


def read_open_images(content: str, path: Path) -> Draft | None:
    """A table with neither `Source` nor `IsGroupOf` is left to the reader of other tables."""
    draft = Draft(path, FORMAT)
    rows = find_table(content, _COLUMNS, {"imageid", "labelname", "own", *_CORNERS}, draft)
    if rows is None:
        return None
    images: dict[str, DraftImage] = {}
    for row in rows:
        cells = row.cells
        image = images.setdefault(cells["imageid"], DraftImage([cells["imageid"]], fractions=True))
        label, edges = cells["labelname"], from_corners([cells[name] for name in _CORNERS])
        image.boxes.append(DraftBox(label, edges, row.written, flag(cells.get("isgroupof"))))
    draft.images = list(images.values())
    return draft


def read_descriptions(content: str) -> dict[str, str]:
    """Each code's name, from `class-descriptions.csv`."""
    return {code: name for code, name in _DESCRIPTION.findall(content) if name}
