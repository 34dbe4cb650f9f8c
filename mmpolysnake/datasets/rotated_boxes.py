"""Rotated boxes, and the upright frames in which they are outlined like any other box."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from ..geometry import box_corners, extent_of
from .images import cut_out

# A frame shows this share of its box on each side, which is more than the guide or a close-up looks at.
MARGIN = 0.3
MAX_BOX_SIDE = 2048  # a longer box is reduced
# Corners that were rounded to whole pixels miss a parallelogram by up to so many, or this share of a small one's side.
SLACK, SLACK_SHARE = 2.0, 0.2


def rotated_corners(bbox: Sequence[float], degrees: float) -> np.ndarray:
    """The (4, 2) corners of a COCO box that is turned clockwise about its centre."""
    corner, size = np.array(bbox, dtype=np.float64).reshape(2, 2)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return corner + size / 2 + (box_corners([-1, -1, 1, 1]) * size / 2) @ [[cos, sin], [-sin, cos]]


def four_corners(segmentation: Any) -> np.ndarray | None:
    """The (4, 2) vertices of a segmentation that is one quadrilateral, closed or not."""
    if isinstance(segmentation, list) and len(segmentation) == 1:
        flat = segmentation[0]
        if len(flat) == 8 or (len(flat) == 10 and flat[:2] == flat[8:]):
            return np.array(flat[:8], dtype=np.float64).reshape(4, 2)
    return None


def _sides(corners: np.ndarray) -> np.ndarray:
    """As rows, the two sides of the parallelogram that is nearest to the corners."""
    first, second, third, fourth = corners
    return np.stack([second - first + third - fourth, third - second + fourth - first]) / 2


def is_parallelogram(corners: np.ndarray) -> bool:
    """A rotated box becomes one when its image is stretched."""
    gap = np.abs(corners[::2].sum(0) - corners[1::2].sum(0)).max()
    return bool(gap <= min(SLACK, SLACK_SHARE * np.linalg.norm(_sides(corners), axis=1).min()))


def is_a_pixel_wide(corners: np.ndarray) -> bool:
    sides = _sides(corners)
    return bool(abs(np.linalg.det(sides)) >= max(np.linalg.norm(sides, axis=1).max(), 1))


class ImageFrame:
    """What :class:`UprightFrame` is for a box that is upright already: its image, as it is."""

    def __init__(self, box: np.ndarray) -> None:
        self.box = box

    def to_image(self, points: np.ndarray) -> np.ndarray:
        return points

    def box_around(self, points: np.ndarray) -> list[float]:
        return extent_of(points)

    def cut(self, image: np.ndarray) -> np.ndarray:
        return image


class UprightFrame:
    """The surroundings of a rotated box, turned as little as makes the box upright. ``box`` is where it then lies."""

    def __init__(self, corners: np.ndarray) -> None:
        self.corners, sides = corners, _sides(corners)
        lengths = np.linalg.norm(sides, axis=1)
        order = np.argsort(-np.abs(sides[:, 0]) / lengths, kind='stable')  # the flatter side becomes the width
        sides, lengths = sides[order], lengths[order]
        sides[0] *= math.copysign(1, sides[0, 0])
        sides[1] *= math.copysign(1, np.linalg.det(sides))  # never a mirror image
        self.zoom = min(1, MAX_BOX_SIDE / lengths.max())
        size = np.maximum(lengths * self.zoom, 1)
        margin = np.ceil(MARGIN * size)
        self.box, self.size = np.concatenate([margin, margin + size]), np.ceil(size + 2 * margin).astype(int)
        self._axes = sides / size[:, None]
        self._origin = corners.mean(0) - (margin + size / 2) @ self._axes

    def to_image(self, points: np.ndarray) -> np.ndarray:
        return self._origin + points @ self._axes

    def box_around(self, points: np.ndarray) -> list[float]:
        """The frame's x1, y1, x2, y2 of (K, 2) points of the image."""
        return extent_of((points - self._origin) @ np.linalg.inv(self._axes))

    def cut(self, image: np.ndarray) -> np.ndarray:
        """The frame's pixels. The border repeats outside the image."""
        reach = self.to_image(box_corners([0, 0, *self.size]))
        rim = 3 / self.zoom  # what the cubic filter reads
        low, high = np.floor(reach.min(0) - rim), np.ceil(reach.max(0) + rim)
        size = np.ceil((high - low) * self.zoom)
        part, zoom = cut_out(image, [*low, *high], (int(size[0]), int(size[1]))), size / (high - low)
        # OpenCV counts from the centre of a pixel.
        to_part = np.vstack([self._axes * zoom, (self.to_image(np.full(2, 0.5)) - low) * zoom - 0.5]).T
        return cv2.warpAffine(part, to_part, self.size.tolist(), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
