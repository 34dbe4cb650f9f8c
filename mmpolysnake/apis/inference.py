"""Running a detector on given boxes."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..datasets.box_scale import MAX_IMAGE_SIDE
from ..geometry import pull_to_box, valid_outline, visible_box
from ..models.boxsnake.loose_boxes import are_loose
from ..models.boxsnake.overlaps import Claim, share_out
from ..models.boxsnake.views import View, cut_views
from ..models.boxsnake.windows import whole_image_windows
from .model_file import TrainedModel

ZOOM_SLACK = 1.25  # more would save more time, and cost IoU


@dataclass
class _Group:
    """The boxes of one class in one image, by number, and the claims that have come in for them."""

    boxes: dict[int, np.ndarray] = field(default_factory=dict)
    claims: dict[int, Claim] = field(default_factory=dict)


class BoxOutlines(NamedTuple):
    polygons: list[np.ndarray]
    qualities: list[float]
    are_loose: bool


def outline_boxes(
    model: TrainedModel,
    images: Iterable[tuple[np.ndarray, np.ndarray, Sequence[Hashable] | None]],
    loose_boxes: bool | None = None,
) -> BoxOutlines:
    """A valid polygon for each box of each image, in their order.

    A model with ``test_cfg.object_side`` was trained on close-ups, and is shown each box in one.

    Args:
        images: Each with (N, 4) boxes that lie inside it, and their classes, within which overlaps are shared out.
            None leaves the overlaps. The images are read as the work goes on, and are not kept.
        loose_boxes: False pulls each polygon out to the sides of its box. None does unless the boxes prove loose.
    """
    network = model.network
    awaited: dict[int, _Group] = {}
    image_sizes: list[np.ndarray] = []  # for each box

    def views() -> Iterator[View]:
        for image, boxes, classes in images:
            first, extent = len(image_sizes), np.array(image.shape[1::-1])
            image_sizes.extend([extent] * len(boxes))
            by_class: dict[Hashable, _Group] = {}
            for index, box in enumerate(boxes):
                group = by_class.setdefault(index if classes is None else classes[index], _Group())
                awaited[first + index], group.boxes[first + index] = group, visible_box(box, image.shape)
            if network.test_cfg.get('object_side'):
                windows = network.close_ups(image, boxes, network.test_cfg.get('zoom_slack', ZOOM_SLACK))
            else:
                zoom = np.minimum(model.zoom_for(extent), MAX_IMAGE_SIDE / extent.max())
                windows = whole_image_windows(boxes, extent, zoom)
            yield from cut_views(image, boxes, windows, first)

    settled: dict[int, Claim] = {}
    for number, polygon, quality, evidence in network.outline_views(views()):
        group = awaited.pop(number)
        box = group.boxes[number]
        group.claims[number] = Claim(box, valid_outline(polygon, box), quality, evidence)
        if len(group.claims) == len(group.boxes):
            shared = share_out([group.claims[each] for each in group.boxes])
            settled |= {each: claim._replace(evidence=None) for each, claim in zip(group.boxes, shared)}
    claims = [settled[number] for number in range(len(settled))]
    is_loose = are_loose(claims, image_sizes) if loose_boxes is None else loose_boxes
    polygons = [claim.outline if is_loose else pull_to_box(claim.outline, claim.box) for claim in claims]
    return BoxOutlines(polygons, [claim.quality for claim in claims], is_loose)
