"""The exported file: its input, its outputs and what it says of itself."""

import json

import numpy as np

from detector.base.errors import DetectorError
from detector.export.boxes import ABSENT
from detector.export.decisions import NotExportableError
from detector.export.scan import scan
from detector.export.tensors import Tensor
from detector.features.network.graph import Graph, Node
from detector.features.network.messages import Signature, to_onnx
from detector.model import Detector
from detector.scanning.detections import LANDMARKS
from detector.scanning.joint.component import JointComponent

PRODUCER = "kernel-detector"


def export_onnx(model: Detector, name: str) -> bytes:
    """The ONNX file's content. `name` is what a refusal calls the model."""
    try:
        graph, outputs = _build(model)
    except NotExportableError as error:
        raise DetectorError(f"Cannot export {name}: {error}.") from None
    exported = to_onnx(graph, (np.uint8, ("height", "width", 3)), outputs)
    exported.producer_name = PRODUCER
    notes = {"labels": model.labels, "thresholds": list(model.thresholds.values())}
    for key, value in (notes | {"networks": model.describe()["classes"][0]["networks"]}).items():
        exported.metadata_props.add(key=key, value=json.dumps(value))
    return exported.SerializeToString()


def _build(model: Detector) -> tuple[Graph, dict[str, Signature]]:
    component, *others = model._components
    if not isinstance(component, JointComponent):
        raise NotExportableError(
            f"its class {component.label!r} scans the map {component.templates[0].feature_map} "
            "with templates; train it with --map learned"
        )
    if others:
        raise NotExportableError("it combines several models; export each on its own")
    graph = Graph(input="image")
    found = scan(Tensor(graph, graph.input), component)
    curves = np.array([(kind.calibration.slope, kind.calibration.offset) for kind in component.classes])
    curves_by_row = found.scores.constant(curves).take(found.classes)
    logits = found.scores * curves_by_row.columns(0, 1).reshape(-1) + curves_by_row.columns(1).reshape(-1)
    order = logits.several(2, "TopK", logits.op("Shape"))[1]
    order = order.op("Compress", (found.scores > ABSENT / 2).take(order), axis=0)
    results: dict[str, tuple[Tensor, Signature]] = {
        "boxes": (found.shapes.columns(0, 4), (np.float32, ("n", 4))),
        "scores": (logits.op("Sigmoid"), (np.float32, ("n",))),
        "classes": (found.classes, (np.int64, ("n",))),
    }
    if component.proposer.has_landmarks:
        points = found.shapes.columns(4).reshape(-1, LANDMARKS, 2)
        results["landmarks"] = (points, (np.float32, ("n", LANDMARKS, 2)))
    for name, (tensor, _) in results.items():
        graph.nodes.append(Node("Identity", [tensor.take(order).name], [name], {}))
    return _pruned(graph, set(results)), {name: signature for name, (_, signature) in results.items()}


def _pruned(graph: Graph, needed: set[str]) -> Graph:
    """Without the parts of the maps that this model does not use, of which runtimes would warn."""
    nodes = []
    for node in reversed(graph.nodes):
        if needed.intersection(node.outputs):
            needed.update(node.inputs)
            nodes.append(node)
    return Graph(
        nodes[::-1], {name: array for name, array in graph.weights.items() if name in needed}, graph.input
    )
