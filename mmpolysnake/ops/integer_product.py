"""Linear maps and convolutions that multiply in bytes on a CPU, by oneDNN.

torch's own dynamic quantisation has one step for a whole batch. A transformer's few huge tokens would then blur the
others, and an object's outline would depend on which objects share its batch. Here each token or image has its own.
"""

from collections.abc import Sequence
from functools import cache
from types import ModuleType
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .dispatch import load_kernels

_ONEDNN = torch.ops.onednn
_TO_FLOAT32: tuple = (1.0, 0, torch.float32, 'none', [], '')  # no scale, zero or activation on the output


@cache
def _kernels() -> ModuleType:
    return load_kernels('rounding', torch.device('cpu'))


def _array(values: Tensor) -> np.ndarray:
    return values.detach().float().contiguous().numpy()


class Bytes(NamedTuple):
    """Tokens (N, C) or images (N, h, w, C), each rounded to bytes."""

    rounded: Tensor
    scales: np.ndarray  # (N, 2): the step and the zero


def _room_for(shape: Sequence[int]) -> tuple[Bytes, tuple[np.ndarray, np.ndarray]]:
    """Empty bytes, and the same memory as the kernels take it."""
    room = Bytes(torch.empty(shape, dtype=torch.uint8), np.empty((shape[0], 2), np.float32))
    return room, (room.rounded.flatten(1).numpy(), room.scales)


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

    def __init__(self, weight: Tensor, bias: Tensor, bits: int) -> None:
        rows = weight.detach().float().flatten(1)
        self.steps = rows.abs().amax(1).clamp(min=1e-30) / (2 ** (bits - 1) - 1)
        self.zeros = torch.zeros(len(rows), dtype=torch.long)
        integers = (rows / self.steps[:, None]).round()
        self.ones_and_bias = _array(integers.sum(1) * self.steps), _array(bias)
        self.packed = self._pack(integers.to(torch.int8).reshape(weight.shape))

    def _pack(self, integers: Tensor) -> Tensor:
        return _ONEDNN.qlinear_prepack(integers, None)

    def _multiply(self, rounded: Tensor) -> Tensor:
        return _ONEDNN.qlinear_pointwise(rounded, 1.0, 0, self.packed, self.steps, self.zeros, None, *_TO_FLOAT32)

    def __call__(self, inputs: Bytes, plus: Tensor | None = None) -> Tensor:
        """The layer's float32 output, plus a tensor of that shape."""
        products = self._multiply(inputs.rounded)
        shape = len(products), products.shape[1:-1].numel(), products.shape[-1]
        addend = None if plus is None else _array(plus).reshape(shape)
        _kernels().restore(products.view(shape).numpy(), inputs.scales, *self.ones_and_bias, addend)
        return products

    def gelu_to_bytes(self, tokens: Bytes) -> Bytes:
        """``to_bytes(gelu(self(tokens)))``."""
        products = self._multiply(tokens.rounded)
        result, arrays = _room_for(products.shape)
        _kernels().gelu_to_bytes(products.numpy(), tokens.scales, *self.ones_and_bias, *arrays)
        return result


class IntegerConvolution(IntegerLinear):
    """For (N, h, w, C) images with no negative value, so that the bytes' zero is also that of the padding."""

    def __init__(self, weight: Tensor, bias: Tensor, bits: int, like: nn.Conv2d) -> None:
        self.form = like.stride, like.padding, like.dilation, like.groups
        super().__init__(weight, bias, bits)

    def _pack(self, integers: Tensor) -> Tensor:
        return _ONEDNN.qconv_prepack(integers, self.steps, 1.0, 0, *self.form, None)

    def _multiply(self, rounded: Tensor) -> Tensor:
        weights = self.packed, self.steps, self.zeros, None
        maps = _ONEDNN.qconv_pointwise(rounded.permute(0, 3, 1, 2), 1.0, 0, *weights, *self.form, *_TO_FLOAT32)
        return maps.permute(0, 2, 3, 1)


def safe_bits() -> int:
    """8, or 7 where oneDNN has no VNNI. It then sums pairs of products in 16 bits, and the largest would overflow."""
    ones = torch.ones(256, 256, dtype=torch.float32)
    sums = IntegerLinear(ones, 0 * ones[0], 8)(to_bytes(ones))
    return 8 if sums.min() > 255 else 7
