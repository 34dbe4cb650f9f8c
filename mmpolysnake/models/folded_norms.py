"""Batch norm with fixed statistics, folded into the convolution before it. That saves making each map twice.

MMEngine's ``efficient_conv_bn_eval`` does so only in a Runner, and by tracing, which our convolutions do not allow.
"""

from typing import Any

from mmdet.models.backbones.resnet import Bottleneck, ResNet
from mmengine.model.efficient_conv_bn_eval import efficient_conv_bn_eval_forward as folded
from torch import Tensor, nn


def norms_and_convs(block: Any, depth: int) -> list[tuple[Any, Any]]:
    """Those of a ResNet block's main path, then its shortcut's if it has any."""
    main = [(getattr(block, f'norm{n}'), getattr(block, f'conv{n}')) for n in range(1, depth + 1)]
    return [*main, tuple(block.downsample)[::-1]] if block.downsample else main


def can_fold(pairs: list[tuple[Any, Any]]) -> bool:
    return all(isinstance(norm, nn.BatchNorm2d) and not norm.training for norm, _ in pairs)


def has_plain_shortcut(block: Any) -> bool:
    return len(block.downsample or ()) <= 2  # a longer one pools first


class FoldingBottleneck(Bottleneck):
    """It is MMDetection's own block while its norms learn, and on a GPU, where folding only adds launches."""

    def forward(self, maps: Tensor) -> Tensor:
        pairs = norms_and_convs(self, 3)
        if not (can_fold(pairs) and maps.is_cpu):
            return super().forward(maps)
        result = folded(*pairs[2], folded(*pairs[1], folded(*pairs[0], maps).relu_()).relu_())
        return result.add_(folded(*pairs[3], maps) if self.downsample else maps).relu_()


class FoldingResNet(ResNet):
    """Likewise for the stem, whose map is the largest."""

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if not (can_fold([(self.norm1, self.conv1)]) and images.is_cpu):
            return super().forward(images)
        maps = self.maxpool(folded(self.norm1, self.conv1, images)).relu_()  # these two commute
        levels = []
        for index, name in enumerate(self.res_layers):
            maps = getattr(self, name)(maps)
            if index in self.out_indices:
                levels.append(maps)
        return tuple(levels)


def _is_plain(block: Any) -> bool:
    extras = (block.with_cp, block.with_plugins, block.with_dcn, block.conv_cfg)
    return not any(extras) and has_plain_shortcut(block)


def fold_norms(model: nn.Module) -> None:
    """Switch each plain ResNet, and each of its plain bottleneck blocks. Their parameters and their names stay."""
    for block in model.modules():
        if type(block) is Bottleneck and _is_plain(block):
            block.__class__ = FoldingBottleneck
        elif type(block) is ResNet and not (block.deep_stem or block.conv_cfg):
            block.__class__ = FoldingResNet
