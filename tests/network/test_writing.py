import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from detector.features.network.graph import Graph
from detector.features.network.writing import PRODUCER, serialize

VALUES = [2, -(2**40), 0.5, "néarest", [1, -300], [1, 0.5], np.eye(2, dtype=np.float32)]
ELEMENTS = ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]


@pytest.mark.parametrize("element", ELEMENTS)
def test_the_bytes_are_those_that_the_onnx_package_writes(element):
    weights = np.arange(600).reshape(2, 300).T.astype(element)
    graph = Graph(weights={"w": weights})
    graph.add("Relu", "pixels", "", "w", **{f"a{index}": value for index, value in enumerate(VALUES)})
    ours = serialize(graph, {"pixels": (element, ("height", 3))}, {"v0.0": (np.uint8, None)}, {"key": "€"})

    plain = [*VALUES[:-1], numpy_helper.from_array(VALUES[-1], "a6")]
    attributes = {f"a{index}": value for index, value in enumerate(plain)}
    kind = helper.np_dtype_to_tensor_dtype(weights.dtype)
    body = helper.make_graph(
        [helper.make_node("Relu", ["pixels", "", "w"], ["v0.0"], "n0", **attributes)],
        "detector",
        [helper.make_tensor_value_info("pixels", kind, ("height", 3))],
        [helper.make_tensor_value_info("v0.0", onnx.TensorProto.UINT8, None)],
        [numpy_helper.from_array(weights, "w")],
    )
    opsets = [helper.make_opsetid("", 20)]
    model = helper.make_model(body, ir_version=9, producer_name=PRODUCER, opset_imports=opsets)
    helper.set_model_props(model, {"key": "€"})
    assert ours == model.SerializeToString()


def test_opening_a_model_imports_neither_onnx_nor_protobuf():
    program = "import sys, detector; detector.load('face'); "
    program += "assert not {'onnx', 'google.protobuf'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
