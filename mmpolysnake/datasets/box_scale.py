"""The scale at which a detector should see whole images, judged by their boxes."""

import numpy as np

from .images import ImageFile
from .labels import Labels, corners
from .scale import Scale, are_more_alike

MAX_IMAGE_SIDE = 4096
MAX_ZOOM = 2


def scale_for_boxes(labels: Labels, sizes: dict[ImageFile, tuple[int, int]], span: float) -> Scale:
    """Nine objects in ten then fit into ``span`` pixels, with no image much enlarged.

    Images are brought to one size, unless they are larger and smaller cuts from one map or slide.
    ``sizes`` has every image of the run, since the largest limits the zoom.
    """
    sides, labelled = [], []
    for image_id, file in labels.files.items():
        sides.append(max(sizes[file]))
        if boxes := [corners(each) for each in labels.by_image[image_id]]:
            labelled.append((np.array([max(x2 - x1, y2 - y1, 1e-3) for x1, y1, x2, y2 in boxes]), sides[-1]))
    lengths, shares = [each for each, _ in labelled], [each / side for each, side in labelled]
    if are_more_alike(*(np.array([np.median(each) for each in measure]) for measure in (lengths, shares))):
        largest_side = max(map(max, sizes.values()))
        zoom = min(span / np.quantile(np.concatenate(lengths), 0.9), MAX_ZOOM, MAX_IMAGE_SIDE / largest_side)
        return Scale(zoom=round(float(zoom), 3))
    fitting = min(span / np.quantile(np.concatenate(shares), 0.9), MAX_ZOOM * np.median(sides))
    return Scale(image_side=int(np.clip(round(fitting / 32) * 32, round(span / 32) * 32, MAX_IMAGE_SIDE)))
