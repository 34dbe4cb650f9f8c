"""A pyramid for small data sets: fine levels from a ResNet, coarse ones from a frozen DINOv2."""

from typing import Any

import timm
import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import Tensor

from ...engine.checkpoint import load_weights
from ..hub_weights import read_weights

PATCH, STRIDE = 14, 16


@MODELS.register_module()
class DinoResNet(BaseModule):
    def __init__(
        self,
        resnet: dict,
        model: str = 'vit_small_patch14_reg4_dinov2',
        weights: str = 'hf://timm/vit_small_patch14_reg4_dinov2.lvd142m',
        depth: int = 12,
    ) -> None:
        super().__init__()
        self.weights = weights
        self.resnet = MODELS.build(resnet)
        self.dino: Any = timm.create_model(model, img_size=16 * PATCH, dynamic_img_size=True, depth=depth)
        self.dino.requires_grad_(False)

    def init_weights(self) -> None:
        if not self._is_init:
            self.resnet.init_weights()
            load_weights(self.dino, checkpoint_filter_fn(read_weights(self.weights), self.dino), self.weights)
            self._is_init = True

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        size = [side // STRIDE * PATCH for side in images.shape[2:]]
        with torch.no_grad():
            tokens = self.dino.forward_intermediates(
                F.interpolate(images, size, mode='bilinear'), 1, norm=True, intermediates_only=True
            )[0].contiguous(memory_format=torch.channels_last)
        return (*self.resnet(images), tokens, F.avg_pool2d(tokens, 2))
