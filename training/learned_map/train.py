"""Training the network, on a GPU if there is one. It saves its state as it goes, and resumes from it.

python -m training.learned_map.train WORK PLAN [--steps N] [--start WEIGHTS]
"""

import argparse
import copy
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from training.learned_map import imitation, loss
from training.learned_map.mosaics import Mix, Mosaics
from training.learned_map.network import Network, load_weights, pretrained, save_weights
from training.learned_map.object_teacher import completed
from training.learned_map.photos import CLASS, FACE, LABELLED, NAMES, PERSON, Photo
from training.learned_map.store import Store
from training.learned_map.validation import held_out_figures

WARM_UP, DECAYING_SHARE = 300, 0.7
AVERAGE_EVERY, AVERAGE_OVER = 8, 1000
SAMPLE_PHOTOS = 400
USUAL = Mix(
    {"voc": 1.5, "coco": 1.4, "coco-small": 1.1, "wider": 5.0, "mafa": 0.8, "inria": 0.6, "fddb": 1.2}
)
MORE_PEOPLE = Mix({**USUAL.weights, "voc": 2.0, "coco": 2.8, "coco-small": 1.5}, overturned=0.5)
WITH_PETS = Mix({**MORE_PEOPLE.weights, "pets": 1.5}, overturned=0.5, largest_face=160)
WITH_SCENES = WITH_PETS._replace(weights={**WITH_PETS.weights, "scenes": 1.2, "houses": 0.6, "imagenet": 2.0})
WITH_ACTIONS = WITH_SCENES._replace(weights={**WITH_SCENES.weights, "wider": 6.5, "actions": 1.3})
MORE_THINGS = Mix(
    {"voc": 1.2, "coco": 2.4, "coco-small": 1.5, "wider": 0.5, "mafa": 0.1, "inria": 0.5, "fddb": 0.3}
)
THINGS_IN_SCENES = Mix(
    {**MORE_THINGS.weights, "pets": 0.2, "scenes": 1.5, "houses": 0.8, "imagenet": 2.0, "actions": 0.6}
)


