"""The exact share of each pixel that a polygon covers."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from .dispatch import kernel_input, load_kernels


class _Coverage(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, polygons: Tensor, size: tuple[int, int]) -> Tensor:
        coverage = polygons.new_empty(len(polygons), int(size[0]), int(size[1]))
        # Per pixel: d coverage / d (signed area), which is -1, 0 (clamped) or 1.
        slope = torch.empty_like(coverage, dtype=torch.int8)
        ctx.kernels = load_kernels('coverage', polygons.device)
        ctx.kernels.forward(polygons, coverage, slope)
        ctx.save_for_backward(polygons, slope)
        return coverage

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        polygons, slope = ctx.saved_tensors
        return ctx.kernels.backward(polygons, slope, upstream.contiguous()), None


def polygon_coverage(polygons: Tensor, size: tuple[int, int]) -> Tensor:
    """The share of each pixel's area inside the polygon: ``min(|integral of the winding number|, 1)``.

    That is exact for any outline that does not cross itself, of either winding. Where one does, lobes of
    opposite winding cancel within a pixel that holds both.

    Args:
        polygons: (N, K, 2) vertices, as xy in pixels.
        size: The grid's (h, w).

    Returns:
        (N, h, w) in 0..1, in the polygons' dtype. All NaN for a polygon with a vertex that is not finite.

    Example:
        >>> polygon_coverage(torch.tensor([[[0., 0.], [2., 0.], [0., 2.]]]), (2, 2))[0]
        tensor([[1.0000, 0.5000],
                [0.5000, 0.0000]])
    """
    return _Coverage.apply(kernel_input(polygons, size), size).to(polygons.dtype)


class PolygonCoverage(nn.Module):
    """:func:`polygon_coverage` on a fixed grid."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.size = size

    def forward(self, polygons: Tensor) -> Tensor:
        return polygon_coverage(polygons, self.size)
