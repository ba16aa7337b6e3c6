"""Finding the label files under a path, and telling their formats by their content."""

from dataclasses import dataclass, field
from pathlib import Path

from detector.base.errors import DetectorError
from detector.io.labels.arrays import read_npz
from detector.io.labels.coco import read_coco
from detector.io.labels.crop_folders import read_crop_folders
from detector.io.labels.draft import Draft
from detector.io.labels.locating import is_image
from detector.io.labels.parsing import parse_json, read_text


@dataclass
class Discovery:
    root: Path
    drafts: list[Draft]
    problems: list[str] = field(default_factory=list)
    within: Path | None = None


def discover(path: Path) -> Discovery:
    if not path.exists():
        raise DetectorError(f"{path} does not exist.")
    root, files = (path, sorted(path.rglob("*"))) if path.is_dir() else (path.parent, [path])
    drafts = [read_npz(file) for file in files if file.suffix == ".npz"]
    documents = [(parse_json(read_text(file)[0], file), file) for file in files if file.suffix == ".json"]
    drafts += filter(None, (read_coco(*document) for document in documents))
    return Discovery(root, drafts or [read_crop_folders(root, list(filter(is_image, files)))])
