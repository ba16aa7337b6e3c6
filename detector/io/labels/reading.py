"""Reading a data set, whatever its format."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from detector.base.errors import DetectorError, InvalidValueError
from detector.io.dataset import UNNAMED, Dataset
from detector.io.labels.assembling import assemble
from detector.io.labels.formats.arrays import read_memory
from detector.io.labels.frames import LabelFrame
from detector.io.labels.layout.discovery import Discovery, discover
from detector.io.labels.parts import Purpose

DatasetSource = str | os.PathLike[str] | Dataset | Iterable[Any]


def read_dataset(
    source: DatasetSource,
    *,
    purpose: Purpose = "train",
    label_frame: str | None = None,
    unnamed: str = UNNAMED,
    keep_duplicates: bool = False,
) -> Dataset:
    """Read labels and check them against their images. What had to be mended is in the result's `problems`.

    Args:
        source: a folder or a label file; a Dataset, which is returned as it is; or, in memory,
            `(images, boxes)`, `(images, boxes, labels)`, `(crops, labels)` or a list of
            `(image, boxes, labels)`, with boxes as rows of left, top, right and bottom.
        purpose: what to take from a set that is split into parts: "train", "test" or "all".
        label_frame: what the boxes were drawn on: the "upright" image, its pixels as "stored", or a copy
            of the recorded size that was "resized" since. By default, what the format's own tool shows.
        unnamed: the class of boxes and crops that have no name.
        keep_duplicates: keep a box that is listed twice, as a faithful conversion does.

    Raises:
        DetectorError: if there is not one usable image.
    """
    if isinstance(source, Dataset):
        return source
    if label_frame is not None and label_frame not in list(LabelFrame):
        raise InvalidValueError(f"label_frame is one of {', '.join(LabelFrame)}, not {label_frame!r}.")
    if isinstance(source, str | os.PathLike):
        name, found = os.fspath(source), discover(Path(source))
    else:
        name, found = "The data set", Discovery(Path(), [read_memory(source)], is_on_disk=False)
    dataset = assemble(
        found,
        purpose=purpose,
        frame=LabelFrame(label_frame) if label_frame else None,
        unnamed=unnamed,
        keep_duplicates=keep_duplicates,
    )
    if not (dataset.images or dataset.crops or dataset.negative_crops):
        causes = (dataset.problems or found.problems)[:2]
        raise DetectorError(" ".join([f"{name} has no usable labelled image.", *causes]))
    dataset.problems = list(dict.fromkeys(found.problems + dataset.problems))
    return dataset