@dataclass(frozen=True)
class Plan:
    """How to train.

    Attributes:
        frozen: so many of the backbone's stages cost no gradient.
        blends: the result is the mean of the first and the last weights, which err in different ways.
    """

    kinds: Sequence[int]
    steps: int
    rate: float
    backbone_rate: float
    frozen: int
    mix: Mix = USUAL
    imitates: bool = False
    growth: float = 2
    blends: bool = False
    batch: int = 16
    side: int = 288
    decay: float = 0.05
    save_every: int = 1_000

    def photos(self, store: Store) -> list[Photo]:
        """With the objects of these kinds. The teachers' boxes and the face sets serve only some plans."""
        if FACE in self.kinds or self.imitates:
            photos = completed(store.photos, np.load(store.folder / "taught.npy"))
        else:
            photos = [photo for photo in store.photos if PERSON in LABELLED.get(photo.source, ())]
        return [replace(p, objects=p.objects[np.isin(p.objects[:, CLASS], self.kinds)]) for p in photos]

    def sample(self, store: Store) -> Mosaics:
        """Of a few of its training photos, from all its sets."""
        photos = [p for p in self.photos(store) if not p.held_out and p.source in self.mix.weights]
        return Mosaics(store, photos[:: len(photos) // SAMPLE_PHOTOS + 1], self.mix, "cpu")


_levelled = partial(Plan, imitates=True, growth=loss.TEACHERS_GROWTH)
PLANS = {
    "things": Plan(range(FACE), 5_000, 1.5e-3, 3.5e-4, frozen=2),
    "taught-things": Plan(range(FACE), 8_000, 1.7e-3, 6e-4, frozen=2, mix=MORE_THINGS, imitates=True),
    "levelled-things": _levelled(range(FACE), 2_500, 6e-4, 2.5e-4, frozen=2, mix=MORE_THINGS),
    "everyday-map": _levelled(range(FACE), 8_000, 1.3e-3, 5e-4, frozen=2, mix=THINGS_IN_SCENES, blends=True),
    "people": Plan((PERSON, FACE), 7_000, 2e-3, 7e-4, frozen=1),
    "more-people": Plan((PERSON, FACE), 8_000, 1.7e-3, 7e-4, frozen=1, mix=MORE_PEOPLE),
    "taught-people": Plan((PERSON, FACE), 2_000, 6e-4, 2.5e-4, frozen=1, mix=WITH_PETS, imitates=True),
    "levelled-people": _levelled((PERSON, FACE), 6_000, 9e-4, 4e-4, frozen=1, mix=WITH_PETS),
    "blended-people": _levelled((PERSON, FACE), 5_500, 8e-4, 3.5e-4, frozen=1, mix=WITH_SCENES, blends=True),
    "map": _levelled((PERSON, FACE), 12_000, 1.1e-3, 5e-4, frozen=1, mix=WITH_ACTIONS),
}
"""By the name of the weights that they make. The maps' card says which each starts from."""


def _optimiser(network: Network, plan: Plan) -> torch.optim.Optimizer:
    groups = [
        {
            "params": [
                weight
                for name, weight in network.named_parameters()
                if weight.requires_grad and (name.startswith("blocks"), weight.ndim > 1) == (inside, decays)
            ],
            "peak": plan.backbone_rate if inside else plan.rate,
            "weight_decay": plan.decay * decays,
        }
        for inside in (True, False)
        for decays in (True, False)
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)


class Trainer:
    def __init__(self, work: Path, plan: Plan, compiled: bool = True) -> None:
        self.plan, self.device = plan, "cuda" if torch.cuda.is_available() else "cpu"
        self._halved = self.device == "cuda" or torch.cpu._is_avx512_bf16_supported()
        torch.backends.cudnn.benchmark = True
        prepared: Callable = partial(torch.compile, dynamic=False, disable=not compiled)
        self.store = store = Store(work)
        photos = plan.photos(store)
        self.held_out = [photo for photo in photos if photo.held_out]
        self.mosaics = Mosaics(store, [p for p in photos if not p.held_out], plan.mix, self.device, prepared)
        self._is_taught = torch.tensor([kind in plan.kinds for kind in range(len(NAMES))], device=self.device)
        steps: tuple[Callable, ...] = Network.forward, loss.assign, loss.losses, imitation.losses
        self._forward, self._assign, self._losses, self._imitation = map(prepared, steps)
        self._teacher = imitation.DenseTeacher(work / "teacher.onnx") if plan.imitates else None

    def terms(self, network: Network, grid: Tensor) -> Tensor:
        """The losses on one new batch."""
        plan = self.plan
        pixels, objects, complete = self.mosaics.draw(plan.batch, plan.side)
        with torch.autocast(self.device, torch.bfloat16, self._halved):
            outputs = self._forward(network, pixels)
        *assigned, counted = self._assign(outputs.detach(), grid, objects, complete, plan.side, plan.growth)
        terms = self._losses(outputs, grid, objects, *assigned, counted & self._is_taught)
        if self._teacher is None:
            return terms
        return torch.cat([terms, self._imitation(outputs, grid, self._teacher(pixels), self._is_taught)])

    def train(self, path: Path, start: Path | None = None) -> None:
        """`path` keeps the state. The averaged weights go beside it, and can be another run's `start`."""
        plan = self.plan
        torch.manual_seed(0)
        network = load_weights(start) if start else pretrained()
        network = network.to(self.device, memory_format=torch.channels_last).train()
        network.blocks[: plan.frozen].requires_grad_(False).eval()
        average, optimiser, done = copy.deepcopy(network).eval(), _optimiser(network, plan), 0
        first = copy.deepcopy(network)
        parts = {"network": network, "average": average, "first": first, "optimiser": optimiser}
        if path.exists():
            saved = torch.load(path, self.device)
            done = saved["step"]
            for name, part in parts.items():
                part.load_state_dict(saved[name])
        torch.manual_seed(done)
        grid = torch.from_numpy(loss.cell_centres(plan.side, plan.side)).to(self.device)
        weights, started = list(network.parameters()), time.monotonic()
        means, values, firsts = (
            [v for v in n.state_dict().values() if v.is_floating_point()] for n in (average, network, first)
        )
        for step in range(done + 1, plan.steps + 1):
            pace = min(step / WARM_UP, 1, (plan.steps - step) / (DECAYING_SHARE * plan.steps) + 0.01)
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * pace
            terms = self.terms(network, grid)
            terms.sum().backward()
            nn.utils.clip_grad_norm_(weights, 10)
            optimiser.step()
            optimiser.zero_grad()
            if step % AVERAGE_EVERY == 0 or step == plan.steps:
                torch._foreach_lerp_(means, values, min(AVERAGE_EVERY / min(AVERAGE_OVER, step / 20), 1))
            if step == plan.steps and plan.blends:
                torch._foreach_lerp_(means, firsts, 0.5)
            if step % plan.save_every == 0 or step == plan.steps:
                state = {name: part.state_dict() for name, part in parts.items()}
                torch.save(state | {"step": step}, path.with_suffix(".new"))
                path.with_suffix(".new").replace(path)
                save_weights(average, path.with_suffix(".safetensors"))
                line = {"step": step, "seconds": round(time.monotonic() - started)}
                losses = [round(value, 3) for value in terms.tolist()]
                figures = held_out_figures(average, self.store, self.held_out, self.device)
                print(json.dumps(line | {"losses": losses} | figures), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("plan", choices=PLANS)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--start", type=Path, help="an earlier run's weights, in place of ImageNet's")
    options = parser.parse_args()
    chosen = PLANS[options.plan]
    trainer = Trainer(options.work, replace(chosen, steps=options.steps or chosen.steps))
    trainer.train(options.work / f"{options.plan}.pt", options.start)
