"""3x3 convolutions on the CPU by Winograd's F(4x4, 3x3), which takes a quarter of the multiplications.

cuDNN does this on a GPU; torch's CPU back end does not. The backward pass also skips the tiles that get no gradient,
and in an RPN or an FPN those are most: the losses read only sampled anchors, RoIs and vertices.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..ops.dispatch import load_kernels

TILES_PER_PASS = 256  # so that a pass stays in the cache

# Along each axis, 6 input cells and 3 weights each become 6 values. Their products give 4 output cells.
_INPUT = torch.tensor([
    [4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1.0],
])  # fmt: skip
_KERNEL = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24.0]]) / 24
_OUTPUT = torch.tensor([[1, 0, 0, 0], [1, 1, 1, 1], [1, -1, 1, -1], [1, 2, 4, 8], [1, -2, 4, -8], [0, 0, 0, 1.0]])
_CENTRAL = 7  # the one product that reaches all 16 output cells with weight 1
_TILE_STEP, _TO_INPUT_TILE = torch.tensor([1, 4, 4]), torch.tensor([0, -1, -1])


def _cells(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).contiguous()


def _corners(is_wanted: Tensor) -> Tensor:
    """The (image, top, left) of the 4x4 tiles that are set in an (images, rows, columns) grid."""
    return (is_wanted.nonzero() * _TILE_STEP).contiguous()


def _tiles(cells: Tensor) -> Tensor:
    """The corners of all tiles. A weight is read as one small image for each output channel."""
    return _corners(torch.ones_like(cells[:, ::4, ::4, 0]))


class WinogradConvolution(torch.autograd.Function):
    """It keeps the size of the float32 maps."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.transforms = transforms = load_kernels('tiles', maps.device)
        cells, taps = _cells(maps), _cells(weight)
        kernels, result = transforms.read(taps, _tiles(taps), _KERNEL), cells.new_empty(*cells.shape[:3], len(weight))
        for tiles in _tiles(cells).split(TILES_PER_PASS):
            products = transforms.read(cells, tiles + _TO_INPUT_TILE, _INPUT) @ kernels.mT
            if bias is not None:
                products[_CENTRAL] += bias
            transforms.write(products, tiles, _OUTPUT, result)
        ctx.save_for_backward(maps, weight)
        # Detached, so that autograd does not take it for a view, which an in-place ReLU may not change.
        return result.permute(0, 3, 1, 2).detach()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        (cells, taps), pulls, transforms = map(_cells, ctx.saved_tensors), _cells(upstream), ctx.transforms
        is_pulled = F.max_pool2d((torch.linalg.vector_norm(pulls, 1, dim=3) != 0).float(), 4, ceil_mode=True)
        tap_tiles = _tiles(taps)
        kernels = transforms.read(taps, tap_tiles, _KERNEL)  # again, as they take four times the weight's memory
        grad, kernels_grad, bias_grad = torch.zeros_like(cells), torch.zeros_like(kernels), taps.new_zeros(len(taps))
        for tiles in _corners(is_pulled).split(TILES_PER_PASS):
            products_grad, input_tiles = transforms.read(pulls, tiles, _OUTPUT), tiles + _TO_INPUT_TILE
            bias_grad += products_grad[_CENTRAL].sum(0)
            kernels_grad.baddbmm_(products_grad.mT, transforms.read(cells, input_tiles, _INPUT))
            transforms.add(products_grad @ kernels, input_tiles, _INPUT, grad)
        transforms.write(kernels_grad, tap_tiles, _KERNEL, taps_grad := torch.empty_like(taps))
        return grad.permute(0, 3, 1, 2), taps_grad.permute(0, 3, 1, 2), bias_grad if ctx.needs_input_grad[2] else None
