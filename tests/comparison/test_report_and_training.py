"""From `detector compare` to its report, and on to a detector that scans."""

import html
import json
import re
import shlex
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock
from xml.etree import ElementTree

import numpy as np
import pytest
import shapes
from PIL import Image

import detector
from detector.cli import main
from detector.io.labels.reading import read_dataset
from detector.learning import trainer
from detector.reports.comparison import _worst, write_comparison_report
from detector.reports.comparison_plots import roc_plot
from detector.scanning.boxes import iou

LABEL = "<b>ring's</b> $HOME"


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(arguments))
    return stop.value.code


def save_scenes(folder, count):
    folder.mkdir()
    rows = ["filename,class,xmin,ymin,xmax,ymax"]
    for index, (image, boxes, _) in enumerate(shapes.scenes(count)):
        Image.fromarray(image).save(folder / f"{index}&.png")
        rows += [",".join([f"{index}&.png", LABEL, *map(str, box)]) for box in boxes]
    (folder / "labels.csv").write_text("\n".join(rows))


def finds_a_ring(model, exhaustive=False):
    image, boxes, _ = shapes.scene(99, labels=["ring"], heights=(30, 30))
    found = model.detect(image, 0, min_size=25, max_size=36, exhaustive=exhaustive)
    return len(found) and iou(boxes, found.xyxy[:1]).item() > 0.5


def test_the_report_ends_with_a_command_that_trains_the_winner(tmp_path, monkeypatch, capsys, quick_training):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("detector.comparison.splitting._PIXELS_OF_TEST_NEGATIVES", 300 * 16 * 16)
    save_scenes(Path("my rings"), 12)
    choices = (
        "--features equalize+pca:components=12,haar:support=8+sigmoid --select 40 --window 16x16 --seed 3"
    )
    machine = "--classifier vcc:members=3:C=1 --kernel polynomial:degree=2"
    assert (
        run(
            "compare",
            "my rings",
            "--report",
            "report",
            *choices.split(),
            *machine.split(),
            "--detectors",
            "0",
        )
        == 0
    )

    page, metrics = (
        Path("report/index.html").read_text("utf-8"),
        json.loads(Path("report/metrics.json").read_text()),
    )
    command = html.unescape(re.search(r"<pre>(.*)</pre>\s*</main>", page)[1])
    assert command == metrics["train_command"] == capsys.readouterr().out.splitlines()[-1]
    assert "<b>" not in page and "&.png" not in page
    assert all(source.startswith("data:") for source in re.findall(r'src="(.*?)"', page))
    for heading in (
        "Eigenimages",
        "Mean wavelet responses",
        "Where the selected features lie",
        "worst mistakes",
    ):
        assert heading in page
    for plot in ("roc", "speed"):
        assert ElementTree.parse(f"report/{plot}.svg").getroot().tag.endswith("svg")

    assert metrics["runs"][0]["features"]
    planner = Mock(wraps=trainer.recipe_for)
    monkeypatch.setattr(trainer, "recipe_for", planner)
    assert run(*shlex.split(command)[1:]) == 0
    model, winner = detector.load("winner.safetensors"), metrics["runs"][0]
    stage = model.describe()["classes"][0]["stages"][-1]
    specs = (winner["features"], "vcc:members=3:C=1", "polynomial:degree=2", winner["select"])
    assert planner.call_args.args[3:7] == specs and command.endswith("--seed 3")
    steps = re.sub(r":[^+]*", "", winner["features"]) + "+columns" * bool(winner["select"])
    assert (stage["window"], stage["features"]) == ("16x16", steps)
    assert len(model.describe()["classes"][0]["stages"]) == 1
    assert model.labels == (LABEL,) and finds_a_ring(model)


