"""A pyramid for small data sets: fine levels from a ResNet, coarse ones from a frozen DINOv2."""

__lazy_modules__ = ['mmpolysnake.models.integer_blocks']  # it imports timm

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor

from ...tiles import Tile, tiles
from .. import dino
from ..integer_blocks import use_integers

STRIDE = 16
# Attention's cost is the square of the area, so a larger image is cut into tiles of at most this many cells a side.
TILE = 32
# Of those, so many on each side are only context. At a tile's edge, an object would seem to end.
OVERLAP = 4


@MODELS.register_module()
class DinoResNet(BaseModule):
    """Gives the ResNet's levels, then DINOv2's tokens at stride 16, then their means at stride 32.

    Args:
        resnet: Config of a ResNet with two stages.
        model: The DINOv2 architecture's name in timm.
        weights: ``hf://OWNER/MODEL`` or a file.
        blocks: The blocks whose tokens are joined, counted from 0. Later ones do not run. None takes the last alone.
    """

    def __init__(
        self, resnet: dict, model: str = dino.MODEL, weights: str = dino.WEIGHTS, blocks: Sequence[int] | None = None
    ) -> None:
        super().__init__()
        self.weights, self.blocks = weights, blocks
        self.resnet = MODELS.build(resnet)
        use_integers(self.resnet)
        self.dino = dino.build(model, cells=16)
        depth = len(self.dino.blocks)
        if blocks and list(blocks) != [block for block in range(depth) if block in blocks]:
            raise ValueError(f'blocks must ascend, from 0 to {depth - 1} at most, got {blocks}')

    def init_weights(self) -> None:
        if not self.is_init:
            self.resnet.init_weights()
            dino.load(self.dino, self.weights)
            self._is_init = True

    def _tokens(self, images: Tensor) -> Tensor:
        rows, columns = (tiles(side // STRIDE, TILE, OVERLAP) for side in images.shape[2:])
        return torch.cat([torch.cat([self._tile_tokens(images, y, x) for x in columns], 3) for y in rows], 2)

    def _tile_tokens(self, images: Tensor, y: Tile, x: Tile) -> Tensor:
        crops = images[:, :, y.times(STRIDE).seen, x.times(STRIDE).seen]
        size = [side // STRIDE * dino.PATCH for side in crops.shape[2:]]
        return dino.tokens(self.dino, F.interpolate(crops, size, mode='bilinear'), self.blocks)[:, :, y.own, x.own]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        tokens = self._tokens(images).contiguous(memory_format=torch.channels_last)
        return (*self.resnet(images), tokens, F.avg_pool2d(tokens, 2))
