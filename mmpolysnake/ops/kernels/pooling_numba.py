"""RoIAlign for channels-last maps on the CPU."""

import math

import numpy as np
from numba import prange
from torch import Tensor

from .numba_support import floor_within, launch, parallel, serial

# An RoI is taken to be at most this many times the map's size, so that a diverged run cannot stall here.
MAX_OVERHANG = 64


@serial
def _weights(start: float, end: float, bins: int, ratio: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis: the (bins, size) weights of the cells, and each bin's range of cells that have any."""
    weights, ranges = np.zeros((bins, size), np.float32), np.zeros((bins, 2), np.int64)
    step = (end - start) / np.float32(bins)
    samples = ratio if ratio > 0 else -floor_within(-step, -MAX_OVERHANG * size, 0)
    for index in range(bins):
        first, last = size, 0
        for sample in range(samples):
            position = float(start + step * (index + (sample + 0.5) / samples))
            if -1 <= position <= size:
                position = min(max(position, 0.0), size - 1.0)
                low, high = math.floor(position), math.ceil(position)
                weights[index, low] += (1 - (position - low)) / samples
                weights[index, high] += (position - low) / samples
                first, last = min(first, low), max(last, high + 1)
        ranges[index] = first, last
    return weights, ranges


@serial
def _visit(maps: np.ndarray, roi: np.ndarray, bins: np.ndarray, ratio: int, is_forward: bool) -> None:
    """Add each cell's share to its bins, or the other way round."""
    image = maps[floor_within(roi[0], 0, len(maps) - 1)]
    down, rows = _weights(roi[2], roi[4], bins.shape[0], ratio, image.shape[0])
    across, columns = _weights(roi[1], roi[3], bins.shape[1], ratio, image.shape[1])
    for i, j in np.ndindex(bins.shape[:2]):
        for y in range(rows[i, 0], rows[i, 1]):
            for x in range(columns[j, 0], columns[j, 1]):
                weight = down[i, y] * across[j, x]
                source, target = (image[y, x], bins[i, j]) if is_forward else (bins[i, j], image[y, x])
                for channel in range(len(target) if weight else 0):
                    target[channel] += weight * source[channel]


@parallel
def _forward(maps: np.ndarray, rois: np.ndarray, pooled: np.ndarray, ratio: int) -> None:
    for index in prange(len(rois)):  # type: ignore[attr-defined]
        _visit(maps, rois[index], pooled[index], ratio, True)


@serial
def _backward(grad: np.ndarray, rois: np.ndarray, upstream: np.ndarray, ratio: int) -> None:
    for index in range(len(rois)):
        _visit(grad, rois[index], upstream[index], ratio, False)


def forward(*args: Tensor | int) -> None:
    launch(_forward, *args)


def backward(*args: Tensor | int) -> None:
    launch(_backward, *args)
