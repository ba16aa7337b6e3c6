"""The network's own linear outputs, scored on the held-out photos."""

import cv2
import numpy as np
import torch

from detector.evaluation.curves import Curve
from detector.evaluation.matching import match
from detector.scanning import boxes as geometry
from detector.scanning.suppression import suppress
from training.learned_map.loss import FACES, PEOPLE, cell_centres, decode
from training.learned_map.network import KINDS, Network
from training.learned_map.photos import BOX, CLASS, FACE, IGNORED, PERSON
from training.learned_map.store import Store

TASKS = {"people": ("voc", PERSON, PEOPLE, 0.8, 0.5), "faces": ("wider", FACE, FACES, 1.0, 0.35)}
"""The set, the class, the output, the zoom of the stored photos, and the overlap that suppresses."""

SMALLEST_FACE = 10


@torch.no_grad()
def validate(network: Network, store: Store) -> dict[str, float]:
    figures = {}
    for name, (source, label, kind, zoom, overlap) in TASKS.items():
        matches = []
        for photo in (photo for photo in store.photos if photo.held_out and photo.source == source):
            image = cv2.resize(store.image(photo), None, fx=zoom, fy=zoom)
            height, width = image.shape[:2]
            image = np.pad(image, [(0, -height % 32), (0, -width % 32), (0, 0)], constant_values=128)
            features = network(torch.from_numpy(image)[None].permute(0, 3, 1, 2) / 127.5 - 1)[0]
            outputs = network.dense(features).view(-1, KINDS, 5)[:, kind]
            likely = outputs[:, 0] > -3
            boxes = decode(outputs[likely, 1:], torch.from_numpy(cell_centres(*image.shape[:2]))[likely])
            found, scores = geometry.clip(boxes.numpy(), width, height) / zoom, outputs[likely, 0].numpy()
            kept = suppress(found, scores, overlap)
            rows = photo.objects[photo.objects[:, CLASS] == label]
            ignored = (rows[:, IGNORED] == 1) | (rows[:, 3] - rows[:, 1] < SMALLEST_FACE)
            matches.append(match(found[kept], scores[kept], rows[~ignored, BOX], rows[ignored, BOX]))
        figures[name] = round(Curve(matches).average_precision(), 4)
    return figures
