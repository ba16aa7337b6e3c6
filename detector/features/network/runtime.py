"""Running a graph in ONNX Runtime. It is imported on first use, which takes a moment."""

import hashlib
import os
import threading
import weakref
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from detector.base.errors import InvalidValueError
from detector.features.network.graph import Graph
from detector.features.network.messages import to_onnx

_FATAL_ONLY = 4
_sessions: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_lock = threading.Lock()


class Runtime:
    """Threads may share one. It starts none of its own, and is opened again after pickling."""

    def __init__(self, graph: Graph, outputs: Sequence[str] = (), element: type = np.float32) -> None:
        self.graph, self.outputs, self.element = graph, tuple(outputs) or (graph.output,), element

    def __reduce__(self) -> tuple[type, tuple]:
        return Runtime, (self.graph, self.outputs, self.element)

    @property
    def identity(self) -> str:
        """A hash of the graph and its weights."""
        return self._opened[0]

    def run(self, image: np.ndarray) -> list[np.ndarray]:
        """The graph's outputs for one image, still with their batch axis."""
        try:
            return list(self._opened[1].run(None, {self.graph.input: image[None]}))
        except Exception as error:  # the runtime's errors have no narrower class in common
            cause = " ".join(str(error).split()).rstrip(".")[-200:]
            raise InvalidValueError(f"its network does not run ({cause})") from error

    @cached_property
    def _opened(self) -> tuple[str, Any]:
        """All the parts and models that hold the same network share one session."""
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else importing it starts a reporting thread
        import onnxruntime

        signature = (self.element, None)
        model = to_onnx(self.graph, signature, dict.fromkeys(self.outputs, signature)).SerializeToString()
        key = hashlib.sha256(model).hexdigest()
        with _lock:
            if (session := _sessions.get(key)) is None:
                onnxruntime.disable_telemetry_events()
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = options.inter_op_num_threads = 1
                options.log_severity_level = _FATAL_ONLY
                options.enable_mem_pattern = False  # it would keep a plan for every image size
                session = _sessions[key] = onnxruntime.InferenceSession(
                    model, options, ["CPUExecutionProvider"]
                )
        return key, session
