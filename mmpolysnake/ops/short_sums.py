"""Products in bytes that add up in 16 bits, which is quicker than oneDNN's way on a CPU with only AVX2.

Each 16-bit sum runs over half of a block of 64 inputs. By Cauchy and Schwarz it is at most the norm of those inputs
times that of their weights. So both are rounded in steps that bound these norms, and no sum can overflow.
"""

import math
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from .dispatch import load_kernels
from .onednn_product import Form

BLOCK, PANEL = 64, 16  # inputs and outputs come in multiples of these
# Their product is under 2**15. DINOv2's norms are about this large anyway.
INPUT_NORM, WEIGHT_NORM = 256, 127
# Weights of about one size would need much wider steps, and are left to oneDNN. Trained ones have a few large values.
MAX_WIDENING = 1.25
_CPU = torch.device('cpu')


@cache
def suit_this_cpu() -> bool:
    features = load_kernels('product', _CPU).features()
    return 'avx2' in features and not {'avxvnni', 'avx512bw'} & features


def input_norm(width: int) -> int:
    """The bound for tokens or cells that are this wide; 0 where they need none."""
    return INPUT_NORM if width % BLOCK == 0 and suit_this_cpu() else 0


def can_take(shape: torch.Size, form: Form | None) -> bool:
    return shape[0] % PANEL == 0 and input_norm(shape[-1]) > 0 and (not form or form.groups == 1)


class ShortSums:
    """Like :class:`OneDnnProduct`, for weights of 7 bits that keep to ``WEIGHT_NORM``."""

    def __init__(self, integers: Tensor, steps: Tensor, form: Form | None) -> None:
        self.kernels, self.shape, self.form = load_kernels('product', _CPU), integers.shape, form
        by_output = integers.to(torch.int8).reshape(len(integers) // PANEL, 2, 8, -1, BLOCK // 4, 4)
        blocks = by_output.permute(0, 3, 4, 1, 2, 5)  # in the order in which the kernel reads them
        shifts = -blocks.unflatten(5, (2, 2)).sum((2, 6))
        self.layer = tuple(each.contiguous().numpy() for each in (blocks, shifts.short(), steps.view(-1, 2, 8)))
        self.per_zero = torch.zeros_like(steps)  # the kernel takes the zeros out

    def __call__(self, rounded: Tensor, zeros: np.ndarray) -> Tensor:
        if (width := rounded.shape[-1]) != self.shape[-1]:  # the kernel would read past their end
            raise ValueError(f'expected {self.shape[-1]} channels, got {width}')
        if self.form:
            rounded, starts, offsets = self._windows(rounded, self.form)
        else:
            starts, offsets = np.arange(len(rounded)) * width, np.arange(0, width, BLOCK)
        products = torch.empty(*starts.shape, self.shape[0], dtype=torch.float32)
        panels = products.numpy().reshape(starts.size, *self.layer[2].shape)
        zeros = zeros.astype(np.int16).repeat(math.prod(starts.shape[1:]))
        self.kernels.multiply((rounded.view(-1).numpy(), starts.flatten(), offsets, zeros, panels), self.layer)
        return products

    def _windows(self, images: Tensor, form: Form) -> tuple[Tensor, np.ndarray, np.ndarray]:
        """The padded images, where in them each window starts, and where its blocks lie from there."""
        (down, across), (top, left), (gap_y, gap_x), _ = form
        framed = F.pad(images, (0, 0, left, left, top, top)).contiguous()
        places = np.arange(0, framed.numel(), BLOCK).reshape(*framed.shape[:3], -1)
        height, width = (self.shape[1] - 1) * gap_y + 1, (self.shape[2] - 1) * gap_x + 1
        starts = sliding_window_view(places[..., 0], (height, width), (1, 2))[:, ::down, ::across, 0, 0]
        return framed, starts, places[0, :height:gap_y, :width:gap_x].flatten()
