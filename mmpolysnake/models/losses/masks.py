"""Losses for the objects that have a mask, be it a person's or the guide's."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor

from ...segmentations import trace
from ..boxsnake.outlines import cell_centres, from_unit, sample, to_unit
from ..boxsnake.snake_head import space_evenly
from ..boxsnake.supervision import Supervision
from .base import PolygonLoss, dice_distance, mean_where


@MODELS.register_module()
class PolygonDiceLoss(PolygonLoss):
    """Dice between the level set and the mask."""

    def unweighted(self, supervision: Supervision) -> Tensor:
        distances = dice_distance(supervision.level_sets.flatten(2), supervision.target_masks.flatten(1))
        return mean_where(distances, supervision.has_mask)


@MODELS.register_module()
class ContourLoss(PolygonLoss):
    """The two-way chamfer distance between the polygon and the outline of the mask's largest piece.

    Dice pulls only on what is within a cell of the polygon; this pulls from any distance.

    Args:
        num_points: How many points stand for the mask's outline.
    """

    def __init__(self, num_points: int = 128, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_points = num_points

    def unweighted(self, supervision: Supervision) -> Tensor:
        pieces = [trace(bitmap) for bitmap in supervision.bitmaps]
        traced = [torch.from_numpy(each[0] if each else np.zeros((1, 2))) for each in pieces]
        contours = torch.cat([space_evenly(outline[None], self.num_points) for outline in traced])
        contours = contours.to(supervision.boxes) / supervision.boxes.new_tensor(supervision.frames.size[::-1])
        contours = to_unit(from_unit(contours, supervision.frames.regions), supervision.boxes)[supervision.objects]

        vertices = to_unit(supervision.outlines.polygons, supervision.boxes[supervision.objects])
        points = torch.cat([vertices, (vertices + vertices.roll(-1, 2)) / 2], 2)
        contours = contours.expand(len(points), -1, -1, -1)
        with torch.no_grad():
            gaps = torch.cdist(points, contours)
        to_contour = points - contours.take_along_dim(gaps.min(3).indices[..., None], 2)
        to_polygon = contours - points.take_along_dim(gaps.min(2).indices[..., None], 2)
        distances = to_contour.norm(dim=-1).mean(-1) + to_polygon.norm(dim=-1).mean(-1)
        return mean_where(distances, supervision.boxes.new_tensor([bool(each) for each in pieces])[supervision.objects])


@MODELS.register_module()
class EvidenceLoss(PolygonLoss):
    """Cross-entropy between :class:`SnakeHead`'s evidence and the mask. It teaches every cell, not just the outline."""

    def unweighted(self, supervision: Supervision) -> Tensor:
        evidence = supervision.outlines.evidence
        if evidence is None:
            raise ValueError('EvidenceLoss needs a polygon head that gives evidence, such as SnakeHead')
        points = from_unit(cell_centres(evidence.shape[-1], evidence.device), supervision.outlines.regions)
        points = to_unit(points, supervision.frames.regions[supervision.objects])
        targets = sample(supervision.target_masks[:, None], points).expand(-1, evidence.shape[1], -1)
        entropy = F.binary_cross_entropy_with_logits(evidence.flatten(2).float(), targets, reduction='none')
        return mean_where(entropy.mean(2).T, supervision.has_mask)
