"""Reading Pascal VOC: an XML file for each image, whose corners count from 1."""

from pathlib import Path
from xml.etree.ElementTree import Element

from detector.io.labels.draft import Draft, DraftBox, DraftImage, from_corners, recorded_size
from detector.io.labels.locating import own_references
from detector.io.labels.values import flag, quote, text

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(root: Element, path: Path) -> Draft | None:
    if root.tag != "annotation":
        return None
    image = DraftImage(
        own_references(path, text(root.findtext("filename")), text(root.findtext("path"))),
        [_box(element) for element in root.findall("object")],
        size=recorded_size(root.findtext("size/width"), root.findtext("size/height")),
    )
    return Draft(path, "Pascal VOC", [image], per_image=True)


def _box(element: Element) -> DraftBox:
    corners = {name: text(element.findtext(f"bndbox/{name}")) for name in _CORNERS}
    edges = from_corners(list(corners.values()), origin=1)
    return DraftBox(
        text(element.findtext("name")), edges, quote(corners), flag(element.findtext("difficult"))
    )
