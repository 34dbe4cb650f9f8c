"""Windows from large photographs. Decoding one whole takes longer than a training step spends on its window."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .images import ImageFile, cut_out

CACHE_BYTES = 2**29
# A reduced copy has at least this many pixels along each of a window's, so the window hardly loses sharpness.
OVERSAMPLING = 1.5
MIN_REDUCED_PIXELS = 2**18

_WINDOWS = ('ObjectWindow', 'RandomWindow')
_NEED_NO_PIXELS = ('LoadImageFromFile', 'LoadAnnotations', 'LoadOutlines')


def starts_with_window(pipeline: Sequence[Any]) -> bool:
    """Whether the first step that looks at the pixels only cuts a window from them."""
    kinds = (step['type'] if isinstance(step, dict) else step for step in pipeline)
    return next((kind for kind in kinds if kind not in _NEED_NO_PIXELS), None) in _WINDOWS


class ArrayCache:
    """Keeps the first arrays that fit. Images are drawn at random, so a newer one would be of no more use."""

    def __init__(self) -> None:
        self._kept, self._room = dict[Hashable, np.ndarray](), CACHE_BYTES

    def get(self, key: Hashable, make: Callable[[], np.ndarray]) -> np.ndarray:
        if key in self._kept:
            return self._kept[key]
        if (array := make()).nbytes <= self._room:
            self._kept[key], self._room = array, self._room - array.nbytes
        return array


@dataclass
class LazyImage:
    """Stands in for a sample's pixels until the window is chosen, and then reads them no finer than that needs."""

    file: ImageFile
    shape: tuple[int, int]
    cache: ArrayCache

    def cut_out(self, region: Sequence[float], size: tuple[int, int]) -> np.ndarray:
        steps = np.subtract(region[2:], region[:2]) / size
        most = min(steps.min() / OVERSAMPLING, math.sqrt(math.prod(self.shape) / MIN_REDUCED_PIXELS))
        reduction = 2 ** int(math.log2(max(most, 1)))
        pixels = self.cache.get((self.file, reduction), lambda: self.file.read(reduction))
        return cut_out(pixels, region * np.tile(np.divide(pixels.shape[1::-1], self.shape[::-1]), 2), size)


def window_of(image: np.ndarray | LazyImage, region: Sequence[float], size: tuple[int, int]) -> np.ndarray:
    return image.cut_out(region, size) if isinstance(image, LazyImage) else cut_out(image, region, size)
