"""Blocks of a ViT and of a ResNet that multiply in bytes on a CPU.

Each is the stock block on a GPU and wherever a gradient is wanted. Its parameters keep their names and full precision.
"""

from typing import Any, Self
from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
from mmdet.models.backbones.resnet import BasicBlock
from timm.layers import Mlp
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from ..ops.integer_product import IntegerConvolution, IntegerLinear, normalise_to_bytes, to_bytes
from ..precision import integer_bits, uses_bfloat16
from .folded_norms import can_fold, has_plain_shortcut, norms_and_convs

# Apart from the blocks, since packed weights can be neither copied nor pickled.
_ROUNDED: WeakKeyDictionary[nn.Module, list[IntegerLinear]] = WeakKeyDictionary()


class _InBytes(nn.Module):
    """Keeps a block's rounded layers until its weights may have changed: by learning, by loading, or between modes."""

    __getattr__: Any  # the stock block's layers, for mypy

    def _round_layers(self, bits: int) -> list[IntegerLinear]:
        raise NotImplementedError

    def _forward_in_bytes(self, inputs: Tensor, *layers: IntegerLinear) -> Tensor:
        raise NotImplementedError

    def _needs_floats(self, inputs: Tensor) -> bool:
        return torch.is_grad_enabled() and any(each.requires_grad for each in (inputs, *self.parameters()))

    def _layers_for(self, inputs: Tensor) -> list[IntegerLinear] | None:
        if not (bits := integer_bits(inputs.device)) or self._needs_floats(inputs) or torch.jit.is_tracing():
            _ROUNDED.pop(self, None)
            return None
        return _ROUNDED.get(self) or _ROUNDED.setdefault(self, self._round_layers(bits))

    def forward(self, inputs: Tensor) -> Tensor:
        layers = self._layers_for(inputs)
        return self._forward_in_bytes(inputs, *layers) if layers else super().forward(inputs)

    def train(self, mode: bool = True) -> Self:
        # EMAHook swaps weights in unseen. A frozen block keeps its own, as a loop calls this at every step.
        if any(each.requires_grad for each in self.parameters()):
            _ROUNDED.pop(self, None)
        return super().train(mode)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        _ROUNDED.pop(self, None)
        super()._load_from_state_dict(*args, **kwargs)


class IntegerViTBlock(_InBytes, Block):
    def _round_layers(self, bits: int) -> list[IntegerLinear]:
        def scaled(layer: nn.Linear, gain: Tensor) -> IntegerLinear:
            return IntegerLinear(layer.weight * gain[:, None], layer.bias * gain, bits)

        qkv, widen = (IntegerLinear(layer.weight, layer.bias, bits) for layer in (self.attn.qkv, self.mlp.fc1))
        return [qkv, scaled(self.attn.proj, self.ls1.gamma), widen, scaled(self.mlp.fc2, self.ls2.gamma)]

    def _attend(self, qkv: Tensor) -> Tensor:
        """From (N, tokens, 3 * C) to (N, heads, tokens, C / heads)."""
        heads = qkv.unflatten(2, (3, self.attn.num_heads, -1)).permute(2, 0, 3, 1, 4)
        if uses_bfloat16(qkv.device):  # where the fused attention is the slower
            queries, keys, values = heads.bfloat16()
            return (queries * self.attn.scale @ keys.mT).softmax(-1) @ values
        return F.scaled_dot_product_attention(*heads)

    def _forward_in_bytes(self, inputs: Tensor, *layers: IntegerLinear) -> Tensor:
        return self._each_in_bytes([inputs], *layers)[0]

    def _each_in_bytes(self, batches: list[Tensor], *layers: IntegerLinear) -> list[Tensor]:
        (qkv, project, widen, narrow), tokens = layers, _as_rows(batches)
        attended = [self._attend(each) for each in _split_like(qkv(normalise_to_bytes(tokens, self.norm1)), batches)]
        tokens = project(to_bytes(_as_rows([each.transpose(1, 2).flatten(2) for each in attended])), plus=tokens)
        return _split_like(narrow(widen.gelu_to_bytes(normalise_to_bytes(tokens, self.norm2)), plus=tokens), batches)


def _as_rows(batches: list[Tensor]) -> Tensor:
    return torch.cat([each.flatten(0, 1) for each in batches])


def _split_like(rows: Tensor, batches: list[Tensor]) -> list[Tensor]:
    shapes = [each.shape[:2] for each in batches]
    return [part.unflatten(0, shape) for part, shape in zip(rows.split([shape.numel() for shape in shapes]), shapes)]


def run_on_each(block: nn.Module, batches: list[Tensor]) -> list[Tensor]:
    """A ViT's block on (N, tokens, C) batches of different lengths. In bytes they share all but the attention."""
    if isinstance(block, IntegerViTBlock) and (layers := block._layers_for(batches[0])):
        return block._each_in_bytes(batches, *layers)
    return [block(each) for each in batches]


class IntegerBasicBlock(_InBytes, BasicBlock):
    def _needs_floats(self, inputs: Tensor) -> bool:
        return not can_fold(norms_and_convs(self, 2)) or super()._needs_floats(inputs)

    def _round_layers(self, bits: int) -> list[IntegerLinear]:
        def folded(norm: Any, conv: nn.Conv2d) -> IntegerLinear:
            statistics = norm.running_mean, norm.running_var, norm.eps
            weight, bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics, norm.weight, norm.bias)
            return IntegerConvolution(weight, bias, bits, like=conv)

        return [folded(*pair) for pair in norms_and_convs(self, 2)]

    def _forward_in_bytes(self, inputs: Tensor, *layers: IntegerLinear) -> Tensor:
        (first, second, *shortcut), cells = layers, inputs.permute(0, 2, 3, 1)
        rounded = to_bytes(cells)
        result = second(to_bytes(first(rounded).relu_()), plus=shortcut[0](rounded) if shortcut else cells)
        return result.relu_().permute(0, 3, 1, 2)


def use_integers(model: nn.Module) -> None:
    """Switch each block of DINOv2 that has a plain MLP, and each plain basic block of a ResNet."""
    for block in model.modules():
        if type(block) is Block and type(block.mlp) is Mlp:
            block.__class__ = IntegerViTBlock
        elif type(block) is BasicBlock and type(block.conv1) is nn.Conv2d and has_plain_shortcut(block):
            block.__class__ = IntegerBasicBlock
