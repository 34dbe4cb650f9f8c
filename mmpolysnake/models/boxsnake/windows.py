"""The parts of an image in which given boxes are outlined, each at a zoom that suits its boxes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...datasets.transforms import KEPT_ASPECTS, close_up
from ...geometry import visible_box

# A close-up shows this share of the box's size on each side.
CONTEXT = 0.22
# For a model trained on whole images: the size to which a smaller box is enlarged.
MIN_OBJECT_SIDE = 64


class Window(NamedTuple):
    members: np.ndarray  # the boxes that it serves
    region: np.ndarray  # x1, y1, x2, y2 in the image
    size: tuple[int, int]  # as the model sees it


def close_ups(boxes: np.ndarray, shape: Sequence[int], object_side: float, enlargement: float) -> Iterator[Window]:
    """A window for each box, at about the zoom of :func:`close_up`.

    It ends where the image does, as a training window would. Past that, the repeated border would look like more
    of the object outside its box, and so count against it.
    """
    for index, box in enumerate(boxes):
        box = visible_box(box, shape)
        margin = CONTEXT * (box[2:] - box[:2])
        region = visible_box(box + np.concatenate([-margin, margin]), shape)
        wanted = (region[2:] - region[:2]) * close_up(box, object_side, sum(KEPT_ASPECTS) / 2, enlargement)
        size = np.maximum(np.round(wanted / 32), 2).astype(int) * 32
        yield Window(np.array([index]), region, tuple(size.tolist()))


def shared_windows(boxes: np.ndarray, extent: np.ndarray, whole_zoom: float) -> Iterator[Window]:
    """The whole image at its test scale, and then windows of that size at the zooms that smaller boxes need."""
    sides, centres = (boxes[:, 2:] - boxes[:, :2]).max(1), (boxes[:, 2:] + boxes[:, :2]) / 2
    waiting = np.argsort(-sides, kind='stable')
    while len(waiting):
        leader = waiting[0]
        zoom = max(whole_zoom, MIN_OBJECT_SIDE / sides[leader])
        span = np.minimum(np.maximum(extent * whole_zoom, 2 * MIN_OBJECT_SIDE) / zoom, extent)
        corner = np.clip(centres[leader] - span / 2, 0, extent - span)
        inside = ((boxes[waiting, :2] >= corner - 1e-3) & (boxes[waiting, 2:] <= corner + span + 1e-3)).all(1)
        joins = (inside & (sides[waiting] * zoom >= MIN_OBJECT_SIDE / 2)) | (waiting == leader)
        size = np.maximum(np.round(span * zoom), 1).astype(int)
        yield Window(waiting[joins], np.concatenate([corner, corner + span]), tuple(size.tolist()))
        waiting = waiting[~joins]
