"""Reading Open Images' CSV, whose corners are fractions of the image and whose classes are codes."""

import re
from pathlib import Path

from detector.io.labels.draft import Draft, DraftBox, DraftImage, from_corners
from detector.io.labels.locating import absolute, children, fold, is_file
from detector.io.labels.parsing import read_text
from detector.io.labels.tables import find_table
from detector.io.labels.values import flag

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_COLUMNS = {
    "own": ("source", "isgroupof"),
    **{name: (name,) for name in ("imageid", "labelname", "isgroupof", *_CORNERS)},
}
_CODE = re.compile(r"/[mg]/\w+")
_DESCRIPTION = re.compile(rf'^"?({_CODE.pattern})"?[,;\t]"?([^"\n]*)', re.MULTILINE)


def read_open_images(content: str, path: Path) -> Draft | None:
    """A table with neither `Source` nor `IsGroupOf` is left to the reader of other tables."""
    draft = Draft(path, "Open Images CSV")
    rows = find_table(content, _COLUMNS, {"imageid", "labelname", "own", *_CORNERS}, draft)
    if rows is None:
        return None
    codes = {row.cells["labelname"] for row in rows if _CODE.fullmatch(row.cells["labelname"])}
    names = _descriptions(path.parent) if codes else {}
    if unnamed := codes - set(names):
        draft.report(
            f"no class-descriptions.csv names {min(unnamed)} and its like, so they keep their codes."
        )
    images: dict[str, DraftImage] = {}
    for row in rows:
        cells = row.cells
        image = images.setdefault(cells["imageid"], DraftImage([cells["imageid"]], fractions=True))
        label, edges = cells["labelname"], from_corners([cells[name] for name in _CORNERS])
        image.boxes.append(
            DraftBox(names.get(label, label), edges, row.written, flag(cells.get("isgroupof")))
        )
    draft.images = list(images.values())
    return draft


def _descriptions(folder: Path) -> dict[str, str]:
    """Each code's name, from beside the boxes, the folder above, or FiftyOne's `metadata/`."""
    above = absolute(folder).parent
    files = [
        path
        for holder in (folder, above, above / "metadata")
        for path in children(holder)
        if "class" in fold(path.stem) and path.suffix.lower() == ".csv" and is_file(path)
    ]
    return {code: name for path in files for code, name in _DESCRIPTION.findall(read_text(path)[0]) if name}
