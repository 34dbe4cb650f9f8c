"""From a backbone's levels to one map at a chosen stride."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from torch import Tensor, nn

from .patches import fit_to


class _Decoder(nn.Module):
    """Args:
    in_channels: The width of each level.
    in_strides: The stride of each level: powers of two, in any order.
    stride: The stride of the output, a power of two.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        in_strides: Sequence[int],
        stride: int,
        out_channels: int,
        channels: int,
        norm_cfg: dict,
    ) -> None:
        super().__init__()
        if len(in_strides) != len(in_channels) or any(each & (each - 1) or each < 1 for each in in_strides):
            raise ValueError(f'in_strides must be a power of two for each of {in_channels}, got {in_strides}')
        self.in_channels, self.in_strides = in_channels, in_strides
        top = max(in_strides)
        self.strides = [top >> halvings for halvings in range(round(math.log2(top / min(stride, top))) + 1)]
        self._add_layers(out_channels, channels, norm_cfg)

    def _add_layers(self, out_channels: int, channels: int, norm_cfg: dict) -> None:
        raise NotImplementedError

    def width_at(self, stride: int) -> int:
        return sum(width for width, each in zip(self.in_channels, self.in_strides) if each == stride)

    def level_at(self, levels: Sequence[Tensor], stride: int) -> Tensor | None:
        found = [level for level, each in zip(levels, self.in_strides) if each == stride]
        return torch.cat(found, 1) if len(found) > 1 else next(iter(found), None)


def _double(maps: Tensor, skip: Tensor | None) -> Tensor:
    doubled = F.interpolate(maps, scale_factor=2.0, mode='bilinear')
    return doubled if skip is None else fit_to(doubled, skip.shape[2:])


class UNetDecoder(_Decoder):
    """The published decoder. For each halving: upsample, join the skip, 3x3 conv, ReLU, 3x3 conv, norm, ReLU.

    ``channels`` is the width at stride 4. It doubles with the stride, up to four times that.
    """

    def _block_width(self, stride: int, channels: int) -> int:
        return channels * min(stride, 16) // 4

    def _add_layers(self, out_channels: int, channels: int, norm_cfg: dict) -> None:
        self.blocks, width = nn.ModuleList(), self.width_at(self.strides[0])
        for each in self.strides[1:] or self.strides:
            inputs = width + (self.width_at(each) if each < self.strides[0] else 0)
            width = self._block_width(each, channels)
            ending = dict(out_channels=out_channels, act_cfg=None) if each == self.strides[-1] else {}
            second = dict(in_channels=width, out_channels=width, kernel_size=3, padding=1, norm_cfg=norm_cfg) | ending
            self.blocks.append(nn.Sequential(ConvModule(inputs, width, 3, padding=1), ConvModule(**second)))

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        maps: Any = self.level_at(levels, self.strides[0])
        if len(self.strides) == 1:
            return self.blocks[0](maps)
        for stride, block in zip(self.strides[1:], self.blocks):
            skip = self.level_at(levels, stride)
            maps = _double(maps, skip)
            maps = block(maps if skip is None else torch.cat([maps, skip], 1))
        return maps


class WideUNetDecoder(UNetDecoder):
    """Each block that has a skip is as wide as it, as in the authors' later models."""

    def _block_width(self, stride: int, channels: int) -> int:
        return self.width_at(stride) or super()._block_width(stride, channels)


class SumDecoder(_Decoder):
    """A lighter decoder of one width, which adds the skips. It also folds in the level at half the output's stride,
    since a polygon needs to know where in its patch the edge lies."""

    def _add_layers(self, out_channels: int, channels: int, norm_cfg: dict) -> None:
        def conv(inputs: int, kernel: int, step: int = 1) -> nn.Module:
            return ConvModule(inputs, channels, kernel, step, kernel // 2, norm_cfg=norm_cfg)

        self.skips = nn.ModuleDict(
            {str(each): conv(self.width_at(each), 1) for each in self.strides if self.width_at(each)}
        )
        self.blocks = nn.ModuleList(conv(channels, 3) for _ in self.strides[1:])
        finer = self.width_at(self.strides[-1] // 2)
        self.finer = conv(finer, 3, 2) if finer else None
        self.final = nn.Sequential(conv(channels, 3), nn.Conv2d(channels, out_channels, 1))

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        maps = self.skips[str(self.strides[0])](self.level_at(levels, self.strides[0]))
        for stride, block in zip(self.strides[1:], self.blocks):
            skip = self.level_at(levels, stride)
            maps = _double(maps, skip)
            maps = block(maps if skip is None else maps + self.skips[str(stride)](skip))
        if self.finer is not None:
            maps = maps + fit_to(self.finer(self.level_at(levels, self.strides[-1] // 2)), maps.shape[2:])
        return self.final(maps)


DECODERS = dict(UNetDecoder=UNetDecoder, WideUNetDecoder=WideUNetDecoder, SumDecoder=SumDecoder)
