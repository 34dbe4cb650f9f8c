"""Batch norm with fixed statistics, folded into the convolution before it. That saves making each map twice.

MMEngine's ``efficient_conv_bn_eval`` does so only in a Runner, and by tracing, which our convolutions do not allow.
"""

from typing import Any

from mmdet.models.backbones.resnet import Bottleneck
from mmengine.model.efficient_conv_bn_eval import efficient_conv_bn_eval_forward as folded
from torch import Tensor, nn


class FoldingBottleneck(Bottleneck):
    """It is MMDetection's own block while its norms learn, and on a GPU, where folding only adds launches."""

    def forward(self, maps: Tensor) -> Tensor:
        pairs = [(self.norm1, self.conv1), (self.norm2, self.conv2), (self.norm3, self.conv3)]
        shortcut = [tuple(self.downsample)[::-1]] if self.downsample else []
        is_fixed = all(isinstance(norm, nn.BatchNorm2d) and not norm.training for norm, _ in pairs + shortcut)
        if not (is_fixed and maps.is_cpu):
            return super().forward(maps)
        result = folded(*pairs[2], folded(*pairs[1], folded(*pairs[0], maps).relu_()).relu_())
        return result.add_(folded(*shortcut[0], maps) if shortcut else maps).relu_()


def _is_plain(block: Any) -> bool:
    extras = (block.with_cp, block.with_plugins, block.with_dcn, block.conv_cfg)
    return not any(extras) and len(block.downsample or ()) <= 2  # a longer shortcut pools first


def fold_norms(model: nn.Module) -> None:
    """Switch each of a ResNet's plain bottleneck blocks. Its parameters and their names stay."""
    for block in model.modules():
        if type(block) is Bottleneck and _is_plain(block):
            block.__class__ = FoldingBottleneck
