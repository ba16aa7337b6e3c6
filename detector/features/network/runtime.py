"""Running a graph in ONNX Runtime."""

import hashlib
import threading
import weakref
from typing import Any

import numpy as np

from detector.base.errors import InvalidValueError
from detector.features.network.extra import library
from detector.features.network.graph import Graph

_IR_VERSION = 9
_FATAL_ONLY = 4
_sessions: weakref.WeakValueDictionary[bytes, Any] = weakref.WeakValueDictionary()
_lock = threading.Lock()


class Runtime:
    """Threads may share one. It starts none of its own, and is opened again after pickling."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._session: Any = None

    def __reduce__(self) -> tuple[type, tuple[Graph]]:
        return Runtime, (self.graph,)

    def run(self, image: np.ndarray) -> np.ndarray:
        """The graph's output for one (3, height, width) image, still with its batch axis."""
        onnx, onnxruntime = library("onnx"), library("onnxruntime")
        try:
            if self._session is None:
                self._session = _open(onnxruntime, _serialise(onnx, self.graph))
            return np.asarray(self._session.run(None, {self.graph.input: image[None]})[0])
        except Exception as error:  # the runtime's errors have no narrower class in common
            cause = " ".join(str(error).split()).rstrip(".")[-200:]
            raise InvalidValueError(f"its network does not run ({cause})") from error


def _open(onnxruntime: Any, model: bytes) -> Any:
    """The passes and classes of a model use the same network, so they share one session."""
    key = hashlib.sha256(model).digest()
    with _lock:
        if (session := _sessions.get(key)) is None:
            onnxruntime.disable_telemetry_events()
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = options.inter_op_num_threads = 1
            options.log_severity_level = _FATAL_ONLY
            session = _sessions[key] = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        return session


def _serialise(onnx: Any, graph: Graph) -> bytes:
    helper, tensor = onnx.helper, onnx.numpy_helper.from_array
    nodes = []
    for node in graph.nodes:
        nodes.append(helper.make_node(node.operator, node.inputs, node.outputs))
        nodes[-1].attribute.extend(
            helper.make_attribute(key, tensor(value) if isinstance(value, np.ndarray) else value)
            for key, value in node.attributes.items()
        )
    ends = [
        [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None)] for n in (graph.input, graph.output)
    ]
    weights = [tensor(values, name) for name, values in graph.weights.items()]
    model = helper.make_model(
        helper.make_graph(nodes, "features", *ends, weights),
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", graph.opset)],
    )
    return model.SerializeToString()
