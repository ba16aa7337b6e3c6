import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import detector

FOUND = detector.Detections(
    np.array([[1.0, 2, 11, 22], [5, 5, 6, 7]]),
    np.array([0.75, 0.5]),
    np.array(["cat", "dog"]),
    classes=("dog", "cat"),
)


def test_class_ids_follow_the_model_whatever_was_found():
    model = detector.Detector.combine([detector.load("person"), detector.load("face")])
    found = model.detect(Path(__file__).parents[2] / "data/samples/astronaut.jpg", labels="face")
    assert detector.Tracker().update(found)[0].class_ids.tolist() == [1]
    assert replace(FOUND, classes=()).class_ids.tolist() == [0, 1]


def test_rows_are_plain_and_a_data_frame_has_its_columns_even_if_empty():
    rows = json.loads(json.dumps(FOUND.to_rows()))
    assert rows[0] == {
        "label": "cat",
        "class_id": 1,
        "score": 0.75,
        "x": 1,
        "y": 2,
        "width": 10,
        "height": 20,
    }
    assert FOUND.to_pandas().to_dict("records") == rows
    assert list(FOUND[:0].to_pandas()) == list(rows[0])


def test_supervision_annotates_them():
    supervision = pytest.importorskip("supervision")
    theirs = replace(FOUND, tracks=np.array([7, 8])).to_supervision()
    assert (theirs.tracker_id.tolist(), theirs.class_id.tolist(), theirs.area.tolist()) == (
        [7, 8],
        [1, 0],
        [200, 2],
    )
    assert supervision.LabelAnnotator().annotate(np.zeros((40, 40, 3), np.uint8), theirs).any()
    assert FOUND[:0].to_supervision().is_empty()
