"""Running a detector on one image: polygons for given boxes, or detections."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from ..datasets.audit import MAX_OBJECTS_PER_IMAGE
from ..datasets.images import cut_out
from ..geometry import outline_in_box
from .model_file import TrainedModel

# A window made for one box also serves those that are at least this large in comparison.
SHARED_SIZE = 0.65
# For a model trained on whole images: the size to which a smaller box is enlarged.
MIN_OBJECT_SIDE = 64


def _batch(model: TrainedModel, pixels: np.ndarray, **metainfo: Any) -> dict:
    sample = DetDataSample(metainfo=dict(img_shape=pixels.shape[:2], **metainfo))
    return model.network.data_preprocessor(dict(inputs=[torch.from_numpy(pixels).permute(2, 0, 1)], data_samples=[sample]))


def _windows(model: TrainedModel, boxes: np.ndarray, extent: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Groups of boxes, each with the region and the zoom at which the model sees them as it did in training."""
    object_side, whole_zoom = model.network.test_cfg.get('object_side'), model.zoom_for(extent)
    sides, centres = (boxes[:, 2:] - boxes[:, :2]).max(1), (boxes[:, 2:] + boxes[:, :2]) / 2
    waiting = np.argsort(-sides, kind='stable')
    while len(waiting):
        leader, wanted = waiting[0], object_side or MIN_OBJECT_SIDE
        zoom = wanted / sides[leader] if object_side else max(whole_zoom, wanted / sides[leader])
        span = np.minimum(2 * object_side if object_side else np.maximum(extent * whole_zoom, 2 * wanted), extent * zoom) / zoom
        corner = np.clip(centres[leader] - span / 2, 0, np.maximum(extent - span, 0))
        inside = ((boxes[waiting, :2] >= corner - 1e-3) & (boxes[waiting, 2:] <= corner + span + 1e-3)).all(1)
        joins = (inside & (sides[waiting] * zoom >= SHARED_SIZE * wanted)) | (waiting == leader)
        members, waiting = waiting[joins], waiting[~joins]
        if object_side:  # only the boxes and some context, up to what the model would pad to anyway
            low, high = boxes[members, :2].min(0), boxes[members, 2:].max(0)
            span = np.minimum(np.ceil(((high - low) * zoom + object_side / 4) / 32) * 32 / zoom, extent)
            corner = np.clip((low + high - span) / 2, 0, extent - span)
        yield members, np.concatenate([corner, corner + span]), zoom


@torch.inference_mode()
def outline_boxes(model: TrainedModel, image: np.ndarray, boxes: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """A valid polygon and its quality for each of (N, 4) boxes, which lie inside the image."""
    results = {}
    for members, region, zoom in _windows(model, boxes, np.array(image.shape[1::-1])):
        size = np.maximum(np.round((region[2:] - region[:2]) * zoom), 1).astype(int)
        zooms = size / (region[2:] - region[:2])
        batch = _batch(model, cut_out(image, region, tuple(size.tolist())))
        in_window = batch['inputs'].new_tensor((boxes[members] - np.tile(region[:2], 2)) * np.tile(zooms, 2))
        polygons, qualities = model.network.roi_head.outline(model.network.pyramid(batch['inputs'], batch['data_samples']), in_window)
        for index, polygon, quality in zip(members, polygons.cpu().numpy() / zooms + region[:2], qualities.tolist()):
            results[index] = outline_in_box(polygon, boxes[index], image.shape), quality
    return [results[index] for index in range(len(boxes))]


@torch.inference_mode()
def detect(model: TrainedModel, image: np.ndarray, min_score: float) -> InstanceData:
    """Every detection that scores above ``min_score``, with polygons but no masks."""
    extent, network = np.array(image.shape[1::-1]), model.network
    size = np.maximum(np.round(extent * model.zoom_for(extent)), 1).astype(int)
    pixels = cut_out(image, [0, 0, *extent], tuple(size.tolist()))
    batch = _batch(model, pixels, ori_shape=image.shape[:2], scale_factor=tuple((size / extent).tolist()))
    features, samples = network.pyramid(batch['inputs'], batch['data_samples']), batch['data_samples']
    scores_and_offsets, metas = network.rpn_head(features.levels), [samples[0].metainfo]
    settings = network.test_cfg.rpn.copy()
    # The configured number of proposals suits ordinary images. Double it while nearly all look like objects.
    while True:
        proposals = network.rpn_head.predict_by_feat(*scores_and_offsets, batch_img_metas=metas, cfg=settings)
        likely = int((proposals[0].scores > 0.5).sum())
        if likely < min(settings.max_per_img, settings.nms_pre) / 3 or settings.max_per_img > 5 * MAX_OBJECTS_PER_IMAGE:
            break
        settings.update(nms_pre=2 * settings.nms_pre, max_per_img=2 * settings.max_per_img)
    network.roi_head.test_cfg.update(score_thr=min_score, max_per_img=-1, with_masks=False)
    return network.roi_head.predict(features, proposals, samples, rescale=True)[0].cpu()
