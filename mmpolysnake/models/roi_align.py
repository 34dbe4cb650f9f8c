"""RoIAlign on channels-last maps. On a CPU, mmcv's and torchvision's take a transposed copy and use one thread."""

from typing import Any

import torch
from mmcv.ops import RoIAlign
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from ..ops.dispatch import load_kernels


class _Pooling(torch.autograd.Function):
    """From (images, h, w, C) maps to (RoIs, *size, C), for RoIs in a frame where cell centres are whole numbers."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, rois: Tensor, size: tuple[int, int], ratio: int) -> Tensor:
        ctx.kernels, ctx.shape, ctx.ratio = load_kernels('pooling', maps.device), maps.shape, ratio
        pooled = maps.new_zeros(len(rois), *size, maps.shape[3])
        ctx.kernels.forward(maps, rois, pooled, ratio)
        ctx.save_for_backward(rois)
        return pooled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        grad = upstream.new_zeros(ctx.shape)
        ctx.kernels.backward(grad, *ctx.saved_tensors, upstream.contiguous(), ctx.ratio)
        return grad, None, None, None


class ChannelsLastRoIAlign(RoIAlign):
    """It is mmcv's own on a GPU."""

    def forward(self, maps: Tensor, rois: Tensor) -> Tensor:
        if not maps.is_cpu:
            return super().forward(maps.contiguous(), rois)
        rois = torch.cat([rois[:, :1], rois[:, 1:] * self.spatial_scale - 0.5], 1)
        pooled = _Pooling.apply(maps.permute(0, 2, 3, 1).contiguous(), rois, self.output_size, self.sampling_ratio)
        return pooled.permute(0, 3, 1, 2)


def _contiguous(layer: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(each.contiguous() for each in inputs)


def pool_channels_last(extractor: Any) -> None:
    """Let an RoI extractor read channels-last maps. Compiled mmcv's layers ignore strides."""
    for layer in extractor.roi_layers:
        if type(layer) is RoIAlign and layer.aligned and layer.pool_mode == 'avg':
            layer.__class__ = ChannelsLastRoIAlign
        else:
            layer.register_forward_pre_hook(_contiguous)
