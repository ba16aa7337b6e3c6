"""The large model's figures: python -m benchmarks.words DATA VOC [names|peer|calibration|training|times]...

DATA is as for benchmarks.classes, and VOC is the folder VOC2007 of its trainval part. Tokens are kept on
disk, as in training, so a second run is quick.
"""

import argparse
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

import detector
from benchmarks.classes import TWENTY, score
from detector.base.cores import use_cores
from detector.evaluation.curves import Curve
from detector.evaluation.matching import match
from detector.evaluation.results import ClassResult
from detector.features.network import large
from detector.io.labels.reading import read_dataset
from detector.learning.calibration import fit_logistic
from detector.learning.large import keeping_tokens
from detector.model import Detector
from detector.scanning.boxes import around
from detector.scanning.candidates import Candidates
from detector.scanning.detections import Detections
from detector.scanning.proposers.names import EVEN_LOGIT, LOGITS_PER_SCORE
from detector.scanning.suppression import Claims, Suppression
from detector.words import CALIBRATION, LOWEST_SCORE, PROMPT, THRESHOLD
from training import pages

CALIBRATION_PHOTOS, TIMED_PHOTOS = 60, 3
VOC_WORDS = {"diningtable": "dining table", "pottedplant": "potted plant", "tvmonitor": "tv monitor"}
Rows = list[tuple[str, str]]


def by_name(labels: list[str]) -> Detector:
    """Always the large model, even for a class that a shipped model has."""
    return detector.from_words({label: VOC_WORDS.get(label, label) for label in labels})


def tested(model: Detector, folder: Path) -> float:
    figures = score(keeping_tokens(model), folder / "test/annotations.json")
    return float(np.mean([own["ap"] for own in figures.values()]))


def in_transformers(labels: list[str]) -> Callable[[np.ndarray], Detections]:
    """The publisher's code, with the same prompts and the same suppression."""
    import torch
    import transformers

    torch.set_num_threads(1)
    processor = transformers.OwlViTProcessor.from_pretrained(large.HUB_NAME)
    network = transformers.OwlViTForObjectDetection.from_pretrained(large.HUB_NAME)

    def detect(photo: np.ndarray) -> Detections:
        with torch.no_grad():
            given = processor(text=[list(map(PROMPT.format, labels))], images=photo, return_tensors="pt")
            out, size = network(**given), photo.shape[1::-1]
        boxes = around(*np.split(out.pred_boxes[0].numpy() * np.tile(size, 2), 2, axis=1))
        found = Candidates.of(boxes, (out.logits[0].numpy() - EVEN_LOGIT) / LOGITS_PER_SCORE)
        kept = Suppression()(Claims.of(found, len(labels), LOWEST_SCORE, size), size)
        return Detections(kept.boxes, CALIBRATION(kept.scores), np.array(labels)[kept.classes])

    return detect


def peer(data: Path, voc: Path) -> Rows:
    test = read_dataset(data / "aquarium/test/annotations.json")
    detect = in_transformers(labels := list(test.counts()))
    found = [detect(image.read()) for image in test.images]
    reached = np.mean(
        [
            ClassResult(label, 0, test.images, [d[d.labels == label] for d in found]).figures["ap"]
            for label in labels
        ]
    )
    return [("aquarium, by name alone, in transformers", f"{reached:.3f}")]


def names(data: Path, voc: Path) -> Rows:
    rows = []
    for name in ("aquarium", "raccoon"):
        model = by_name(list(read_dataset(data / name / "train/annotations.json").counts()))
        rows.append((f"{name}, by name alone", f"{tested(model, data / name):.3f}"))
    fast = detector.train(data / "raccoon/train/images", find="raccoon")
    return [
        *rows,
        ("raccoon, the fast model from 100 photos and the name", f"{tested(fast, data / 'raccoon'):.3f}"),
    ]


