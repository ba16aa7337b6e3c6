"""The network's own outputs, scored on the held-out photos by their sets' own labels."""

from collections import defaultdict

import cv2
import numpy as np
import torch

from detector.evaluation.curves import Curve
from detector.evaluation.matching import match
from detector.scanning import boxes as geometry
from detector.scanning.suppression import suppress
from training.learned_map.loss import cell_centres, decode
from training.learned_map.network import CONTRAST, FACE_BOX, GREY, OBJECT_BOX, SCORES, Network
from training.learned_map.photos import BOX, CLASS, FACE, IGNORED, LABELLED, Photo
from training.learned_map.store import Store

SIDES = {"voc": 384, "coco": 384, "coco-small": 320, "wider": 1024}
"""A set's photos are zoomed to this longer side, but WIDER's are not enlarged."""

SMALLEST, MOST_CANDIDATES, LEAST_LOGIT = 10, 1500, -3.5


def held_out_figures(network: Network, store: Store, photos: list[Photo], device: str) -> dict[str, float]:
    """AP at an IoU of 0.5."""
    matches = defaultdict(list)
    for photo in photos:
        image, source, objects = store.image(photo), photo.source, photo.objects
        zoom = min(SIDES[source] / max(image.shape), 1 if source == "wider" else 2)
        rows = _candidates(network, cv2.resize(image, None, fx=zoom, fy=zoom), source, device)
        boxes, labels = geometry.clip(rows[:, BOX] / zoom, *image.shape[1::-1]), rows[:, CLASS].astype(int)
        apart = labels[:, None] * (image.shape[1] + 1) * (1, 0, 1, 0)  # one pass serves all classes
        kept = suppress(boxes + apart, rows[:, 5], 0.35 if source == "wider" else 0.5)
        skipped = (objects[:, IGNORED] > 0) | (geometry.sizes(objects[:, BOX]).max(1) < SMALLEST)
        for label in {*labels[kept], *objects[:, CLASS].astype(int)} & {*LABELLED[source]}:
            own, same = kept[labels[kept] == label], objects[:, CLASS] == label
            truth = objects[same & ~skipped, BOX], objects[same & skipped, BOX]
            matches[source.split("-")[0], label].append(match(boxes[own], rows[own, 5], *truth))
    curves = {key: Curve(value) for key, value in matches.items()}
    figures: dict[str, list[float]] = defaultdict(list)
    for (source, _), curve in curves.items():
        figures[source] += [curve.average_precision()] * (curve.objects > 0)
    return {name: round(float(np.mean(values)), 4) for name, values in figures.items() if values}


@torch.no_grad()
def _candidates(network: Network, image: np.ndarray, source: str, device: str) -> np.ndarray:
    """The best rows of a box, a class and a logit."""
    filling = [(0, -image.shape[0] % 32), (0, -image.shape[1] % 32), (0, 0)]
    pixels = torch.from_numpy(np.pad(image, filling, constant_values=GREY)).to(device)
    outputs = network((pixels[None].permute(0, 3, 1, 2).float() - GREY) / CONTRAST)[0]
    first, last, box = (FACE, SCORES.stop, FACE_BOX) if source == "wider" else (0, FACE, OBJECT_BOX)
    logits, best = outputs[:, first:last].flatten().topk(min(MOST_CANDIDATES, len(outputs)))
    cells, grid = best // (last - first), torch.from_numpy(cell_centres(*pixels.shape[:2])).to(device)
    labels = first + best % (last - first)
    rows = torch.column_stack([decode(outputs[cells, box], grid[cells]), labels, logits])
    return rows[logits > LEAST_LOGIT].cpu().numpy()
