"""One split of a data set, whatever format it came in."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .images import ImageFile

# Rectangles are true outlines only while they are few: no more than this many, or than this share of the outlines.
FEW_RECTANGLES, FEW_RECTANGLES_SHARE = 9, 0.1
# A thinner object often fills its box, so its rectangle tells nothing about the file.
MIN_TELLING_SIDE = 4


def corners(annotation: dict) -> list[float]:
    """An annotation's box as x1, y1, x2, y2. A box dragged from its far corner has negative sides."""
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
    if not isinstance(segmentation, list) or len(segmentation) != 1 or len(segmentation[0]) > 10:
        return False
    points, box = np.reshape(segmentation[0], (-1, 1, 2)), np.reshape(corners(annotation), (2, 2))
    return len(np.unique(points, axis=0)) == 4 and bool((np.abs(points - box).min(1) <= 1).all())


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

    def outline_of(self, annotation: dict) -> Any:
        """Like :func:`segmentation_of`, but None for a box that was saved as a polygon."""
        return None if self.repeats_boxes and is_just_the_box(annotation) else segmentation_of(annotation)


def class_metainfo(labels: Labels) -> dict:
    """The classes, and the file's own id for each, which ``predict`` writes."""
    return dict(classes=tuple(labels.classes), category_ids=tuple(labels.classes.values()))
