"""Muon (Jordan et al., 2024), which learns much more than AdamW from a short run's few steps.

timm's and torch's multiply in bfloat16 on every device, which most CPUs can only emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch
from mmengine.registry import OPTIMIZERS
from torch import Tensor

from ..precision import native_precision

# The published polynomial. Five rounds of it bring singular values from 0.002 to about 1.
LINEAR, CUBIC, QUINTIC, ROUNDS = 3.4445, -4.775, 2.0315, 5
MIN_SIDE = 4


def orthogonalise(matrix: Tensor) -> Tensor:
    """The matrix with each of its singular values moved near to 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    with native_precision(matrix.device):
        for _ in range(ROUNDS):
            gram = matrix @ matrix.T
            matrix = matrix.addmm(gram.addmm(gram, gram, beta=CUBIC, alpha=QUINTIC), matrix, beta=LINEAR)
    return matrix


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """Each weight matrix or kernel moves equally far in every direction of its momentum. AdamW takes the rest.

    The steps have the size of AdamW's, so both share ``lr`` and ``weight_decay``. ``betas[0]`` is the momentum.
    """

    def __init__(self, params: Iterable, betas: tuple[float, float] = (0.9, 0.95), **kwargs: Any) -> None:
        super().__init__(params, betas=betas, **kwargs)
        self._step_supports_amp_scaling = False  # even if fused: a loss scaler has to unscale, and skip overflows

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group['params']:
                if weight.grad is not None and weight.ndim > 1 and min(len(weight), weight[0].numel()) >= MIN_SIDE:
                    self._move(weight, weight.grad, group)
                    weight.grad = None  # so that AdamW passes over it
        super().step()

    def _move(self, weight: Tensor, gradient: Tensor, group: dict) -> None:
        state, share = self.state[weight], 1 - group['betas'][0]
        if not state:
            state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight))  # AdamW loads no state without a step
        ahead = state['exp_avg'].lerp_(gradient, share).lerp(gradient, share).flatten(1)
        size = 0.2 * max(ahead.shape) ** 0.5
        weight.mul_(1 - group['lr'] * group['weight_decay'])
        weight.sub_(orthogonalise(ahead).reshape(weight.shape), alpha=group['lr'] * size)
