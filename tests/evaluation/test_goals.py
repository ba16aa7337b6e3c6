from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from squares import SquareFinder, save, scene

import detector
from detector.cli import main
from detector.evaluation.curves import Curve
from detector.evaluation.goals import Goal, choose
from detector.evaluation.matching import Matches
from detector.io.images import read_image


def curve_of(right, wrong=(), missed=0):
    taken = np.r_[np.arange(len(right)), [-1] * len(wrong)].astype(int)
    return Curve([Matches(np.r_[right, wrong], taken, np.zeros(len(taken), bool), len(right) + missed)])


def test_the_interval_holds_the_true_threshold_nine_times_in_ten():
    rng = np.random.default_rng(0)
    choices = [choose(curve_of(rng.random(200)), Goal("recall", 0.9)) for _ in range(200)]
    assert np.median([choice.threshold for choice in choices]) == pytest.approx(0.1, abs=0.01)
    assert 0.93 <= np.mean([choice.safe <= 0.1 for choice in choices]) < 1
    assert 0.85 <= np.mean([choice.safe <= 0.1 <= choice.bold for choice in choices]) < 0.98


def test_a_precision_is_met_with_the_fewest_misses():
    rng = np.random.default_rng(0)
    curve = curve_of(rng.beta(4, 1, 300), rng.beta(1, 4, 900))
    choice = choose(curve, Goal("precision", 0.9))
    precision, recall = curve.precision_recall_at(choice.threshold)
    assert precision >= 0.9 and recall == curve.recall[curve.precision >= 0.9].max()
    right, wrong = curve.counts_at(choice.safe)
    assert binomtest(right, right + wrong).proportion_ci(0.9).low >= 0.9
    assert choice.bold < choice.threshold < choice.safe


def test_too_few_objects_promise_nothing_and_a_goal_may_be_out_of_reach():
    goal, scores = Goal("recall", 0.99), np.linspace(0.5, 0.9, 299)
    assert [choose(curve_of(scores[:count]), goal).safe for count in (298, 299)] == [None, 0.5]
    assert choose(curve_of([0.9], missed=1), goal) is choose(curve_of([], missed=1), goal) is None


def test_two_folders_are_judged_by_image(tmp_path):
    for name, brightness in {"with/a": 255, "with/day 2/b": 102, "without/c": 153}.items():
        save(tmp_path / f"{name}.png", scene([(4, 4, 16), (40, 4, 16)], brightness=brightness))
    save(tmp_path / "without/d.png", scene())
    options = {"without": tmp_path / "without", "labels": "red"}
    (usual,) = detector.evaluate(SquareFinder(), tmp_path / "with", **options).classes.values()
    assert usual["by_image"] == {"with": 2, "missed": 1, "without": 2, "false_alarms": 1}
    careful = detector.evaluate(SquareFinder(), tmp_path / "with", recall=1, **options)
    assert careful.thresholds == {"red": pytest.approx(0.4, abs=0.011)} and careful.problems == []
    assert careful.confusion == [[2, 0], [1, 0]]


def test_the_confusion_matrix_counts_each_object_and_each_detection_once():
    image = scene(red=[(4, 4, 16), (30, 4, 16), (60, 4, 16)], green=[(4, 40, 16)])
    boxes = [[x, y, x + 16, y + 16] for x, y in ((4, 4), (30, 4), (4, 40), (60, 40))]
    evaluation = detector.evaluate(SquareFinder(), [(image, boxes, ["red", "green", "green", "red"])])
    assert evaluation.confusion == [[1, 1, 0], [0, 1, 1], [0, 1, 0]]  # green, red, nothing


def test_the_copy_of_the_model_reaches_the_recall(tmp_path, capsys):
    save(tmp_path / "without/a.png", scene())
    save(
        tmp_path / "with/a.jpg",
        read_image(Path(__file__).parents[2] / "data/samples/astronaut.jpg")[::4, ::4],
    )
    out, folders = tmp_path / "copy.safetensors", [tmp_path / "with", "--without", tmp_path / "without"]
    with pytest.raises(SystemExit, match="0"):
        main(["evaluate", *map(str, folders), "--recall", "0.9", "--out", str(out)])
    assert "at least 29 objects" in capsys.readouterr().err
    copy = detector.load(out)
    assert copy.detect(tmp_path / "with/a.jpg").scores == pytest.approx([copy.thresholds["face"]], abs=0.01)
