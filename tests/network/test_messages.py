import subprocess
import sys

import numpy as np
import onnx
import pytest

from detector.features.network.graph import Graph
from detector.features.network.messages import to_onnx

SIGNATURE = (np.uint8, ("height", 3))


@pytest.mark.parametrize("value", [2, 0.5, "nearest", [1, 2], [1, 0.5], np.eye(2, dtype=np.float32)])
def test_an_attribute_is_written_as_the_onnx_package_writes_it(value):
    graph = Graph()
    graph.add("Relu", graph.input, setting=value)
    (written,) = to_onnx(graph, SIGNATURE, {graph.output: SIGNATURE}).graph.node[0].attribute
    plain = onnx.numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
    expected = onnx.helper.make_attribute("setting", plain)
    if isinstance(value, np.ndarray):
        expected.t.name = ""
    assert written == expected


@pytest.mark.parametrize(
    "element", ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]
)
def test_the_onnx_package_reads_the_weights_and_the_signature_back(element):
    values = np.arange(6).reshape(2, 3).T.astype(element)
    graph = Graph(weights={"w": values})
    written = to_onnx(graph, SIGNATURE, {}).graph
    read = onnx.numpy_helper.to_array(written.initializer[0])
    assert read.dtype == values.dtype and np.array_equal(read, values)
    assert written.input[0] == onnx.helper.make_tensor_value_info(
        graph.input, onnx.TensorProto.UINT8, SIGNATURE[1]
    )


def test_opening_a_model_does_not_import_the_onnx_package_nor_spoil_it():
    program = (
        "import sys, detector; detector.load('face'); assert 'onnx' not in sys.modules; import onnx; "
        "assert isinstance(onnx.helper.make_node('Relu', ['a'], ['b']), onnx.onnx_ml_pb2.NodeProto)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
