"""Running a graph in ONNX Runtime. It is imported on first use, which takes a moment."""

import contextlib
import hashlib
import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from functools import cache, cached_property
from typing import Any

import numpy as np

from detector.base.errors import InvalidValueError
from detector.base.records import require
from detector.features.network.graph import Graph
from detector.features.network.writing import serialize

TRIAL_MEGABYTES = 512
MOST_BYTES_PER_PIXEL = 1024
"""Of any one value inside a network for whole images. ResNets take 64, and VGG 256."""

_FATAL_ONLY = 4
_sessions: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_lock = threading.Lock()
_is_trusted = ContextVar("is_trusted", default=False)


@contextlib.contextmanager
def trusting(trusted: bool) -> Iterator[None]:
    """Networks that are opened inside need no trial if they are `trusted`, as the package's own are."""
    token = _is_trusted.set(trusted)
    try:
        yield
    finally:
        _is_trusted.reset(token)


class Runtime:
    """Threads may share one. It starts none of its own, and is opened again after pickling.

    A few bytes of graph can ask for gigabytes, so it is first tried on an image like `example`, in bounded
    memory. One that takes images of `any_size` must also need no more than in proportion to that image.
    """

    def __init__(
        self, graph: Graph, example: np.ndarray, outputs: Sequence[str] = (), any_size: bool = False
    ) -> None:
        self.graph, self.outputs = graph, tuple(outputs) or (graph.output,)
        self._example, self._any_size = example, any_size

    def __reduce__(self) -> tuple[type, tuple]:
        return Runtime, (self.graph, self._example, self.outputs, self._any_size)

    @property
    def identity(self) -> str:
        """A hash of the graph and its weights."""
        return self._opened[0]

    def run(self, image: np.ndarray) -> list[np.ndarray]:
        """The graph's outputs for one image, still with their batch axis."""
        session = self._opened[1]
        with _explained():
            return list(session.run(None, {self.graph.input: image[None]}))

    @cached_property
    def _opened(self) -> tuple[str, Any]:
        """All the parts and models that hold the same network share one session."""
        signature = (self._example.dtype, None)
        with _explained():
            model = serialize(
                self.graph, {self.graph.input: signature}, dict.fromkeys(self.outputs, signature)
            )
        key = hashlib.sha256(model).hexdigest()
        with _lock:
            if (session := _sessions.get(key)) is None:
                if not _is_trusted.get():
                    self._try()
                with _explained():
                    session = _sessions[key] = _open(model, trial=False)
        return key, session

    def _try(self) -> None:
        values = trial(self.graph, self._example, None if self._any_size else self.outputs).values()
        weights = max((4 * array.size for array in self.graph.weights.values()), default=0)
        most = max(MOST_BYTES_PER_PIXEL * self._example.size // 3, weights)
        require(
            not self._any_size or all(value.nbytes <= most for value in values),
            "its network needs too much memory for the size of an image",
        )


def trial(graph: Graph, image: np.ndarray, outputs: Sequence[str] | None = None) -> dict[str, np.ndarray]:
    """Some of a graph's values for one image, by default all, computed within TRIAL_MEGABYTES."""
    names = list(outputs or (name for node in graph.nodes for name in node.outputs if name))
    # As inputs, the weights are not copied, and do not count against the bound.
    inputs = graph.weights | {graph.input: image[None]}
    with _explained():
        model = serialize(graph, {name: (a.dtype, None) for name, a in inputs.items()}, dict.fromkeys(names))
        return dict(zip(names, _open(model, trial=True).run(None, inputs), strict=True))


def _open(model: bytes, trial: bool) -> Any:
    onnxruntime = _library()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    options.enable_mem_pattern = False  # it would keep a plan for every image size
    if trial:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.use_env_allocators", "1")
    # Folding would keep every constant at once, where the trial held only some at a time.
    return onnxruntime.InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers={"ConstantFolding"}
    )


@cache
def _library() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else importing it starts a reporting thread
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    kind, place = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, onnxruntime.OrtMemType.DEFAULT
    bound = onnxruntime.OrtArenaCfg(TRIAL_MEGABYTES * 2**20, 1, -1, -1)
    with contextlib.suppress(RuntimeError):  # a process has one such allocator, and may have made its own
        onnxruntime.create_and_register_allocator(onnxruntime.OrtMemoryInfo("Cpu", kind, 0, place), bound)
    return onnxruntime


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the runtime's errors have no narrower class in common
        cause = " ".join(str(error).split()).rstrip(".")[-200:]
        if "is smaller than requested bytes" in cause:
            raise InvalidValueError(f"its network needs more than {TRIAL_MEGABYTES} MB of memory") from error
        raise InvalidValueError(f"its network does not run ({cause})") from error
