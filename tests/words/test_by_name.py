import json
import os
import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import detector
from detector.cli import main
from detector.features.network import large, owlvit
from detector.features.network.large import FOLDER_VARIABLE, LargeModel
from detector.scanning import boxes as geometry
from detector.scanning.proposers import names
from detector.scanning.zooms import Zoomer
from detector.web.workbench import Workbench

SAMPLES = Path(__file__).parents[2] / "data/samples"
PHOTO = SAMPLES / "coffee.jpg"
FROZEN = Path(__file__).with_name("version-3-large.safetensors")


def differences_from_transformers(folder, texts):
    """For each token of a square photo: in its box, as a share of the side, and in its probabilities."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    model = LargeModel.installed()
    pixels = np.array(Image.open(PHOTO).resize((model.side * model.patch,) * 2))
    tokens = model.tokens(pixels).astype(np.float32)
    pieces = transformers.CLIPTokenizer.from_pretrained(folder, pad_token="<|endoftext|>")
    inputs = transformers.OwlViTImageProcessorPil(do_resize=False)(pixels, return_tensors="pt")
    with torch.no_grad():
        network = transformers.OwlViTForObjectDetection.from_pretrained(folder)
        theirs = network(**pieces(texts, padding=True, return_tensors="pt"), **inputs)
    boxes = geometry.around(*np.split(theirs.pred_boxes[0].numpy(), 2, axis=1))
    scores = torch.tensor(owlvit.logits_of(tokens, model.embed(texts)[0])).sigmoid()
    return (
        np.abs(owlvit.boxes_of(tokens, model.side) / model.side - boxes).max(1),
        (scores - theirs.logits[0].sigmoid()).abs().numpy(),
    )


def test_random_weights_give_transformers_boxes_and_scores(tiny):
    boxes, scores = differences_from_transformers(tiny, ["a cup", "It's  a Café, no. 12!"])
    assert boxes.max() < 0.003
    assert scores.max() < 0.01


@pytest.mark.skipif(os.environ.get("DETECTOR_TEST_DOWNLOADS") != "1", reason="needs the model hub")
def test_the_real_model_finds_a_cup_as_transformers_does(monkeypatch):
    monkeypatch.delenv(FOLDER_VARIABLE)
    found = detector.from_words(["cup=cup", "giraffe=giraffe"]).detect(PHOTO)
    assert found.labels.tolist() == ["cup"]
    assert geometry.iou(found.xyxy, np.array([[170, 18, 412, 305]]))[0, 0] > 0.7
    frozen = detector.load(FROZEN).detect(PHOTO)
    assert geometry.iou(frozen.xyxy[:1], found.xyxy)[0, 0] > 0.8
    texts = ["a photo of a cup", "a tea-spoon's handle"]
    boxes, scores = differences_from_transformers(large._folder(), texts)
    assert np.median(boxes) < 0.03  # what rounding to 8 bits costs
    assert scores.max() < 0.2
    tower = owlvit.image_tower
    monkeypatch.setattr(owlvit, "image_tower", lambda weights, config, exact: tower(weights, config, True))
    monkeypatch.setattr(large, "_image_runtime", large._image_runtime.__wrapped__)
    boxes, scores = differences_from_transformers(large._folder(), texts)
    assert max(boxes.max(), scores.max()) < 0.002


def test_a_saved_model_is_small_and_detects_the_same(tmp_path):
    model = detector.from_words(["traffic cone", "cat=a sleeping cat"])
    model.save(path := tmp_path / "named.safetensors")
    expected = model.detect(PHOTO, 0)
    assert set(expected.labels) == {"traffic cone", "cat"}
    assert path.stat().st_size < 4000
    for copy in (detector.load(path), pickle.loads(pickle.dumps(model))):
        found = copy.detect(PHOTO, 0)
        assert np.array_equal(found.xyxy, expected.xyxy)
        assert np.array_equal(found.scores, expected.scores)


def test_a_frozen_model_opens_and_refuses_a_folder_of_other_weights():
    model = detector.load(FROZEN)
    assert large.HUB_NAME in model.describe()["classes"][0]["networks"][0]["source"]
    with pytest.raises(detector.DetectorError, match=large.SHA256):
        model.detect(PHOTO)


def test_a_description_is_what_is_sought_and_other_names_change_nothing():
    alone = detector.from_words("sleeping cat").detect(PHOTO, 0)
    both = detector.from_words({"fox": "", "pet": "a sleeping cat"}).detect(PHOTO, 0)
    assert np.allclose(both.scores[both.labels == "pet"], alone.scores, atol=1e-5)


def test_a_model_refuses_other_weights_but_can_be_described(tmp_path, monkeypatch, other_weights):
    detector.from_words("cone").save(path := tmp_path / "cone.safetensors")
    for folder in (str(other_weights), ""):
        monkeypatch.setenv(FOLDER_VARIABLE, folder)
        model = detector.load(path)
        assert model.describe()["classes"][0]["networks"][0]["source"] == "tiny"
        with pytest.raises(detector.DetectorError, match="made with the weights of tiny"):
            model.detect(PHOTO)


@pytest.mark.parametrize("file", large.FILES)
def test_a_file_that_is_cut_short_or_missing_is_blamed(tiny, file):
    content = (tiny / file).read_bytes()
    (tiny / file).unlink()
    with pytest.raises(detector.DetectorError, match=f"lacks {file}"):
        detector.from_words("cone")
    (tiny / file).write_bytes(content[: len(content) // 2])
    with pytest.raises(detector.DetectorError, match=str(tiny)):
        detector.from_words("cone")


def test_the_download_is_announced_and_its_failure_explained(tiny, monkeypatch, capsys):
    def download(name, file, revision):
        assert (name, revision) == (large.HUB_NAME, large.REVISION)
        return str(tiny / file)

    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.delenv(FOLDER_VARIABLE)
    monkeypatch.setattr(large, "_from_hub", large._from_hub.__wrapped__)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *arguments, **options: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(detector.DetectorError, match=f"Cannot reach .* {FOLDER_VARIABLE} .*merges.txt"):
        detector.from_words("cone")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    LargeModel.installed()
    assert "Downloading google/owlvit-base-patch32 (613 MB" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "at least one"),
        ([" "], "is empty"),
        (["=a cat"], "is empty"),
        (["cat " * 30], "too long"),
        (["x" * 10**6], "too long"),
        (["a\0b"], "not text"),
        (["cat=tabby", "cat=kitten"], "two descriptions"),
    ],
)
def test_names_that_cannot_be_used(given, message):
    with pytest.raises(detector.DetectorError, match=message):
        detector.from_words(given)


def test_a_name_in_another_language_warns_unless_it_is_described():
    with pytest.warns(detector.DetectorWarning, match="knows English"):
        assert detector.from_words("猫").labels == ("猫",)
    with warnings.catch_warnings(action="error"):
        assert detector.from_words("猫=cat").labels == ("猫",)


def test_a_shipped_class_needs_no_large_model(tiny):
    assert detector.from_words("face=face").describe()["classes"][0]["map"] == "large"
    shutil.rmtree(tiny)
    model, photo = detector.from_words("Faces"), SAMPLES / "astronaut.jpg"
    assert "shipped model face" in model.training["advice"][0]
    assert model.detect(photo).labels.tolist() == ["Faces"]
    assert np.array_equal(model.detect(photo).xyxy, detector.load("face").detect(photo).xyxy)


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (100, 60), (900, 2500)])
def test_tiles_cover_any_image_with_whole_patches(size):
    proposer, image = (
        detector.from_words("cone")._components[0].proposer,
        np.zeros((*size[::-1], 3), np.uint8),
    )
    for zoom in proposer.zooms(40, *size):
        seen = np.zeros(size[::-1], bool)
        for pixels, place in names._tiles(Zoomer(image), zoom, proposer.model):
            assert all(side in range(16, 129, 16) for side in pixels.shape[:2])
            left, top, right, bottom = np.rint(place * np.tile(size, 2)).astype(int)
            seen[top:bottom, left:right] = True
        assert seen.all()


def test_a_small_object_is_found_once_and_in_place_by_the_tiles(monkeypatch):
    def tokens(model, pixels):
        """A network whose first token boxes what is bright, if that is at least 8 pixels high."""
        grid = np.zeros((len(pixels) // 16, pixels.shape[1] // 16, model.values))
        grid[..., owlvit.SHIFT], grid[..., owlvit.SCALE] = -20, 1
        rows, columns = np.nonzero(pixels[..., 0] > 127)
        if len(set(rows)) >= 8:
            low, high = np.array([[columns.min(), rows.min()], [columns.max() + 1, rows.max() + 1]]) / 128
            shares = np.hstack([(low + high) / 2, high - low])
            grid[0, 0, :5] = *np.log(shares / (1 - shares) * 7), 2
        return grid

    monkeypatch.setattr(LargeModel, "tokens", tokens)
    model = detector.from_words("square")
    for left, top in ((20, 30), (270, 150), (700, 440), (505, 215)):
        image = np.zeros((500, 900, 3), np.uint8)
        image[top : top + 30, left : left + 30] = 255
        found = model.detect(image, min_size=25)
        assert np.allclose(found.xyxy, [[left, top, left + 30, top + 30]], atol=2.5)
        assert len(found) == 1


def test_the_workbench_finds_typed_names_and_sees_each_image_once(tmp_path, monkeypatch):
    (folder := tmp_path / "photos").mkdir()
    shutil.copy(PHOTO, folder)
    bench = Workbench(folder)
    for words in (["../cone"], ["fox", "cat=a tabby"]):
        name = bench.shelf.add_words(words)
        (shown,) = (model for model in bench.news(None)["models"] if model["name"] == name)
        found = bench.shelf.finder(shown["key"], None).find(bench.gallery.photos()[0]).found
        assert {each.label for each in found} == {word.partition("=")[0] for word in words}
        monkeypatch.setattr(LargeModel, "tokens", None)
    bench.close()


def test_detect_finds_by_name_beside_a_model_and_hides_it(tmp_path, capsys):
    out, options = tmp_path / "found.jsonl", ["--find", "cone", "--find", "person", "--threshold", "cone=0"]
    with pytest.raises(SystemExit, match="0"):
        main(["detect", str(PHOTO), *options, "--blur", str(tmp_path / "hidden"), "--out", str(out)])
    assert {found["label"] for found in json.loads(out.read_text())["detections"]} - {"person"} == {"cone"}
    assert (tmp_path / "hidden/coffee.jpg").exists()
    assert "shipped model person" in capsys.readouterr().err
