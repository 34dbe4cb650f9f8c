"""Home-made COCO files often hold boxes in another convention. They would give polygons in the wrong places."""

import numpy as np

# True boxes seldom overshoot their image by this share of their size. Misread ones do: this many, and this share.
OVERSHOOT, MIN_COUNT, MIN_SHARE = 0.1, 5, 0.1
ROUNDING = 1.0  # pixels


def other_convention(boxes: np.ndarray, sizes: np.ndarray) -> str | None:
    """What (N, 4) boxes seem to be, if not x, y, width, height in pixels. Their images have these (N, 2) sizes."""
    first, second = boxes[:, :2], boxes[:, 2:]
    if len(boxes) >= MIN_COUNT and second.any() and np.abs(boxes).max() <= 1.01:
        return 'shares of the image size'
    overshoots = (first + second - sizes > OVERSHOOT * np.abs(second) + ROUNDING).any(1)
    if overshoots.sum() < max(MIN_COUNT, MIN_SHARE * len(boxes)):
        return None
    readings = {
        'x1, y1, x2, y2': (first, second),
        'centre x, centre y, width, height': (first - second / 2, first + second / 2),
    }
    for name, (low, high) in readings.items():
        if ((low >= -ROUNDING) & (low <= high) & (high <= sizes + ROUNDING)).all():
            return name
    return None
