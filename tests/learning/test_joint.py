import dataclasses
import warnings
from unittest import mock

import cv2
import networks
import numpy as np
import pytest
import shapes

import detector
from detector.learning import trainer
from detector.learning.joint import choices, sizing
from detector.learning.joint.maps import learned_map
from detector.learning.joint.plan import JointPlan
from detector.learning.joint.views import Viewer, _warped
from detector.learning.scenes import Scene
from detector.scanning.boxes import iou

BOTH = ("ring", "cross")


def assert_best_are_right(model, scenes, **options):
    for image, boxes, labels in scenes:
        best = model.detect(image, threshold=0, **options)[: len(boxes)]
        overlaps = iou(boxes, best.xyxy)
        assert (overlaps.max(1) > 0.6).all()
        assert best.labels[overlaps.argmax(1)].tolist() == labels


def test_the_real_default_plan_learns_all_classes_in_one_component(joint_model, tmp_path):
    joint_model.save(tmp_path / "model")
    model = detector.load(tmp_path / "model")
    assert model.fingerprint == joint_model.fingerprint and len(model._components) == 1
    assert {(kind["map"], kind["stages"][0]["classifier"]) for kind in model.describe()["classes"]} == {
        ("learned", "shared-kernel")
    }
    assert [figures["objects"] for figures in model.training["held_out"].values()] == [10, 10]
    for image, boxes, labels in shapes.scenes(6, first_seed=100, labels=BOTH):
        found = model.detect(image)
        assert sorted(found.labels) == sorted(labels) and (iou(boxes, found.xyxy).max(1) > 0.75).all()


def test_a_copy_at_four_times_the_resolution_gives_the_same_objects_and_a_warning(joint_model):
    image = shapes.scene(100, labels=BOTH)[0]
    with warnings.catch_warnings(action="error"):
        usual = joint_model.detect(image)
    with pytest.warns(detector.DetectorWarning, match="much larger.*--min-size"):
        large = joint_model.detect(cv2.resize(image, None, fx=4, fy=4))
    assert sorted(large.labels) == sorted(usual.labels)
    assert (iou(usual.xyxy * 4, large.xyxy).max(1) > 0.9).all()


def test_size_limits_override_the_sizes_of_training(joint_model):
    image, boxes, labels = shapes.scene(100, labels=BOTH)
    wide = np.pad(image, [(0, 500), (0, 500), (0, 0)], constant_values=80)
    assert_best_are_right(joint_model, [(wide, boxes, labels)], min_size=20, max_size=60)


@pytest.mark.parametrize(
    ("height_of", "relative"), [(lambda side: 40, False), (lambda side: side / 10, True)]
)
def test_sizes_are_relative_or_in_pixels_as_the_data_says(height_of, relative):
    scenes = [Scene("", side, side, np.array([[0, 0, 30, height_of(side)]])) for side in range(300, 900, 50)]
    sizes = sizing.choose_sizes(scenes, JointPlan())
    low, high = sizes.for_image(3000, 3000)
    assert sizes.relative == relative and low < height_of(3000) < high < 4 * low


def test_exhaustive_scanning_finds_the_same_objects(joint_model):
    assert_best_are_right(joint_model, shapes.scenes(2, first_seed=100, labels=BOTH), exhaustive=True)


@pytest.mark.parametrize("classifier", ["svm:C=1", "vcc:members=3:C=1", "acc:members=3:C=1"])
def test_any_estimator_can_score_the_candidates(quick_training, classifier):
    model = detector.train(shapes.scenes(10, labels=BOTH), classifier=classifier)
    (component,) = model._components
    assert len(component.decisions.members) == 2 and component.refiner.any()
    alone = detector.Detector([dataclasses.replace(component, linear_share=0)])
    assert_best_are_right(alone, shapes.scenes(3, first_seed=100, labels=BOTH))


def test_gradient_cells_and_a_hub_network_can_be_joined(quick_training, tmp_path):
    spec = f"network:model={networks.write_resnet(tmp_path / 'tiny')}:depth=2"
    detector.train(shapes.scenes(10), map="learned+cells", features=spec).save(tmp_path / "model")
    model = detector.load(tmp_path / "model")
    assert model.describe()["classes"][0]["map"] == "learned+cells+network"
    assert_best_are_right(model, shapes.scenes(3, first_seed=100))


def test_many_classes_share_linear_machines_and_stay_apart(quick_training, monkeypatch):
    monkeypatch.setattr("detector.learning.joint.proposals.MOST_SCORERS", 1)
    model = detector.train(shapes.scenes(10, labels=BOTH))
    assert model._components[0].proposer.scorers.shape[1] == 1
    assert_best_are_right(model, shapes.scenes(3, first_seed=100, labels=BOTH))


