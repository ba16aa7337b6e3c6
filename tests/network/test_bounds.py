"""A small graph cannot take much memory."""

import networks
import numpy as np
import pytest
from onnx.helper import make_node

from detector.base.errors import DetectorError
from detector.features import Network
from detector.features.learned import NetworkMap
from detector.features.network.graph import FLOAT, Graph

ONE, SIDE = np.ones((1, 1), np.float32), 30_000


def doubled(add, value, times):
    return doubled(add, add("Concat", value, value, axis=0), times - 1) if times else value


HUGE = {
    "ConstantOfShape": lambda add, x: add("ConstantOfShape", np.array([SIDE, SIDE])),
    "a computed shape": lambda add, x: add("ConstantOfShape", add("Mul", add("Shape", x), np.array([30]))),
    "Expand": lambda add, x: add("Expand", ONE, np.array([SIDE, SIDE])),
    "Tile": lambda add, x: add("Tile", ONE, np.array([SIDE, SIDE])),
    "Range": lambda add, x: add("Range", np.array(0.0), np.array(2e9), np.array(1.0)),
    "Pad": lambda add, x: add("Pad", ONE, np.array([0, 0, SIDE, SIDE])),
    "broadcasting": lambda add, x: add("Add", np.ones((SIDE, 1)), np.ones((1, SIDE))),
    "MatMul": lambda add, x: add("MatMul", np.ones((SIDE, 1)), np.ones((1, SIDE))),
    "doubling": lambda add, x: doubled(add, np.ones(1), 23),
    "growth with the image": lambda add, x: add("Resize", x, "", np.array([1.0, 20, 20, 1])),
}


def map_with(make):
    graph = Graph()
    pixels = graph.add("Cast", graph.input, to=FLOAT)
    total = graph.add("ReduceSum", make(graph.add, pixels), keepdims=0)
    cells = graph.add("Slice", pixels, *map(np.array, ([0, 0], [9999, 9999], [1, 2], [8, 8])))
    output = graph.add("QuantizeLinear", graph.add("Add", cells, total), np.array(1.0))
    return NetworkMap("network", graph, [output], [8], "", "")


@pytest.mark.parametrize("name", HUGE)
def test_a_map_that_asks_for_too_much_is_refused(name):
    with pytest.raises(DetectorError, match="memory"):
        map_with(HUGE[name]).grids(np.zeros((32, 32, 3), np.uint8))


def test_a_modest_constant_is_allowed():
    modest = map_with(lambda add, x: add("Expand", ONE, np.array([10, 10])))
    np.testing.assert_array_equal(modest.grids(np.zeros((32, 64, 3), np.uint8)), np.full((1, 4, 8, 3), 100))


def test_a_backbone_for_crops_is_bounded_too(tmp_path):
    nodes = [
        make_node("Constant", [], ["n"], value_ints=[1, 1, 150, 150]),
        make_node("Tile", ["x", "n"], ["y"]),
    ]
    with pytest.raises(DetectorError, match="memory"):
        Network(str(networks.write_onnx(tmp_path / "own.onnx", nodes))).fit()
