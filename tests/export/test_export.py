import json
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import shapes
import skimage.data

import detector
from detector.cli.export import export
from detector.export.model import export_onnx
from detector.scanning.boxes import iou

RELEASED = Path(__file__).parent.parent / "io" / "released"


def opened(model):
    content = export_onnx(model, "it")
    graph = onnx.load_from_string(content)
    onnx.checker.check_model(graph)
    assert {node.domain for node in graph.graph.node} == {""}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options)
    names = [output.name for output in session.get_outputs()]
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == list(model.labels)
    return lambda image: dict(zip(names, session.run(None, {"image": image}), strict=True))


def assert_same(model, run, image):
    """Every detection above 0.05, on either side, is on the other with its score to within 0.02."""
    ours, theirs = model.detect(image, 0), run(image)
    assert ours.scores[0] > 0.5 and (np.diff(theirs["scores"]) <= 0).all()
    same_class = ours.labels[:, None] == np.array(model.labels)[theirs["classes"]]
    close = np.abs(ours.scores[:, None] - theirs["scores"]) <= 0.02
    overlaps = iou(ours.xyxy, theirs["boxes"]) * same_class * close
    assert (overlaps.max(1)[ours.scores > 0.05] > 0.9).all()
    assert (overlaps.max(0)[theirs["scores"] > 0.05] > 0.9).all()
    ours, overlaps = ours[ours.scores > 0.05], overlaps[ours.scores > 0.05]
    if ours.landmarks is not None:
        np.testing.assert_allclose(
            theirs["landmarks"][overlaps.argmax(1)], ours.landmarks, atol=len(image) / 150
        )


@pytest.mark.parametrize("name", ["face", "person", "everyday"])
def test_a_shipped_model_exports_for_images_of_any_size(name):
    model = detector.load(name)
    run = opened(model)
    for size in ((150, 170), (512, 512), (1300, 1111)):
        assert_same(model, run, cv2.resize(skimage.data.astronaut(), size, interpolation=cv2.INTER_AREA))
    for shape in ((1, 1, 3), (3, 900, 3), (200, 300, 3)):
        assert run(np.full(shape, 128, np.uint8))["scores"].max(initial=0) < 0.2


@pytest.mark.filterwarnings("ignore::detector.DetectorWarning")
def test_a_users_model_exports(joint_model):
    run = opened(joint_model)
    for seed, zoom in ((100, 1), (101, 0.8), (102, 3), (103, 7)):
        image = shapes.scene(seed, labels=("ring", "cross"))[0]
        assert_same(joint_model, run, cv2.resize(image, None, fx=zoom, fy=zoom))


@pytest.mark.parametrize(
    "options",
    [
        {"classifier": "vcc:members=2:C=1"},
        {"classifier": "linear_svm:C=1"},
        {"select": 50},
        {"kernel": "polynomial:degree=2", "classifier": "svm:C=1"},
    ],
)
def test_other_machines_export(quick_training, options):
    model = detector.train(shapes.scenes(8), **options)
    assert_same(model, opened(model), shapes.scene(100)[0])


@pytest.mark.parametrize(
    ("file", "part"),
    [
        ("version-1", "map cells with templates"),
        ("version-2", "gradient cells"),
        ("version-2/pooled-acc-signs", "classifier"),
    ],
)
def test_a_refusal_names_the_part(file, part, tmp_path):
    with pytest.raises(detector.DetectorError, match=f"Cannot export .*{file}.*{part}"):
        export(str(RELEASED / f"{file}.safetensors"), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_combined_models_are_refused():
    with pytest.raises(detector.DetectorError, match="several models"):
        export_onnx(detector.Detector.combine([detector.load("face"), detector.load("person")]), "it")


def test_only_an_earlier_export_is_replaced(tmp_path):
    out = tmp_path / "model.onnx"
    out.write_bytes(b"another network")
    with pytest.raises(detector.DetectorError, match="--overwrite"):
        export("face", out)
    export("face", out, overwrite=True)
    export("person", out)
    assert onnx.load(out).metadata_props[0].value == '["person"]'
