"""The optimiser of the convolutions."""

import torch

HALF_PRECISION = torch.cpu._is_avx512_bf16_supported()
"""A processor that only emulates bfloat16 is several times slower with it."""


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised for each layer (Jordan and colleagues, 2024). Filters keep a length of 1."""

    def __init__(self, groups: list[dict]) -> None:
        super().__init__(groups, {"momentum": 0.9})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            for weight in group["params"]:
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - group["momentum"])
                rows = weight.permute(0, 2, 3, 1).view(len(weight), -1)
                update = weight.grad.lerp(velocity, group["momentum"]).permute(0, 2, 3, 1).reshape(rows.shape)
                update = update / (update.norm() + 1e-12)
                update = update.bfloat16() if HALF_PRECISION else update
                for _ in range(5):
                    gram = update @ update.T
                    update = torch.addmm(
                        update, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445
                    )
                rows.sub_(update, alpha=group["lr"])
                rows.div_(rows.norm(dim=1, keepdim=True))