def test_one_image_is_enough_to_train_and_a_rare_class_survives(quick_training):
    one = shapes.scenes(1)
    assert_best_are_right(detector.train(one), one)
    rare = shapes.scenes(1, first_seed=50, labels=BOTH)
    assert_best_are_right(detector.train(shapes.scenes(9) + rare), rare)


@pytest.mark.parametrize("number", range(6))
def test_boxes_follow_their_objects_through_a_view(number):
    image = np.full((90, 140, 3), 128, np.uint8)
    y, x = np.mgrid[:90, :140] + 0.5
    image[((x - 60) / 20) ** 2 + ((y - 42) / 11) ** 2 <= 1] = 255
    scene = Scene(image, 140, 90, objects=np.array([[40.0, 31, 80, 53]]), classes=np.array([0]))
    turn = cv2.getRotationMatrix2D((0, 0), 50 * number, 1)[:, :2] * ((-1) ** number, 1)
    pixels, moved = _warped(scene, image, 0.4 + 0.3 * number, turn, np.random.default_rng(0))
    rows, columns = np.nonzero(pixels[..., 0] > 191)
    np.testing.assert_allclose(
        moved.objects[0], [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1.2
    )


def test_a_view_is_not_computed_again(monkeypatch):
    image, boxes, _ = shapes.scene(7)
    scene, plan = Scene(image, *image.shape[1::-1], boxes, classes=np.zeros(2, int)), JointPlan()
    sizes = sizing.choose_sizes([scene], plan)
    viewer = Viewer([learned_map()], sizes, sizing.choose_scales([scene], sizes, plan)[0], plan)
    first = viewer.view(scene, 3, 0)
    monkeypatch.setattr(learned_map(), "grids", None)
    assert (
        viewer.view(dataclasses.replace(scene, source=image.copy()), 3, 0).frames[0].grids[0]
        is first.frames[0].grids[0]
    )


@pytest.mark.parametrize(("cells", "turns"), [(0.9, 0.7), (0.72, 0.9), (0.6, 0.6)])
def test_validation_chooses_cells_and_advises_turns_only_for_a_clear_gain(monkeypatch, cells, turns):
    def learn(scenes, labels, maps, plan, report):
        calls.append(len(scenes))
        return [part.name for part in maps], {
            "a": {"ap": cells if len(maps) > 1 else turns if plan.rotate > 90 else 0.7}
        }

    calls = []
    monkeypatch.setattr(choices, "learn", learn)
    monkeypatch.setattr(choices, "_verdicts", {})
    scenes = [Scene(np.zeros((4, 4, 3), np.uint8), 4, 4, np.ones((2, 4)))] * 30
    for count in (25, 30):
        maps, _, verdict = choices.learn_with_choices(
            scenes[:count], ["a"], [learned_map()], JointPlan(), print
        )
        assert maps == (["learned", "cells"] if cells == 0.9 else ["learned"])
        assert verdict.turns == pytest.approx(0.2 if turns == 0.9 else 0)
    assert calls == [20, 20, 20, 25, 30]


def test_the_length_of_a_run_is_announced_before_any_work():
    class AnnouncedError(Exception):
        pass

    def estimate(count, **options):
        def announce(seconds):
            raise AnnouncedError(seconds)

        with pytest.raises(AnnouncedError) as stop:
            detector.train(shapes.scenes(1) * count, announce=announce, progress=pytest.fail, **options)
        return stop.value.args[0]

    with mock.patch("timeit.repeat", return_value=[0.003]):
        assert 0 < estimate(10) < estimate(2000) < estimate(2000, classifier="vcc")
        assert estimate(10) < estimate(10, map="cells")


def test_full_rotation_finds_objects_on_their_side(quick_training):
    model = detector.train(shapes.scenes(12, heights=(18, 22), aspect=3), rotate=180)
    for image, boxes, labels in shapes.scenes(3, first_seed=100, heights=(18, 22), aspect=3):
        assert_best_are_right(model, [(image.transpose(1, 0, 2), boxes[:, [1, 0, 3, 2]], labels)])


def test_a_class_may_first_appear_after_the_images_of_the_trials(monkeypatch):
    monkeypatch.setattr("detector.learning.joint.choices.TRIAL_SCENES", 3)
    monkeypatch.setattr(trainer, "joint_plan_for", lambda *_: JointPlan(views=8, windows=800, centres=100))
    scenes = [scene for label in ("cross", "ring") for scene in shapes.scenes(4, labels=(label,))]
    assert detector.train(scenes, labels="ring").labels == ("ring",)
    assert set(detector.train(scenes).labels) == {"ring", "cross"}
