"""A linear map that multiplies in bytes on a CPU, by oneDNN.

torch's own dynamic quantisation has one step for a whole batch. A transformer's few huge tokens would then blur the
others, and an object's outline would depend on which objects share its batch. Here each row has its own step.
"""

import numpy as np
import torch
from torch import Tensor

from .dispatch import load_kernels


class IntegerWeights:
    """(outputs, inputs) weights, rounded to signed integers of this many bits, with a step for each output."""

    def __init__(self, weight: Tensor, bits: int) -> None:
        self.kernels = load_kernels('rounding', weight.device)
        self.steps = weight.abs().amax(1).clamp(min=1e-30) / (2 ** (bits - 1) - 1)
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        integers = (weight / self.steps[:, None]).round()
        self.sums = (integers.sum(1) * self.steps).numpy()
        self.packed = torch.ops.onednn.qlinear_prepack(integers.to(torch.int8), None)

    def apply(self, rows: Tensor, bias: Tensor) -> Tensor:
        """About ``rows @ weight.T + bias``, for contiguous float32 rows."""
        rounded, (steps, zeros) = torch.empty_like(rows, dtype=torch.uint8), np.empty((2, len(rows)), np.float32)
        self.kernels.to_bytes(rows.numpy(), rounded.numpy(), steps, zeros)
        products = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, 0, self.packed, self.steps, self.zeros, None, 1.0, 0, torch.float32, 'none', [], ''
        )
        self.kernels.restore(products.numpy(), steps, zeros, self.sums, bias.numpy())
        return products


def safe_bits() -> int:
    """8, or 7 where oneDNN has no VNNI. It then sums pairs of products in 16 bits, and the largest would overflow."""
    ones = torch.ones(256, 256, dtype=torch.float32)
    sums = IntegerWeights(ones, 8).apply(ones, 0 * ones[0])
    return 8 if sums.min() > 255 else 7
