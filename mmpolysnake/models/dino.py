"""DINOv2, which was trained without labels of any kind, as a source of frozen features."""

from typing import Any

from torch import Tensor

from ..engine.checkpoint import load_weights
from ..errors import InputError
from ..precision import native_precision, uses_bfloat16
from .hub_weights import read_weights
from .integer_linear import use_integers

MODEL = 'vit_small_patch14_reg4_dinov2'
WEIGHTS = f'hf://timm/{MODEL}.lvd142m'
PATCH = 14


def build(model: str, cells: int) -> Any:
    """A network for ``cells`` patches a side that takes other sizes too. Its weights are random."""
    import timm  # takes seconds, which other models need not wait for

    # timm would also take an address or a folder for a name.
    if model not in timm.list_models('vit_*_patch14_*dinov2'):
        raise InputError(f"{model!r} is not one of timm's DINOv2 models, such as {MODEL!r}")
    network = timm.create_model(model, img_size=cells * PATCH, dynamic_img_size=True).requires_grad_(False)
    use_integers(network)
    for block in network.blocks:
        block.attn.qkv.register_forward_hook(_cast_for_attention)
    return network


def _cast_for_attention(layer: Any, inputs: Any, outputs: Tensor) -> Tensor:
    """Autocast would do the same to queries, keys and values apart, and more slowly, since they are interleaved."""
    return outputs.bfloat16() if uses_bfloat16(outputs.device) else outputs


def load(network: Any, weights: str) -> None:
    from timm.models.vision_transformer import checkpoint_filter_fn

    load_weights(network, checkpoint_filter_fn(read_weights(weights), network), weights)


def tokens(network: Any, normalised: Tensor) -> Tensor:
    """(N, C, h / 14, w / 14) from (N, 3, h, w)."""
    for block in network.blocks:  # on a CPU, the fused attention is no faster in bfloat16
        block.attn.fused_attn = not uses_bfloat16(normalised.device)
    with native_precision(normalised.device):
        return network.forward_intermediates(normalised, 1, norm=True, intermediates_only=True)[0].float()
