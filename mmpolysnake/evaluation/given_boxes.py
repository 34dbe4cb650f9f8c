"""How well the polygons for given boxes match the true masks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric
from pycocotools import mask as coco_mask

from ..geometry import inscribed_ellipse
from ..segmentations import to_rle


def mask_iou(first: Any, second: Any, shape: Sequence[int]) -> float:
    """The IoU of two COCO segmentations in an image of this (h, w)."""
    return float(coco_mask.iou([to_rle(first, *shape[:2])], [to_rle(second, *shape[:2])], [0])[0, 0])


@METRICS.register_module()
class GivenBoxMetric(BaseMetric):
    """The mean IoU of the polygons drawn from the true boxes, beside that of the boxes' ellipses.

    It scores the objects that have a mask and are no crowd. The model needs ``test_cfg.given_boxes = True``, and
    the pipeline has to pack ``instances``.

    Args:
        min_side: Objects whose box has a shorter side are left out.
    """

    default_prefix = 'given_boxes'

    def __init__(self, min_side: float = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.min_side = min_side

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            ious = []
            for instance, outline in zip(sample['instances'], sample['given_outlines'], strict=True):
                box, mask = instance['bbox'], instance.get('mask')
                if mask and not instance['ignore_flag'] and min(box[2] - box[0], box[3] - box[1]) >= self.min_side:
                    ious.append(
                        [mask_iou([each], mask, sample['ori_shape']) for each in (outline, inscribed_ellipse(box))]
                    )
            self.results.append(ious)  # one entry per image, since MMEngine drops other ranks' padding by count

    def compute_metrics(self, results: list) -> dict:
        ious = [pair for image in results for pair in image]
        return dict(zip(('IoU', 'ellipse_IoU'), np.mean(ious, 0).tolist()), objects=len(ious)) if ious else {}
