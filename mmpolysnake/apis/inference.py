"""Running a detector: polygons for given boxes, or detections."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData

from ..datasets.audit import MAX_OBJECTS_PER_IMAGE
from ..geometry import outline_in_box, visible_box
from ..models.boxsnake.overlaps import Claim, share_out
from ..models.boxsnake.views import View, cut_views
from ..models.boxsnake.windows import shared_windows
from ..precision import native_precision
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
                windows = shared_windows(boxes, extent, model.zoom_for(extent))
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
