"""Any network that gives grids, as a feature map."""

import networks
import numpy as np
import onnxruntime
import pytest
import shapes
from onnx.helper import make_node

import detector
from detector.base.errors import DetectorError
from detector.export.model import export_onnx
from detector.features.network.representation import load_map
from detector.scanning.boxes import iou


def pool(stride, source="x", result="y", side=None):
    return make_node(
        "AveragePool", [source], [result], kernel_shape=[side or stride] * 2, strides=[stride] * 2
    )


def image(height, width, block):
    colours = np.random.default_rng(0).integers(0, 256, (height // block, width // block, 3), np.uint8)
    return colours, colours.repeat(block, 0).repeat(block, 1)


@pytest.mark.parametrize("shape", [("n", 3, "h", "w"), (1, 3, 56, 56)])
@pytest.mark.parametrize("stride", [4, 7, 14])
def test_a_grid_of_any_stride_keeps_each_cells_proportions_and_signs(tmp_path, stride, shape):
    made = load_map(str(networks.write_onnx(tmp_path / "own.onnx", [pool(stride)], shape)))
    colours, pixels = image(56, 84, stride)
    values = (colours / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    expected = np.dstack([values, -values]).clip(0)
    assert made.strides == (stride,) and (made.source, made.licence) == ("own.onnx", "mit")
    np.testing.assert_allclose(made.grids(pixels)[0], 255 * expected / expected.max(2, keepdims=True), atol=1)


@pytest.mark.parametrize(
    ("nodes", "strides"),
    [
        ([pool(8, result="a"), make_node("Transpose", ["a"], ["y"], perm=[0, 2, 3, 1])], (8,)),
        ([pool(8, side=12)], (8,)),  # it loses a cell
        (  # a classifier, with an operator that is not supported
            [
                *(pool(4, "x", "a"), make_node("Conv", ["a", "k"], ["b"])),
                *(pool(2, "b", "c"), make_node("Conv", ["c", "k"], ["d"])),
                *(pool(3, "d", "e"), make_node("Conv", ["e", "k"], ["f"])),
                *(make_node("Flatten", ["f"], ["g"]), make_node("Hardmax", ["g"], ["y"])),
            ],
            (8, 24),
        ),
    ],
)
def test_grids_are_found_in_other_layouts_and_inside_a_classifier(tmp_path, nodes, strides):
    made = load_map(f"network:model={networks.write_onnx(tmp_path / 'own.onnx', nodes)}:size=240")
    assert made.strides == strides
    assert [grid.shape[:2] for grid in made.grids(image(48, 96, 8)[1])] == [
        (48 // s, 96 // s) for s in strides
    ]


def test_a_network_with_no_grid_is_refused(tmp_path):
    with pytest.raises(DetectorError, match=r"no grid.*--features network"):
        load_map(str(networks.write_onnx(tmp_path / "own.onnx", [make_node("Flatten", ["x"], ["y"])])))


@pytest.mark.parametrize(("spec", "stride"), [("{}", 7), ("learned+{}", 12)])
def test_a_model_on_such_a_map_stands_alone_and_exports(tmp_path, quick_training, spec, stride):
    path = networks.write_onnx(tmp_path / "Own.onnx", [pool(stride)])
    detector.train(shapes.scenes(8), map=spec.format(path), jobs=1).save(tmp_path / "model")
    path.unlink()
    model, ((pixels, boxes, _),) = detector.load(tmp_path / "model"), shapes.scenes(1, first_seed=100)
    found = model.detect(pixels, threshold=0)
    best = found.xyxy[[found.scores.argmax()]]
    exported = onnxruntime.InferenceSession(export_onnx(model, "it")).run(["boxes"], {"image": pixels})[0]
    assert iou(best, boxes).max() > 0.5 and iou(best, exported).max() > 0.9


def test_a_network_that_was_trained_on_bytes_gets_bytes(tmp_path):
    nodes = [
        make_node("Constant", [], ["top"], value_float=255.0),
        make_node("Div", ["x", "top"], ["shares"]),
        make_node("Conv", ["shares", "k"], ["swapped"]),
        pool(8, "swapped"),
    ]
    colours, pixels = image(32, 32, 8)
    (grid,) = load_map(str(networks.write_onnx(tmp_path / "own.onnx", nodes))).grids(pixels)
    np.testing.assert_allclose(grid[..., 2::-1], 255.0 * colours / colours.max(2, keepdims=True), atol=1)
