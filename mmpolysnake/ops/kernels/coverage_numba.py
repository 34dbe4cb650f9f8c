"""Coverage kernels for the CPU. They visit only the pixels that an edge passes through.

By Green's theorem a pixel's signed area is the sum over edges of the integral of clamp(x - column, 0, 1) dy
within the pixel's row. Its gradient is the normal of each edge, integrated over the part inside the pixel.
"""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from . import FULL_COVERAGE
from .numba_support import all_finite, edge_of, floor_within, launch, parallel, serial

POLYGONS_PER_TASK = 16


@serial
def _clip(start: float, step: float, cell: int, t0: float, t1: float) -> tuple[float, float]:
    """Narrow [t0, t1] to where ``start + t * step`` lies in [cell, cell + 1]."""
    if step == 0:
        return t0, t1
    enter, leave = (cell - start) / step, (cell + 1 - start) / step
    return min(max(min(enter, leave), t0), t1), max(min(max(enter, leave), t1), t0)


@serial
def _cells(a: float, b: float, count: int) -> tuple[int, int]:
    """The range of the cells that the stretch from a to b touches."""
    return floor_within(min(a, b), 0, count), floor_within(max(a, b) + 1, 0, count)


@serial
def _cover(polygon: np.ndarray, steps: np.ndarray, coverage: np.ndarray, slope: np.ndarray) -> None:
    height, width = coverage.shape
    if not all_finite(polygon):
        coverage[:], slope[:] = np.nan, 0
        return
    steps[:] = 0  # each pixel's signed area minus that of the pixel to its right
    for k in range(len(polygon)):
        ax, ay, bx, by, _ = edge_of(polygon, k)
        ex, ey = bx - ax, by - ay
        for i in range(*_cells(ay, by, height)):
            t0, t1 = _clip(ay, ey, i, 0.0, 1.0)
            left, right = _cells(ax + t0 * ex, ax + t1 * ex, width)
            beyond = 0.0  # the rise of the part that lies right of the grid
            if max(ax + t0 * ex, ax + t1 * ex) >= width:
                reach = min(max((width - ax) / ex, t0), t1) if ex != 0 else t0
                beyond = (reach - t0 if ex < 0 else t1 - reach) * ey
            steps[i, width] += beyond
            for j in range(left, right):
                u0, u1 = _clip(ax, ex, j, t0, t1)
                rise = (u1 - u0) * ey
                area = rise * (ax + (u0 + u1) / 2 * ex - j)
                steps[i, j + 1] += area
                steps[i, j] += rise - area
    for i in range(height):
        signed_area = 0.0
        for j in range(width - 1, -1, -1):
            signed_area += steps[i, j + 1]
            coverage[i, j] = min(abs(signed_area), 1.0)
            slope[i, j] = (1 if signed_area >= 0 else -1) * (abs(signed_area) < FULL_COVERAGE)


@serial
def _pull(polygon: np.ndarray, slope: np.ndarray, upstream: np.ndarray, grad: np.ndarray) -> None:
    height, width = slope.shape
    for k in range(len(polygon)):
        ax, ay, bx, by, end = edge_of(polygon, k)
        ex, ey = bx - ax, by - ay
        on_both = on_end = 0.0
        for i in range(*_cells(ay, by, height)):
            t0, t1 = _clip(ay, ey, i, 0.0, 1.0)
            for j in range(*_cells(ax + t0 * ex, ax + t1 * ex, width)):
                u0, u1 = _clip(ax, ex, j, t0, t1)
                pull = upstream[i, j] * slope[i, j] * (u1 - u0)
                on_both += pull
                on_end += pull * (u0 + u1) / 2
        grad[k, 0] += (on_both - on_end) * ey
        grad[k, 1] -= (on_both - on_end) * ex
        grad[end, 0] += on_end * ey
        grad[end, 1] -= on_end * ex


@parallel
def _forward(polygons: np.ndarray, coverage: np.ndarray, slope: np.ndarray) -> None:
    count, height, width = coverage.shape
    for task in prange((count + POLYGONS_PER_TASK - 1) // POLYGONS_PER_TASK):  # type: ignore[attr-defined]
        steps = np.empty((height, width + 1))
        first = np.int64(task) * POLYGONS_PER_TASK
        for n in range(first, min(first + POLYGONS_PER_TASK, count)):
            _cover(polygons[n], steps, coverage[n], slope[n])


@parallel
def _backward(polygons: np.ndarray, slope: np.ndarray, upstream: np.ndarray, grad: np.ndarray) -> None:
    for n in prange(len(polygons)):  # type: ignore[attr-defined]
        _pull(polygons[n], slope[n], upstream[n], grad[n])


def forward(polygons: Tensor, coverage: Tensor, slope: Tensor) -> None:
    launch(_forward, polygons, coverage, slope)


def backward(polygons: Tensor, slope: Tensor, upstream: Tensor) -> Tensor:
    grad = torch.zeros_like(polygons)
    launch(_backward, polygons, slope, upstream, grad)
    return grad
