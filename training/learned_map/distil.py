"""The general map, on which users' classes are learned: a small network taught to give ResNet-18's grids.

python -m training.learned_map.distil WORK [--steps N]

It needs no labels. It saves its state as it goes, resumes from it, and writes WORK/general-map.safetensors.
"""

import argparse
import json
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from detector.features.learned import NetworkMap
from detector.io import model_file
from training.learned_map.integer_graph import Builder
from training.learned_map.mosaics import exposed, warped
from training.learned_map.muon import HALF_PRECISION, Muon
from training.learned_map.network import Backbone
from training.learned_map.photos import Photo
from training.learned_map.slimming import ORIGINAL, slim_into
from training.learned_map.store import Store

Shape = tuple[int, dict[str, tuple[int, ...]]]

STUDENT: Shape = 32, {"1.0": (32, 1), "2.0": (128, 2, 64), "2.1": (128, 1, 64), "3.0": (256, 2, 128)}
TEACHER: Shape = 64, {"1.0": (64, 1), "1.1": (64, 1), "2.0": (128, 2), "2.1": (128, 1), "3.0": (256, 2)}
"""The stem's width, and the blocks by their names in ResNet-18."""

STRIDES = (8, 16)
SOURCES = ("voc", "coco", "coco-small")
SIDE, BATCH, SAMPLE_IMAGES = 160, 8, 256
WARM_UP, DECAYING_SHARE, SAVE_EVERY = 50, 0.7, 500
SOFTENING = 0.15
"""Added to each value, as a share of its cell's mean, to bound the slope of its square root."""


def slimmed(shape: Shape, pixels: Tensor) -> Backbone:
    network = Backbone(shape[0], list(shape[1].values())).to(memory_format=torch.channels_last)
    slim_into(network, pixels / 127.5 - 1, list(shape[1]))
    return network


def totals(network: Backbone, pixels: Tensor) -> list[Tensor]:
    """The two grids, before their rectifiers."""
    x = network.pooled_stem(pixels / 127.5 - 1)
    for block in network.blocks[:-2]:
        x = block(x)
    fine = network.blocks[-2].total(x)
    return [fine, network.blocks[-1].total(fine.relu())]


@torch.no_grad()
def quantise(network: Backbone, pixels: Tensor) -> NetworkMap:
    builder = Builder()
    values = [builder.stem(network.eval().stem, pixels)]
    for block in network.blocks:
        values.append(builder.block(values[-1], block))
    outputs = [builder.as_grid(value.name) for value in values[-len(STRIDES) :]]
    source = f"kernel-detector's general map, distilled from {ORIGINAL}"
    terms = "trained on photos that keep their own terms; see models/general-map.md"
    return NetworkMap("learned", builder.graph, outputs, STRIDES, source, terms)


def crops(store: Store, photos: list[Photo], seed: int, count: int) -> Tensor:
    """Parts of photos. Some are turned or recoloured at will, as not all users' images are everyday ones."""
    random, images = np.random.default_rng(seed), []
    for index in random.integers(len(photos), size=count):
        image = store.image(photos[index])
        extent, zoom = np.array(image.shape[1::-1]), np.exp(random.uniform(-0.7, 0.7))
        turn = random.uniform(0, 2 * np.pi) if random.random() < 0.2 else random.normal(0, 0.05)
        linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * zoom
        linear[0] *= random.choice((-1, 1))
        centre = extent / 2 + random.uniform(-1, 1, 2) * np.maximum(extent - SIDE / zoom, 0) / 2
        crop = exposed(warped(image, linear, SIDE / 2 - linear @ centre, (SIDE, SIDE), random), random)
        crop = crop[..., random.permutation(3)] if random.random() < 0.15 else crop
        images.append(255 - crop if random.random() < 0.06 else crop)
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2).float()


def unexplained(total: Tensor, taught: Tensor) -> Tensor:
    """The share of the teacher's variance that is missed, once both grids are normalised as layers do it."""
    wanted = (taught / (taught.mean(1, keepdim=True) + 1e-2) + SOFTENING).sqrt()
    share = total / (total.relu().mean(1, keepdim=True) + 1e-4)
    # Below zero the root goes on as a line, so that a unit that is wrongly off still learns.
    given = (share.relu() + SOFTENING).sqrt() + (taught > 0) * share.clamp(max=0) * 0.25
    return (given - wanted).square().mean() / (wanted - wanted.mean((0, 2, 3), keepdim=True)).square().mean()


def distil(work: Path, name: str, steps: int, rate: float) -> None:
    store, path = Store(work), work / f"{name}.pt"
    photos = [photo for photo in store.photos if photo.source in SOURCES]
    torch.manual_seed(0)
    sample = crops(store, photos, 0, SAMPLE_IMAGES)
    teacher, student = quantise(slimmed(TEACHER, sample), sample[:64]), slimmed(STUDENT, sample)
    learning = list(student.blocks.parameters())
    others = [*student.stem.requires_grad_().parameters(), *(w for w in learning if w.ndim < 4)]
    optimisers = [
        Muon([{"params": [weight for weight in learning if weight.ndim == 4], "lr": rate}]),
        torch.optim.Adam(others, 1e-3, (0.9, 0.99), fused=True),
    ]
    rates, parts, done = [each.param_groups[0]["lr"] for each in optimisers], [student, *optimisers], 0
    if path.exists():
        saved = torch.load(path)
        done = saved["step"]
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)

    @torch.compile
    def losses(pixels: Tensor, taught: list[Tensor]) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, HALF_PRECISION):
            grids = totals(student, pixels)
        return torch.stack([unexplained(a.float(), b.float()) for a, b in zip(grids, taught, strict=True)])

    total, started = torch.zeros(len(STRIDES)), time.monotonic()
    for step in range(done + 1, steps + 1):
        student.train()
        pixels = crops(store, photos, step, BATCH)
        grids = zip(*map(teacher.grids, pixels.permute(0, 2, 3, 1).byte().numpy()), strict=True)
        terms = losses(pixels, [torch.from_numpy(np.stack(own)).permute(0, 3, 1, 2) for own in grids])
        terms.sum().backward()
        total += terms.detach()
        pace = min(step / WARM_UP, 1, (steps - step) / (DECAYING_SHARE * steps) + 0.005)
        for optimiser, own_rate in zip(optimisers, rates, strict=True):
            optimiser.param_groups[0]["lr"] = own_rate * pace
            optimiser.step()
            optimiser.zero_grad()
        if step % SAVE_EVERY == 0:
            torch.save({"step": step, "states": [p.state_dict() for p in parts]}, path.with_suffix(".new"))
            path.with_suffix(".new").replace(path)
            shares = [round(float(value) / SAVE_EVERY, 4) for value in total]
            line = {"step": step, "seconds": round(time.monotonic() - started), "unexplained": shares}
            print(json.dumps(line), flush=True)
            total.zero_()
    record = {"map": quantise(student, sample).to_record()}
    path.with_suffix(".safetensors").write_bytes(model_file.encode(record))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--name", default="general-map", help="the state is saved as WORK/NAME.pt")
    parser.add_argument("--steps", type=int, default=9_000)
    parser.add_argument("--rate", type=float, default=0.01)
    parser.add_argument("--threads", type=int, default=1)
    options = vars(parser.parse_args())
    torch.set_num_threads(options.pop("threads"))
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    distil(**options)
