"""Distance kernels for the CPU. A task is one strip of rows of one polygon."""

import math

import numpy as np
from numba import prange
from torch import Tensor

from . import DISTANCE, SIGMOID_OF_SQUARE
from .numba_support import all_finite, edge_of, floor_within, launch, parallel, serial

STRIP = 64


@serial
def _project(px: float, py: float, ex: float, ey: float, inverse_length2: float) -> tuple[float, float, float]:
    """For a point p and the segment from 0 to e: how far along the nearest point is, and p minus it."""
    along = min(max((px * ex + py * ey) * inverse_length2, 0.0), 1.0)
    return along, px - along * ex, py - along * ey


@serial
def _inverse(value: float) -> float:
    return 1.0 / value if abs(value) > 1e-300 else 0.0


@serial
def _sigmoid(squared_distance: float, sign: float, mode: int, tau: float) -> float:
    distance = squared_distance if mode == SIGMOID_OF_SQUARE else math.sqrt(squared_distance)
    return 1.0 / (1.0 + math.exp(-sign * distance / tau))


@serial
def _draw_strip(
    polygon: np.ndarray, top: int, field: np.ndarray, nearest: np.ndarray, mode: int, tau: float, radius: float
) -> None:
    rows, width = field.shape
    nearest[:] = -1
    if not all_finite(polygon):
        field[:] = np.nan
        return
    best = np.full((rows, width), radius * radius)
    crossings = np.zeros((rows, width + 1), np.uint8)
    for k in range(len(polygon)):
        ax, ay, bx, by, _ = edge_of(polygon, k)
        # From here on, pixel centres are at whole numbers.
        ax, ay, bx, by = ax - 0.5, ay - 0.5 - top, bx - 0.5, by - 0.5 - top
        ex, ey = bx - ax, by - ay
        inverse_length2, inverse_ey = _inverse(ex * ex + ey * ey), _inverse(ey)
        for i in range(floor_within(min(ay, by) - radius, 0, rows), floor_within(max(ay, by) + radius + 1, 0, rows)):
            if (ay > i) != (by > i):
                crossings[i, floor_within(ax + (i - ay) * inverse_ey * ex + 1, 0, width)] ^= 1
            # Only the part of the edge within `radius` of this row can be near one of its pixels.
            x0, x1 = ax, bx
            if inverse_ey != 0:
                x0 = ax + ex * min(max((i - radius - ay) * inverse_ey, 0.0), 1.0)
                x1 = ax + ex * min(max((i + radius - ay) * inverse_ey, 0.0), 1.0)
            left = floor_within(min(x0, x1) - radius + 1, 0, width)
            right = floor_within(max(x0, x1) + radius + 1, 0, width)
            # Unsigned indices need no wrap-around check, which lets the loop vectorise.
            for j in range(np.uint64(left), np.uint64(right)):
                _, dx, dy = _project(j - ax, i - ay, ex, ey, inverse_length2)
                squared_distance = dx * dx + dy * dy
                if squared_distance < best[i, j]:
                    best[i, j], nearest[i, j] = squared_distance, 2 * k
    for i in range(rows):
        inside = 0
        for j in range(width):
            inside ^= crossings[i, j]
            if mode == DISTANCE:
                field[i, j] = (2 * inside - 1) * math.sqrt(best[i, j])
            elif nearest[i, j] < 0:
                field[i, j] = inside
            else:
                field[i, j] = _sigmoid(best[i, j], 2 * inside - 1, mode, tau)
            nearest[i, j] |= inside


@serial
def _pull_strip(
    polygon: np.ndarray, top: int, nearest: np.ndarray, upstream: np.ndarray, grad: np.ndarray, mode: int, tau: float
) -> None:
    for i in range(nearest.shape[0]):
        for j in range(nearest.shape[1]):
            if nearest[i, j] < 0:
                continue
            k, sign = nearest[i, j] >> 1, 2.0 * (nearest[i, j] & 1) - 1.0
            ax, ay, bx, by, end = edge_of(polygon, k)
            ex, ey = bx - ax, by - ay
            along, dx, dy = _project(j + 0.5 - ax, top + i + 0.5 - ay, ex, ey, _inverse(ex * ex + ey * ey))
            squared_distance = dx * dx + dy * dy
            pull = -sign * upstream[i, j]
            pull *= 2.0 if mode == SIGMOID_OF_SQUARE else _inverse(math.sqrt(squared_distance))
            if mode != DISTANCE:
                value = _sigmoid(squared_distance, sign, mode, tau)
                pull *= value * (1.0 - value) / tau
            grad[k, 0] += pull * (1.0 - along) * dx
            grad[k, 1] += pull * (1.0 - along) * dy
            grad[end, 0] += pull * along * dx
            grad[end, 1] += pull * along * dy


@parallel
def _forward(
    polygons: np.ndarray, field: np.ndarray, nearest: np.ndarray, mode: int, tau: float, radius: float
) -> None:
    strips = (field.shape[1] + STRIP - 1) // STRIP
    for task in prange(len(polygons) * strips):  # type: ignore[attr-defined]
        n, top = np.int64(task) // strips, np.int64(task) % strips * STRIP
        _draw_strip(polygons[n], top, field[n][top : top + STRIP], nearest[n][top : top + STRIP], mode, tau, radius)


@parallel
def _backward(
    polygons: np.ndarray, nearest: np.ndarray, upstream: np.ndarray, grads: np.ndarray, mode: int, tau: float
) -> None:
    strips = grads.shape[1]
    for task in prange(len(polygons) * strips):  # type: ignore[attr-defined]
        n, strip = np.int64(task) // strips, np.int64(task) % strips
        top = strip * STRIP
        rows = slice(top, top + STRIP)
        _pull_strip(polygons[n], top, nearest[n][rows], upstream[n][rows], grads[n, strip], mode, tau)


def forward(polygons: Tensor, field: Tensor, nearest: Tensor, mode: int, tau: float, radius: float) -> None:
    launch(_forward, polygons, field, nearest, mode, tau, radius)


def backward(polygons: Tensor, nearest: Tensor, upstream: Tensor, mode: int, tau: float) -> Tensor:
    # One sum per strip: no two threads share a value, and the result does not depend on their number.
    grads = polygons.new_zeros(len(polygons), math.ceil(nearest.shape[1] / STRIP), *polygons.shape[1:])
    launch(_backward, polygons, nearest, upstream, grads, mode, tau)
    return grads.sum(1)
