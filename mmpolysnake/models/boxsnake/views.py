"""Windows cut out of their images, and gathered into batches. A batch may serve several images."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...datasets.images import cut_out
from .windows import Window

PIXELS_PER_BATCH = 2**18
MAX_WAITING_PIXELS = 2**24
PIXELS_PER_BOX = 3000  # the backbone takes as long for so many as the head does for a box


class View(NamedTuple):
    pixels: np.ndarray
    numbers: np.ndarray  # of its boxes
    boxes: np.ndarray  # (N, 4), in its own pixels
    corner: np.ndarray  # in the image
    zoom: np.ndarray


def cut_views(image: np.ndarray, boxes: np.ndarray, windows: Iterable[Window], first: int = 0) -> Iterator[View]:
    """The image's (N, 4) boxes are numbered from ``first`` on."""
    for members, region, size in windows:
        corner, zoom = region[:2], size / (region[2:] - region[:2])
        in_view = (boxes[members] - np.tile(corner, 2)) * np.tile(zoom, 2)
        yield View(cut_out(image, region, size), first + members, in_view, corner, zoom)


def _area(views: list[View]) -> int:
    return len(views) * views[0].pixels[..., 0].size


def _cost(view: View) -> int:
    return view.pixels[..., 0].size + PIXELS_PER_BOX * len(view.boxes)


def batches(views: Iterable[View]) -> Iterator[list[View]]:
    """Views of one size together, as soon as they fill a batch, or too many wait."""
    waiting: dict[tuple, list[View]] = {}
    for view in views:
        alike = waiting.setdefault(view.pixels.shape, [])
        alike.append(view)
        if _area(alike) + _area([view]) > PIXELS_PER_BATCH:  # no room for another
            yield waiting.pop(view.pixels.shape)
        while sum(map(_area, waiting.values())) > MAX_WAITING_PIXELS:
            yield waiting.pop(next(iter(waiting)))
    # The largest first, so that no core is left with it at the end.
    yield from sorted(waiting.values(), key=_area, reverse=True)


def mix_sizes(alike: Iterable[list[View]], workers: int) -> Iterator[list[View]]:
    """Small batches joined, since each has a fixed cost, and dealt out so that the workers finish together."""
    held: list[list[View]] = []
    for batch in alike:
        if sum(map(_area, [*held, batch])) > workers * PIXELS_PER_BATCH:
            yield from _deal(held, workers)
            held = []
        held.append(batch)
    yield from _deal(held, workers)


def _deal(held: list[list[View]], workers: int) -> Iterator[list[View]]:
    hands: list[list[View]] = [[] for _ in range(workers)]
    for view in sorted(chain.from_iterable(held), key=_cost, reverse=True):
        min(hands, key=lambda hand: sum(map(_cost, hand))).append(view)
    return filter(None, hands)
