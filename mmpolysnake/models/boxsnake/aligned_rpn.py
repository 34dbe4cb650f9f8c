"""A region proposal network that learns more from each step."""

from typing import Any

import torch
from mmdet.models.dense_heads import RPNHead
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_overlaps
from mmengine.structures import InstanceData
from torch import Tensor

ANCHORS_PER_OBJECT = 10
# The powers by which an anchor's fitness follows its prediction's IoU, its own IoU, and its score.
PREDICTED_POWER, PRIOR_POWER, SCORE_POWER = 4, 2, 0.5
MIN_IOU = 1e-3  # so that an object which every prediction misses is still learned
OBJECTS_PER_PASS = 64  # bounds the memory of a crowded image


def owners_of(anchors: Tensor, predicted: Tensor, scores: Tensor, objects: Tensor) -> Tensor:
    """The index of the object that each anchor is to learn, or -1. Each of the (N, 4) objects picks its fittest
    anchors, and one that is picked twice goes to the object that it predicts better."""
    owners, best = torch.full_like(scores, -1, dtype=torch.long), torch.zeros_like(scores)
    for first in range(0, len(objects), OBJECTS_PER_PASS):
        some = objects[first : first + OBJECTS_PER_PASS]
        ious, priors = bbox_overlaps(some, predicted).clamp(min=MIN_IOU), bbox_overlaps(some, anchors)
        fitness = ious**PREDICTED_POWER * priors**PRIOR_POWER * scores**SCORE_POWER
        picked = fitness.topk(min(ANCHORS_PER_OBJECT, len(anchors))).indices
        claims, claimants = torch.zeros_like(ious).scatter_(1, picked, (ious * (priors > 0)).gather(1, picked)).max(0)
        owners, best = torch.where(claims > best, first + claimants, owners), best.maximum(claims)
    return owners


@MODELS.register_module()
class AlignedRPNHead(RPNHead):
    """Mask R-CNN's RPN, with a training that follows TOOD (Feng et al., ICCV 2021). It reads no ``train_cfg.rpn``.

    The stock RPN learns from about one anchor for each object and a sample of the others. Here an object teaches the
    ten that already suit it best, and every score learns its box's IoU. ``loss_cls`` has to take such soft targets,
    and ``loss_bbox`` gets decoded boxes.
    """

    likely_score = 0.3  # from which a proposal looks like an object

    def loss_by_feat(
        self, cls_scores: list[Tensor], bbox_preds: list[Tensor], truths: list[InstanceData], *unused: Any
    ) -> dict[str, Tensor]:
        sizes = [level.shape[2:] for level in cls_scores]
        anchors = torch.cat(self.prior_generator.grid_priors(sizes, device=cls_scores[0].device))
        logits = torch.cat([level.permute(0, 2, 3, 1).flatten(1) for level in cls_scores], 1)
        offsets = torch.cat([level.permute(0, 2, 3, 1).reshape(len(level), -1, 4) for level in bbox_preds], 1)
        targets, boxes, wanted = torch.zeros_like(logits), [], []
        for image, truth in enumerate(truths):
            with torch.no_grad():
                predicted = self.bbox_coder.decode(anchors, offsets[image])
                owners = owners_of(anchors, predicted, logits[image].sigmoid(), truth.bboxes)
                chosen = (owners >= 0).nonzero()[:, 0]
                wanted.append(truth.bboxes[owners[chosen]])
                targets[image, chosen] = bbox_overlaps(predicted[chosen], wanted[-1], is_aligned=True)
            boxes.append(self.bbox_coder.decode(anchors[chosen], offsets[image, chosen]))
        count = sum(map(len, boxes))
        # With no object, the offsets still need a gradient, which other ranks wait for.
        by_boxes = self.loss_bbox(torch.cat(boxes), torch.cat(wanted), avg_factor=count) if count else 0 * offsets.sum()
        by_scores = self.loss_cls(logits.view(-1, 1), targets.view(-1, 1), avg_factor=max(count, 1))
        return dict(loss_rpn_cls=by_scores, loss_rpn_bbox=by_boxes)
