"""A pyramid for small data sets: fine levels from a ResNet, coarse ones from a frozen DINOv2."""

__lazy_modules__ = ['mmpolysnake.models.integer_blocks']  # it imports timm

from collections.abc import Iterator, Sequence
from itertools import product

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


def _in_patches(images: Tensor, y: Tile, x: Tile) -> Tensor:
    """A tile, resized so that each cell is a patch."""
    crops = images[:, :, y.times(STRIDE).seen, x.times(STRIDE).seen]
    return F.interpolate(crops, [side // STRIDE * dino.PATCH for side in crops.shape[2:]], mode='bilinear')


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

    def _tokens(self, batches: list[Tensor]) -> Iterator[Tensor]:
        grids = [[tiles(side // STRIDE, TILE, OVERLAP) for side in images.shape[2:]] for images in batches]
        crops = (_in_patches(images, y, x) for images, grid in zip(batches, grids) for y, x in product(*grid))
        found = dino.tokens(self.dino, crops, self.blocks)
        for rows, columns in grids:
            whole = torch.cat([torch.cat([next(found)[:, :, y.own, x.own] for x in columns], 3) for y in rows], 2)
            yield whole.contiguous(memory_format=torch.channels_last)

    def forward_each(self, batches: list[Tensor]) -> list[tuple[Tensor, ...]]:
        """The levels of batches of different sizes. That is quicker than a call for each, if they are small."""
        return [
            (*self.resnet(images), tokens, F.avg_pool2d(tokens, 2))
            for images, tokens in zip(batches, self._tokens(batches))
        ]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return self.forward_each([images])[0]
