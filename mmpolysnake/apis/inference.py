"""Running a detector on one image: polygons for given boxes, or detections."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from ..datasets.audit import MAX_OBJECTS_PER_IMAGE
from ..datasets.images import cut_out
from ..datasets.transforms import close_up
from ..geometry import outline_in_box
from .model_file import TrainedModel

# A close-up shows this share of the box's size on each side.
CONTEXT = 0.22
# For a model trained on whole images: the size to which a smaller box is enlarged.
MIN_OBJECT_SIDE = 64
PIXELS_PER_BATCH = 2**19


class _Window(NamedTuple):
    members: np.ndarray  # the boxes that it serves
    region: np.ndarray  # x1, y1, x2, y2 in the image
    size: tuple[int, int]  # as the model sees it


def _batch(model: TrainedModel, windows: list[np.ndarray], **metainfo: Any) -> dict:
    samples = [DetDataSample(metainfo=dict(img_shape=pixels.shape[:2], **metainfo)) for pixels in windows]
    inputs = [torch.from_numpy(pixels).permute(2, 0, 1) for pixels in windows]
    return model.network.data_preprocessor(dict(inputs=inputs, data_samples=samples))


def _close_ups(boxes: np.ndarray, object_side: float) -> Iterator[_Window]:
    for index, box in enumerate(boxes):
        zoom, centre = close_up(box, object_side), (box[:2] + box[2:]) / 2
        size = np.maximum(np.round((box[2:] - box[:2]) * zoom * (1 + 2 * CONTEXT) / 32), 2).astype(int) * 32
        half = np.maximum(size / zoom, (box[2:] - box[:2]) * (1 + 2 * CONTEXT)) / 2
        yield _Window(np.array([index]), np.concatenate([centre - half, centre + half]), tuple(size.tolist()))


def _shared_windows(boxes: np.ndarray, extent: np.ndarray, whole_zoom: float) -> Iterator[_Window]:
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
        yield _Window(waiting[joins], np.concatenate([corner, corner + span]), tuple(size.tolist()))
        waiting = waiting[~joins]


def _batches(windows: Iterator[_Window]) -> Iterator[list[_Window]]:
    by_size = defaultdict(list)
    for window in windows:
        by_size[window.size].append(window)
    for (width, height), alike in by_size.items():
        count = max(PIXELS_PER_BATCH // (width * height), 1)
        yield from (alike[first : first + count] for first in range(0, len(alike), count))


@torch.inference_mode()
def outline_boxes(model: TrainedModel, image: np.ndarray, boxes: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """A valid polygon and its quality for each of (N, 4) boxes, which lie inside the image.

    A model with ``test_cfg.object_side`` was trained on close-ups, and gets one of each box.
    """
    network, extent, results = model.network, np.array(image.shape[1::-1]), {}
    side = network.test_cfg.get('object_side')
    for windows in _batches(
        _close_ups(boxes, side) if side else _shared_windows(boxes, extent, model.zoom_for(extent))
    ):
        batch = _batch(model, [cut_out(image, window.region, window.size) for window in windows])
        members, counts = np.concatenate([each.members for each in windows]), [len(each.members) for each in windows]
        regions = np.repeat([window.region for window in windows], counts, 0)
        corners, zooms = regions[:, :2], windows[0].size / (regions[:, 2:] - regions[:, :2])
        in_window = batch['inputs'].new_tensor((boxes[members] - np.tile(corners, 2)) * np.tile(zooms, 2))
        pyramid = network.pyramid(batch['inputs'], batch['data_samples'])
        polygons, qualities = network.roi_head.outline(pyramid, list(in_window.split(counts)))
        in_image = polygons.cpu().numpy() / zooms[:, None] + corners[:, None]
        for index, polygon, quality in zip(members, in_image, qualities.tolist()):
            results[index] = outline_in_box(polygon, boxes[index], image.shape), quality
    return [results[index] for index in range(len(boxes))]


@torch.inference_mode()
def detect(model: TrainedModel, image: np.ndarray, min_score: float) -> InstanceData:
    """Every detection that scores above ``min_score``, with polygons but no masks."""
    pixels, network = model.sees(image), model.network
    scale_factor = tuple(np.divide(pixels.shape[1::-1], image.shape[1::-1]).tolist())
    batch = _batch(model, [pixels], ori_shape=image.shape[:2], scale_factor=scale_factor)
    features, samples = network.pyramid(batch['inputs'], batch['data_samples']), batch['data_samples']
    scores_and_offsets, metas = network.rpn_head(features.levels), [samples[0].metainfo]
    settings = network.test_cfg.rpn.copy()
    # The configured number of proposals suits ordinary images. Double it while nearly all look like objects.
    while True:
        proposals = network.rpn_head.predict_by_feat(*scores_and_offsets, batch_img_metas=metas, cfg=settings)
        likely = int((proposals[0].scores > 0.7).sum())
        if likely < min(settings.max_per_img, settings.nms_pre) / 3 or settings.max_per_img > 5 * MAX_OBJECTS_PER_IMAGE:
            break
        settings.update(nms_pre=2 * settings.nms_pre, max_per_img=2 * settings.max_per_img)
    network.roi_head.test_cfg.update(score_thr=min_score, max_per_img=-1, with_masks=False)
    return network.roi_head.predict(features, proposals, samples, rescale=True)[0].cpu()
