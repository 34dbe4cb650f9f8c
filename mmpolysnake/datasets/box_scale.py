"""The scale at which a detector should see whole images, judged by their boxes."""

import math
from collections.abc import Iterator

import numpy as np

from .annotations import corners
from .images import ImageFile
from .labels import Labels
from .scale import Scale, are_more_alike

MAX_IMAGE_SIDE = 4096
MAX_ZOOM = 2
# Each coarse view is this much smaller than the last. A detector still finds an object this much over its span.
COARSE_STEP, MAX_OVER_SPAN = 0.4, 1.25


def _lengths(labels: Labels, sizes: dict[ImageFile, tuple[int, int]]) -> Iterator[tuple[np.ndarray, int]]:
    """For each image with boxes: their longer sides, and its own."""
    for image_id, file in labels.files.items():
        if boxes := [corners(each) for each in labels.by_image[image_id]]:
            yield np.array([max(x2 - x1, y2 - y1, 1e-3) for x1, y1, x2, y2 in boxes]), max(sizes[file])


def scale_for_boxes(labels: Labels, sizes: dict[ImageFile, tuple[int, int]], span: float) -> Scale:
    """Nine objects in ten then fit into ``span`` pixels, with no image much enlarged.

    Images are brought to one size, unless they are larger and smaller cuts from one map or slide.
    ``sizes`` has every image of the run, since the largest limits the zoom.
    """
    sides, labelled = [max(sizes[file]) for file in labels.files.values()], list(_lengths(labels, sizes))
    lengths, shares = [each for each, _ in labelled], [each / side for each, side in labelled]
    if are_more_alike(*(np.array([np.median(each) for each in measure]) for measure in (lengths, shares))):
        largest_side = max(map(max, sizes.values()))
        zoom = min(span / np.quantile(np.concatenate(lengths), 0.9), MAX_ZOOM, MAX_IMAGE_SIDE / largest_side)
        return Scale(zoom=round(float(zoom), 3))
    fitting = min(span / np.quantile(np.concatenate(shares), 0.9), MAX_ZOOM * np.median(sides))
    return Scale(image_side=int(np.clip(round(fitting / 32) * 32, round(span / 32) * 32, MAX_IMAGE_SIDE)))


def coarse_zooms(labels: Labels, sizes: dict[ImageFile, tuple[int, int]], scale: Scale, span: float) -> list[float]:
    """The reductions of an image at this scale that it takes for all but the largest object in a hundred to fit."""
    lengths = [np.minimum(each, side) * scale.zoom_for(side) for each, side in _lengths(labels, sizes)]
    steps = math.ceil(math.log(MAX_OVER_SPAN * span / np.quantile(np.concatenate(lengths), 0.99), COARSE_STEP))
    return [round(COARSE_STEP**step, 3) for step in range(1, steps + 1)]
