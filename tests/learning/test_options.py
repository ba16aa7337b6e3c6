"""Each option changes what it names and nothing else."""

from dataclasses import replace

import numpy as np
import pytest
import shapes

import detector
from detector.features.maps import GradientCells
from detector.learning.options import plan_for
from detector.learning.plan import Plan, StagePlan
from detector.scanning.boxes import iou


@pytest.mark.parametrize(
    ("options", "changes"),
    [
        ({}, {}),
        ({"classifier": "vcc"}, {"classifier": "vcc"}),
        ({"select": 30}, {"select": 30}),
        ({"window": (24, 32)}, {"size": (24, 32)}),
        ({"features": "haar"}, {"features": "haar", "padded": False}),
        ({"kernel": "polynomial"}, {"kernel": "polynomial", "classifier": "svm"}),
    ],
)
def test_an_option_leaves_the_rest_of_the_plan(options, changes):
    assert plan_for(**options) == Plan(stages=(replace(StagePlan(), **changes),))


def test_another_classifier_keeps_the_margin_the_refiner_and_the_second_pass(quick_training):
    (component,) = detector.train(shapes.scenes(8), map="cells", classifier="vcc:members=2:C=1")._components
    first, second = component.stages
    assert [step.name for step in first.representation.steps] == [
        "patches"
    ] and first.decision.name == "kernel"
    assert first.window.width >= first.window.object_width + 2 * GradientCells.border + 6
    assert first.refiner is not None and second.refiner is not None and second.mirrored


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "equalize"}, r"as in equalize\+pixels"),
        ({"features": "pca:components=abc"}, "components=abc is not possible"),
        ({"features": "pixels+hog"}, "only equalize can come before"),
        ({"features": "haar:support=64", "window": (19, 19)}, "not possible in a 19x19 window"),
        ({"features": "pixels", "window": (8, 8), "select": 65}, "there are only 64"),
        ({"kernel": "b_spline"}, "b_spline"),
        ({"classifier": "acc:folds=1"}, "2 or more"),
        ({"map": "sift"}, "No feature map"),
        ({"map": "learned+haar"}, r"learned\+cells"),
        ({"map": "learned", "features": "hog"}, "--map cells"),
    ],
)
def test_a_bad_spec_fails_before_any_work(options, message):
    phases = []
    with pytest.raises(detector.DetectorError, match=message):
        detector.train(shapes.scenes(4), **options, progress=lambda *step: phases.append(step))
    assert not phases


@pytest.mark.parametrize("spec", ["grey", "haar", "haar:support=16:magnitude=false"])
def test_any_map_trains_and_is_recorded(spec, quick_training, tmp_path):
    detector.train(shapes.scenes(10), map=spec, jobs=1).save(tmp_path / "model")
    model = detector.load(tmp_path / "model")
    assert model.describe()["classes"][0]["map"].startswith(spec)
    for image, boxes, _ in shapes.scenes(3, first_seed=100):
        assert (iou(boxes, model.detect(image, 0).xyxy[:2]).max(1) > 0.5).all()


def test_the_real_default_plan_runs_to_its_end(tmp_path):
    phases = set()
    model = detector.train(shapes.scenes(10), map="cells", progress=lambda phase, *_: phases.add(phase))
    assert {"ring: stage 1, round 2 of 2", "ring: held-out images", "ring: final fit"} <= phases
    model.save(tmp_path / "model")
    model = detector.load(tmp_path / "model")
    assert [stage["classifier"] for stage in model.describe()["classes"][0]["stages"]] == ["nystroem"] * 2
    for image, boxes, _ in shapes.scenes(6, first_seed=100):
        found = model.detect(image)
        assert len(found) == 2 and np.all(iou(boxes, found.xyxy).max(1) > 0.8)
