"""Losses that make a polygon fit its box."""

from typing import Any

import torch
from mmdet.registry import MODELS
from torch import Tensor

from ..boxsnake.supervision import Supervision
from .base import PolygonLoss, dice_distance

BOX_LOSSES = ('CIoULoss', 'DIoULoss', 'GIoULoss', 'IoULoss')


@MODELS.register_module()
class UnaryBoxLoss(PolygonLoss):
    """A box loss between the polygon's bounding box and the true box.

    Args:
        box_loss: The name of one of MMDetection's IoU losses.
    """

    def __init__(self, box_loss: str = 'CIoULoss', **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if box_loss not in BOX_LOSSES:
            raise ValueError(f'box_loss must be one of {", ".join(BOX_LOSSES)}, got {box_loss!r}')
        self.box_loss = MODELS.build(dict(type=box_loss))

    def unweighted(self, supervision: Supervision) -> Tensor:
        polygons = supervision.outlines.polygons
        extents = torch.cat([polygons.min(2).values, polygons.max(2).values], -1)
        # CIoU's aspect term is 0 / 0 for a perfect fit. In float64 its epsilon survives and prevents that.
        targets = supervision.boxes[supervision.objects].repeat(len(polygons), 1)
        return self.box_loss(extents.flatten(0, 1).double(), targets.double()).float()


@MODELS.register_module()
class ProjectionLoss(PolygonLoss):
    """Dice between the level set's row and column maxima and the box's."""

    def unweighted(self, supervision: Supervision) -> Tensor:
        level_sets, boxes = supervision.level_sets, supervision.frames.boxes[supervision.objects]
        total = level_sets.new_zeros(())
        for axis, projection in enumerate([level_sets.amax(2), level_sets.amax(3)]):
            cells = torch.arange(projection.shape[-1], device=boxes.device)
            covered = torch.minimum(boxes[:, axis + 2, None], cells + 1) - torch.maximum(boxes[:, axis, None], cells)
            total = total + dice_distance(projection, covered.clamp(min=0)).mean()
        return total
