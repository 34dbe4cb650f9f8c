"""Sampling kernels for the CPU."""

import numpy as np
from numba import prange
from torch import Tensor

from .numba_support import launch, parallel, summing


@parallel
def _forward(
    values: np.ndarray, rows: np.ndarray, fractions: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    for query in prange(len(rows)):  # type: ignore[attr-defined]
        for head in range(weights.shape[1]):
            total = sums[query, head]
            total[:] = 0
            for point in range(weights.shape[2]):
                weight, right = weights[query, head, point], fractions[query, head, point, 0]
                lower = weight * fractions[query, head, point, 1]
                upper, top, bottom = weight - lower, rows[query, head, point, 0], rows[query, head, point, 1]
                top_right, bottom_right = upper * right, lower * right
                top_left, bottom_left = upper - top_right, lower - bottom_right
                for d in range(len(total)):
                    on_top = top_left * values[top, head, d] + top_right * values[top + 1, head, d]
                    on_bottom = bottom_left * values[bottom, head, d] + bottom_right * values[bottom + 1, head, d]
                    total[d] += on_top + on_bottom


@summing
def _pull(values: np.ndarray, row: int, head: int, upstream: np.ndarray, share: float, grad: np.ndarray) -> np.float32:
    """Add a cell's share of the upstream gradient to its own, and return the gradient of that share."""
    cell, cell_grad, product = values[row, head], grad[row, head], np.float32(0)
    for d in range(len(upstream)):
        product += cell[d] * upstream[d]
        cell_grad[d] += share * upstream[d]
    return product


@parallel
def _backward(
    values: np.ndarray,
    rows: np.ndarray,
    fractions: np.ndarray,
    weights: np.ndarray,
    upstream: np.ndarray,
    values_grad: np.ndarray,
    fractions_grad: np.ndarray,
    weights_grad: np.ndarray,
) -> None:
    # One head a task: no two threads share a value, and the result does not depend on their number.
    for head in prange(values.shape[1]):  # type: ignore[attr-defined]
        for query, point in np.ndindex(len(weights), weights.shape[2]):
            weight, (right, down) = weights[query, head, point], fractions[query, head, point]
            (top, bottom), pull, lower = rows[query, head, point], upstream[query, head], weight * down
            upper = weight - lower
            top_left = _pull(values, top, head, pull, upper - upper * right, values_grad)
            top_right = _pull(values, top + 1, head, pull, upper * right, values_grad)
            bottom_left = _pull(values, bottom, head, pull, lower - lower * right, values_grad)
            bottom_right = _pull(values, bottom + 1, head, pull, lower * right, values_grad)
            across_top, across_bottom = top_right - top_left, bottom_right - bottom_left
            on_top, on_bottom = top_left + right * across_top, bottom_left + right * across_bottom
            weights_grad[query, head, point] = on_top + down * (on_bottom - on_top)
            fractions_grad[query, head, point, 0] = upper * across_top + lower * across_bottom
            fractions_grad[query, head, point, 1] = weight * (on_bottom - on_top)


def forward(*tensors: Tensor) -> None:
    launch(_forward, *tensors)


def backward(*tensors: Tensor) -> None:
    launch(_backward, *tensors)
