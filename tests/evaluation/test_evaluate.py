import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from squares import SquareFinder, save, scene

import detector
from detector import DetectorError
from detector.evaluation.mistakes import UNLABELLED, false_alarms, misses
from detector.evaluation.results import ClassResult
from detector.io.dataset import Dataset, LabelledImage
from detector.io.images import read_image
from detector.io.labels.coco_writing import write_coco
from detector.io.near_duplicates import fingerprint
from detector.scanning.detections import Detections


def random_result(seed, folder):
    """Overlapping objects, crowds, near misses, repeats and equal scores."""
    rng = np.random.default_rng(seed)
    images, found = [], []
    for _ in range(25):
        count = rng.integers(0, 7)
        corners = rng.uniform(0, 100, (count, 2))
        boxes = np.hstack([corners, corners + rng.uniform(20, 50, (count, 2))]).round(2)
        labels, crowds = np.full(count, "cat"), rng.random(count) < 0.2
        images.append(LabelledImage(folder / "a.png", "", boxes, labels, crowds, size=(150, 150)))
        guesses = np.vstack([boxes.repeat(rng.integers(0, 3, count), 0), [[60, 60, 90, 90]]])
        guesses += rng.uniform(-7, 7, guesses.shape)
        scores = rng.random(len(guesses)).round(2)
        found.append(Detections.merge([Detections(guesses, scores, np.full(len(scores), "cat"))]))
    return ClassResult("cat", 0.5, images, found)


@pytest.mark.parametrize("seed", range(5))
def test_ap_equals_pycocotools(seed, tmp_path):
    result = random_result(seed, tmp_path)
    write_coco(Dataset(result.images), tmp_path / "truth.json")
    truth = COCO(tmp_path / "truth.json")
    detections = [
        {"image_id": number, "category_id": 1, "bbox": [x, y, right - x, bottom - y], "score": score}
        for number, found in enumerate(result.found, 1)
        for (x, y, right, bottom), score in zip(found.xyxy.tolist(), found.scores.tolist(), strict=True)
    ]
    peer = COCOeval(truth, truth.loadRes(detections), "bbox")
    peer.evaluate(), peer.accumulate(), peer.summarize()
    assert 0.1 < peer.stats[1] < 0.9
    assert [result.figures["coco_ap"], result.figures["coco_ap50"]] == pytest.approx(peer.stats[:2], abs=1e-9)
    assert result.figures["ap"] == pytest.approx(peer.stats[1], abs=0.02)


def box(x, y, side=16):
    return [x, y, x + side, y + side]


SCENES = [
    (scene(red=[(4, 4, 16), (40, 4, 16)], green=[(4, 40, 16)]), [box(4, 4), box(4, 40)], ["red", "green"]),
    (scene(red=[(4, 4, 16)], brightness=102), [box(4, 4), box(60, 30)], ["red", "red"]),
]


def test_figures_of_a_model_whose_mistakes_are_known():
    evaluation = detector.evaluate(SquareFinder(), SCENES)
    red = evaluation.classes["red"]
    assert red["ap"] == pytest.approx(2 / 3 * 2 / 3)
    assert evaluation.ap == pytest.approx((4 / 9 + 1) / 2)
    assert [red[key] for key in ("objects", "misses", "false_alarms", "precision")] == [3, 2, 1, 0.5]
    assert (red["count_error"], red["count_bias"]) == (1.5, -0.5)
    assert json.dumps(evaluation.metrics()) == json.dumps(
        detector.evaluate(SquareFinder(), SCENES, jobs=1).metrics()
    )


def test_options_choose_the_class_the_threshold_and_the_sizes():
    evaluation = detector.evaluate(SquareFinder(), SCENES, labels="RED", threshold=0.3)
    assert [(label, figures["misses"]) for label, figures in evaluation.classes.items()] == [("red", 1)]
    evaluation = detector.evaluate(SquareFinder(), SCENES, min_size=20)
    assert evaluation.ap == 0
    assert "leave out 4 of the objects" in evaluation.notes[0]


