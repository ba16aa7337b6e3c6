import dataclasses
import os
import subprocess
import sys
import warnings
from unittest import mock

import cv2
import networks
import numpy as np
import pytest
import shapes

import detector
from detector.io.labels.reading import read_dataset
from detector.learning import sizing, trainer, turning
from detector.learning.learner import Learner
from detector.learning.maps import learned_map
from detector.learning.options import recipe_for
from detector.learning.scenes import Scene, deal_folds
from detector.learning.views import place, warp
from detector.scanning.boxes import iou
from detector.scanning.readers.pooling import Pooling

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
    sizes = sizing.choose_sizes(scenes, False)
    low, high = sizes.for_image(3000, 3000)
    assert sizes.relative == relative and low < height_of(3000) < high < 4 * low


def test_exhaustive_scanning_finds_the_same_objects(joint_model):
    assert_best_are_right(joint_model, shapes.scenes(2, first_seed=100, labels=BOTH), exhaustive=True)


@pytest.mark.parametrize("classifier", ["svm:C=1", "vcc:members=3:C=1", "acc:members=3:C=1"])
def test_any_estimator_can_score_the_candidates(quick_training, classifier):
    model = detector.train(shapes.scenes(10, labels=BOTH), classifier=classifier)
    (component,) = model._components
    assert component.stages[0].decision.outputs == 2 and component.stages[0].refiner.any()
    alone = detector.Detector([component.with_last_stage(carry=0)])
    assert_best_are_right(alone, shapes.scenes(3, first_seed=100, labels=BOTH))


def test_gradient_cells_and_a_hub_network_can_be_joined(quick_training, tmp_path):
    spec = f"network:model={networks.write_resnet(tmp_path / 'tiny')}:depth=2"
    detector.train(shapes.scenes(10), map="learned+cells", features=spec).save(tmp_path / "model")
    model = detector.load(tmp_path / "model")
    assert model.describe()["classes"][0]["map"] == "learned+cells+network"
    assert_best_are_right(model, shapes.scenes(3, first_seed=100))


