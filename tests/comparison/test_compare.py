import json

import cv2
import numpy as np
import pytest
import shapes
from PIL import Image
from sklearn.metrics import auc, roc_auc_score

import detector
from detector.comparison import pictures
from detector.comparison.cutting import Cutter
from detector.comparison.splitting import choose_window, make_sides
from detector.features import Haar
from detector.io.dataset import Dataset, LabelledImage
from detector.io.labels.reading import read_dataset

QUICK = {"features": "pixels", "classifier": "svm:C=1", "kernel": "linear"}


def spotted(count=120, seed=0):
    """Noise. The positives have a faint bright spot near the top left corner."""
    crops = np.random.default_rng(seed).integers(0, 190, (count, 12, 16), np.uint8)
    y = np.resize([1, -1], count)
    crops[y > 0, 2:5, 2:5] += 60
    return crops, y


def asked(comparison):
    """The results without the default, which is always there."""
    rows = [result for result in comparison.results if result.run.setup.source != comparison.default.source]
    assert comparison.default in [result.run.setup for result in comparison.results]
    return rows


def save_crops(folder, crops, y, name=lambda index: f"{index}.png"):
    for index, (crop, sign) in enumerate(zip(crops, y, strict=True)):
        path = folder / ("positives" if sign > 0 else "negatives") / name(index)
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(crop).save(path)
    return folder


def test_every_combination_is_ranked_and_a_blind_one_loses():
    comparison = detector.compare(
        spotted(400), features=["pca:components=1", "pixels"], classifier="svm,vcc:members=3", kernel="linear"
    )
    assert comparison.window == (16, 12)
    assert comparison.test.counts() == {"positives": 60, "negatives": 60, "images": 120}
    runs = json.loads(json.dumps(comparison.metrics(), allow_nan=False))["runs"]
    assert [result.run.decision.dimension for result in asked(comparison)] == [192, 192, 1, 1]
    assert [result.beyond_noise for result in asked(comparison)] == [False, False, True, True]
    pairs = {tuple(pair["runs"]): pair for pair in comparison.metrics()["pairs"]}
    assert len(pairs) == 10 and pairs[0, 4]["p_value"] < 1e-3 < pairs[0, 1]["p_value"]
    for run, result in zip(runs, comparison.results, strict=True):
        assert run["auc"]["value"] == pytest.approx(roc_auc_score(comparison.test.y, result.run.scores))
        assert auc(*run["roc"].values()) == pytest.approx(run["auc"]["value"], abs=1e-5)


