"""The images that a `data.yaml` lists for each part."""

from pathlib import Path

from detector.io.files import find_images
from detector.io.labels.formats.yolo_config import YoloConfig
from detector.io.labels.layout.locating import is_file, is_folder
from detector.io.labels.parsing import read_text
from detector.io.labels.parts import is_part, part_named
from detector.io.labels.paths import absolute, is_image
from detector.io.labels.values import content_lines, quote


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
            lines = content_lines(read_text(path))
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
