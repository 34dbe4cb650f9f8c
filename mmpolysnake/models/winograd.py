"""Wide 3x3 convolutions on the CPU by Winograd's F(4x4, 3x3), which takes a quarter of the multiplications.

cuDNN does this on a GPU; torch's CPU back end does not. The backward pass also skips the tiles that get no gradient,
and in an RPN or an FPN those are most: the losses read only sampled anchors, RoIs and vertices.
"""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

# With fewer channels, the transforms cost what the products save.
MIN_CHANNELS = 128
TILES_PER_PASS = 256  # so that a pass stays in the cache


def _along_both_axes(rows: list[list[float]]) -> Tensor:
    return torch.kron(torch.tensor(rows), torch.tensor(rows))


# A 6x6 input tile and a 3x3 kernel each become 36 values. Their products give a 4x4 output tile.
_FROM_INPUT = _along_both_axes([
    [4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1.0],
])  # fmt: skip
_FROM_KERNEL = _along_both_axes([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24.0]]) / 24**2
_TO_OUTPUT = _along_both_axes([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1.0]])


def _mix(matrix: Tensor, tiles: Tensor) -> Tensor:
    return (matrix @ tiles.flatten(1)).view(len(matrix), *tiles.shape[1:])


def _as_rows(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).reshape(-1, maps.shape[1])


class _Tiling:
    """For each tile, the rows of its 36 input and 16 output cells. A cell beyond the map has the row after the last."""

    def __init__(self, count: int, height: int, width: int) -> None:
        self.shape, self.beyond = (count, height, width), count * height * width
        rows = F.pad(
            torch.arange(self.beyond).view(self.shape), (1, 1 + -width % 4, 1, 1 + -height % 4), value=self.beyond
        )
        tiles = rows.unfold(1, 6, 4).unfold(2, 6, 4).flatten(0, 2)
        self.inputs, self.outputs = tiles.flatten(1).T, tiles[:, 1:5, 1:5].flatten(1).T

    def passes(self, tiles: Tensor | slice = slice(None)) -> Iterator[tuple[Tensor, Tensor]]:
        return zip(*(cells[:, tiles].split(TILES_PER_PASS, 1) for cells in (self.inputs, self.outputs)))

    def read(self, rows: Tensor, cells: Tensor) -> Tensor:
        values = rows.index_select(0, cells.flatten().clamp(max=self.beyond - 1))
        values.index_fill_(0, (cells.flatten() == self.beyond).nonzero()[:, 0], 0)
        return values.view(*cells.shape, rows.shape[1])

    def as_maps(self, rows: Tensor) -> Tensor:
        return rows[:-1].view(*self.shape, -1).permute(0, 3, 1, 2)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.tiling = tiling = _Tiling(len(maps), *maps.shape[2:])
        rows, kernels = _as_rows(maps), _mix(_FROM_KERNEL, weight.permute(2, 3, 0, 1).flatten(0, 1))
        result = rows.new_empty(len(rows) + 1, len(weight))
        for inputs, outputs in tiling.passes():
            products = _mix(_FROM_INPUT, tiling.read(rows, inputs)) @ kernels.mT
            if bias is not None:
                products[7] += bias  # the one product that reaches all 16 cells with weight 1
            result.index_copy_(0, outputs.flatten(), _mix(_TO_OUTPUT, products).flatten(0, 1))
        ctx.save_for_backward(maps, kernels)
        # Detached, so that autograd does not take it for a view, which an in-place ReLU may not change.
        return tiling.as_maps(result).detach()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        (maps, kernels), tiling = ctx.saved_tensors, ctx.tiling
        rows, pulls = _as_rows(maps), _as_rows(upstream)
        is_pulled = F.pad(torch.linalg.vector_norm(pulls, 1, dim=1) != 0, (0, 1))
        grad, kernels_grad = rows.new_zeros(len(rows) + 1, rows.shape[1]), torch.zeros_like(kernels)
        bias_grad = rows.new_zeros(pulls.shape[1])
        for inputs, outputs in tiling.passes(is_pulled[tiling.outputs].any(0)):
            products_grad = _mix(_TO_OUTPUT.T, tiling.read(pulls, outputs))
            bias_grad += products_grad[7].sum(0)
            kernels_grad.baddbmm_(products_grad.mT, _mix(_FROM_INPUT, tiling.read(rows, inputs)))
            grad.index_add_(0, inputs.flatten(), _mix(_FROM_INPUT.T, products_grad @ kernels).flatten(0, 1))
        weight_grad = _mix(_FROM_KERNEL.T, kernels_grad).unflatten(0, (3, 3)).permute(2, 3, 0, 1)
        return tiling.as_maps(grad), weight_grad, bias_grad if ctx.needs_input_grad[2] else None


class WinogradConv2d(nn.Conv2d):
    """A 3x3 convolution that keeps the map's size. It is ``nn.Conv2d`` itself on a GPU and in mixed precision."""

    def _conv_forward(self, maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        is_plain = maps.is_cpu and maps.dtype == torch.float32 and not torch.is_autocast_cpu_enabled()
        # On a small map, transforming the kernels would take longer than the products.
        if is_plain and maps.numel() >= 2 * self.in_channels * self.out_channels and not torch.jit.is_tracing():
            return _Convolution.apply(maps, weight, bias)
        return super()._conv_forward(maps, weight, bias)


def use_winograd(model: nn.Module) -> None:
    """Switch each convolution that gains. Its parameters and their names stay."""
    for conv in model.modules():
        if type(conv) is nn.Conv2d and min(conv.in_channels, conv.out_channels) >= MIN_CHANNELS:
            form = (conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups, conv.padding_mode)
            if form == ((3, 3), (1, 1), (1, 1), (1, 1), 1, 'zeros'):
                conv.__class__ = WinogradConv2d
