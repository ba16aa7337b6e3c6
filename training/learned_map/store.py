"""Packing the photos into one small file, with their labels and the face teacher's.

python -m training.learned_map.store RAW DATA WORK
"""

import io
import json
import sys
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from detector.base.cores import in_order
from detector.scanning import boxes as geometry
from training.learned_map.face_teacher import FaceTeacher, with_faces
from training.learned_map.photos import BOX, Photo, list_photos

STORED_SIDE, OTHER_SIDES = 448, {"fddb": 384, "mafa": 320, "pets": 320, "houses": 384, "imagenet": 384}
QUALITY = 72
STORED_FACE = 36
"""A WIDER photo is stored large enough to keep its median face this high."""

WHOLE_ONE_IN = 8
"""Some WIDER photos keep all their pixels, to show skin and hair from close by."""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._bytes = np.memmap(folder / "photos.bin", np.uint8, "r")
        self.photos = [
            Photo(Path(name), source, np.array(objects, np.float32).reshape(-1, 16), span=tuple(span))
            for name, source, objects, span in json.loads((folder / "photos.json").read_text())
        ]

    def image(self, photo: Photo) -> np.ndarray:
        return _decode(self._file(photo))

    def size(self, photo: Photo) -> tuple[int, int]:
        return Image.open(self._file(photo)).size

    def _file(self, photo: Photo) -> io.BytesIO:
        return io.BytesIO(self._bytes[slice(*photo.span)].tobytes())


def _decode(file: Path | io.BytesIO) -> np.ndarray:
    """As stored, since the sets' labels take no notice of EXIF."""
    return np.array(Image.open(file).convert("RGB"))


def _shrink(photo: Photo) -> np.ndarray:
    """The photo's pixels at the size to store. Its objects are scaled to match."""
    image = _decode(photo.path)
    zoom = OTHER_SIDES.get(photo.source, STORED_SIDE) / max(image.shape)
    if photo.source == "wider" and len(photo.objects):
        face = max(float(np.median(geometry.sizes(photo.objects[:, BOX])[:, 1])), 1)
        zoom = max(zoom, STORED_FACE / face) if zlib.adler32(photo.path.stem.encode()) % WHOLE_ONE_IN else 1
    before = (1, 1) if photo.relative else image.shape[1::-1]
    if zoom < 1:
        image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    photo.objects[:, BOX] *= np.tile(np.divide(image.shape[1::-1], before), 2)
    return image


def pack(photos: Sequence[Photo], work: Path, complete: Callable[[Photo, np.ndarray], np.ndarray]) -> None:
    """`complete` gives a photo's objects, from its stored pixels."""

    def prepare(photo: Photo) -> tuple[Photo, bytes, np.ndarray]:
        image, packed = _shrink(photo), io.BytesIO()
        Image.fromarray(image).save(packed, "webp", quality=QUALITY, method=2)
        return photo, packed.getvalue(), complete(photo, image)

    work.mkdir(parents=True, exist_ok=True)
    index = []
    with (work / "photos.bin").open("wb") as file:
        for photo, packed, objects in in_order(prepare, photos, jobs=None, ahead=16):
            span = file.tell(), file.tell() + file.write(packed)
            index.append([photo.path.name, photo.source, objects.astype(float).round(2).tolist(), span])
    (work / "photos.json").write_text(json.dumps(index))


def main(raw: Path, data: Path, work: Path) -> None:
    cv2.setNumThreads(1)
    teacher = FaceTeacher(raw / "teachers/scrfd_2.5g_kps.onnx")
    pack(list_photos(raw, data), work, lambda photo, image: with_faces(photo, image, teacher))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
