"""HarDNet (Chao et al., ICCV 2019), with the published checkpoints' keys."""

from collections import OrderedDict
from typing import NamedTuple

import torch
from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn

from ...errors import InputError


class _Layout(NamedTuple):
    stem: tuple[int, int]
    transitions: tuple[int, ...]
    growths: tuple[int, ...]
    depths: tuple[int, ...]
    pools: tuple[int, ...]
    multiplier: float


_68 = _Layout((32, 64), (128, 256, 320, 640, 1024), (14, 16, 20, 40, 160), (8, 16, 16, 16, 4), (1, 0, 1, 1, 0), 1.7)
LAYOUTS = {
    '39ds': _Layout((24, 48), (96, 320, 640, 1024), (16, 20, 64, 160), (4, 16, 8, 4), (1, 1, 1, 0), 1.6),
    '68ds': _68,
    '68': _68,
    '85': _Layout(
        (48, 96), (192, 256, 320, 480, 720, 1280), (24, 24, 28, 36, 48, 256), (8, 16, 16, 16, 16, 4), (1, 0) * 3, 1.7
    ),
}


def _unit(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(OrderedDict(conv=conv, norm=nn.BatchNorm2d(outputs), relu=nn.ReLU6(inplace=True)))


def _depthwise(channels: int, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(channels, channels, 3, stride, 1, groups=channels, bias=False)
    return nn.Sequential(OrderedDict(dwconv=conv, norm=nn.BatchNorm2d(channels)))


class _Block(nn.Module):
    def __init__(self, inputs: int, growth: int, multiplier: float, depth: int, separable: bool) -> None:
        super().__init__()
        self.links = [[layer - 2**i for i in range(depth) if layer % 2**i == 0] for layer in range(1, depth + 1)]
        self.joined = [layer for layer in range(1, depth + 1) if layer % 2 or layer == depth]
        self.layers, widths = nn.ModuleList(), [inputs]
        for links in self.links:
            read, width = sum(widths[link] for link in links), int(growth * multiplier ** (len(links) - 1) + 1) // 2 * 2
            widths.append(width)
            self.layers.append(
                nn.Sequential(OrderedDict(layer1=_unit(read, width, 1), layer2=_depthwise(width)))
                if separable
                else _unit(read, width, 3)
            )
        self.out_channels = sum(widths[layer] for layer in self.joined)

    def forward(self, maps: Tensor) -> Tensor:
        outputs = [maps]
        for links, layer in zip(self.links, self.layers):
            outputs.append(layer(torch.cat([outputs[link] for link in links], 1) if len(links) > 1 else outputs[-1]))
        return torch.cat([outputs[layer] for layer in self.joined], 1)


@MODELS.register_module()
class HarDNet(BaseModule):
    """Gives the last map at each of the strides 2, 4, 8, 16 and 32.

    Args:
        arch: '39ds', '68ds', '68' or '85'.
        init_cfg: ``dict(type='StrictPretrained', checkpoint=FILE)``, or None to train from scratch.
    """

    def __init__(self, arch: str = '85', init_cfg: dict | None = None) -> None:
        super().__init__(init_cfg)
        if arch not in LAYOUTS:
            raise ValueError(f'arch must be one of {", ".join(LAYOUTS)}, got {arch!r}')
        layout, separable = LAYOUTS[arch], arch.endswith('ds')
        width = layout.stem[1]
        base = [_unit(3, layout.stem[0], 3, 2), _unit(layout.stem[0], width, 1 if separable else 3)]
        self.taps = [1]
        base.append(_depthwise(width, 2) if separable else nn.MaxPool2d(3, 2, 1))
        for transition, growth, depth, pool in zip(layout.transitions, layout.growths, layout.depths, layout.pools):
            base.append(block := _Block(width, growth, layout.multiplier, depth, separable))
            if arch == '85' and transition == layout.transitions[-1]:
                base.append(nn.Dropout(0.1))
            base.append(_unit(block.out_channels, width := transition, 1))
            if pool:
                self.taps.append(len(base) - 1)
                base.append(_depthwise(width, 2) if separable else nn.MaxPool2d(2, 2, ceil_mode=True))
        self.taps.append(len(base) - 1)
        self.base = nn.ModuleList(base)

    def init_weights(self) -> None:
        if self.init_cfg and not self.init_cfg.get('checkpoint'):
            raise InputError(
                'this recipe needs ImageNet weights for HarDNet: pass --cfg-options '
                'model.backbone.init_cfg.checkpoint=FILE, or model.backbone.init_cfg=None to train from scratch'
            )
        super().init_weights()

    def forward(self, maps: Tensor) -> tuple[Tensor, ...]:
        levels = []
        for index, layer in enumerate(self.base):
            maps = layer(maps)
            if index in self.taps:
                levels.append(maps)
        return tuple(levels)
