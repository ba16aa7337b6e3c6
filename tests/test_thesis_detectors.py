import dataclasses
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data

import detector
from detector.scanning import boxes as geometry
from detector.scanning.pyramid import Pyramid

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
    stage, pyramid = dataclasses.replace(stage, mirrored=mirrored), Pyramid(PORTRAIT)
    start = HEAD + np.array([[5, -4, 5, -4], [-6, 4, -6, 4]])
    moved, scores = stage.judge(pyramid, start)
    plain = dataclasses.replace(stage, reach=0)
    np.testing.assert_allclose(scores, plain.judge(pyramid, moved)[1], atol=0.05)
    assert (scores > plain.judge(pyramid, start)[1] + 0.3).all()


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


def test_all_shipped_weights_stay_within_ten_megabytes():
    files = list((Path(__file__).parents[1] / "models").glob("*.safetensors"))
    assert len(files) == 5 and sum(path.stat().st_size for path in files) <= 10e6
