"""The exported file: its input, its outputs and what it says of itself."""

import json

import numpy as np

from detector.base.errors import DetectorError, NotExportableError
from detector.features.network.graph import Graph, Node
from detector.features.network.writing import Signature, serialize
from detector.features.tensors import Tensor, Value, op
from detector.model import Detector
from detector.scanning.detections import LANDMARKS


def export_onnx(model: Detector, name: str) -> bytes:
    """The ONNX file's content. `name` is what a refusal calls the model."""
    try:
        graph, outputs = _build(model)
    except NotExportableError as error:
        raise DetectorError(f"Cannot export {name}: {error}.") from None
    notes = {"labels": model.labels, "thresholds": list(model.thresholds.values())}
    notes |= {"networks": model.describe()["classes"][0]["networks"]}
    inputs = {graph.input: (np.uint8, ("height", "width", 3))}
    return serialize(graph, inputs, outputs, {key: json.dumps(value) for key, value in notes.items()})


def _build(model: Detector) -> tuple[Graph, dict[str, Signature]]:
    component, *others = model._components
    graph = Graph(input="image")
    found = component.to_graph(Tensor(graph, graph.input))
    if others:
        raise NotExportableError("it combines several models; export each on its own")
    results: dict[str, tuple[Value, Signature]] = {
        "boxes": (found.boxes, (np.float32, ("n", 4))),
        "scores": (found.scores, (np.float32, ("n",))),
        "classes": (found.classes, (np.int64, ("n",))),
    }
    if component.proposer.example()[1].landmarks.shape[1]:
        results["landmarks"] = (
            op("Reshape", found.landmarks, np.array([-1, LANDMARKS, 2])),
            (np.float32, ("n", LANDMARKS, 2)),
        )
    for name, (tensor, _) in results.items():
        graph.nodes.append(Node("Identity", [tensor.name], [name], {}))
    return graph.pruned(results), {name: signature for name, (_, signature) in results.items()}
