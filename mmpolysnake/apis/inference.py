"""Running a detector on one image: polygons for given boxes, or detections."""

from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData

from ..datasets.audit import MAX_OBJECTS_PER_IMAGE
from ..geometry import outline_in_box
from ..models.boxsnake.windows import close_ups, shared_windows
from ..precision import native_precision
from .model_file import TrainedModel


@torch.inference_mode()
def outline_boxes(model: TrainedModel, image: np.ndarray, boxes: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """A valid polygon and its quality for each of (N, 4) boxes, which lie inside the image.

    A model with ``test_cfg.object_side`` was trained on close-ups, and gets one of each box.
    """
    extent, side = np.array(image.shape[1::-1]), model.network.test_cfg.get('object_side')
    windows = close_ups(boxes, side) if side else shared_windows(boxes, extent, model.zoom_for(extent))
    outlines = model.network.outline_windows(image, boxes, windows)
    return [(outline_in_box(polygon, box, image.shape), quality) for (polygon, quality), box in zip(outlines, boxes)]


@torch.inference_mode()
def detect(model: TrainedModel, image: np.ndarray, min_score: float) -> InstanceData:
    """Every detection that scores above ``min_score``, with polygons but no masks."""
    pixels, network = model.sees(image), model.network
    scale_factor = tuple(np.divide(pixels.shape[1::-1], image.shape[1::-1]).tolist())
    inputs, samples = network.batch_of([pixels], ori_shape=image.shape[:2], ori_img=image, scale_factor=scale_factor)
    network.roi_head.test_cfg.update(score_thr=min_score, max_per_img=-1, with_masks=False)
    with native_precision(inputs.device):
        features = network.pyramid(inputs, samples)
        proposals = _propose_enough(network, features.levels, samples[0].metainfo)
        return network.roi_head.predict(features, proposals, samples, True, network.look_closer)[0].cpu()


def _propose_enough(network: Any, levels: tuple[torch.Tensor, ...], metainfo: dict) -> list[InstanceData]:
    """The configured number of proposals suits ordinary images. It is doubled while many look like objects."""
    scores_and_offsets, settings = network.rpn_head(levels), network.test_cfg.rpn.copy()
    while True:
        proposals = network.rpn_head.predict_by_feat(*scores_and_offsets, batch_img_metas=[metainfo], cfg=settings)
        likely = int((proposals[0].scores > 0.7).sum())
        if likely < min(settings.max_per_img, settings.nms_pre) / 3 or settings.max_per_img > 5 * MAX_OBJECTS_PER_IMAGE:
            return proposals
        settings.update(nms_pre=2 * settings.nms_pre, max_per_img=2 * settings.max_per_img)
