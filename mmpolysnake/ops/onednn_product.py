"""Products in bytes by oneDNN, which has kernels for VNNI and AMX."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

_ONEDNN = torch.ops.onednn
_TO_FLOAT32: tuple = (1.0, 0, torch.float32, 'none', [], '')  # no scale, zero or activation on the output


class Form(NamedTuple):
    """How a convolution moves over its input."""

    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int


class OneDnnProduct:
    """Whole-numbered (outputs, inputs) weights or, with a form, (outputs, h, w, inputs) ones, and their steps."""

    def __init__(self, integers: Tensor, steps: Tensor, form: Form | None) -> None:
        self.form, weights = form, integers.to(torch.int8).movedim(-1, 1).contiguous()
        packed = (
            _ONEDNN.qconv_prepack(weights, steps, 1.0, 0, *form, None)
            if form
            else _ONEDNN.qlinear_prepack(weights, None)
        )
        self.layer = packed, steps, torch.zeros(len(steps), dtype=torch.long), None
        self.per_zero = integers.flatten(1).sum(1) * steps

    def __call__(self, rounded: Tensor, zeros: np.ndarray) -> Tensor:
        """The float32 products of (N, inputs) or (N, h, w, inputs) bytes. Each is too high by ``zero * per_zero``."""
        if not self.form:
            return _ONEDNN.qlinear_pointwise(rounded, 1.0, 0, *self.layer, *_TO_FLOAT32)
        maps = _ONEDNN.qconv_pointwise(rounded.permute(0, 3, 1, 2), 1.0, 0, *self.layer, *self.form, *_TO_FLOAT32)
        return maps.permute(0, 2, 3, 1)
