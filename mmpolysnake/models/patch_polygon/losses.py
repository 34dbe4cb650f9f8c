"""Losses on patches."""

from dataclasses import dataclass

import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor, nn


@dataclass
class Comparison:
    """A prediction and its truth, laid out as (B, classes, patches, pixels of a patch)."""

    gates: Tensor  # logits, with 1 for the last dimension
    coverage: Tensor
    truth: Tensor  # 0 where not valid
    valid: Tensor  # with 1 for the classes


class _Loss(nn.Module):
    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight


@MODELS.register_module()
class GateLoss(_Loss):
    """Cross-entropy between each gate and the pixels of its patch.

    Args:
        within_polygon: False counts every pixel, as published: the gate learns its patch's covered share, and a
            patch under half covered is lost. True counts the pixels inside the polygon, so that a gate opens
            whenever its polygon is more right than wrong.
    """

    def __init__(self, within_polygon: bool = False, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.within_polygon = within_polygon

    def forward(self, seen: Comparison) -> Tensor:
        counted = seen.valid * (seen.coverage.detach() + 0.01) if self.within_polygon else seen.valid
        share = (seen.truth * counted).sum(3, keepdim=True) / counted.sum(3, keepdim=True).clamp(min=1e-6)
        weights = seen.valid.sum(3, keepdim=True)
        entropy = F.binary_cross_entropy_with_logits(seen.gates, share, reduction='none').mean(1, keepdim=True)
        return self.loss_weight * (entropy * weights).sum() / weights.sum().clamp(min=1)


@MODELS.register_module()
class OutputDiceLoss(_Loss):
    """``1 - (2 TP + 1) / (2 TP + FN + FP + 1)`` of M_o over the batch, averaged over the classes."""

    def forward(self, seen: Comparison) -> Tensor:
        output = seen.gates.sigmoid() * seen.coverage * seen.valid
        hits, total = (output * seen.truth).sum((0, 2, 3)), (output + seen.truth).sum((0, 2, 3))
        return self.loss_weight * (1 - (2 * hits + 1) / (total + 1)).mean()


@MODELS.register_module()
class ShapeLoss(_Loss):
    """The squared error of the polygons in the patches that hold some of their class, whatever their gates say."""

    def forward(self, seen: Comparison) -> Tensor:
        counted = seen.valid * seen.truth.amax(3, keepdim=True)
        return self.loss_weight * ((seen.coverage - seen.truth).square() * counted).sum() / counted.sum().clamp(min=1)
