"""Data that is already arrays: crops in a .npz file, and crops or scenes in memory."""

import os
import zipfile
from collections.abc import Iterable, Sequence, Sized
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from detector.base.errors import DetectorError, InvalidValueError
from detector.io.images import ImageSource
from detector.io.labels.draft import Draft, DraftBox, DraftCrop, DraftImage, from_corners
from detector.io.labels.parsing import require_within_size
from detector.io.labels.parts import class_of_folder, part_named

_IN_MEMORY = Path("<memory>")
_ARRAY_NAMES = (("images", "labels"), ("x", "y"), ("crops", "labels"), ("arr_0", "arr_1"))
_MEMORY_FORMS = (
    "(images, boxes), (images, boxes, labels), (crops, labels) or a list of (image, boxes, labels)"
)


def read_npz(path: Path) -> Draft:
    """Crops from `images` and `labels`, or from `x` and `y`, whose names may hold a part: `x_train`."""
    arrays = _load_arrays(path)
    draft = Draft(path, "crops in .npz")
    for name, images in arrays.items():
        words = name.split("_") if part_named([name]) else [name]
        for images_name, labels_name in _ARRAY_NAMES:
            if images_name in words:
                labels = arrays.get("_".join(labels_name if word == images_name else word for word in words))
                draft.crops += _crops(_stack(images, name, path), labels, path, part_named([name]))
    if not draft.crops:
        held = ", ".join(arrays) or "nothing"
        raise DetectorError(
            f"{path} needs an array `images` of crops, and may have `labels`; it holds {held}."
        )
    return draft


def _load_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            require_within_size(path, sum(member.file_size for member in archive.infolist()))
        with np.load(path, allow_pickle=False) as archive:
            return {name.lower(): np.asarray(archive[name]) for name in archive}
    except DetectorError:
        raise
    except Exception as error:  # zipfile, zlib and numpy's header parser each have their own kinds
        raise DetectorError(f"{path} is not a .npz file of plain arrays: {error}") from error


def _stack(images: np.ndarray, name: str, path: Path) -> list[ImageSource]:
    if images.ndim == 4 and images.shape[1] in (1, 3) and images.shape[3] > 4:
        images = np.moveaxis(images, 1, 3)  # channels first, as PyTorch has them
    if images.ndim == 4 and images.shape[3] == 1:
        images = images[..., 0]
    shaped = images.ndim == 3 or (images.ndim == 4 and images.shape[3] in (3, 4))
    if not (shaped and images.size and images.dtype.kind in "biuf" and np.isfinite(images).all()):
        raise DetectorError(
            f"{path}: `{name}` must be finite numbers shaped (n, height, width) or (n, height, width, 3), "
            f"not {images.dtype} shaped {images.shape}."
        )
    low, high = images.min(), images.max()
    if images.dtype.kind in "bf" and low >= 0 and high <= 1:
        images = np.rint(images * 255.0)
    elif low < 0 or high > 255:  # one scale for all, so that the crops stay comparable
        images = np.rint((images.astype(float) - low) * (255 / max(float(high) - float(low), 1e-12)))
    return list(np.ascontiguousarray(images, np.uint8))


def _crops(images: Sequence[ImageSource], labels: Any, path: Path, part: str = "") -> list[DraftCrop]:
    """With two values, 1 marks an object and 0 or -1 none. Other numbers, and strings, name classes."""
    labels = np.ones(len(images), int) if labels is None else np.asarray(labels)
    if labels.size != len(images) or labels.dtype.kind not in "biufUS":
        raise InvalidValueError(
            f"{path}: {len(images)} crops need as many labels, not {labels.dtype} shaped {labels.shape}."
        )
    values = labels.ravel().tolist()
    names: dict[Any, str | None]
    if labels.dtype.kind in "US":
        names = {value: class_of_folder(os.fsdecode(value)) for value in set(values)}
    elif set(values) <= {0, 1} or set(values) <= {-1, 1}:
        names = {1: "", 0: None, -1: None}
    else:
        names = {value: None if value < 0 else f"{value:g}" for value in set(values)}
    return [DraftCrop(image, names.get(value), part) for image, value in zip(images, values, strict=True)]


def read_memory(data: Any) -> Draft:
    """Boxes are rows of left, top, right and bottom. Labels are a name for each box, or one for all."""
    draft = Draft(_IN_MEMORY, "in memory")
    if not isinstance(data, Iterable) or isinstance(data, bytes | dict):
        raise InvalidValueError(f"A data set is a path, {_MEMORY_FORMS}; not {type(data).__name__}.")
    examples = data
    if isinstance(data, tuple) and len(data) in (2, 3) and _is_column(data[0]):
        images, *columns = data
        columns[1:] = [
            [labels] * len(images) if isinstance(labels, str) else labels for labels in columns[1:]
        ]
        if not all(isinstance(column, Sized) and len(column) == len(images) for column in (images, *columns)):
            raise InvalidValueError("The images, boxes and labels need one entry for each image.")
        if len(columns) == 1 and all(np.isscalar(label) for label in columns[0]):
            crops = _stack(images, "crops", _IN_MEMORY) if isinstance(images, np.ndarray) else images
            draft.crops = _crops([_source(crop) for crop in crops], columns[0], _IN_MEMORY)
            return draft
        examples = zip(images, *columns, strict=True)
    for index, example in enumerate(examples):
        if not isinstance(example, tuple | list) or len(example) not in (2, 3):
            raise InvalidValueError(
                f"A data set in memory is {_MEMORY_FORMS}; entry {index} is none of them."
            )
        draft.images.append(_scene(f"image {index}", *example))
    return draft


def _is_column(value: object) -> bool:
    """Whether this is a column of images, as against one (image, boxes)."""
    if isinstance(value, tuple) and len(value) in (2, 3):
        second = value[1]
        return not (isinstance(second, list | tuple) or np.shape(second)[1:] == (4,))
    return isinstance(value, Sized) and not isinstance(value, str | bytes)


def _source(image: object) -> ImageSource:
    if isinstance(image, str | os.PathLike):
        return Path(image)
    if isinstance(image, bytes | Image.Image | np.ndarray):
        return image
    raise InvalidValueError(f"An image is a path, a Pillow image or an array, not {type(image).__name__}.")


def _scene(name: str, image: object, boxes: Any, labels: Any = "") -> DraftImage:
    try:
        rows = np.array(boxes, float, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InvalidValueError(f"The boxes of {name} are not rows of four numbers.") from error
    if rows.size and rows.shape[1:] != (4,):
        raise InvalidValueError(f"The boxes of {name} have the shape {rows.shape}, not (n, 4).")
    rows = rows.reshape(-1, 4)
    names = [labels] * len(rows) if np.isscalar(labels) else list(labels)
    if len(names) != len(rows):
        raise InvalidValueError(f"There are {len(rows)} boxes but {len(names)} labels for {name}.")
    pairs = zip(names, rows.tolist(), strict=True)
    drafted = [DraftBox(str(label), from_corners(row), str(row)) for label, row in pairs]
    return DraftImage([name], drafted, source=_source(image))
