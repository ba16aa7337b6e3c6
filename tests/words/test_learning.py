import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import shapes
from PIL import Image

import detector
from detector.cli import main
from detector.features.network.large import LargeModel
from detector.io.labels.coco_writing import write_coco
from detector.io.labels.reading import read_dataset
from detector.learning import large, teaching, trainer
from detector.learning.options import recipe_for

pytestmark = pytest.mark.usefixtures("quick_training")


def squares(seed, side=32):
    """A red and a blue square on noise. At this side they are as large as the tiny network's boxes."""
    random = np.random.default_rng(seed)
    image, boxes = random.integers(90, 140, (128, 128, 3), np.uint8), []
    for top, colour in zip(random.permutation([8, 72]), ((250, 20, 20), (20, 20, 250)), strict=True):
        left = 8 + 16 * random.integers(5)
        image[top : top + side, left : left + side] = colour
        boxes.append((left, top, left + side, top + side))
    return image, np.array(boxes, float), ["red", "blue"]


def ap_of(model, scenes):
    return detector.evaluate(model, scenes).ap


def write_photos(folder, images):
    folder.mkdir()
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{number}.png")
    return folder


class Teacher:
    """It is sure of a photo's first object, and doubts its second and a part of the first."""

    labels, thresholds = ("ring",), {"ring": 0.3}

    def detect(self, pixels, threshold):
        boxes = np.array([[0, 0, 40, 40], [50, 0, 90, 40], [5, 5, 20, 20], [0, 50, 40, 90]], float)
        scores = np.array([0.9, pixels[0, 0, 0] / 1000, 0.2, 0.01])
        return detector.Detections(boxes, scores, np.array(["ring"] * 4))[scores >= threshold["ring"]]


def test_labels_teach_what_names_cannot_and_tokens_are_computed_once(tmp_path, monkeypatch):
    data, unseen = (
        read_dataset([squares(seed) for seed in range(12)]),
        [squares(seed) for seed in range(50, 56)],
    )
    recipe = recipe_for(feature_map="large", classifier="shared:centres=200")
    model = trainer.train_to_recipe(data, ["red", "blue"], recipe)
    model.save(tmp_path / "squares.safetensors")
    assert ap_of(detector.from_words(["red", "blue"]), unseen) < 0.5
    assert ap_of(detector.load(tmp_path / "squares.safetensors"), unseen) > 0.9
    monkeypatch.setattr(LargeModel, "tokens", None)
    assert trainer.train_to_recipe(data, ["red", "blue"], recipe).fingerprint == model.fingerprint


def test_the_fast_model_is_given_where_the_large_ones_boxes_miss():
    model = detector.train([squares(seed, side=12) for seed in range(6)], map="large")
    assert model.describe()["classes"][0]["map"] != "large"
    assert "so this is the fast model" in model.training["advice"][0]


def test_kept_tokens_are_bounded_and_a_damaged_one_is_computed_again(tmp_path, monkeypatch):
    model = large.keeping_tokens(detector.from_words("red"))
    expected = model.detect(squares(0)[0], 0).scores
    (kept,) = (tmp_path / "tokens").iterdir()
    monkeypatch.setattr(large, "KEPT_BYTES", 2 * kept.stat().st_size)
    kept.write_bytes(kept.read_bytes()[:500])
    assert np.array_equal(model.detect(squares(0)[0], 0).scores, expected)
    for seed in range(4):
        model.detect(squares(seed)[0])
    assert len(list((tmp_path / "tokens").iterdir())) == 2


def test_doubtful_boxes_are_ignored_and_their_photos_come_first(monkeypatch):
    monkeypatch.setattr(teaching, "keeping_tokens", lambda model: model)
    photos = [np.full((100, 100, 3), level, np.uint8) for level in (0, 120, 250)]
    data, least_sure = teaching.label_photos(Teacher(), [*photos, b"no image"], 1, lambda *step: None)
    assert [image.ignored.tolist() for image in data.images] == [[False], [False, True], [False, True]]
    assert least_sure == ["photo 3", "photo 2"]
    assert len(data.problems) == 1


def test_train_find_saves_labels_keeps_corrections_and_claims_no_accuracy(
    tmp_path, monkeypatch, capsys, joint_model
):
    monkeypatch.setattr(trainer, "from_words", lambda names: joint_model)
    photos = write_photos(tmp_path / "photos", [scene[0] for scene in shapes.scenes(10, 100)])
    (tmp_path / "rings-labels.json").write_text("my corrections")
    with pytest.raises(SystemExit, match="0"):
        main(["train", str(photos), "--find", "ring", "--out", str(out := tmp_path / "rings.safetensors")])
    printed = capsys.readouterr().out
    assert "ring: agreement with the model's labels" in printed
    assert "are no accuracy" in printed
    assert (tmp_path / "rings-labels.json").read_text() == "my corrections"
    saved = tmp_path / "rings-labels-2.json"
    assert json.loads(saved.read_text())["info"]["description"].startswith("Model-labelled")
    assert read_dataset(saved).counts()["ring"] >= 18
    assert str(tmp_path).encode() not in out.read_bytes()
    assert len(detector.load(out).detect(shapes.scene(200)[0], labels="ring")) == 2


def test_the_manuals_commands_run_and_the_last_labels_photos_for_a_fast_model(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/words.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    write_photos(tmp_path / "photos", [squares(seed)[0] for seed in range(20, 24)])
    write_coco(read_dataset([squares(seed) for seed in range(10)]), tmp_path / "labels/labels.json")
    for command in re.findall(r"^detector (.*)", page, re.MULTILINE):
        with pytest.raises(SystemExit, match="0"):
            main(shlex.split(command))
    assert detector.load("fast.safetensors").describe()["classes"][0]["map"] != "large"
    assert read_dataset("fast-labels.json").counts() == {"blue": 4, "red": 4}


def test_a_name_that_no_photo_shows_is_refused(monkeypatch):
    monkeypatch.setattr("detector.words.THRESHOLD", 1.0)
    with pytest.raises(detector.DetectorError, match="No photo surely shows 'yeti'"):
        detector.train([squares(0)[0]], find="yeti")


@pytest.mark.parametrize("options", [{"find": "red"}, {"features": "hog"}, {"window": (32, 32)}])
def test_options_that_do_not_go_with_the_large_map(options):
    with pytest.raises(detector.DetectorError, match="leave out"):
        detector.train([squares(0)], map="large", **options)
