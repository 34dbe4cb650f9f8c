"""Losses that pull a polygon to the image's edges. They apply to the objects that have no mask."""

from typing import Any

import torch
from mmdet.registry import MODELS
from torch import Tensor

from ..boxsnake.supervision import Supervision
from ..neighbours import neighbour_pairs
from .base import PolygonLoss, mean_where


def _cells_in_boxes(supervision: Supervision) -> Tensor:
    """(M, h, w). The far sides count as inside, as in the authors' code."""
    boxes, (height, width) = supervision.frames.boxes.floor(), supervision.frames.size
    x, y = torch.arange(width, device=boxes.device), torch.arange(height, device=boxes.device)
    columns, rows = (x >= boxes[:, 0:1]) & (x <= boxes[:, 2:3]), (y >= boxes[:, 1:2]) & (y <= boxes[:, 3:4])
    return rows[:, :, None] & columns[:, None]


@MODELS.register_module()
class LocalPairwiseLoss(PolygonLoss):
    """``sum(w * |U_p - U_q|) / max(sum(w), 1)`` over pixels p in the box and their neighbours q.

    ``w = exp(-|Lab_p - Lab_q| / colour_scale)``, and 0 for a q outside the image.

    Args:
        window: The side of the neighbourhood.
        dilation: The step between neighbours.
        colour_scale: The paper's ``2 * sigma**2``.
    """

    def __init__(self, window: int = 3, dilation: int = 2, colour_scale: float = 2.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.window, self.dilation, self.colour_scale = window, dilation, colour_scale

    def unweighted(self, supervision: Supervision) -> Tensor:
        level_sets, lab, validity = supervision.level_sets, supervision.lab, supervision.validity
        in_box, chosen = _cells_in_boxes(supervision), 1 - supervision.has_mask
        # Given the signs of the differences, the sum is linear in U. So its slope is gathered here without
        # autograd, and one product gives both the value and the gradient.
        with torch.no_grad():
            slope, total_weight = torch.zeros_like(level_sets), level_sets.new_zeros(())
            for p, q in neighbour_pairs(self.window, self.dilation):
                weight = ((lab[p] - lab[q]).square().sum(1).sqrt() / -self.colour_scale).exp()
                weight *= in_box[p] * validity[q] + in_box[q] * validity[p]
                weight = weight[supervision.objects] * chosen[:, None, None]
                total_weight += weight.sum()
                for layer, layer_slope in zip(level_sets, slope):
                    signs = (layer[p] - layer[q]).sign_()
                    layer_slope[p].addcmul_(signs, weight)
                    layer_slope[q].addcmul_(signs, weight, value=-1)
        return (level_sets * slope).sum() / (len(level_sets) * total_weight.clamp(min=1))


@MODELS.register_module()
class GlobalPairwiseLoss(PolygonLoss):
    """Chan-Vese: the mean of ``|I - u_in|**2 * U + |I - u_out|**2 * (1 - U)``, with u each side's mean colour.

    Args:
        squared: False takes the norms themselves, as Eq. 7 of the paper does.
    """

    def __init__(self, squared: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.squared = squared

    def unweighted(self, supervision: Supervision) -> Tensor:
        colours = (supervision.normalised * supervision.validity[:, None]).flatten(2)
        image = colours[supervision.objects].transpose(1, 2)  # (N, pixels, 3)
        inside = supervision.level_sets.flatten(2).transpose(0, 1)  # (N, layers, pixels)
        sum_in, area_in = inside @ image, inside.sum(2, keepdim=True)
        sums = torch.stack([sum_in, colours.sum(2)[supervision.objects, None] - sum_in])
        areas = torch.stack([area_in, inside.shape[2] - area_in])
        means = sums / areas.clamp(min=1e-5)
        if self.squared:
            # Expanding the squares leaves only these sums, and no map per layer and channel.
            energy = colours.square().sum((1, 2))[supervision.objects, None]
            energy = energy + (means * (means * areas - 2 * sums)).sum((0, 3))
        else:
            to_inside, to_outside = ((image[:, None] - mean[:, :, None]).norm(dim=-1) for mean in means)
            energy = (to_inside * inside + to_outside * (1 - inside)).sum(2)
        return mean_where(energy.T / colours[0].numel(), 1 - supervision.has_mask)
