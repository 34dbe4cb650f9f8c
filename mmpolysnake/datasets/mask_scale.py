"""The scale at which a network should see a folder's images, judged by their masks."""

import math
from collections import Counter
from typing import NamedTuple

import cv2
import numpy as np

from .mask_folder import MaskFolder
from .masks import IGNORE, MaskCode, runs_of
from .scale import Scale, are_more_alike

MAX_MASKS = 200  # that are looked at
REGION_SIDE, MIN_ZOOM, USUAL_MIN_ZOOM, MAX_ZOOM = 56, 0.01, 0.25, 1.6
# Below the usual floor, every class keeps this mean width, and nine images in ten this longer side.
MIN_WIDTH, MIN_IMAGE_SIDE = 12, 256


class _Measures(NamedTuple):
    side: float
    pieces: dict[int, np.ndarray]  # for each class, the area of each of its connected pieces
    edges: dict[int, float]  # and the length of its outline inside the image

    def at_side(self, side: float) -> '_Measures':
        zoom = side / self.side
        return _Measures(
            side,
            {label: areas * zoom**2 for label, areas in self.pieces.items()},
            {label: length * zoom for label, length in self.edges.items()},
        )


def _measure(labels: np.ndarray) -> _Measures:
    found = _Measures(max(labels.shape), {}, {})
    for label in set(runs_of(labels)[0].tolist()) - {0, IGNORE}:
        region = labels == label
        found.pieces[label] = cv2.connectedComponentsWithStats(region.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
        found.edges[label] = sum(int(np.count_nonzero(np.diff(region, axis=axis))) for axis in (0, 1))
    return found


def _grow_with_their_images(masks: list[_Measures]) -> bool:
    """True of photographs in several resolutions, and not of larger and smaller cuts from one slide or map.

    It goes by widths, since a larger cut also holds larger pieces of a road or a field.
    """
    rows = [
        (sum(map(np.sum, each.pieces.values())) / length, each.side)
        for each in masks
        if (length := sum(each.edges.values()))
    ]
    widths, sides = np.transpose(rows or [(1, 1)])
    return are_more_alike(widths / sides, than=widths)


def _zoom(masks: list[_Measures]) -> float:
    """The scale at which the region that a typical foreground pixel lies in suits a training window."""
    areas, class_areas, class_edges = [], Counter[int](), Counter[int]()
    for each in masks:
        areas += [area for pieces in each.pieces.values() for area in pieces.tolist()]
        class_areas.update({label: pieces.sum().item() for label, pieces in each.pieces.items()})
        class_edges.update(each.edges)
    areas.sort()
    typical = areas[np.searchsorted(np.cumsum(areas), sum(areas) / 2)] if areas else 1
    # A network of thin lines has a large area too. So only large images of wide regions go below the usual floor.
    thinness = max((class_edges[label] / (2 * area) for label, area in class_areas.items()), default=1)
    short_side = np.quantile([each.side for each in masks], 0.1)
    floor = min(USUAL_MIN_ZOOM, max(MIN_WIDTH * thinness, MIN_IMAGE_SIDE / short_side, MIN_ZOOM))
    return round(float(np.clip(REGION_SIDE / math.sqrt(typical), floor, MAX_ZOOM)), 2)


def scale_for_masks(folder: MaskFolder, code: MaskCode) -> Scale:
    masks = [_measure(code.read(mask)) for _, mask in folder.pairs[:: math.ceil(len(folder.pairs) / MAX_MASKS)]]
    if not _grow_with_their_images(masks):
        return Scale(zoom=_zoom(masks))
    usual = float(np.median([each.side for each in masks]))
    return Scale(image_side=round(usual * _zoom([each.at_side(usual) for each in masks])))
