"""Telling a label file's format by its content."""

import math
from pathlib import Path

from detector.base.errors import DetectorError
from detector.io.labels.draft import Draft
from detector.io.labels.formats.arrays import read_npz
from detector.io.labels.formats.box_csv import (
    read_makesense_csv,
    read_results_csv,
    read_tensorflow_csv,
    refuse_incomplete_table,
)
from detector.io.labels.formats.coco import read_coco
from detector.io.labels.formats.createml import read_createml
from detector.io.labels.formats.cvat import read_cvat
from detector.io.labels.formats.dlib import read_dlib
from detector.io.labels.formats.label_studio import read_label_studio, read_label_studio_csv
from detector.io.labels.formats.labelme import read_labelme
from detector.io.labels.formats.open_images import read_open_images
from detector.io.labels.formats.opencv import read_opencv
from detector.io.labels.formats.via import read_via_csv, read_via_json
from detector.io.labels.formats.voc import read_voc
from detector.io.labels.formats.yolo import has_yolo_rows
from detector.io.labels.parsing import parse_json, parse_xml, read_text

LABEL_SUFFIXES = frozenset({".json", ".xml", ".csv", ".tsv", ".txt", ".dat", ".lst", ".info", ".npz"})
FORMAT_NAMES = (
    "COCO, Pascal VOC, YOLO, KITTI, DOTA, Open Images, CreateML, dlib, OpenCV, TensorFlow CSV, LabelMe, "
    "CVAT, VIA, Label Studio, makesense.ai or .npz"
)
_LARGEST_FRACTION = 1.5  # an object may reach past the edge

# Each reader returns None for a file that is not its own.
_JSON_READERS = (read_coco, read_labelme, read_label_studio, read_createml, read_via_json)
_XML_READERS = (read_voc, read_dlib, read_cvat)
_TEXT_READERS = (
    read_via_csv,
    read_label_studio_csv,
    read_open_images,
    read_tensorflow_csv,
    read_makesense_csv,
    read_results_csv,
    read_opencv,
)


def read_label_file(path: Path) -> Draft | str:
    """The file's draft, or else its text, since a YOLO or KITTI file is only told among its neighbours."""
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return read_npz(path)
    content = read_text(path)
    first = content.lstrip()[:1]
    if not first and suffix != ".txt":
        raise DetectorError(f"{path} is empty.")
    if suffix == ".txt" and has_yolo_rows(content):
        return content
    if suffix == ".xml" or first == "<":
        root = parse_xml(content, path)
        drafts = (read(root, path) for read in _XML_READERS)
    elif suffix == ".json" or first in ("{", "["):
        document = parse_json(content, path)
        drafts = (read(document, path) for read in _JSON_READERS)
    else:
        drafts = (read(content, path) for read in _TEXT_READERS)
    draft = next(filter(None, drafts), None)
    if draft:
        _settle_units(draft)
    elif suffix in (".csv", ".tsv"):
        refuse_incomplete_table(content, path)
    return draft or content


def _settle_units(draft: Draft) -> None:
    """Converters put fractions where a format has pixels. No true boxes all lie within the first pixel."""
    boxes = [box for image in draft.images if not image.fractions for box in image.boxes]
    values = [value for box in boxes for value in box.edges if not math.isnan(value)]
    if all(abs(value) <= _LARGEST_FRACTION for value in values) and any(value % 1 for value in values):
        draft.report("its boxes all lie between 0 and 1, so they were read as fractions of the image.")
        for image in draft.images:
            image.fractions = True
