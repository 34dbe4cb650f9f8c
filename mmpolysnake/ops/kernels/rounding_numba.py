"""Rows of float32 to bytes and back, around a product in integers.

Row i is about ``(rounded[i] - zero) * step``, where ``step, zero = scales[i]``. What a network does between two
products is done on the way, while the row is in the nearest cache. A ``norm`` other than 0 bounds a rounded row, as
:mod:`..short_sums` needs.
"""

import numpy as np
from scipy.special import ndtr

from .numba_support import inlined, serial, summing

# One short of a byte's range, so that a zero rounded to a whole step still leaves room at both ends.
STEPS = 254
# GELU is x * Phi(x). Up to this far out, Phi(x) - 1/2 is an odd polynomial; beyond, it is held.
_REACH = np.float32(4)
_FIRST_HALF = np.tile(np.array([1, 1, 0, 0], np.float32), 16)


def _fit_phi() -> tuple:
    """The coefficients of x**13 down to x, for the least error in GELU itself."""
    x = _REACH * np.cos(np.linspace(0, np.pi / 2, 100))
    return tuple(np.polyfit(x**2, (ndtr(x) - 0.5) / x, 6, w=x**2).astype(np.float32))


_PHI = _fit_phi()


@inlined
def _gelu(value: np.float32) -> np.float32:
    value = -_REACH if value < -_REACH else value
    x = _REACH if value > _REACH else value
    series = _PHI[0]
    for coefficient in _PHI[1:]:
        series = series * (x * x) + coefficient
    return value * (np.float32(0.5) + x * series)


@summing
def step_within(row: np.ndarray, step: float, norm: int) -> np.float32:
    """The least step from this one up at which each half of each block of 64 rounds to at most this norm.

    One half is the first two of every four values.
    """
    gain, most = np.float32(1 / step), np.float32(0)
    for block in range(len(row) // 64):
        whole = first = np.float32(0)
        for j in range(64):
            value = row[np.uint64(block * 64 + j)] * gain  # an index that might be negative would not vectorise
            whole, first = whole + value * value, first + value * value * _FIRST_HALF[j]
        most = max(most, first, whole - first)
    return np.float32(step * max(1, np.sqrt(most) / (norm - 3)))  # rounding 32 values adds under 3 to their norm


@serial
def _round(row: np.ndarray, norm: int, rounded: np.ndarray, scale: np.ndarray) -> None:
    # Floats of one sign are ordered like their bits, and only a maximum of integers vectorises.
    signed, unsigned, top, bottom = row.view(np.int32), row.view(np.uint32), np.int32(0), np.uint32(2**31)
    for j in range(len(row)):
        top, bottom = max(top, signed[j]), max(bottom, unsigned[j])
    high, low = np.int32(top).view(np.float32), np.uint32(bottom).view(np.float32)
    scale[0] = (high - low) / STEPS + 1e-30
    if norm:
        scale[0] = step_within(row, scale[0], norm)
    scale[1] = np.rint(-low / scale[0])
    gain, shift = np.float32(1 / scale[0]), np.float32(scale[1] + 0.5)
    for j in range(len(row)):
        rounded[j] = np.int32(row[j] * gain + shift)


@inlined
def _restored(
    product: np.float32, step: np.float32, zero: np.float32, per_zero: np.float32, bias: np.float32
) -> np.float32:
    """``per_zero`` is what each unit of the row's zero has added to the product."""
    return (product - zero * per_zero) * step + bias


@serial
def to_bytes(rows: np.ndarray, norm: int, rounded: np.ndarray, scales: np.ndarray) -> None:
    for i in range(len(rows)):
        _round(rows[i], norm, rounded[i], scales[i])


@summing
def normalise_to_bytes(
    rows: np.ndarray,
    gain: np.ndarray,
    bias: np.ndarray,
    epsilon: float,
    norm: int,
    rounded: np.ndarray,
    scales: np.ndarray,
) -> None:
    row = np.empty_like(gain)
    for i in range(len(rows)):
        total = squares = np.float32(0)
        for j in range(len(row)):
            total += rows[i, j]
        mean = np.float32(total / len(row))
        for j in range(len(row)):
            squares += (rows[i, j] - mean) ** 2
        inverse = np.float32(1 / np.sqrt(squares / len(row) + epsilon))
        for j in range(len(row)):
            row[j] = (rows[i, j] - mean) * inverse * gain[j] + bias[j]
        _round(row, norm, rounded[i], scales[i])


@serial
def gelu_to_bytes(
    products: np.ndarray,
    scales: np.ndarray,
    per_zero: np.ndarray,
    bias: np.ndarray,
    norm: int,
    rounded: np.ndarray,
    new: np.ndarray,
) -> None:
    row = np.empty_like(bias)
    for i in range(len(products)):
        step, zero = scales[i]
        for j in range(len(row)):
            row[j] = _gelu(_restored(products[i, j], step, zero, per_zero[j], bias[j]))
        _round(row, norm, rounded[i], new[i])


@serial
def restore(
    products: np.ndarray, scales: np.ndarray, per_zero: np.ndarray, bias: np.ndarray, plus: np.ndarray | None
) -> None:
    """In place. The (N, places, C) products of row i are those of one place, or of all places of a convolution."""
    for i in range(len(products)):
        step, zero = scales[i]
        for place in range(products.shape[1]):
            for j in range(products.shape[2]):
                value = _restored(products[i, place, j], step, zero, per_zero[j], bias[j])
                products[i, place, j] = value if plus is None else value + plus[i, place, j]