def test_classes_are_paired_across_names_only_where_one_has_none_or_the_user_says_so():
    pixels, boxes = scene(red=[(4, 4, 16)]), [box(4, 4)]
    model = SquareFinder()
    assert detector.evaluate(model, [(pixels, boxes)], labels=["red"]).ap == 1
    model.labels = ("red",)
    assert detector.evaluate(model, [(pixels, boxes)]).ap == 1
    assert detector.evaluate(model, [(pixels, boxes, "brick")], labels=["brick"]).ap == 1
    with pytest.raises(DetectorError, match=r"finds red, but not the data set's brick.*--label"):
        detector.evaluate(model, [(pixels, boxes, "brick")])
    with pytest.raises(DetectorError, match="no class 'blue'; it has green, red"):
        detector.evaluate(model, SCENES, labels=["blue"])


def test_unreadable_and_partly_labelled_images_are_left_out(tmp_path):
    truth = np.array([box(8, 8)], float), np.array(["red"]), np.zeros(1, bool)
    images = [
        LabelledImage(save(tmp_path / "a.png"), "a", *truth),
        LabelledImage(tmp_path / "gone.png", "gone", *truth),
        LabelledImage(SCENES[0][0], "unfinished", *truth, partial=True),
    ]
    evaluation = detector.evaluate(SquareFinder(), Dataset(images), labels=["red"])
    assert (evaluation.images, evaluation.ap, len(evaluation.notes)) == (1, 1, 2)


def test_crops_are_refused():
    with pytest.raises(DetectorError, match="only crops"):
        detector.evaluate(SquareFinder(), ([scene()], [1]))


def test_each_mistake_has_its_cause():
    objects = np.array([box(0, 0), box(30, 0), box(60, 0), box(90, 0), box(0, 50, 60)], float)
    image = LabelledImage(
        scene(), "a", objects, np.array(["cat", "cat", "dog", "cat", "cat"]), np.zeros(5, bool)
    )
    guesses = np.array(
        [box(0, 0), box(1, 0), box(38, 0), box(60, 0), box(200, 0), box(5, 55), box(90, 0)], float
    )
    found = Detections(guesses, np.array([0.99, 0.9, 0.8, 0.7, 0.6, 0.55, 0.1]), np.full(7, "cat"))
    result = ClassResult("cat", 0.5, [image], [found])
    poor_fit = "the box fits poorly (IoU 0.33)"
    expected = [
        "a second box on one object",
        poor_fit,
        "labelled as dog",
        UNLABELLED,
        "a part of a labelled object",
    ]
    assert [mistake.cause for mistake in false_alarms(result)] == expected
    assert [mistake.cause for mistake in misses(result)] == [
        poor_fit,
        "not found at any threshold",
        "found, but below the threshold",
    ]


def test_an_object_that_is_found_under_another_class_says_so():
    image = scene(red=[(4, 4, 16), (40, 4, 16)])
    boxes, labels = [box(4, 4), box(40, 4), box(40, 4)], ["green", "green", "red"]
    (green,) = detector.evaluate(SquareFinder(), [(image, boxes, labels)], labels="green").results
    assert [(miss.xyxy[0], miss.cause) for miss in misses(green)] == [
        (40, "not found at any threshold"),  # the red box there is right
        (4, "found as red"),
    ]


def test_a_models_own_training_images_are_noticed():
    photos = [read_image(path) for path in sorted(Path(__file__).parents[2].glob("data/samples/*.jpg"))]
    model = SquareFinder()
    model.training = {"fingerprints": [fingerprint(photo[::2, ::2]) for photo in photos[:1]]}
    data = [(photo, [box(4, 4)] * 2, ["red", "green"]) for photo in photos]
    assert "trained on 1 of these 4 images" in detector.evaluate(model, data).notes[0]
    assert detector.evaluate(model, data[1:]).notes == []
