import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import skimage.data

import detector
from detector.features.learned import NetworkMap
from detector.scanning import zooms
from detector.scanning.boxes import iou

ASTRONAUT = skimage.data.astronaut()
HEAD = np.array([[177.0, 48, 272, 178]])


@pytest.fixture(scope="module")
def face():
    return detector.load("face")


def test_the_astronauts_face_is_found(face):
    found = face.detect(ASTRONAUT)
    assert found.labels.tolist() == ["face"]
    assert iou(found.xyxy, HEAD)[0, 0] > 0.7
    assert found.scores[0] > 0.9


@pytest.mark.parametrize("name", ["face", "person"])
def test_a_shipped_model_is_small_and_quiet_on_empty_scenes(name):
    assert (Path(__file__).parent.parent / "models" / f"{name}.safetensors").stat().st_size <= 8e6
    for photo in (skimage.data.rocket(), skimage.data.coffee(), skimage.data.brick()):
        assert len(detector.load(name).detect(photo)) == 0


@pytest.mark.parametrize(
    "cut", [(48, 178, 177, 272), (0, 300, 197, 400), (78, 300, 0, 400)], ids=["fills", "left", "top"]
)
def test_a_face_that_fills_or_leaves_the_image_is_found_and_clipped(face, cut):
    top, bottom, left, right = cut
    found = face.detect(ASTRONAUT[top:bottom, left:right])
    frame = np.tile([right - left, bottom - top], 2)
    assert iou(found.xyxy, np.clip(HEAD - (left, top, left, top), 0, frame))[0, 0] > 0.6
    assert ((found.xyxy >= 0) & (found.xyxy <= frame)).all()


@pytest.mark.parametrize("shape", [(1, 1), (10, 10), (3, 900), (900, 2)])
def test_an_image_smaller_than_the_window_has_no_detections(face, shape):
    assert face.detect(np.zeros(shape, np.uint8), threshold=0).xyxy.shape == (0, 4)


def test_size_limits_are_box_heights(face):
    assert len(face.detect(ASTRONAUT, min_size=100, max_size=170)) == 1
    assert len(face.detect(ASTRONAUT, min_size=200)) == len(face.detect(ASTRONAUT, max_size=80)) == 0
    heights = np.diff(face.detect(ASTRONAUT, 0, min_size=40, max_size=140).xyxy[:, 1::2])
    assert ((heights >= 40) & (heights <= 140)).all()


def test_a_face_just_outside_a_size_limit_is_kept():
    # The first face model estimates the same height at any limit, so the limits can be set this closely.
    face = detector.load(Path(__file__).parent / "io/released/version-1/shipped-face.safetensors")
    height = np.diff(face.detect(ASTRONAUT).xyxy[0, 1::2])[0]
    for limit, share in (("min_size", 1.05), ("max_size", 0.95)):
        found = face.detect(ASTRONAUT, **{limit: share * height})
        np.testing.assert_allclose(np.diff(found.xyxy[:, 1::2]), [[share * height]], rtol=0.04)


@pytest.mark.parametrize("settings", [{"threshold": 1.5}, {"min_size": 0}, {"min_size": 90, "max_size": 50}])
def test_impossible_settings_are_refused(face, settings):
    with pytest.raises(detector.DetectorError):
        face.detect(ASTRONAUT, **settings)


def test_threads_share_a_detector(face):
    images = [np.roll(ASTRONAUT, 17 * shift, axis=1) for shift in range(8)]
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda image: face.detect(image, 0).xyxy, images))
    for image, boxes in zip(images, together, strict=True):
        np.testing.assert_allclose(boxes, face.detect(image, 0).xyxy, atol=1e-3)


def test_combined_models_find_what_each_finds_alone(face):
    person = detector.load("person")
    both = pickle.loads(pickle.dumps(detector.Detector.combine([face, person, face])))
    found = both.detect(ASTRONAUT, threshold=0)
    for model in (face, person):
        np.testing.assert_allclose(
            found[found.labels == model.labels[0]].xyxy, model.detect(ASTRONAUT, 0).xyxy
        )