def test_many_classes_share_linear_machines_and_stay_apart(quick_training, monkeypatch):
    monkeypatch.setattr("detector.learning.cell_machines.MOST_SCORERS", 1)
    model = detector.train(shapes.scenes(10, labels=BOTH))
    assert model._components[0].proposer.machines.scorers.shape[1] == 1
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
    matrix, moved = place(scene, (0.4 + 0.3 * number) * turn, 1024, np.random.default_rng(0))
    pixels = warp(image, scene, matrix, moved)
    rows, columns = np.nonzero(pixels[..., 0] > 191)
    np.testing.assert_allclose(
        moved.objects[0], [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1.2
    )


def test_scenes_of_one_size_and_box_are_altered_differently():
    image, boxes, _ = shapes.scene(0)
    scenes = [Scene(image, *image.shape[1::-1], boxes, classes=np.zeros(2, int)) for _ in range(5)]
    views = Learner(scenes, ["ring"], recipe_for()).viewer.views
    assert len({view.random for view in views}) == len(views)


def test_a_view_is_not_computed_again(quick_training, monkeypatch):
    first = detector.train(shapes.scenes(3))
    monkeypatch.setattr(learned_map(), "grids", pytest.fail)
    assert detector.train(shapes.scenes(3)).fingerprint == first.fingerprint


@pytest.mark.parametrize(("turned", "gain"), [(0.9, 0.2), (0.72, 0), (0.6, 0)])
def test_validation_advises_turns_only_for_a_clear_gain_and_only_once(monkeypatch, turned, gain):
    def learn(self, report):
        calls.append(len(self.scenes))
        return None, {"a": {"ap": turned if self.recipe.augmentation.turns else 0.7}}

    calls, image, boxes = [], np.zeros((40, 40, 3), np.uint8), np.array([[0, 0, 9.0, 9]] * 2)
    monkeypatch.setattr(Learner, "learn", learn)
    monkeypatch.setattr(turning, "_gains", {})
    scenes = [Scene(image, 40, 40, boxes, classes=np.zeros(2, int)) for _ in range(30)]
    for count in (25, 30):
        learner = Learner(scenes[:count], ["a"], recipe_for())
        assert turning.gain_from_turns(learner, {"a": {"ap": 0.8}}, print) == pytest.approx(gain)
    assert calls == [20, 20]


def test_the_steps_can_be_called_alone_and_a_component_needs_no_stage(tmp_path):
    data = trainer.prepare(read_dataset(shapes.scenes(10, labels=BOTH)), list(BOTH))
    learner, tests = Learner(data.scenes, BOTH, shapes.quick_recipe()), shapes.scenes(3, 100, labels=BOTH)
    draft = learner.proposer()
    component, figures = learner.calibrate(draft)
    detector.Detector([component]).save(tmp_path / "model")
    assert not component.stages and min(own["ap"] for own in figures.values()) > 0.8
    for exhaustive in (False, True):
        assert_best_are_right(detector.load(tmp_path / "model"), tests, exhaustive=exhaustive)
    staged = learner.calibrate(learner.stage(draft, learner.recipe.stages[0]))[0]
    assert detector.Detector([staged]).fingerprint == detector.Detector([learner.learn()[0]]).fingerprint


def test_pooled_features_of_any_boxes_tell_the_classes_apart():
    data = trainer.prepare(read_dataset(shapes.scenes(4, labels=BOTH)), list(BOTH))
    learner = Learner(data.scenes, BOTH, shapes.quick_recipe())
    first, second = (
        learner.proposing.pooled(learner.viewer, image, boxes, Pooling())
        for image, boxes, _ in shapes.scenes(2, 100, labels=BOTH)
    )
    assert (first @ second.T).argmax(1).tolist() == [0, 1]


def test_the_refiner_is_fitted_although_a_fold_holds_no_object(quick_training):
    empty = [(shapes.scene(seed, labels=())[0], [], []) for seed in range(50, 54)]
    model = detector.train(shapes.scenes(2) + shapes.scenes(2, 10, labels=("ring", "cross")) + empty)
    assert model._components[0].stages[0].refiner.any()


def frames_of(scene, count):
    image, boxes, labels = scene
    return [(np.roll(image, shift, 1), boxes + np.tile([shift, 0], 2), labels) for shift in range(count)]


def test_near_duplicate_frames_stay_in_one_fold():
    clips = [frames_of(scene, 3) for scene in shapes.scenes(5)]
    data = trainer.prepare(read_dataset([frame for clip in clips for frame in clip]), ["ring"])
    dealt = deal_folds(data.scenes, 4)
    folds = np.reshape([dealt[scene] for scene in data.scenes], (5, 3))
    assert (folds == folds[:, :1]).all() and len(np.unique(folds)) == 4 and not data.notes


def test_the_figures_of_a_single_clip_say_what_they_hold_for(quick_training):
    model = detector.train(2 * frames_of(shapes.scene(0), 4))
    assert "only for more images of that scene" in model.training["advice"][0] and model.training["held_out"]


def test_the_default_path_imports_no_compiler():
    script = """if True:
        import sys, numpy, detector
        detector.load("face").detect(numpy.zeros((99, 99, 3), "uint8"))
        assert not {"numba", "scipy", "sklearn"} & set(sys.modules)
        import shapes, detector.cli.train, detector.learning.trainer
        detector.learning.trainer.recipe_for = shapes.quick_recipe
        detector.train(shapes.scenes(8)).detect(shapes.scene(0)[0])
        assert "numba" not in sys.modules
    """
    subprocess.run(
        [sys.executable, "-c", script], check=True, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    )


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
    monkeypatch.setattr("detector.learning.turning.TRIAL_SCENES", 3)
    monkeypatch.setattr(
        trainer, "recipe_for", lambda *_: dataclasses.replace(shapes.quick_recipe(), views=8, try_turns=True)
    )
    scenes = [scene for label in ("cross", "ring") for scene in shapes.scenes(4, labels=(label,))]
    assert detector.train(scenes, labels="ring").labels == ("ring",)
    assert set(detector.train(scenes).labels) == {"ring", "cross"}
