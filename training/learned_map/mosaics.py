"""Training images: mosaics of up to four photos, each zoomed, turned, mirrored and exposed at random."""

import cv2
import numpy as np

from detector.scanning import boxes as geometry
from training.learned_map.photos import BOX, CLASS, FACE, IGNORED, LANDMARKS, PERSON, Photo, object_rows
from training.learned_map.store import Store, with_unlabelled_bodies

SIDE = 320
OTHER = 1
"""A class that stands for all but people and faces, in regions where those are not labelled."""

SOURCE_WEIGHTS = {"voc": 1.0, "coco": 1.6, "coco-small": 0.7, "wider": 1.5, "mafa": 0.3, "inria": 0.6}
WITHOUT_PEOPLE = 0.45
"""How often a photo is drawn, by its set, and the factor for one that shows nobody."""

SMALLEST_FACE, SMALLEST_OBJECT = 7, 14
MIRRORED_LANDMARKS = [2, 3, 0, 1, 4, 5, 8, 9, 6, 7]


class Mosaics:
    def __init__(self, store: Store, photos: list[Photo]) -> None:
        self.store, self.photos = store, [with_unlabelled_bodies(photo) for photo in photos]
        peopled = np.array([np.isin(photo.objects[:, CLASS], (PERSON, FACE)).any() for photo in photos])
        weights = np.array([SOURCE_WEIGHTS[photo.source] for photo in photos]) * np.where(
            peopled, 1, WITHOUT_PEOPLE
        )
        self._cumulative = np.cumsum(weights) / weights.sum()

    def draw(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """An RGB image and its objects."""
        image, objects = np.empty((SIDE, SIDE, 3), np.uint8), []
        for left, top, right, bottom in _layout(random):
            photo = self.photos[int(np.searchsorted(self._cumulative, random.random()))]
            image[top:bottom, left:right], rows = view(self.store, photo, right - left, bottom - top, random)
            rows[:, BOX] += (left, top) * 2
            rows[:, LANDMARKS] += (left, top) * 5
            objects.append(rows)
        return image, np.vstack(objects)


def _layout(random: np.random.Generator) -> list[tuple[int, int, int, int]]:
    x, y = (int(cut) for cut in random.integers(int(0.33 * SIDE), int(0.67 * SIDE), 2))
    layouts = (
        [(0, 0, SIDE, SIDE)],
        [(0, 0, x, SIDE), (x, 0, SIDE, SIDE)],
        [(0, 0, SIDE, y), (0, y, SIDE, SIDE)],
        [(0, 0, x, y), (x, 0, SIDE, y), (0, y, x, SIDE), (x, y, SIDE, SIDE)],
    )
    return layouts[random.choice(4, p=(0.3, 0.25, 0.2, 0.25))]


def view(
    store: Store, photo: Photo, width: int, height: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A part of the photo around one of its objects, and the objects that show in it."""
    image, rows = store.image(photo), photo.objects
    extent, size = np.array(image.shape[1::-1], float), np.array([width, height], float)
    real = rows[rows[:, IGNORED] == 0]
    wanted = real[real[:, CLASS] == (FACE if photo.source == "wider" else PERSON)]
    pool = wanted if len(wanted) and random.random() < 0.8 else real
    focus = pool[random.integers(len(pool))] if len(pool) else np.array([0, 0, *extent, 0])
    stretch = np.exp(random.normal(0.08 * (photo.source == "coco-small"), 0.06) * np.array([1, -1]))
    covering = (size / extent / stretch).max()
    zoom = covering * np.exp(random.uniform(-0.25, 0.4))
    if photo.source == "wider" and focus[CLASS] == FACE:
        face = np.exp(random.uniform(np.log(10), np.log(70)))
        zoom = np.clip(face / max(focus[3] - focus[1], 1), 0.75 * covering, max(1.7, covering))
    scale = zoom * stretch
    centre = (focus[:2] + focus[2:4]) / 2 + random.uniform(-0.3, 0.3, 2) * size / scale
    half = size / scale / 2
    centre = np.clip(centre, np.minimum(half, extent - half), np.maximum(half, extent - half))
    turn = np.radians(random.normal(0, 14 if photo.source in ("wider", "mafa") else 5)) * (
        random.random() < 0.3
    )
    mirrored = random.random() < 0.5
    linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * scale
    linear[0] *= -1 if mirrored else 1
    shift = size / 2 - linear @ centre
    moved = _moved(rows, linear, shift, scale, size, mirrored)
    if photo.source in ("wider", "mafa", "inria"):
        moved = np.vstack([moved, object_rows([[0, 0, width, height]], OTHER, True)])
    return exposed(warped(image, linear, shift, (width, height), random), random), moved


def warped(
    image: np.ndarray,
    linear: np.ndarray,
    shift: np.ndarray,
    size: tuple[int, int],
    random: np.random.Generator,
) -> np.ndarray:
    while abs(np.linalg.det(linear)) < 0.2:
        even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        image, linear = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), linear * 2
    matrix = np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5])  # OpenCV counts from pixel centres
    return cv2.warpAffine(image, matrix, size, borderValue=(int(random.integers(256)),) * 3)


def _moved(
    rows: np.ndarray,
    linear: np.ndarray,
    shift: np.ndarray,
    scale: np.ndarray,
    size: np.ndarray,
    mirrored: bool,
) -> np.ndarray:
    rows, sides = rows.copy(), geometry.sizes(rows[:, BOX])
    sides = np.sqrt(sides**2 @ linear.T**2)  # the box around a turned ellipse
    boxes = geometry.around(geometry.centres(rows[:, BOX]) @ linear.T + shift, sides)
    rows[:, BOX] = geometry.clip(boxes, *size)
    points = (rows[:, LANDMARKS].reshape(-1, 2) @ linear.T + shift).reshape(-1, 10)
    rows[:, LANDMARKS] = points[:, MIRRORED_LANDMARKS] if mirrored else points
    visible, is_face = geometry.sizes(rows[:, BOX]), rows[:, CLASS] == FACE
    share = visible.prod(1) / np.maximum(sides.prod(1), 1e-3)
    too_small = visible.max(1) < np.where(is_face, SMALLEST_FACE, SMALLEST_OBJECT)
    rows[too_small | (share < np.where(is_face, 0.45, 0.3)), IGNORED] = 1
    return rows[visible.min(1) > 2]


def exposed(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    saturation = 0 if random.random() < 0.12 else random.uniform(0.6, 1.4)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
    gains = np.exp(random.normal(-0.03, 0.18) + random.normal(0, 0.05 * (saturation > 0), 3))
    if random.random() < 0.04:
        gains *= random.uniform(0.2, 0.6)
    image = cv2.transform(image, (gains[:, None] * mixing).astype(np.float32))
    curve = np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.2)) * 255
    image = cv2.LUT(image, curve.round().astype(np.uint8))
    return cv2.GaussianBlur(image, (5, 5), random.uniform(0.6, 1.4)) if random.random() < 0.06 else image