def test_combined_models_compute_the_map_once_where_their_scales_agree(face, monkeypatch):
    grids, shapes = NetworkMap.grids, []
    both = detector.Detector.combine([face, detector.load("person")])
    monkeypatch.setattr(
        NetworkMap, "grids", lambda self, image: shapes.append(image.shape) or grids(self, image)
    )
    assert set(both.detect(ASTRONAUT).labels) == {"face", "person"}
    assert len(shapes) == len(set(shapes)) == 2


@pytest.mark.parametrize("name", ["face", "everyday"])
def test_tiles_change_no_detection(name, monkeypatch):
    model, sheet = detector.load(name), np.tile(ASTRONAUT[::2, ::2], (1, 12, 1))
    sheet ^= np.random.default_rng(0).integers(0, 4, sheet.shape, np.uint8)  # so that no two scores tie
    whole = model.detect(sheet, 0, min_size=20)
    monkeypatch.setattr(zooms, "TILE", 250)
    tiled = model.detect(sheet, 0, min_size=20)
    assert (whole.scores > 0.5).sum() >= 12
    np.testing.assert_allclose(tiled.scores, whole.scores, atol=1e-5)
    assert (iou(whole.xyxy, tiled.xyxy).max(1) > 0.999).all()


def test_landmarks_lie_on_the_eyes_the_nose_and_the_mouth(face):
    points = np.array([[203.0, 101], [247, 103], [224, 126], [202, 140], [245, 142]])
    tolerance = (247 - 203) / 5  # a fifth of the distance between the eyes
    np.testing.assert_allclose(face.detect(ASTRONAUT).landmarks[0], points, atol=tolerance)
    mirrored = points[[1, 0, 2, 4, 3]] * (-1, 1) + (512, 0)
    np.testing.assert_allclose(face.detect(ASTRONAUT[:, ::-1]).landmarks[0], mirrored, atol=tolerance)


@pytest.mark.parametrize(
    ("name", "people"), [("astronaut", 1), ("camera", 1), ("coffee", 0), ("three-people", 3)]
)
def test_everyone_in_the_samples_is_found(face, name, people):
    path = Path(__file__).parent.parent / "data" / "samples" / f"{name}.jpg"
    assert len(detector.load("person").detect(path)) == len(face.detect(path)) == people


@pytest.mark.parametrize(
    ("photo", "label", "box"),
    [
        (skimage.data.chelsea(), "cat", (0, 0, 420, 300)),
        pytest.param(
            *(skimage.data.coffee(), "cup", (170, 18, 412, 305)),
            marks=pytest.mark.xfail(reason="everyday misses this cup, as its card says", strict=True),
        ),
        (skimage.data.stereo_motorcycle()[0], "motorcycle", (115, 80, 690, 450)),
        (ASTRONAUT, "person", (20, 15, 365, 512)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_everyday_things_are_found_by_their_names(photo, label, box):
    found = detector.load("everyday").detect(photo, labels=label)
    assert found.labels.tolist() == [label] and iou(found.xyxy, np.array([box]))[0, 0] > 0.6
    by_name = detector.from_words([label, "People"])
    assert "shipped model" in by_name.training["advice"][0]
    assert iou(by_name.detect(photo, labels=label).xyxy, np.array([box])).max() > 0.6


def test_a_large_person_is_not_found_again_in_parts():
    assert len(detector.load("person").detect(ASTRONAUT.repeat(2, 0).repeat(2, 1))) == 1


def test_thresholds_by_class_and_a_choice_of_classes(face):
    both = detector.Detector.combine([face, detector.load("person")])
    assert both.detect(ASTRONAUT, {"face": 1.0}).labels.tolist() == ["person"]
    assert set(both.detect(ASTRONAUT, 0, labels="face").labels) == {"face"}
    with pytest.raises(detector.DetectorError, match="no class 'cat'"):
        both.detect(ASTRONAUT, {"cat": 0.5})


def test_a_stream_of_images_is_read_only_a_little_ahead(face):
    shifts = iter(range(0, 200, 10))
    results = face.detect_many((np.roll(ASTRONAUT, shift, axis=1) for shift in shifts), jobs=2)
    lefts = [next(results).xyxy[0, 0] for _ in range(3)]
    np.testing.assert_allclose(np.diff(lefts), 10, atol=5)
    assert next(shifts) <= 60
