"""The plain bars that pad a picture to a square. They are no part of an object's surroundings."""

import cv2
import numpy as np

TOLERANCE = 10  # of a bar's brightness, in levels of 255
# A picture's first line is unlike the bar over this share of its length. An object on a plain ground starts as a tip.
EDGE_SHARE = 0.6
# JPEG smears an edge over so many lines, and a thinner bar does no harm.
RIPPLE, MIN_BAR = 16, 4


def _bar_at_top(image: np.ndarray) -> int:
    def brightness(row: int) -> np.ndarray:  # JPEG smears colours much further
        return cv2.cvtColor(np.ascontiguousarray(image[row, None]), cv2.COLOR_BGR2GRAY)

    level = np.median(brightness(0))

    def near(row: int) -> float:
        return float((np.abs(brightness(row) - level) <= TOLERANCE).mean())

    flat = next((row for row in range(len(image)) if near(row) < 1), 0)
    rows = range(flat, min(flat + RIPPLE, len(image))) if flat >= MIN_BAR else ()
    return next((row for row in rows if near(row) < 1 - EDGE_SHARE), 0)


def between_bars(image: np.ndarray) -> np.ndarray:
    """The (x1, y1, x2, y2) of an (h, w, 3) BGR image without its bars."""
    turned = image.swapaxes(0, 1)
    left, top, right, bottom = map(_bar_at_top, (turned, image, turned[::-1], image[::-1]))
    return np.array([left, top, len(turned) - right, len(image) - bottom])


def picture_around(box: np.ndarray, picture: np.ndarray, image_shape: tuple[int, ...]) -> np.ndarray:
    """``picture``, less the bars that this box belies: by reaching into one, or by spanning all between two.

    What looked like a picture may be a straight-sided object on a plain ground.
    """
    gaps = (box - picture) * [1, 1, -1, -1]
    is_bar = (gaps > -1) & np.tile(gaps[:2] + gaps[2:] >= 1, 2)
    return np.where(is_bar, picture, [0, 0, *image_shape[1::-1]])
