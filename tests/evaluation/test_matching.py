import numpy as np
import pytest

from detector.evaluation import matching, mistakes
from detector.evaluation.curves import Curve
from detector.evaluation.matching import match
from detector.evaluation.results import ClassResult, threshold_text
from detector.io.dataset import LabelledImage
from detector.scanning.boxes import covered, iou
from detector.scanning.detections import Detections


def crowded(count, seed=0):
    """Objects of many sizes at an even density, and two rough detections of each."""
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 25 * count**0.5, (count, 2))
    objects = np.hstack([corners, corners + rng.lognormal(3, 0.5, (count, 2)) + 9])
    found = objects.repeat(2, 0) + rng.uniform(-4, 4, (2 * count, 4))
    return found, rng.random(len(found)).round(2), objects


@pytest.mark.parametrize("min_iou", [0.3, 0.5, 0.8])
def test_a_crowded_image_is_matched_as_by_the_plain_rule(min_iou):
    found, scores, objects = crowded(400)
    objects, ignored = objects[:300], objects[300:]
    overlaps, taken = iou(found, objects), np.full(len(found), -1)
    for row in np.argsort(-scores, kind="stable"):
        if overlaps[row].max() >= min_iou:
            taken[row] = overlaps[row].argmax()
            overlaps[:, taken[row]] = 0
    matches = match(found, scores, objects, ignored, min_iou)
    assert np.array_equal(matches.taken, taken)
    assert np.array_equal(matches.excused, (taken < 0) & (covered(found, ignored) >= min_iou).any(1))


def test_the_boxes_compared_grow_in_proportion_to_the_objects(monkeypatch):
    pairs = []

    def counted(a, b):
        pairs[-1] += len(a) * len(b)
        return iou(a, b)

    monkeypatch.setattr(matching, "iou", counted), monkeypatch.setattr(mistakes, "iou", counted)
    for count in (400, 3200):
        found, scores, objects = crowded(count)
        image = LabelledImage("", "", objects, np.full(count, "cell"), np.zeros(count, bool))
        result = ClassResult("cell", 0.5, [image], [Detections(found, scores, np.full(len(found), "cell"))])
        pairs.append(0)
        assert mistakes.misses(result) and mistakes.false_alarms(result)
    assert pairs[1] < 16 * pairs[0]  # all against all would be 64 times


def test_a_difficult_object_excuses_only_a_box_that_fits_it():
    boxes = np.array([[0, 0, 100, 100], [0, 20, 100, 120]], float)
    found = np.array([[40, 40, 50, 50], [0, 2, 100, 100], [0, 1, 100, 100], [0, 19, 100, 120]], float)
    detections = [Detections(found, np.array([0.9, 0.8, 0.7, 0.6]), np.full(4, "cat"))]

    def verdicts(difficult):
        image = LabelledImage("", "", boxes, np.full(2, "cat"), np.array([True, False]), difficult=difficult)
        (matches,) = ClassResult("cat", 0.5, [image], detections).matches
        return matches.taken.tolist(), matches.excused.tolist()

    assert verdicts(np.array([True, False])) == ([-1, -1, -1, 0], [False, True, True, False])
    assert verdicts(None) == ([-1, 0, -1, -1], [True, False, True, True])  # a crowd


@pytest.mark.parametrize(
    ("right", "wrong", "shown"), [(0.9987, 0.5, "0.99"), (0.9987, 0.9981, "0.9987"), (0.57, 0.569, "0.57")]
)
def test_the_best_threshold_as_shown_finds_the_same(right, wrong, shown):
    boxes = np.array([[0, 0, 9, 9], [20, 0, 29, 9]], float)
    curve = Curve([match(boxes, [right, wrong], boxes[:1])])
    assert threshold_text(curve.rounded(curve.best_threshold())) == shown


def test_a_threshold_is_never_shown_as_0_or_1_unless_it_is():
    assert list(map(threshold_text, (0, 0.001, 0.456, 0.997, 1.0))) == [
        "0.00",
        "0.001",
        "0.456",
        "0.997",
        "1.00",
    ]
