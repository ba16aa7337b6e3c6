"""A slow model labels photos, for a fast one to learn from."""

import itertools
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from detector.base.cores import in_order
from detector.base.errors import DetectorError
from detector.base.progress import Progress
from detector.io.dataset import Dataset, LabelledImage
from detector.io.images import ImageSource, read_image
from detector.io.labels.coco_writing import write_coco
from detector.io.ownership import own_file_test, record_own
from detector.io.results.whole import COCO_DESCRIPTION
from detector.learning.large import keeping_tokens
from detector.model import Detector
from detector.scanning import boxes as geometry

DOUBTFUL = 1 / 3
"""A box from this share of its class's threshold up to the threshold is neither object nor background."""

PART_OF_SURE = 0.7
LEAST_SURE_SHOWN = 5


def label_photos(
    teacher: Detector, photos: Sequence[ImageSource], jobs: int | None, progress: Progress
) -> tuple[Dataset, list[str]]:
    """The photos with the teacher's boxes, and the names of those of which it is least sure."""
    teacher, data, doubts = keeping_tokens(teacher), Dataset(), dict[str, float]()
    thresholds = teacher.thresholds

    def label(item: tuple[int, ImageSource]) -> LabelledImage | str:
        number, source = item
        try:
            pixels = read_image(source)
        except DetectorError as error:
            return f"Skipped: {error}"
        found = teacher.detect(pixels, {name: least * DOUBTFUL for name, least in thresholds.items()})
        sure = found.scores >= np.array([thresholds[name] for name in found.labels.tolist()])
        # A doubtful part of a sure object is no second object, and the fast model should learn that.
        inside = geometry.covered(found.xyxy, found.xyxy[sure]) > PART_OF_SURE
        kept = sure | ~(inside & (found.labels[:, None] == found.labels[sure])).any(1)
        name = str(source) if isinstance(source, str | Path) else f"photo {number}"
        doubts[name] = float(np.minimum(found.scores, 1 - found.scores)[kept].sum()) * (~sure[kept]).any()
        return LabelledImage(
            source, name, found.xyxy[kept], found.labels[kept], ~sure[kept], size=pixels.shape[1::-1]
        )

    with closing(in_order(label, enumerate(photos, 1), jobs)) as outcomes:
        for done, outcome in enumerate(outcomes, 1):
            (data.problems if isinstance(outcome, str) else data.images).append(outcome)  # type: ignore[arg-type]
            progress("Labelling", done, len(photos))
    ranked = sorted((name for name in sorted(doubts) if doubts[name]), key=lambda name: -doubts[name])
    return data, ranked[:LEAST_SURE_SHOWN]


def save_model_labels(data: Dataset, path: Path) -> Path:
    """As COCO. A file that the user wrote or has corrected stays, and these get a number after their name."""
    names = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in itertools.count(1))
    free = next(
        name for name in names if not name.exists() or (name.is_file() and own_file_test()(str(name)))
    )
    write_coco(data, free, COCO_DESCRIPTION)
    record_own(free)
    return free
