"""Training the network. It saves its state as it goes, and resumes from it.

python -m training.learned_map.train WORK [--steps N] [--start MODELS]
"""

import argparse
import copy
import json
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from training.learned_map.loss import Targets, cell_centres, losses, make_targets
from training.learned_map.mosaics import SIDE, Mosaics
from training.learned_map.muon import HALF_PRECISION, Muon
from training.learned_map.network import Network
from training.learned_map.restoring import restore_into
from training.learned_map.slimming import slim_into
from training.learned_map.store import Store
from training.learned_map.validation import validate

BATCH, BATCHES_AHEAD = 12, 6
WARM_UP, DECAYING_SHARE = 100, 0.6
SAVE_EVERY = 250
AVERAGE_EVERY, AVERAGE_OVER = 5, 600


def _optimisers(network: Network, backbone_rate: float) -> list[torch.optim.Optimizer]:
    learning = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    backbone, neck = (
        [
            weight
            for name, weight in learning.items()
            if weight.ndim == 4 and name.startswith("blocks") == inside
        ]
        for inside in (True, False)
    )
    rest = [weight for weight in learning.values() if weight.ndim < 4]
    return [
        Muon([{"params": backbone, "lr": backbone_rate}, {"params": neck, "lr": 0.01}]),
        torch.optim.AdamW(rest, 2e-3, (0.9, 0.99), weight_decay=0.01, fused=True),
    ]


def _batch(mosaics: Mosaics, step: int, count: int = BATCH) -> tuple[Tensor, Targets]:
    random = np.random.default_rng(step)
    images, objects = zip(*(mosaics.draw(random) for _ in range(count)), strict=True)
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2), make_targets(list(objects), SIDE)


def train(
    work: Path, name: str, steps: int, backbone_rate: float, validate_every: int, start: Path | None
) -> None:
    store = Store(work)
    mosaics = Mosaics(store, [photo for photo in store.photos if not photo.held_out])
    torch.manual_seed(0)
    network, path = Network().to(memory_format=torch.channels_last), work / f"{name}.pt"
    if start:
        network.blocks[0].requires_grad_(False)  # it has settled, and takes a quarter of the time
    if not path.exists():
        sample = _batch(mosaics, 0, 96)[0] / 127.5 - 1
        if start:
            restore_into(network, start, sample)
        else:
            slim_into(network, sample)
    average, optimisers, done = copy.deepcopy(network).eval(), _optimisers(network, backbone_rate), 0
    parts = [network, average, *optimisers]
    rates = [group["lr"] for optimiser in optimisers for group in optimiser.param_groups]
    if path.exists():
        saved = torch.load(path)
        done = saved["step"]
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)

    forward = torch.compile(lambda pixels: network(pixels / 127.5 - 1))
    grid = torch.from_numpy(cell_centres(SIDE, SIDE)).repeat(BATCH, 1)
    network.train().blocks[0].train(not start)
    loader, total, started = ThreadPoolExecutor(2), torch.zeros(4), time.monotonic()
    coming = deque(loader.submit(_batch, mosaics, done + 1 + ahead) for ahead in range(BATCHES_AHEAD))
    for step in range(done + 1, steps + 1):
        coming.append(loader.submit(_batch, mosaics, step + BATCHES_AHEAD))
        pixels, targets = coming.popleft().result()
        with torch.autocast("cpu", torch.bfloat16, HALF_PRECISION):
            features = forward(pixels)
        terms = losses(network, features, grid, targets)
        terms.sum().backward()
        total += terms.detach()
        pace = min(step / WARM_UP, 1, (steps - step) / (DECAYING_SHARE * steps) + 0.01)
        for group, rate in zip(
            (g for optimiser in optimisers for g in optimiser.param_groups), rates, strict=True
        ):
            group["lr"] = rate * pace
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        if step % AVERAGE_EVERY == 0:
            share = min(AVERAGE_EVERY / min(AVERAGE_OVER, step / 10), 1)
            for mean, value in zip(average.state_dict().values(), network.state_dict().values(), strict=True):
                if mean.is_floating_point():
                    mean.lerp_(value, share)
        if step % SAVE_EVERY == 0 or step == steps:
            torch.save(
                {"step": step, "states": [part.state_dict() for part in parts]}, path.with_suffix(".new")
            )
            path.with_suffix(".new").replace(path)
            line: dict[str, object] = {"step": step, "seconds": round(time.monotonic() - started)}
            line |= {"losses": [round(float(value) / SAVE_EVERY, 3) for value in total]}
            line |= validate(average, store) if step % validate_every == 0 or step == steps else {}
            print(json.dumps(line), flush=True)
            total.zero_()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--name", default="network", help="the state is saved as WORK/NAME.pt")
    parser.add_argument("--steps", type=int, default=22_500)
    parser.add_argument("--start", type=Path, help="go on from the face and person models in this folder")
    parser.add_argument("--backbone-rate", type=float, default=0.004)
    parser.add_argument("--validate-every", type=int, default=2_000)
    parser.add_argument("--threads", type=int, default=1)
    options = vars(parser.parse_args())
    torch.set_num_threads(options.pop("threads"))
    torch.set_flush_denormal(True)  # the momentum of an unused filter gets so tiny that it slows every step
    cv2.setNumThreads(1)
    train(**options)
