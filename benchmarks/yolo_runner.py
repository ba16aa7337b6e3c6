"""Fine-tunes YOLOv5n for benchmarks.yolo, in a Python that has the package yolov5 but not this project.

Standard input holds a JSON object: a folder of images with YOLO labels, the number of classes, the starting
weights, the test images, and the seconds at which to test. Standard output ends with one JSON line.
"""

import copy
import json
import sys
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import yaml
import yolov5

PACKAGE = Path(yolov5.__file__).parent
sys.path.append(str(PACKAGE))  # the weights' pickle names its modules without the package

from yolov5.models.yolo import Model  # noqa: E402
from yolov5.utils.augmentations import letterbox  # noqa: E402
from yolov5.utils.dataloaders import LoadImagesAndLabels  # noqa: E402
from yolov5.utils.general import non_max_suppression, scale_boxes  # noqa: E402
from yolov5.utils.loss import ComputeLoss  # noqa: E402
from yolov5.utils.torch_utils import smart_optimizer  # noqa: E402

SIDE, BATCH = 416, 8
RATE, WARM_UP = 1e-3, 20


def detect(model: Any, path: str) -> list[list[float]]:
    image = np.asarray(cv2.imread(path))
    planes = torch.from_numpy(letterbox(image, SIDE)[0][..., ::-1].copy()).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        rows = non_max_suppression(model(planes)[0], 0.001, 0.6, multi_label=True)[0]
    scale_boxes(planes.shape[2:], rows[:, :4], image.shape)
    return rows.tolist()


def main() -> None:
    job = json.load(sys.stdin)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    cv2.setNumThreads(1)
    settings = yaml.safe_load((PACKAGE / "data/hyps/hyp.scratch-low.yaml").read_text())
    settings["cls"] *= job["classes"] / 80  # as the package's own trainer scales them
    settings["obj"] *= (SIDE / 640) ** 2
    start = torch.load(job["weights"], weights_only=False)["model"].float()
    model = Model(start.yaml, nc=job["classes"])
    shapes = {key: value.shape for key, value in model.state_dict().items()}
    weights = start.state_dict()
    for key in [key for key in weights if key in shapes and weights[key].shape != shapes[key]]:
        # The output layers keep what they know of boxes and objectness.
        own = model.state_dict()[key].clone()
        own.view(3, 5 + job["classes"], -1)[:, :5] = weights[key].view(3, 85, -1)[:, :5]
        weights[key] = own
    model.load_state_dict(weights, strict=False)
    model.nc, model.hyp = job["classes"], settings
    model = model.to(memory_format=torch.channels_last)
    data = LoadImagesAndLabels(job["folder"], SIDE, BATCH, augment=True, hyp=settings, cache_images=True)
    optimiser, loss, average = (
        smart_optimizer(model, "AdamW", RATE, 0.9, 5e-4),
        ComputeLoss(model),
        copy.deepcopy(model).eval(),
    )
    random, results, spent, step = np.random.default_rng(0), [], 0.0, 0
    for budget in job["seconds"]:
        while spent < budget:
            began, step = time.process_time(), step + 1
            images, targets, *_ = data.collate_fn(
                [data[int(i)] for i in random.integers(len(data), size=BATCH)]
            )
            for group in optimiser.param_groups:
                group["lr"] = RATE * min(step / WARM_UP, 1)
            optimiser.zero_grad()
            loss(model(images.contiguous(memory_format=torch.channels_last) / 255), targets)[0].backward()
            optimiser.step()
            for mean, value in zip(average.state_dict().values(), model.state_dict().values(), strict=True):
                if mean.is_floating_point():
                    mean.lerp_(value, min(8 / step, 1))
            spent += (time.process_time() - began) / job["cores"]
        results.append(
            {"seconds": budget, "steps": step, "found": [detect(average, path) for path in job["test"]]}
        )
    print(json.dumps(results))


if __name__ == "__main__":
    main()
