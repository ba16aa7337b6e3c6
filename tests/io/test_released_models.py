"""Model files that the releases wrote, one of each kind, and the best detections that they got from them."""

import json
from pathlib import Path

import numpy as np
import pytest

import detector
from detector.scanning.boxes import iou

RELEASED = Path(__file__).parent / "released"
EXPECTED = {
    f"{listing.parent.name}/{name}": expected
    for listing in sorted(RELEASED.glob("*/detections.json"))
    for name, expected in json.loads(listing.read_text()).items()
}


def assert_same_detections(model, image, expected, exhaustive=False):
    found = model.detect(RELEASED / image, threshold=0, exhaustive=exhaustive)
    np.testing.assert_allclose(found.scores[: len(expected["scores"])], expected["scores"], 0.01, 5e-4)
    same_class = np.array(expected["labels"])[:, None] == found.labels
    nearest = (iou(np.array(expected["xyxy"]), found.xyxy) * same_class).argmax(
        1
    )  # near ties may change places
    assert found.labels[nearest].tolist() == expected["labels"]
    np.testing.assert_allclose(found.xyxy[nearest], expected["xyxy"], atol=0.2)
    np.testing.assert_allclose(found.scores[nearest], expected["scores"], 0.01, 5e-4)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_model_keeps_its_detections_also_when_saved_again(name, tmp_path):
    expected, model = EXPECTED[name], detector.load(RELEASED / f"{name}.safetensors")
    assert_same_detections(model, expected["image"], expected["cascade"])
    if "exhaustive" in expected:
        assert_same_detections(model, expected["image"], expected["exhaustive"], exhaustive=True)
    model.save(tmp_path / "again.safetensors")
    assert_same_detections(
        detector.load(tmp_path / "again.safetensors"), expected["image"], expected["cascade"]
    )


@pytest.mark.parametrize(
    "listing", sorted(RELEASED.glob("*/fingerprints.json")), ids=lambda path: path.parent.name
)
def test_a_released_model_keeps_the_fingerprint_by_which_an_interrupted_run_knows_it(listing):
    found = {path.stem: detector.load(path).fingerprint for path in listing.parent.glob("*.safetensors")}
    assert found == json.loads(listing.read_text())
