"""What goes with YOLO labels: the class names, and the images that `data.yaml` lists for each part."""

from dataclasses import dataclass, field
from pathlib import Path

from detector.base.errors import DetectorError
from detector.io.files import find_images
from detector.io.labels.locating import absolute, children, fold, is_file, is_folder, is_image
from detector.io.labels.parsing import guess_notice, parse_yaml, read_text
from detector.io.labels.parts import is_part, part_named
from detector.io.labels.values import content_lines, fields, identifier, quote, text

YAML_SUFFIXES = (".yaml", ".yml")
_NAME_LISTS = ("classes.txt", "predefined_classes.txt", "labels.txt", "_darknet.labels")
_PART_ORDER = ("train", "validation", "test", "")
_LEVELS_UP = 3  # from labels/train/ or train/labels/ to the set's own folder


@dataclass
class YoloConfig:
    """The class name for each index, and the folders or lists of images as written, each with its part."""

    file: Path
    names: dict[str, str]
    sources: list[tuple[str, str]] = field(default_factory=list)
    base: str = ""
    has_keypoints: bool = False


def is_config(path: Path) -> bool:
    return fold(path.name) in _NAME_LISTS or path.suffix.lower() in (".names", *YAML_SUFFIXES)


def read_config(path: Path, problems: list[str]) -> YoloConfig | None:
    """From `data.yaml` or `classes.txt`. None if a YAML file is about something else."""
    content, guess = read_text(path)
    if guess:
        problems.append(guess_notice(path, guess))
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


def nearest_config(folder: Path, problems: list[str]) -> YoloConfig | None:
    """The one in the labels' folder, or failing that, in a folder above."""
    for holder in [absolute(folder), *absolute(folder).parents][:_LEVELS_UP]:
        files = [path for path in children(holder) if is_config(path) and is_file(path)]
        for path in sorted(
            files, key=lambda path: (path.suffix.lower() not in YAML_SUFFIXES, path.stem != "data")
        ):
            try:
                if config := read_config(path, problems):
                    return config
            except DetectorError as error:
                problems.append(str(error))
    return None


def listed_images(config: YoloConfig, problems: list[str]) -> tuple[dict[Path, str], list[str]]:
    """Each image's part, and why parts are missing. An image that several parts list is in the first."""
    parts: dict[Path, str] = {}
    resolved: dict[str, Path] = {}
    missing_parts = []
    for part, source in config.sources:
        taken = [path for written, path in resolved.items() if written != source]
        path = _resolve(source, config.file.parent, config.base, taken)
        if path is None:
            missing_parts.append(f"{config.file}: the {part} images, {quote(source)}, were not found.")
            continue
        resolved[source] = path
        if is_folder(path):
            images = find_images(path)
        else:
            lines = content_lines(read_text(path)[0])
            images = [image for _, line in lines if (image := _resolve(line, path.parent, "", []))]
            if missing := len(lines) - len(images):
                problems.append(f"{path}: {missing} of the images that it lists were not found; skipped.")
        for image in images:
            parts.setdefault(image, part)
    problems += missing_parts
    return parts, missing_parts


def _resolve(written: str, folder: Path, base: str, taken: list[Path]) -> Path | None:
    """Leading folders are dropped one by one, as Roboflow's `../` and other machines' paths lead nowhere.

    What is left must still be in the part that the path names, and hold none of the paths `taken` by others.
    """
    path = Path(written.replace("\\", "/"))
    steps = [part for part in path.parts if part not in ("..", path.anchor)]
    depth = 3 if is_image(path) else 2
    named = part_named(filter(is_part, steps[-depth:]))
    guesses = [
        guess
        for guess in (absolute(folder.joinpath(*steps[start:])) for start in range(len(steps)))
        if named in ("", part_named(guess.parts[-depth:]))
        and not any(other.is_relative_to(guess) for other in taken)
    ]
    from_base = folder / base.replace("\\", "/") / path
    is_base_there = bool(base) and is_folder(folder / base)
    whole = [guess for guess in guesses if guess == absolute(folder.joinpath(*steps))]
    candidates = [*[from_base] * is_base_there, *whole, from_base, folder / path, *guesses]
    return next((absolute(path) for path in candidates if is_folder(path) or is_file(path)), None)
