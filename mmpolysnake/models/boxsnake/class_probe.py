"""A box's class, read straight from the backbone's features."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..roi_align import ChannelsLastRoIAlign
from .outlines import grow

STRIDE = 16
GAIN = 0.2  # so wide a layer needs smaller steps than the others


class ClassProbe(nn.Module):
    """A linear classifier on a box's mean features. Pretrained features tell many classes apart, which a narrow FPN
    would have to learn anew from a few boxes of each.

    It has no say in whether a box is an object at all, which it would judge worse than the box head does.
    """

    def __init__(self, in_channels: int, num_classes: int) -> None:
        super().__init__()
        self.whole, self.middle = (ChannelsLastRoIAlign(1, 1 / STRIDE, samples) for samples in (4, 2))
        self.weight = nn.Parameter(torch.zeros(num_classes, in_channels))

    def forward(self, logits: Tensor, semantic: Tensor, rois: Tensor) -> Tensor:
        """Better logits than the box head's, which are (RoIs, classes + 1) with the background's last."""
        maps, middles = semantic.detach().float(), torch.cat([rois[:, :1], grow(rois[:, 1:], -0.25)], 1)
        means = (self.whole(maps, rois) + self.middle(maps, middles)).flatten(1)
        by_class = logits[:, :-1] + GAIN * F.linear(F.layer_norm(means, means.shape[1:]), self.weight)
        return torch.cat([by_class.log_softmax(1), logits[:, -1:]], 1)
