"""The scale for images that are much larger or smaller than those that a model was trained on.

A larger image may show more ground at the same resolution, or as much ground in more detail. Its size cannot tell
which, so the model looks at a few parts in both ways.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product

import numpy as np

from ..datasets.images import ImageFile, cut_out
from ..errors import InputError
from ..tiles import tiles
from .detection import box_confidence
from .model_file import TrainedModel
from .segmentation import foreground_confidence

MEANINGS = dict(zoom='to have the same resolution', size='to show as much')
MAX_EXCESS = 1.4  # about as far as training varies the scale
MAX_IMAGES, MAX_VIEWS, VIEW_SIDE = 4, 8, 768
# At a wrong scale a model still finds much, but is seldom sure of it.
POWER = 6
# The way of its own test pipeline stays, unless the other makes the model this much surer.
MIN_GAIN = 1.25


def models_for(model: TrainedModel, files: Iterable[ImageFile], scale: str | None) -> dict[ImageFile, TrainedModel]:
    """For each image, the model with the scale at which it should see it. ``scale`` is 'zoom', 'size' or None."""
    if scale not in (None, *MEANINGS):
        raise InputError(f"the scale must be 'zoom' or 'size', got {scale!r}")
    if not model.image_sides or model.is_stretching or np.ndim(model.resize.get('scale_factor', 1)):
        if scale:
            raise InputError('--scale needs a model that keeps proportions and knows the size of its training images')
        return dict.fromkeys(files, model)
    own = 'size' if model.resize.get('scale') else 'zoom'
    extents, groups = {file: np.array(file.frame_size()) for file in files}, defaultdict(list)
    for file, extent in extents.items():
        groups[_difference(model, extent.max())].append(file)
    models = {}
    for difference, alike in groups.items():
        way = scale or own
        if difference and not scale:
            way = _surer_way(model, alike, own)
            print(
                f'{len(alike)} of {len(extents)} images are much {difference} than those in training, '
                f'and are taken {MEANINGS[way]} (--scale {way})',
                file=sys.stderr,
            )
        for file in alike:
            models[file] = model if way == own else model.at_zoom(_zooms(model, extents[file])[way])
    return models


def _difference(model: TrainedModel, side: int) -> str | None:
    least, _, greatest = model.image_sides
    return 'larger' if side > greatest * MAX_EXCESS else 'smaller' if side < least / MAX_EXCESS else None


def _zooms(model: TrainedModel, extent: np.ndarray) -> dict[str, float]:
    to_usual_size = model.image_sides[1] / extent.max()
    usual_zoom = model.zoom_for(extent * to_usual_size)
    return dict(zoom=usual_zoom, size=usual_zoom * to_usual_size)


def _surer_way(model: TrainedModel, files: Sequence[ImageFile], own: str) -> str:
    sureness, files = dict.fromkeys(MEANINGS, 0.0), _spread(files, MAX_IMAGES)
    for file in files:
        image = file.read()
        extent = np.array(image.shape[1::-1])
        zooms = _zooms(model, extent)
        regions = _spread(list(_regions(extent, max(zooms.values()))), MAX_VIEWS // len(files))
        for way, zoom in zooms.items():
            sureness[way] += sum(_sureness(model, image, regions, zoom))
    sureness[own] *= MIN_GAIN
    return max(sureness, key=lambda way: (sureness[way], way == own))


def _spread[T](items: Sequence[T], most: int) -> list[T]:
    count = min(len(items), most)
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def _regions(extent: np.ndarray, zoom: float) -> Iterator[np.ndarray]:
    for x, y in product(*(tiles(side, math.ceil(VIEW_SIDE / zoom), 0) for side in extent)):
        yield np.array([[x.seen.start, y.seen.start], [x.seen.stop, y.seen.stop]])


def _sureness(model: TrainedModel, image: np.ndarray, regions: list[np.ndarray], zoom: float) -> Iterator[float]:
    """About the share of each region, given by two corners, that the model is sure to be foreground at this zoom."""
    extent = np.array(image.shape[1::-1])
    span = np.minimum(VIEW_SIDE / zoom, extent)

    @cache  # at the coarser zoom, one view often holds every region
    def confidence_from(*corner: float) -> np.ndarray:
        view = cut_out(image, [*corner, *(span + corner)], tuple(np.ceil(span * zoom).astype(int).tolist()))
        return (box_confidence if model.is_detector else foreground_confidence)(model.at_zoom(1.0), view)

    for region in regions:
        corner = np.clip(region.mean(0) - span / 2, 0, extent - span)
        (left, top), (right, bottom) = ((region - corner) * zoom).clip(0).astype(int)
        yield float(np.mean(confidence_from(*corner)[top : bottom + 1, left : right + 1] ** POWER))
