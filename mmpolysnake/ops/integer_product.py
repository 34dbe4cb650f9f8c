"""Linear maps and convolutions that multiply in bytes on a CPU.

torch's own dynamic quantisation has one step for a whole batch. A transformer's few huge tokens would then blur the
others, and an object's outline would depend on which objects share its batch. Here each token or image has its own.
"""

from collections.abc import Sequence
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from . import short_sums
from .dispatch import load_kernels
from .onednn_product import Form, OneDnnProduct


@cache
def _kernels() -> ModuleType:
    return load_kernels('rounding', torch.device('cpu'))


def _array(values: Tensor) -> np.ndarray:
    return values.detach().float().contiguous().numpy()


class Bytes(NamedTuple):
    """Tokens (N, C) or images (N, h, w, C), each rounded to bytes."""

    rounded: Tensor
    scales: np.ndarray  # (N, 2): the step and the zero


def _room_for(shape: Sequence[int]) -> tuple[Bytes, tuple[int, np.ndarray, np.ndarray]]:
    """Empty bytes; and for the kernels, the bound on their norms and the same memory."""
    room = Bytes(torch.empty(shape, dtype=torch.uint8), np.empty((shape[0], 2), np.float32))
    return room, (short_sums.input_norm(shape[-1]), room.rounded.flatten(1).numpy(), room.scales)


def to_bytes(values: Tensor) -> Bytes:
    result, arrays = _room_for(values.shape)
    _kernels().to_bytes(_array(values.flatten(1)), *arrays)
    return result


def normalise_to_bytes(tokens: Tensor, norm: nn.LayerNorm) -> Bytes:
    """``to_bytes(norm(tokens))``."""
    result, arrays = _room_for(tokens.shape)
    _kernels().normalise_to_bytes(_array(tokens), _array(norm.weight), _array(norm.bias), norm.eps, *arrays)
    return result


class IntegerLinear:
    """(outputs, inputs) weights, rounded to signed integers of this many bits, with a step for each output."""

    def __init__(self, weight: Tensor, bias: Tensor, bits: int, form: Form | None = None) -> None:
        weight = weight.detach().float().movedim(1, -1)
        rows = weight.flatten(1)
        steps = rows.abs().amax(1).clamp(min=1e-30) / (2 ** (bits - 1) - 1)
        product: type[OneDnnProduct | short_sums.ShortSums] = OneDnnProduct
        if bits <= 7 and short_sums.can_take(weight.shape, form):
            pairs = zip(_array(rows), steps.numpy())
            wider = rows.new_tensor([_kernels().step_within(*pair, short_sums.WEIGHT_NORM) for pair in pairs])
            if (wider / steps).mean() <= short_sums.MAX_WIDENING:
                product, steps = short_sums.ShortSums, wider
        integers = (rows / steps[:, None]).round().reshape(weight.shape)
        self.product = product(integers, steps, form)
        self.per_zero_and_bias = _array(self.product.per_zero), _array(bias)

    def _multiply(self, inputs: Bytes) -> Tensor:
        return self.product(inputs.rounded, inputs.scales[:, 1])

    def __call__(self, inputs: Bytes, plus: Tensor | None = None) -> Tensor:
        """The layer's float32 output, plus a tensor of that shape."""
        products = self._multiply(inputs)
        shape = len(products), products.shape[1:-1].numel(), products.shape[-1]
        addend = None if plus is None else _array(plus).reshape(shape)
        _kernels().restore(products.view(shape).numpy(), inputs.scales, *self.per_zero_and_bias, addend)
        return products

    def gelu_to_bytes(self, tokens: Bytes) -> Bytes:
        """``to_bytes(gelu(self(tokens)))``."""
        products = self._multiply(tokens)
        result, arrays = _room_for(products.shape)
        _kernels().gelu_to_bytes(products.numpy(), tokens.scales, *self.per_zero_and_bias, *arrays)
        return result


class IntegerConvolution(IntegerLinear):
    """For (N, h, w, C) images with no negative value, so that the bytes' zero is also that of the padding."""

    def __init__(self, weight: Tensor, bias: Tensor, bits: int, like: Any) -> None:
        super().__init__(weight, bias, bits, Form(like.stride, like.padding, like.dilation, like.groups))


def safe_bits() -> int:
    """8, or 7 where oneDNN has no VNNI. It then sums pairs of products in 16 bits, and the largest would overflow."""
    ones = torch.ones(240, 240, dtype=torch.float32)  # no whole blocks, which would be rounded for short sums
    sums = IntegerLinear(ones, 0 * ones[0], 8)(to_bytes(ones))
    return 8 if sums.min() > 239 else 7
