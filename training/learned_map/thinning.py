"""Halves a trained network's first filters, which saves a tenth of its time.

python -m training.learned_map.thinning WORK WEIGHTS

WEIGHTS has the name of its plan. The result has the same name, in WORK/thin.
"""

import copy
import sys
from pathlib import Path

import torch
from torch import Tensor

from training.learned_map.network import Network, load_weights, save_weights
from training.learned_map.store import Store
from training.learned_map.train import PLANS

KEPT = 16
STEPS, BATCH, SIDE, RATE = 3_000, 4, 192, 2e-3


@torch.no_grad()
def pruned(network: Network, pixels: Tensor) -> Network:
    """With the stem's channels that best predict the others, by least squares."""
    thin, kept = copy.deepcopy(network), []
    following = thin.get_parameter("blocks.0.0.conv.weight")
    responses = network.stem(pixels).relu().transpose(0, 1).flatten(1).double()
    unexplained = moments = responses @ responses.T
    importance = following.double().square().sum((0, 2, 3))
    for _ in range(KEPT):
        kept.append(best := int((unexplained.square() @ importance / (unexplained.diag() + 1e-9)).argmax()))
        unexplained = unexplained - unexplained[best].outer(unexplained[best]) / unexplained[best, best]
    shares = torch.linalg.solve(moments[kept][:, kept], moments[kept]).float()
    following.data = torch.einsum("oihw,ki->okhw", following, shares)
    for weight in thin.stem.parameters():
        weight.data = weight[kept]
    return thin


def main(work: Path, weights: Path, steps: int = STEPS) -> None:
    """The first layers of the thin network learn to give the whole one's features."""
    torch.manual_seed(0)
    whole, mosaics = load_weights(weights), PLANS[weights.stem].sample(Store(work))
    pixels = torch.cat([mosaics.draw(16, SIDE).pixels for _ in range(steps // 100 + 1)])
    thin = pruned(whole, pixels[:48]).requires_grad_(False)
    learners = [*thin.stem.requires_grad_().parameters(), *thin.blocks[0].requires_grad_().parameters()]
    optimiser = torch.optim.Adam(learners)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, steps, pct_start=0.05)
    with torch.no_grad():
        wanted = torch.cat([whole.early(part) for part in pixels.split(16)])
    for chosen in torch.randint(len(pixels), (steps, BATCH)):
        (thin.early(pixels[chosen]) - wanted[chosen]).square().mean().backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    (work / "thin").mkdir(exist_ok=True)
    save_weights(thin, work / "thin" / weights.name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
