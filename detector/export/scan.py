"""The scan of a joint component as a graph. It mirrors scanning/joint, without the tiles."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from detector.export import boxes as geometry
from detector.export.boxes import ABSENT
from detector.export.decisions import NotExportableError, scores_of
from detector.export.tensors import Tensor, join
from detector.features.layers import STEADYING, Layer
from detector.features.learned import GREY, LARGEST_STRIDE, GridMap, NetworkMap
from detector.scanning.joint.component import JointComponent
from detector.scanning.joint.pooling import TINY, Pooling
from detector.scanning.joint.proposer import LEAST_SIDE, Proposer
from detector.scanning.joint.scales import LARGEST_ZOOM, MOST_RAISED
from detector.scanning.joint.scan import DUPLICATE_OVERLAP, LOWEST_SCORE
from detector.scanning.suppression import RIVAL_OVERLAP, SAME_OBJECT_OVERLAP

TALLEST_IMAGE = 8192
"""A graph has a fixed number of zooms. They are enough for an object that fills an image this high."""

FIRST_HALVINGS = 5


class Found(NamedTuple):
    """Rows of detections, among which are ABSENT ones."""

    shapes: Tensor
    scores: Tensor
    classes: Tensor


class _Zoom(NamedTuple):
    pixels: Tensor
    step: Tensor
    smallest: float
    largest: Tensor
    needed: Tensor


def scan(image: Tensor, component: JointComponent) -> Found:
    """`image` is (height, width, 3) bytes."""
    extent = image.op("Shape").take(np.array([1, 0])).floats()
    parts = [_scan_zoom(component, zoom) for zoom in _zooms(image, extent, component)]
    shapes, scores = (join(list(column), 0) for column in zip(*parts, strict=True))
    return _settle(component, shapes, scores, extent)


def _zooms(image: Tensor, extent: Tensor, component: JointComponent) -> list[_Zoom]:
    sizes, scales = component.sizes, component.scales
    side = extent.reduce("Prod").op("Sqrt")
    growth = side / sizes.side if sizes.relative else image.constant([1])
    factor = image.constant([scales.finest / sizes.low]) / growth
    raised = (factor * MOST_RAISED).op("Min", image.constant(scales.least_side) / side)
    factor = factor.op("Max", raised).op("Min", LARGEST_ZOOM)
    tallest = (growth * sizes.high).op("Min", extent.columns(1))
    span = (sizes.high if sizes.relative else min(sizes.high, TALLEST_IMAGE)) * scales.finest / sizes.low
    count = 1 + max(math.ceil(math.log(span / scales.coarsest, scales.ratio)), 0)
    source, unit, needed, zooms = image.expand_dims(0), image.constant([1]), factor > 0, []
    for index in range(count):
        for _ in range(math.ceil(math.log2(scales.ratio)) if index else FIRST_HALVINGS):
            halved = ~(factor * unit > 0.5) & (_extent_of(source).reduce("Min") > 1)
            scale = halved.op("Where", [1, 0.5, 0.5, 1], [1, 1, 1, 1])
            source, unit = source.op("Resize", "", scale, mode="linear"), unit / scale.columns(1, 2)
        size = needed.op("Where", (_extent_of(source) * (factor * unit)).op("Round").op("Max", 1), 1)
        filling = ((size / LARGEST_STRIDE).op("Ceil") * LARGEST_STRIDE - size).take(np.array([1, 0]))
        shape = join([image.constant([1]), size.take(np.array([1, 0])), image.constant([3])], 0).integers()
        pads = join([image.constant([0] * 5), filling, image.constant([0])], 0).integers()
        pixels = source.op("Resize", "", "", shape, mode="linear").op("Pad", pads, np.array(GREY, np.uint8))
        goes_on = (tallest * factor > scales.coarsest) & np.array(index + 1 < count)
        largest = goes_on.op("Where", scales.largest, 1e9)
        zooms.append(
            _Zoom(pixels, _extent_of(source) / size * unit, scales.smallest if index else 0, largest, needed)
        )
        factor, needed = factor / scales.ratio, needed & goes_on
    return zooms


def _extent_of(pixels: Tensor) -> Tensor:
    return pixels.op("Shape").take(np.array([2, 1])).floats()


def _grids(feature_map: GridMap, pixels: Tensor) -> list[Tensor]:
    """The map's own nodes again, on these pixels. Its weights are kept once."""
    if not isinstance(feature_map, NetworkMap):
        raise NotExportableError("it joins gradient cells to the learned map; train it with --map learned")
    own, graph = feature_map.runtime.graph, pixels.graph
    names = {name: f"{feature_map.identity[:8]}.{name}" for name in own.weights} | {
        own.input: pixels.name,
        "": "",
    }
    graph.weights |= {names[name]: values for name, values in own.weights.items()}
    for node in own.nodes:
        names |= {name: f"v{len(graph.nodes)}.{index}" for index, name in enumerate(node.outputs)}
        inputs, outputs = ([names[name] for name in side] for side in (node.inputs, node.outputs))
        graph.nodes.append(dataclasses.replace(node, inputs=inputs, outputs=outputs))
    return [Tensor(graph, names[name]) for name in feature_map.runtime.outputs]


