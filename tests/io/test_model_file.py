import json
import random
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import shapes
from PIL import Image

import detector
from detector.io import model_file

RELEASED = Path(__file__).parent / "released"


def same(found, expected):
    return all(
        np.array_equal(getattr(found, key), getattr(expected, key)) for key in ("xyxy", "scores", "labels")
    )


@pytest.fixture
def saved(ring_model, tmp_path):
    ring_model.save(tmp_path / "ring.safetensors")
    return tmp_path / "ring.safetensors"


def test_a_saved_model_gives_the_same_detections(ring_model, saved):
    image, loaded = shapes.scene(100)[0], detector.load(saved)
    assert same(loaded.detect(image, 0), ring_model.detect(image, 0))
    assert loaded.training["held_out"] == ring_model.training["held_out"]


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.safetensors")), ids=lambda path: path.stem)
def test_files_of_every_released_format_keep_their_detections(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    found = detector.load(path).detect(Image.open(RELEASED / "scene.png"), threshold=expected["threshold"])
    assert found.labels.tolist() == expected["labels"]
    np.testing.assert_allclose(found.xyxy, expected["xyxy"], atol=0.2)
    np.testing.assert_allclose(found.scores, expected["scores"], atol=0.01)


def test_the_current_format_has_such_a_file():
    assert (RELEASED / f"version-{model_file.FORMAT_VERSION}.safetensors").exists()


@pytest.mark.parametrize(
    "content", [b"", b"hello", b"\x80\x04pickle", safetensors.numpy.save({"a": np.zeros(2)})]
)
def test_other_files_are_not_models(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(detector.DetectorError, match="file is not a detector model"):
        detector.load(tmp_path / "file")


def test_a_missing_file_or_a_folder_is_explained(tmp_path):
    with pytest.raises(detector.DetectorError, match="give face, person, "):
        detector.load("faces")
    with pytest.raises(detector.DetectorError, match="Cannot read the model"):
        detector.load(tmp_path)


def test_a_newer_format_asks_for_an_upgrade(ring_model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        ring_model.save(tmp_path / "new")
    with pytest.raises(detector.DetectorError, match=r"version 99.*upgrade"):
        detector.load(tmp_path / "new")


def test_a_flipped_bit_in_the_weights_is_noticed(saved):
    content = bytearray(saved.read_bytes())
    content[-100] ^= 1
    saved.write_bytes(content)
    with pytest.raises(detector.DetectorError, match="altered"):
        detector.load(saved)


@pytest.mark.parametrize("trouble", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_save_that_is_cut_short_leaves_the_old_file_and_nothing_else(saved, monkeypatch, trouble):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise trouble

    before, other = saved.read_bytes(), detector.load(RELEASED / "version-1.safetensors")
    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises((KeyboardInterrupt, detector.DetectorError)):
        other.save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_the_size_limit_can_be_set(saved, monkeypatch):
    monkeypatch.setenv("DETECTOR_MAX_MODEL_MB", "0")
    with pytest.raises(detector.DetectorError, match="over the limit"):
        detector.load(saved)


def test_a_shipped_model_can_leave_its_map_in_another_file_but_is_saved_whole(
    joint_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(model_file, "shipped_path", lambda name: tmp_path / f"{name}.safetensors")
    shared, thin, whole = tmp_path / "map.safetensors", tmp_path / "thin", tmp_path / "whole"
    shared.write_bytes(model_file.encode({"map": joint_model._components[0].proposer.maps[0].to_record()}))
    thin.write_bytes(model_file.encode(joint_model.to_record(), sharing="map"))
    detector.load(thin).save(whole)
    assert whole.stat().st_size - thin.stat().st_size > 0.9 * shared.stat().st_size
    shared.write_bytes(model_file.encode({"map": np.ones(3)}))
    assert detector.load(whole).fingerprint == joint_model.fingerprint
    with pytest.raises(detector.DetectorError, match="another release's shipped model"):
        detector.load(thin)


def places(value):
    keys = value.keys() if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_edited_model_is_refused_or_still_runs(saved):
    dice, image, original, refused = random.Random(0), shapes.scene(100)[0], saved.with_name("original"), 0
    saved.rename(original)
    odd_values = [
        None,
        -1,
        0,
        1,
        3,
        10**9,
        0.5,
        1e-9,
        1e300,
        "",
        "hog",
        True,
        [],
        {},
        [1],
        np.zeros(3, np.float32),
    ]
    for _ in range(400):
        record = model_file.read_record(original)
        holder, key = dice.choice(list(places(record["components"])))
        value = holder[key]
        reshaped = (
            [value[:-1], value[..., :-1], value.T, value * np.nan] if isinstance(value, np.ndarray) else []
        )
        holder[key] = dice.choice(odd_values + 4 * reshaped)
        saved.write_bytes(model_file.encode(record))
        try:
            model = detector.load(saved)
        except detector.DetectorError as error:
            assert str(saved) in str(error)
            refused += 1
        else:
            found = model.detect(image, threshold=0)
            assert np.isfinite(found.xyxy).all() and ((found.scores >= 0) & (found.scores <= 1)).all()
    assert refused > 200