def test_whole_detectors_pick_the_winner_and_their_figures_are_what_its_options_give(
    tmp_path, monkeypatch, quick_training
):
    monkeypatch.setattr("detector.comparison.splitting._PIXELS_OF_TEST_NEGATIVES", 300 * 16 * 16)
    training, test = shapes.scenes(8), shapes.scenes(6, first_seed=50)
    comparison = detector.compare(
        training, test=test, features="pixels", window=(16, 16), detectors=2, jobs=1
    )
    assert {each.setup.source for each in comparison.detectors} == {"pixels", "map learned"}
    assert (
        comparison.train_command("d", comparison.default)
        == "detector train d --out winner.safetensors --label ring"
    )
    worst = comparison.detectors[-1]
    model = detector.train(training, **comparison.train_options(worst.setup), jobs=1)
    assert detector.evaluate(model, test, jobs=1).ap == pytest.approx(worst.ap.value)
    assert comparison.winner == comparison.detectors[0].setup and comparison.detectors[0].gain.value >= 0
    assert "Whole detectors" in write_comparison_report(comparison, tmp_path, "d", "").read_text("utf-8")


@pytest.mark.parametrize("option", [["--select", "many"], ["--window", "19"], ["--features", "sift"]])
def test_a_bad_option_is_one_sentence_and_status_two(tmp_path, capsys, option):
    assert run("compare", str(tmp_path), "--report", str(tmp_path / "report"), *option) == 2
    assert re.fullmatch(f"Error: .*'{option[1]}'.*\n", capsys.readouterr().err)


def test_the_worst_mistakes_are_all_wrong_and_none_is_left_out():
    windows = np.random.default_rng(0).integers(0, 200, (100, 8, 8), np.uint8)
    y = np.repeat([1, -1], 50)
    windows[y > 0, 3:5] = 255
    mislabelled = np.where(np.isin(np.arange(100), [3, 70, 71]), -y, y)
    comparison = detector.compare((windows, y), test=(windows, mislabelled), features="pixels", jobs=1)
    signs = [[picture.caption[0] for picture in _worst(comparison, sign)] for sign in (1, -1)]
    assert signs == [["-", "-"], ["+"]]


def test_the_winners_curve_lies_on_top_and_its_equal_shows_around_it():
    windows = np.random.default_rng(0).integers(0, 200, (100, 8, 8), np.uint8)
    windows[:50, 3:5] = 255
    comparison = detector.compare(
        (windows, np.repeat([1, -1], 50)), features="pixels", kernel="linear,gaussian", jobs=1
    )
    curves = dict(
        zip(comparison.names()[:2], (result.figures for result in comparison.results), strict=False)
    )
    winner, equal = roc_plot(curves).axes[0].lines
    np.testing.assert_array_equal(winner.get_ydata(), equal.get_ydata())
    assert winner.zorder > equal.zorder and winner.get_linewidth() < equal.get_linewidth()
    assert comparison.winner.kernel == "linear" and "listed first" in comparison.tie_break()


FEATURES = [
    "equalize+pixels",
    "sigmoid+pca",
    "haar",
    "wavelet:family=sym4+sigmoid",
    "fisher",
    "fisher-mixture",
    "lbp",
    "hog",
    "patches:atoms=32",
]
CLASSIFIERS = ["svm:C=1", "vcc:members=3:C=1", "acc:members=3:C=1"]
KERNELS = ["gaussian", "polynomial:degree=2", "linear", "polynomial:degree=3"]


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize("features", FEATURES)
def test_every_representation_and_classifier_trains_saves_loads_and_scans(features, classifier, tmp_path):
    turn = FEATURES.index(features) + CLASSIFIERS.index(classifier)
    options = {"kernel": KERNELS[turn % len(KERNELS)], "select": 8 if turn % 5 == 3 else None}
    recipe = shapes.quick_recipe(
        window=(20, 20), features=features, classifier=classifier, feature_map="cells", **options
    )
    count = 1200 if options["select"] else 500  # eight features need more to tell a ring from a part of one
    sampling = replace(recipe.stages[0].sampling, samples=(count, count))
    stage = replace(recipe.stages[0], sampling=sampling, second_look=0)
    proposer = replace(recipe.proposer, objects=12, samples=200)
    recipe = replace(recipe, proposer=proposer, stages=(stage,), folds=1)
    model = trainer.train_to_recipe(read_dataset(shapes.scenes(6)), ["ring"], recipe, jobs=1)
    model.save(tmp_path / "model.safetensors")
    loaded = detector.load(tmp_path / "model.safetensors")
    image = shapes.scene(99)[0]
    np.testing.assert_allclose(loaded.detect(image, 0).scores, model.detect(image, 0).scores, atol=1e-3)
    assert finds_a_ring(loaded)
    assert finds_a_ring(loaded, exhaustive=True)
