"""The training loss. Each object teaches the few cells near its centre that predict it best."""

import functools
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.learned_map.network import DISTANCE_UNIT, FACE_BOX, FACE_POINTS, OBJECT_BOX, SCORES, STRIDES
from training.learned_map.photos import BOX, CLASS, CROWD, FACE, IGNORED, LANDMARKS, NAMES, PERSON

PEOPLE_WEIGHT, FACES_WEIGHT, OTHERS_WEIGHT = 0.5, 0.8, 1.0
MOST_CELLS = 8
FINEST_SIZE = 28
"""Objects of this mean side belong on the finest level, and each further level takes twice that."""

TEACHERS_GROWTH = 2.7
"""That factor, for all but faces, as YOLOX has it. Two rules at once split a score between two levels."""

LARGEST_IGNORED = 14
"""In strides. Inside a larger doubtful object, a level must still say that there is no small one."""


@functools.cache
def cell_centres(height: int, width: int) -> np.ndarray:
    """A row of x, y and stride for each cell, in the order of the network's output."""
    cells = [(x, y, s) for s in STRIDES for y in range(s // 2, height, s) for x in range(s // 2, width, s)]
    return np.array(cells, np.float32)


def decode(distances: Tensor, cells: Tensor) -> Tensor:
    reach = distances * cells[..., 2:] * DISTANCE_UNIT
    return torch.cat([cells[..., :2] - reach[..., :2], cells[..., :2] + reach[..., 2:]], -1)


def _area(low: Tensor, high: Tensor) -> Tensor:
    sides = (high - low).clamp(min=0)
    return sides[..., 0] * sides[..., 1]


def overlaps_of(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Intersection over union, and its generalised form, which has a slope where boxes are apart."""
    shared = _area(a[..., :2].maximum(b[..., :2]), a[..., 2:].minimum(b[..., 2:]))
    union = _area(a[..., :2], a[..., 2:]) + _area(b[..., :2], b[..., 2:]) - shared + 1e-3
    hull = _area(a[..., :2].minimum(b[..., :2]), a[..., 2:].maximum(b[..., 2:])) + 1e-3
    return shared / union, shared / union - (hull - union) / hull


def score_errors(logits: Tensor, wanted: Tensor) -> Tensor:
    """The quality focal loss, in which a score that is nearly right counts for little."""
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    return entropy * (logits.sigmoid() - wanted).square()


def _inside(cells: Tensor, boxes: Tensor) -> Tensor:
    """Whether a cell's centre is within half a stride of a box."""
    x, y, slack = cells[..., 0], cells[..., 1], cells[..., 2] / 2
    across = (x + slack > boxes[..., 0]) & (x - slack < boxes[..., 2])
    return across & (y + slack > boxes[..., 1]) & (y - slack < boxes[..., 3])


def _at(outputs: Tensor, cells: Tensor, columns: Tensor) -> Tensor:
    images = torch.arange(len(outputs), device=cells.device)[:, None, None, None]
    return outputs[images, cells[..., None], columns].float()


def _boxes(outputs: Tensor, grid: Tensor, cells: Tensor, is_face: Tensor) -> Tensor:
    first = torch.where(is_face, FACE_BOX.start, OBJECT_BOX.start)[..., None]
    return decode(_at(outputs, cells, first + torch.arange(4, device=cells.device)), grid[cells])


def assign(
    outputs: Tensor, grid: Tensor, objects: Tensor, complete: Tensor, side: int, growth: float = 2
) -> tuple[Tensor, ...]:
    """Each object's cells and whether it won them; and each score's target and whether it counts."""
    boxes, labels = objects[:, :, None, BOX], objects[:, :, None, CLASS].long()
    real, is_face = (labels >= 0) & (objects[:, :, None, IGNORED] == 0), labels == FACE
    size = _area(boxes[..., :2], boxes[..., 2:]).sqrt()
    octaves = (size.clamp(min=1) / FINEST_SIZE).log2()
    level = torch.where(is_face, octaves, octaves / math.log2(growth)).clamp(0, len(STRIDES) - 1)
    steps, parts, start = torch.arange(16, device=grid.device), [], 0
    for index, stride in enumerate(STRIDES):
        count, corner = side // stride, ((boxes[..., :2] + boxes[..., 2:]) / 2 / stride - 1.5).floor().long()
        x, y = corner[..., 0] + steps % 4, corner[..., 1] + steps // 4
        fits = (x >= 0) & (y >= 0) & (x < count) & (y < count) & ((level - index).abs() < 1)
        parts.append(torch.where(fits, start + y * count + x, -1))
        start += count**2
    cells = torch.cat(parts, 2)
    allowed, cells = real & (cells >= 0), cells.clamp(min=0)
    allowed &= _inside(grid[cells], boxes)
    overlaps = overlaps_of(_boxes(outputs, grid, cells, is_face), boxes)[0] * allowed
    scores = _at(outputs, cells, labels.clamp(min=0)[..., None])[..., 0].sigmoid()
    merit, best = ((overlaps**3 + 1e-6) * scores.sqrt() * allowed).topk(MOST_CELLS)
    cells, overlaps = cells.gather(2, best), overlaps.gather(2, best)
    merit = merit * (steps[:MOST_CELLS] < overlaps.sum(2, keepdim=True).round().clamp(min=1))
    # A cell has one box for faces and one for all else, and each goes to the object that it fits best.
    slots = (2 * cells + is_face).flatten(1)
    winners = merit.new_zeros(len(cells), 2 * len(grid)).scatter_reduce(1, slots, merit.flatten(1), "amax")
    won = (merit > 0) & (merit == winners.gather(1, slots).view_as(merit))

    slots = (cells * len(NAMES) + labels.clamp(min=0)).flatten(1)
    wanted = merit.new_zeros(len(cells), len(grid) * len(NAMES))
    wanted = wanted.scatter_reduce(1, slots, (overlaps * won).flatten(1), "amax").unflatten(
        1, (len(grid), -1)
    )
    flags = objects[:, :, None, IGNORED]
    ignoring = (flags == CROWD) | ((flags > 0) & (size < LARGEST_IGNORED * grid[:, 2]))
    regions = (ignoring & _inside(grid, boxes)).mT.to(outputs.dtype)
    ignored = regions @ (labels == torch.arange(len(NAMES), device=grid.device)).to(outputs.dtype) > 0
    return cells, won, wanted, (wanted > 0) | (~ignored & complete[:, None, None])


def losses(outputs: Tensor, grid: Tensor, objects: Tensor, *assigned: Tensor) -> Tensor:
    """The weighted losses of scores, boxes and landmarks. A score's target is its box's overlap."""
    cells, won, wanted, counted = assigned
    labels, classes = objects[:, :, None, CLASS].long(), torch.arange(len(NAMES), device=grid.device)
    # Each kind counts by its weight, however many objects of it the batch happens to hold.
    people, faces = ((won & (labels == label)).sum() + len(won) for label in (PERSON, FACE))
    others = OTHERS_WEIGHT / (won.sum() + 3 * len(won) - people - faces)
    shares = torch.where(classes == PERSON, PEOPLE_WEIGHT / people, others)
    shares = torch.where(classes == FACE, FACES_WEIGHT / faces, shares)

    score_loss = (score_errors(outputs[..., SCORES].float(), wanted) * counted * shares).sum((1, 2)).sum()
    generalised = overlaps_of(_boxes(outputs, grid, cells, labels == FACE), objects[:, :, None, BOX])[1]
    box_loss = ((1 - generalised) * won * shares[labels.clamp(min=0)]).sum()

    points = _at(outputs, cells, classes[:10] + FACE_POINTS.start) * grid[cells][..., 2:]
    points = points + grid[cells][..., :2].repeat(1, 1, 1, 5)
    marked = won & objects[:, :, None, LANDMARKS.start].isfinite()
    errors = (points - objects[:, :, None, LANDMARKS].nan_to_num()).abs().mean(3) * marked
    heights = (objects[..., 3] - objects[..., 1]).clamp(min=12)[..., None]
    return torch.stack([2 * score_loss, 1.5 * box_loss, 3 * (errors / heights).sum() / (marked.sum() + 20)])
