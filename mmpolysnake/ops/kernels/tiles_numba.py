"""Linear maps, along both axes, between square tiles of (images, h, w, C) maps and (36, tiles, C) values.

A tile is (image, top, left), and may overhang its map. Its side is the n of a (6, n) matrix, and at most 6.
"""

import numpy as np
from numba import prange
from torch import Tensor

from .numba_support import inlined, launch, parallel, serial

TILES_PER_TASK = 8


@inlined
def _term(weights: np.ndarray, index: int, first: int, step: int) -> tuple[np.float32, np.uintp]:
    """A weight, and where its stretch starts. Unsigned, since an index that may be negative does not vectorise."""
    if index < len(weights):
        return weights[index], np.uintp(first + index * step)
    return np.float32(0), np.uintp(first)


@inlined
def _mix(weights: np.ndarray, source: np.ndarray, first: int, step: int, target: np.ndarray, adds: bool) -> None:
    """The weighted sum of up to six stretches of ``source``, ``step`` apart. Written out, it is one vector loop."""
    (a, at_a), (b, at_b) = _term(weights, 0, first, step), _term(weights, 1, first, step)
    (c, at_c), (d, at_d) = _term(weights, 2, first, step), _term(weights, 3, first, step)
    (e, at_e), (f, at_f) = _term(weights, 4, first, step), _term(weights, 5, first, step)
    for k in range(np.uintp(len(target))):
        total = a * source[at_a + k] + b * source[at_b + k] + c * source[at_c + k]
        total += d * source[at_d + k] + e * source[at_e + k] + f * source[at_f + k]
        target[k] = target[k] + total if adds else total


@inlined
def _within(start: int, side: int, size: int) -> tuple[int, int]:
    """The range of a tile's lines that lie on the map."""
    return max(-start, 0), min(side, size - start)


@serial
def _read_some(maps: np.ndarray, tiles: np.ndarray, matrix: np.ndarray, values: np.ndarray, task: int) -> None:
    _, height, width, channels = maps.shape
    cells, half_done = maps.reshape(-1), np.empty(6 * channels, np.float32)
    for index in range(task * TILES_PER_TASK, min((task + 1) * TILES_PER_TASK, len(tiles))):
        image, y, x = tiles[index, 0], tiles[index, 1], tiles[index, 2]
        (top, bottom), (left, right) = _within(y, matrix.shape[1], height), _within(x, matrix.shape[1], width)
        first = ((image * height + y + top) * width + x + left) * channels
        for i in range(6):
            _mix(matrix[i, top:bottom], cells, first, width * channels, half_done[: (right - left) * channels], False)
            for j in range(6):
                _mix(matrix[j, left:right], half_done, 0, channels, values[6 * i + j, index], False)


@serial
def _write_some(
    values: np.ndarray, tiles: np.ndarray, matrix: np.ndarray, maps: np.ndarray, task: int, turn: int
) -> None:
    """Add the tiles whose turn it is, by the parity of their row and column. With turn -1, set them all."""
    _, height, width, channels = maps.shape
    cells, source, step = maps.reshape(-1), values.reshape(-1), len(tiles) * channels
    half_done = np.empty(6 * channels, np.float32)
    for index in range(task * TILES_PER_TASK, min((task + 1) * TILES_PER_TASK, len(tiles))):
        image, y, x = tiles[index, 0], tiles[index, 1], tiles[index, 2]
        if turn >= 0 and turn != y // 4 % 2 * 2 + x // 4 % 2:
            continue
        (top, bottom), (left, right) = _within(y, matrix.shape[1], height), _within(x, matrix.shape[1], width)
        for row in range(top, bottom):
            for j in range(6):
                line = half_done[j * channels : (j + 1) * channels]
                _mix(matrix[:, row], source, j * step + index * channels, 6 * step, line, False)
            for column in range(left, right):
                at = ((image * height + y + row) * width + x + column) * channels
                _mix(matrix[:, column], half_done, 0, channels, cells[at : at + channels], turn >= 0)


@parallel
def _read(maps: np.ndarray, tiles: np.ndarray, matrix: np.ndarray, values: np.ndarray) -> None:
    for task in prange(-(-len(tiles) // TILES_PER_TASK)):  # type: ignore[attr-defined]
        _read_some(maps, tiles, matrix, values, np.int64(task))


@parallel
def _write(values: np.ndarray, tiles: np.ndarray, matrix: np.ndarray, maps: np.ndarray, turn: int) -> None:
    for task in prange(-(-len(tiles) // TILES_PER_TASK)):  # type: ignore[attr-defined]
        _write_some(values, tiles, matrix, maps, np.int64(task), turn)


def read(maps: Tensor, tiles: Tensor, matrix: Tensor) -> Tensor:
    """``matrix @ tile @ matrix.T`` for each tile and channel. Cells beyond the map are 0."""
    values = maps.new_empty(36, len(tiles), maps.shape[3])
    launch(_read, maps, tiles, matrix, values)
    return values


def write(values: Tensor, tiles: Tensor, matrix: Tensor, maps: Tensor) -> None:
    """Set each tile to ``matrix.T @ values @ matrix``. The tiles must not overlap."""
    launch(_write, values, tiles, matrix, maps, -1)


def add(values: Tensor, tiles: Tensor, matrix: Tensor, maps: Tensor) -> None:
    """Add the same to tiles that are 4 cells apart. Neighbours overlap, so they take turns."""
    for turn in range(4):
        launch(_write, values, tiles, matrix, maps, turn)
