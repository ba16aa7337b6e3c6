"""Reading Pascal VOC: an XML file for each image, whose corners count from 1."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from detector.io.labels.draft import (
    IGNORE_ATTRIBUTES,
    Draft,
    DraftBox,
    DraftImage,
    around_turned,
    from_centre_and_size,
    from_corners,
    recorded_size,
)
from detector.io.labels.paths import own_references
from detector.io.labels.values import flag, number, quote, text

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
    """CVAT adds attributes, with a rotation in degrees. roLabelImg has a box of its own, in radians."""
    attributes = {
        text(attribute.findtext("name")).lower(): attribute.findtext("value")
        for attribute in element.findall("attributes/attribute")
    }
    if element.find("robndbox") is not None:
        values = {
            name: text(element.findtext(f"robndbox/{name}")) for name in ("cx", "cy", "w", "h", "angle")
        }
        *box, angle = values.values()
        edges = around_turned(from_centre_and_size(box), math.degrees(number(angle or 0)))
    else:
        values = {name: text(element.findtext(f"bndbox/{name}")) for name in _CORNERS}
        degrees = number(text(attributes.get("rotation")) or 0)
        edges = around_turned(from_corners(list(values.values()), origin=1), degrees)
    is_ignored = any(flag(attributes.get(name)) for name in IGNORE_ATTRIBUTES)
    is_difficult = flag(element.findtext("difficult"))
    return DraftBox(text(element.findtext("name")), edges, quote(values), is_ignored, is_difficult)
