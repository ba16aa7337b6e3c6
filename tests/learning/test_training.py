import functools
import json
from collections import Counter

import numpy as np
import pytest
import safetensors.numpy
import shapes
from PIL import Image

import detector
from detector.cli import main
from detector.io.dataset import Dataset, LabelledImage
from detector.learning import windows as window_shapes
from detector.learning.scenes import Scene, deal_folds
from detector.scanning.boxes import iou

pytestmark = pytest.mark.usefixtures("quick_training")


@pytest.fixture(params=["learned", "cells"])
def train(request):
    """Both proposers must pass the tests that take this."""
    return functools.partial(detector.train, map=request.param)


def assert_finds_all(model, tests, **options):
    for image, boxes, labels in tests:
        found = model.detect(image, **options)
        overlaps = iou(boxes, found.xyxy)
        assert len(found) == len(boxes)
        assert (overlaps.max(1) > 0.5).all()
        assert found.labels[overlaps.argmax(1)].tolist() == labels


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def write_coco(folder, scenes):
    images, boxes = [], []
    for number, (image, xyxy, _) in enumerate(scenes, 1):
        Image.fromarray(image).save(folder / f"{number}.png")
        images.append({"id": number, "file_name": f"{number}.png"})
        boxes += [{"image_id": number, "category_id": 1, "bbox": [*b[:2], *(b[2:] - b[:2])]} for b in xyxy]
    coco = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "ring"}]}
    (folder / "labels.json").write_text(json.dumps(coco))
    return folder / "labels.json"


def test_a_trained_model_finds_every_object_and_reports_held_out_figures(ring_model):
    assert_finds_all(ring_model, shapes.scenes(8, first_seed=100))
    assert ring_model.training["held_out"]["ring"]["objects"] == 8
    assert ring_model.training["held_out"]["ring"]["ap"] > 0.9


def test_the_seed_decides_the_model_and_the_workers_do_not(train):
    data = shapes.scenes(6)
    one, two, other = (train(data, seed=seed, jobs=jobs) for seed, jobs in ((3, 1), (3, 2), (4, 2)))
    assert one.fingerprint == two.fingerprint != other.fingerprint
    assert "too few images" in one.training["advice"][0]


def test_two_classes_are_told_apart(train):
    model = train(shapes.scenes(12, labels=("ring", "cross")))
    assert_finds_all(model, shapes.scenes(5, first_seed=100, labels=("cross", "ring", "cross")))


@pytest.mark.parametrize(
    "options", [{"heights": (10, 12)}, {"heights": (16, 20), "aspect": 12}], ids=["tiny", "long and thin"]
)
def test_awkward_objects_train(options, train):
    assert_finds_all(train(shapes.scenes(12, **options)), shapes.scenes(3, first_seed=100, **options))


def test_objects_that_fill_their_images_train_with_built_in_backgrounds():
    crops = [
        image[int(top) : int(bottom), int(left) : int(right)]
        for image, boxes, _ in shapes.scenes(10)
        for left, top, right, bottom in boxes
    ]
    model = detector.train([(crop, [[0, 0, crop.shape[1], crop.shape[0]]], ["ring"]) for crop in crops])
    assert any("--backgrounds" in sentence for sentence in model.training["advice"])
    from_crops = detector.train(Dataset(crops={"ring": crops}))
    for trained in (model, from_crops):
        for image, boxes, _ in shapes.scenes(4, first_seed=100):
            assert (iou(boxes, trained.detect(image, threshold=0).xyxy[:2]).max(1) > 0.5).all()


def test_unlabelled_objects_are_still_found(train):
    half_labelled = [(image, boxes[:1], labels[:1]) for image, boxes, labels in shapes.scenes(16)]
    assert_finds_all(train(half_labelled, partial_labels=True), shapes.scenes(4, first_seed=100))


def test_a_damaged_image_is_skipped_and_named(tmp_path, train):
    labels = write_coco(tmp_path, shapes.scenes(6))
    (tmp_path / "2.png").write_bytes((tmp_path / "2.png").read_bytes()[:400])
    model = train(labels)
    assert ["2.png" in problem for problem in model.training["problems"]] == [True]
    model.save(tmp_path / "model")
    assert b"2.png" not in (tmp_path / "model").read_bytes()


