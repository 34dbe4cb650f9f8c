"""Running a detector on given boxes."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..datasets.box_scale import MAX_IMAGE_SIDE
from ..geometry import outline_in_box, visible_box
from ..models.boxsnake.overlaps import Claim, share_out
from ..models.boxsnake.views import View, cut_views
from ..models.boxsnake.windows import shared_windows
from .model_file import TrainedModel


@dataclass
class _Group:
    """The boxes of one class in one image, by number, and the claims that have come in for them."""

    image_shape: tuple
    boxes: dict[int, np.ndarray] = field(default_factory=dict)
    claims: dict[int, Claim] = field(default_factory=dict)


def outline_boxes(
    model: TrainedModel,
    images: Iterable[tuple[np.ndarray, np.ndarray, Sequence[Hashable] | None]],
    tight_boxes: bool = True,
) -> Iterator[tuple[int, np.ndarray, float]]:
    """Each box's number, valid polygon and quality, in no set order. The boxes are counted through all images.

    A model with ``test_cfg.object_side`` was trained on close-ups, and gets one of each box.

    Args:
        images: Each with (N, 4) boxes that lie inside it, and their classes, within which overlaps are shared out.
            None leaves the overlaps. The images are read as the work goes on, and are not kept.
        tight_boxes: Whether each polygon has to reach every side of its box.
    """
    network = model.network
    awaited: dict[int, _Group] = {}

    def views() -> Iterator[View]:
        first = 0
        for image, boxes, classes in images:
            by_class: dict[Hashable, _Group] = {}
            for index, box in enumerate(boxes):
                group = by_class.setdefault(index if classes is None else classes[index], _Group(image.shape))
                awaited[first + index], group.boxes[first + index] = group, visible_box(box, image.shape)
            if network.test_cfg.get('object_side'):
                windows = network.close_ups(image, boxes)
            else:
                extent = np.array(image.shape[1::-1])
                zoom = np.minimum(model.zoom_for(extent), MAX_IMAGE_SIDE / extent.max())
                windows = shared_windows(boxes, extent, zoom)
            yield from cut_views(image, boxes, windows, first)
            first += len(boxes)

    for number, polygon, quality, evidence in network.outline_views(views()):
        group = awaited.pop(number)
        box = group.boxes[number]
        outline = outline_in_box(polygon, box, group.image_shape, tight_boxes)
        group.claims[number] = Claim(box, outline, quality, evidence, tight_boxes)
        if len(group.claims) == len(group.boxes):
            shared = share_out([group.claims[each] for each in group.boxes], group.image_shape)
            yield from ((each, claim.outline, claim.quality) for each, claim in zip(group.boxes, shared))
