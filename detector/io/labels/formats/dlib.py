"""Reading the XML of dlib's imglab, whose boxes are on the pixels as stored."""

from pathlib import Path
from xml.etree.ElementTree import Element

from detector.io.labels.draft import Draft, DraftBox, DraftImage, from_corner_and_size, recorded_size
from detector.io.labels.values import flag, quote, text


def read_dlib(root: Element, path: Path) -> Draft | None:
    if root.tag != "dataset" or root.find("images") is None:
        return None
    images = [
        DraftImage(
            [text(image.get("file"))],
            [_box(box) for box in image.findall("box")],
            size=recorded_size(image.get("width"), image.get("height")),
            stored_frame=True,
        )
        for image in root.findall("images/image")
    ]
    return Draft(path, "dlib XML", images)


def _box(box: Element) -> DraftBox:
    edges = from_corner_and_size([box.get(name) for name in ("left", "top", "width", "height")])
    return DraftBox(text(box.findtext("label")), edges, quote(box.attrib), flag(box.get("ignore")))
