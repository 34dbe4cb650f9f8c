"""Reduced copies of an input, in which a detector finds the objects that are larger than its training windows."""

import math

import torch.nn.functional as F
from mmcv.ops import batched_nms
from mmdet.structures import DetDataSample, SampleList
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor

from .pyramid import Images

STRIDE = 32


def reduced(images: Images, zoom: float) -> tuple[Tensor, SampleList]:
    """The network's input at this zoom. Its samples' ``scale_factor`` leads back to the first input."""
    pixels = F.interpolate(images.pixels, [math.ceil(side * zoom) for side in images.pixels.shape[2:]], mode='area')
    factor_y, factor_x = (small / large for small, large in zip(pixels.shape[2:], images.pixels.shape[2:]))
    samples = [
        DetDataSample(metainfo=dict(img_shape=(height * factor_y, width * factor_x), scale_factor=(factor_x, factor_y)))
        for height, width in images.shapes
    ]
    return F.pad(pixels, (0, -pixels.shape[3] % STRIDE, 0, -pixels.shape[2] % STRIDE)), samples


def merged(views: tuple[InstanceData, ...], rcnn_cfg: ConfigDict) -> InstanceData:
    """The boxes of one image's views, of which those that repeat each other leave the most confident."""
    found = InstanceData.cat(list(views))
    if not len(found):
        return found
    boxes, kept = batched_nms(found.bboxes, found.scores, found.labels, rcnn_cfg.nms)
    found = InstanceData(bboxes=boxes[:, :4], scores=boxes[:, 4], labels=found.labels[kept])
    return found[: rcnn_cfg.max_per_img] if rcnn_cfg.max_per_img > 0 else found
