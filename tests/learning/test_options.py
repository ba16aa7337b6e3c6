"""Each option changes what it names and nothing else."""

from dataclasses import replace

import numpy as np
import pytest
import shapes

import detector
from detector.features.maps import GradientCells
from detector.learning.options import recipe_for
from detector.scanning.boxes import iou


@pytest.mark.parametrize("feature_map", [None, "cells"])
@pytest.mark.parametrize(
    ("options", "changed"),
    [
        ({"classifier": "vcc"}, {"classifier"}),
        ({"select": 30}, {"select"}),
        ({"kernel": "polynomial"}, {"kernel"}),
        ({"window": (24, 32)}, {"features", "sampling", "carries"}),
        ({"features": "haar"}, {"features", "sampling", "carries"}),
    ],
)
def test_an_option_leaves_the_rest_of_the_recipe(feature_map, options, changed):
    usual, recipe = recipe_for(feature_map=feature_map), recipe_for(feature_map=feature_map, **options)
    (stage,) = recipe.stages
    assert replace(recipe, stages=usual.stages, try_turns=usual.try_turns) == usual
    assert (
        set()
        < {key for key, value in vars(usual.stages[0]).items() if getattr(stage, key) != value}
        <= changed
    )


@pytest.mark.parametrize(
    ("options", "features"),
    [
        ({"features": "hog", "window": (24, 24)}, "hog"),
        (
            {"features": "equalize+pca:components=20", "window": (16, 16), "select": 12},
            "equalize+pca+columns",
        ),
        ({"select": 60}, "pooled+columns"),
        ({"kernel": "polynomial:degree=2"}, "pooled"),
    ],
)
def test_any_stage_follows_the_learned_map(quick_training, tmp_path, options, features):
    detector.train(shapes.scenes(10, labels=("ring", "cross")), **options).save(tmp_path / "model")
    model = detector.load(tmp_path / "model")
    kind = model.describe()["classes"][0]
    assert kind["map"] == "learned"
    assert [(stage["features"], stage["classifier"]) for stage in kind["stages"]] == [
        (features, "shared-kernel")
    ]
    for image, boxes, labels in shapes.scenes(3, first_seed=100, labels=("ring", "cross")):
        found = model.detect(image, 0)[:2]
        overlaps = iou(boxes, found.xyxy)
        assert (overlaps.max(1) > 0.5).all() and found.labels[overlaps.argmax(1)].tolist() == labels


def test_another_classifier_keeps_the_margin_the_refiner_and_the_second_pass(quick_training):
    (component,) = detector.train(
        shapes.scenes(8), map="cells", classifier="vcc:machine=svm:members=2:C=1"
    )._components
    first, second = component.stages
    assert [step.name for step in first.reader.representation.steps] == [
        "patches"
    ] and first.decision.name == "kernel"
    assert first.reader.window.width >= first.reader.window.object_width + 2 * GradientCells.border + 6
    assert first.refiner is not None and second.refiner is not None and second.reader.mirrored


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
        ({"select": 641}, "there are only 640"),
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


def test_the_real_recipe_of_templates_runs_to_its_end(tmp_path):
    shares = []
    model = detector.train(shapes.scenes(10), map="cells", progress=lambda _, done, __: shares.append(done))
    assert shares == sorted(shares) and shares[-1] == 100
    model.save(tmp_path / "model")
    model = detector.load(tmp_path / "model")
    assert [stage["classifier"] for stage in model.describe()["classes"][0]["stages"]] == ["nystroem"] * 2
    for image, boxes, _ in shapes.scenes(6, first_seed=100):
        found = model.detect(image)
        assert len(found) == 2 and np.all(iou(boxes, found.xyxy).max(1) > 0.8)
