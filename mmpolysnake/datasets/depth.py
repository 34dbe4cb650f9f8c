"""Pixels of more than 8 bits, narrowed to 8. A file does not say which of its values are black and white."""

import math

import cv2
import numpy as np

# White in floats, and in 8 to 16 bits. Cameras often fill only some of a file's 16.
WHITES = (1, 255, 1023, 4095, 16383, 65535)
SAMPLED_PIXELS = 2**18
# A picture with no more levels than this is a drawing, in which each one counts.
FEW_LEVELS = 16


def _levels(values: np.ndarray) -> np.ndarray:
    return np.unique(values[np.isfinite(values)]).astype(np.float64)


def _black_and_white(values: np.ndarray) -> tuple[float, float]:
    """Those of a usual depth if the picture spans half of it, or else the ends of its own range."""
    step = math.ceil(math.sqrt(values.shape[0] * values.shape[1] / SAMPLED_PIXELS))
    levels = _levels(values[::step, ::step])
    if len(levels) <= FEW_LEVELS:  # the sample may have missed its thin lines
        levels = _levels(values)
    if not len(levels):
        return 0, 1
    for gain in (1, 257):  # it may have been widened from 8 bits
        if levels[0] >= 0 and 1 < levels[-1] <= 255 * gain and not (levels % gain).any():
            return 0, 255 * gain
    # The outermost level may be that of dead pixels, or mark where there are no data.
    low, high = levels[[1, -2] if len(levels) > FEW_LEVELS else [0, -1]].tolist()
    white = next((level for level in WHITES if high <= level), high)
    return (0, white) if low == high or (low >= 0 and high - low >= white / 2) else (low, high)


def to_8_bits(values: np.ndarray) -> np.ndarray:
    """From (h, w) or (h, w, 3) numbers. All channels get the same scale, and NaN turns black."""
    if values.dtype != np.uint16:  # the usual kind is several times quicker as it is
        values = values.astype(np.promote_types(values.dtype, np.float32))
    black, white = map(values.dtype.type, _black_and_white(values))
    held = np.minimum(np.fmax(values, black), white)
    return cv2.convertScaleAbs(held - black, alpha=255 / float(white - black))
