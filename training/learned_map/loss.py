"""The training loss. Each object teaches the few cells near its centre that predict it best."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from detector.scanning import boxes as geometry
from training.learned_map.network import DISTANCE_UNIT, KINDS, STRIDES, Network
from training.learned_map.photos import BOX, CLASS, FACE, IGNORED, LANDMARKS, PERSON

PEOPLE, FACES, OTHERS = range(KINDS)
KIND_WEIGHTS = torch.tensor([1.0, 0.8, 0.4])
CELLS_PER_OBJECT = 5
FINEST_SIZE = 36
"""Objects of this mean side belong on the finest level alone, and each further level takes twice that."""

NEIGHBOURS = np.indices((3, 3)).reshape(2, -1).T - 1


class Targets(NamedTuple):
    """For each object, its candidate cells and which of them may learn it; and the cells to ignore."""

    objects: Tensor
    kinds: Tensor
    cells: Tensor
    allowed: Tensor
    ignored: Tensor


def cell_centres(height: int, width: int) -> np.ndarray:
    """A row of x, y and stride for each cell, in the order of the network's output."""
    grids = [
        np.indices((height // stride, width // stride))[::-1].reshape(2, -1).T + 0.5 for stride in STRIDES
    ]
    return np.vstack(
        [
            np.column_stack([grid, np.ones(len(grid))]) * stride
            for grid, stride in zip(grids, STRIDES, strict=True)
        ]
    ).astype(np.float32)


def _kinds(rows: np.ndarray) -> np.ndarray:
    return np.select([rows[:, CLASS] == PERSON, rows[:, CLASS] == FACE], [PEOPLE, FACES], OTHERS)


def _inside(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    x, y = points[..., 0], points[..., 1]
    return (x >= boxes[:, :1]) & (y >= boxes[:, 1:2]) & (x <= boxes[:, 2:3]) & (y <= boxes[:, 3:])


def make_targets(batch: list[np.ndarray], side: int) -> Targets:
    grid = cell_centres(side, side)
    ignored = np.zeros((len(batch), len(grid), KINDS), bool)
    for image, rows in enumerate(batch):
        regions = rows[rows[:, IGNORED] == 1]
        inside = _inside(grid, regions[:, BOX] + (-2, -2, 2, 2))
        for kind in range(KINDS):
            ignored[image, :, kind] = inside[_kinds(regions) == kind].any(0)
    batch = [rows[rows[:, IGNORED] == 0] for rows in batch]
    rows, images = np.vstack(batch), np.repeat(np.arange(len(batch)), [len(rows) for rows in batch])
    levels = np.clip(np.log2(geometry.sizes(rows[:, BOX]).prod(1) / FINEST_SIZE**2) / 2, 0, len(STRIDES) - 1)
    cells, allowed, start = [], [], 0
    for level, stride in enumerate(STRIDES):
        count = side // stride
        places = (geometry.centres(rows[:, BOX]) // stride).astype(int)[:, None] + NEIGHBOURS
        on_map = ((places >= 0) & (places < count)).all(2)
        cells.append(start + places.clip(0, count - 1) @ (1, count))
        central = _inside(grid[cells[-1]], rows[:, BOX]) | ~NEIGHBOURS.any(1)
        allowed.append(on_map & central & (np.abs(levels - level) < 0.85)[:, None])
        start += count**2
    flat = np.hstack(cells) + images[:, None] * len(grid)
    return Targets(
        *map(torch.from_numpy, (rows, _kinds(rows), flat, np.hstack(allowed), ignored.reshape(-1, KINDS)))
    )


def decode(distances: Tensor, cells: Tensor) -> Tensor:
    reach = distances * cells[..., 2:] * DISTANCE_UNIT
    return torch.cat([cells[..., :2] - reach[..., :2], cells[..., :2] + reach[..., 2:]], -1)


def _overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Intersection over union, and its generalised form, which has a slope where boxes are apart."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        sides = (high - low).clamp(min=0)
        return sides[..., 0] * sides[..., 1]

    shared = area(a[..., :2].maximum(b[..., :2]), a[..., 2:].minimum(b[..., 2:]))
    union = area(a[..., :2], a[..., 2:]) + area(b[..., :2], b[..., 2:]) - shared
    hull = area(a[..., :2].minimum(b[..., :2]), a[..., 2:].maximum(b[..., 2:]))
    return shared / union, shared / union - (hull - union) / hull


@torch.no_grad()
def _assign(dense: Tensor, grid: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    """Pairs of an object and a cell. A cell that two objects of one kind want goes to the better fit."""
    outputs = dense[targets.cells, targets.kinds[:, None]]
    overlaps = _overlaps(decode(outputs[..., 1:], grid[targets.cells]), targets.objects[:, None, BOX])[0]
    merit = (overlaps**3 + 1e-6) * outputs[..., 0].sigmoid().sqrt() * targets.allowed
    merit, best = merit.topk(CELLS_PER_OBJECT)
    cells = targets.cells.gather(1, best)
    slots = cells * KINDS + targets.kinds[:, None]
    winners = torch.zeros(len(dense) * KINDS).scatter_reduce(0, slots.flatten(), merit.flatten(), "amax")
    won = (merit > 0) & (merit == winners[slots])
    return won.nonzero()[:, 0], cells[won]


def losses(network: Network, features: Tensor, grid: Tensor, targets: Targets) -> Tensor:
    """The weighted losses of the scores, the boxes, the other objects' classes and the landmarks."""
    features = features.flatten(0, 1).float()
    dense = network.dense(features).view(-1, KINDS, 5)
    owners, cells = _assign(dense, grid, targets)
    objects, kinds, chosen = targets.objects[owners], targets.kinds[owners], features[cells]
    distances = network.dense(chosen).view(-1, KINDS, 5)[torch.arange(len(cells)), kinds, 1:]
    overlaps, generalised = _overlaps(decode(distances, grid[cells]), objects[:, BOX])
    # Each kind counts by its weight, however many objects of it the batch happens to hold.
    shares = KIND_WEIGHTS / (kinds.bincount(minlength=KINDS) + len(features) / 500)

    logits = dense[..., 0]
    wanted, counted = torch.zeros_like(logits), ~targets.ignored
    wanted[cells, kinds], counted[cells, kinds] = overlaps.detach(), True
    focal = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    score_loss = (focal * (logits.sigmoid() - wanted).square() * counted * shares).sum()
    box_loss = ((1 - generalised) * shares[kinds]).sum()

    other = kinds == OTHERS
    class_loss = functional.cross_entropy(
        network.classes(chosen[other]), objects[other, CLASS].long(), reduction="sum"
    )
    marked = objects[:, LANDMARKS.start].isfinite()
    places, faces = grid[cells[marked]], objects[marked]
    points = places[:, :2].repeat(1, 5) + network.landmarks(chosen[marked]) * places[:, 2:]
    errors = (points - faces[:, LANDMARKS]).abs().mean(1) / (faces[:, 3] - faces[:, 1]).clamp(min=12)
    return torch.stack(
        [
            2 * score_loss,
            1.5 * box_loss,
            0.3 * class_loss * shares[OTHERS],
            2.5 * errors.sum() / (len(errors) + 20),
        ]
    )
