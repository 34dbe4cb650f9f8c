"""The decode head, and the pixel decoder that it is compared with."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from mmseg.utils import SampleList
from torch import Tensor, nn

from .decoders import DECODERS
from .losses import Comparison
from .patches import Patches, fit_to, to_logits


class _Head(BaseDecodeHead):
    """Args:
    in_channels: The width of each level that is read.
    in_strides: Their strides.
    num_classes: With the background. Two classes give one output channel, and more give one each.
    channels: The decoder's width.
    decoder: 'UNetDecoder', 'WideUNetDecoder' or 'SumDecoder'.
    losses: Configs by name; each is logged as ``loss_NAME``. None switches one off.
    """

    def __init__(
        self,
        stride: int,
        values_per_class: int,
        losses: dict,
        in_channels: Sequence[int],
        in_strides: Sequence[int] = (4, 8, 16, 32),
        num_classes: int = 2,
        channels: int = 64,
        decoder: str = 'UNetDecoder',
        **kwargs: Any,
    ) -> None:
        defaults = dict(in_index=list(range(len(in_channels))), threshold=0.5, norm_cfg=dict(type='BN'), init_cfg=None)
        super().__init__(
            in_channels,
            channels,
            num_classes=num_classes,
            out_channels=1 if num_classes == 2 else num_classes,
            input_transform='multiple_select',
            dropout_ratio=0,
            **defaults | kwargs,
        )
        del self.conv_seg  # unused parameters would stall other ranks
        if decoder not in DECODERS:
            raise ValueError(f'decoder must be one of {", ".join(DECODERS)}, got {decoder!r}')
        self.decoder = DECODERS[decoder](
            in_channels, in_strides, stride, self.out_channels * values_per_class, channels, self.norm_cfg
        )
        self.losses = nn.ModuleDict({f'loss_{name}': MODELS.build(config) for name, config in losses.items() if config})

    def _decode(self, inputs: Sequence[Tensor], shape: Sequence[int] | None) -> tuple[Tensor, tuple[int, int]]:
        """The decoder's output, and the input's (h, w) or, if that is not known, the most that it can be."""
        maps, stride = self.decoder(self._transform_inputs(inputs)).float(), self.decoder.strides[-1]
        covered = maps.shape[2] * stride, maps.shape[3] * stride
        if shape and any(abs(have - want) > 2 * self.decoder.strides[0] for have, want in zip(covered, shape)):
            raise ValueError(f'in_strides {self.decoder.in_strides} imply an input of {covered}, not {tuple(shape)}')
        return maps, (shape[0], shape[1]) if shape else covered

    def logits(self, inputs: Sequence[Tensor], shape: Sequence[int] | None = None) -> Tensor:
        raise NotImplementedError

    def compare(self, inputs: Sequence[Tensor], truth: Tensor, valid: Tensor) -> Comparison:
        raise NotImplementedError

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        return self.logits(inputs)

    def predict(self, inputs: Sequence[Tensor], batch_img_metas: list[dict], test_cfg: Any) -> Tensor:
        meta = batch_img_metas[0]
        is_sliding = isinstance(meta['img_shape'], torch.Size)  # MMSegmentation's own sign of it
        return self.logits(inputs, (meta['img_shape'] if is_sliding else meta.get('pad_shape', meta['img_shape']))[:2])

    def loss(self, inputs: Sequence[Tensor], batch_data_samples: SampleList, train_cfg: Any) -> dict[str, Tensor]:
        labels = self._stack_batch_gt(batch_data_samples)
        valid = labels != self.ignore_index
        if (labels * valid).max() >= self.num_classes:
            raise ValueError(f'a mask holds label {int((labels * valid).max())}, but num_classes is {self.num_classes}')
        classes = torch.arange(self.num_classes - self.out_channels, self.num_classes, device=labels.device)
        comparison = self.compare(inputs, (labels == classes[:, None, None]).float(), valid.float())
        with torch.autocast(labels.device.type, enabled=False):
            return {name: loss(comparison) for name, loss in self.losses.items()}


@MODELS.register_module()
class PatchPolygonHead(_Head):
    """Predicts a gate and a polygon for each patch and class. Its logits are those of their product, M_o.

    Args:
        num_vertices: k.
        patch_size: s.
        reach: A vertex is ``reach * tanh``, held within the patch. Above 1 it can lie on the border itself, so
            that no seam shows between full patches at any scale.
        losses: By default the published ones.
    """

    start: Tensor

    def __init__(
        self, num_vertices: int = 5, patch_size: int = 8, reach: float = 1.0, losses: dict | None = None, **kwargs: Any
    ) -> None:
        if num_vertices < 3 or patch_size < 1:
            raise ValueError(f'num_vertices must be at least 3 and patch_size 1, got {num_vertices} and {patch_size}')
        losses = losses or dict(gate=dict(type='GateLoss'), dice=dict(type='OutputDiceLoss'))
        super().__init__(1 << int(math.log2(patch_size)), 1 + 2 * num_vertices, losses, **kwargs)
        self.patch_size, self.reach = patch_size, reach
        # Polygons start out regular, not crossing themselves at random.
        angles = math.pi / 4 + 2 * math.pi * torch.arange(num_vertices) / num_vertices
        self.register_buffer('start', torch.stack([angles.cos(), angles.sin()], 1), persistent=False)

    def patches(self, inputs: Sequence[Tensor], shape: Sequence[int] | None = None) -> Patches:
        """The prediction for an input of this (h, w)."""
        maps, shape = self._decode(inputs, shape)
        if (shrink := self.decoder.strides[-1] / self.patch_size) != 1:
            spare = math.ceil(1 / shrink)
            maps = F.interpolate(F.pad(maps, (0, spare, 0, spare), 'replicate'), None, shrink, 'bilinear')
        maps = fit_to(maps, [math.ceil(side / self.patch_size) for side in shape])
        values = maps.unflatten(1, (self.out_channels, -1)).movedim(2, -1)
        vertices = self.reach * (0.5 * values[..., 1:].unflatten(-1, (-1, 2)) + self.start).tanh()
        return Patches(values[..., 0], (_WithinPatch.apply(vertices) + 1) / 2, self.patch_size, shape)

    def logits(self, inputs: Sequence[Tensor], shape: Sequence[int] | None = None) -> Tensor:
        return to_logits(self.patches(inputs, shape).draw())

    def compare(self, inputs: Sequence[Tensor], truth: Tensor, valid: Tensor) -> Comparison:
        patches, side = self.patches(inputs, truth.shape[2:]), self.patch_size

        def by_patch(maps: Tensor) -> Tensor:
            maps = F.pad(maps, (0, -maps.shape[3] % side, 0, -maps.shape[2] % side))
            return maps.unflatten(3, (-1, side)).unflatten(2, (-1, side)).transpose(3, 4).flatten(4).flatten(2, 3)

        coverage = patches.coverage((side, side)).flatten(4).flatten(2, 3)
        return Comparison(patches.gates.flatten(2)[..., None], coverage, by_patch(truth), by_patch(valid))


class _WithinPatch(torch.autograd.Function):
    """A clamp that still lets the gradient pull a vertex back in."""

    LIMIT = 1 - 1e-4  # an edge on the border itself would lie in no pixel, and get no gradient

    @staticmethod
    def forward(ctx: Any, vertices: Tensor) -> Tensor:
        held = vertices.clamp(-_WithinPatch.LIMIT, _WithinPatch.LIMIT)
        ctx.save_for_backward(vertices - held)
        return held

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        return upstream * (upstream * ctx.saved_tensors[0] >= 0)


@MODELS.register_module()
class PixelHead(_Head):
    """The baseline: the same decoders, carried on to ``output_stride``, with a logit for each cell."""

    def __init__(self, output_stride: int = 1, losses: dict | None = None, **kwargs: Any) -> None:
        losses = losses or dict(bce=dict(type='GateLoss'), dice=dict(type='OutputDiceLoss'))
        super().__init__(output_stride, 1, losses, **kwargs)

    def logits(self, inputs: Sequence[Tensor], shape: Sequence[int] | None = None) -> Tensor:
        maps, shape = self._decode(inputs, shape)
        return fit_to(F.interpolate(maps, None, float(self.decoder.strides[-1]), 'bilinear'), shape)

    def compare(self, inputs: Sequence[Tensor], truth: Tensor, valid: Tensor) -> Comparison:
        """Each pixel is a patch that is always full."""
        logits, truth, valid = (
            each.flatten(2)[..., None] for each in (self.logits(inputs, truth.shape[2:]), truth, valid)
        )
        return Comparison(logits, logits.new_ones(()), truth, valid)
