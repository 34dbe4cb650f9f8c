"""The shapes in COCO annotations, and whether a split's polygons are outlines or only boxes."""

from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as coco_mask

from ..geometry import extent_of
from ..segmentations import to_rle
from .rotated_boxes import four_corners, is_parallelogram, rotated_corners

# Rectangles are true outlines only while they are few: no more than this many, or than this share of the outlines.
FEW_RECTANGLES, FEW_RECTANGLES_SHARE = 9, 0.1
# A thinner object often fills its box, so its rectangle tells nothing about the file.
MIN_TELLING_SIDE = 4
# Some true outlines may be parallelograms, but hardly this many and this share of them. A clipped box is none.
MIN_PARALLELOGRAMS, MOSTLY_PARALLELOGRAMS = 3, 0.8


def stated_rotated_box(annotation: dict) -> np.ndarray | None:
    """CVAT saves a rotated box as an upright one, with an angle among its attributes."""
    try:
        degrees = float(annotation['attributes']['rotation']) % 180
    except (KeyError, OverflowError, TypeError, ValueError):
        return None
    return rotated_corners(annotation['bbox'], degrees) if degrees > 0 and not segmentation_of(annotation) else None


def corners(annotation: dict) -> list[float]:
    """An annotation's box, or the one around its rotated box, as x1, y1, x2, y2."""
    if (rotated := stated_rotated_box(annotation)) is not None:
        return extent_of(rotated)
    # A box dragged from its far corner has negative sides.
    x, y, width, height = map(float, annotation['bbox'])
    return [min(x, x + width), min(y, y + height), max(x, x + width), max(y, y + height)]


def segmentation_of(annotation: dict) -> Any:
    """An annotation's run-length code or list of polygons, or None if it has nothing with an area."""
    segmentation = annotation.get('segmentation')
    if isinstance(segmentation, dict):
        return segmentation if segmentation.get('counts') else None
    if segmentation and not isinstance(segmentation[0], list):
        segmentation = [segmentation]
    return [part for part in segmentation or [] if len(part) >= 6] or None


def _fills(code: dict, box: list[float]) -> bool:
    code = to_rle(code, *code['size'])
    x, y, width, height = coco_mask.toBbox(code)
    gaps = np.clip(box, 0, code['size'][::-1] * 2) - [x, y, x + width, y + height]
    return bool(coco_mask.area(code) == width * height and np.abs(gaps).max() <= 1)


def is_just_the_box(annotation: dict) -> bool:
    segmentation = segmentation_of(annotation)
    if isinstance(segmentation, dict):
        return _fills(segmentation, corners(annotation))
    if not segmentation or len(segmentation) != 1 or len(set(batched(segmentation[0], 2))) != 4:
        return False
    points, box = np.array(segmentation[0], float).reshape(-1, 1, 2), np.reshape(corners(annotation), (2, 2))
    return bool((np.abs(points - box).min(1) <= 1).all())


class PolygonUse(NamedTuple):
    has_real_masks: bool  # some segmentation says more than its box does
    repeats_boxes: bool  # boxes were saved again as segmentations, as converters do for objects with no outline
    has_boxes_as_corners: bool  # the polygons are rotated boxes. YOLO's files, among others, do not tell them apart.


def judge_polygons(annotations: list[dict]) -> PolygonUse:
    outlined = others = rectangles = parallelograms = 0
    for annotation in annotations:
        if not (segmentation := segmentation_of(annotation)):
            continue
        outlined += 1
        if is_just_the_box(annotation):
            x1, y1, x2, y2 = corners(annotation)
            rectangles += min(x2 - x1, y2 - y1) >= MIN_TELLING_SIDE
        else:
            others += 1
            parallelograms += (points := four_corners(segmentation)) is not None and is_parallelogram(points)
    return PolygonUse(
        has_real_masks=others > 0,
        repeats_boxes=rectangles > min(len(annotations) / 2, max(FEW_RECTANGLES, FEW_RECTANGLES_SHARE * outlined)),
        has_boxes_as_corners=parallelograms >= max(MIN_PARALLELOGRAMS, MOSTLY_PARALLELOGRAMS * others),
    )
