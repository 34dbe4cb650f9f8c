"""One split of a data set, whatever format it came in."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry import extent_of
from .images import ImageFile
from .rotated_boxes import four_corners, is_a_pixel_wide, is_parallelogram, rotated_corners

# Rectangles are true outlines only while they are few: no more than this many, or than this share of the outlines.
FEW_RECTANGLES, FEW_RECTANGLES_SHARE = 9, 0.1
# A thinner object often fills its box, so its rectangle tells nothing about the file.
MIN_TELLING_SIDE = 4
# Some true outlines may be parallelograms, but hardly this many and this share of them. A clipped box is none.
MIN_PARALLELOGRAMS, MOSTLY_PARALLELOGRAMS = 3, 0.8


def _stated_rotated_box(annotation: dict) -> np.ndarray | None:
    """CVAT saves a rotated box as an upright one, with an angle among its attributes."""
    try:
        degrees = float(annotation['attributes']['rotation']) % 180
    except (KeyError, OverflowError, TypeError, ValueError):
        return None
    return rotated_corners(annotation['bbox'], degrees) if degrees > 0 and not segmentation_of(annotation) else None


def corners(annotation: dict) -> list[float]:
    """An annotation's box, or the one around its rotated box, as x1, y1, x2, y2."""
    if (rotated := _stated_rotated_box(annotation)) is not None:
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


def is_just_the_box(annotation: dict) -> bool:
    segmentation = segmentation_of(annotation)
    if not isinstance(segmentation, list) or len(segmentation) != 1 or len(set(batched(segmentation[0], 2))) != 4:
        return False
    points, box = np.array(segmentation[0], float).reshape(-1, 1, 2), np.reshape(corners(annotation), (2, 2))
    return bool((np.abs(points - box).min(1) <= 1).all())


@dataclass
class Labels:
    """Attributes:
    source: The file or folder that was read.
    coco: The labels as a COCO document; for COCO input, exactly the file's.
    files: The image file for each image id.
    """

    source: Path
    coco: dict
    files: dict[Any, ImageFile]

    @cached_property
    def by_image(self) -> dict[Any, list[dict]]:
        grouped = defaultdict(list)
        for annotation in self.coco['annotations']:
            grouped[annotation['image_id']].append(annotation)
        return grouped

    @cached_property
    def names(self) -> dict[Any, str]:
        """Every category's name, by id."""
        return {category['id']: str(category['name']) for category in self.coco['categories']}

    @cached_property
    def classes(self) -> dict[str, Any]:
        """The id of each class, by name, in the file's order. Unused parents and backgrounds are not classes."""
        used = {annotation['category_id'] for annotation in self.coco['annotations']}
        categories = self.coco['categories']
        parents = {
            parent['id']
            for parent in categories
            if parent['id'] not in used
            and (
                str(parent['name']).strip('_').lower() == 'background'
                or any(other.get('supercategory') == parent['name'] and other is not parent for other in categories)
            )
        }
        classes: dict[str, Any] = {}
        for category_id, name in self.names.items():
            if category_id not in parents:
                classes.setdefault(name, category_id)
        return classes

    @cached_property
    def has_real_masks(self) -> bool:
        """Whether any segmentation says more than its box does."""
        return any(segmentation_of(each) and not is_just_the_box(each) for each in self.coco['annotations'])

    @cached_property
    def repeats_boxes(self) -> bool:
        """Whether boxes were saved a second time as polygons, as converters do for objects that have no outline."""
        annotations = self.coco['annotations']
        outlined = [each for each in annotations if segmentation_of(each)]
        boxes = (corners(each) for each in outlined if is_just_the_box(each))
        count = sum(min(x2 - x1, y2 - y1) >= MIN_TELLING_SIDE for x1, y1, x2, y2 in boxes)
        return count > min(len(annotations) / 2, max(FEW_RECTANGLES, FEW_RECTANGLES_SHARE * len(outlined)))

    @cached_property
    def has_boxes_as_corners(self) -> bool:
        """Whether the polygons are rotated boxes. YOLO's files, among others, do not tell the two apart."""
        shapes = [
            four_corners(segmentation)
            for each in self.coco['annotations']
            if (segmentation := segmentation_of(each)) and not is_just_the_box(each)
        ]
        count = sum(each is not None and is_parallelogram(each) for each in shapes)
        return count >= max(MIN_PARALLELOGRAMS, MOSTLY_PARALLELOGRAMS * len(shapes))

    def outline_of(self, annotation: dict) -> Any:
        """Like :func:`segmentation_of`, but None for a box that was saved as a polygon."""
        segmentation = segmentation_of(annotation)
        is_rotated_box = self.has_boxes_as_corners and four_corners(segmentation) is not None
        return None if is_rotated_box or (self.repeats_boxes and is_just_the_box(annotation)) else segmentation

    def rotated_box_of(self, annotation: dict) -> np.ndarray | None:
        """The (4, 2) corners of an annotation's box, if that is rotated."""
        found = _stated_rotated_box(annotation)
        if found is None and self.has_boxes_as_corners and not is_just_the_box(annotation):
            found = four_corners(segmentation_of(annotation))
        return found if found is not None and is_a_pixel_wide(found) else None


def class_metainfo(labels: Labels) -> dict:
    """The classes, and the file's own id for each, which ``predict`` writes."""
    return dict(classes=tuple(labels.classes), category_ids=tuple(labels.classes.values()))
