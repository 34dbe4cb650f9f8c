"""Rows of float32 to bytes and back, around a product in integers. Each row has its own step and zero."""

import numpy as np

from .numba_support import serial

# One short of a byte's range, so that a zero rounded to a whole step still leaves room at both ends.
STEPS = 254


@serial
def to_bytes(rows: np.ndarray, rounded: np.ndarray, steps: np.ndarray, zeros: np.ndarray) -> None:
    """Fill the last three so that row i is about ``(rounded[i] - zeros[i]) * steps[i]``."""
    signed, unsigned = rows.view(np.int32), rows.view(np.uint32)
    for i in range(len(rows)):
        # Floats of one sign are ordered like their bits, and only a maximum of integers vectorises.
        top, bottom = np.int32(0), np.uint32(2**31)
        for j in range(rows.shape[1]):
            top, bottom = max(top, signed[i, j]), max(bottom, unsigned[i, j])
        high, low = np.int32(top).view(np.float32), np.uint32(bottom).view(np.float32)
        steps[i] = (high - low) / STEPS + 1e-30
        zeros[i] = np.rint(-low / steps[i])
        scale, shift = np.float32(1 / steps[i]), np.float32(zeros[i] + 0.5)
        for j in range(rows.shape[1]):
            rounded[i, j] = np.int32(rows[i, j] * scale + shift)


@serial
def restore(products: np.ndarray, steps: np.ndarray, zeros: np.ndarray, sums: np.ndarray, bias: np.ndarray) -> None:
    """Turn the bytes' products into those of the rows, plus the bias. ``sums`` are the products of a row of ones."""
    for i in range(len(products)):
        step, zero = steps[i], zeros[i]
        for j in range(products.shape[1]):
            products[i, j] = (products[i, j] - zero * sums[j]) * step + bias[j]
