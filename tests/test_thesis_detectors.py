import dataclasses
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapes
import skimage.data

import detector
from detector.io.labels.reading import read_dataset
from detector.learning.trainer import train_to_recipe
from detector.model import SHIPPED
from detector.scanning import boxes as geometry
from detector.scanning.candidates import Candidates, Site
from detector.scanning.zooms import Zoomer
from training.thesis_detectors import face, person

PORTRAIT = skimage.data.astronaut()[:240:2, 100:340:2]
HEAD = np.array([[30.0, 25, 95, 90]])


def test_the_face_cascade_finds_what_the_exhaustive_scan_finds():
    model = detector.load("thesis-face")
    cascade, exhaustive = (model.detect(PORTRAIT, exhaustive=everywhere) for everywhere in (False, True))
    assert len(cascade) == len(exhaustive) == 1
    assert geometry.iou(cascade.xyxy, np.vstack([exhaustive.xyxy, HEAD])).min() > 0.65


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_search_ends_on_its_best_window(mirrored):
    stage = detector.load("thesis-face")._components[0].stages[0]

    def judge(boxes, **changes):
        reader = dataclasses.replace(stage.reader, mirrored=mirrored, **changes)
        return reader.judge(Site(Zoomer(PORTRAIT)), Candidates.of(boxes, boxes[:, :1]), stage.decision, None)

    start = HEAD + np.array([[5, -4, 5, -4], [-6, 4, -6, 4]])
    moved, scores = judge(start)
    np.testing.assert_allclose(scores, judge(moved, reach=0)[1], atol=0.05)
    assert (scores > judge(start, reach=0)[1] + 0.3).all()


def test_the_person_model_finds_a_standing_silhouette():
    scene = cv2.resize(skimage.data.gravel(), (240, 240), interpolation=cv2.INTER_AREA) // 4 + 140
    cv2.ellipse(scene, (100, 60), (8, 10), 0, 0, 360, 40, -1)
    cv2.line(scene, (100, 86), (100, 112), 40, 28)
    for side in (-1, 1):
        cv2.line(scene, (100 + 14 * side, 80), (100 + 19 * side, 120), 40, 7)
        cv2.line(scene, (100 + 6 * side, 120), (100 + 14 * side, 176), 40, 10)
    found = detector.load("thesis-person").detect(scene)
    assert len(found) == 1 and geometry.iou(found.xyxy, np.array([[76.0, 50, 124, 181]]))[0, 0] > 0.6


@pytest.mark.parametrize("name", ["thesis-face", "thesis-person"])
def test_a_wall_holds_nobody(name):
    assert len(detector.load(name).detect(skimage.data.brick()[:256, :256])) == 0


@pytest.mark.parametrize("module", [face, person])
def test_every_step_of_a_recipe_runs(module):
    (stage,), proposer = module.RECIPE.stages, module.RECIPE.proposer
    stage = dataclasses.replace(
        stage,
        sampling=dataclasses.replace(stage.sampling, samples=(300, 300)),
        bootstrap=stage.bootstrap._replace(rounds=2, views=2, stride=12),
        rank=20,
    )
    proposer = dataclasses.replace(proposer, poses=1, objects=10, views=12, samples=200, rounds=1)
    low = module.RECIPE.min_size
    recipe = dataclasses.replace(module.RECIPE, proposer=proposer, stages=(stage,), views=1, folds=4)
    *scenes, (image, boxes, _) = shapes.scenes(
        9, labels=("ring",), heights=(low + 5, low + 15), aspect=1 if module is face else 0.41
    )
    model = train_to_recipe(read_dataset(scenes), ["ring"], recipe)
    assert [part["classifier"] for part in model.describe()["classes"][0]["stages"]] == ["reduced"] * 2
    assert geometry.iou(boxes, model.detect(image, 0).xyxy[:1]) > 0.5


def test_all_shipped_weights_stay_within_ten_megabytes():
    files = list((Path(__file__).parents[1] / "models").glob("*.safetensors"))
    assert len(files) == len(SHIPPED) + 3 and sum(path.stat().st_size for path in files) <= 10e6
