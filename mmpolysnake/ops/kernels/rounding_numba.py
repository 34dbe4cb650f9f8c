"""Rows of float32 to bytes and back, around a product in integers.

Row i is about ``(rounded[i] - zero) * step``, where ``step, zero = scales[i]``. What a network does between two
products is done on the way, while the row is in the nearest cache.
"""

import numpy as np
from scipy.special import ndtr

from .numba_support import inlined, serial, summing

# One short of a byte's range, so that a zero rounded to a whole step still leaves room at both ends.
STEPS = 254
# GELU is x * Phi(x). Up to this far out, Phi(x) - 1/2 is an odd polynomial; beyond, it is held.
_REACH = np.float32(4)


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


@serial
def _round(row: np.ndarray, rounded: np.ndarray, scale: np.ndarray) -> None:
    # Floats of one sign are ordered like their bits, and only a maximum of integers vectorises.
    signed, unsigned, top, bottom = row.view(np.int32), row.view(np.uint32), np.int32(0), np.uint32(2**31)
    for j in range(len(row)):
        top, bottom = max(top, signed[j]), max(bottom, unsigned[j])
    high, low = np.int32(top).view(np.float32), np.uint32(bottom).view(np.float32)
    scale[0] = (high - low) / STEPS + 1e-30
    scale[1] = np.rint(-low / scale[0])
    gain, shift = np.float32(1 / scale[0]), np.float32(scale[1] + 0.5)
    for j in range(len(row)):
        rounded[j] = np.int32(row[j] * gain + shift)


@inlined
def _restored(
    product: np.float32, step: np.float32, zero: np.float32, ones: np.float32, bias: np.float32
) -> np.float32:
    """``ones`` is what a row of ones would have given."""
    return (product - zero * ones) * step + bias


@serial
def to_bytes(rows: np.ndarray, rounded: np.ndarray, scales: np.ndarray) -> None:
    for i in range(len(rows)):
        _round(rows[i], rounded[i], scales[i])


@summing
def normalise_to_bytes(
    rows: np.ndarray, gain: np.ndarray, bias: np.ndarray, epsilon: float, rounded: np.ndarray, scales: np.ndarray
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
        _round(row, rounded[i], scales[i])


@serial
def gelu_to_bytes(
    products: np.ndarray, scales: np.ndarray, ones: np.ndarray, bias: np.ndarray, rounded: np.ndarray, new: np.ndarray
) -> None:
    row = np.empty_like(bias)
    for i in range(len(products)):
        step, zero = scales[i]
        for j in range(len(row)):
            row[j] = _gelu(_restored(products[i, j], step, zero, ones[j], bias[j]))
        _round(row, rounded[i], new[i])


@serial
def restore(
    products: np.ndarray, scales: np.ndarray, ones: np.ndarray, bias: np.ndarray, plus: np.ndarray | None
) -> None:
    """In place. The (N, places, C) products of row i are those of one place, or of all places of a convolution."""
    for i in range(len(products)):
        step, zero = scales[i]
        for place in range(products.shape[1]):
            for j in range(products.shape[2]):
                value = _restored(products[i, place, j], step, zero, ones[j], bias[j])
                products[i, place, j] = value if plus is None else value + plus[i, place, j]
