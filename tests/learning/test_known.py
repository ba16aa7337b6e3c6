"""Classes that a shipped model knows by name."""

import cv2
import numpy as np
import pytest
import shapes
import skimage.data

import detector
from detector.scanning.boxes import iou

pytestmark = pytest.mark.usefixtures("quick_training")
HEAD = skimage.data.astronaut()[48:178, 177:272]


def with_a_head(seed):
    """A ring, and one person's head in the place of a second ring."""
    image, boxes, _ = shapes.scene(seed, heights=(50, 70), aspect=0.75)
    left, top, right, bottom = boxes[1].astype(int)
    image[top:bottom, left:right] = cv2.resize(
        HEAD, (right - left, bottom - top), interpolation=cv2.INTER_AREA
    )
    return image, boxes, ["ring", "Faces"]


@pytest.mark.filterwarnings("ignore::detector.DetectorWarning")
@pytest.mark.parametrize("count", [3, 9])
def test_a_known_name_finds_objects_unlike_the_labelled_ones(count, tmp_path):
    scenes = [with_a_head(seed) for seed in range(count)]
    detector.train(scenes).save(tmp_path / "model")
    model = detector.load(tmp_path / "model")
    assert "shipped model face" in model.training["advice"][0]
    assert len(model.training["held_out"]) == 2 * (count > 8)
    image, boxes, labels = with_a_head(100)
    for box, label in zip(boxes, labels, strict=True):
        assert iou(box[None], model.detect(image, 0, labels=label).xyxy)[0, 0] > 0.6
    profile = cv2.resize(skimage.data.camera()[40:300, 100:400], None, fx=0.55, fy=0.55)
    expected = detector.load("face").detect(profile).xyxy
    assert iou(expected, model.detect(profile, labels="Faces").xyxy).max() > 0.5


def test_a_name_that_means_something_else_changes_nothing():
    scenes = shapes.scenes(8)
    named = detector.train([(image, boxes, ["dog"] * len(boxes)) for image, boxes, _ in scenes])
    image = shapes.scene(100)[0]
    np.testing.assert_array_equal(
        named.detect(image, 0).scores, detector.train(scenes).detect(image, 0).scores
    )


def test_a_chosen_map_learns_from_the_labels_alone():
    model = detector.train([with_a_head(seed) for seed in range(3)], map="learned")
    assert len(model._components) == 1
