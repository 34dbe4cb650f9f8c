"""The signed distance to a polygon's outline, and the soft mask made from it."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from .dispatch import kernel_input, load_kernels
from .kernels import DISTANCE, SIGMOID, SIGMOID_OF_SQUARE


def _band_radius(mode: int, tau: float, dtype: torch.dtype) -> float:
    """The distance past which the output no longer changes at this precision."""
    if mode == DISTANCE:
        return math.inf
    saturation = -tau * math.log(torch.finfo(dtype).eps / 4)
    return math.sqrt(saturation) if mode == SIGMOID_OF_SQUARE else saturation


class _DistanceField(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, polygons: Tensor, size: tuple[int, int], mode: int, tau: float) -> Tensor:
        field = polygons.new_empty(len(polygons), int(size[0]), int(size[1]))
        # Per pixel: 2 * (nearest edge) + inside, or -1 outside the band.
        nearest = torch.empty_like(field, dtype=torch.int32)
        ctx.kernels, ctx.mode, ctx.tau = load_kernels('distance', polygons.device), mode, tau
        ctx.kernels.forward(polygons, field, nearest, mode, tau, _band_radius(mode, tau, polygons.dtype))
        ctx.save_for_backward(polygons, nearest)
        return field

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        polygons, nearest = ctx.saved_tensors
        return ctx.kernels.backward(polygons, nearest, upstream.contiguous(), ctx.mode, ctx.tau), None, None, None


def signed_distance(polygons: Tensor, size: tuple[int, int]) -> Tensor:
    """Distance from each pixel centre to the outline: positive inside, by the even-odd rule.

    Args:
        polygons: (N, K, 2) vertices, as xy in pixels.
        size: The grid's (h, w).

    Returns:
        (N, h, w), in the polygons' dtype. All NaN for a polygon with a vertex that is not finite.

    Example:
        >>> square = torch.tensor([[[0., 0.], [3., 0.], [3., 3.], [0., 3.]]])
        >>> signed_distance(square, (3, 4))[0, 1]
        tensor([ 0.5000,  1.5000,  0.5000, -0.5000])
    """
    return _DistanceField.apply(kernel_input(polygons, size), size, DISTANCE, 1.0).to(polygons.dtype)


def soft_rasterize(polygons: Tensor, size: tuple[int, int], tau: float = 0.1, squared: bool = True) -> Tensor:
    """Soft mask ``sigmoid(sign * d**2 / tau)``, where ``sign * d`` is :func:`signed_distance`.

    Args:
        polygons: (N, K, 2) vertices, as xy in pixels.
        size: The grid's (h, w).
        tau: The temperature; smaller is sharper.
        squared: False uses ``d`` for ``d**2``, as Eq. 5 of the BoxSnake paper does.

    Returns:
        (N, h, w), in the polygons' dtype. All NaN for a polygon with a vertex that is not finite.

    Example:
        >>> square = torch.tensor([[[0., 0.], [3., 0.], [3., 3.], [0., 3.]]])
        >>> soft_rasterize(square, (3, 4))[0, 1]
        tensor([0.9241, 1.0000, 0.9241, 0.0759])
    """
    if not 0 < tau < math.inf:
        raise ValueError(f'tau must be positive and finite, got {tau}')
    mode = SIGMOID_OF_SQUARE if squared else SIGMOID
    return _DistanceField.apply(kernel_input(polygons, size), size, mode, float(tau)).to(polygons.dtype)


class SignedDistance(nn.Module):
    """:func:`signed_distance` on a fixed grid."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.size = size

    def forward(self, polygons: Tensor) -> Tensor:
        return signed_distance(polygons, self.size)


class SoftRasterize(nn.Module):
    """:func:`soft_rasterize` on a fixed grid."""

    def __init__(self, size: tuple[int, int], tau: float = 0.1, squared: bool = True) -> None:
        super().__init__()
        self.size, self.tau, self.squared = size, tau, squared

    def forward(self, polygons: Tensor) -> Tensor:
        return soft_rasterize(polygons, self.size, self.tau, self.squared)