def test_nothing_is_learned_from_the_test_side():
    crops, y = spotted(seed=1)
    scores = []
    for test in ((crops, y), (np.vstack([crops, 255 - crops // 4]), np.r_[y, -y])):
        options = {"features": "haar+sigmoid+pca:components=20", "kernel": "polynomial", "select": 5}
        results = asked(detector.compare(spotted(), test=test, **options))
        scores.append({r.run.setup: r.run.scores[:60] for r in results})
    assert len(scores[0]) == 2
    for setup, alone in scores[0].items():
        np.testing.assert_allclose(scores[1][setup], alone, atol=1e-3)


def test_a_representation_sees_each_window_once_however_many_runs_use_it(monkeypatch):
    seen, filtering = [], Haar._filter

    def counting(self, windows, magnitude):
        seen.append(len(windows))
        return filtering(self, windows, magnitude)

    monkeypatch.setattr(Haar, "_filter", counting)
    options = {"classifier": "svm:C=1,svm:C=2", "kernel": "linear", "select": [5, 10]}
    assert len(asked(detector.compare(spotted(), features="haar:magnitude=false", **options))) == 6
    assert sum(seen[1:]) == 120  # the first call is the trial on noise


def test_the_seed_fixes_the_figures_and_the_worker_count_does_not():
    def figures(**options):
        comparison = detector.compare(spotted(), features="pixels,pca", kernel="linear", **options)
        return [(result.figures.log_auc, result.gap) for result in comparison.results]

    assert figures(jobs=1) == figures(jobs=2) != figures(jobs=1, seed=1)


def test_selection_finds_the_spot_and_its_picture_shows_it():
    comparison = detector.compare(spotted(600), **QUICK | {"select": [6, 500], "classifier": "svm:C=0.01"})
    [run] = [result.run for result in asked(comparison) if result.run.columns]
    picture = pictures.selected_places(run, comparison.training.pixels).astype(int)
    coloured = picture[..., 0] > picture[..., 2]
    assert coloured.sum() == coloured[2:5, 2:5].sum() == 6
    assert "pixels has 192 features, so selecting 500 was left out." in comparison.notices


def test_crops_of_one_image_and_equal_crops_stay_on_one_side(tmp_path):
    crops, y = spotted()
    save_crops(tmp_path, crops, y, lambda index: f"photo{index // 6}.jpg-{index}-spot.png")
    comparison = detector.compare(tmp_path, **QUICK)
    photos = [
        {name.split("/")[1].split(".")[0] for name in side.names}
        for side in (comparison.training, comparison.test)
    ]
    assert [len(side) for side in photos] == [14, 6] and not photos[0] & photos[1]

    comparison = detector.compare((np.tile(crops, (3, 1, 1)), np.tile(y, 3)), **QUICK)
    assert not {w.tobytes() for w in comparison.training.pixels} & {
        w.tobytes() for w in comparison.test.pixels
    }


def test_scenes_are_split_by_image_and_their_windows_tell_rings_from_the_rest(quick_training, monkeypatch):
    monkeypatch.setattr("detector.comparison.splitting._PIXELS_OF_TEST_NEGATIVES", 1000 * 16 * 16)
    dataset = read_dataset(shapes.scenes(10))
    training, test = (side.windows for side in make_sides(Cutter("ring", 16, 16), dataset, None, [], seed=0))
    images = [{name.split(" at ")[0] for name in side.names} for side in (training, test)]
    assert [len(side) for side in images] == [7, 3] and not images[0] & images[1]
    assert [side.counts()["positives"] for side in (training, test)] == [14, 6]
    comparison = detector.compare(dataset, window=(16, 16), detectors=0, **QUICK)
    assert {result.run.setup.source for result in comparison.results} == {"pixels", "map learned"}
    assert min(result.figures.auc.value for result in comparison.results) > 0.99


@pytest.mark.parametrize("as_crops", [False, True])
def test_near_duplicates_stay_on_one_side(as_crops):
    random, images = np.random.default_rng(0), []
    for index in range(40):
        photo = cv2.resize(np.random.default_rng(index // 4).integers(0, 240, (16, 16), np.uint8), (96, 96))
        images.append(photo + random.integers(0, 4, photo.shape, np.uint8))
    scenes = [(image, np.array([[10.0, 10, 40, 40]]), ["a"]) for image in images]
    dataset = Dataset([], {"a": images[:20]}, images[20:]) if as_crops else read_dataset(scenes)
    sides = make_sides(Cutter("a", 32, 32), dataset, None, [], seed=0)
    photos = [
        {
            index // 4
            for index, image in enumerate(images)
            for source in {id(s): s for s in side.windows.sources}.values()
            if np.array_equal(image, source)
        }
        for side in sides
    ]
    assert len(photos[0] | photos[1]) == 10 and not photos[0] & photos[1]
    assert sides[1].windows.counts()["images"] == len(photos[1])


def test_a_map_is_a_row_on_crops_too_and_its_options_name_it(quick_training, monkeypatch):
    monkeypatch.setattr("detector.learning.trainer.LEAST_NEGATIVE_CROPS", 1)
    comparison = detector.compare(spotted(24), map="learned", **QUICK)
    [setup] = [result.run.setup for result in comparison.results if result.run.setup.map]
    assert comparison.train_command("d", setup).endswith("--classifier svm:C=1 --kernel linear --map learned")


def test_negatives_keep_off_ignored_regions_and_partly_labelled_scenes():
    pixels = np.zeros((60, 120), np.uint8)
    pixels[:, 60:] = 255
    boxes = np.array([[60.0, 0, 120, 60], [5, 5, 25, 25]])
    scene = LabelledImage(pixels, "scene", boxes, np.array(["a", "a"]), np.array([True, False]))
    windows = Cutter("a", 10, 10).scenes([scene], 300, [0])
    assert windows.counts() == {"positives": 1, "negatives": 300, "images": 1}
    assert windows.pixels.mean((1, 2)).max() < 0.33 * 255
    assert Cutter("a", 10, 10, partial_labels=True).scenes([scene], 300, [0]).counts()["negatives"] == 0


@pytest.mark.parametrize(
    ("shapes_of_crops", "window"),
    [
        ([(128, 64)] * 3, (64, 128)),
        ([(19, 19), (19, 19), (40, 30)], (19, 19)),
        ([(400, 100)], (20, 80)),
        ([(4, 4)], (12, 12)),
        ([(10, 900)], (256, 12)),
    ],
)
def test_the_window_follows_the_crops(shapes_of_crops, window):
    assert (
        choose_window(Dataset(crops={"a": [np.zeros(s, np.uint8) for s in shapes_of_crops]}), "a") == window
    )


def test_crops_of_mixed_sizes_are_resized_with_a_notice():
    crops, y = spotted()
    mixed = [crop.repeat(2, 0).repeat(2, 1) if index < 10 else crop for index, crop in enumerate(crops)]
    comparison = detector.compare((mixed, y), **QUICK)
    assert comparison.notices == ["The crops come in 2 sizes: 10 were resized to 16x12."]


def test_testing_on_the_training_set_gets_a_notice():
    assert "60 of the test positives" in detector.compare(spotted(), test=spotted(), **QUICK).notices[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dataset": (spotted()[0], np.ones(120))}, "has no negatives. Add a folder"),
        ({"dataset": (spotted()[0], -np.ones(120))}, "has no positives"),
        ({"dataset": (spotted()[0], np.r_[1, -np.ones(119)])}, "positives come from one image"),
        ({"test": (spotted()[0], np.ones(120))}, "test set has no negatives"),
        ({"dataset": shapes.scenes(2), "label": "cone"}, "its classes are ring"),
        ({"features": "pixels,sift"}, "choose from .*haar"),
        ({"features": "equalize"}, r"as in equalize\+pixels"),
        ({"features": "pca:components=100"}, "from 1 to 42"),
        ({"classifier": "forest"}, "choose from .*vcc"),
        ({"kernel": "laplace"}, "choose from .*polynomial"),
        ({"map": "cells"}, "No features are pooled"),
        ({"select": [0]}, "whole numbers from 1"),
        ({"window": (3, 20)}, "from 8 to 256 pixels, not 3x20"),
        ({"jobs": 0}, "jobs is a whole number"),
        ({"seed": -1}, "seed is a whole number"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(detector.DetectorError, match=message):
        detector.compare(**{"dataset": spotted()} | QUICK | options)
