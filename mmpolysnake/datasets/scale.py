"""How large a network sees the images: all at one zoom, or all at one size."""

from collections.abc import Iterable, Sequence
from statistics import median_low
from typing import NamedTuple

import numpy as np

# One way is clearly the better if the spread of the objects' log sizes falls by this much, and to this share.
MIN_NARROWING, MAX_SPREAD_LEFT = 0.1, 0.8


class Scale(NamedTuple):
    """Under the names that the training windows take."""

    zoom: float = 1.0
    image_side: int | None = None  # the longer side to which every image is brought, in place of a zoom

    def zoom_for(self, side: float) -> float:
        """For an image with this longer side."""
        return self.image_side / side if self.image_side else self.zoom

    def for_resize(self) -> dict:
        """The arguments of ``Resize`` that do the same."""
        if self.image_side:
            return dict(scale=(self.image_side, self.image_side), scale_factor=None, keep_ratio=True)
        return dict(scale=None, scale_factor=self.zoom, keep_ratio=True)


def size_metainfo(sizes: Iterable[Sequence[int]]) -> dict:
    """What a checkpoint keeps of its data set's image sizes, so that ``predict`` can tell a new size."""
    sides = [int(max(size)) for size in sizes]
    return dict(image_sides=(min(sides), median_low(sides), max(sides))) if sides else {}


def are_more_alike(sizes: np.ndarray, than: np.ndarray) -> bool:
    spread, other = np.log(sizes).std(), np.log(than).std()
    return bool(spread < min(other - MIN_NARROWING, MAX_SPREAD_LEFT * other))
