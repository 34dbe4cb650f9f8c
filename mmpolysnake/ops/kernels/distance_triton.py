"""Distance kernels for CUDA. A program is one square tile of one polygon."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from . import DISTANCE, SIGMOID_OF_SQUARE

TILE = 16


@triton.jit
def _tile_of_program(height: int, width: int, TILE: tl.constexpr) -> tuple:
    """This program's polygon, its tile's corner, and its pixels' rows, columns, offsets and mask."""
    across = tl.cdiv(width, TILE)
    tiles = across * tl.cdiv(height, TILE)
    n = (tl.program_id(0) // tiles).to(tl.int64)
    tile = tl.program_id(0) % tiles
    top = tile // across * TILE
    left = tile % across * TILE
    i = top + tl.arange(0, TILE * TILE) // TILE
    j = left + tl.arange(0, TILE * TILE) % TILE
    return n, top, left, i, j, (n * height + i) * width + j, (i < height) & (j < width)


@triton.jit
def _project(px: tl.tensor, py: tl.tensor, ex: tl.tensor, ey: tl.tensor) -> tuple:
    """For a point p and the segment from 0 to e: how far along the nearest point is, and p minus it."""
    along = (px * ex + py * ey) / tl.maximum(ex * ex + ey * ey, 1e-30)
    along = tl.minimum(tl.maximum(along, 0.0), 1.0)
    return along, px - along * ex, py - along * ey


@triton.jit
def _sigmoid(squared_distance: tl.tensor, sign: tl.tensor, tau: float, SQUARED: tl.constexpr) -> tl.tensor:
    distance = squared_distance if SQUARED else tl.sqrt(squared_distance)
    return 1.0 / (1.0 + tl.exp(tl.minimum(-sign * distance / tau, 80.0)))


@triton.jit
def forward_kernel(
    polygons: tl.tensor,
    field: tl.tensor,
    nearest: tl.tensor,
    vertices: int,
    height: int,
    width: int,
    tau: float,
    radius: float,
    SOFT: tl.constexpr,
    SQUARED: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    n, top, left, i, j, offsets, on_grid = _tile_of_program(height, width, TILE)
    polygon = polygons + n * vertices * 2
    zeros = tl.zeros([TILE * TILE], polygons.dtype.element_ty)
    x = zeros + j + 0.5
    y = zeros + i + 0.5
    best = zeros + radius * radius
    poison = zeros  # turns NaN at a vertex that is not finite
    edge = tl.full([TILE * TILE], -1, tl.int32)
    inside = tl.zeros([TILE * TILE], tl.int32)
    for k in range(vertices):
        end = (k + 1) % vertices
        ax = tl.load(polygon + 2 * k)
        ay = tl.load(polygon + 2 * k + 1)
        bx = tl.load(polygon + 2 * end)
        by = tl.load(polygon + 2 * end + 1)
        poison += ax * 0.0 + ay * 0.0
        if (tl.minimum(ay, by) - radius < top + TILE) & (tl.maximum(ay, by) + radius > top):
            crossing = ax + (y - ay) / tl.where(ay == by, 1.0, by - ay) * (bx - ax)
            inside ^= (((ay > y) != (by > y)) & (crossing < x)).to(tl.int32)
            if (tl.minimum(ax, bx) - radius < left + TILE) & (tl.maximum(ax, bx) + radius > left):
                _, dx, dy = _project(x - ax, y - ay, bx - ax, by - ay)
                closer = dx * dx + dy * dy < best
                best = tl.where(closer, dx * dx + dy * dy, best)
                edge = tl.where(closer, 2 * k, edge)
    sign = zeros + 2 * inside - 1
    value = tl.where(edge < 0, zeros + inside, _sigmoid(best, sign, tau, SQUARED)) if SOFT else sign * tl.sqrt(best)
    tl.store(field + offsets, value + poison, mask=on_grid)
    tl.store(nearest + offsets, tl.where(poison == 0, edge | inside, -1), mask=on_grid)


@triton.jit
def backward_kernel(
    polygons: tl.tensor,
    nearest: tl.tensor,
    upstream: tl.tensor,
    grad: tl.tensor,
    vertices: int,
    height: int,
    width: int,
    tau: float,
    SOFT: tl.constexpr,
    SQUARED: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    n, _, _, i, j, offsets, on_grid = _tile_of_program(height, width, TILE)
    code = tl.load(nearest + offsets, mask=on_grid, other=-1)
    in_band = code >= 0
    k = tl.maximum(code, 0) >> 1
    start = (n * vertices + k) * 2
    end = (n * vertices + (k + 1) % vertices) * 2
    ax = tl.load(polygons + start, mask=in_band, other=0.0)
    ay = tl.load(polygons + start + 1, mask=in_band, other=0.0)
    bx = tl.load(polygons + end, mask=in_band, other=0.0)
    by = tl.load(polygons + end + 1, mask=in_band, other=0.0)
    ex, ey = bx - ax, by - ay
    along, dx, dy = _project(j + 0.5 - ax, i + 0.5 - ay, ex, ey)
    # Close to a long edge, rounding turns (dx, dy) off the normal. Projecting it again turns it back.
    slip = tl.where((along > 0) & (along < 1), (dx * ex + dy * ey) / tl.maximum(ex * ex + ey * ey, 1e-30), 0.0)
    dx, dy = dx - slip * ex, dy - slip * ey
    squared_distance = dx * dx + dy * dy
    sign = (2 * (code & 1) - 1).to(ax.dtype)
    pull = -sign * tl.load(upstream + offsets, mask=in_band, other=0.0)
    pull = pull * 2.0 if SQUARED else pull / tl.sqrt(tl.maximum(squared_distance, 1e-30))
    if SOFT:
        value = _sigmoid(squared_distance, sign, tau, SQUARED)
        pull *= value * (1.0 - value) / tau
    tl.atomic_add(grad + start, pull * (1.0 - along) * dx, mask=in_band, sem='relaxed')
    tl.atomic_add(grad + start + 1, pull * (1.0 - along) * dy, mask=in_band, sem='relaxed')
    tl.atomic_add(grad + end, pull * along * dx, mask=in_band, sem='relaxed')
    tl.atomic_add(grad + end + 1, pull * along * dy, mask=in_band, sem='relaxed')


def _launch(kernel: triton.JITFunction, tensors: tuple[Tensor, ...], mode: int, *scalars: float) -> None:
    polygons, (count, height, width) = tensors[0], tensors[1].shape
    grid = (count * triton.cdiv(height, TILE) * triton.cdiv(width, TILE),)
    with torch.cuda.device_of(polygons):
        kernel[grid](
            *tensors, polygons.shape[1], height, width, *scalars, mode != DISTANCE, mode == SIGMOID_OF_SQUARE, TILE
        )


def forward(polygons: Tensor, field: Tensor, nearest: Tensor, mode: int, tau: float, radius: float) -> None:
    _launch(forward_kernel, (polygons, field, nearest), mode, tau, radius)


def backward(polygons: Tensor, nearest: Tensor, upstream: Tensor, mode: int, tau: float) -> Tensor:
    grad = torch.zeros_like(polygons)
    _launch(backward_kernel, (polygons, nearest, upstream, grad), mode, tau)
    return grad
