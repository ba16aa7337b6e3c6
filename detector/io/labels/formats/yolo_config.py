"""Reading `data.yaml` and `classes.txt`, which go with YOLO labels."""

from dataclasses import dataclass, field
from pathlib import Path

from detector.io.labels.parsing import parse_yaml, read_text
from detector.io.labels.parts import is_part, part_named
from detector.io.labels.paths import fold
from detector.io.labels.values import fields, identifier, text

YAML_SUFFIXES = (".yaml", ".yml")
_NAME_LISTS = ("classes.txt", "predefined_classes.txt", "labels.txt", "_darknet.labels")
_PART_ORDER = ("train", "validation", "test", "")


@dataclass
class YoloConfig:
    """The class name for each index, and the folders or lists of images as written, each with its part."""

    file: Path
    names: dict[str, str]
    sources: list[tuple[str, str]] = field(default_factory=list)
    base: str = ""
    has_keypoints: bool = False

    @property
    def is_yaml(self) -> bool:
        return self.file.suffix.lower() in YAML_SUFFIXES


def is_config(path: Path) -> bool:
    return fold(path.name) in _NAME_LISTS or path.suffix.lower() in (".names", *YAML_SUFFIXES)


def read_config(path: Path) -> YoloConfig | None:
    """From `data.yaml` or `classes.txt`. None if a YAML file is about something else."""
    content = read_text(path)
    if path.suffix.lower() not in YAML_SUFFIXES:
        return YoloConfig(path, _indexed(content.strip().split("\n")))
    document = fields(parse_yaml(content, path))
    if not {"names", "nc"} & set(document):
        return None
    sources = [
        (part_named([key]), text(source))
        for key in sorted(filter(is_part, document), key=lambda key: _PART_ORDER.index(part_named([key])))
        for source in (document[key] if isinstance(document.get(key), list) else [document.get(key)])
        if text(source)
    ]
    names = _indexed(document.get("names"))
    return YoloConfig(path, names, sources, text(document.get("path")), "kpt_shape" in document)


def _indexed(names: object) -> dict[str, str]:
    if isinstance(names, dict):
        return {identifier(index): text(name) for index, name in names.items()}
    listed = names if isinstance(names, list) else text(names).split(",")
    return {str(index): text(name) for index, name in enumerate(listed) if text(name)}
