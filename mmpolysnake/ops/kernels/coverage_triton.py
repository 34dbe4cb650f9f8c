"""Coverage kernels for CUDA. A program is a block of pixels of each of several polygons.

The formulas are those of ``coverage_numba``, evaluated for every pixel and edge.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from . import FULL_COVERAGE

PIXELS_PER_PROGRAM = 512


@triton.jit
def _block_of_program(count: int, height: int, width: int, POLYGONS: tl.constexpr, PIXELS: tl.constexpr) -> tuple:
    """This program's polygons (a column), and its pixels' rows, columns, offsets and mask."""
    blocks = tl.cdiv(height * width, PIXELS)
    n = (tl.program_id(0) // blocks).to(tl.int64) * POLYGONS + tl.arange(0, POLYGONS)[:, None]
    pixel = tl.program_id(0) % blocks * PIXELS + tl.arange(0, PIXELS)[None, :]
    return n, pixel // width, pixel % width, n * height * width + pixel, (n < count) & (pixel < height * width)


@triton.jit
def _edge_of(polygons: tl.tensor, n: tl.tensor, count: int, k: int, vertices: int) -> tuple:
    """Edge k's first vertex and step, and the offsets of its two vertices."""
    start = (n * vertices + k) * 2
    end = (n * vertices + (k + 1) % vertices) * 2
    ax = tl.load(polygons + start, mask=n < count, other=0.0)
    ay = tl.load(polygons + start + 1, mask=n < count, other=0.0)
    bx = tl.load(polygons + end, mask=n < count, other=0.0)
    by = tl.load(polygons + end + 1, mask=n < count, other=0.0)
    return ax, ay, bx - ax, by - ay, start, end


@triton.jit
def _clip(start: tl.tensor, step: tl.tensor, cell: tl.tensor, t0: tl.tensor, t1: tl.tensor) -> tuple:
    """Narrow [t0, t1] to where ``start + t * step`` lies in [cell, cell + 1)."""
    divisor = tl.where(step == 0, 1.0, step)
    enter = tl.where(step == 0, tl.where(start >= cell, t0, t1), (cell - start) / divisor)
    leave = tl.where(step == 0, tl.where(start >= cell + 1, t0, t1), (cell + 1 - start) / divisor)
    low = tl.minimum(tl.maximum(tl.minimum(enter, leave), t0), t1)
    return low, tl.maximum(tl.minimum(tl.maximum(enter, leave), t1), t0)


@triton.jit
def forward_kernel(
    polygons: tl.tensor,
    coverage: tl.tensor,
    slope: tl.tensor,
    count: int,
    vertices: int,
    height: int,
    width: int,
    full: float,
    POLYGONS: tl.constexpr,
    PIXELS: tl.constexpr,
) -> None:
    n, i, j, offsets, on_grid = _block_of_program(count, height, width, POLYGONS, PIXELS)
    zeros = tl.zeros([POLYGONS, PIXELS], polygons.dtype.element_ty)
    signed_area = zeros
    poison = zeros  # turns NaN at a vertex that is not finite
    for k in range(vertices):
        ax, ay, ex, ey, _start, _end = _edge_of(polygons, n, count, k, vertices)
        poison += ax * 0.0 + ay * 0.0
        t0, t1 = _clip(ay, ey, i, zeros, zeros + 1.0)
        u0, u1 = _clip(ax, ex, j, t0, t1)
        to_the_right = tl.where(ex < 0, u0 - t0, t1 - u1)
        to_the_right = tl.where(ex == 0, tl.where(ax >= j + 1, t1 - t0, 0.0), to_the_right)
        signed_area += ey * ((u1 - u0) * (ax + (u0 + u1) / 2 * ex - j) + to_the_right)
    tl.store(coverage + offsets, tl.minimum(tl.abs(signed_area), 1.0) + poison, mask=on_grid)
    sign = tl.where(tl.abs(signed_area) < full, tl.where(signed_area >= 0, 1, -1), 0)
    tl.store(slope + offsets, sign.to(tl.int8), mask=on_grid)


@triton.jit
def backward_kernel(
    polygons: tl.tensor,
    slope: tl.tensor,
    upstream: tl.tensor,
    grad: tl.tensor,
    count: int,
    vertices: int,
    height: int,
    width: int,
    POLYGONS: tl.constexpr,
    PIXELS: tl.constexpr,
) -> None:
    n, i, j, offsets, on_grid = _block_of_program(count, height, width, POLYGONS, PIXELS)
    weight = tl.load(upstream + offsets, mask=on_grid, other=0.0) * tl.load(slope + offsets, mask=on_grid, other=0)
    zeros = tl.zeros([POLYGONS, PIXELS], polygons.dtype.element_ty)
    for k in range(vertices):
        ax, ay, ex, ey, start, end = _edge_of(polygons, n, count, k, vertices)
        t0, t1 = _clip(ay, ey, i, zeros, zeros + 1.0)
        u0, u1 = _clip(ax, ex, j, t0, t1)
        pull = weight * (u1 - u0)
        on_end = tl.sum(pull * (u0 + u1) / 2, 1)[:, None]
        on_start = tl.sum(pull, 1)[:, None] - on_end
        tl.atomic_add(grad + start, on_start * ey, mask=n < count, sem='relaxed')
        tl.atomic_add(grad + start + 1, -on_start * ex, mask=n < count, sem='relaxed')
        tl.atomic_add(grad + end, on_end * ey, mask=n < count, sem='relaxed')
        tl.atomic_add(grad + end + 1, -on_end * ex, mask=n < count, sem='relaxed')


def _launch(kernel: triton.JITFunction, tensors: tuple[Tensor, ...], *scalars: float) -> None:
    polygons, (count, height, width) = tensors[0], tensors[1].shape
    pixels = min(triton.next_power_of_2(height * width), PIXELS_PER_PROGRAM)
    per_program = PIXELS_PER_PROGRAM // pixels
    grid = (triton.cdiv(count, per_program) * triton.cdiv(height * width, pixels),)
    with torch.cuda.device_of(polygons):
        kernel[grid](*tensors, count, polygons.shape[1], height, width, *scalars, per_program, pixels)


def forward(polygons: Tensor, coverage: Tensor, slope: Tensor) -> None:
    _launch(forward_kernel, (polygons, coverage, slope), FULL_COVERAGE)


def backward(polygons: Tensor, slope: Tensor, upstream: Tensor) -> Tensor:
    grad = torch.zeros_like(polygons)
    _launch(backward_kernel, (polygons, slope, upstream, grad))
    return grad
