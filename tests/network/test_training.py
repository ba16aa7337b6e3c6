import os
import pickle
import shutil
import sys

import networks
import numpy as np
import pytest
import shapes

import detector
from detector.base.errors import DetectorError
from detector.cli.info import info
from detector.features import Network
from detector.io import model_file
from detector.scanning.boxes import iou


def assert_finds_rings(model):
    for image, boxes, _ in shapes.scenes(3, first_seed=100):
        best = model.detect(image, threshold=0)
        assert (iou(boxes, best.xyxy[np.argsort(-best.scores)[:2]]).max(1) > 0.5).all()


@pytest.fixture
def spec(tmp_path):
    return f"network:model={networks.write_resnet(tmp_path / 'tiny')}:size=32:depth=2"


@pytest.fixture
def saved(spec, quick_training, tmp_path):
    path = tmp_path / "ring.safetensors"
    detector.train(shapes.scenes(12), features=spec, jobs=1).save(path)
    return path


def test_the_model_file_stands_alone(saved, tmp_path, monkeypatch, capsys):
    shutil.rmtree(tmp_path / "tiny")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert_finds_rings(pickle.loads(pickle.dumps(detector.load(saved))))
    assert tmp_path.name.encode() not in saved.read_bytes()
    info(str(saved))
    assert "network    tiny, licence: cc0-1.0" in capsys.readouterr().out


def test_an_edited_file_cannot_reach_beyond_itself(saved, tmp_path):
    edits = {
        "EPContext": lambda step, node: node.update(operator="EPContext"),
        "Loop": lambda step, node: node.update(operator="Loop"),
        "not made of numbers": lambda step, node: node["attributes"].update(value={"location": "other.bin"}),
        "'values'": lambda step, node: step["backbone"]["graph"]["weights"][0].update(values="other.bin"),
        "does not run": lambda step, node: node.update(inputs=["other.bin"]),
        "'backbone'": lambda step, node: (step.pop("backbone"), step["settings"].update(model="tiny")),
    }
    for message, edit in edits.items():
        record = model_file.read_record(saved)
        step = record["components"][0]["stages"][-1]["reader"]["representation"]["steps"][0]
        edit(step, step["backbone"]["graph"]["nodes"][0])
        (tmp_path / "edited").write_bytes(model_file.encode(record))
        with pytest.raises(DetectorError, match=f"is damaged.*{message}"):
            detector.load(tmp_path / "edited")


@pytest.mark.parametrize(
    ("classifier", "select"), [("svm", 40), ("vcc:members=3", None), ("acc:members=3", None)]
)
def test_any_classifier_can_judge_the_features(spec, quick_training, classifier, select):
    model = detector.train(shapes.scenes(12), features=spec, classifier=classifier, select=select, jobs=1)
    last = model.describe()["classes"][0]["stages"][-1]
    assert last["features"] == ("network+columns" if select else "network")
    assert last["classifier"] != "linear"
    assert_finds_rings(model)


def test_it_is_a_row_in_a_comparison(spec, monkeypatch, quick_training):
    monkeypatch.setattr("detector.comparison.splitting._TRAINING_NEGATIVES", 200)
    monkeypatch.setattr("detector.comparison.splitting._TEST_NEGATIVES", 300)
    joined = spec.replace(":size=32", "")
    comparison = detector.compare(shapes.scenes(6), features=[spec, joined], detectors=0, jobs=1)
    rows = {result.run.setup.source: result.figures.auc.value for result in comparison.results}
    assert set(rows) == {spec, f"map learned+{joined}", "map learned"} and min(rows.values()) > 0.9


@pytest.mark.skipif(os.environ.get("DETECTOR_TEST_DOWNLOADS") != "1", reason="needs the model hub")
def test_the_real_weights(quick_training, tmp_path):
    detector.train(shapes.scenes(12), features="network").save(tmp_path / "ring.safetensors")
    model = detector.load(tmp_path / "ring.safetensors")
    assert_finds_rings(model)
    assert model.describe()["classes"][0]["map"] == "learned+network"
    origin = model.describe()["classes"][0]["networks"][-1]
    assert Network.model in origin["source"] and origin["licence"] == "apache-2.0"
