"""The network's own outputs, scored on the held-out photos by their sets' own labels."""

from collections import defaultdict
from collections.abc import Collection

import cv2
import numpy as np
import torch
from torch import Tensor

from detector.evaluation.curves import Curve
from detector.evaluation.matching import match
from detector.scanning import boxes as geometry
from detector.scanning.suppression import suppress
from training.learned_map.loss import cell_centres, decode
from training.learned_map.network import CONTRAST, FACE_BOX, GREY, OBJECT_BOX, SCORES, Network
from training.learned_map.photos import BOX, CLASS, FACE, IGNORED, LABELLED, PERSON
from training.learned_map.store import Store

SIDES = {"voc": 384, "coco": 384, "coco-small": 320, "wider": 1024}
"""A set's photos are zoomed to this longer side, but WIDER's are not enlarged."""

SMALLEST, MOST_CANDIDATES, LEAST_LOGIT, BATCH = 10, 1500, -3.5, 16


class Validation:
    def __init__(self, store: Store, device: str, sources: Collection[str]) -> None:
        self.sets = {}
        for source, side in SIDES.items():
            if source not in sources:
                continue
            photos = [photo for photo in store.photos if photo.held_out and photo.source == source]
            canvas, truths = np.full((len(photos), side, side, 3), GREY, np.uint8), []
            for pixels, photo in zip(canvas, photos, strict=True):
                image = store.image(photo)
                zoom = min(side / max(image.shape), 1 if source == "wider" else 2)
                image = cv2.resize(image, None, fx=zoom, fy=zoom)
                pixels[: image.shape[0], : image.shape[1]] = image
                truths.append((photo.objects, zoom, image.shape[1::-1]))
            if photos:
                self.sets[source] = torch.from_numpy(canvas).to(device), truths

    def __call__(self, network: Network) -> dict[str, float]:
        """AP at an IoU of 0.5."""
        matches = defaultdict(list)
        for source, (canvas, truths) in self.sets.items():
            found = np.concatenate([_candidates(network, part, source) for part in canvas.split(BATCH)])
            for rows, (objects, zoom, size) in zip(found, truths, strict=True):
                rows = rows[rows[:, 5] > LEAST_LOGIT]
                boxes, labels = geometry.clip(rows[:, BOX], *size) / zoom, rows[:, CLASS].astype(int)
                apart = labels[:, None] * (size[0] / zoom + 1) * (1, 0, 1, 0)  # one pass serves all classes
                kept = suppress(boxes + apart, rows[:, 5], 0.35 if source == "wider" else 0.5)
                skipped = (objects[:, IGNORED] > 0) | (geometry.sizes(objects[:, BOX]).max(1) < SMALLEST)
                for label in {*labels[kept], *objects[:, CLASS].astype(int)} & {*LABELLED[source]}:
                    own, same = kept[labels[kept] == label], objects[:, CLASS] == label
                    truth = objects[same & ~skipped, BOX], objects[same & skipped, BOX]
                    matches[source.split("-")[0], label].append(match(boxes[own], rows[own, 5], *truth))
        curves = {key: Curve(value) for key, value in matches.items()}
        figures: dict[str, list[float]] = defaultdict(list)
        for (source, label), curve in curves.items():
            for name in [source, "people"] if (source, label) == ("voc", PERSON) else [source]:
                figures[name] += [curve.average_precision()] * (curve.objects > 0)
        return {name: round(float(np.mean(values)), 4) for name, values in figures.items() if values}


@torch.no_grad()
def _candidates(network: Network, images: Tensor, source: str) -> np.ndarray:
    """For each image its best rows of a box, a class and a logit."""
    outputs = network((images.permute(0, 3, 1, 2).float() - GREY) / CONTRAST)[0]
    first, last, box = (FACE, SCORES.stop, FACE_BOX) if source == "wider" else (0, FACE, OBJECT_BOX)
    logits, best = outputs[..., first:last].flatten(1).topk(MOST_CANDIDATES)
    cells = best // (last - first)
    grid = torch.from_numpy(cell_centres(*images.shape[1:3])).to(images.device)
    boxes = decode(outputs[..., box].take_along_dim(cells[..., None], 1), grid[cells])
    return torch.cat([boxes, torch.stack([first + best % (last - first), logits], 2)], 2).cpu().numpy()
