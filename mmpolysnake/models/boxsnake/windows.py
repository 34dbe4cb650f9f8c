"""The parts of an image in which given boxes are outlined, each at a zoom that suits its boxes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...datasets.transforms import KEPT_ASPECTS, close_up
from ...geometry import BoxIndex, visible_box

# A close-up shows this share of the box's size on each side.
CONTEXT = 0.22
STRIDE = 32  # the coarsest level's. A close-up is a whole number of its cells, and at least two, each way.
# Past these, attention's cost outgrows the saving, and a core has too large a job.
MAX_SHARED_PIXELS, MAX_MEMBERS = 384**2, 64
MAX_CANDIDATES = 512  # in a heap of boxes, a look at all of them for each new member would take long
# For a model trained on whole images: the size to which a smaller box is enlarged.
MIN_OBJECT_SIDE = 64


class Window(NamedTuple):
    members: np.ndarray  # the boxes that it serves
    region: np.ndarray  # x1, y1, x2, y2 in the image
    size: tuple[int, int]  # as the model sees it


def _pixels(regions: np.ndarray, zooms: np.ndarray) -> np.ndarray:
    return (regions[..., 2:] - regions[..., :2]) * zooms


def _join_neighbours(
    regions: np.ndarray, zooms: np.ndarray, slack: float
) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
    """Members, region and zoom. The least enlarged region goes first, and takes in whichever saves most pixels."""
    index, alone, is_waiting = BoxIndex(regions), _pixels(regions, zooms).prod(1), np.ones(len(regions), bool)
    for leader in np.argsort(zooms.prod(1), kind='stable'):
        if not is_waiting[leader]:
            continue
        members, region, zoom, near = [leader], regions[leader], zooms[leader], np.empty(0, int)
        while True:
            is_waiting[members[-1]] = False
            if len(near) < MAX_CANDIDATES - MAX_MEMBERS:  # or else enough are left from the last look
                near = index.overlapping(region)[0]
            near = near[is_waiting[near]]
            wider = np.hstack([np.minimum(region[:2], regions[near, :2]), np.maximum(region[2:], regions[near, 2:])])
            closer = np.maximum(zoom, zooms[near] / slack)
            apart = np.minimum(_pixels(region, zoom).prod() + alone[near], MAX_SHARED_PIXELS)
            saved = apart - _pixels(wider, closer).prod(1)
            if len(members) == MAX_MEMBERS or not (saved > 0).any():
                break
            best = np.argsort(-saved, kind='stable')[:MAX_CANDIDATES]
            near, region, zoom = near[best], wider[best[0]], closer[best[0]]
            members.append(near[0])
        yield members, region, zoom


def close_ups(
    boxes: np.ndarray, shape: Sequence[int], object_side: float, enlargement: float, zoom_slack: float
) -> Iterator[Window]:
    """Windows that show each box at about the zoom of :func:`close_up`. Neighbours share one where that saves pixels,
    and for that a box's zoom may fall by the factor ``zoom_slack``.

    A window ends where the image does, as a training window would. Past that, the repeated border would look like
    more of the object outside its box, and so count against it.
    """
    regions, zooms = np.empty((len(boxes), 4)), np.empty((len(boxes), 2))
    for box, region, zoom in zip(boxes, regions, zooms):
        box = visible_box(box, shape)
        margin = CONTEXT * (box[2:] - box[:2])
        region[:] = visible_box(box + np.concatenate([-margin, margin]), shape)
        zoom[:] = close_up(box, object_side, sum(KEPT_ASPECTS) / 2, enlargement)
    zooms = np.maximum(zooms, 2 * STRIDE / _pixels(regions, np.ones(2)))
    for members, region, zoom in _join_neighbours(regions, zooms, zoom_slack):
        size = np.round(_pixels(region, zoom) / STRIDE).astype(int) * STRIDE
        yield Window(np.array(members), region, tuple(size.tolist()))


def whole_image_windows(boxes: np.ndarray, extent: np.ndarray, whole_zoom: float) -> Iterator[Window]:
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
