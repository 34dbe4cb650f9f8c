"""One split of a data set, whatever format it came in."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .annotations import PolygonUse, is_just_the_box, judge_polygons, segmentation_of, stated_rotated_box
from .images import ImageFile
from .rotated_boxes import four_corners, is_a_pixel_wide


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
    def polygon_use(self) -> PolygonUse:
        return judge_polygons(self.coco['annotations'])

    def outline_of(self, annotation: dict) -> Any:
        """Like :func:`segmentation_of`, but None for a box that was saved as a polygon."""
        segmentation, use = segmentation_of(annotation), self.polygon_use
        is_rotated_box = use.has_boxes_as_corners and four_corners(segmentation) is not None
        return None if is_rotated_box or (use.repeats_boxes and is_just_the_box(annotation)) else segmentation

    def rotated_box_of(self, annotation: dict) -> np.ndarray | None:
        """The (4, 2) corners of an annotation's box, if that is rotated."""
        found = stated_rotated_box(annotation)
        if found is None and self.polygon_use.has_boxes_as_corners and not is_just_the_box(annotation):
            found = four_corners(segmentation_of(annotation))
        return found if found is not None and is_a_pixel_wide(found) else None


def class_metainfo(labels: Labels) -> dict:
    """The classes, and the file's own id for each, which ``predict`` writes."""
    return dict(classes=tuple(labels.classes), category_ids=tuple(labels.classes.values()))