def calibration(data: Path, voc: Path) -> Rows:
    """On the first photos of VOC, each searched for all its twenty names."""
    photos = read_dataset(voc, purpose="all")
    labels, images = list(photos.counts()), photos.images[:CALIBRATION_PHOTOS]
    found = keeping_tokens(by_name(labels)).detect_many((image.source for image in images), threshold=0)
    present, absent = [], []
    for image, detections in zip(images, found, strict=True):
        for label in labels:
            own = detections[detections.labels == label]
            scores = (np.log(own.scores / (1 - own.scores)) - CALIBRATION.offset) / CALIBRATION.slope
            if label in image.labels:
                present.append(match(own.xyxy, scores, image.objects(label), image.ignored_boxes(label)))
            else:
                absent.append(own.scores.max(initial=0) >= THRESHOLD)
    fitted = fit_logistic(present)
    least = (np.log(THRESHOLD / (1 - THRESHOLD)) - CALIBRATION.offset) / CALIBRATION.slope
    return [
        ("the curve that fits them: slope and offset", f"{fitted.slope:.1f}, {fitted.offset:.1f}"),
        (
            "precision and recall where the thing is present",
            "{:.2f}, {:.2f}".format(*Curve(present).precision_recall_at(least)),
        ),
        ("photos without the thing that get a detection", f"{np.mean(absent):.1%}"),
    ]


def training(data: Path, voc: Path) -> Rows:
    rows, reached = [], []
    for name in TWENTY:
        model = detector.train(data / name / "train/twenty.json", map="large")
        reached.append(tested(model, data / name))
        chosen = "" if model.describe()["classes"][0]["map"] == "large" else " (the fast model was chosen)"
        rows.append((name, f"{reached[-1]:.3f}{chosen}"))
    return [*rows, ("mean", f"{np.mean(reached):.3f}")]


def times(data: Path, voc: Path) -> Rows:
    """Processor time on one thread, each the best of three turns."""
    twenty = read_dataset(data / "aquarium/train/twenty.json")
    labels, photos = list(twenty.counts()), [image.read() for image in twenty.images[:TIMED_PHOTOS]]
    theirs = in_transformers(labels)
    few, many = by_name(labels), by_name([*labels, *read_dataset(voc, purpose="all").counts()])

    def seconds(*works: Callable[[], object]) -> np.ndarray:
        return np.min(
            [[timeit.timeit(work, timer=time.process_time, number=1) for work in works] for _ in range(3)], 0
        )

    with use_cores(1):
        spent = [seconds(lambda p=p: few.detect(p), lambda p=p: theirs(p)) for p in photos]  # type: ignore[misc]
        square = cv2.resize(photos[0], (768, 768))
        squares = seconds(lambda: few.detect(square), lambda: theirs(square))
        kept = [keeping_tokens(model) for model in (few, many)]
        fewer, more = seconds(*(lambda m=m: [m.detect(p) for p in photos] for m in kept))
    ours, others = np.sum(spent, 0)
    (again,) = seconds(lambda: detector.train(twenty, map="large"))
    return [
        ("an aquarium photo, as a share of transformers' time", f"{ours / others:.2f}"),
        ("a square photo, likewise", f"{squares[0] / squares[1]:.2f}"),
        ("each further name", f"{(more - fewer) / (len(many.labels) - len(labels)) / ours:.2%} more"),
        ("training on aquarium again, with the tokens kept", f"{again:.0f} processor seconds"),
    ]


def main() -> None:
    parts = {part.__name__: part for part in (names, peer, calibration, training, times)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("voc", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--write", action="store_true", help="rewrite the tables in the docs")
    options = parser.parse_intermixed_args()
    for name in options.parts or parts:
        header = ("", "AP" if name in ("names", "peer", "training") else "result")
        table = pages.table(header, parts[name](options.data, options.voc))
        pages.publish("docs/words.md", f"benchmarks.words {name}", table, options.write)


if __name__ == "__main__":
    main()
