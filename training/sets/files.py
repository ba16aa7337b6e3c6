"""Writing a set to disk, and keeping the test photos out of it."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

Annotation = dict[str, Any]
LONGEST_SIDE = 1000
SAME_PHOTO_BITS = 8  # of the hash's 63
EXIF_ORIENTATION = 0x0112


def photos(folder: Path) -> list[Path]:
    """Every JPEG and PNG under the folder, in a stable order."""
    found = sorted(path for path in folder.rglob("*") if path.suffix.lower() in {".jpg", ".jpeg", ".png"})
    if not found:
        raise FileNotFoundError(f"no photos under {folder}")
    return found


def annotation(box: Iterable[float], *, ignore: bool, **fields: Any) -> Annotation:
    """A COCO annotation without its ids, from x, y, width and height."""
    x, y, width, height = (round(float(value), 1) for value in box)
    return {"bbox": [x, y, width, height], "area": round(width * height, 1), "iscrowd": int(ignore), **fields}


def _thumbnail(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        image.draft("L", (64, 64))
        return np.asarray(image.convert("L").resize((32, 32), Image.Resampling.LANCZOS), np.float32)


def _perceptual_hash(thumbnail: np.ndarray) -> np.ndarray:
    low_frequencies = cv2.dct(np.ascontiguousarray(thumbnail))[:8, :8].ravel()[1:]
    return low_frequencies > np.median(low_frequencies)


def without_copies(paths: list[Path], held_out: list[Path]) -> list[Path]:
    """Drop photos that look like a held-out one, even resized, recompressed or mirrored."""
    thumbnails = [_thumbnail(path) for path in held_out]
    hashes = np.array([_perceptual_hash(view) for t in thumbnails for view in (t, t[:, ::-1])])
    kept = []
    for path in paths:
        distances = (hashes != _perceptual_hash(_thumbnail(path))).sum(axis=1)
        if distances.min() <= SAME_PHOTO_BITS:
            print(f"dropped {path}: it looks like {held_out[distances.argmin() // 2]}")
        else:
            kept.append(path)
    return kept


def write_backgrounds(folder: Path, paths: list[Path]) -> None:
    """Copy photos, re-encoding only those that are too large or are not upright RGB or grey JPEG."""
    (folder / "images").mkdir(parents=True)
    for path in paths:
        target = folder / "images" / f"{path.stem}.jpg"
        with Image.open(path) as image:
            plain = image.format == "JPEG" and image.mode in {"RGB", "L"}
            if plain and max(image.size) <= LONGEST_SIDE and image.getexif().get(EXIF_ORIENTATION, 1) == 1:
                shutil.copyfile(path, target)
            else:
                upright = ImageOps.exif_transpose(image).convert("RGB")
                upright.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
                upright.save(target, quality=90)
    print(f"{folder.name}: {len(paths)} images")


def write_annotations(file: Path, label: str, labelled: dict[Path, list[Annotation]]) -> None:
    """Write a COCO file of one class, whose photos lie in a folder named images."""
    images: list[dict[str, Any]] = []
    annotations: list[Annotation] = []
    for image_id, (path, objects) in enumerate(labelled.items(), start=1):
        with Image.open(path) as image:
            width, height = image.size
        images.append({"id": image_id, "file_name": f"images/{path.name}", "width": width, "height": height})
        for entry in objects:
            annotations.append({"id": len(annotations) + 1, "image_id": image_id, "category_id": 1, **entry})
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": label}]}
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(coco, separators=(",", ":")))
    ignored = sum(entry["iscrowd"] for entry in annotations)
    print(f"{file}: {len(images)} images, {len(annotations) - ignored} boxes, {ignored} to ignore")


def write_set(folder: Path, label: str, labelled: dict[Path, list[Annotation]]) -> None:
    """Copy the photos unchanged and write their annotations."""
    (folder / "images").mkdir(parents=True)
    for path in labelled:
        shutil.copyfile(path, folder / "images" / path.name)
    write_annotations(folder / "annotations.json", label, labelled)