def test_window_shapes_follow_the_boxes():
    noise = np.random.default_rng(0).normal(0, 0.05, 60)
    np.testing.assert_allclose(window_shapes.choose_aspects(noise), [0], atol=0.05)
    np.testing.assert_allclose(
        window_shapes.choose_aspects(noise + np.repeat([-1, 1], 30)), [-1, 1], atol=0.05
    )
    np.testing.assert_allclose(window_shapes.choose_aspects(np.append(noise, 3)), [0], atol=0.05)


def test_each_fold_gets_its_share_of_each_kind_of_scene():
    scenes = [Scene("", 9, 9, np.ones((n % 2, 4)), classes=np.zeros(n % 2, int)) for n in range(40)]
    dealt = Counter((len(scene.objects), fold) for scene, fold in deal_folds(scenes, 5).items())
    assert len(dealt) == 10 and set(dealt.values()) == {4}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "rign"}, "the classes are 'ring'"),
        ({"features": "hogg"}, "choose from"),
        ({"classifier": "forest"}, "forest"),
        ({"window": (2, 500)}, "2x500"),
        ({"rotate": 400}, "0 to 180"),
        ({"backgrounds": "nowhere"}, "nowhere"),
        ({"jobs": 0}, "at least 1"),
    ],
)
def test_a_bad_option_is_explained(options, message):
    with pytest.raises(detector.DetectorError, match=message):
        detector.train(shapes.scenes(2), **options)


def test_ignored_boxes_alone_are_nothing_to_learn():
    image, boxes, labels = shapes.scene(0)
    data = Dataset([LabelledImage(image, "a", boxes, np.array(labels), np.ones(2, bool))])
    with pytest.raises(detector.DetectorError, match="no labelled object"):
        detector.train(data)


def test_the_command_trains_shows_progress_and_saves(tmp_path, capsys):
    assert run("train", write_coco(tmp_path, shapes.scenes(10)), "--out", tmp_path / "ring.safetensors") == 0
    printed = capsys.readouterr()
    assert "Training: " in printed.err
    assert "held-out images" in printed.out
    assert_finds_all(detector.load(tmp_path / "ring.safetensors"), shapes.scenes(3, first_seed=100))


def test_the_command_never_overwrites_the_labels(tmp_path, capsys):
    labels = write_coco(tmp_path, shapes.scenes(2))
    before = labels.read_bytes()
    assert run("train", labels, "--out", labels) == 2
    assert "not a model" in capsys.readouterr().err
    assert labels.read_bytes() == before


@pytest.mark.parametrize("content", [b"", b"notes", safetensors.numpy.save({"weights": np.ones(3)})])
def test_the_command_replaces_no_file_but_a_model(tmp_path, capsys, content):
    (out := tmp_path / "other.safetensors").write_bytes(content)
    assert run("train", write_coco(tmp_path, shapes.scenes(2)), "--out", out) == 2
    assert "not a model" in capsys.readouterr().err and out.read_bytes() == content


def test_an_interrupted_run_leaves_the_earlier_model(tmp_path, ring_model, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    out = tmp_path / "ring.safetensors"
    ring_model.save(out)
    monkeypatch.setattr("detector.learning.stages.fit_outputs", interrupt)
    assert run("train", write_coco(tmp_path, shapes.scenes(3)), "--out", out) == 130
    assert detector.load(out).fingerprint == ring_model.fingerprint


def test_exhaustive_scanning_finds_what_the_cascade_finds():
    model = detector.train(
        shapes.scenes(12), map="cells", features="pixels", classifier="svm", window=(12, 12)
    )
    for image, boxes, _ in shapes.scenes(2, first_seed=100):
        for exhaustive in (False, True):
            best = model.detect(image, threshold=0, exhaustive=exhaustive)[:2]
            assert (iou(boxes, best.xyxy).max(1) > 0.5).all()