def _values(layer: Layer, grids: list[Tensor], strides: list[int]) -> Tensor:
    """(1, channels, rows, columns)."""
    if not layer.projections:
        return grids[layer.grids[0]].floats().transpose(0, 3, 1, 2)
    total, last_stride = None, 0
    for index, matrix in sorted(
        zip(layer.grids, layer.projections, strict=True), key=lambda term: -strides[term[0]]
    ):
        values = grids[index].floats()
        term = (values / (values.reduce("Sum") + STEADYING)).op("Sqrt").affine(matrix).transpose(0, 3, 1, 2)
        if total is not None and (factor := last_stride // strides[index]) > 1:
            total = total.op("Resize", "", [1, 1, factor, factor], mode="linear")
        total, last_stride = term if total is None else total + term, strides[index]
    assert total is not None
    return total


def _windows(proposer: Proposer, values: Tensor, stride: int) -> tuple[Tensor, Tensor, Tensor]:
    """For every cell, its centre and its shape in pixels, and its scores."""
    matrix, side = np.hstack([proposer.scorers, proposer.geometry]), 3 if proposer.spacing else 1
    kernel = matrix[:-1].reshape(side, side, -1, matrix.shape[1]).transpose(3, 2, 0, 1)
    outputs = values.op(
        "Conv", kernel, matrix[-1], dilations=[max(proposer.spacing, 1)] * 2, pads=[proposer.spacing] * 4
    )
    outputs, count = outputs.reshape(matrix.shape[1], -1).transpose(1, 0), proposer.scorers.shape[1]
    x, y = values.positions(3).reshape(1, -1, 1), values.positions(2).reshape(-1, 1, 1)
    places = (x * [1, 0] + y * [0, 1] + 0.5).reshape(-1, 2)
    corner = outputs.columns(count, count + 2) * -1
    opposite = outputs.columns(count + 2, count + 4).op("Max", corner + LEAST_SIDE)
    shapes = join([corner, opposite, *([outputs.columns(count + 4)] if proposer.has_landmarks else [])], 1)
    shapes = shapes + places.op("Tile", np.array([1, proposer.geometry.shape[1] // 2]))
    return places * stride, shapes * stride, outputs.columns(0, count)


def _pooled(pooling: Pooling, values: Tensor, places: Tensor, boxes: Tensor, extent: Tensor) -> Tensor:
    spread = geometry.centres(boxes).expand_dims(1) + geometry.sizes(boxes).expand_dims(1) * pooling.offsets
    points = join([places.expand_dims(1), spread], 1) / extent * 2 - 1
    vectors = values.op("GridSample", points.expand_dims(0), padding_mode="border").transpose(2, 0, 3, 1)
    weights = np.array([pooling.centre_weight, *[1.0] * len(pooling.offsets)])[:, None]
    vectors = (vectors * weights).reshape(0, -1)
    return vectors / (vectors.reduce("L2") + TINY)


def _scan_zoom(component: JointComponent, zoom: _Zoom) -> tuple[Tensor, Tensor]:
    grids = [grid for part in component.maps for grid in _grids(part, zoom.pixels)]
    strides = [stride for part in component.maps for stride in part.strides]
    layers = [_values(layer, grids, strides) for layer in component.layers]
    rows = [
        _windows(component.proposer, values, layer.stride)
        for values, layer in zip(layers, component.layers, strict=True)
    ]
    owners = join([own[0].columns(0, 1) * 0 + index for index, own in enumerate(rows)], 0)
    places, shapes, linear = (join(list(column), 0) for column in zip(*rows, strict=True))
    side, best = geometry.sizes(shapes).reduce("Prod").op("Sqrt"), linear.reduce("Max")
    passes = (
        (best > component.proposer.threshold) & ~(side < zoom.smallest) & ~(side > zoom.largest) & zoom.needed
    )
    best = passes.op("Where", best, ABSENT).reshape(-1)
    chosen = geometry.present(best)
    chosen = chosen.take(
        geometry.suppress(shapes.take(chosen).columns(0, 4), best.take(chosen), DUPLICATE_OVERLAP)
    )
    places, shapes, linear, owners, passes = (
        part.take(chosen) for part in (places, shapes, linear, owners, passes)
    )
    extent = _extent_of(zoom.pixels)
    terms = [
        _pooled(component.pooling, values, places, shapes, extent) * owners.op("Equal", index).floats()
        for index, values in enumerate(layers)
    ]
    features, share = terms[0].op("Sum", *terms[1:]), component.linear_share
    scorers = np.array([kind.scorer for kind in component.classes])
    scores = linear.take(scorers, axis=1) * share + scores_of(component.decisions, features) * (1 - share)
    shapes = shapes * zoom.step.op("Tile", np.array([component.proposer.geometry.shape[1] // 2]))
    boxes = geometry.move(shapes, features.affine(component.refiner))
    return join([boxes, shapes.columns(4)], 1), passes.op("Where", scores, ABSENT)


def _settle(component: JointComponent, shapes: Tensor, scores: Tensor, extent: Tensor) -> Found:
    boxes, count = geometry.clip(shapes.columns(0, 4), extent), np.array(len(component.classes))
    visible = ~(geometry.sizes(boxes).reduce("Min") < 1)
    scores = ((scores > LOWEST_SCORE) & visible).op("Where", scores, ABSENT).reshape(-1)
    entries = geometry.present(scores)
    rows, classes, scores = entries / count, entries.op("Mod", count), scores.take(entries)
    apart = classes.floats().expand_dims(1) * (extent.columns(0, 1) + 1) * [1, 0, 1, 0]
    boxes, overlap = boxes.take(rows) + apart, max(component.overlap, SAME_OBJECT_OVERLAP)
    kept = geometry.suppress(boxes, scores, overlap)
    voted = geometry.vote(kept, boxes, scores, overlap)
    scores = geometry.demote_crowded(voted, scores.take(kept), component.overlap, component.nesting)
    boxes = geometry.clip(voted - apart.take(kept), extent)
    if component.exclusive and count > 1:
        scores = geometry.demote_crowded(boxes, scores, RIVAL_OVERLAP, 1)
    return Found(join([boxes, shapes.take(rows.take(kept)).columns(4)], 1), scores, classes.take(kept))
